"""Typed expressions. At each point one is either present, with a value, or a gap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rarefy.base import dtypes
from rarefy.base.caching import cached_property
from rarefy.base.dtypes import BOOL, INT64, DType
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.operators import CAST, Operator
from rarefy.formats.levels import Level, sparse_depth


class Size(NamedTuple):
    """A number given at each call by `symbol`, over `fixed` and rounded up. With none, `fixed`.

    A symbol that is a buffer's name stands for that buffer's length.
    """

    symbol: str | None
    fixed: int = 1

    @property
    def constant(self) -> int | None:
        return None if self.symbol else self.fixed

    def blocks(self, block: int) -> Size:
        return Size(self.symbol, self.fixed * block if self.symbol else -(-self.fixed // block))

    def value(self, numbers: Mapping[str, int]) -> int:
        return -(-numbers[self.symbol] // self.fixed) if self.symbol else self.fixed


class Index(NamedTuple):
    """A loop's variable. `name` is the compiler's and unique; `label` is the user's.

    One with no size is not a loop but an offset: the number given by `name` at each call, or else
    a `value` that other indices decide, as `p[i]` is in `x[p[i] + k]`. No loop can solve for
    such a value, so a level that has one in its subscript is never walked, and never checked.
    """

    name: str
    label: str
    size: Size | None
    value: Expr | None = None

    @property
    def extent(self) -> Size:
        assert self.size is not None
        return self.size

    def __str__(self) -> str:
        return self.label


def loops_of(subscript: Affine[Index]) -> frozenset[Index]:
    own = frozenset(index for index, _ in subscript.terms if index.size is not None)
    return own.union(*(index.value.free for index, _ in subscript.terms if index.value))


def is_empty(indices: tuple[Index, ...]) -> bool:
    return any(index.extent.constant == 0 for index in indices)


class Axis(NamedTuple):
    """One level of a tensor, as an access sees it. A block's two levels share a subscript."""

    level: Level
    subscript: Affine[Index]
    size: Size
    checked: bool  # the subscript may be out of range
    side: Size  # of the whole dimension, which differs from `size` in a block's levels

    @property
    def searched(self) -> bool:
        """True for a sparse level at a computed subscript, which no loop can walk."""
        return not self.level.kind.full and any(i.value for i in self.subscript.indices)

    @property
    def partial(self) -> bool:
        return self.checked or not self.level.kind.full


@dataclass(frozen=True, eq=False)
class Expr:
    """Equality is by structure. Trees are hashed often, so each node keeps its hash."""

    dtype: DType

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return self

    @cached_property
    def free(self) -> frozenset[Index]:
        return frozenset().union(*(child.free for child in self.children))

    @cached_property
    def _below(self) -> tuple[Expr, ...]:
        return tuple(walk(self, lambda node: False))[1:]

    @cached_property
    def _accesses(self) -> tuple[Access, ...]:
        return tuple(node for node in walk(self) if isinstance(node, Access))

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return (type(self), *(getattr(self, name) for name in self.__match_args__))

    @cached_property
    def _hash(self) -> int:
        return hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Expr) and self._hash == other._hash and self._key == other._key
        )


@dataclass(frozen=True, eq=False)
class Const(Expr):
    raw: bytes  # so that nan equals itself, and 0.0 differs from -0.0

    @cached_property
    def value(self) -> Any:
        return np.frombuffer(self.raw, self.dtype)[0]


@dataclass(frozen=True, eq=False)
class Scalar(Expr):
    """The one element of the buffer with this name."""

    buffer: str


@dataclass(frozen=True, eq=False)
class Extent(Expr):
    size: Size


@dataclass(frozen=True, eq=False)
class Coordinate(Expr):
    subscript: Affine[Index]

    @cached_property
    def free(self) -> frozenset[Index]:
        return loops_of(self.subscript)


@dataclass(frozen=True, eq=False)
class Access(Expr):
    tensor: str
    axes: tuple[Axis, ...]  # in storage order
    gap: Expr  # the fill value
    raw: bool = False  # walked entry by entry, as it may be unsorted or have duplicates

    @cached_property
    def children(self) -> tuple[Expr, ...]:
        """The computed parts of its subscripts."""
        return tuple(i.value for axis in self.axes for i in axis.subscript.indices if i.value)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        values = dict(zip(self.children, children, strict=True))

        def image(index: Index) -> Affine[Index]:
            return Affine.of(index._replace(value=values[index.value]) if index.value else index)

        axes = (axis._replace(subscript=axis.subscript.substitute(image)) for axis in self.axes)
        return replace(self, axes=tuple(axes)) if children != self.children else self

    @cached_property
    def free(self) -> frozenset[Index]:
        return frozenset().union(*self.loops)

    @cached_property
    def loops(self) -> tuple[frozenset[Index], ...]:
        return tuple(loops_of(axis.subscript) for axis in self.axes)

    @cached_property
    def sparse_depth(self) -> int:
        return sparse_depth(axis.level for axis in self.axes)

    @cached_property
    def points(self) -> tuple[tuple[Affine[Index], Size], ...]:
        """Which element each level is asked for, whatever its kind."""
        return tuple((axis.subscript, axis.size) for axis in self.axes)

    @property
    def whole(self) -> bool:
        """True if each level has an index of its own, which runs over all of it."""
        return len(self.free) == len(self.axes) and all(
            (index := axis.subscript.bare) and index.size == axis.size for axis in self.axes
        )

    def repeats(self, depth: int) -> bool:
        """True if this level may hold a run of equal coordinates."""
        return depth + 1 < len(self.axes) and self.axes[depth + 1].level.kind.continues


@dataclass(frozen=True, eq=False)
class Beside(Expr):
    """The value of `tensor` at the position of `leader`, an access with the same pattern."""

    leader: Expr
    tensor: str
    gap: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.leader,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Beside(self.dtype, children[0], self.tensor, self.gap)


@dataclass(frozen=True, eq=False)
class Position(Expr):
    """Where the entry of `leader`, an access, lies among its tensor's values."""

    leader: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.leader,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Position(self.dtype, children[0])


@dataclass(frozen=True, eq=False)
class Call(Expr):
    op: Operator
    args: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Call(self.dtype, self.op, children)


@dataclass(frozen=True, eq=False)
class Fold(Expr):
    """Combines the points at which `body` is present. With none it is a gap, the identity."""

    op: Operator
    indices: tuple[Index, ...]
    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Fold(self.dtype, self.op, self.indices, children[0])

    @cached_property
    def free(self) -> frozenset[Index]:
        return self.body.free.difference(self.indices)


@dataclass(frozen=True, eq=False)
class Present(Expr):
    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Present(BOOL, children[0])


@dataclass(frozen=True, eq=False)
class Gate(Expr):
    """`body` where it is present and `condition` is true. All else is a gap that reads `gap`."""

    condition: Expr
    body: Expr
    gap: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.condition, self.body

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Gate(self.dtype, children[0], children[1], self.gap)


class Assignment(NamedTuple):
    target: Access
    body: Expr


def constant(dtype: DType, value: Any) -> Const:
    return Const(dtype, np.asarray(dtypes.convert(value, dtype)).tobytes())


def is_zero(expr: Expr) -> bool:
    """True for a constant whose bits are all 0, as those of fresh memory are."""
    return isinstance(expr, Const) and not any(expr.raw)


def extent(size: Size) -> Expr:
    return Extent(INT64, size) if size.symbol else constant(INT64, size.fixed)


def cast(expr: Expr, dtype: DType) -> Expr:
    if expr.dtype == dtype:
        return expr
    return constant(dtype, expr.value) if isinstance(expr, Const) else Call(dtype, CAST, (expr,))


def uncast(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Call) and expr.op is CAST else expr


TRUE, FALSE = constant(BOOL, True), constant(BOOL, False)


def walk(expr: Expr, stop: Callable[[Expr], bool] | None = None) -> Iterator[Expr]:
    """Each distinct node, parents first, without going below those for which `stop` is true."""
    if stop is None:
        yield expr
        yield from expr._below
        return
    pending, seen = [expr], set()
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            if not stop(node):
                pending.extend(reversed(node.children))


def accesses(expr: Expr) -> list[Access]:
    return list(expr._accesses)


def has_operand_over(expr: Expr, indices: frozenset[Index]) -> bool:
    return any(access.free >= indices for access in accesses(expr))


def is_narrow(expr: Expr) -> bool:
    """True for a vector, or what has no more points than an operand, unlike `u[i] * v[j]`."""
    return len(expr.free) < 2 or has_operand_over(expr, expr.free)


def operands_of(expr: Expr, op: Operator) -> list[Expr]:
    """The operands of a chain of one operator, such as the factors of a product."""
    if isinstance(expr, Call) and expr.op is op:
        return [operand for arg in expr.args for operand in operands_of(arg, op)]
    return [expr]


def outer_folds(expr: Expr) -> list[Fold]:
    return [n for n in walk(expr, lambda n: isinstance(n, Fold)) if isinstance(n, Fold)]


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every node, children first."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            children = tuple(map(visit, node.children))
            done[node] = change(node if children == node.children else node.with_children(children))
        return done[node]

    return visit(expr)


def replaced(expr: Expr, changes: Mapping[Any, Expr]) -> Expr:
    done: dict[Expr, Expr] = dict(changes)

    def visit(node: Expr) -> Expr:
        if node not in done:
            children = tuple(map(visit, node.children))
            done[node] = node if children == node.children else node.with_children(children)
        return done[node]

    return visit(expr)


def substitute(expr: Expr, changes: dict[Index, Affine[Index]]) -> Expr:
    """Put subscripts in the place of indices. A fold then runs over their indices."""

    def image(index: Index) -> Affine[Index]:
        return changes.get(index, Affine.of(index))

    def change(node: Expr) -> Expr:
        match node:
            case Access(axes=axes):
                moved = (a._replace(subscript=a.subscript.substitute(image)) for a in axes)
                return replace(node, axes=tuple(moved))
            case Coordinate(subscript=subscript):
                return Coordinate(INT64, subscript.substitute(image))
            case Fold(indices=indices):
                return replace(node, indices=tuple(n for i in indices for n in image(i).indices))
        return node

    return rewrite(expr, change) if changes else expr
