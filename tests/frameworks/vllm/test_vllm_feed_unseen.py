"""What the feed adds to vLLM's objects changes nothing that a program can do with them."""

import sys

from harness import run

PROGRAM = """
import inspect, logging.config, pickle, sys, types

sys.modules["vllm.platforms"] = types.ModuleType("vllm.platforms")
import _lsprof

handlers = {"all": {"class": "logging.StreamHandler"}}
logging.config.dictConfig({"version": 1, "handlers": handlers, "root": {"handlers": ["all"]}})
logger = logging.getLogger("vllm.v1.engine.core")


class EngineCore:
    def _initialize_kv_caches(self, config):
        "Sizes it."
        return config


original = EngineCore._initialize_kv_caches
core = sys.modules["vllm.v1.engine.core"] = types.ModuleType("core")
core.EngineCore = EngineCore
import syslog

method = EngineCore._initialize_kv_caches
print(method is not original, bool(logger.filters))
logger.error("the engine speaks")
print(inspect.signature(method), method.__qualname__, method.__doc__)
EngineCore._initialize_kv_caches = pickle.loads(pickle.dumps(method))
print(EngineCore()._initialize_kv_caches([1]), method(EngineCore(), config={}))
"""


def test_logging_and_the_engines_method_work_as_they_do_untraced(tmp_path):
    traced, untraced = (run(tmp_path, sys.executable, "-c", PROGRAM, traced=on) for on in (1, 0))
    watched, _, rest = traced.stdout.partition("\n")
    assert (watched, untraced.stdout) == ("True True", "False False\n" + rest)
    assert (traced.status, traced.stderr) == (untraced.status, untraced.stderr)
    assert (traced.status, traced.stderr) == (0, "the engine speaks\n")
