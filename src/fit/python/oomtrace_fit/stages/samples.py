"""Measures the samples of a data set, to find its largest batches without running them."""

from __future__ import annotations

import math
import sys
from typing import Any, Callable, Dict, Iterator, Mapping

Sizes = Dict[str, int]
"""How many elements each field of a sample has."""

_DEEPEST = 6


def sizes_of(sample: Any, field: str = "", depth: int = 0) -> Sizes:
    if isinstance(getattr(sample, "shape", None), tuple):
        return {field: math.prod(sample.shape)}
    if isinstance(sample, (str, bytes)):
        return {field: len(sample)}
    if isinstance(sample, (list, tuple)) and _is_flat(sample):
        return {field: len(sample)}
    if hasattr(sample, "getbands"):  # one of Pillow's images
        return {field: math.prod(sample.size)}
    if isinstance(sample, Mapping):
        parts = [(f"{field}.{key}", part) for key, part in sample.items()]
    elif isinstance(sample, tuple):
        parts = [(f"{field}.{index}", part) for index, part in enumerate(sample)]
    elif isinstance(sample, list):
        parts = [(field, part) for part in sample]
    else:
        parts = [(f"{field}.{key}", part) for key, part in getattr(sample, "__dict__", {}).items()]
    sizes: Sizes = {}
    for name, part in parts if depth < _DEEPEST else ():
        for inner, size in sizes_of(part, name, depth + 1).items():
            sizes[inner] = sizes.get(inner, 0) + size
    return sizes


def shapes_in(batch: Any) -> Iterator[tuple[int, ...]]:
    if hasattr(batch, "shape"):
        yield tuple(batch.shape)
    elif isinstance(batch, (Mapping, list, tuple)):
        for part in batch.values() if isinstance(batch, Mapping) else batch:
            yield from shapes_in(part)
    elif hasattr(batch, "__dict__"):
        yield tuple(sizes_of(batch).values())


def _is_flat(items: Any) -> bool:
    return bool(items) and all(isinstance(items[end], (int, float)) for end in (0, -1))


def measurer_for(dataset: Any) -> Callable[[Any], Sizes]:
    """A function from an index to the sizes of that sample."""
    columns = arrow_lengths(dataset)
    if columns is None:
        return lambda index: sizes_of(dataset[index])
    return lambda index: {name: lengths[index] for name, lengths in columns.items()}


def arrow_lengths(dataset: Any) -> dict[str, list[int]] | None:
    """Hugging Face's data sets know their rows' lengths, a hundred times faster than rows load."""
    library = sys.modules.get("datasets.arrow_dataset")
    if not library or type(dataset) is not library.Dataset or dataset.format["type"] == "custom":
        return None
    from pyarrow import compute, types

    columns = {}
    for name in dataset.format["columns"]:
        column = dataset.data.column(name)
        if types.is_string(column.type) or types.is_large_string(column.type):
            lengths = compute.binary_length(column)
        elif hasattr(column.type, "value_type") and types.is_primitive(column.type.value_type):
            lengths = compute.list_value_length(column)
        elif types.is_primitive(column.type):
            continue
        else:
            return None
        if dataset._indices is not None:
            lengths = lengths.take(dataset._indices.column(0))
        columns[name] = lengths.fill_null(0).to_pylist()
    return columns


class Ranking:
    """Keeps the batch that is largest by each measure that a collator's output may follow."""

    def __init__(self) -> None:
        self.varies = False
        self.smallest: Any = None
        self._least = (0, 0)
        self._first: Sizes | None = None
        self._best: dict[str, tuple[tuple[int, ...], Any]] = {}

    def add(self, batch: Any, samples: list[Sizes]) -> None:
        self._first = samples[0] if self._first is None else self._first
        self.varies = self.varies or any(sizes != self._first for sizes in samples)
        totals = [sum(sizes.values()) for sizes in samples]
        measures = {"padded": len(totals) * max(totals), "packed": sum(totals)}
        for field in {field for sizes in samples for field in sizes}:
            measures[f"padded {field}"] = len(samples) * max(s.get(field, 0) for s in samples)
        for name, size in measures.items():
            # Ties go to one batch, so that fields that are all alike add no batch to run.
            score = (size, measures["padded"], measures["packed"])
            if name not in self._best or score > self._best[name][0]:
                self._best[name] = (score, batch)
        if (-len(totals), max(totals)) < self._least:
            self._least, self.smallest = (-len(totals), max(totals)), batch

    def largest(self) -> list[Any]:
        """The one that is largest when padded comes last."""
        batches = {id(batch): batch for _, batch in self._best.values()}
        return list(batches.values())[::-1]
