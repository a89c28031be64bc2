"""Figures that others measured on real cards, and the jobs that reproduce them."""

from dataclasses import dataclass

from harness import GIB, MIB

SOURCES = {
    "Liger-Kernel": "https://github.com/linkedin/Liger-Kernel",
    "torch-preflight": "https://github.com/highwaterlabs/torch-preflight",
    "timm": "https://github.com/huggingface/pytorch-image-models",
    "LLMs-from-scratch": "https://github.com/rasbt/LLMs-from-scratch",
    "pytorch-memory-optim": "https://github.com/rasbt/pytorch-memory-optim",
    "FakeGPU": "https://github.com/FanBB2333/FakeGPU",
    "ml-engineering": "https://github.com/stas00/ml-engineering",
}


@dataclass(frozen=True)
class Record:
    source: str
    title: str
    card: str
    job: str  # a script in jobs/, and its arguments
    real: dict[str, float]  # bytes, for "allocated", "reserved" or "at failure"
    tolerance: float | None = None  # what the tests hold the error to


def liger(title, job, mebibytes, card="a100-80"):
    real = {"allocated": mebibytes * MIB}
    return Record("Liger-Kernel", title, card, f"single_layers.py {job}", real, 0.01)


def preflight(title, model, allocated, reserved, tolerance):
    real = {"allocated": allocated, "reserved": reserved}
    return Record("torch-preflight", title, "t4", f"two_steps.py {model}", real, tolerance)


def gpt(title, changes, gibibytes):
    job, real = f"handwritten_gpt.py {changes}", {"reserved": gibibytes * GIB}
    return Record("LLMs-from-scratch", f"GPT-2, {title}", "a100-80", job, real)


def vit(precision, gigabytes):
    """The source names no card."""
    job, real = f"large_vit.py {precision}", {"reserved": gigabytes * 1e9}
    return Record("pytorch-memory-optim", f"ViT-L/16, {precision}", "a100-80", job, real)


def failure(title, card, way, gibibytes):
    real = {"at failure": gibibytes * GIB}
    return Record("ml-engineering", title, card, f"exhaustion.py {way}", real)


RECORDS = [
    liger("cross-entropy, 4096 classes", "cross_entropy 4096", 1280.1259765625),
    liger("cross-entropy, 131072 classes", "cross_entropy 131072", 40960.125),
    liger("head and loss, 4096 rows", "head_and_loss 4096", 6092.2822265625),
    liger("head and loss, 32768 rows", "head_and_loss 32768", 27582.5),
    liger("Llama's MLP, 4 x 1024", "llama_mlp 1024", 1294.25),
    liger("Llama's MLP, 4 x 8192", "llama_mlp 8192", 6372.25),
    liger("layer norm", "layer_norm 16384", 1280.53125),
    liger("layer norm", "layer_norm 16384", 1280.53125, card="h100"),
    preflight("GPT-2, 4 x 128", "gpt2", 2705153536, 3042967552, 0.03),
    preflight("DistilBERT, 4 x 128", "distilbert", 1354818048, 1501560832, 0.03),
    preflight("BERT, 4 x 128", "bert", 2209738240, 2483027968, 0.03),
    preflight("ResNet-50, 16 images", "resnet50", 1119203840, 1195376640, 0.10),
    gpt("float32", "", 26.2617),
    gpt("bfloat16", "bfloat16", 13.7871),
    gpt("and native norm", "bfloat16 native", 11.5645),
    gpt("and SDPA", "bfloat16 native sdpa", 5.9004),
    vit("float32", 26.79),
    vit("mixed", 18.21),
    vit("bfloat16", 13.82),
    # Measured on an RTX PRO 5000, which has the same compute capability.
    Record(
        "FakeGPU",
        "Qwen3-8B, 2 tokens",
        "pro-6000",
        "short_generation.py",
        {"allocated": 16396630528},
    ),
    failure("a forward pass", "b200", "forward", 167.64),
    failure("a backward pass", "b200", "backward", 149.01),
    failure("tensors of 1 GiB", "h200", "pile", 139),
]

# timm steps down this ladder until a batch runs, from 2048 on one card and 1024 on the others.
LADDER = (2048, 1536, 1024, 768, 512, 384, 256, 192, 128, 96, 64)
TOP_BATCH = {"3090": 1024, "4090": 1024, "5090": 1024, "pro-6000": 2048}
LARGEST_BATCHES = {
    "vit_large_patch14_dinov2:518": {"3090": 384, "4090": 384, "5090": 512, "pro-6000": 1536},
    "vit_base_patch14_dinov2:518": {"3090": 512, "4090": 512, "5090": 768, "pro-6000": 2048},
    "beit_large_patch16_512:512": {"3090": 512, "4090": 512, "5090": 768, "pro-6000": 2048},
    "convnext_large:384": {"3090": 384, "4090": 256, "5090": 384, "pro-6000": 1024},
    "swin_base_patch4_window12_384:384": {"3090": 256, "4090": 256, "5090": 256, "pro-6000": 1024},
}
