"""A pytest plug-in that picks the PyTorch tests which the installed release can run."""

import importlib.metadata
import re

FILES = [
    "releases/advised_settings.py",
    "memory/test_pytorch_memory.py",
    "load/test_pytorch_outcomes.py",
    "tensors/test_names_of_variables.py",
    "tensors/test_names_of_models.py",
    "causes/test_private_pool.py",
    "sim/test_simulated_card.py",
]

# These use another Python or no PyTorch, and so would only repeat `make test`.
UNRELATED = r"on_every_python|without_names|a_fault_|a_bad_setting|borrows|jupyter|\[3\.10|headers"
UNRELATED += r"|test_simulated_card.py::(?!test_properties)"

# Its limit on reports holds only if PyTorch raises 12,000 errors in half a minute.
TOO_SLOW = r"thousands"

# Tests whose program needs a later PyTorch, and the first release that has what it uses.
SINCE = {
    r"expandable_segments|doomed_request": (2, 1),
    r"backward_pass_has_its_node": (2, 12),  # or it fails in the engine's own sum, in no node
    r"a_stored_loss": (2, 7),  # SavedTensor.data
    r"private_pool": (2, 6),
    r"test_names_of_models": (2, 6),  # fully_shard
}


def pytest_configure(config):
    import forked  # not before conftest.py has asked for their assertions to be rewritten
    import harness

    def run_torch(folder, scenario, *arguments, fresh=harness.run_torch, **settings):
        """The many small cases share one import of PyTorch."""
        run = forked.run_forked if scenario == "small_cases" else fresh
        return run(folder, scenario, *arguments, **settings)

    harness.run_torch = run_torch
    config.args = [str(config.rootpath / "tests" / name) for name in FILES]


def pytest_collection_modifyitems(config, items):
    release = tuple(map(int, importlib.metadata.version("torch").split(".")[:2]))
    unfit = "|".join([UNRELATED, TOO_SLOW, *(tests for tests in SINCE if release < SINCE[tests])])
    left_out = [item for item in items if re.search(unfit, item.nodeid)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
