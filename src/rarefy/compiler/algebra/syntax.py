"""The untyped tree that every front end builds. Sums are explicit here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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
    such as `add` or `bitwise_xor`. Unstored entries count.
    """

    function: str
    indices: tuple[str, ...]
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


Node: TypeAlias = Ref | Literal | IndexValue | Apply | Reduction | Stored | Keep | Sampled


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


def apply(function: str, *args: Node) -> Apply:
    return Apply(function, args)


def _subscript(part: str | int | Subscript) -> Subscript:
    if isinstance(part, Affine):
        return part
    return Affine.of(part) if isinstance(part, str) else Affine((), part)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Apply(_, args):
            return args
        case Reduction(_, _, body) | Stored(body):
            return (body,)
        case Keep(condition, body, fill):
            return condition, body, fill
        case Sampled(pattern, body):
            return pattern, body
    return ()


def map_children(node: Node, change: Callable[[Node], Node]) -> Node:
    match node:
        case Apply(function, args):
            return Apply(function, tuple(map(change, args)))
        case Reduction() | Stored():
            return replace(node, body=change(node.body))
        case Keep() | Sampled():
            return type(node)(*map(change, children(node)))
    return node


def walk(node: Node) -> Iterator[Node]:
    """Every node, parents first and left to right."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed(children(current)))


def subscripts(node: Node) -> tuple[Subscript, ...]:
    """The subscripts that this node itself holds."""
    if isinstance(node, IndexValue):
        return (node.subscript,)
    return node.subscripts if isinstance(node, Ref) else ()


def free_indices(node: Node) -> tuple[str, ...]:
    """The indices that `node` uses and does not reduce, in order of first use."""
    used = [i for subscript in subscripts(node) for i in subscript.indices]
    used += [i for child in children(node) for i in free_indices(child)]
    reduced = node.indices if isinstance(node, Reduction) else ()
    return tuple(i for i in dict.fromkeys(used) if i not in reduced)


class Names(NamedTuple):
    """What a program takes and binds, each in order of first use."""

    operands: tuple[str, ...]
    offsets: tuple[str, ...]
    indices: tuple[str, ...]


def names(program: Program) -> Names:
    inputs: list[str] = []
    offsets: list[str] = []
    indices: list[str] = []
    defined: set[str] = set()
    for statement in program:
        nodes = list(walk(statement.body))
        read = [statement.name] * bool(statement.update) + [
            n.name for n in nodes if isinstance(n, Ref)
        ]
        inputs += [name for name in read if name not in defined]
        offsets += [i for i in free_indices(statement.body) if i not in statement.indices]
        indices += [
            *statement.indices,
            *(i for n in nodes if isinstance(n, Reduction) for i in n.indices),
        ]
        defined.add(statement.name)
    if "sizes" in inputs:
        raise InvalidError("an operand cannot be called sizes, which is the argument for extents")
    return Names(
        tuple(dict.fromkeys(inputs)),
        tuple(dict.fromkeys(offsets)),
        tuple(dict.fromkeys(indices)),
    )
