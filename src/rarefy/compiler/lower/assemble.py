"""The sink that builds a sparse result by ordered append, through a workspace if need be."""

from __future__ import annotations

from rarefy.compiler.algebra.expr import Access, is_zero
from rarefy.compiler.lower.appender import Appender
from rarefy.compiler.lower.chunks import chunk_bounds
from rarefy.compiler.lower.elements import (
    background,
    copy_range,
    element_at,
    fill_range,
    put,
    target_coords,
    term,
)
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.lower.workspaces import DenseWorkspace, ListWorkspace, UnflaggedWorkspace
from rarefy.compiler.schedule.tree import Assemble, Workspace
from rarefy.loops.numbers import Number, by_parts, memory_type
from rarefy.loops.types import I64, U32
from rarefy.loops.values import (
    FALSE,
    TRUE,
    ZERO,
    Value,
    any_lane,
    cast,
    index,
    intrinsic,
    is_const,
    packed,
    ramp,
)

AnyWorkspace = DenseWorkspace | ListWorkspace | UnflaggedWorkspace


class Assembler:
    def __init__(self, phase: Phase, sink: Assemble) -> None:
        self.phase, self.code, self.nest, self.sink = phase, phase.code, phase.nest, sink
        self.target, self.depth = phase.nest.target, phase.nest.target.sparse_depth
        self.blocked = self.depth < len(self.target.axes)
        self.appender = Appender(phase)
        # A compensated slot has two blocks: the sums, and then what they have lost.
        self.halves = 2 if self.nest.compensated else 1
        self.slot = self.appender.block * self.halves
        self.parts = 2 if self.target.dtype.kind == "c" else 1
        sides = [phase.size(axis.size) for axis in self.target.axes[sink.prefix : self.depth]]
        self.workspace: AnyWorkspace | None = None
        if sink.workspace.grows:
            hashed = sink.workspace is Workspace.HASHED
            self.workspace = ListWorkspace(phase, sides, self.slot, sink.packed, hashed)
        elif sink.workspace is Workspace.UNFLAGGED:
            assert self.appender.selection
            self.workspace = UnflaggedWorkspace(phase, sides[0], self.appender.selection.may_admit)
        elif sink.workspace is not Workspace.NONE:
            self.workspace = DenseWorkspace(phase, sides, self.slot, sink.workspace)
        elif self.nest.compensated:
            element = memory_type(self.target.dtype)
            self.lost = phase.scratch("lost", element, self.appender.block * self.parts)
        self.direct = self.workspace is None and not self.blocked and bool(self.nest.order)
        # Slots that hold the identity need no test for the first term, but lose a lone -0.0.
        converts = isinstance(self.nest.body, Access) and self.nest.body.raw
        self.primed = (
            isinstance(self.workspace, DenseWorkspace)
            and self.nest.combine is not None
            and not converts
        )

    def emit(self) -> None:
        phase, code = self.phase, self.code
        if self.primed and not is_zero(background(self.nest)):
            workspace = self.workspace
            assert isinstance(workspace, DenseWorkspace)
            with code.when(cast(workspace.values, I64).ne(0)):
                count = workspace.side * self.slot
                fill_range(NestWriter(phase), workspace.values, ZERO, count)
        with phase.each_chunk() as chunk:
            bounds = chunk_bounds(phase, chunk)
            self.writer = NestWriter(phase, bounds)
            self.appender.begin(chunk, bounds)
            self.touched = code.variable("touched", FALSE)
            start = Scope({}, {}, {}, reserve=self._reserve if self.direct else None)
            self.writer.run_nest(start, self._write, self._after)
            self.appender.end(chunk)
        self.appender.post(index(-1))
        if self.workspace is not None:
            self.workspace.close()

    def _reserve(self, count: Value) -> None:
        self.appender.entries.reserve(self.appender.entries.count + count)

    def _write(self, scope: Scope) -> None:
        code, appender, writer = self.code, self.appender, self.writer
        item, coords = writer.evaluate(scope, self.nest.body), target_coords(self.phase, scope)
        lanewise = item.present.type.lanes > 1
        if self.direct and scope.vector is not None:
            return self._append_lanes(scope, item.entry, coords[-1])
        if self.direct and not scope.reserve:
            # There is room for every trip, and writing a spare entry is cheaper than a branch.
            put(writer, scope, appender.values, appender.entries.count, item.entry, TRUE)
            return appender.push(coords, item.present)
        with code.when(any_lane(item.present & scope.tail) if lanewise else item.present):
            block, lost = appender.block, None
            if self.workspace is not None:
                values, slot, fresh = self.workspace.slot(coords[self.sink.prefix : self.depth])
                fresh, slot = FALSE if self.primed else fresh, slot * self.halves
                lost = values + block * self.parts if self.nest.compensated else None
            else:
                fresh = code.let("fresh", ~self.touched) if self.blocked else TRUE
                with code.when(fresh):
                    self._reserve(index(1))
                values, slot = appender.values, appender.entries.count
                lost = self.lost + slot * block * -self.parts if self.nest.compensated else None
            if self.blocked:
                with code.when(fresh):
                    for array in (values, lost) if lost is not None else (values,):
                        fill_range(writer, array, slot * block, block)
                code.set(self.touched, TRUE)
            at = element_at(self.phase, scope, slot)
            value = term(writer, item) if lanewise else item.entry
            if isinstance(self.workspace, UnflaggedWorkspace):
                value = by_parts(lambda part: part + 0.0, value)
            put(writer, scope, values, at, value, FALSE if self.blocked else fresh, lost)
            if self.workspace is None and not self.blocked:
                appender.push(coords)

    def _append_lanes(self, scope: Scope, value: Number, coordinate: Value) -> None:
        """A whole vector is written. The next segment replaces the lanes past this one's end."""
        code, entries, lanes = self.code, self.appender.entries, coordinate.type.lanes
        at = ramp(code.let("at", entries.count), 1, lanes)
        put(self.writer, scope._replace(tail=TRUE), self.appender.values, at, value, TRUE)
        code.store(entries.pointers[0], at, coordinate)
        whole = is_const(scope.tail, True)
        count = lanes if whole else index(intrinsic("popcount", cast(packed(scope.tail), U32)))
        code.set(entries.count, entries.count + count)

    def _after(self, loops: int, scope: Scope) -> None:
        """Finish the levels whose coordinates are the indices of the outer `loops` loops."""
        code, prefix, coords = self.code, self.sink.prefix, target_coords(self.phase, scope)

        def bound_by(level: int) -> int:
            return sum(map(len, self.target.loops[: level + 1]))

        if loops == bound_by(prefix - 1):
            if self.workspace is not None:
                self._drain(self.workspace, coords[:prefix])
            elif self.blocked:
                with code.when(self.touched):
                    self.appender.push(coords)
                    code.set(self.touched, FALSE)
        for level in reversed(range(prefix)):
            if loops == bound_by(level):
                self.appender.finish(level, coords)

    def _drain(self, workspace: AnyWorkspace, outer: list[Value]) -> None:
        appender, block = self.appender, self.appender.block
        with workspace.drain(self._reserve) as (slot, inner, last_of):
            coords = outer + inner
            copy_range(
                self.phase,
                appender.values,
                appender.entries.count * block,
                slot.values,
                slot.number * self.slot,
                block,
            )
            if self.primed:
                fill_range(self.writer, slot.values, slot.number * self.slot, self.slot)
            appender.push(coords)
            for level in reversed(range(len(outer), self.depth - 1)):
                with self.code.when(last_of[level - len(outer)]):
                    appender.finish(level, coords)
