"""A fold's loops, with its running totals in registers."""

from __future__ import annotations

from functools import partial, reduce
from typing import TYPE_CHECKING

from rarefy.base.dtypes import BOOL, DType
from rarefy.compiler.algebra.expr import (
    Access,
    Coordinate,
    Fold,
)
from rarefy.compiler.algebra.extremes import FIRST
from rarefy.compiler.algebra.operators import Operator
from rarefy.compiler.algebra.support import identity, leaves, support
from rarefy.compiler.lower.arithmetic import apply
from rarefy.compiler.lower.blocks import Blocks
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.schedule.tree import Branch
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
    outer = max((scope.coords[i].type.lanes for i in fold.free), default=1)
    branch = next(branch for branch in scope.branches if branch.fold == fold)
    own = branch.loops[-1].lanes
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

    spare = range(branch.accumulators - 1)
    turns = [by_parts(lambda part: code.variable("total", part), total) for _ in spare]
    blocks = Blocks(writer.phase, branch) if branch.block else None

    def visit(inner: Scope) -> None:
        item, in_lanes = writer.evaluate(inner, fold.body), inner.vector != scope.vector
        present = item.present & inner.tail if in_lanes else item.present
        running = total if in_lanes else rest
        skips = present.type.lanes == 1 and (in_lanes or outer > 1)
        with code.when(present if skips else TRUE):
            term = item.entry if skips else choose(present, item.entry, neutral)
            updated = numbers.named(code, "total", writer.combine(op, dtype, running, term))
            for variable, value in zip([running, *turns], [*turns, updated], strict=True):
                numbers.assign(code, variable, value)
        code.set(found, found | (present if varied else any_lane(present)))
        used.add(in_lanes)
        if blocks:
            blocks.watch(running, turns)
            if not inner.in_strips:
                blocks.count(1)
        if dtype == BOOL and isinstance(running, Value) and op.annihilator(dtype) is not None:
            with code.when(running.eq(op.annihilator(dtype)) if running.type.lanes == 1 else FALSE):
                code.leave(decided)
        if op is FIRST and present.type.lanes == 1 and _rises(branch):
            with code.when(present):
                code.leave(decided)

    used: set[bool] = set()
    with code.block("decided") as decided:
        writer.run(scope._replace(blocks=blocks), branch.loops, fold.body, visit, guarded=False)
    if blocks:
        blocks.finish()
    result = reduce(partial(apply, op, dtype), turns, rest)
    if True in used:
        result = _across_lanes(code, op, dtype, total)
        result = apply(op, dtype, result, rest) if False in used else result
    return result, found


def _rises(branch: Branch) -> bool:
    """True if the loops meet the coordinate that the fold is of in rising order."""
    order = tuple(loop.index for loop in branch.loops)
    body = branch.fold.body
    coordinate = body.children[-1] if body.children else body  # its gate may have folded away
    return isinstance(coordinate, Coordinate) and coordinate.subscript.indices == order


def _across_lanes(code: Builder, op: Operator, dtype: DType, vector: Number) -> Number:
    while half := numbers.parts(vector)[0].type.lanes // 2:
        halves = (by_parts(partial(lanes_of, start=n, count=half), vector) for n in (0, half))
        vector = numbers.named(code, "total", apply(op, dtype, *halves))
    return vector
