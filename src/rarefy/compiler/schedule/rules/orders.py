"""Rules that change which loops there are, or their order, in ways that the search cannot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    Fold,
    Index,
    accesses,
    outer_folds,
    replaced,
    substitute,
)
from rarefy.compiler.algebra.support import required, support
from rarefy.compiler.rewrite.blocks import Limit, as_access
from rarefy.compiler.schedule import vectors
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.pricing import Price, turned
from rarefy.compiler.schedule.sinks import owns
from rarefy.compiler.schedule.tree import (
    Assemble,
    Loop,
    Nest,
    Parallel,
    Place,
    Unrolled,
)


def strips(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Transposes a dense array strip by strip.

    A vector along the result's rows gathers from as many rows of the operand. With the vector loop
    outside, those few rows are read to their ends, so each cache line is fetched only once.
    """
    if nest.sink != Place() or nest.combine or nest.limits or outer_folds(nest.body):
        return
    partial = any(axis.partial for access in accesses(nest.body) for axis in access.axes)
    if nest.inner and turned(nest, nest.inner[-1]) and not partial:
        *outer, row, column = nest.order
        yield grown(nest, setting.target, order=(*outer, column, row))


def panels(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """A chunk makes one vector's columns of all its rows, and then the next vector's.

    The part of an operand that those columns read then stays in the cache. Packed into one piece,
    it also has no vector that lies across two cache lines.
    """
    if nest.cut or len(nest.inner) < 2 or not vectors.has_panels(nest):
        return
    (*rows, column), estimates, target = nest.inner, setting.estimates, setting.target
    if cost.work < target.panel_work and "panels" not in setting.options.forced:
        return
    if column.lanes == 1 or not column.branches or any(row.branches for row in rows):
        return
    first = rows[0].index
    read = [a for a in accesses(nest.body) if column.index in a.free and first not in a.free]
    size = sum(estimates.entries(a) * a.dtype.itemsize for a in read)
    count, order = estimates.extent(column.index) / column.lanes, (column.index, *nest.order[:-1])
    if size <= target.first_cache / 2 or not owns(nest.target, nest.order, nest.body, False):
        return
    chunks = Loop(first, run=Parallel())  # on one thread, there may be just one
    if count > 1 and size > target.second_cache / 2:
        yield grown(nest, target, chunks, order=order)
    packs = tuple(a for a in read if vectors.packs(a, column))
    if packs and size <= target.largest_panel * count:
        yield grown(nest, target, chunks, replace(column, packs=packs), order=order)


def taps_inside(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Scatters each entry under a window to all the results that it reaches, in one visit.

    For `O[j] += I[j + q] * F[q]`, loops over `q` and then `j` walk `I` once for each tap. With `c`
    for `j + q`, loops over `c` and then `q` walk it once, and add into `O[c - q]`.
    """
    sparse, order = [access for access in accesses(nest.body) if access.sparse_depth], nest.order
    if nest.combine is None or nest.limits or (isinstance(nest.sink, Place) and nest.sink.pattern):
        return
    levels = [(a.axes[n], a.loops[n]) for a in sparse for n in reversed(range(a.sparse_depth))]
    appended = nest.target.loops[: nest.sink.prefix] if isinstance(nest.sink, Assemble) else ()
    fixed = {*order[:1], *(loop.index for loop in nest.all_loops() if loop.lanes > 1)}
    for axis, pair in levels:
        if axis.level.kind.full or len(axis.subscript.terms) != 2 or len(pair & set(order)) != 2:
            continue
        if axis.searched:
            continue
        tap, site = sorted(pair, key=order.index)
        if (
            sum(not pair.isdisjoint(others) for _, others in levels) == 1
            and 0 < (tap.extent.constant or 0) <= setting.target.most_taps
            and axis.subscript.coefficient(site) == 1
            and pair & nest.target.free == {site}
            and pair.isdisjoint(fixed.union(*appended))
        ):
            stored = Index(site.name + "c", site.label, axis.size)
            solved = Affine.of(stored) + Affine.of(site) + axis.subscript * -1
            target, body = (substitute(part, {site: solved}) for part in (nest.target, nest.body))
            loops = [
                i for old in order if old != tap for i in ([stored, tap] if old == site else [old])
            ]
            taps = Loop(tap, checks=(Limit(solved, site.extent),))
            if loops[-1] == tap and not outer_folds(body):
                taps = replace(taps, run=Unrolled(tap.extent.fixed))
            changed = replace(nest, target=as_access(target), body=body)
            yield grown(changed, setting.target, taps, order=loops)
            return


def flat_list(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Walks a list of coordinates entry by entry, and does not look for its runs.

    The end of a short run is mispredicted, which costs more than the run's arithmetic.
    """
    sparse, sink = [a for a in accesses(nest.body) if a.sparse_depth], nest.sink
    if len(sparse) != 1 or isinstance(sink, Assemble) or nest.limits:
        return
    (access,), body, order, combine = sparse, nest.body, nest.order, nest.combine
    last, wishes = access.sparse_depth - 1, []
    if access.raw or not last or not access.repeats(last - 1):
        return
    walked = tuple(axis.subscript.bare for axis in access.axes[: last + 1])
    pattern = sink.pattern if isinstance(sink, Place) else None
    if isinstance(body, Fold) and (*order, *body.indices) == walked and not pattern:
        if combine or not order or nest.over or not isinstance(sink, Place):
            return
        order, combine, body = (*order, *body.indices), body.op, body.body
        wishes = [Loop(loop.index) for loop in nest.all_loops()]
    # All that is done for a run must be the sum of what is done for its entries.
    if order[: last + 1] != walked or access not in required(support(body)):
        return
    if all(walked[-1] in fold.free for fold in outer_folds(body)):
        raw = replace(access, raw=True)
        sink = replace(sink, pattern=raw) if isinstance(sink, Place) and pattern else sink
        changed = replace(nest, body=replaced(body, {access: raw}), combine=combine, sink=sink)
        yield grown(changed, setting.target, *wishes, order=order)
