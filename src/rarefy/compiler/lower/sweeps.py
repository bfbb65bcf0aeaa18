"""Writes loops that run in order, with all their statements, as one function for one thread."""

from __future__ import annotations

from functools import partial

from rarefy.compiler.algebra.recurrences import State
from rarefy.compiler.lower.elements import put
from rarefy.compiler.lower.iterate import iterate
from rarefy.compiler.lower.loop import LoopWriter
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.schedule.tree import InOrder, Nest, Ordered
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops.types import BYTES
from rarefy.loops.values import TRUE, cast, ceil_divide


def write_sweeps(phase: Phase, sink: InOrder) -> None:
    with phase.each_chunk():
        for state in sink.states[sink.in_place :]:
            _start(phase, state)
        with phase.code.block("loops"):
            _parts(NestWriter(phase), sink.body, Scope({}, {}, {}))


def _start(phase: Phase, state: State) -> None:
    if (source := state.source) is None:
        return
    blocks = phase.descendants(source, 0, ROOT).stop
    size = blocks * phase.volume(source, source.sparse_depth) * source.dtype.itemsize
    ours, theirs = (cast(phase.values(each), BYTES) for each in (state.tensor, source))
    with phase.code.when(size > 0):
        phase.code.call("memcpy", ours, theirs, size, returns=BYTES)


def _parts(writer: NestWriter, parts: tuple[Ordered | Nest, ...], scope: Scope) -> None:
    """The scope holds positions, which stay valid, and never values, which may not."""
    for part in parts:
        if isinstance(part, Ordered):
            _sweep(writer, part, scope)
        else:
            with writer.phase.within(part):
                start = scope._replace(branches=part.branches, repeats=True)
                writer.run(start, part.loops, part.body, partial(_store, writer, part))


def _sweep(writer: NestWriter, sweep: Ordered, scope: Scope) -> None:
    phase, bounds, wanted = writer.phase, sweep.bounds, sweep.wanted

    def trip(inner: Scope) -> None:
        phase.poll()
        with writer.guard(writer.descend(inner, wanted), wanted) as inside:
            _parts(writer, sweep.body, inside)

    start, stop = (phase.subscript(bound, scope.coords) for bound in (bounds.start, bounds.stop))
    span = Span(start, ceil_divide(stop, bounds.step))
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
