"""Runs the real vLLM on a model that is only a config.json. Takes a scenario, and the arguments of
LLM as JSON."""

import json
import sys

from vllm import LLM, SamplingParams
from vllm.distributed.device_communicators import cuda_wrapper
from vllm.v1.core.sched.scheduler import Scheduler

GIB = 1 << 30


def with_tokens(update):
    """The simulated kernels sample nothing, so no request would ever end."""

    def update_from_output(self, scheduled, output):
        requests = [self.requests.get(name) for name in output.req_ids]
        output.sampled_token_ids = [
            [1] if request and request.num_computed_tokens >= request.num_prompt_tokens else []
            for request in requests
        ]
        return update(self, scheduled, output)

    return update_from_output


Scheduler.update_from_output = with_tokens(Scheduler.update_from_output)
# It opens NVIDIA's runtime by its path, which passes over the simulator's.
cuda_wrapper.find_loaded_library = lambda _: "libruntime.so"


def generate(llm):
    prompts = [{"prompt_token_ids": [5] * 100}]
    llm.generate(prompts, SamplingParams(max_tokens=2, detokenize=False), use_tqdm=False)


def take_in_worker(worker):
    import torch

    torch.empty(3 * GIB, dtype=torch.uint8, device="cuda")


def overrun(llm):
    """Work in the worker that its profile run did not foresee."""
    llm.collective_rpc(take_in_worker)


def train_between(llm):
    import torch

    llm.sleep(level=2)
    trainer = torch.empty(4 * GIB, dtype=torch.uint8, device="cuda")
    llm.wake_up()
    del trainer


if __name__ == "__main__":
    scenario, arguments = globals()[sys.argv[1]], json.loads(sys.argv[2])
    engine = LLM("model", load_format="dummy", skip_tokenizer_init=True, **arguments)
    scenario(engine)
    print("finished")
