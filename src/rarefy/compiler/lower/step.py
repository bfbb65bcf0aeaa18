"""Lowers one nest to the functions that run it and the buffers that they need."""

from __future__ import annotations

from collections.abc import Callable

from rarefy.base.dtypes import INT64
from rarefy.compiler.algebra.expr import Access, Size, is_zero
from rarefy.compiler.algebra.problem import buffer_name, buffer_names
from rarefy.compiler.lower import buckets
from rarefy.compiler.lower.appender import board_name, streams_of
from rarefy.compiler.lower.assemble import Assembler
from rarefy.compiler.lower.elements import background
from rarefy.compiler.lower.interface import Allocation, Lowered, Signature
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.pipelines import progress
from rarefy.compiler.lower.routines.streams import board_words
from rarefy.compiler.lower.stores import Storer
from rarefy.compiler.lower.sweeps import phases_of
from rarefy.compiler.schedule.tree import Assemble, InOrder, Memory, Nest, Place
from rarefy.loops.statements import Function


def lower(nest: Nest) -> Lowered:
    signature, sink, target = Signature(), nest.sink, nest.target

    def build(write: Callable[[Phase], object]) -> Function:
        write(phase := Phase(nest, signature))
        return phase.function()

    if isinstance(sink, Place):
        return _stored(nest, sink, signature, build)
    if isinstance(sink, InOrder):
        return _in_order(nest, sink, signature, build)
    made = streams_of if isinstance(sink, Assemble) else buckets.all_streams
    streams = tuple(made(Phase(nest, signature)))
    board = Allocation(
        board_name(target), INT64, (Size(None, board_words(len(streams))),), True, True
    )
    if isinstance(sink, Assemble):
        return Lowered(
            (build(lambda phase: Assembler(phase, sink).emit()),),
            (True,),
            signature,
            (board,),
            streams,
        )
    side = Size(None, sink.ranges) if sink.ranges else target.axes[0].size
    tallies = Allocation(buckets.tallies_name(target), streams[0].dtype, (side,), True, True)
    writers = [buckets.count_entries, buckets.add_up, buckets.place_entries]
    phases = tuple(map(build, writers + [buckets.sort_ranges] * bool(sink.ranges)))
    shared = (True, False, True, True)[: len(phases)]
    return Lowered(phases, shared, signature, (board, tallies), streams)


def _stored(
    nest: Nest,
    sink: Place,
    signature: Signature,
    build: Callable[[Callable[[Phase], object]], Function],
) -> Lowered:
    target, storer = nest.target, Storer(nest, sink)
    phases = [build(storer.compute)]
    unwritten = sink.memory is Memory.NEW and not storer.covered
    zeroed = unwritten and is_zero(background(nest))
    if unwritten and not zeroed:
        phases.insert(0, build(storer.clear))
    aliases = shared_levels(nest.result, sink.pattern)
    name, sizes = buffer_name(target.tensor, "values"), value_sizes(target, storer.pattern)
    allocations = [Allocation(name, target.dtype, sizes, zeroed, storer.private)]
    if nest.compensated:
        lost = buffer_name(target.tensor, "lost")
        allocations.append(allocations[0]._replace(name=lost, zeroed=True))
    if nest.over:
        allocations, aliases = [], [*aliases, (name, buffer_name(nest.over, "values"))]
    shared = [True] * len(phases)
    if sink.memory is Memory.CARRIED:
        carries = buffer_name(target.tensor, "carries")
        allocations.append(Allocation(carries, target.dtype, sizes[1:], False, True))
        phases, shared = [*phases, build(storer.add_carries)], [*shared, False]
    return Lowered(tuple(phases), tuple(shared), signature, tuple(allocations), (), tuple(aliases))


def _in_order(
    nest: Nest,
    sink: InOrder,
    signature: Signature,
    build: Callable[[Callable[[Phase], object]], Function],
) -> Lowered:
    writers, shared = zip(*phases_of(sink), strict=True)
    aliases = [pair for state, source in nest.patterns for pair in shared_levels(state, source)]
    allocations = [
        Allocation(
            buffer_name(state.tensor, "values"), state.dtype, value_sizes(state, source), False
        )
        for state, source in nest.patterns
    ]
    if nest.over:
        aliases.append((allocations.pop(0).name, buffer_name(nest.over, "values")))
    allocations += map(progress, sink.pipelines)
    return Lowered(
        tuple(map(build, writers)), shared, signature, tuple(allocations), (), tuple(aliases)
    )


def shared_levels(result: Access, pattern: Access | None) -> list[tuple[str, str]]:
    if pattern is None:
        return []
    levels = [axis.level for axis in result.axes[: result.sparse_depth]]
    ours, theirs = (buffer_names(access.tensor, levels)[:-1] for access in (result, pattern))
    return list(zip(ours, theirs, strict=True))


def value_sizes(target: Access, pattern: Access | None) -> tuple[Size, ...]:
    """The factors of the number of values, for a target that is dense or has this pattern."""
    depth = target.sparse_depth
    blocks = [Size(buffer_name(pattern.tensor, "crd", depth - 1))] if pattern and depth else []
    return *(axis.size for axis in target.axes[depth:]), *blocks
