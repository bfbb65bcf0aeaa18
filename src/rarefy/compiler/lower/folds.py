"""A fold's loops, with its running totals in registers."""

from __future__ import annotations

import operator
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
from rarefy.compiler.lower.arithmetic import apply, compensated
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
    const,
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
    blocks = _Blocks(writer, branch) if branch.block else None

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
        if blocks and (inner.repeats or len(branch.loops) > 1):
            blocks.count([running, *turns])
        if dtype == BOOL and isinstance(running, Value) and op.annihilator(dtype) is not None:
            with code.when(running.eq(op.annihilator(dtype)) if running.type.lanes == 1 else FALSE):
                code.leave(decided)
        if op is FIRST and present.type.lanes == 1 and _rises(branch):
            with code.when(present):
                code.leave(decided)

    used: set[bool] = set()
    with code.block("decided") as decided:
        writer.run(scope, branch.loops, fold.body, visit, guarded=False)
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
    coordinate = branch.fold.body.children[-1]
    return isinstance(coordinate, Coordinate) and coordinate.subscript.indices == order


class _Blocks:
    """Moves a sum's running totals into compensated ones, every so many trips.

    A sum that ends within its first block has only counted. All else is out of its way.
    """

    def __init__(self, writer: NestWriter, branch: Branch) -> None:
        self.phase, self.code, self.dtype = writer.phase, writer.code, branch.fold.dtype
        self.length = 1 << (branch.block * branch.accumulators - 1).bit_length()
        self.trips = self.code.variable("trips", 0)
        self.outer: dict[Number, tuple[Number, Number]] = {}  # for each running total

    def count(self, totals: list[Number]) -> None:
        code, running = self.code, totals[0]
        if running not in self.outer:
            with self.phase.prologue:
                self.outer[running] = self._zero("blocks", running), self._zero("lost", running)
        code.set(self.trips, self.trips + 1)
        with code.when((self.trips & self.length - 1).eq(0), rare=True):
            block = reduce(partial(by_parts, operator.add), totals)
            sums = compensated(code, block, *self.outer[running])
            for variable, value in zip(self.outer[running], sums, strict=True):
                numbers.assign(code, variable, value)
            self._clear(totals)

    def finish(self) -> None:
        with self.code.when(self.trips >= self.length, rare=True):
            for running, (total, lost) in self.outer.items():
                whole = by_parts(lambda r, t, l: r - l + t, running, total, lost)
                numbers.assign(self.code, running, whole)
                self._clear([total, lost])

    def _zero(self, name: str, like: Number) -> Number:
        return by_parts(lambda part: self.code.variable(name, const(part.type, 0)), like)

    def _clear(self, variables: list[Number]) -> None:
        for variable in variables:
            numbers.assign(self.code, variable, numbers.constant(self.dtype, 0))


def _across_lanes(code: Builder, op: Operator, dtype: DType, vector: Number) -> Number:
    while half := numbers.parts(vector)[0].type.lanes // 2:
        halves = (by_parts(partial(lanes_of, start=n, count=half), vector) for n in (0, half))
        vector = numbers.named(code, "total", apply(op, dtype, *halves))
    return vector
