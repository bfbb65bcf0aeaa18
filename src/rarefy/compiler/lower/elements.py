"""Writes elements of a nest's result, wherever its sink keeps them."""

from __future__ import annotations

from rarefy.compiler.algebra.expr import Expr, is_zero
from rarefy.compiler.algebra.support import fill, identity
from rarefy.compiler.lower.arithmetic import compensated
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.scope import Item, Scope
from rarefy.compiler.schedule.tree import Nest
from rarefy.loops import numbers
from rarefy.loops.numbers import Number
from rarefy.loops.types import BYTES, I32
from rarefy.loops.values import (
    FALSE,
    TRUE,
    Lanes,
    Value,
    cast,
    const,
    known,
    lanes_of,
    ramp,
    splat,
)


def background(nest: Nest) -> Expr:
    """What an element holds until the loops reach it."""
    if nest.combine is not None:
        return identity(nest.combine, nest.target.dtype)
    return fill(nest.body) or nest.target.gap


def target_coords(phase: Phase, scope: Scope) -> list[Value]:
    return [phase.subscript(axis.subscript, scope.coords) for axis in phase.nest.target.axes]


def element_at(phase: Phase, scope: Scope, anchor: Value) -> Value:
    """The position of this point's value, given that in the target's last sparse level."""
    target = phase.nest.target
    for axis in target.axes[target.sparse_depth :]:
        anchor = anchor * phase.size(axis.size) + phase.subscript(axis.subscript, scope.coords)
    return phase.code.let("at", anchor)


def term(writer: NestWriter, item: Item) -> Number:
    """What to put where the item may be absent: a gap must not change a running reduction."""
    nest = writer.phase.nest
    if nest.combine is None:
        return item.value
    return numbers.choose(item.present, item.entry, writer.constant(background(nest)))


def put(
    writer: NestWriter,
    scope: Scope,
    values: Value,
    at: Value,
    value: Number,
    fresh: Value = FALSE,
    lost: Value | None = None,
) -> None:
    """Store, or combine with what is there. A `fresh` element holds nothing to combine with.

    `lost` lies beside `values`, and has what each sum has lost to rounding so far.
    """
    nest = writer.phase.nest
    dtype, mask = nest.target.dtype, scope.tail if at.type.lanes > 1 else TRUE
    if nest.combine is not None and isinstance(at, Lanes):
        # One at a time, because a lane past the segment's end may repeat an earlier position.
        terms = numbers.choose(mask, value, writer.constant(background(nest)))
        (vector,) = numbers.parts(numbers.named(writer.code, "terms", terms))
        for lane, position in enumerate(at.items):
            one = lanes_of(splat(vector, len(at.items)), lane, 1)
            put(writer, scope, values, position, one, lost=lost)
        return
    if lost is not None:
        old = (numbers.read(array, dtype, at, mask) for array in (values, lost))
        total, error = compensated(writer.code, value, *old)
        value = numbers.choose(fresh, value, total)
        error = numbers.choose(fresh, numbers.constant(dtype, 0), error)
        numbers.write(writer.code, lost, dtype, at, error, mask)
    elif nest.combine is not None:
        total = writer.combine(nest.combine, dtype, numbers.read(values, dtype, at, mask), value)
        value = numbers.choose(fresh, value, total)
    numbers.write(writer.code, values, dtype, at, value, mask)


def fill_range(writer: NestWriter, values: Value, start: Value, count: Value) -> None:
    """Set elements to the background."""
    nest, code, dtype = writer.phase.nest, writer.code, writer.phase.nest.target.dtype
    if is_zero(background(nest)) and not 0 < (known(count) or 0) <= 64:
        first = cast(values, BYTES) + start * dtype.itemsize
        code.call("memset", first, const(I32, 0), count * dtype.itemsize, returns=BYTES)
        return
    value, lanes = writer.constant(background(nest)), _lanes(nest, count)
    with code.loop("n", 0, count, lanes) as n:
        numbers.write(
            code, values, dtype, ramp(start + n, 1, lanes) if lanes > 1 else start + n, value
        )


def copy_range(
    phase: Phase, to: Value, start: Value, source: Value, origin: Value, count: Value
) -> None:
    parts = 2 if phase.nest.target.dtype.kind == "c" else 1
    lanes = _lanes(phase.nest, count)
    with phase.code.loop("n", 0, count * parts, lanes) as n:
        step = ramp(n, 1, lanes) if lanes > 1 else n
        phase.code.store(
            to, start * parts + step, cast(source[origin * parts + step], to.type.element)
        )


def _lanes(nest: Nest, count: Value) -> int:
    """A short block of constant length is moved as one vector."""
    length = known(count) or 0
    return length if nest.vector_bytes and 1 < length <= 64 and nest.target.dtype.kind != "c" else 1
