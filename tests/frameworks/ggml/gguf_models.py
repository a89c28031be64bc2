"""Models of any size for llama.cpp: a GGUF header, and then a hole where the weights would be."""

import math
import struct
from dataclasses import dataclass

F32, F16, Q4_0, Q8_0 = 0, 1, 2, 8
BLOCKS = {F32: (1, 4), F16: (1, 2), Q4_0: (32, 18), Q8_0: (32, 34)}  # items, bytes
ALIGNMENT = 32


def text(value):
    return struct.pack("<Q", len(value.encode())) + value.encode()


def typed(value):
    if isinstance(value, list):
        items = [typed(item) for item in value]
        body = b"".join(item[4:] for item in items)
        return struct.pack("<I", 9) + items[0][:4] + struct.pack("<Q", len(items)) + body
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    return (
        struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)
    )


def padded(size):
    return -(-size // ALIGNMENT) * ALIGNMENT


def write_gguf(path, metadata, tensors):
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(text(key) + typed(value) for key, value in metadata.items())
    offset = 0
    for name, (kind, *sizes) in tensors.items():
        header += text(name) + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, kind, offset)
        items, size = BLOCKS[kind]
        offset += padded(math.prod(sizes) // items * size)
    with path.open("wb") as file:
        file.write(header)
        file.truncate(padded(len(header)) + offset)
    return path


def vocabulary(size):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokens += [f"\u2581w{number}" for number in range(size - len(tokens))]
    return {"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": tokens}


@dataclass(frozen=True)
class Model:
    architecture: str = "llama"
    layers: int = 32
    width: int = 1024
    hidden: int = 3584
    heads: int = 8
    kv_heads: int = 2
    head_size: int = 128
    words: int = 8000
    experts: int = 0
    window: int = 0
    is_tied: bool = False
    kind: int = Q4_0

    def attention(self):
        inner, cached = self.heads * self.head_size, self.kv_heads * self.head_size
        return {
            "attn_q.weight": (self.kind, self.width, inner),
            "attn_k.weight": (self.kind, self.width, cached),
            "attn_v.weight": (self.kind, self.width, cached),
            "attn_output.weight": (self.kind, inner, self.width),
        }

    def feed_forward(self):
        suffix, each = ("_exps", [self.experts]) if self.experts else ("", [])
        router = {"ffn_gate_inp.weight": (F32, self.width, self.experts)} if self.experts else {}
        return router | {
            "ffn_norm.weight": (F32, self.width),
            f"ffn_gate{suffix}.weight": (self.kind, self.width, self.hidden, *each),
            f"ffn_up{suffix}.weight": (self.kind, self.width, self.hidden, *each),
            f"ffn_down{suffix}.weight": (self.kind, self.hidden, self.width, *each),
        }

    def recurrence(self):
        inner = 2 * self.width
        return {
            "ssm_in.weight": (self.kind, self.width, 2 * inner),
            "ssm_conv1d.weight": (F32, 4, inner),
            "ssm_conv1d.bias": (F32, inner),
            "ssm_x.weight": (self.kind, inner, 64 + 2 * 16),
            "ssm_dt.weight": (F32, 64, inner),
            "ssm_dt.bias": (F32, inner),
            "ssm_a": (F32, 16, inner),
            "ssm_d": (F32, inner),
            "ssm_out.weight": (self.kind, inner, self.width),
            "ssm_dt_norm.weight": (F32, 64),
            "ssm_b_norm.weight": (F32, 16),
            "ssm_c_norm.weight": (F32, 16),
        }

    def attends(self, number):
        return self.architecture != "jamba" or number % 4 == 3

    def layer(self, number):
        tensors = {"attn_norm.weight": (F32, self.width)} | self.feed_forward()
        tensors |= self.attention() if self.attends(number) else self.recurrence()
        if self.architecture == "gemma3":
            tensors |= {f"attn_{part}_norm.weight": (F32, self.head_size) for part in "qk"}
            tensors |= {f"post_{x}_norm.weight": (F32, self.width) for x in ("attention", "ffw")}
        return {f"blk.{number}.{name}": tensor for name, tensor in tensors.items()}

    def sizes(self):
        sizes = {
            "block_count": self.layers,
            "context_length": 1 << 20,
            "embedding_length": self.width,
            "feed_forward_length": self.hidden,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.kv_heads,
            "attention.key_length": self.head_size,
            "attention.value_length": self.head_size,
            "attention.layer_norm_rms_epsilon": 1e-5,
        }
        if self.experts:
            sizes |= {"expert_count": self.experts, "expert_used_count": 2}
        if self.window:
            sizes["attention.sliding_window"] = self.window
        if self.architecture == "jamba":
            sizes |= {
                "attention.head_count_kv": [
                    self.kv_heads * self.attends(number) for number in range(self.layers)
                ],
                "ssm.conv_kernel": 4,
                "ssm.inner_size": 2 * self.width,
                "ssm.state_size": 16,
                "ssm.time_step_rank": 64,
            }
        return {f"{self.architecture}.{key}": value for key, value in sizes.items()}

    def write(self, path):
        tensors = {
            "token_embd.weight": (self.kind, self.width, self.words),
            "output_norm.weight": (F32, self.width),
        }
        if not self.is_tied:
            tensors["output.weight"] = (self.kind, self.width, self.words)
        for number in range(self.layers):
            tensors |= self.layer(number)
        metadata = {"general.architecture": self.architecture} | self.sizes()
        return write_gguf(path, metadata | vocabulary(self.words), tensors)


MODELS = {
    "small": Model(),
    "8b": Model(width=4096, hidden=14336, heads=32, kv_heads=8, words=32000),
    "wordy": Model(layers=28, width=1536, hidden=8960, heads=12, words=151936, is_tied=True),
    "half": Model(layers=24, heads=16, kv_heads=16, head_size=64, words=32000, kind=F16),
    "experts": Model(layers=24, hidden=2048, kv_heads=4, words=32000, experts=16),
    "windowed": Model(
        "gemma3", 26, 1152, 6912, 4, 2, 256, words=64000, window=1024, is_tied=True, kind=Q8_0
    ),
    "hybrid": Model("jamba", kv_heads=8, words=32000),
}
