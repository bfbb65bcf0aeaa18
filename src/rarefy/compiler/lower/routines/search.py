"""Searches in sorted coordinates. Each gives the first position that holds at least the target."""

from __future__ import annotations

from functools import cache

from rarefy.loops.builder import Builder, invoke
from rarefy.loops.statements import Function
from rarefy.loops.types import I32, I64, U32, Type
from rarefy.loops.values import (
    Operand,
    Value,
    cast,
    const,
    index,
    intrinsic,
    least,
    load,
    packed,
    ramp,
    select,
)


def bisect(coordinates: Value, start: Value, stop: Value, target: Operand, lanes: int = 1) -> Value:
    """The last `lanes` are compared at once, so a short segment has no loop to mispredict."""
    return invoke(_search(coordinates.type, False, lanes), coordinates, start, stop, target)


def gallop(coordinates: Value, start: Value, stop: Value, target: Operand) -> Value:
    """Takes time in the logarithm of the distance from `start`, not of the whole length."""
    return invoke(_search(coordinates.type, True, 1), coordinates, start, stop, target)


@cache
def _search(type_: Type, galloping: bool, lanes: int) -> Function:
    code = Builder()
    coordinates = code.parameter("coordinates", type_)
    start, stop, target = (code.parameter(name, I64) for name in ("start", "stop", "target"))
    low, length = code.variable("low", start), code.variable("length", stop - start)
    if galloping:
        code.set(length, 4)
        with code.repeat(low + length < stop) as done:
            with code.when(index(coordinates[low + length - 1]) >= target):
                code.leave(done)
            code.set(low, low + length)
            code.set(length, length * 2)
        code.set(length, least(length, stop - low))
    with code.when(length <= 0):
        code.ret(low)
    with code.repeat(length > lanes):
        half = code.let("half", length >> 1)
        code.set(low, select(index(coordinates[low + half - 1]) < target, low + half, low))
        code.set(length, length - half)
    if lanes > 1:
        inside = code.let("inside", ramp(const(I32, 0), 1, lanes) < cast(length, I32))
        below = inside & (index(load(coordinates, ramp(low, 1, lanes), inside)) < target)
        code.ret(low + index(intrinsic("popcount", cast(packed(below), U32))))
    else:
        code.ret(low + index(index(coordinates[low]) < target))
    kind = f"{type_.element.kind}{type_.element.bits}" + f"x{lanes}" * (lanes > 1)
    name = f"rarefy_{'gallop' if galloping else 'bisect'}_{kind}"
    return code.function(name, I64)
