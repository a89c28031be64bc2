from types import SimpleNamespace

import torch
from vllm.model_executor.model_loader.dummy import load
from vllm.v1.worker.extensible_kv_cache import ExtensibleKVCache

GIB = 1 << 30


def empty(*sizes, dtype=torch.bfloat16):
    return torch.empty(*sizes, dtype=dtype, device="cuda")


def free_memory():
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info()[0]


class Worker:
    def __init__(self, config):
        if config.release != "strange":
            self.vllm_config = config
        self.cache, self.model = config.cache_config, config.model_config
        self.scheduler, self.sizes = config.scheduler_config, self.model.hf_text_config
        self.is_extensible = getattr(self.cache, "enable_extensible_kv_cache", False)
        self.token_bytes = self.sizes.num_hidden_layers * 2 * self.sizes.num_key_value_heads * 256
        self.model_runner, self.kept = SimpleNamespace(), []

    def init_device(self):
        import syslog  # noqa: F401 (an extension, where vLLM loads more kernels)

        self.init_free_memory, total = torch.cuda.mem_get_info()
        self.requested = int(total * (self.cache.gpu_memory_utilization or 1))
        if self.requested > self.init_free_memory and not self.is_extensible:
            raise ValueError("Free memory is less than desired GPU memory utilization.")

    def load_model(self):
        self.model_runner.model = load(self.sizes, self.cache.cpu_offload_gb * GIB)
        self.model_runner.model_memory_usage = torch.cuda.memory_allocated()
        print("weights", torch.cuda.memory_allocated(), flush=True)

    def forward(self, tokens):
        widths = [self.sizes.hidden_size] * 3 + [self.sizes.intermediate_size] * 3
        return [empty(tokens, width) for width in widths]

    def sample(self):
        shape = (self.scheduler.max_num_seqs, self.sizes.vocab_size)
        return [empty(shape, dtype=torch.float32) for _ in range(4)]

    def execute_model(self, unforeseen=0, leaked=0):
        self.kept.append(empty(leaked, dtype=torch.uint8))
        self.forward(self.scheduler.max_num_batched_tokens)
        self.sample()
        empty(unforeseen, dtype=torch.uint8)

    def determine_available_memory(self):
        self.execute_model()
        weights = self.model_runner.model_memory_usage
        self.peak_activation_memory = torch.cuda.max_memory_allocated() - weights
        left = self.requested - weights - self.peak_activation_memory
        torch.cuda.empty_cache()
        return self.cache.kv_cache_memory_bytes or left

    def initialize_from_config(self, size):
        if self.is_extensible:
            self.model_runner.extensible_kv_cache = ExtensibleKVCache(size)
            return
        layers = self.sizes.num_hidden_layers
        tensors = [SimpleNamespace(size=size // layers >> 21 << 21)] * layers
        self._allocate_kv_cache_tensors(SimpleNamespace(kv_cache_tensors=tensors))

    def _allocate_kv_cache_tensors(self, kv_cache_config):
        tensors = kv_cache_config.kv_cache_tensors
        self.model_runner.kv_caches = [empty(tensor.size, dtype=torch.int8) for tensor in tensors]
        self.model_runner.kv_cache_config = kv_cache_config
        print("cache", sum(tensor.size for tensor in tensors), flush=True)

    def compile_or_warm_up_model(self):
        if not self.model.enforce_eager:
            self.capture_model()

    def capture_model(self):
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = [self.forward(4096) for _ in range(4)]

    def measure_kv_cache(self, capacity):
        if self.cache.kv_cache_memory_bytes:
            return capacity
        free, peak = free_memory(), self.peak_activation_memory
        used = self.init_free_memory - free
        return min(self.requested - used, free - max(GIB, peak * 3 // 4)) - peak

    def extend_kv_cache(self, size):
        cache = self.model_runner.extensible_kv_cache
        cache.commit(size // cache.bytes_per_block)
        self.limit = torch.cuda.memory_reserved() + free_memory() - GIB // 2
        cache.set_torch_memory_limit(self.limit)
        print("cache", cache.num_committed_blocks * cache.bytes_per_block, flush=True)

    def sleep(self):
        self.model_runner.extensible_kv_cache.release_physical()
        self.model_runner.extensible_kv_cache.set_torch_memory_limit(None)
        torch.cuda.empty_cache()

    def wake_up(self):
        cache = self.model_runner.extensible_kv_cache
        cache.commit(cache.num_committed_blocks)
