"""Jobs that are too large for a card of 2 GiB, each under another library.

`settings` are a report's, by name, and each case hands them to the library itself.
"""

import sys
import tempfile
from pathlib import Path

import torch
from knobs import fail_in_case
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

sys.path.append(str(Path(__file__).parent / "stand_ins"))

QUIET = {"report_to": "none", "disable_tqdm": True, "save_strategy": "no"}


def blocks(count=8, width=1024):
    with torch.device("cuda"):
        layers = (nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(count))
        return nn.Sequential(*layers)


def rows(count, length=1024):
    return TensorDataset(torch.empty(1, 1, 1024).expand(count, length, 1024))


def llama(layers=4, width=512, vocabulary=8192, device="cuda", dtype=torch.float32):
    from transformers import AutoModelForCausalLM, LlamaConfig

    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "vocab_size": vocabulary}
    config = LlamaConfig(num_hidden_layers=layers, num_attention_heads=8, **sizes)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype)


def tokens(*shape):
    return torch.ones(shape, dtype=torch.long)


def texts(count, length):
    return [{"input_ids": tokens(length), "labels": tokens(length)}] * count


def with_adapters(model):
    from peft import LoraConfig, get_peft_model

    return get_peft_model(model, LoraConfig(target_modules="all-linear"))


def trainer(task="train", **settings):
    from transformers import Trainer, TrainingArguments

    usual = {"max_steps": 2, f"per_device_{task}_batch_size": 32 if task == "train" else 64}
    arguments = TrainingArguments("out", **{**QUIET, **usual, **settings})
    data = texts(64, 512)
    trainer = Trainer(llama(), arguments, train_dataset=data, eval_dataset=data)
    trainer.train() if task == "train" else trainer.evaluate()


def trainer_with_secrets():
    """No text of this file has them, or a report could quote it."""
    secret = "".join(["hf_", "Zq7" * 11, "x"])
    trainer(hub_token=secret, hub_model_id="private-".upper() + "model", run_name=secret[3:12])


def tokenizer():
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"end": 0, "word": 1}, unk_token="word"))
    return PreTrainedTokenizerFast(tokenizer_object=words, eos_token="end", pad_token="end")


def trl_fine_tuning(**settings):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    usual = {"max_steps": 2, "per_device_train_batch_size": 128}
    data = Dataset.from_dict({"input_ids": [[1] * 512] * 256})
    arguments = SFTConfig("out", **{**QUIET, **usual, **settings})
    SFTTrainer(llama(), arguments, train_dataset=data, processing_class=tokenizer()).train()


def trl_preferences(**settings):
    from datasets import Dataset
    from trl import DPOConfig, DPOTrainer

    def base():
        return llama(layers=12, width=1024, dtype=torch.bfloat16)

    models = {"model": with_adapters(base()), **(settings or {"ref_model": base()})}
    data = Dataset.from_dict({name: ["word"] * 64 for name in ("prompt", "chosen", "rejected")})
    arguments = DPOConfig("out", max_steps=2, pad_to_multiple_of=128, **QUIET)
    DPOTrainer(**models, args=arguments, train_dataset=data, processing_class=tokenizer()).train()


def adapters_beside_a_reference(disable_adapter=False):
    policy = with_adapters(llama(layers=10, width=1024))
    reference = policy if disable_adapter else llama(layers=10, width=1024)
    optimizer = torch.optim.AdamW(p for p in policy.parameters() if p.requires_grad)
    for _ in range(2):
        batch = tokens(2, 256).cuda()
        with torch.no_grad(), policy.disable_adapter() if disable_adapter else torch.no_grad():
            baseline = reference(batch).logits.mean()
        (policy(batch).logits.mean() - baseline).backward()
        optimizer.step()


def generation(layers, **settings):
    model = llama(layers, dtype=torch.bfloat16).eval()
    prompt = tokens(1, 1000).cuda()
    usual = {"max_new_tokens": 2, "pad_token_id": 0}
    model.generate(prompt, attention_mask=torch.ones_like(prompt), **usual, **settings)


@torch.no_grad()
def last_logits(**settings):
    llama(vocabulary=128_000).eval()(tokens(1, 4096).cuda(), **settings).logits[:, -1].argmax()


@torch.no_grad()
def loading(**settings):
    from transformers import AutoModelForCausalLM

    empty = llama(130, device="meta", dtype=torch.bfloat16).to_empty(device="cpu")
    with tempfile.TemporaryDirectory(dir=".") as folder:
        empty.save_pretrained(folder)
        del empty
        model = AutoModelForCausalLM.from_pretrained(folder, use_kernels=False, **settings)
        (model if settings else model.to("cuda"))(tokens(1, 8).cuda())


def accelerate(batch_size=64, **settings):
    from accelerate import Accelerator

    accelerator = Accelerator(**settings)
    model = blocks()
    parts = (model, torch.optim.AdamW(model.parameters()), DataLoader(rows(128), batch_size))
    model, optimizer, loader = accelerator.prepare(*parts)
    for (batch,) in loader:
        with accelerator.accumulate(model):
            accelerator.backward(model(batch).mean())
            optimizer.step()
            optimizer.zero_grad()


def lightning(batch_size=64, **settings):
    import lightning

    class Learner(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = blocks()

        def training_step(self, batch, index):
            return self.model(batch[0]).mean()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    trainer = lightning.Trainer(max_epochs=1, **quiet, **settings)
    trainer.fit(Learner(), DataLoader(rows(128), batch_size))


def small_vae():
    from diffusers import AutoencoderKL

    ends = {"down_block_types": ["DownEncoderBlock2D"] * 4}
    ends["up_block_types"] = ["UpDecoderBlock2D"] * 4
    return AutoencoderKL(block_out_channels=[64] * 4, sample_size=512, **ends).eval()


@torch.no_grad()
def vae_decode(images, side, **settings):
    decoder = small_vae().cuda()
    for method in settings:
        getattr(decoder, method)()
    decoder.decode(torch.empty(images, 4, side // 8, side // 8, device="cuda"))


def pipeline(layers, **settings):
    from diffusers import DiffusionPipeline, ModelMixin

    class Part(ModelMixin):
        def __init__(self, count):
            super().__init__()
            self.layers = nn.Sequential(*(nn.Linear(4096, 4096) for _ in range(count)))

        def forward(self, states):
            return self.layers(states)

    class Pipeline(DiffusionPipeline):
        model_cpu_offload_seq = "text_encoder->transformer"

        def __init__(self, text_encoder, transformer):
            super().__init__()
            self.register_modules(text_encoder=text_encoder, transformer=transformer)

        @torch.no_grad()
        def __call__(self):
            states = torch.empty(1, 64, 4096, device="cuda", dtype=torch.bfloat16)
            return self.transformer(self.text_encoder(states))

    with torch.device("meta"):
        parts = [Part(count).bfloat16() for count in layers]
    painter = Pipeline(*(part.to_empty(device="cpu") for part in parts))
    del parts
    for method in settings:
        getattr(painter, method)()
    (painter if settings else painter.to("cuda"))()


def deepspeed(width=1024, length=1024, **settings):
    from deepspeed.runtime.engine import DeepSpeedEngine

    config = {"train_micro_batch_size_per_gpu": 64, **settings}
    engine = DeepSpeedEngine(blocks(width=width), config)
    optimizer = torch.optim.AdamW(engine.parameters(), fused=True)
    for _ in range(2):
        batch = torch.empty(config["train_micro_batch_size_per_gpu"], length, width, device="cuda")
        engine.backward(engine(batch).mean())
        optimizer.step()
        optimizer.zero_grad()
        engine.global_steps += 1


@torch.no_grad()
def comfyui_decode(VAEDecodeTiled=False):
    import comfy.cli_args
    import comfy.sd

    vae, latents = comfy.sd.VAE(), torch.empty(1, 4, 256, 256, device="cuda")
    vae.decode_tiled(latents) if VAEDecodeTiled else vae.decode(latents)


def comfyui_load(flags):
    import comfy.cli_args

    comfy.cli_args.args = comfy.cli_args.parser.parse_args(flags)
    with torch.device("meta"):
        model = nn.Sequential(*(nn.Linear(8192, 8192, dtype=torch.half) for _ in range(20)))
    model.to_empty(device="cpu").to("cuda")


def join_ranks(count):
    """The others are imaginary."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=count, store=FakeStore())


def train_on(model, batch):
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(2):
        model(batch).mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def ddp():
    join_ranks(2)
    train_on(nn.parallel.DistributedDataParallel(blocks()), rows(64).tensors[0].cuda())


def fsdp(**settings):
    from torch.distributed import fsdp

    join_ranks(2)
    settings = {name: eval(value, vars(fsdp)) for name, value in settings.items()}
    model = blocks(16, 4096)
    for module in [*model, model]:
        fsdp.fully_shard(module, **settings)
    train_on(model, torch.empty(8, 4096, device="cuda"))


if __name__ == "__main__":
    fail_in_case(globals())
