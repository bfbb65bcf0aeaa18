"""Rules about the memory that a sink writes to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rarefy.compiler.algebra.expr import (
    Access,
    Beside,
    accesses,
    walk,
)
from rarefy.compiler.algebra.extremes import selects
from rarefy.compiler.algebra.operators import ADD
from rarefy.compiler.algebra.support import EVERYWHERE, support
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.pricing import Price
from rarefy.compiler.schedule.sinks import SinkChooser
from rarefy.compiler.schedule.tree import (
    Assemble,
    InOrder,
    Memory,
    Nest,
    Place,
    Reused,
    Workspace,
    statements,
)


def workspace(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Another kind of workspace, of those that give the same bits."""
    sink = nest.sink
    if isinstance(sink, Assemble) and sink.workspace is not Workspace.NONE:
        # A list and an array start a sum differently.
        rounds = nest.combine is not None and not nest.combine.idempotent
        rounds = rounds and nest.target.dtype.kind not in "biu"
        for other in SinkChooser.of(nest, setting).workspaces(
            sink.prefix, nest.combine is not None
        ):
            if not rounds or other.workspace.grows == sink.workspace.grows:
                yield replace(nest, sink=other)


def no_flags(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """For `topk` of crowded rows of sums: the sums themselves are scanned, and most passed over."""
    sink, target = nest.sink, nest.target
    floats = (
        nest.combine is ADD
        and not nest.compensated
        and target.dtype.char in "fd"
        and nest.vector_bytes
    )
    if (
        isinstance(sink, Assemble)
        and sink.prefix == len(target.axes) - 1
        and floats
        and selects(target)
    ):
        yield replace(nest, sink=Assemble(sink.prefix, Workspace.UNFLAGGED))


def in_place(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """An update writes over its operand, if it reads each old value just before it replaces it."""
    sink, old = nest.sink, setting.estimates.replaces.get(nest.target.tensor)
    if isinstance(sink, InOrder) and cost.work < setting.target.longest_update:
        read = {a.tensor for each in statements(sink.body) for a in accesses(each.body)}
        if (source := sink.states[0].source) and source.tensor == old and old not in read:
            yield replace(nest, sink=replace(sink, in_place=True))
    if old is None or not isinstance(sink, Place) or sink.memory is not Memory.NEW:
        return
    if nest.combine or nest.limits or cost.work >= setting.target.longest_update:
        return
    reads = [
        node.leader if isinstance(node, Beside) else node
        for node in walk(nest.body)
        if isinstance(node, Access | Beside) and node.tensor == old
    ]
    if not reads or any(not isinstance(a, Access) or a.axes != nest.target.axes for a in reads):
        return
    if support(nest.body) != (sink.pattern if nest.target.sparse_depth else EVERYWHERE):
        return
    if not nest.target.sparse_depth or set(reads) == {sink.pattern}:
        yield replace(nest, sink=replace(sink, memory=Reused(old)))


def clear_by_chunk(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Each chunk clears its own rows, which are then in its cache."""
    leading = (axis.subscript.indices[0] for axis in nest.target.axes if axis.subscript.terms)
    if nest.sink == Place() and nest.split is not None and nest.split == next(leading, None):
        yield replace(nest, sink=Place(memory=Memory.BY_CHUNK))
