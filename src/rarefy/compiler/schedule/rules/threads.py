"""The ways to share a tree among threads. Each cuts the first loop into chunks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Axis,
    Fold,
    Index,
    Size,
    accesses,
)
from rarefy.compiler.algebra.support import support
from rarefy.compiler.schedule import tree
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.nests import plan_nest
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.pricing import Price
from rarefy.compiler.schedule.sinks import owns
from rarefy.compiler.schedule.steps import chunk_count
from rarefy.compiler.schedule.tree import (
    Assemble,
    Bucket,
    Loop,
    Memory,
    Nest,
    Parallel,
    Place,
)
from rarefy.formats.kinds import COMPRESSED, DENSE
from rarefy.formats.levels import Level


def own_rows(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Each chunk has a part of the result to itself."""
    target, assembles = nest.target, isinstance(nest.sink, Assemble)
    if _lists(nest) and not (isinstance(nest.sink, Place) and nest.sink.pattern):
        return  # a row of an unsorted list may lie in any chunk
    if isinstance(nest.sink, Bucket) or not owns(target, nest.order, nest.body, assembles):
        return
    if assembles and target.tensor in setting.estimates.returned:
        target = _with_dense_root(target)
    if not (assembles and _shares_root(target)):
        yield from _split(replace(nest, target=target), cost, setting)


def histograms(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Each chunk of a counting sort counts its entries apart, and then fills its own places."""
    if isinstance(nest.sink, Bucket):
        yield from _split(nest, cost, setting)


def ranges_first(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """A counting sort in two passes, whose histograms are small however many chunks there are."""
    if isinstance(nest.sink, Bucket):
        yield from _split(replace(nest, sink=Bucket(setting.target.sorted_ranges)), cost, setting)


def long_rows(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Chunks of equally many entries, which may begin and end within a row."""
    fold, target = nest.body, nest.target
    if not isinstance(fold, Fold) or not nest.reassociate or setting.target.threads == 1:
        return
    if nest.sink not in (Place(), Place(memory=Memory.BY_CHUNK)) or nest.combine or nest.limits:
        return
    matrix, counts = support(fold.body), all(loop.find == tree.Count() for loop in nest.inner)
    if not isinstance(matrix, Access) or not counts or any(loop.ranges for loop in nest.inner):
        return
    if [axis.level.kind for axis in matrix.axes] != [DENSE, COMPRESSED] or not matrix.whole:
        return
    if matrix.raw or any(loop.rows > 1 for loop in nest.inner):
        return
    rows, entries = nest.inner[:1], nest.inner[-1].branches[-1:] if nest.inner else ()
    (i,), plain = matrix.loops[0], [loop.run for loop in rows] == [tree.Serial()]
    walked = [(b.fold, b.loops[0].find.levels) for b in entries] == [(fold, (matrix,))]
    leads = plain and rows[0].index == i == target.axes[0].subscript.bare
    if leads and walked and type(entries[0].loops[0].find) is tree.Walk and target.whole:
        carried = replace(nest, sink=Place(memory=Memory.CARRIED))
        yield grown(carried, setting.target, Loop(i, run=Parallel(matrix)))


def private_copies(nest: Nest, cost: Price, setting: Setting) -> Iterator[tuple[Nest, Nest]]:
    """Each chunk reduces into a copy. Combining those in order gives the same bits every time."""
    op = nest.combine or (nest.body.op if isinstance(nest.body, Fold) else None)
    if op is None or nest.sink != Place() or nest.split or not nest.reassociate:
        return
    forced = "private_copies" in setting.options.forced
    if not forced and (setting.target.threads == 1 or cost.work < 2 * setting.target.thread_work):
        return  # which spares planning a step that could not pay
    copies = replace(nest.target, tensor=(name := nest.target.tensor + "p"))
    private = replace(nest, target=copies, sink=Place(memory=Memory.PRIVATE))
    if fetching := [loop for loop in nest.all_loops() if loop.fetches]:  # the result is not there
        kept = (tuple(f for f in loop.fetches if f.rows != nest.target) for loop in fetching)
        wishes = (replace(loop, fetches=f) for loop, f in zip(fetching, kept, strict=True))
        private = grown(private, setting.target, *wishes)
    for first in _split(private, cost, setting):
        # The copies are flat here, so that the padding of blocks is combined like all else.
        chunk = Index(f"{name}c", "chunk", Size(chunk_count(name)))
        sides = (Index(f"{name}d{n}", str(a.subscript), a.size) for n, a in enumerate(copies.axes))
        axes = tuple(
            Axis(Level(DENSE, n), Affine.of(i), i.extent, False, i.extent)
            for n, i in enumerate([chunk, *sides])
        )
        source = replace(copies, axes=axes)
        setting.estimates.bounds[chunk_count(name)] = setting.target.threads
        setting.estimates.record(source, 0)
        total = Fold(source.dtype, op, (chunk,), source)
        free = setting._replace(options=setting.options._replace(order=None, forced=frozenset()))
        yield (
            first,
            plan_nest(Assignment(replace(nest.target, axes=axes[1:]), total), (), free).nest,
        )


def _split(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """With one chunk, a counted loop runs as if it were whole. So one code serves every size."""
    first, target = nest.first, setting.target
    # No chunk could find a coordinate in an unsorted list, but it can take a part of the list.
    lists = _lists(nest)
    if first is None or (lists and (first.find != tree.Walk(tuple(lists)) or first.lanes > 1)):
        return
    if target.threads > 1:
        worth = isinstance(first.find, tree.Count) or cost.work >= 2 * target.thread_work
    else:
        worth = isinstance(nest.sink, Place) and cost.work >= 8 * target.chunk_work
    if worth:
        yield grown(nest, target, Loop(first.index, run=Parallel(*lists)))


def _lists(nest: Nest) -> list[Access]:
    return [a for a in accesses(nest.body) if a.raw and not a.axes[0].level.kind.full]


def _with_dense_root(target: Access) -> Access:
    """Every chunk would append the one coordinate of a sparse level of size 1."""
    axes = list(target.axes)
    for depth, axis in enumerate(axes[: target.sparse_depth - 1]):
        if axis.size.constant != 1:
            break
        if not target.repeats(depth) and not axis.level.kind.continues:
            axes[depth] = axis._replace(level=axis.level._replace(kind=DENSE))
    return replace(target, axes=tuple(axes))


def _shares_root(target: Access) -> bool:
    """True if an entry of a sparse level would span several chunks."""
    first = next(depth for depth, loops in enumerate(target.loops) if loops)
    return any(not target.axes[n].level.kind.full and not target.repeats(n) for n in range(first))
