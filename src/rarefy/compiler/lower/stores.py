"""The sink that writes into values whose places are known: dense ones, or those of a pattern."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from rarefy.compiler.algebra.expr import Fold
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.arithmetic import apply
from rarefy.compiler.lower.chunks import chunk_writer, entries_before, first_row, own_part, share
from rarefy.compiler.lower.elements import element_at, fill_range, put, term
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines.flush import flush
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.schedule.tree import Memory, Nest, Place
from rarefy.formats.kinds import ROOT
from rarefy.loops import numbers
from rarefy.loops.numbers import memory_type
from rarefy.loops.values import TRUE, ZERO, Value, index, select


class Storer:
    def __init__(self, nest: Nest, sink: Place) -> None:
        self.nest, self.sink, self.target = nest, sink, nest.target
        self.pattern = sink.pattern if nest.target.sparse_depth else None
        self.private = sink.memory is Memory.PRIVATE
        self._skipped_by: set[object] = set()
        self._carried: tuple[Value, Value] | None = None  # the chunk, and the row that it carries

    @property
    def covered(self) -> bool:
        """True if the loops set every element. That is known once `compute` has run."""
        # A side of 1 has no loop, so nothing tells that the rest of its block was passed over.
        whole = all(axis.subscript.terms or axis.size.constant == 1 for axis in self.target.axes)
        return whole and self.nest.combine is None and self._skipped_by <= {self.pattern}

    def compute(self, phase: Phase) -> None:
        nest, sink, pattern, code = self.nest, self.sink, self.pattern, phase.code
        with phase.each_chunk() as chunk:
            writer = chunk_writer(phase, chunk)
            if sink.memory is Memory.CARRIED:
                self._carried = chunk, first_row(phase, chunk + 1)
            start, room = code.at_start(), ZERO
            # An update gets no room, because its next segment's values are still to be read.
            if pattern and nest.overruns and not nest.over:
                room = entries_before(phase, pattern, writer.chunk)
            write = partial(self.write, writer, chunk if self.private else ZERO)
            if nest.compensated and nest.inner[0].flushes:
                self._in_blocks(writer, chunk if self.private else ZERO, write)
            else:
                writer.run_nest(Scope({}, {}, {}, room=room), write)
            if sink.memory in (Memory.BY_CHUNK, Memory.PRIVATE) and not self.covered:
                with start:
                    first, last = ((chunk + n) * phase.volume(self.target, 0) for n in (0, 1))
                    if writer.chunk and not self.private:
                        first, last = own_part(phase, writer.chunk)
                    fill_range(writer, phase.values(self.target), first, last - first)

    def clear(self, phase: Phase) -> None:
        """Set every element to the background, ahead of `compute`."""
        with phase.each_chunk() as chunk:
            blocks = phase.chunks if self.private else index(1)
            if self.pattern is not None:
                blocks = phase.descendants(self.pattern, 0, ROOT).stop
            each = phase.volume(self.target, self.target.sparse_depth)
            total = phase.code.let("total", blocks * each)
            start, stop = (
                phase.code.let("edge", share(total, chunk + n, phase.chunks)) for n in (0, 1)
            )
            fill_range(NestWriter(phase), phase.values(self.target), start, stop - start)

    def add_carries(self, phase: Phase) -> None:
        """Runs on one thread, after `compute`."""
        code, fold, dtype = phase.code, self.nest.body, self.target.dtype
        assert isinstance(fold, Fold)
        values, each = phase.values(self.target), phase.volume(self.target, 1)
        with code.loop("chunk", 0, phase.chunks - 1) as chunk:
            row = first_row(phase, chunk + 1)
            with code.loop("n", 0, each * index(row < phase.volume(self.target, 0, 1))) as n:
                old = numbers.read(values, dtype, row * each + n)
                carry = numbers.read(self._carries(phase), dtype, chunk * each + n)
                numbers.write(
                    code, values, dtype, row * each + n, apply(fold.op, dtype, old, carry)
                )

    def _carries(self, phase: Phase) -> Value:
        return phase.buffer(buffer_name(self.target.tensor, "carries"), self.target.dtype)

    def _in_blocks(self, writer: NestWriter, copy: Value, write: Callable[[Scope], None]) -> None:
        phase, code, dtype = writer.phase, writer.code, self.target.dtype
        element = memory_type(dtype)
        count = phase.volume(self.target, 0) * (dtype.itemsize // element.size)
        arrays = (array + copy * count for array in (phase.values(self.target), self._lost(phase)))
        routine = flush(element, max(self.nest.vector_bytes // element.size, 1))
        empty = partial(code.call, routine, *arrays, count)
        trips = code.variable("trips", 0)

        def after(depth: int, scope: Scope) -> None:
            if depth == 1:
                code.set(trips, trips + 1)
                with code.when(trips.eq(self.nest.inner[0].flushes), rare=True):
                    empty()
                    code.set(trips, 0)

        writer.run_nest(Scope({}, {}, {}), write, after)
        empty()

    def _lost(self, phase: Phase) -> Value:
        return phase.buffer(buffer_name(self.target.tensor, "lost"), self.target.dtype)

    def write(self, writer: NestWriter, copy: Value, scope: Scope) -> None:
        phase, over = writer.phase, self.nest.over
        self._skipped_by.update(scope.skipped_by)
        item = writer.evaluate(scope, self.nest.body)
        lanewise = item.present.type.lanes > 1
        skips = bool(self.nest.combine or over) and not lanewise
        if over and lanewise:
            scope = scope._replace(tail=scope.tail & item.present)
        with phase.code.when(item.present if skips else TRUE):
            value = item.entry if skips else term(writer, item)
            at = element_at(
                phase, scope, scope.place(self.pattern).anchor if self.pattern else copy
            )
            values = phase.values(self.target)
            if self._carried and self.nest.split:
                chunk, row = self._carried
                each = phase.volume(self.target, 1) * len(numbers.parts(value))
                aside = self._carries(phase) + (chunk - row) * each
                values = select(scope.coords[self.nest.split].eq(row), aside, values)
            if not self.nest.compensated:
                put(writer, scope, values, at, value)
            elif self.nest.inner[0].flushes:
                put(writer, scope, self._lost(phase), at, value)
            else:
                put(writer, scope, values, at, value, lost=self._lost(phase))
