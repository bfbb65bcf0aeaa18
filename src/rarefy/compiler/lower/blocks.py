"""Moves a long sum's running totals into compensated ones, every so many terms."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce

from rarefy.compiler.lower.arithmetic import compensated
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.schedule.tree import Branch
from rarefy.formats.kinds import Span
from rarefy.loops import numbers
from rarefy.loops.numbers import Number, by_parts
from rarefy.loops.values import FALSE, TRUE, Operand, Value, Var, const, known, least


class Blocks:
    """Most sums end within their first block, so all that ends a block is out of their way."""

    def __init__(self, phase: Phase, branch: Branch) -> None:
        self.innermost, self._nested = branch.loops[-1], len(branch.loops) > 1
        self._phase, self._code, self._dtype = phase, phase.code, branch.fold.dtype
        self._length = branch.block * branch.accumulators
        self._trips = self._code.variable("trips", 0)
        self._moved, self._counts = self._code.variable("moved", FALSE), False
        # For each running total: the accumulators that take turns with it, the sum of its
        # finished blocks, and what that sum has lost.
        self._totals: dict[Number, tuple[list[Number], Number, Number]] = {}

    def watch(self, running: Number, turns: list[Number]) -> None:
        if running not in self._totals:
            with self._phase.prologue:
                outer = self._zero("blocks", running), self._zero("lost", running)
            self._totals[running] = [running, *turns], *outer

    @contextmanager
    def strips(self, span: Span, step: int) -> Iterator[Span]:
        """Cuts a loop's range into blocks, so that no trip has to count."""
        code, reach = self._code, self._length * step
        if (length := known(span.stop - span.start)) is not None and length <= reach:
            yield span
            return
        first, stop = code.variable("first", span.start), code.let("stop", span.stop)
        with code.when(first < stop):
            moved = self._moved if self._nested else code.variable("moved", FALSE)
            with code.repeat() as done:
                last = code.let("last", least(stop, first + reach))
                yield Span(code.let("first", first), last)
                with code.when(last < stop, rare=True):
                    self._move(moved)
                    code.set(first, last)
                with code.when(last >= stop):
                    code.leave(done)
            if not self._nested:
                self._bring_back(moved)

    def passed(self, trips: Value) -> None:
        """A loop that was cut into strips has ended. The loops around it go on with its totals."""
        if self._nested:
            self.count(trips)

    def count(self, trips: Operand) -> None:
        self._code.set(self._trips, self._trips + trips)
        with self._code.when(self._trips >= self._length, rare=True):
            self._move(self._moved)
            self._code.set(self._trips, 0)
        self._counts = True

    def finish(self) -> None:
        if self._counts:
            self._bring_back(self._moved)

    def _bring_back(self, moved: Var) -> None:
        with self._code.when(moved, rare=True):
            for running, (_, total, lost) in self._totals.items():
                whole = by_parts(lambda r, t, l: r - l + t, running, total, lost)
                numbers.assign(self._code, running, whole)
                self._clear([total, lost])

    def _move(self, moved: Var) -> None:
        for totals, *outer in self._totals.values():
            block = reduce(partial(by_parts, operator.add), totals)
            for variable, value in zip(outer, compensated(self._code, block, *outer), strict=True):
                numbers.assign(self._code, variable, value)
            self._clear(totals)
        self._code.set(moved, TRUE)

    def _zero(self, name: str, like: Number) -> Number:
        return by_parts(lambda part: self._code.variable(name, const(part.type, 0)), like)

    def _clear(self, variables: list[Number]) -> None:
        for variable in variables:
            numbers.assign(self._code, variable, numbers.constant(self._dtype, 0))
