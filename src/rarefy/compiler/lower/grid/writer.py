"""Writes one thread's share of a tree: its team's trip of the grid, and its lane's of the rest."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Access, Fold, Index, Size
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.algebra.support import has_gaps
from rarefy.compiler.lower.chunks import chunk_bounds
from rarefy.compiler.lower.grid import warp
from rarefy.compiler.lower.grid.phase import CHUNKS, GridPhase
from rarefy.compiler.lower.loop import Body, LoopWriter
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.schedule.grid.tree import WARP, Grid, Share, Spread, Tier, spread_of
from rarefy.compiler.schedule.tree import Loop
from rarefy.formats.kinds import Span
from rarefy.loops.numbers import Number
from rarefy.loops.types import U64
from rarefy.loops.values import TRUE, ZERO, Value, cast, index, known, ramp


class Digit(NamedTuple):
    """One factor of the number of teams, with the loops of the grid that it stands for."""

    base: Size
    loops: tuple[Loop, ...] = ()  # none for the step's chunks


def digits(grid: Grid, tier: Tier, long: bool) -> list[Digit]:
    """A team's number is written in these, the slowest first."""
    nest, found = tier.nest, []
    if nest.split or grid.parted:
        found.append(Digit(Size(CHUNKS)))
    for loop in nest.inner:
        run = spread_of(loop)
        if run.share is Share.TRIPS:
            found.append(Digit(loop.index.extent.blocks(run.ways * run.lanes), (loop,)))
        elif (access := run.source) is not None:
            same = found and found[-1].loops and spread_of(found[-1].loops[0]).source == access
            loops = (*found.pop().loops, loop) if same else (loop,)
            part = "runs" if _by_runs(access, loop) else f"crd{_depth(access, loop)}"
            found.append(Digit(Size(buffer_name(access.tensor, part)), loops))
    if long and grid.long:
        found[0] = found[0]._replace(base=Size(buffer_name(grid.long.access.tensor, "long")))
    return found


def _depth(access: Access, loop: Loop) -> int:
    return next(n for n, axis in enumerate(access.axes) if axis.subscript.bare == loop.index)


def _by_runs(access: Access, last: Loop) -> bool:
    return not access.raw and access.repeats(_depth(access, last))


class GridWriter(NestWriter):
    def __init__(self, phase: GridPhase, tier: Tier, thread: Value) -> None:
        super().__init__(phase)
        self.grid_phase, self.tier = phase, tier
        self.lane = self.code.let("lane", thread & WARP - 1)
        self.team = self.code.let("team", thread >> tier.team.bit_length() - 1)
        self.part = ZERO  # the range or the part of the fold that this team has
        self._trips: dict[Index, Value] = {}
        self._entries: dict[Index, tuple[Value, Span | None]] = {}

    @property
    def leads(self) -> Value:
        """True in one of the lanes that have computed the same element."""
        used = reduce(or_, (spread_of(loop).bits for loop in self.tier.nest.inner), 0)
        return (self.lane & (self.tier.team - 1 & ~used)).eq(0)

    def run_team(self, grid: Grid, long: bool, visit: Callable[[Scope], None]) -> None:
        phase, code, values = self.grid_phase, self.code, []
        places, left = digits(grid, self.tier, long), cast(self.team, U64)
        for digit in reversed(places[1:]):
            count = cast(phase.size(digit.base), U64)
            values.append(code.let("digit", index(left % count)))
            left = code.let("left", left / count)
        values = [index(left), *reversed(values)]
        if grid.long and long:
            values[0] = code.let("row", index(phase.long_rows(grid.long)[values[0]]))
        wanted = TRUE
        for digit, value in zip(places, values, strict=False):
            source = spread_of(digit.loops[-1]).source if digit.loops else None
            if source and _by_runs(source, digit.loops[-1]):  # the last edge starts no run
                wanted &= value + 1 < phase.number(buffer_name(source.tensor, "runs"))
        with code.when(wanted):
            short = TRUE
            if grid.long and not long:
                edges = phase.row_edges(grid.long.access)
                short = index(edges[values[0] + 1]) - index(edges[values[0]]) <= grid.long.length
            with code.when(short):
                for digit, value in zip(places, values, strict=False):
                    self._take(digit, value)
                self.run_nest(Scope({}, {}, {}), visit)

    def iterate(self, loop: LoopWriter, body: Body) -> None:
        run = loop.loop.run
        if not isinstance(run, Spread):
            return super().iterate(loop, body)
        if run.source is not None:
            value, span = self._entries[loop.i]
            with self.code.when(_in_range(loop, value)):
                place = loop.scope.place(run.source)
                body(loop.enter(value, {run.source: place.below(span, TRUE)} if span else {}))
            return None
        own = self.lane >> run.stride.bit_length() - 1 & run.ways - 1
        if run.share is Share.TRIPS:
            value = self.code.let(loop.i.name, (self._trips[loop.i] * run.ways + own) * run.lanes)
            with self.code.when((value >= loop.start) & (value < loop.stop)):
                body(loop.enter(ramp(value, 1, run.lanes) if run.lanes > 1 else value, {}))
            return None
        return self._dealt(loop, run, own, body)

    def fold(self, scope: Scope, fold: Fold) -> tuple[Number, Value]:
        total, found = super().fold(scope, fold)
        branch = next(branch for branch in scope.branches if branch.fold == fold)
        if bits := reduce(or_, (spread_of(loop).bits for loop in branch.loops)):
            total = warp.across(self.code, fold.op, fold.dtype, total, self.lane, bits)
            if has_gaps(fold):
                found = warp.vote(self.code, warp.peers(self.lane, bits), found)
        return total, found

    def _take(self, digit: Digit, value: Value) -> None:
        if not digit.loops:
            self.part, self.chunk = value, chunk_bounds(self.phase, value)
        elif (access := spread_of(digit.loops[0]).source) is None:
            self._trips[digit.loops[0].index] = value
        else:
            self._take_entry(access, digit.loops[-1], value)

    def _take_entry(self, access: Access, last: Loop, position: Value) -> None:
        """Finds the coordinates of one entry, from its own level up to the first."""
        phase, code, stop = self.grid_phase, self.code, position + 1
        if _by_runs(access, last):
            runs = phase.runs(access)
            position, stop = (code.let("p", index(runs[at])) for at in (position, stop))
        for depth in reversed(range(_depth(access, last) + 1)):
            axis = access.axes[depth]
            kind, span = axis.level.kind, None
            if kind.full:
                size = phase.size(axis.size)
                value = position % size if depth else position
                position = position / size if depth else ZERO
            else:
                value, span = (
                    index(phase.coordinates(access, depth)[position]),
                    Span(position, stop),
                )
                if kind.fanout:
                    position = position / kind.fanout
                else:
                    position = index(phase.parents(access, depth)[position]) if depth else ZERO
            if (i := axis.subscript.bare) is not None:
                self._entries[i] = code.let(i.name, value), span
            position = code.let("p", position)
            stop = position + 1

    def _dealt(self, loop: LoopWriter, run: Spread, own: Value, body: Body) -> None:
        code, step, (start, stop) = self.code, index(run.ways * run.lanes), (loop.start, loop.stop)
        if run.share is Share.PARTS:
            own, step = own + self.part * run.ways, code.let("step", step * self.phase.chunks)
        if walked := loop.loop.find.levels:
            start, stop = loop.span(walked[0])

        def trip(at: Value, last: bool) -> None:
            """A long sum counts only the `last` of the trips that are written out together."""
            at = code.let("p" if walked else loop.i.name, at)
            if not walked:
                scope = loop.enter(ramp(at, 1, run.lanes) if run.lanes > 1 else at, {})
                return body(scope._replace(in_strips=not last))
            value = code.let(loop.i.name, index(loop.coordinates(walked[0])[at]))
            with code.when(TRUE if loop.covered(walked[0]) else _in_range(loop, value, True)):
                body(loop.enter(value, loop.at(walked[0], at))._replace(in_strips=not last))
            return None

        def together(rounds: int) -> None:
            """With no test between them, the loads of several trips are in flight at once."""
            for n in range(rounds):
                trip(at + step * n, n + 1 == rounds)
            code.set(at, at + step * rounds)

        at, rounds = code.variable("next", start + own * run.lanes), run.rounds
        if known(step) and known(stop - start) == rounds * run.ways * run.lanes:
            together(rounds)
            return
        with code.repeat(at + step * (rounds - 1) < stop):
            together(rounds)
        while rounds := rounds // 2:
            with code.when(at + step * (rounds - 1) < stop):
                together(rounds)


def _in_range(loop: LoopWriter, value: Value, always: bool = False) -> Value:
    return (value >= loop.start) & (value < loop.stop) if always or loop.clipped else TRUE
