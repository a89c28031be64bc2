import atexit
import contextlib
import multiprocessing
from multiprocessing import util  # noqa: F401 (its exit entry has to be older than stop)

import vllm.platforms  # noqa: F401
from vllm.config import make_config
from vllm.v1.engine.core import EngineCore, run_engine_core


class LLM:
    def __init__(self, start="fork", **arguments):
        config = make_config(**arguments)
        self.engine = EngineCore(config) if start == "inside" else None
        if self.engine:
            return
        context = multiprocessing.get_context(start)
        self.line, other = context.Pipe()
        process = context.Process(target=run_engine_core, args=(config, other))
        process.start()
        other.close()
        atexit.register(self.stop, process)
        try:
            self.line.recv()
        except EOFError:
            raise RuntimeError("Engine core initialization failed.") from None

    def stop(self, process):
        with contextlib.suppress(OSError):  # it has ended
            self.line.send(None)
        process.join()

    def call(self, name, *arguments):
        if self.engine:
            return getattr(self.engine.worker, name)(*arguments)
        self.line.send((name, arguments))
        if failure := self.line.recv():
            raise Exception(failure)
