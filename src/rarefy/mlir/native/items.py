"""A program's values in compiled code. A scalar is a `Number`, and the rest are records here.

Arrays and tensors stay Python objects, in a list that lasts for one call. An `origin` is a
place in that list, by which a loop's result or an interpreted operand is found again.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from rarefy.base.dtypes import INT64, DType
from rarefy.loops import numbers
from rarefy.loops.numbers import Complex, Number
from rarefy.loops.types import U64
from rarefy.loops.values import Value, cast, const

WORD = numbers.register_type(INT64)  # an `index`, which wraps as the program's own integers do


class NotCompilableError(Exception):
    """The loop has to be interpreted."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """A memref or a dense tensor."""

    origin: Value
    pointer: Value
    writable: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]
    dtype: DType  # in memory, where a tensor's positions may be narrower than their memref says
    reused: bool = False  # made in a loop, with the same memory in each round


@dataclass(frozen=True, eq=False)
class Sparse:
    origin: Value
    shape: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Positions:
    """An iteration space or an iterator: the positions `start` to `stop` of a tensor's level."""

    tensor: Sparse
    start: Value
    stop: Value


@dataclass(frozen=True, eq=False)
class Opaque:
    """A vector or a pointer, which only the interpreter can use."""

    origin: Value


Item: TypeAlias = Number | Buffer | Sparse | Positions | Opaque


def word(number: Value | int) -> Value:
    return cast(number, WORD) if isinstance(number, Value) else const(WORD, number)


def is_below(at: Value, side: Value) -> Value:
    """`0 <= at < side`, in one comparison."""
    return cast(at, U64) < cast(side, U64)


def parts(item: Item) -> tuple[Value, ...]:
    """The registers that carry an item out of a branch or into the next round."""
    if isinstance(item, Value | Complex):
        return numbers.parts(item)
    if isinstance(item, Sparse):
        return item.origin, *item.shape
    if isinstance(item, Buffer) and not item.reused:
        return item.origin, item.pointer, item.writable, *item.shape, *item.strides
    raise NotCompilableError


def rebuilt(like: Item, given: Iterator[Value]) -> Item:
    """An item of the same type, from its `parts`."""
    if isinstance(like, Sparse):
        return Sparse(next(given), tuple(next(given) for _ in like.shape))
    if isinstance(like, Buffer):
        origin, pointer, writable = next(given), next(given), next(given)
        shape, strides = (tuple(next(given) for _ in like.shape) for _ in range(2))
        return Buffer(origin, pointer, writable, shape, strides, like.dtype)
    return Complex(next(given), next(given)) if isinstance(like, Complex) else next(given)
