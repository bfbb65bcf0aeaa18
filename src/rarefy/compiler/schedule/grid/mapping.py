"""Chooses the loops of a tree that become the grid, and the size of its teams."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rarefy.base.errors import KindError
from rarefy.compiler.algebra.expr import Access, Assignment, Fold, accesses
from rarefy.compiler.algebra.extremes import selects
from rarefy.compiler.algebra.operators import ADD
from rarefy.compiler.algebra.recurrences import Recurrence
from rarefy.compiler.algebra.support import required, support
from rarefy.compiler.schedule import sums, tree
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.grid import trips
from rarefy.compiler.schedule.grid.apart import with_folds_apart
from rarefy.compiler.schedule.grid.lanes import Around, Dealer, team_of
from rarefy.compiler.schedule.grid.target import GridTarget
from rarefy.compiler.schedule.grid.tree import (
    WARP,
    Grid,
    GridStep,
    LongRows,
    Share,
    Spread,
    Tier,
    spread_of,
)
from rarefy.compiler.schedule.grid.trips import Bound, power_above
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.ordering import Effort, Setting
from rarefy.compiler.schedule.routes import NARROW_BEAM
from rarefy.compiler.schedule.steps import Options, Step
from rarefy.compiler.schedule.tree import Assemble, Loop, Nest, Parallel, Place, Workspace
from rarefy.compiler.schedule.verify import verify
from rarefy.formats.kinds import COMPRESSED, INDEXED


def check_runs(assignments: Iterable[Assignment]) -> None:
    for target, body in assignments:
        if isinstance(body, Recurrence):
            raise KindError("a loop that runs in order, as `for` makes, does not run on a GPU")
        if selects(target):
            raise KindError("topk does not run on a GPU")


def for_grids(steps: Iterable[Step], estimates: Estimates, options: Options) -> Iterator[Step]:
    """The search's steps without what only a CPU can use, and with long folds apart."""
    setting, target = _setting(estimates, options)
    for step in steps:
        plain = (Loop(loop.index) for loop in step.nest.all_loops())
        nest = grown(replace(step.nest, vector_bytes=0), target, *plain)
        yield from with_folds_apart(step._replace(nest=nest), setting, target)


def on_grid(step: Step, estimates: Estimates, options: Options) -> GridStep:
    setting, target = _setting(estimates, options)
    nest, block = verify(step.nest), max(target.longest_sum // target.rounds, 1)
    drifting = sums.drifting_branches(nest, target)
    nest = grown(nest, target, *(replace(branch, block=block) for branch in drifting))
    nest, atomic = _with_scatter_settled(nest, setting, target)
    mapper = _Mapper(nest, setting, target, atomic)
    tier = mapper.tier(long=False)
    grid = Grid(tier, None, atomic, False, options.wide, _unsorted(nest) if mapper.ordered else 0)
    if parted := mapper.in_parts(tier):
        return GridStep(grid._replace(tier=parted[0], parted=True), parted[1], step.reason)
    return GridStep(grid._replace(long=mapper.long_rows(tier)), mapper.ranges, step.reason)


def _with_scatter_settled(nest: Nest, setting: Setting, target: GridTarget) -> tuple[Nest, bool]:
    """For loops that reach an element many times. True if they must then update it atomically.

    Where it leaves enough threads, each element belongs to one. Atomic updates come in any order,
    and none changes both parts of a complex number, so the last resort is to sort the terms.
    """
    if not isinstance(nest.sink, Place) or nest.combine is None:
        return nest, False
    if _Mapper(nest, setting, target, atomic=False).is_starved():
        if nest.reassociate and (nest.target.dtype.kind != "c" or nest.combine is ADD):
            return nest, True
        if nest.sink == Place():
            return replace(nest, sink=Assemble(0, Workspace.SORTED)), False
    drifts = sums.is_floating_sum(nest, nest.combine, nest.target.dtype)
    return replace(nest, compensated=drifts), False


def _unsorted(nest: Nest) -> int:
    """A stable sort by so many levels is enough, if the loops visit the others in order."""
    levels = [axis.subscript.indices for axis in nest.target.axes]
    for count in range(len(levels) * (not any(access.raw for access in accesses(nest.body)))):
        gone, rest = ([i for own in part for i in own] for part in (levels[:count], levels[count:]))
        if [index for index in nest.order if index not in gone][: len(rest)] == rest:
            return count
    return len(levels)


def _setting(estimates: Estimates, options: Options) -> tuple[Setting, GridTarget]:
    assert isinstance(options.target, GridTarget)
    return Setting(estimates, options, NARROW_BEAM, Effort(options.target), {}), options.target


class _Mapper:
    def __init__(self, nest: Nest, setting: Setting, target: GridTarget, atomic: bool) -> None:
        self.nest, self.setting, self.target = nest, setting, target
        self.estimates, self.ranges = setting.estimates, 1
        self.ordered = isinstance(nest.sink, Assemble)  # its teams list their entries in order
        # No two threads may reach the same element of the result.
        self.exclusive = nest.combine is not None and not self.ordered and not atomic
        self.raw = any(access.raw for access in accesses(nest.body))
        if nest.inner and not self._grid(False)[0] and not self.raw and self._owns(nest.inner[0]):
            self._split(nest.inner)

    def is_starved(self) -> bool:
        nest, target = self.nest, self.target
        threads = self._grid(False)[1] * self.tier(long=False).team
        work = trips.points(nest.inner, nest.body, Bound(), self.setting)
        return threads < target.few_owners and work > max(target.serial_work / 16, 8 * threads)

    def tier(self, long: bool) -> Tier:
        nest, target = self.nest, self.target
        shared, teams = self._grid(long)
        vectors = isinstance(nest.sink, Place) and nest.combine is None
        dealer = Dealer(nest, self.setting, target, self._may_share, vectors, long)
        around, last, rest = Around(Bound()), shared[-1] if shared else None, nest.inner
        coalesces, lanes, across, rest = False, 1, 1.0, rest[len(shared) :]
        if last and spread_of(last).share is Share.TRIPS and not self.ordered:
            coalesces = trips.coalesces(last, nest.body)
            lanes = dealer.lanes(last, around) if coalesces else 1
            across = self.estimates.extent(last.index) / lanes
        # The folds of each loop of the grid, and then the loops that are left.
        folds = [dealer.folds(nest.first_branches, around)]
        for loop in shared:
            own = loop is last
            around = around.inside(loop, own and coalesces and across >= 4, lanes if own else 1)
            folds.append(dealer.folds(loop.branches, around))
        inner = dealer.demand(rest, nest.body, around, False) if rest else None
        demands = (*folds[-1], *([inner] if inner else []))
        team = team_of(demands)
        capacity = max((demand.capacity for demand in demands), default=1)
        while team < capacity and (long or teams / lanes * team < target.threads / 2):
            team *= 2
        ways = 1
        if last and coalesces and team > 1 and not any(demand.coalesces for demand in demands):
            sector = target.sector_bytes // (lanes * trips.element_bytes(last.index, nest.body))
            ways = min(power_above(across), max(WARP // team, sector))
        team = min(team * ways, WARP)
        loops = [
            replace(loop, branches=dealer.branches(loop.branches, own, 1, team))
            for loop, own in zip(shared[:-1], folds[1:], strict=False)
        ]
        if last:
            run = replace(spread_of(last), lanes=lanes, ways=ways)
            branches = dealer.branches(last.branches, folds[-1], ways, team)
            loops.append(replace(last, run=run, branches=branches))
        loops += dealer.dealt(inner, ways, team) if inner else ()
        first = dealer.branches(nest.first_branches, folds[0], 1, team)
        if nest.split:
            return Tier(replace(nest, loops=(replace(nest.loops[0], branches=first), *loops)), team)
        return Tier(replace(nest, branches=first, loops=tuple(loops)), team)

    def long_rows(self, tier: Tier) -> LongRows | None:
        """A team that met a row far longer than the mean would run on after all the others."""
        nest = tier.nest
        if self.ordered or not nest.loops or spread_of(nest.loops[0]).share is Share.NOTHING:
            return None
        walks = [
            (spread_of(loop).ways, access)
            for loop in nest.all_loops()
            if type(loop.find) is tree.Walk and spread_of(loop).share is Share.NOTHING
            for access in loop.find.levels
            if _has_rows(access, nest.loops[0]) and access.axes[1].subscript.bare == loop.index
        ]
        for ways, access in sorted(walks, key=lambda walk: walk[0]):
            mean = power_above(self.estimates.fanout(access, 1))
            length = max(ways * self.target.long_trips, 2 * mean)
            longest = self.estimates.sampled(access, 0).heaviest
            unknown = not longest and self.estimates.entries(access) > self.target.compared_from
            if (longest > 2 * length or unknown) and (long := self.tier(long=True)).team > 1:
                return LongRows(access, length, long)
        return None

    def in_parts(self, tier: Tier) -> tuple[Tier, int] | None:
        """If there are few results, several teams take a part each of the fold that gives one."""
        nest, target = tier.nest, self.target
        if not isinstance(nest.body, Fold) or nest.sink != Place() or nest.combine or nest.limits:
            return None
        if nest.split or not nest.reassociate or nest.body.free != set(nest.order):
            return None
        shared, teams = self._grid(False)
        teams /= math.prod(
            run.lanes * run.ways for run in map(spread_of, nest.loops[: len(shared)])
        )
        room = target.threads / max(teams * tier.team, 1)
        holder = nest.loops[-1].branches if nest.loops else nest.branches
        branch = next(branch for branch in holder if branch.fold == nest.body)
        bound, options = Bound(nest.order), []
        for depth, loop in enumerate(branch.loops):
            run, body = spread_of(loop), branch.fold.body
            count = trips.trips(loop, body, bound, self.setting) / (run.ways * run.lanes)
            work = trips.points(branch.loops[depth:], body, bound, self.setting)
            parts = min(count, work / (tier.team * run.lanes * target.part_trips), room)
            if trips.can_deal(loop, bound) or not (depth or nest.loops):
                options.append((int(parts), -depth, trips.can_deal(loop, bound)))
            bound |= {loop.index}
        parts, height, dealt = max(options, default=(0, 0, False))
        if parts < 4:
            return None
        if not dealt:
            self._split(branch.loops)
            return self.tier(long=False), parts
        loops = list(branch.loops)
        loops[-height] = replace(
            loops[-height], run=replace(spread_of(loops[-height]), share=Share.PARTS)
        )
        changed = tuple(replace(b, loops=tuple(loops)) if b is branch else b for b in holder)
        if nest.loops:
            nest = replace(
                nest, loops=(*nest.loops[:-1], replace(nest.loops[-1], branches=changed))
            )
        else:
            nest = replace(nest, branches=changed)
        return Tier(nest, tier.team), parts

    def _split(self, loops: tuple[Loop, ...]) -> None:
        """A merge cannot be dealt out, but each team can run it over a range of its own."""
        nest, first = self.nest, loops[0]
        expr = nest.body if nest.inner else nest.body.children[0]
        count = trips.trips(first, expr, Bound(), self.setting)
        count /= 1 if len(loops) > 1 or first.branches else self.target.part_trips
        self.ranges = int(min(max(count, 1), self.target.most_ranges))
        self.nest = grown(nest, self.target, Loop(first.index, run=Parallel()))

    def _owns(self, loop: Loop) -> bool:
        repeats = self.raw and bool(loop.find.levels)
        return not self.exclusive or (loop.index in self.nest.target.free and not repeats)

    def _may_share(self, loop: Loop) -> bool:
        if self.exclusive:  # an element must fall to the same lane each time that it is reached
            return self._owns(loop) and not loop.find.levels and not loop.ranges
        return not self.ordered

    def _grid(self, long: bool) -> tuple[list[Loop], float]:
        """The leading loops that teams can share, and the number of their trips together."""
        nest, shared, teams = self.nest, list[Loop](), 1.0
        if nest.split:
            return [], self.ranges
        size = self.estimates.volume(axis.size for axis in nest.target.axes)
        dense = not nest.target.sparse_depth and nest.combine is None
        most = max(self.target.most_idle, size if dense else 0)
        while rest := nest.loops[len(shared) :]:
            # Each team of the inner loops would compute an outer loop's folds again.
            if (
                shared
                and shared[-1].branches
                and not (long and trips.coalesces(rest[0], nest.body))
            ):
                break
            if found := self._entries(rest):
                access, count, positions = found
                taken, run = rest[:count], Spread(1, share=Share.ENTRIES, source=access)
            elif isinstance(rest[0].find, tree.Count) and self._owns(rest[0]):
                taken, run = rest[:1], Spread(1, share=Share.TRIPS)
                positions = self.estimates.extent(rest[0].index)
            else:
                break
            if shared and teams * positions > most and positions > self.target.long_fold:
                break
            shared += (replace(loop, run=run) for loop in taken)
            teams *= positions
        return shared, teams

    def _entries(self, loops: tuple[Loop, ...]) -> tuple[Access, int, float] | None:
        """An operand whose first levels these loops run through, and with them its entries.

        Gives the number of those loops, and of the positions in the last of the levels.
        """
        needed, options = required(support(self.nest.body)), []
        for access in accesses(self.nest.body):
            count = 0
            for depth, axis in enumerate(access.axes[: access.sparse_depth] * (access in needed)):
                kind = axis.level.kind
                if kind.full and axis.size.constant == 1 and not axis.subscript.terms:
                    continue
                if count == len(loops) or (count and loops[count - 1].branches):
                    break
                loop, count = loops[count], count + 1
                if axis.subscript.bare != loop.index or axis.size != loop.index.size:
                    break
                if kind == INDEXED or (kind.has_positions and kind != COMPRESSED):
                    break
                if not self._owns(loop):
                    break
                if not kind.full and (access.raw or not depth or not access.repeats(depth)):
                    positions = self.estimates.counts[access.tensor][depth]
                    if access.repeats(depth) and not access.raw:
                        positions = self.estimates.fanout(access, depth)
                    options.append((access, count, max(positions, 1)))
        return min(options, key=lambda option: (-option[1], option[2]), default=None)


def _has_rows(access: Access, first: Loop) -> bool:
    """True if each trip of the grid's first loop is one segment of the access's second level."""
    if len(access.axes) < 2 or access.raw or access.axes[0].subscript.bare != first.index:
        return False
    (top, below), run = access.axes[:2], spread_of(first)
    if run.share is Share.ENTRIES:
        return run.source == access and (access.repeats(0) or below.level.kind == COMPRESSED)
    return top.level.kind.full and top.size == first.index.size and below.level.kind == COMPRESSED
