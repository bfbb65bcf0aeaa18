"""Cuts the first loop into chunks that hold about equal numbers of stored entries."""

from __future__ import annotations

from rarefy.compiler.algebra.expr import Access, Index
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.algebra.support import leaves, support
from rarefy.compiler.lower.cursors import open_span
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines.search import bisect
from rarefy.compiler.lower.scope import Scope
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops.types import I64
from rarefy.loops.values import ZERO, Value, floor_divide, greatest, index, least, select


def share(total: Value, part: Value, parts: Value) -> Value:
    """`total * part / parts`, without the overflow."""
    return total / parts * part + total % parts * part / parts


def chunk_writer(phase: Phase, chunk: Value) -> NestWriter:
    """A writer of the loops that one chunk runs."""
    if (cut := phase.nest.cut) is None:
        return NestWriter(phase, chunk_bounds(phase, chunk))
    part = Span(*(_entries_before(phase, cut, chunk + n) for n in (0, 1)))
    if cut.raw:
        return NestWriter(phase, None, part)
    first, last = (first_row(phase, chunk + n) for n in (0, 1))
    stop = phase.code.let("stop", least(last + 1, phase.size(cut.axes[0].size)))
    return NestWriter(phase, Span(first, stop), part)


def first_row(phase: Phase, chunk: Value) -> Value:
    """Of a chunk of entries. It ends that row, unless the next chunk has the same first."""
    cut = phase.nest.cut
    assert cut is not None
    rows, before = phase.size(cut.axes[0].size), _entries_before(phase, cut, chunk)
    positions = phase.buffer(buffer_name(cut.tensor, "pos", 1), phase.index_type(cut, "pos", 1))
    row = bisect(positions, ZERO, rows + 1, before + 1) - 1
    return phase.code.let("row", select(chunk.eq(0), 0, row))


def _entries_before(phase: Phase, cut: Access, chunk: Value) -> Value:
    total = phase.descendants(cut, 0, ROOT, 1 if cut.raw else 2).stop
    return phase.code.let("edge", share(total, chunk, phase.chunks))


def chunk_bounds(phase: Phase, chunk: Value) -> Span | None:
    code, i = phase.code, phase.nest.split
    if i is None:
        return None
    extent, edges = phase.size(i.extent), code.array("edges", I64, 2)
    with code.loop("side", 0, 2) as side:
        part = code.let("part", chunk + side)
        edge = code.variable("edge", share(extent, part, phase.chunks))
        with code.when((part > 0) & (part < phase.chunks)):
            if (weighed := _weighed_edge(phase, i, part)) is not None:
                code.set(edge, greatest(least(weighed, extent), 0))
            lanes = phase.nest.first.lanes * phase.nest.first.rows if phase.nest.first else 1
            code.set(edge, floor_divide(edge, lanes) * lanes)
        code.store(edges, side, edge)
    return Span(code.let("first", edges[0]), code.let("last", edges[1]))


def own_part(phase: Phase, bounds: Span, stop: int | None = None) -> Span:
    """The chunk's range in the result's dense levels, down to `stop` or to the last."""
    target, split = phase.nest.target, phase.nest.split
    assert split is not None
    depth = next(n for n, loops in enumerate(target.loops) if split in loops)
    axis, each = target.axes[depth], phase.volume(target, depth + 1, stop)
    step, size = axis.subscript.coefficient(split), phase.size(axis.size)
    return Span(*(phase.code.let("edge", least(edge * step, size) * each) for edge in bounds))


def entries_before(phase: Phase, access: Access, bounds: Span | None) -> Value:
    """The number of entries up to the end of this chunk of the access's first level."""
    top = phase.children(access, 0, ROOT)
    if bounds is not None:
        full = access.axes[0].level.kind.full
        stop = bounds.stop if full else bisect(phase.coordinates(access, 0), *top, bounds.stop)
        top = Span(top.start, phase.code.let("stop", stop))
    return phase.descendants(access, 1, top).stop


def _weighed_edge(phase: Phase, i: Index, part: Value) -> Value | None:
    code = phase.code
    for access in leaves(support(phase.nest.body)):
        if isinstance(access, Access):
            depth = next((n for n, loops in enumerate(access.loops) if loops), len(access.axes))
            if depth < access.sparse_depth and access.axes[depth].subscript.coefficient(i) > 0:
                break
    else:
        return None
    axis = access.axes[depth]
    span = open_span(
        phase, access, NestWriter(phase).descend(Scope({}, {}, {}), access).place(access)
    )

    def weight(stop: Value) -> Value:
        below = phase.descendants(access, depth + 1, Span(span.start, stop))
        return code.let("weight", below.stop - below.start + (stop - span.start) * 2)

    low, high = code.variable("low", span.start), code.variable("high", span.stop - 1)
    edge = code.variable("coordinate", ZERO)
    with code.when(span.start < span.stop):
        wanted = code.let("wanted", share(weight(span.stop), part, phase.chunks))
        with code.repeat(low < high):
            middle = code.let("middle", low + high >> 1)
            lighter, heavier = code.branches(weight(middle) < wanted)
            with lighter:
                code.set(low, middle + 1)
            with heavier:
                code.set(high, middle)
        code.set(
            edge,
            low - span.start
            if axis.level.kind.full
            else index(phase.coordinates(access, depth)[low]),
        )
    return floor_divide(edge - phase.subscript(axis.subscript, {}), axis.subscript.coefficient(i))
