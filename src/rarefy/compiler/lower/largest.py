"""Keeps the largest entries of each segment while it is appended.

A heap has the ranks of the best so far, and an entry is appended only if it beats the least of
those. When the segment ends, one pass drops the entries that were beaten later.
"""

from __future__ import annotations

from rarefy.compiler.lower.phase import Phase
from rarefy.loops import numbers, real_math
from rarefy.loops.builder import Builder, routine
from rarefy.loops.types import I64, WORDS
from rarefy.loops.values import FALSE, TRUE, Value, Var, index, least

_CLOSED = 2**63 - 1  # a floor that no rank passes


@routine(heap=WORDS, length=I64, start=I64, rank=I64)
def _sift_down(code: Builder, heap: Value, length: Value, start: Value, rank: Value) -> None:
    """Put `rank` in the place of the one at `start`, and keep each parent below its children."""
    at = code.variable("at", start)
    with code.repeat(at * 2 + 1 < length) as done:
        left = code.let("left", at * 2 + 1)
        child = code.let("child", left + index(heap[least(left + 1, length - 1)] < heap[left]))
        with code.when(rank <= heap[child]):
            code.leave(done)
        code.store(heap, at, heap[child])
        code.set(at, child)
    code.store(heap, at, rank)


class Selection:
    def __init__(self, phase: Phase, count: str) -> None:
        self.phase, self.code, self.dtype = phase, phase.code, phase.nest.target.dtype
        most = least(phase.number(count), phase.size(phase.nest.target.axes[-1].size))
        with phase.prologue:
            self.most = self.code.let("most", most)
            self.start, self.held = (self.code.variable(name, 0) for name in ("segment", "held"))
            self.floor = self.code.variable("floor", _CLOSED)
        self.heap = phase.scratch("heap", I64, self.most)

    def begin(self) -> None:
        self.code.set(self.start, 0)

    def may_admit(self, totals: Value) -> Value:
        """False for the lanes that are sure to lose."""
        if self.phase.nest.epilogue:
            return TRUE
        return (real_math.rank(totals) > self.floor) | (self.held < self.most)

    def admits(self, values: Value, at: Value, offered: Value) -> Value:
        """Whether the entry at this position is among the largest so far."""
        code, heap, most = self.code, self.heap, self.most
        rank, admitted = self._rank(values, at), code.variable("admitted", FALSE)
        with code.when(offered & ((self.held < most) | (rank > self.floor))):
            code.set(admitted, TRUE)
            filling, full = code.branches(self.held < most)
            with filling:
                code.store(heap, self.held, rank)
                code.set(self.held, self.held + 1)
                with code.when(self.held.eq(most)):
                    with code.loop("n", 0, most >> 1) as n:
                        parent = code.let("parent", (most >> 1) - 1 - n)
                        code.call(_sift_down(), heap, most, parent, heap[parent])
                    code.set(self.floor, heap[0])
            with full:
                code.call(_sift_down(), heap, most, 0, rank)
                code.set(self.floor, heap[0])
        return admitted

    def close(self, coordinates: Value, values: Value, count: Var) -> None:
        """End the segment. Of the entries that equal the floor, the first ones stay."""
        code = self.code
        with code.when(count - self.start > self.most):
            ties, kept = code.variable("ties", 0), code.variable("kept", self.start)
            with code.loop("n", 0, self.most) as n:
                code.set(ties, ties + index(self.heap[n].eq(self.floor)))
            with code.loop("p", code.let("first", self.start), count) as at:
                rank = self._rank(values, at)
                tied = code.let("tied", rank.eq(self.floor) & (ties > 0))
                code.store(coordinates, kept, coordinates[at])
                code.store(values, kept, values[at])
                code.set(kept, kept + index(tied | (rank > self.floor)))
                code.set(ties, ties - index(tied))
            code.set(count, kept)
        code.set(self.start, count)
        code.set(self.held, 0)
        code.set(self.floor, _CLOSED)

    def _rank(self, values: Value, at: Value) -> Value:
        (value,) = numbers.parts(numbers.read(values, self.dtype, at))
        return self.code.let("rank", real_math.rank(self.code.let("value", value)))
