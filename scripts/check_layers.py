"""Checks that the C under a folder keeps to that folder's layers.txt: check_layers.py [src]"""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

SIDES = ("both", "recorder", "analyser", "simulator", "agent")
C_SUFFIXES = (".c", ".h", ".S")
SOURCE_SUFFIXES = (*C_SUFFIXES, ".py", ".js")

INCLUDE = re.compile(r'^\s*#\s*include "([^"]+)"')
NOT_CODE = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|__attribute__\(\(.*?\)\)+ ?""",
    re.DOTALL,
)
# clang-format starts only what is at the top level in the first column.
FUNCTION = re.compile(
    r"^(?P<type>\w[\w\s*]*[\s*])(?P<name>\w+)\([^;{}]*(?P<end>[;{])", re.MULTILINE
)


@dataclass
class Layer:
    line: int
    side: str
    only_for: list[Path] = field(default_factory=list)


@dataclass
class Include:
    file: Path
    line: int
    header: Path

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: includes {self.header}"


def read_layers(table: Path) -> dict[Path, Layer]:
    layers: dict[Path, Layer] = {}
    for number, line in enumerate(table.read_text().splitlines(), 1):
        match line.partition("#")[0].split():
            case []:
                pass
            case ["only", "for", *users] if layers and users:
                next(reversed(layers.values())).only_for += [table.parent / user for user in users]
            case [folder, side, _, *_] if side in SIDES and table.parent / folder not in layers:
                layers[table.parent / folder] = Layer(number, side)
            case _:
                sys.exit(f"{table}:{number}: expected a new folder, {'|'.join(SIDES)} and a job")
    return layers


def unit_of(file: Path) -> Path:
    return file.with_suffix("")


def includes_of(file: Path, root: Path) -> Iterator[Include]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if found := INCLUDE.match(line):
            yield Include(file, number, root / found[1])


def wrong_listings(table: Path, layers: dict[Path, Layer], sources: list[Path]) -> Iterator[str]:
    for folder, file in {file.parent: file for file in sources}.items():
        if folder not in layers:
            yield f"{file}:1: its folder is not in {table}"
    for folder, layer in layers.items():
        for path in (folder, *layer.only_for):
            if not path.exists():
                yield f"{table}:{layer.line}: {path} is missing"


def wrong_include(include: Include, layers: dict[Path, Layer]) -> Iterator[str]:
    if ".." in include.header.parts or not include.header.is_file():
        yield f"{include}, which is missing: give a header's path from the top"
        return
    own, other = layers.get(include.file.parent), layers.get(include.header.parent)
    if own and other and other.side not in ("both", own.side):
        yield f"{include}, which is the {other.side}'s alone"
    elif own and other and other.line > own.line:
        yield f"{include}, from a later folder"
    for folder, layer in layers.items():
        allowed = any(include.file.is_relative_to(user) for user in (folder, *layer.only_for))
        if layer.only_for and include.header.is_relative_to(folder) and not allowed:
            yield f"{include}, but {folder} is only for {', '.join(map(str, layer.only_for))}"


def cycles(includes: list[Include]) -> Iterator[str]:
    graph: dict[Path, dict[Path, Include]] = {}
    for include in includes:
        if unit_of(include.file) != unit_of(include.header):
            graph.setdefault(unit_of(include.file), {})[unit_of(include.header)] = include
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            # Taking a cycle out lets the next one be found.
            steps = [graph[user].pop(used) for user, used in pairwise(reversed(error.args[1]))]
            yield ", and\n    ".join(map(str, steps)) + ", which makes a cycle"


def hidden_cycles(files: list[Path]) -> Iterator[str]:
    """A function that is declared in one unit and defined in another ties them with no include."""
    declared: list[tuple[Path, int, str]] = []
    defined: dict[str, list[Path]] = {}
    for file in files:
        code = NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), file.read_text())
        for found in FUNCTION.finditer(code):
            if {"static", "typedef"} & set(found["type"].split()):
                continue
            if found["end"] == "{":
                defined.setdefault(found["name"], []).append(file)
            else:
                declared.append((file, code.count("\n", 0, found.start()) + 1, found["name"]))
    for file, line, name in declared:
        if name in defined and unit_of(file) not in map(unit_of, defined[name]):
            yield f"{file}:{line}: declares {name}, which {defined[name][0]} defines"


def faults(root: Path) -> Iterator[str]:
    table = root / "layers.txt"
    layers = read_layers(table)
    sources = sorted(file for file in root.rglob("*") if file.suffix in SOURCE_SUFFIXES)
    c_files = [file for file in sources if file.suffix in C_SUFFIXES]
    includes = [include for file in c_files for include in includes_of(file, root)]
    yield from wrong_listings(table, layers, sources)
    for include in includes:
        yield from wrong_include(include, layers)
    yield from cycles(includes)
    yield from hidden_cycles(c_files)


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else "src"))) or None)
