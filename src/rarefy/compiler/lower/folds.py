"""A fold's loops, with its running totals in registers."""

from __future__ import annotations

from functools import partial, reduce
from typing import TYPE_CHECKING

from rarefy.base.dtypes import BOOL, DType
from rarefy.compiler.algebra.expr import (
    Access,
    Fold,
)
from rarefy.compiler.algebra.operators import Operator
from rarefy.compiler.algebra.support import identity, leaves, support
from rarefy.compiler.lower.arithmetic import apply
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.schedule.steps import Nest
from rarefy.loops import numbers
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import Number, by_parts, choose
from rarefy.loops.values import (
    FALSE,
    TRUE,
    Value,
    any_lane,
    lanes_of,
    splat,
)

if TYPE_CHECKING:
    from rarefy.compiler.lower.nest import NestWriter


def fold_at(writer: NestWriter, scope: Scope, fold: Fold) -> tuple[Number, Value]:
    """The total, and whether any term was present."""
    code, op, dtype = writer.code, fold.op, fold.dtype
    outer = (
        scope.coords[scope.vector].type.lanes if scope.vector and scope.vector in fold.free else 1
    )
    own = 1 if scope.vector else dict(writer.phase.nest.lanes).get(fold.indices[-1], 1)
    neutral = writer.constant(identity(op, dtype))
    total = by_parts(lambda part: code.variable("total", splat(part, max(outer, own))), neutral)
    # Lanes can differ in what they find only where a range check or a gate depends on them.
    varied = outer > 1 and any(
        scope.vector in leaf.free
        and (not isinstance(leaf, Access) or any(a.checked for a in leaf.axes))
        for leaf in leaves(support(fold.body, scope.known))
    )
    found = code.variable("found", splat(FALSE, outer if varied else 1))

    # A loop may also have a scalar form, whose terms are kept apart from the lanes.
    rest = by_parts(lambda part: code.variable("total", part), neutral) if own > 1 else total

    spare = range(_accumulators(writer.phase.nest, fold, outer) - 1)
    turns = [by_parts(lambda part: code.variable("total", part), total) for _ in spare]

    def visit(inner: Scope) -> None:
        item, in_lanes = writer.evaluate(inner, fold.body), inner.vector != scope.vector
        present = item.present & inner.tail if in_lanes else item.present
        running = total if in_lanes else rest
        branch = present.type.lanes == 1 and (in_lanes or outer > 1)
        with code.when(present if branch else TRUE):
            term = item.entry if branch else choose(present, item.entry, neutral)
            updated = numbers.named(code, "total", writer.combine(op, dtype, running, term))
            for variable, value in zip([running, *turns], [*turns, updated], strict=True):
                numbers.assign(code, variable, value)
        code.set(found, found | (present if varied else any_lane(present)))
        used.add(in_lanes)
        if dtype == BOOL and isinstance(running, Value) and op.annihilator(dtype) is not None:
            with code.when(running.eq(op.annihilator(dtype)) if running.type.lanes == 1 else FALSE):
                code.leave(decided)

    used: set[bool] = set()
    with code.block("decided") as decided:
        writer.run(scope, fold.indices, fold.body, visit, guarded=False)
    result = reduce(partial(apply, op, dtype), turns, rest)
    if True in used:
        result = _across_lanes(code, op, dtype, total)
        result = apply(op, dtype, result, rest) if False in used else result
    return result, found


def _accumulators(nest: Nest, fold: Fold, lanes: int) -> int:
    """A narrow tile would wait on its own additions, so several take turns."""
    if lanes == 1 or not nest.reassociate or (fold.indices[-1].extent.constant or 0) < 8:
        return 1
    bits = max(numbers.register_type(fold.dtype).bits, 8 * fold.dtype.itemsize)
    registers = -(-lanes * bits // (8 * nest.vector_bytes))
    return max(8 // registers, 1)


def _across_lanes(code: Builder, op: Operator, dtype: DType, vector: Number) -> Number:
    while half := numbers.parts(vector)[0].type.lanes // 2:
        halves = (by_parts(partial(lanes_of, start=n, count=half), vector) for n in (0, half))
        vector = numbers.named(code, "total", apply(op, dtype, *halves))
    return vector
