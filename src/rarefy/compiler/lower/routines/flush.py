"""Moves the sums of a block of rows into the totals, and leaves behind what did not fit."""

from __future__ import annotations

from functools import cache

from rarefy.compiler.lower.arithmetic import compensated
from rarefy.loops.builder import Builder
from rarefy.loops.statements import Function
from rarefy.loops.types import I64, Type
from rarefy.loops.values import ZERO, Value, const, ramp


@cache
def flush(element: Type, lanes: int) -> Function:
    code = Builder()
    totals, block = (code.parameter(name, element.pointer()) for name in ("totals", "block"))
    count = code.parameter("count", I64)
    whole = code.let("whole", count & -lanes)
    for start, stop, step in ((ZERO, whole, lanes), (whole, count, 1)):
        with code.loop("n", start, stop, step) as n:
            at = ramp(n, 1, step) if step > 1 else n
            total, excess = compensated(code, block[at], totals[at], const(element, 0))
            assert isinstance(total, Value) and isinstance(excess, Value)
            code.store(totals, at, total)
            code.store(block, at, -excess)
    return code.function(f"rarefy_flush_{element.bits}x{lanes}")
