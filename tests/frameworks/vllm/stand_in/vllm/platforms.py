import _lsprof  # noqa: F401 (an extension, where vLLM loads its kernels)
