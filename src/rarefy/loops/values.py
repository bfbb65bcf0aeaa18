"""Expressions of the loop IR. They fold as they are built, so general code comes out special.

A value is a tree that is read where a statement uses it. One that holds a variable or a load
sees later changes to them, unless `Builder.let` has named it first.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

from rarefy.loops.types import BOOL, I64, Type

if TYPE_CHECKING:
    from rarefy.loops.statements import Function

Operand: TypeAlias = "Value | int | float"


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    type: Type

    def __add__(self, other: Operand) -> Value:
        if self.type.kind == "pointer":
            return self if is_const(other, 0) else Op(self.type, "offset", (self, index(other)))
        return binary("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return binary("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return binary("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return binary("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        """Machine division: integers round toward zero, and the divisor must not be 0."""
        return binary("div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return binary("div", other, self)

    def __mod__(self, other: Operand) -> Value:
        return binary("rem", self, other)

    def __and__(self, other: Operand) -> Value:
        return binary("and", self, other)

    def __or__(self, other: Operand) -> Value:
        return binary("or", self, other)

    def __xor__(self, other: Operand) -> Value:
        return binary("xor", self, other)

    def __lshift__(self, other: Operand) -> Value:
        return binary("shl", self, other)

    def __rlshift__(self, other: Operand) -> Value:
        return binary("shl", other, self)

    def __rshift__(self, other: Operand) -> Value:
        return binary("shr", self, other)

    def __lt__(self, other: Operand) -> Value:
        return binary("lt", self, other)

    def __le__(self, other: Operand) -> Value:
        return binary("le", self, other)

    def __gt__(self, other: Operand) -> Value:
        return binary("lt", other, self)

    def __ge__(self, other: Operand) -> Value:
        return binary("le", other, self)

    def eq(self, other: Operand) -> Value:
        return binary("eq", self, other)

    def ne(self, other: Operand) -> Value:
        return binary("ne", self, other)

    def __neg__(self) -> Value:
        return Op(self.type, "neg", (self,)) if self.type.kind == "float" else 0 - self

    def __invert__(self) -> Value:
        if isinstance(self, Const):
            return const(self.type, not self.value if self.type.kind == "bool" else ~self.value)
        return Op(self.type, "not", (self,))

    def __getitem__(self, at: Operand) -> Value:
        return load(self, at)

    def __bool__(self) -> bool:
        raise TypeError("a generated value has no truth while the code is being built")


@dataclass(frozen=True, eq=False, repr=False)
class Const(Value):
    value: Any


@dataclass(frozen=True, eq=False, repr=False)
class Var(Value):
    name: str
    mutable: bool = False
    readonly: bool = False  # points to memory that nothing changes while the function runs


@dataclass(frozen=True, eq=False, repr=False)
class Op(Value):
    name: str
    args: tuple[Value, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Ramp(Value):
    """The vector `base, base + step, ...`. Kept in this form so that loads see their stride."""

    base: Value
    step: Value


@dataclass(frozen=True, eq=False, repr=False)
class Tile(Value):
    """Rows of positions, one after another: lane `l` of row `r` is `base + r*down + l*across`.

    Rows past `last` are spare. They repeat that row's positions, and what is read there is void.
    """

    base: Value
    down: Value
    across: Value
    rows: int
    last: Value


@dataclass(frozen=True, eq=False, repr=False)
class Lanes(Value):
    """A vector of positions, kept as scalars so that a gather is a few plain loads."""

    items: tuple[Value, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Load(Value):
    """`pointer[at]`. Where `mask` is false it is zero, and memory is not touched."""

    pointer: Value
    at: Value
    mask: Value


@dataclass(frozen=True, eq=False, repr=False)
class Invoke(Value):
    """A call of a generated function, of a C function by name, or of an address."""

    callee: Function | str | Value
    args: tuple[Value, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Symbol(Value):
    """The address of memory that the linker provides."""

    name: str


def const(type_: Type, value: Any) -> Const:
    if type_.kind == "float":
        return Const(type_, float(value))
    if type_.kind == "bool":
        return Const(type_, bool(value))
    half = 1 << type_.bits - 1 if type_.kind == "int" else 0
    return Const(type_, (int(value) + half) % (1 << type_.bits) - half)


TRUE: Value = const(BOOL, True)
FALSE: Value = const(BOOL, False)
ZERO: Value = const(I64, 0)


def index(value: Operand) -> Value:
    """A position, coordinate or count. They are all carried in 64 bits."""
    return cast(value, I64) if isinstance(value, Value) else const(I64, value)


def is_const(value: Operand, wanted: Any) -> bool:
    if isinstance(value, Value):
        return isinstance(value, Const) and bool(value.value == wanted)
    return bool(value == wanted)


def known(value: Value) -> int | None:
    """The integer, if it is a constant."""
    return int(value.value) if isinstance(value, Const) else None


def splat(value: Value, lanes: int) -> Value:
    """A scalar in every lane, or a vector in every row of a tile."""
    if value.type.lanes == lanes:
        return value
    wide = value.type.widened(lanes)
    if isinstance(value, Const):
        return Const(wide, value.value)
    if value.type.lanes == 1:
        return Op(wide, "splat", (value,))
    return joined([value] * (lanes // value.type.lanes))


def joined(vectors: list[Value]) -> Value:
    """The lanes of each, one after another. Their number is a power of two."""
    if len(vectors) == 1:
        return vectors[0]
    low, high = joined(vectors[: len(vectors) // 2]), joined(vectors[len(vectors) // 2 :])
    return Op(low.type.widened(2 * low.type.lanes), "joined", (low, high))


def ramp(base: Value, step: Operand, lanes: int) -> Value:
    step = step if isinstance(step, Value) else const(base.type, step)
    return base if is_const(step, 0) else Ramp(base.type.widened(lanes), base, step)


def from_lanes(items: Iterable[Value]) -> Value:
    scalars = tuple(items)
    return Lanes(scalars[0].type.widened(len(scalars)), scalars)


def aligned(*operands: Operand) -> tuple[Value, ...]:
    """Python numbers take the values' type, and scalars take the vectors' lanes."""
    types = [v.type for v in operands if isinstance(v, Value)] or [I64]
    lanes = max(t.lanes for t in types)
    return tuple(splat(v if isinstance(v, Value) else const(types[0], v), lanes) for v in operands)


_COMPARISONS = ("lt", "le", "eq", "ne")
_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor", *_COMPARISONS)},
    **{"and": operator.and_, "or": operator.or_, "min": min, "max": max},
    **{"shl": operator.lshift, "shr": operator.rshift},
}
_RIGHT_IDENTITY = {"add": 0, "sub": 0, "mul": 1, "div": 1, "or": 0, "xor": 0, "shl": 0, "shr": 0}


def binary(name: str, left: Operand, right: Operand) -> Value:
    if (stepped := _position_arithmetic(name, left, right)) is not None:
        return stepped
    a, b = aligned(left, right)
    assert a.type == b.type, (name, a.type, b.type)
    type_ = BOOL.widened(a.type.lanes) if name in _COMPARISONS else a.type
    if a.type.kind == "float":
        return Op(type_, name, (a, b))
    if isinstance(a, Const) and isinstance(b, Const) and name in _FOLDS:
        return const(type_, _FOLDS[name](a.value, b.value))
    if isinstance(a, Const) and name in ("add", "mul", "and", "or"):
        a, b = b, a
    if isinstance(b, Const):
        if b.value == _RIGHT_IDENTITY.get(name):
            return a
        if name in ("mul", "and") and not b.value:
            return b
        if a.type.kind == "bool" and name in ("and", "or"):
            return a if name == "and" else b
    if a is b and name in ("and", "or", "min", "max"):
        return a
    if a is b and name in _COMPARISONS:
        return const(type_, name in ("le", "eq"))
    return Op(type_, name, (a, b))


def _position_arithmetic(name: str, a: Operand, b: Operand) -> Value | None:
    if isinstance(b, Ramp | Lanes | Tile) and not isinstance(a, Tile) and name in ("add", "mul"):
        a, b = b, a
    if isinstance(a, Tile) and name in ("add", "sub", "mul"):
        return _moved_tile(name, a, b)
    if isinstance(a, Lanes) and name in ("add", "sub", "mul"):
        if isinstance(b, Lanes):
            return from_lanes(binary(name, *pair) for pair in zip(a.items, b.items, strict=True))
        if not isinstance(b, Value) or b.type.lanes == 1:
            return from_lanes(binary(name, item, b) for item in a.items)
    if not isinstance(a, Ramp) or name not in ("add", "sub", "mul"):
        return None
    if isinstance(b, Ramp) and name != "mul":
        return ramp(binary(name, a.base, b.base), binary(name, a.step, b.step), a.type.lanes)
    if isinstance(b, Value) and b.type.lanes > 1:
        return None
    return ramp(binary(name, a.base, b), a.step * b if name == "mul" else a.step, a.type.lanes)


def _moved_tile(name: str, tile: Tile, by: Operand) -> Value | None:
    parts: tuple[Operand, ...]
    if not isinstance(by, Value) or by.type.lanes == 1:
        parts = (by, by, by) if name == "mul" else (by, 0, 0)
    elif isinstance(by, Ramp) and name != "mul":
        parts = by.base, 0, by.step
    elif isinstance(by, Tile) and name != "mul":
        parts = by.base, by.down, by.across
    else:
        return None
    own = zip((tile.base, tile.down, tile.across), parts, strict=True)
    base, down, across = (binary(name, *pair) for pair in own)
    return Tile(tile.type, base, down, across, tile.rows, tile.last)


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    a, b = aligned(chosen, otherwise)
    if isinstance(condition, Const) or a is b:
        return a if is_const(condition, True) else b
    if a.type.kind == "bool" and is_const(b, False):
        return condition & a
    lanes = max(a.type.lanes, condition.type.lanes)
    condition = condition if condition.type.lanes == 1 else splat(condition, lanes)
    return Op(a.type.widened(lanes), "select", (condition, splat(a, lanes), splat(b, lanes)))


def least(*values: Operand) -> Value:
    return reduce(lambda a, b: binary("min", a, b), aligned(*values))


def greatest(*values: Operand) -> Value:
    return reduce(lambda a, b: binary("max", a, b), aligned(*values))


def cast(value: Value, to: Type) -> Value:
    """A conversion as in C, lane by lane. A float out of an integer's range is undefined."""
    to = to.widened(value.type.lanes)
    if value.type == to:
        return value
    if to.kind == "bool":
        return value.ne(0)
    if isinstance(value, Lanes) and to == I64.widened(to.lanes):
        return from_lanes(map(index, value.items))
    if isinstance(value, Const) and "float" not in (value.type.kind, to.kind):
        return const(to, value.value)
    return Op(to, "cast", (value,))


def bitcast(value: Value, to: Type) -> Value:
    return Op(to.widened(value.type.lanes), "bitcast", (value,))


def intrinsic(name: str, *operands: Operand) -> Value:
    """A function of C's maths library, or clz, ctz or popcount. It has no side effect."""
    args = aligned(*operands)
    return Op(args[0].type, name, args)


def load(pointer: Value, at: Operand, mask: Value = TRUE) -> Value:
    where = index(at)
    type_ = pointer.type.element.widened(where.type.lanes)
    if is_const(mask, False):
        return const(type_, 0)
    if where.type.lanes == 1 and mask.type.lanes > 1:
        return select(mask, load(pointer, where, any_lane(mask)), 0)
    if isinstance(where, Lanes) and mask.type.lanes == 1:
        return from_lanes(load(pointer, item, mask) for item in where.items)
    return Load(type_, pointer, where, mask)


def any_lane(mask: Value) -> Value:
    if isinstance(mask, Const):
        return const(BOOL, mask.value)
    return mask if mask.type.lanes == 1 else Op(BOOL, "any", (mask,))


def packed(mask: Value) -> Value:
    """One bit for each lane."""
    return Op(Type("uint", mask.type.lanes), "bitcast", (mask,))


def lanes_of(vector: Value, start: int, count: int) -> Value:
    return Op(vector.type.widened(count), "slice", (vector, index(start)))


def picked(vector: Value, lanes: Sequence[int]) -> Value:
    """These lanes of the vector, in this order."""
    return Op(vector.type.widened(len(lanes)), "picked", (vector, from_lanes(map(index, lanes))))


def every_other(vector: Value, start: int) -> Value:
    lanes = range(start, vector.type.lanes, 2)
    return picked(vector, lanes) if len(lanes) > 1 else lanes_of(vector, start, 1)


def interleaved(even: Value, odd: Value) -> Value:
    return Op(even.type.widened(even.type.lanes * 2), "interleaved", (even, odd))


def floor_divide(value: Value, divisor: int) -> Value:
    if isinstance(value, Const):
        return const(value.type, value.value // divisor)
    if divisor & divisor - 1 == 0:
        return value >> divisor.bit_length() - 1
    return value / divisor - index(value % divisor < 0)


def ceil_divide(value: Value, divisor: int) -> Value:
    return floor_divide(value + (divisor - 1), divisor)
