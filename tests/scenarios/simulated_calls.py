"""What PyTorch sees of the simulated runtime, without the values of a dry run. Prints JSON."""

import ctypes
import json
import resource
import sys

import torch

MIB = 1 << 20


def on_host(tensor):
    return tensor.cpu().unique().tolist()


def filled():
    tensor = torch.empty(3, dtype=torch.uint8, device="cuda")
    ctypes.CDLL(None).cudaMemset(ctypes.c_void_p(tensor.data_ptr()), 9, ctypes.c_size_t(2))
    return tensor.tolist()


def copies():
    small, large = torch.full((MIB,), 7, dtype=torch.uint8), torch.full((MIB + 1,), 7).byte()
    target = large.cuda()
    target[:MIB].copy_(small)
    written = on_host(target[:MIB].clone())
    target.copy_(large)
    shared = large.clone().share_memory_()
    return {
        "small": written,
        "overwritten": on_host(target[:MIB]),
        "to the host": [on_host(host.copy_(target)) for host in (large, shared)],
        "filled": filled(),
        "pinned": [small.is_pinned(), small.pin_memory().is_pinned()],
    }


def reused_block():
    address = torch.full((128,), 2**30).cuda().data_ptr()
    again = torch.empty(128, dtype=torch.int64, device="cuda")
    return {"is reused": again.data_ptr() == address, "holds": on_host(again)}


def large_model():
    def peak_mib():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10

    torch.empty(1).cuda()
    before = peak_mib()
    weights = [torch.empty(512 * MIB, dtype=torch.uint8).cuda() for _ in range(64)]
    small = [weights[0][:MIB].clone() for _ in range(1024)]
    hosted = [weight.clone().cpu() for weight in weights[:8]]
    return {"tensors": len(weights + small + hosted), "growth_mib": peak_mib() - before}


def card():
    properties = torch.cuda.get_device_properties(0)
    names = ("name", "major", "minor", "multi_processor_count", "max_threads_per_multi_processor")
    scores = torch.empty(8, 100_000, device="cuda")
    with torch.profiler.profile() as profile:
        shapes = [list(scores.topk(50).values.shape), list(scores.prod(1).shape)]
    return {
        "properties": [getattr(properties, name) for name in names],
        "count": torch.cuda.device_count(),
        "shapes": shapes,
        "is profiled": any(event.name == "aten::topk" for event in profile.events()),
    }


def side_stream_in_graph():
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            during = torch.cuda.is_current_stream_capturing()
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    with torch.cuda.stream(side):
        return [during, torch.cuda.is_current_stream_capturing()]


def data_parallel():
    model = torch.nn.DataParallel(torch.nn.Linear(1024, 1024).cuda())
    model(torch.empty(8, 1024, device="cuda")).sum().backward()
    parts = [torch.tensor([card + 1.0]).cuda(card) for card in range(2)]
    torch.cuda.nccl.all_reduce(parts)
    return {
        "second card": torch.cuda.max_memory_allocated(1) >= 8 * MIB,
        "sums": [on_host(part) for part in parts],
    }


def running_total():
    return torch.ones(1, 1024, device="cuda").long().cumsum(-1)[0, -1].item()


def pretrained():
    from transformers import GPT2Config, GPT2Model

    GPT2Model(GPT2Config(n_layer=1, n_embd=96, vocab_size=100)).save_pretrained("model")
    model = GPT2Model.from_pretrained("model").cuda().train()
    return list(model(torch.ones(2, 8, dtype=torch.long).cuda()).last_hidden_state.shape)


def compiled():
    def forward(x):
        return (x * 2).sin().cos().sum(1)

    x = torch.empty(8192, 8192, device="cuda")
    peaks = []
    for function in (forward, torch.compile(forward)):
        function(x)
        torch.cuda.reset_peak_memory_stats()
        function(x)
        peaks.append(torch.cuda.max_memory_allocated() // x.nbytes)
    return peaks


if __name__ == "__main__":
    print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
