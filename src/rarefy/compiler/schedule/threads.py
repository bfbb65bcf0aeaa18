"""Cuts a nest's first loop into chunks, and decides how many threads take them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Assignment, Axis, Fold, Index, Size, accesses
from rarefy.compiler.schedule.nests import Candidate
from rarefy.compiler.schedule.planner import Planner
from rarefy.compiler.schedule.routes import Stage
from rarefy.compiler.schedule.steps import Assemble, Bucket, Nest, Step, Store
from rarefy.formats.kinds import DENSE
from rarefy.formats.levels import Level

_THREAD_WORK = 40_000  # cycles that repay waking one more thread
_CHUNK_WORK = 400_000  # keeps a chunk of an assembled result in the cache
_MOST_CHUNKS = 8192
_FRESH_PAGES = 1 << 23  # elements from which the allocator gives pages that are already zero


def divided(stage: Stage, planner: Planner, final: bool) -> Iterator[Step]:
    candidate, options, estimates = stage.candidate, planner.options, planner.estimates
    nest, work = candidate.nest, candidate.work
    reasons = (stage.reason,) if stage.reason else ()
    threads = int(max(min(options.threads, work / _THREAD_WORK, candidate.trips), 1))
    size = estimates.volume(axis.size for axis in nest.target.axes)
    chunks = 1
    if isinstance(nest.sink, Assemble):
        nest = nest._replace(target=_assembled(nest.target, final and threads > 1))
    if nest.split is None or not _can_seek(nest):
        pass
    elif isinstance(nest.sink, Bucket):  # each chunk counts into a histogram of its own
        chunks = int(
            max(min(threads, candidate.entries / estimates.size(nest.target.axes[0].size)), 1)
        )
    elif candidate.owned and not (isinstance(nest.sink, Assemble) and _shares_root(nest.target)):
        least = 1 if threads == 1 else threads * min(int(work / threads / _THREAD_WORK), 8)
        each = _CHUNK_WORK * (1 if isinstance(nest.sink, Assemble) else 4)
        chunks = int(max(least, min(work / each, _MOST_CHUNKS), 1))
        if threads == 1 and isinstance(nest.sink, Assemble):
            chunks = 1  # whose buffers become the result's, with no copy
    elif nest.sink == Store() and options.reassociate:
        copies = int(min(work / (8 * size), 8 * threads if size < 1024 else threads))
        if threads > 1 and copies > 1 and (nest.combine or isinstance(nest.body, Fold)):
            yield from _partial(candidate, planner, min(threads, copies), copies, reasons)
            return
    split = nest.split if chunks > 1 else None
    leading = next(
        (axis.subscript.indices[0] for axis in nest.target.axes if axis.subscript.terms), None
    )
    if nest.sink == Store() and split is not None and split == leading and size < _FRESH_PAGES:
        nest = nest._replace(sink=Store(by_chunk=True))
    yield Step(nest._replace(split=split), work, min(threads, chunks), chunks, reasons)


def _partial(
    candidate: Candidate, planner: Planner, threads: int, chunks: int, reasons: tuple[str, ...]
) -> Iterator[Step]:
    """Each chunk reduces into a copy. Combining those in order gives the same bits every time."""
    nest = candidate.nest
    op = nest.combine or (nest.body.op if isinstance(nest.body, Fold) else None)
    assert op is not None
    name = planner.fresh()
    copies = replace(nest.target, tensor=name)
    yield Step(
        nest._replace(target=copies, sink=Store(partial=True, by_chunk=True)),
        candidate.work,
        threads,
        chunks,
        reasons,
    )
    # The copies are flat here, so that the padding of blocks is combined like all else.
    indices = [
        Index(f"{name}d{n}", str(axis.subscript), axis.size) for n, axis in enumerate(copies.axes)
    ]
    chunk = Index(f"{name}c", "chunk", Size(None, chunks))
    axes = [
        Axis(Level(DENSE, n), Affine.of(i), i.extent, False, i.extent)
        for n, i in enumerate([chunk, *indices])
    ]
    source = replace(copies, axes=tuple(axes))
    planner.estimates.record(source, 0)
    free = Planner(planner.estimates, planner.options._replace(order=None))
    total = Assignment(
        replace(nest.target, axes=tuple(axes[1:])), Fold(source.dtype, op, (chunk,), source)
    )
    for stage in free.plan(total).because("combines the chunks' partial results").stages:
        alone = stage.candidate._replace(work=stage.candidate.work if stage.candidate.owned else 0)
        yield from divided(stage._replace(candidate=alone), free, False)


def _can_seek(nest: Nest) -> bool:
    return not any(a.raw and not a.axes[0].level.kind.full for a in accesses(nest.body))


def _assembled(target: Access, final: bool) -> Access:
    """The levels as kernels build them. The caller converts them to the result's own."""
    axes = [
        axis._replace(level=axis.level._replace(kind=axis.level.kind.assembled))
        for axis in target.axes
    ]
    for depth, axis in enumerate(axes[: target.sparse_depth - 1]):
        if axis.size.constant != 1 or not final:
            break
        # Every chunk would append the one coordinate of this level.
        if not target.repeats(depth) and not axis.level.kind.continues:
            axes[depth] = axis._replace(level=axis.level._replace(kind=DENSE))
    return replace(target, axes=tuple(axes))


def _shares_root(target: Access) -> bool:
    """True if an entry of a sparse level would span several chunks."""
    first = next(depth for depth, loops in enumerate(target.loops) if loops)
    return any(not target.axes[n].level.kind.full and not target.repeats(n) for n in range(first))
