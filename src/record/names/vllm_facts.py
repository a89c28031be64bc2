"""How vLLM is set, and what it had worked out about its memory.

All is read by name. What a release does not have is left out.
"""

from __future__ import annotations

import re
import sys
from types import FrameType
from typing import Any

import facts
import torch
from objects import elements, entries, is_a, local_variables

WORKER = "vllm.v1.worker.gpu_worker.Worker"
SETTINGS = {
    "cache_config": """
        gpu_memory_utilization enable_extensible_kv_cache
        kv_cache_memory_bytes num_gpu_blocks_override cache_dtype cpu_offload_gb
    """,
    "model_config": "max_model_len enforce_eager",
    "scheduler_config": "max_num_seqs max_num_batched_tokens enable_chunked_prefill",
    "parallel_config": "tensor_parallel_size pipeline_parallel_size",
    "offload_config.uva": "cpu_offload_gb",
    "model_config.hf_text_config": """
        num_hidden_layers hidden_size intermediate_size vocab_size tie_word_embeddings
        num_attention_heads num_key_value_heads head_dim kv_lora_rank qk_rope_head_dim
    """,
}
MEASURED = {
    "": "peak_activation_memory init_free_memory",
    "model_runner": "model_memory_usage",
    "model_runner.extensible_kv_cache": "torch_memory_limit reserved_headroom_bytes",
}
# The variables of the check that finds the KV cache too small.
CHECKED = ("available_memory", "needed_memory", "estimated_max_len")
LAYER = re.compile(r"\.(?:layers|h|blocks)\.(\d{1,4})\b", re.ASCII)


def unwound_frames() -> list[FrameType]:
    """Of the errors that are being logged, or the one that has ended the program."""
    handled: Any = getattr(sys, "_current_exceptions", dict)().values()
    errors = [error[1] if type(error) is tuple else error for error in handled]
    frames = []
    for error in (*errors, vars(sys).get("last_value")):
        is_error = is_a(error, BaseException)
        trace = vars(BaseException)["__traceback__"].__get__(error) if is_error else None
        while trace:
            frames.append(trace.tb_frame)
            trace = trace.tb_next
    return frames


def is_vllms(frame: FrameType) -> bool:
    module = dict.get(frame.f_globals, "__name__")
    return type(module) is str and module.startswith("vllm.")


class Reading:
    """`fields` is a libraries.Fields, whose module imports this one."""

    def __init__(self, fields: Any, running: list[FrameType], worker: object) -> None:
        self.get, self.setting = fields.get, fields.setting
        frames = (*running, *unwound_frames())
        own = [frame for frame in frames if is_vllms(frame)]
        self.scopes = [(frame.f_code.co_name, local_variables(frame)) for frame in reversed(own)]
        workers = (x for x in self.values("self") if WORKER in fields.classes_of(x))
        self.worker = next(workers, worker)
        holders = (self.worker, *self.values("self"), *(scope for _, scope in self.scopes))
        configs = (self.get(holder, "vllm_config") for holder in holders)
        self.config = next((config for config in configs if config is not None), None)

    def values(self, variable: str) -> list[Any]:
        """In vLLM's frames, innermost first."""
        return [scope[variable] for _, scope in self.scopes if variable in scope]

    def read(self, root: object, table: dict[str, str]) -> dict[str, object]:
        pairs = (
            (name, self.setting(root, f"{path}.{name}".lstrip(".")))
            for path, names in table.items()
            for name in names.split()
        )
        return {name: value for name, value in pairs if value is not None}

    def model(self) -> dict[str, object]:
        dtype = self.get(self.config, "model_config.dtype")
        prefixes = (LAYER.search(text) for text in self.values("prefix") if type(text) is str)
        return {
            "element_bytes": getattr(dtype, "itemsize", 2) if type(dtype) is torch.dtype else None,
            "layer": next((int(match[1]) for match in prefixes if match), None),
        }

    def cache(self) -> dict[str, object]:
        """Its whole size, as it is or as it was to be."""
        runner = self.get(self.worker, "model_runner")
        growing = self.get(runner, "extensible_kv_cache")
        if growing is not None:
            each = self.get(growing, "bytes_per_block")
            commits = (scope.get("num_blocks") for name, scope in self.scopes if name == "commit")
            blocks = next(commits, None) or self.get(growing, "num_committed_blocks")
            is_known = type(each) is int and type(blocks) is int
            return {"cache_blocks": blocks, "cache_bytes": each * blocks} if is_known else {}
        plan = next(iter(self.values("kv_cache_config")), self.get(runner, "kv_cache_config"))
        tensors = elements(self.get(plan, "kv_cache_tensors"))
        sizes = [size for size in (self.get(x, "size") for x in tensors) if type(size) is int]
        # Those that have an offset are parts of one buffer, and each gives that one's size.
        is_shared = bool(tensors) and self.get(tensors[0], "offset") is not None
        return {
            "cache_blocks": self.get(plan, "num_blocks"),
            "cache_bytes": sum(sizes[:1] if is_shared else sizes) or None,
        }

    def check(self) -> dict[str, object]:
        name, scope = next(iter(self.scopes), ("", {}))
        if "check_enough_kv_cache_memory" not in name:
            return {}
        return {
            **{key: value for key, value in entries(scope) if key in CHECKED},
            "after_warmup": scope.get("after_warmup"),
        }


def describe_vllm(fields: Any, frames: list[FrameType], worker: object) -> None:
    if "vllm" not in sys.modules:
        return
    reading = Reading(fields, frames, worker)
    if reading.config is None:
        return
    for path, names in SETTINGS.items():
        facts.emit("vllm", **reading.read(reading.config, {path: names}))
    facts.emit("vllm", **reading.read(reading.worker, MEASURED))
    facts.emit("vllm", **reading.model(), **reading.cache(), **reading.check())
