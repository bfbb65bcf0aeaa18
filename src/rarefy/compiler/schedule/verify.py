"""States what a legal tree is. The lowering trusts all of it."""

from __future__ import annotations

from collections.abc import Iterator

from rarefy.compiler.algebra.expr import Expr, Fold, Index, accesses, walk
from rarefy.compiler.schedule import sums, tree, vectors
from rarefy.compiler.schedule.loop_costs import depth_at
from rarefy.compiler.schedule.sinks import in_order, owns
from rarefy.compiler.schedule.tree import Assemble, Branch, Loop, Memory, Nest, Place, Workspace


def verify(nest: Nest) -> Nest:
    """A failure is a fault of the compiler's, and never of its input."""
    for each in tree.statements(nest.sink.body) if isinstance(nest.sink, tree.InOrder) else [nest]:
        outer = tuple(map(Loop, each.outer))
        faults = [*_loops(each.body, each.first_branches, each.inner, outer)]
        for broken in (*faults, *(_sink(nest) if each is nest else ())):
            raise AssertionError(f"the plan for {nest.target.tensor} is illegal: {broken}")
    return nest


def _loops(
    expr: Expr, branches: tuple[Branch, ...], loops: tuple[Loop, ...], outer: tuple[Loop, ...]
) -> Iterator[str]:
    for loop in (None, *loops):
        if loop is not None:
            yield from (
                f"the loop over {loop.index} {broken}" for broken in _loop(loop, expr, outer)
            )
            outer, branches = (*outer, loop), loop.branches
        bound = {each.index for each in outer}
        folds = {node for node in walk(expr) if isinstance(node, Fold) and node.free <= bound}
        due = {fold for fold in folds if not loop or loop.index in fold.free}
        if (loop or branches) and due != {branch.fold for branch in branches}:
            yield "a fold does not branch off where its indices are first bound"
        for branch in branches:
            if tuple(each.index for each in branch.loops) != branch.fold.indices:
                yield "a branch's loops are not its fold's"
            if any(each.lanes > 1 for each in branch.loops[:-1]):
                yield "only a fold's last loop can be a vector"
            yield from _loops(branch.fold.body, (), branch.loops, outer)
    if not expr.free <= bound:
        yield "an index has no loop"


def _loop(loop: Loop, expr: Expr, outer: tuple[Loop, ...]) -> Iterator[str]:
    bound: frozenset[Index] = frozenset(each.index for each in outer)
    if loop.index in bound or isinstance(loop.run, tree.Parallel):
        yield "repeats an index, or is parallel inside another"
        return
    for access in (*loop.find.levels, *loop.ranges):
        if loop.index not in access.loops[depth_at(access, bound)]:
            yield f"uses a level of {access.tensor} that it does not move"
    if loop.run != tree.Serial() and not isinstance(loop.find, tree.Count | tree.Walk | tree.Table):
        yield "merges, and so must be serial"
    if loop.packs and (loop.lanes == 1 or not all(vectors.packs(a, loop) for a in loop.packs)):
        yield "packs what is no panel of a vector"
    if loop.lanes > 1 and any(each.lanes > 1 for each in outer):
        yield "is a vector inside a vector"
    if loop.lanes > 1 and not vectors.can_vectorize_beside(expr, loop.index, loop.find.levels):
        yield "is a vector through a sparse level or a scalar function"


def _sink(nest: Nest) -> Iterator[str]:
    sink, target = nest.sink, nest.target
    memory = sink.memory if isinstance(sink, Place) else None
    unsorted = any(access.raw for access in accesses(nest.body))
    if not target.free <= set(nest.order):
        yield "an index of the result has no loop"
    if isinstance(sink, Place) and target.sparse_depth and sink.pattern is None:
        yield "a sparse result has no pattern to be placed on"
    if isinstance(sink, Assemble):
        if sink.prefix > in_order(target, nest.order, nest.body):
            yield "it appends a level that the loops do not visit in order"
        if (sink.workspace is Workspace.NONE) != (sink.prefix == target.sparse_depth):
            yield "levels that come out of order need a workspace, and no others do"
        if sink.workspace is Workspace.SORTED and (nest.combine or unsorted):
            yield "keys that repeat are only sorted"
    if nest.split and (nest.first is None or (nest.in_panels and not vectors.has_panels(nest))):
        yield "only the first loop can be split, or the first inside a vector of results"
    order = nest.order[nest.in_panels :]
    shared = memory is not Memory.PRIVATE and not isinstance(sink, tree.Bucket)
    if nest.split and shared and not owns(target, order, nest.body, isinstance(sink, Assemble)):
        yield "two chunks write to one element"
    if (memory is Memory.CARRIED) != bool(nest.cut and not nest.cut.raw):
        yield "a row that is cut must be carried, and no other"
    if memory in (Memory.BY_CHUNK, Memory.PRIVATE) and not nest.split:
        yield "it has memory for chunks, but no chunks"
    if any(loop.rows > 1 and not vectors.can_tile(nest, loop) for loop in nest.inner):
        yield "a loop's rows and the vector beside it make no tile"
    if nest.epilogue and not (
        isinstance(sink, Assemble) and target.sparse_depth == len(target.axes)
    ):
        yield "only single entries that are appended have an epilogue"
    if any(loop.flushes for loop in nest.all_loops()) and not (
        nest.compensated and nest.inner[0].flushes
    ):
        yield "only the first loop of a compensated sum flushes"
    if nest.compensated and not sums.is_floating_sum(nest, nest.combine, target.dtype):
        yield "only a floating sum can be compensated"
