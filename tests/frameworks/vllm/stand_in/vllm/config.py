from types import SimpleNamespace

import torch

MODEL = {
    "num_hidden_layers": 16,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 64000,
    "tie_word_embeddings": False,
}
DEFAULTS = {
    "cache_config": {
        "gpu_memory_utilization": None,
        "enable_extensible_kv_cache": True,
        "kv_cache_memory_bytes": None,
        "cache_dtype": "auto",
        "cpu_offload_gb": 0,
    },
    "model_config": {"max_model_len": 8192, "enforce_eager": True, "dtype": torch.bfloat16},
    "scheduler_config": {"max_num_seqs": 256, "max_num_batched_tokens": 8192},
}


def make_config(release="new", **arguments):
    """An old release has no extensible cache. A strange one keeps its settings elsewhere."""
    parts = {
        part: SimpleNamespace(**{name: arguments.pop(name, own) for name, own in names.items()})
        for part, names in DEFAULTS.items()
    }
    assert not arguments
    config = SimpleNamespace(release=release, **parts)
    config.model_config.hf_text_config = SimpleNamespace(**MODEL)
    if release == "old":
        del config.cache_config.enable_extensible_kv_cache
        config.cache_config.gpu_memory_utilization = (
            config.cache_config.gpu_memory_utilization or 0.9
        )
    return config
