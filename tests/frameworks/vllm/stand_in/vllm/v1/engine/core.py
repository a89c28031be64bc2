import contextlib
import gc
import logging

from vllm.v1.worker.gpu_worker import Worker

logger = logging.getLogger(__name__)


def check_enough_kv_cache_memory(available_memory, token_bytes, max_model_len, after_warmup):
    if available_memory <= 0:
        raise ValueError("No available memory for the cache blocks.")
    needed_memory = token_bytes * max_model_len
    if needed_memory > available_memory:
        estimated_max_len = available_memory // token_bytes
        raise ValueError(
            f"{needed_memory} bytes are needed, which is larger than the available KV cache "
            f"memory. It holds {estimated_max_len} tokens."
        )


class EngineCore:
    def __init__(self, config):
        logger.warning("Starting the engine")
        self.worker = Worker(config)
        self.worker.init_device()
        self.worker.load_model()
        try:
            self._initialize_kv_caches(config)
        except BaseException:
            self.worker.model_runner = None
            raise
        gc.freeze()

    def _initialize_kv_caches(self, config):
        worker, length = self.worker, config.model_config.max_model_len
        size = worker.determine_available_memory()
        check_enough_kv_cache_memory(size, worker.token_bytes, length, False)
        worker.initialize_from_config(size)
        worker.compile_or_warm_up_model()
        if worker.is_extensible:
            size = worker.measure_kv_cache(size)
            check_enough_kv_cache_memory(size, worker.token_bytes, length, True)
            worker.extend_kv_cache(size)


def run_engine_core(config, line):
    try:
        engine = EngineCore(config)
    except Exception:
        logger.exception("EngineCore failed to start.")
        raise
    line.send(None)
    with contextlib.suppress(EOFError):
        while call := line.recv():
            try:
                getattr(engine.worker, call[0])(*call[1])
                line.send(None)
            except Exception as error:
                logger.exception("Invocation of %s method failed", call[0])
                line.send(f"Call to {call[0]} method failed: {error}")
