"""Follows a value that was read from a tensor through the source of one function.

Once a value is a Python number, nothing at run time shows where it goes. The order of statements is
ignored: a name that ever takes the value has it throughout.
"""

from __future__ import annotations

import ast
import enum
import functools
import linecache
import re
from typing import Any, Iterator, NamedTuple


class Kind(enum.IntEnum):
    NONE = 0
    AMOUNT = 1  # a float, or many values
    COUNT = 2  # one integer
    DECISION = 3


class Value(NamedTuple):
    kind: Kind
    parts: tuple[Kind, ...] = ()  # the kind of each, if it is a tuple


_READS = ("item", "tolist", "cpu", "numpy", "to", "int", "float", "bool")
# What these give does not depend on the values.
_FACTS = re.compile(
    r"(len|size|shape|n?dim|numel|nelement|stride|data_ptr|nbytes|itemsize|element_size"
    r"|dtype|device|layout|requires_grad|type|hasattr|is_?[a-z_]+)$"
)
_KEEP_KIND = ("max", "min", "abs", "any", "all", "bool", "item")
_MAKE_COUNT = ("int", "ceil", "floor")
_COLLECT = ("append", "extend", "add", "update")
_TAKE_ONLY_SIZES = re.compile(
    r"(new_)?(zeros|ones|empty|full)$|(rand|randn|randperm|arange|range|linspace|eye)$"
)
_TAKE_DATA_AND_SIZES = re.compile(
    r"(view|reshape|expand|repeat|tile|narrow|split|chunk|tensor_split|topk|pad|interpolate|unfold"
    r"|repeat_interleave|one_hot|pack_padded_sequence)$"
)
_MODULES = ("torch", "F", "functional", "rnn")
_HOST_MODULES = ("np", "numpy")
# Calls that are taken to need no memory on the card.
_LIGHT = re.compile(
    r"print|log|warn|info|debug|error|exception|message|report|save|write|dump|format|join|set_"
    r"|state_dict|makedirs|mkdir|time|scalar|cv2\.|plt\.|np\.|math\.|os\.|sys\."
    r"|(^|\.)(append|extend|add|update|item|tolist|cpu|numpy|detach|mean|sum|min|max|abs|round"
    r"|len|int|float|bool|str|list|dict|tuple|tensor|decode|exit|close|flush|zero_grad|get)$",
    re.IGNORECASE,
)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _callee(call: ast.Call) -> str:
    return _dotted(call.func).rpartition(".")[2]


def _receiver(call: ast.Call) -> str:
    return _dotted(call.func).rpartition(".")[0].rpartition(".")[2]


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below one, but for nested functions and what only serves to raise an error."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (*_SCOPES, ast.Raise, ast.Assert)):
            yield child
            yield from _walk(child)


def _spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0))


def _around(node: ast.AST, line: int) -> Iterator[ast.AST]:
    """The nodes that have the line, from the outside in. A `case` has no lines of its own."""
    for child in ast.iter_child_nodes(node):
        if _spans(child, line) or not hasattr(child, "lineno"):
            yield child
            yield from _around(child, line)


def is_light(call: ast.Call) -> bool:
    return bool(_LIGHT.search(_dotted(call.func)) or _FACTS.match(_callee(call)))


def does_work(nodes: list[Any]) -> bool:
    block = ast.Module(body=nodes, type_ignores=[])
    return any(isinstance(node, ast.Call) and not is_light(node) for node in _walk(block))


def leaves(nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, (ast.Break, ast.Continue, ast.Return)) for node in nodes)


def _sizes_in(node: ast.AST) -> list[ast.expr]:
    """The parts of this node that set the size of a tensor or the length of a loop."""
    if isinstance(node, ast.Slice):
        return [bound for bound in (node.lower, node.upper) if bound]
    if not isinstance(node, ast.Call) or _receiver(node) in _HOST_MODULES:
        return []
    name = _callee(node)
    if _TAKE_ONLY_SIZES.match(name):
        return node.args[:1] if name.endswith("full") else list(node.args)
    if _TAKE_DATA_AND_SIZES.match(name):
        takes_data = isinstance(node.func, ast.Name) or _receiver(node) in _MODULES
        return _arguments(node)[takes_data and name != "one_hot" :]
    return []


@functools.lru_cache(maxsize=16)
def _tree(file: str) -> ast.AST | None:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return None


class Flow:
    """Where the value goes that `line` reads, or else gets from a call of `callee`."""

    def __init__(self, file: str, line: int, value: Value, callee: str | None) -> None:
        (self._kind, self._parts), self._line = value, line
        self._names: dict[str, Kind] = {}
        self.aliases: set[str] = set()  # names that hold the very value
        scope = _tree(file)
        statement = None
        for node in _around(scope, line) if scope else ():
            if isinstance(node, ast.stmt):
                statement = node
                scope = node if isinstance(node, _SCOPES) else scope
        self.has_source = statement is not None
        is_check = isinstance(statement, (ast.Raise, ast.Assert))
        self._nodes = list(_walk(scope)) if scope and statement and not is_check else []
        here = [node for node in self._nodes if _spans(node, line)]
        calls = [node for node in here if isinstance(node, ast.Call)]
        wanted = (callee,) if callee else _READS
        self.reads: list[ast.AST] = [call for call in calls if _callee(call) in wanted]
        if callee and not self.reads:  # a module's forward, or a function under another name
            self.reads = list(calls[:1])
        # PyTorch reads a tensor by itself where it stands for a condition or a size.
        self.is_implicit = not self.reads
        self._here = here
        if self.is_implicit:
            branches = (node for node in here if isinstance(node, (ast.If, ast.While, ast.IfExp)))
            self.reads = [branch.test for branch in branches if _spans(branch.test, line)]
        while self.reads and self._spread():
            pass

    def kind_of(self, node: ast.AST | None) -> Kind:
        if node is None:
            return Kind.NONE
        if node in self.reads:
            return Kind.DECISION if self.is_implicit else self._kind
        if _dotted(node) in self._names:
            return self._names[_dotted(node)]
        if isinstance(node, ast.Attribute) and _FACTS.match(node.attr):
            return Kind.NONE
        if isinstance(node, ast.Call) and _FACTS.match(_callee(node)):
            return Kind.NONE
        if isinstance(node, ast.Compare):
            return self._kind_of_comparison(node)
        inner = max(map(self.kind_of, ast.iter_child_nodes(node)), default=Kind.NONE)
        if isinstance(node, ast.Call):
            if inner and _callee(node) in _MAKE_COUNT:
                return Kind.COUNT
            keeps_kind = _callee(node) in _KEEP_KIND
        elif isinstance(node, ast.BinOp):
            keeps_kind = not isinstance(node.op, (ast.Div, ast.Mod))
            inner = min(inner, Kind.COUNT)
        else:
            keeps_kind = isinstance(node, (ast.BoolOp, ast.UnaryOp, ast.Attribute, ast.NamedExpr))
        return inner if keeps_kind else min(inner, Kind.AMOUNT)

    def _kind_of_comparison(self, node: ast.Compare) -> Kind:
        if isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            return Kind.NONE
        is_lookup = isinstance(node.ops[0], (ast.In, ast.NotIn))
        sides = [node.left] if is_lookup else [node.left, *node.comparators]
        return Kind.DECISION if any(map(self.kind_of, sides)) else Kind.NONE

    def _assignments(self) -> Iterator[tuple[ast.AST, ast.AST | None]]:
        for node in self._nodes:
            if isinstance(node, ast.Assign):
                yield from ((target, node.value) for target in node.targets)
            elif isinstance(node, (ast.AugAssign, ast.AnnAssign, ast.NamedExpr)):
                yield node.target, node.value
            elif isinstance(node, (ast.For, ast.comprehension)):
                yield node.target, node.iter
            elif isinstance(node, ast.Call) and _callee(node) in _COLLECT:
                yield getattr(node.func, "value", node), ast.Tuple(elts=node.args)

    def _parts_of(self, node: ast.AST | None) -> tuple[Kind, ...]:
        if isinstance(node, ast.Tuple):
            return tuple(map(self.kind_of, node.elts))
        return self._parts if node in self.reads else ()

    def _spread(self) -> bool:
        before = dict(self._names)
        for target, value in self._assignments():
            names, kinds = [_dotted(target)], [self.kind_of(value)]
            if isinstance(target, (ast.Tuple, ast.List)):
                names, parts = [_dotted(each) for each in target.elts], self._parts_of(value)
                unknown = [min(kinds[0], Kind.AMOUNT)] * len(names)
                kinds = list(parts) if len(parts) == len(names) else unknown
            elif value in self.reads:
                self.aliases.update(names)
            for name, kind in zip(names, kinds):
                if name and kind:
                    self._names[name] = max(kind, self._names.get(name, Kind.NONE))
        return self._names != before

    def size_line(self) -> int | None:
        """The line at which the value sets a size, or is a count that other code is handed."""
        if self.is_implicit and not self.reads and self._kind == Kind.COUNT:
            return self._line if self._reads_a_size() else None
        for node in self._nodes:
            sizes = _sizes_in(node) if isinstance(node, ast.Call) else []
            if isinstance(node, ast.Subscript) and not self.kind_of(node.value):
                slices = (each for each in ast.walk(node.slice) if isinstance(each, ast.Slice))
                sizes = [bound for each in slices for bound in _sizes_in(each)]
            is_handed_on = isinstance(node, ast.Call) and self._hands_on_a_count(node)
            if is_handed_on or any(map(self.kind_of, sizes)):
                return getattr(node, "lineno", None)
        return None

    def _reads_a_size(self) -> bool:
        """For an integer that was read unasked: as a size, an index, or by an extension."""
        calls = [node for node in self._here if isinstance(node, ast.Call)]
        indices = [node.slice for node in self._here if isinstance(node, ast.Subscript)]
        slices = [node for index in indices for node in ast.walk(index)]
        sizes = (size for node in [*calls, *slices] for size in _sizes_in(node))
        if any(isinstance(node, ast.Name) for size in sizes for node in ast.walk(size)):
            return True
        is_index = any(isinstance(node, ast.Name) for node in slices)
        return not is_index and not all(map(is_light, calls))

    def _hands_on_a_count(self, call: ast.Call) -> bool:
        return not is_light(call) and Kind.COUNT in map(self.kind_of, _arguments(call))

    def branches(self) -> list[ast.If | ast.While | ast.IfExp]:
        return [
            node
            for node in self._nodes
            if isinstance(node, (ast.If, ast.While, ast.IfExp))
            and self.kind_of(node.test) >= Kind.COUNT
        ]

    def compares_with_itself(self, test: ast.AST) -> bool:
        """As `loss < best_loss` does, which holds the first time whatever the values are."""
        return not self.is_implicit and any(
            isinstance(node, ast.Compare) and all(map(self.kind_of, [node.left, *node.comparators]))
            for node in ast.walk(test)
        )

    def returned(self) -> Value:
        returns = [node.value for node in self._nodes if isinstance(node, ast.Return)]
        values = {Value(self.kind_of(each), self._parts_of(each)) for each in returns}
        carriers = [value for value in values if value.kind] or [Value(Kind.NONE)]
        return carriers[0] if len(carriers) == 1 else Value(max(carriers).kind)
