"""Stands in for vLLM, which is too large for CI. It makes the same kinds of call from files and
functions of the same names, and keeps its settings under the same names."""
