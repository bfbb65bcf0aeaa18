"""Rules that change how single loops run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rarefy.compiler.algebra.expr import Access, Index, accesses, uncast
from rarefy.compiler.algebra.extremes import selects
from rarefy.compiler.schedule import sums, tree, vectors
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.pricing import Price
from rarefy.compiler.schedule.tree import (
    Loop,
    Nest,
    Serial,
    Tiled,
    Unrolled,
    Vector,
)
from rarefy.formats.kinds import INDEXED


def tiles(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Fits a vector of results to an extent that has become a constant."""
    if any(loop.rows > 1 for loop in nest.inner):
        return  # `rows_at_once` fits both of its sides
    for loop in nest.inner:
        if loop.lanes > 1 and isinstance(loop.find, tree.Count) and loop.index.extent.constant:
            holds_loops = any(loop.index in branch.fold.free for branch in nest.all_branches())
            lanes = vectors.tile_lanes(nest.body, loop.index, setting.options, holds_loops)
            if lanes > 1 and loop.index in nest.target.free:
                yield grown(nest, setting.target, replace(loop, run=Vector(lanes)))


def rows_at_once(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Makes a tile of several rows, which then share what they load.

    In a product they share each vector of the other factor. In a transpose they share the cache
    lines, which are read whole and turned in registers.
    """
    options, target = setting.options, setting.target
    column = next((loop for loop in nest.inner if loop.lanes > 1), None)
    register = vectors.register_lanes(nest.body, options)
    for row in nest.inner[-2:] if column else ():
        assert column is not None
        turned = any(vectors.is_turned(a, row.index, column.index) for a in accesses(nest.body))
        if turned and not nest.all_branches() and vectors.can_tile(nest, row):
            rows = lanes = register
        elif not turned and vectors.shares_vectors(nest, row):
            lanes = vectors.tile_lanes(nest.body, column.index, options, True)
            lanes = min(lanes, target.registers // 8 * register)
            rows = vectors.tile_rows(nest, lanes, options)
        else:
            continue
        # The tile's body is long enough as it is.
        written_out = (loop for branch in nest.all_branches() for loop in branch.loops)
        counts = [replace(loop, run=Serial()) for loop in written_out if not loop.find.levels]
        if rows > 1:
            wishes = replace(row, run=Tiled(rows)), replace(column, run=Vector(lanes))
            yield grown(nest, target, *wishes, *counts)
            if turned and not nest.split and not nest.combine and not nest.limits:
                order = *nest.order[:-2], *reversed(nest.order[-2:])  # the other side then streams
                yield grown(nest, target, *wishes, order=order)


def groups_at_once(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """A fold takes several groups of a structured level, such as 2:4, in each vector."""
    branches = nest.all_branches()
    if len(branches) != 1 or not nest.reassociate or any(loop.lanes > 1 for loop in nest.inner):
        return
    if (rows := vectors.group_rows(branches[0], setting.options)) > 1:
        *_, group, entry = branches[0].loops
        lanes = rows * (entry.find.levels[0].axes[-1].level.kind.fanout or 1)
        wishes = replace(group, run=Tiled(rows)), replace(entry, run=Vector(lanes))
        if group.index != nest.split and nest.order:
            yield grown(nest, setting.target, *wishes)


def peel(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Writes out the first trips of a walk, for segments that are short and mostly of one length.

    Their ends are then predicted, so vectors and masks would only add instructions, and a loop
    would take a jump for each entry.
    """
    branches, target = nest.all_branches(), setting.target
    rows = nest.inner or (nest.outer and branches)
    if len(branches) > 1 or not rows or not nest.vector_bytes:
        return
    *outer, last = nest.all_loops()
    body = branches[0].fold.body if branches else nest.body
    if not isinstance(last.find, tree.Walk) or any(loop.lanes * loop.rows > 1 for loop in outer):
        return
    light = setting.model(body).operations(frozenset()) <= target.light_body
    whole = last.lanes == 1 or branches or nest.combine  # else its vectors are stored whole
    if light and whole and last.index in last.find.levels[0].loops[-1]:
        yield grown(nest, target, replace(last, run=Unrolled(target.peeled_trips)))


def whole_segments(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Appends a walk's results in vectors, so that a short segment is one step with no branch."""
    if selects(nest.target):  # each entry has to be weighed before it is appended
        return
    if nest.inner and (lanes := vectors.appended_lanes(nest, setting.options)) > 1:
        yield grown(nest, setting.target, replace(nest.inner[-1], run=Vector(lanes)))


def accumulators(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """A narrow vector would wait on its own additions, so several totals take turns."""
    if any(vectors.shares_vectors(nest, row) for row in nest.inner[-2:]):
        return  # the rows of a tile do that better
    wishes = [
        replace(branch, accumulators=turns)
        for branch in nest.all_branches()
        for vector in nest.inner
        if vector.lanes > 1 and vector.index in branch.fold.free and nest.reassociate
        if (branch.loops[-1].index.extent.constant or 0) >= setting.target.in_flight
        if (turns := vectors.turns(branch.fold, vector.lanes, setting.options)) > 1
    ]
    # In a loop that runs in order, the next trip waits for the last term of this one's sum.
    wishes += [
        replace(branch, accumulators=2)
        for branch in nest.branches
        if nest.outer and sums.is_floating_sum(nest, branch.fold.op, branch.fold.dtype)
        if isinstance(branch.loops[-1].run, Unrolled)
    ]
    if wishes:
        yield grown(nest, setting.target, *wishes)


def unroll(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Writes out each innermost loop of a short and constant length."""
    if any(loop.rows > 1 for loop in nest.inner):
        return
    wishes = []
    for loops in filter(None, (nest.inner, *(branch.loops for branch in nest.all_branches()))):
        last, extent = loops[-1], loops[-1].index.extent.constant or 0
        short = last.lanes < extent <= setting.target.unrolled_rounds * last.lanes
        if short and isinstance(last.find, tree.Count) and not last.branches:
            run = Vector(last.lanes, True) if last.lanes > 1 else Unrolled(extent)
            wishes.append(replace(last, run=run))
    if wishes:
        yield grown(nest, setting.target, *wishes)


def prefetch(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Fetches ahead of a walk that is quicker than the memory."""
    if any(loop.rows > 1 for loop in nest.all_loops()):
        return
    for loop in nest.all_loops():
        if isinstance(loop.find, tree.Walk) and loop.run != Serial():
            ahead = replace(loop.find, ahead=setting.target.prefetch)
            yield grown(nest, setting.target, replace(loop, find=ahead))


def fetch_rows(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """The CPU cannot foresee which row of a large table comes next, but the index array tells."""
    read, loops, target = accesses(nest.body), nest.all_loops(), setting.target
    one_hot = {a.axes[-1].subscript: a for a in read if a.axes and a.axes[-1].level.kind == INDEXED}
    wishes: dict[Index, Loop] = {}
    for rows in (a for a in (*read, nest.target) if len(a.axes) > 1 and not a.sparse_depth):
        row = rows.axes[0].subscript
        value = row.bare and row.bare.value
        picks = uncast(value) if value else one_hot.get(row)
        size = setting.estimates.volume(axis.size for axis in rows.axes) * rows.dtype.itemsize
        if not isinstance(picks, Access) or not picks.whole or size < target.last_cache / 4:
            continue
        last = [loop for loop in loops if loop.index in picks.free][-1]
        dense = not picks.sparse_depth or picks in one_hot.values()
        scalar = all(loop.lanes == 1 for loop in loops if loop.index in picks.free)
        if dense and scalar and last.index in picks.loops[-1]:
            wish = wishes.get(last.index, replace(last, fetches=()))
            fetch = tree.Fetch(rows, picks, target.rows_ahead)
            wishes[last.index] = replace(wish, fetches=(*wish.fetches, fetch))
    if wishes:
        yield grown(nest, target, *wishes.values())


def poll(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Lets Ctrl-C stop a long job: in every loop but an innermost, and in that if it is long."""
    target, extent = setting.target, setting.estimates.extent
    # An update that stopped halfway could be neither undone nor run again.
    if nest.over or (cost.work < target.long_job and "poll" not in setting.options.forced):
        return
    wishes = [
        replace(loop, polls=True)
        for loops in (nest.inner, *(branch.loops for branch in nest.all_branches()))
        for loop in loops
        if loop is not loops[-1] or loop.branches or extent(loop.index) > target.long_job / 10
    ]
    yield grown(nest, target, *wishes)
