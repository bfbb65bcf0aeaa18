"""How often each loop of a tree runs, and how it moves through memory."""

from __future__ import annotations

import math

from rarefy.compiler.algebra.expr import Access, Beside, Expr, Index, walk
from rarefy.compiler.schedule import tree, vectors
from rarefy.compiler.schedule.loop_costs import depth_at
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.tree import Branch, Loop

Bound = frozenset[Index]


def trips(loop: Loop, expr: Expr, bound: Bound, setting: Setting) -> float:
    return max(setting.model(expr).loop(bound, loop.index).trips, 1)


def points(loops: tuple[Loop, ...], expr: Expr, bound: Bound, setting: Setting) -> float:
    """The trips of the innermost loop, along the path through these loops that has the most."""
    if not loops:
        return 1
    first, inside = loops[0], bound | {loops[0].index}
    below = fold_points(first.branches, inside, setting), points(loops[1:], expr, inside, setting)
    return min(trips(first, expr, bound, setting) * max(below), 1e100)


def fold_points(branches: tuple[Branch, ...], bound: Bound, setting: Setting) -> float:
    return max((points(b.loops, b.fold.body, bound, setting) for b in branches), default=1)


def can_deal(loop: Loop, bound: Bound) -> bool:
    """True if a thread can go straight to the loop's n-th trip."""
    if type(loop.find) is tree.Walk:
        (access,) = loop.find.levels
        return access.axes[depth_at(access, bound)].subscript.bare == loop.index
    return isinstance(loop.find, tree.Count)


def coalesces(loop: Loop, expr: Expr) -> bool:
    """True if one trip after another reads elements that lie side by side."""
    moved = [n for n in walk(expr) if isinstance(n, Access) and loop.index in n.free]
    return (
        isinstance(loop.find, tree.Count)
        and bool(moved)
        and all(loop.index not in loops for a in moved for loops in a.loops[: a.sparse_depth])
        and not vectors.gathers(expr, loop.index)
    )


def element_bytes(index: Index, *exprs: Expr) -> int:
    """The size of the widest element that the index moves through."""
    nodes = (node for expr in exprs for node in walk(expr) if index in node.free)
    return max((n.dtype.itemsize for n in nodes if isinstance(n, Access | Beside)), default=1)


def load_lanes(loop: Loop, exprs: tuple[Expr, ...], width: int, setting: Setting) -> int:
    """The trips that a thread can take in aligned loads of `width` bytes, with none left over."""
    index = loop.index
    if loop.limits or loop.ranges or not all(vectors.can_vectorize(e, index) for e in exprs):
        return 1
    nodes = [node for expr in exprs for node in walk(expr) if index in node.free]
    if any(node.dtype.kind == "c" for node in nodes):
        return 1
    for access in (node for node in nodes if isinstance(node, Access)):
        last = access.axes[-1]
        if not vectors.adjacent(access, index) or last.checked:
            return 1
        if last.subscript.bare != index or last.size != index.size:
            return 1
    lanes = max(width // max(element_bytes(index, *exprs), 4), 1)
    while lanes > 1 and not setting.estimates.divides(lanes, index.extent):
        lanes //= 2
    return lanes


def power_below(count: float) -> int:
    return 1 << max(int(count).bit_length() - 1, 0)


def power_above(count: float) -> int:
    return 1 << max(math.ceil(count) - 1, 0).bit_length()
