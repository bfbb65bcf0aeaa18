"""Which loops can be vectors, and how wide.

A vector loop may hold other loops. Its lanes then share those loops' control flow, and a fold
inside it keeps a whole tile of accumulators in registers.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    Access,
    Beside,
    Call,
    Coordinate,
    Expr,
    Fold,
    Gate,
    Index,
    Position,
    accesses,
    replaced,
    walk,
)
from rarefy.compiler.algebra.support import support
from rarefy.compiler.schedule.loop_costs import Driver
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.schedule.tree import (
    Assemble,
    Branch,
    Count,
    Loop,
    Nest,
    Place,
    Walk,
    Workspace,
)
from rarefy.formats.kinds import Structured


def register_lanes(expr: Expr, options: Options) -> int:
    if options.vector_width:
        return options.vector_width
    return max(options.target.vector_bytes // max(expr.dtype.itemsize >> _is_complex(expr), 4), 1)


def _is_complex(expr: Expr) -> bool:
    """Then a vector is two registers, one for each part."""
    return expr.dtype.kind == "c"


@lru_cache(maxsize=4096)
def can_vectorize(expr: Expr, index: Index) -> bool:
    """True if the index moves only through dense levels, below every sparse one."""
    for node in walk(expr, lambda node: index not in node.free):
        if index not in node.free:
            continue
        if isinstance(node, Call) and not node.op.has_vectors(node.args[0].dtype):
            return False
        if isinstance(node, Access) and any(index in s for s in node.loops[: node.sparse_depth]):
            return False
    return True


def can_vectorize_beside(expr: Expr, index: Index, walked: Iterable[Access]) -> bool:
    """The same, for all but the operands whose last levels the loop walks."""
    stand_ins = {access: Coordinate(access.dtype, Affine.of(index)) for access in walked}
    return can_vectorize(replaced(expr, stand_ins), index)


def gathers(expr: Expr, index: Index) -> int:
    """The number of operands whose lanes would not be adjacent in memory."""
    return sum(
        not adjacent(node, index)
        for node in walk(expr)
        if isinstance(node, Access) and index in node.free
    )


def adjacent(access: Access, index: Index) -> bool:
    moving = [
        axis for axis in access.axes if axis.size.constant != 1 or index in axis.subscript.indices
    ]
    return (
        bool(moving)
        and moving[-1].subscript.coefficient(index) == 1
        and not any(index in axis.subscript.indices for axis in moving[:-1])
    )


def is_turned(access: Access, row: Index, column: Index) -> bool:
    """True if a vector along `column` would gather from rows that run along `row`."""
    return {row, column} <= access.free and adjacent(access, row) and not adjacent(access, column)


def tile_lanes(expr: Expr, index: Index, options: Options, holds_loops: bool) -> int:
    """Lanes for a loop over a result's index."""
    register = register_lanes(expr, options)
    if options.vector_width or register == 1:
        return register
    most = register * (options.target.tile_registers if holds_loops else 2) >> _is_complex(expr)
    if (extent := index.extent.constant) is None:
        return most // 2 if holds_loops else most
    return min(1 << max(extent - 1, 0).bit_length(), most)


def tile_index(expr: Expr, target: Access, options: Options) -> Index | None:
    """The index of the result that can be a vector loop."""
    if register_lanes(expr, options) == 1:
        return None
    for index in sorted(target.free):
        if adjacent(target, index) and can_vectorize(target, index) and can_vectorize(expr, index):
            return index
    return None


def fold_lanes(expr: Expr, index: Index, options: Options) -> int:
    """Lanes for the innermost loop of a reduction. Two registers hide some of its latency."""
    if not options.reassociate or not can_vectorize(expr, index) or gathers(expr, index):
        return 1
    register, extent = register_lanes(expr, options), index.extent.constant
    if options.vector_width or register == 1:
        return register
    if extent is not None and extent < 4 * register:
        return 1 if extent < 4 else min(register, 1 << extent.bit_length() - 1)
    return 2 * register >> _is_complex(expr)


def walk_lanes(
    expr: Expr, index: Index, walked: Driver, tabled: Driver | None, options: Options
) -> int:
    """Lanes for a reduction along a last sparse level, whose other operands are gathered.

    A short segment then takes one step, so the end of its loop is not mispredicted, and a long
    one is not held up by the latency of its additions. More lanes only waste more loads.
    """
    levels = [driver for driver in (walked, tabled) if driver is not None]
    if not options.reassociate or register_lanes(expr, options) == 1:
        return 1
    if any(depth + 1 < len(access.axes) or not access.sparse_depth for access, depth, *_ in levels):
        return 1
    if not can_vectorize_beside(expr, index, (driver.access for driver in levels)):
        return 1
    # The table must hold the values, and only a float has a spare one to mark a gap with.
    twinned = any(isinstance(node, Beside) for node in walk(expr))
    if tabled and (twinned or tabled.access.dtype.char not in "fd"):
        return 1
    return options.vector_width or options.target.gathered_lanes


def scatter_lanes(expr: Expr, index: Index, walked: Driver, options: Options) -> int:
    """Lanes for terms that go to a result one by one. Those past the segment are the identity."""
    axis = walked.access.axes[walked.depth]
    plain = axis.subscript.bare and not axis.level.kind.continues and expr.dtype.kind != "c"
    return walk_lanes(expr, index, walked, None, options) if plain else 1


def entry_lanes(expr: Expr, loops: tuple[Index, ...], pattern: Access, options: Options) -> int:
    """Lanes for results that are stored beside the entries of `pattern`, in their order.

    A segment's last vector runs on into the next segment, whose own results then replace those.
    """
    if loops != tuple(axis.subscript.bare for axis in pattern.axes) or len(loops) < 2:
        return 1
    kind, register = pattern.axes[-1].level.kind, register_lanes(expr, options)
    rest = replaced(expr, {pattern: Coordinate(pattern.dtype, Affine.of(loops[-1]))})
    if kind.full or kind.continues or register == 1 or not can_vectorize(rest, loops[-1]):
        return 1
    gathered = any(isinstance(node, Access) and loops[-1] in node.free for node in walk(rest))
    target = options.target
    return options.vector_width or (target.gathered_lanes if gathered else target.entry_lanes)


def appended_lanes(nest: Nest, options: Options) -> int:
    """Lanes for a last loop that appends one result for each entry of the segment that it walks."""
    last, target = nest.inner[-1], nest.target
    if nest.sink != Assemble(len(target.axes), Workspace.NONE) or not isinstance(last.find, Walk):
        return 1
    (walked,) = last.find.levels
    own = [access.axes[-1] for access in (target, walked)]
    if walked.raw or any(a.subscript.bare != last.index or a.level.kind.continues for a in own):
        return 1
    if any(last.index in loops for loops in (*walked.loops[:-1], *target.loops[:-1])):
        return 1  # as in `A[i,i]`, the loop walks an earlier level
    rest = replaced(nest.body, {walked: Coordinate(walked.dtype, Affine.of(last.index))})
    plain = not (own[1].level.kind.full or last.branches or nest.combine)
    if not plain or support(nest.body) != walked or not can_vectorize(rest, last.index):
        return 1
    if register_lanes(nest.body, options) == 1 or gathers(rest, last.index):
        return 1
    return options.vector_width or options.target.entry_lanes


def can_tile(nest: Nest, row: Loop) -> bool:
    """True if this loop and the vector loop make a plain rectangle of the result."""
    column = next((loop for loop in nest.inner if loop.lanes > 1), row)
    pair, last = {row.index, column.index}, nest.inner[-1]
    if row is not last and (nest.inner[-2:] != (row, column) or row.branches):
        return False
    if column is row or not pair <= nest.target.free or not isinstance(nest.sink, Place):
        return False
    if any(row.index in limit.subscript.indices for limit in column.limits):
        return False
    if any(loop.find != Count() or loop.ranges or loop.checks for loop in (row, column)):
        return False
    if any(loop.fetches for loop in nest.all_loops()):
        return False
    # Every row must follow the same control flow, and read at plain steps.
    for node in (nest.target, *walk(nest.body)):
        if pair.isdisjoint(node.free):
            continue
        if _is_complex(node) or isinstance(node, Gate | Beside):
            return False
        if isinstance(node, Access):
            moved = (a for a, own in zip(node.axes, node.loops, strict=True) if own & pair)
            if any(a.checked for a in moved) or any(part.free & pair for part in node.children):
                return False
    written = [loops for loops in nest.target.loops if loops & pair]
    return len(written) == 2 and all(can_vectorize(e, row.index) for e in (nest.target, nest.body))


def group_rows(branch: Branch, options: Options) -> int:
    """How many groups of a structured level fill a vector, if its other operands are plain rows."""
    *_, group, entry = branch.loops[0], *branch.loops
    if type(entry.find) is not Walk or group.find != Count() or group.branches or entry.branches:
        return 1
    (walked,), body = entry.find.levels, branch.fold.body
    kind, pair = walked.axes[-1].level.kind, (group.index, entry.index)
    if type(kind) is not Structured or tuple(a.subscript.bare for a in walked.axes[-2:]) != pair:
        return 1
    if any(loop.limits or loop.ranges for loop in (group, entry)) or support(body) != walked:
        return 1
    column = Affine.sum([(group.index, kind.group), (entry.index, 1)])
    others = [a for a in accesses(body) if a != walked and not a.free.isdisjoint(pair)]
    for a in (walked, *others):
        above = a.loops[: -1 - (a == walked)]
        if a.children or _is_complex(a) or not all(own.isdisjoint(pair) for own in above):
            return 1
    if any(a.sparse_depth or a.axes[-1].checked or a.axes[-1].subscript != column for a in others):
        return 1
    plain = not any(isinstance(node, Fold | Beside | Position) for node in walk(body))
    rows = 2 * register_lanes(body, options) // kind.group
    even = (kind.fanout * kind.group).bit_count() == 1 and rows * kind.fanout >= 4
    suits = plain and even and rows > 1
    return rows if suits and can_vectorize_beside(body, entry.index, [walked]) else 1


def shares_vectors(nest: Nest, row: Loop) -> bool:
    """True if the rows of a tile would add up terms with a vector in common."""
    column = next((loop.index for loop in nest.inner if loop.lanes > 1), None)
    read = (access for branch in nest.inner[-1].branches for access in accesses(branch.fold))
    return any(column in a.free and row.index not in a.free for a in read) and can_tile(nest, row)


def has_panels(nest: Nest) -> bool:
    """True if the loops only count through a dense result, and set each of its vectors once."""
    counts = all(loop.find == Count() and not loop.ranges for loop in nest.inner)
    dense = isinstance(nest.sink, Place) and not nest.target.sparse_depth
    return counts and dense and not nest.combine and any(loop.lanes > 1 for loop in nest.inner)


def packs(access: Access, column: Loop) -> bool:
    """True if the loop's lanes are plain columns of a dense operand."""
    *rows, last = access.axes
    plain = last.subscript.bare == column.index and not last.checked and not access.children
    dense = rows and not access.sparse_depth and column.find == Count() and not column.limits
    return bool(plain and dense) and adjacent(access, column.index)


def tile_rows(nest: Nest, lanes: int, options: Options) -> int:
    """As many as leave half of the registers for operands, and a power of two."""
    totals = sum(branch.accumulators for branch in nest.all_branches())
    room = (
        options.target.registers // 2 // (totals * -(-lanes // register_lanes(nest.body, options)))
    )
    return min(1 << max(room.bit_length() - 1, 0), options.target.most_rows)


def instructions(expr: Expr, vector: Index | None, lanes: int, options: Options) -> float:
    """How many scalar operations one operation on this vector is worth."""
    if vector is None:
        return 1
    return -(-lanes // register_lanes(expr, options)) / 2 + lanes * gathers(expr, vector) / 2


def turns(fold: Fold, lanes: int, options: Options) -> int:
    """How many totals of this many lanes it takes to keep the adders busy."""
    width = max(fold.dtype.itemsize, 4) if fold.dtype.kind not in "biu" else fold.dtype.itemsize
    registers = -(-lanes * width // options.target.vector_bytes)
    return max(options.target.in_flight // registers, 1)
