"""Lowers one nest to the functions that run it and the buffers that they need."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from rarefy.algebra.expr import Size, is_zero
from rarefy.algebra.problem import buffer_name, buffer_names
from rarefy.dtypes import INT64, DType
from rarefy.formats.kinds import Span
from rarefy.loops.statements import Function
from rarefy.loops.values import TRUE, ZERO, index
from rarefy.lower import buckets
from rarefy.lower.appender import Stream, board_name, streams_of
from rarefy.lower.assemble import Assembler
from rarefy.lower.chunks import chunk_bounds, entries_before, own_part, share
from rarefy.lower.elements import background, element_at, fill_range, put, term
from rarefy.lower.nest import NestWriter
from rarefy.lower.phase import Phase, Signature
from rarefy.lower.routines.outbox import board_words
from rarefy.lower.scope import Scope
from rarefy.plan.steps import Assemble, Nest, Store


class Allocation(NamedTuple):
    """A buffer that the caller provides. Its length is the product of all that is listed."""

    name: str
    dtype: DType
    sizes: tuple[Size, ...]
    zeroed: bool
    per_chunk: bool = False

    def length(self, numbers: dict[str, int], chunks: int) -> tuple[int, str | None]:
        """A number, and the buffer whose length multiplies it, if there is one."""
        known = [size for size in self.sizes if size.symbol is None or size.symbol in numbers]
        count = math.prod(size.value(numbers) for size in known) * (chunks if self.per_chunk else 1)
        return count, next((size.symbol for size in self.sizes if size not in known), None)


class Lowered(NamedTuple):
    phases: tuple[tuple[Function, bool], ...]  # each with whether threads may share it
    signature: Signature
    allocations: tuple[Allocation, ...]  # if there are streams, the first is their board
    streams: tuple[Stream, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()  # buffers of the result that are an operand's


def lower(nest: Nest) -> Lowered:
    signature, sink, target = Signature(), nest.sink, nest.target

    def build(write: Callable[[Phase], object]) -> Function:
        write(phase := Phase(nest, signature))
        return phase.function()

    if isinstance(sink, Store):
        return _stored(nest, sink, signature, build)
    streams = tuple(streams_of(Phase(nest, signature)))
    board = Allocation(
        board_name(target), INT64, (Size(None, board_words(len(streams))),), True, True
    )
    if isinstance(sink, Assemble):
        return Lowered(
            ((build(lambda phase: Assembler(phase, sink).emit()), True),),
            signature,
            (board,),
            streams,
        )
    tallies = Allocation(
        buckets.tallies_name(target), streams[0].dtype, (target.axes[0].size,), True, True
    )
    writers = (buckets.count_entries, True), (buckets.add_up, False), (buckets.place_entries, True)
    return Lowered(
        tuple((build(write), shared) for write, shared in writers),
        signature,
        (board, tallies),
        streams,
    )


def _stored(
    nest: Nest,
    sink: Store,
    signature: Signature,
    build: Callable[[Callable[[Phase], object]], Function],
) -> Lowered:
    target, depth = nest.target, nest.target.sparse_depth
    pattern = sink.pattern if depth else None
    skipped_by: set[object] = set()

    def compute(phase: Phase) -> None:
        with phase.each_chunk() as chunk:
            writer = NestWriter(phase, chunk_bounds(phase, chunk))
            start = phase.code.at_start()

            def write(scope: Scope) -> None:
                skipped_by.update(scope.skipped_by)
                item = writer.evaluate(scope, nest.body)
                anchor = scope.place(pattern).anchor if pattern else chunk if sink.partial else ZERO
                lanewise = item.present.type.lanes > 1
                skips = bool(nest.combine or sink.over) and not lanewise
                if sink.over and lanewise:
                    scope = scope._replace(tail=scope.tail & item.present)
                with phase.code.when(item.present if skips else TRUE):
                    value = item.entry if skips else term(writer, item)
                    put(
                        writer, scope, phase.values(target), element_at(phase, scope, anchor), value
                    )

            # An update's next segment holds values that are still to be read.
            room = ZERO
            if pattern and pattern.loops[-1] & dict(nest.lanes).keys() and not sink.over:
                room = entries_before(phase, pattern, writer.chunk)
            with phase.code.block("loops"):
                writer.run(Scope({}, {}, {}, room=room), nest.order, nest.body, write)
            if sink.by_chunk and not covered():
                with start:
                    first, last = ((chunk + n) * phase.volume(target, 0) for n in (0, 1))
                    if writer.chunk and not sink.partial:
                        first, last = own_part(phase, writer.chunk)
                    fill_range(writer, phase.values(target), first, last - first)

    def covered() -> bool:
        return nest.combine is None and skipped_by <= {pattern}

    def prepare(phase: Phase) -> None:
        with phase.each_chunk() as chunk:
            blocks = phase.chunks if sink.partial else index(1)
            if pattern is not None:
                blocks = phase.descendants(pattern, 0, Span(ZERO, index(1))).stop
            total = phase.code.let("total", blocks * phase.volume(target, depth))
            start, stop = (
                phase.code.let("edge", share(total, chunk + n, phase.chunks)) for n in (0, 1)
            )
            fill_range(NestWriter(phase), phase.values(target), start, stop - start)

    phases = [build(compute)]
    unwritten = not (covered() or sink.by_chunk or sink.over)
    zeroed = unwritten and is_zero(background(nest))
    if unwritten and not zeroed:
        phases.insert(0, build(prepare))
    aliases: list[tuple[str, str]] = []
    if sink.pattern is not None:
        levels = [axis.level for axis in nest.result.axes[: nest.result.sparse_depth]]
        names = (buffer_names(access.tensor, levels)[:-1] for access in (target, sink.pattern))
        aliases += zip(*names, strict=True)
    name, sizes = buffer_name(target.tensor, "values"), [a.size for a in target.axes[depth:]]
    if pattern is not None:
        sizes.append(Size(buffer_name(pattern.tensor, "crd", depth - 1)))
    allocations = [Allocation(name, target.dtype, tuple(sizes), zeroed, sink.partial)]
    if sink.over:
        allocations, aliases = [], [*aliases, (name, buffer_name(sink.over, "values"))]
    shared = tuple((phase, True) for phase in phases)
    return Lowered(shared, signature, tuple(allocations), (), tuple(aliases))
