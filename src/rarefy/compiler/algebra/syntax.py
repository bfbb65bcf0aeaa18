"""The untyped tree that every front end builds. Sums are explicit here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine

Subscript: TypeAlias = Affine[str]


@dataclass(frozen=True, slots=True)
class Ref:
    """An operand or a temporary. With no subscripts it is a scalar.

    A subscript may name an integer operand in place of an index. That is an offset given at
    each call, so that one compiled kernel serves every slice.
    """

    name: str
    subscripts: tuple[Subscript, ...] = ()

    def __str__(self) -> str:
        return self.name + (f"[{','.join(map(str, self.subscripts))}]" if self.subscripts else "")


@dataclass(frozen=True, slots=True)
class Gather:
    """An operand or a temporary, at subscripts that are integer expressions and not all affine.

    A subscript that reads an index array must stay in range. Any other reads the fill value there.
    """

    name: str
    subscripts: tuple[Node, ...]

    def __str__(self) -> str:
        return f"{self.name}[{','.join(str(part or '...') for part in affine(self))}]"


@dataclass(frozen=True, slots=True, eq=False)
class Literal:
    """A Python number, which takes the type of its neighbour, or a NumPy scalar, which does not."""

    value: Any

    def __eq__(self, other: object) -> bool:
        # 1, 1.0 and True differ here, as do 0.0 and -0.0, and nan equals itself.
        return isinstance(other, Literal) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[type, str]:
        return type(self.value), repr(self.value)


@dataclass(frozen=True, slots=True)
class IndexValue:
    """A subscript's value, as an int64."""

    subscript: Subscript


@dataclass(frozen=True, slots=True)
class Apply:
    """A row of the operator table by NumPy's name, or a cast by its dtype's name."""

    function: str
    args: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Reduction:
    """`sum`, `prod`, `max`, `min`, `any`, `all`, `einsum` or an associative operator's name.

    `einsum` is the implicit sum, which does not widen small integers; nor does an operator
    such as `add` or `bitwise_xor`. Unstored entries count. `mean`, `argmax` and `argmin` are
    NumPy's too.
    """

    function: str
    indices: tuple[str, ...]
    body: Node


@dataclass(frozen=True, slots=True)
class Scatter:
    """A reduction over just those points of `indices` at which each place equals its target.

    It is the right side of `y[p[i]] = x[i]`: the target is the index of `y`, and the place `p[i]`.
    """

    function: str
    indices: tuple[str, ...]
    targets: tuple[str, ...]
    places: tuple[Node, ...]
    body: Node


@dataclass(frozen=True, slots=True)
class TopK:
    """The `count` largest entries along `index`, which stays free. The others become gaps."""

    index: str
    count: Subscript  # of offsets alone
    body: Node


@dataclass(frozen=True, slots=True)
class Stored:
    """True where `body` has an entry."""

    body: Node


@dataclass(frozen=True, slots=True)
class Keep:
    """The entries of `body` for which `condition` holds. All else is a gap that reads `fill`."""

    condition: Node
    body: Node
    fill: Node


@dataclass(frozen=True, slots=True)
class Sampled:
    """`body` at exactly the entries of `pattern`, and a zero gap elsewhere."""

    pattern: Node
    body: Node


@dataclass(frozen=True, slots=True)
class Write:
    """A statement in a loop. Its terms that land on one element combine by `function`."""

    target: Ref | Gather
    body: Node
    update: str | None = None
    function: str = "einsum"


@dataclass(frozen=True, slots=True)
class Loop:
    """`for index in range(start, stop, step)`, or in the `reversed` range."""

    index: str
    start: Subscript  # of offsets and outer loops' indices
    stop: Subscript
    step: int
    reverse: bool
    body: tuple[Write | Loop, ...]


@dataclass(frozen=True, slots=True)
class InOrder:
    """The whole body of a statement: what these loops leave in the tensor that it names."""

    loops: tuple[Loop, ...]


Node: TypeAlias = (Ref | Gather | Literal | IndexValue | Apply | Reduction | Scatter | TopK) | (
    Stored | Keep | Sampled | InOrder
)


@dataclass(frozen=True, slots=True)
class Statement:
    """`name[indices] = body`. With `update` set to add or multiply it is `+=` or `*=`."""

    name: str
    indices: tuple[str, ...]
    body: Node
    update: str | None = None


Program: TypeAlias = tuple[Statement, ...]


def ref(name: str, *subscripts: str | int | Subscript) -> Ref:
    """`ref("A", "i", 2)` is `A[i,2]`."""
    return Ref(name, tuple(map(_subscript, subscripts)))


def element(name: str, *parts: str | int | Subscript | Node) -> Ref | Gather:
    """A read at subscripts that may be expressions."""
    nodes = tuple(
        IndexValue(_subscript(part)) if isinstance(part, str | int | Affine) else part
        for part in parts
    )
    plain = tuple(node.subscript for node in nodes if isinstance(node, IndexValue))
    return Ref(name, plain) if len(plain) == len(nodes) else Gather(name, nodes)


def places(read: Ref | Gather) -> tuple[Node, ...]:
    """A read's subscripts as expressions."""
    return tuple(map(IndexValue, read.subscripts)) if isinstance(read, Ref) else read.subscripts


def affine(read: Ref | Gather) -> tuple[Subscript | None, ...]:
    """A read's subscripts, with None for those that are computed."""
    if isinstance(read, Ref):
        return read.subscripts
    return tuple(s.subscript if isinstance(s, IndexValue) else None for s in read.subscripts)


def side(name: str, dim: int) -> str:
    """What `sizes` calls one side of a statement's result. No index in the notation has a dot."""
    return f"{name}.{dim}"


def apply(function: str, *args: Node) -> Apply:
    return Apply(function, args)


def _subscript(part: str | int | Subscript) -> Subscript:
    if isinstance(part, Affine):
        return part
    return Affine.of(part) if isinstance(part, str) else Affine((), part)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Apply(_, args) | Gather(_, args):
            return args
        case Reduction(_, _, body) | TopK(_, _, body) | Stored(body):
            return (body,)
        case Scatter():
            return *node.places, node.body
        case InOrder(loops):
            return tuple(part for write in writes(loops) for part in (write.target, write.body))
        case Keep(condition, body, fill):
            return condition, body, fill
        case Sampled(pattern, body):
            return pattern, body
    return ()


def map_children(node: Node, change: Callable[[Node], Node]) -> Node:
    match node:
        case Apply(function, args):
            return Apply(function, tuple(map(change, args)))
        case Gather(name, args):
            return Gather(name, tuple(map(change, args)))
        case Reduction() | TopK() | Stored():
            return replace(node, body=change(node.body))
        case Scatter():
            return replace(node, places=tuple(map(change, node.places)), body=change(node.body))
        case Keep() | Sampled():
            return type(node)(*map(change, children(node)))
    return node


def walk(node: Node) -> Iterator[Node]:
    """Every node, parents first and left to right."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed(children(current)))


def nested(parts: Iterable[Write | Loop]) -> Iterator[Write | Loop]:
    """These and all that they hold, in the order of the source."""
    for part in parts:
        yield part
        yield from nested(part.body) if isinstance(part, Loop) else ()


def writes(parts: Iterable[Write | Loop]) -> list[Write]:
    return [part for part in nested(parts) if isinstance(part, Write)]


def reads(node: Node) -> list[Ref | Gather]:
    return [part for part in walk(node) if isinstance(part, Ref | Gather)]


def subscripts(node: Node) -> tuple[Subscript, ...]:
    """The affine subscripts that this node itself holds."""
    match node:
        case IndexValue(subscript):
            return (subscript,)
        case TopK(index, count):
            return Affine.of(index), count
        case Scatter():
            return tuple(map(Affine.of, node.targets))
    return node.subscripts if isinstance(node, Ref) else ()


def map_subscripts(node: Node, change: Callable[[Subscript], Subscript]) -> Node:
    """Change those subscripts. The index of a `TopK` and a scatter's targets must stay indices."""

    def renamed(index: str) -> str:
        name = change(Affine.of(index)).bare
        assert name is not None
        return name

    match node:
        case Ref(name, parts):
            return Ref(name, tuple(map(change, parts)))
        case IndexValue(subscript):
            return IndexValue(change(subscript))
        case TopK(index, count, body):
            return TopK(renamed(index), change(count), body)
        case Scatter():
            return replace(node, targets=tuple(map(renamed, node.targets)))
    return node


def reduced(node: Node) -> tuple[str, ...]:
    """The indices that this node itself binds."""
    return node.indices if isinstance(node, Reduction | Scatter) else ()


def free_indices(node: Node) -> tuple[str, ...]:
    """The indices that `node` uses and does not reduce, in order of first use."""
    used = [i for subscript in subscripts(node) for i in subscript.indices]
    used += [i for child in children(node) for i in free_indices(child)]
    return tuple(i for i in dict.fromkeys(used) if i not in reduced(node))


class Names(NamedTuple):
    """What a program takes and binds, each in order of first use."""

    operands: tuple[str, ...]
    offsets: tuple[str, ...]
    indices: tuple[str, ...]
    ranks: dict[str, int]  # of the tensors that it writes
    optional: tuple[str, ...]  # operands that loops start from, and that may be the number 0


def names(program: Program) -> Names:
    inputs: dict[str, bool] = {}  # with whether each is required
    offsets: list[str] = []
    indices: list[str] = []
    ranks: dict[str, int] = {}
    for statement in program:
        body, own = statement.body, {statement.name: len(statement.indices)}
        read = [statement.name] * bool(statement.update) + [n.name for n in reads(body)]
        indices += [*statement.indices, *(i for n in walk(body) for i in reduced(n))]
        assigned: set[str] = set()
        if isinstance(body, InOrder):
            own = {w.target.name: len(w.target.subscripts) for w in writes(body.loops)}
            assigned = {w.target.name for w in writes(body.loops) if not w.update}
            offsets += loop_offsets(body)
            indices += [i for w in writes(body.loops) for i in free_indices(w.target)]
        else:
            offsets += [i for i in free_indices(body) if i not in statement.indices]
        for name in (name for name in read if name not in ranks):
            inputs[name] = inputs.get(name, False) or name not in assigned
        ranks |= own
    if "sizes" in (*inputs, *offsets):
        raise InvalidError("an operand cannot be called sizes, which is the argument for extents")
    return Names(
        tuple(inputs),
        tuple(dict.fromkeys(offsets)),
        tuple(index for index in dict.fromkeys(indices) if index not in offsets),
        ranks,
        tuple(name for name, required in inputs.items() if not required),
    )


def updated(program: Program) -> list[str]:
    """The operands that the program changes in place."""
    own: set[str] = set()
    changed: list[str] = []
    for statement in program:
        steps = [(statement.name, statement.update)]
        if isinstance(statement.body, InOrder):
            steps = [(write.target.name, write.update) for write in writes(statement.body.loops)]
        own.update(name for name, update in steps if not update)
        changed += [name for name, _ in steps if name not in own]
    return changed


def loop_offsets(node: InOrder) -> list[str]:
    """The integer operands in the loops' bounds and in their statements' subscripts."""

    def visit(part: Write | Loop, outer: set[str]) -> Iterator[str]:
        if isinstance(part, Write):
            bound = outer.union(free_indices(part.target))
            yield from (index for index in free_indices(part.body) if index not in bound)
            return
        yield from (i for i in (*part.start.indices, *part.stop.indices) if i not in outer)
        for inner in part.body:
            yield from visit(inner, outer | {part.index})

    return [name for loop in node.loops for name in visit(loop, set())]
