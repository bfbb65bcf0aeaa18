"""Writes loops that run in order, with all their statements."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial

from rarefy.compiler.algebra.recurrences import State
from rarefy.compiler.lower.elements import put
from rarefy.compiler.lower.iterate import iterate
from rarefy.compiler.lower.loop import LoopWriter
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.pipelines import inspect, pipelined
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.schedule.tree import InOrder, Nest, Ordered
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops.types import BYTES
from rarefy.loops.values import TRUE, cast, ceil_divide, greatest, least


def phases_of(sink: InOrder) -> list[tuple[Callable[[Phase], None], bool]]:
    """What writes each phase, and whether threads share it. Only a pipeline needs its own."""
    if sink.inspects:
        return [(partial(inspect, pipeline=sink.inspects), False)]
    phases: list[tuple[Callable[[Phase], None], bool]] = []
    states = [state for state in sink.states[sink.in_place :] if state.source]
    for pipeline, group in itertools.groupby(
        sink.body, lambda part: getattr(part, "pipeline", None)
    ):
        parts = tuple(group)
        if states or not pipeline:
            phases.append((partial(_alone, states=states, parts=() if pipeline else parts), False))
        if pipeline:
            phases.append((partial(_shared, sweep=parts[0]), True))
        states = []
    return phases


def _alone(phase: Phase, states: list[State], parts: tuple[Ordered | Nest, ...]) -> None:
    with phase.each_chunk():
        for state in states:
            _start(phase, state)
        with phase.code.block("loops"):
            _parts(NestWriter(phase), parts, Scope({}, {}, {}))


def _shared(phase: Phase, sweep: Ordered | Nest) -> None:
    assert isinstance(sweep, Ordered) and sweep.pipeline
    scope = Scope({}, {}, {})

    def run(some: Span) -> None:
        all_ = _span(phase, sweep, scope)
        span = Span(greatest(some.start, all_.start), least(some.stop, all_.stop))
        _sweep(NestWriter(phase), sweep, scope, span)

    pipelined(phase, sweep.pipeline, run)


def _span(phase: Phase, sweep: Ordered, scope: Scope) -> Span:
    bounds = sweep.bounds
    start, stop = (phase.subscript(end, scope.coords) for end in (bounds.start, bounds.stop))
    return Span(start, ceil_divide(stop, bounds.step))


def _start(phase: Phase, state: State) -> None:
    source = state.source
    assert source is not None
    blocks = phase.descendants(source, 0, ROOT).stop
    size = blocks * phase.volume(source, source.sparse_depth) * source.dtype.itemsize
    ours, theirs = (cast(phase.values(each), BYTES) for each in (state.tensor, source))
    with phase.code.when(size > 0):
        phase.code.call("memcpy", ours, theirs, size, returns=BYTES)


def _parts(writer: NestWriter, parts: tuple[Ordered | Nest, ...], scope: Scope) -> None:
    """The scope holds positions, which stay valid, and never values, which may not."""
    for part in parts:
        if isinstance(part, Ordered):
            _sweep(writer, part, scope, _span(writer.phase, part, scope))
        else:
            with writer.phase.within(part):
                start = scope._replace(branches=part.branches, in_strips=False)
                writer.run(start, part.loops, part.body, partial(_store, writer, part))


def _sweep(writer: NestWriter, sweep: Ordered, scope: Scope, span: Span) -> None:
    phase, wanted = writer.phase, sweep.wanted

    def trip(inner: Scope) -> None:
        phase.poll()
        with writer.guard(writer.descend(inner, wanted), wanted) as inside:
            _parts(writer, sweep.body, inside)

    with writer.guard(writer.descend(scope, wanted), wanted) as inside:
        iterate(LoopWriter(phase, inside, sweep.loop, wanted, span), trip)


def _store(writer: NestWriter, nest: Nest, scope: Scope) -> None:
    item = writer.evaluate(scope, nest.body)
    # A target that the value has read counts as known, and has been followed to its end.
    at = writer.descend(scope, nest.target).place(nest.target).parent.start
    lanewise = item.present.type.lanes > 1
    with writer.code.when(TRUE if lanewise else item.present):
        scope = scope._replace(tail=scope.tail & item.present) if lanewise else scope
        put(writer, scope, writer.phase.values(nest.target), at, item.entry)
