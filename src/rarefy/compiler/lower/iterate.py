"""Writes a loop in the form that the tree gives it."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from rarefy.compiler.algebra.expr import Access, Expr
from rarefy.compiler.algebra.support import interpret
from rarefy.compiler.lower.groups import grouped
from rarefy.compiler.lower.lookups import looked_up
from rarefy.compiler.lower.loop import Body, LoopWriter
from rarefy.compiler.lower.merges import intersected, merged, stepped, united
from rarefy.compiler.lower.walks import counted, walked
from rarefy.compiler.schedule import tree
from rarefy.loops.values import Value, least


def iterate(loop: LoopWriter, body: Body) -> None:
    find = loop.loop.find
    if isinstance(find, tree.Count):
        return counted(loop, body)
    if loop.scope.reserve and loop.loop is loop.phase.nest.loops[-1] and not loop.clipped:
        _reserve(loop, loop.scope.reserve)
    match find:
        case tree.Walk(levels=(access,)) if loop.scope.rows and loop.lanes > 1:
            others = [a for a in loop.accesses if loop.i in a.free and a != access]
            return grouped(loop, access, others, body)
        case tree.Walk(levels=(access,)):
            return walked(loop, access, loop.span(access), body)
        case tree.Table():
            return looked_up(loop, find, body)
        case tree.Intersect():
            return intersected(loop, find, body)
        case tree.Union():
            return united(loop, find.levels, body)
        case tree.Lockstep():
            return stepped(loop, find, body)
    return merged(loop, body)


def _reserve(loop: LoopWriter, reserve: Callable[[Value], None]) -> None:
    """If the segments' lengths bound the trips, no trip has to test for room."""

    def length(leaf: Expr) -> Value | None:
        if not isinstance(leaf, Access) or leaf not in loop.loop.find.levels:
            return None
        if leaf.axes[loop.scope.place(leaf).depth].subscript.bare != loop.i:
            return None
        span = loop.span(leaf)
        return span.stop - span.start

    def every(parts: list[Value | None]) -> Value | None:
        known = [part for part in parts if part is not None]
        return least(*known) if known else None

    def some(parts: list[Value | None]) -> Value | None:
        known = [part for part in parts if part is not None]
        return reduce(Value.__add__, known) if known and len(known) == len(parts) else None

    if (most := interpret(loop.formula, length, every, some)) is not None:
        spare = loop.lanes if loop.lanes > 1 else 0  # the last vector is written whole
        reserve(loop.code.let("most", most + spare))
        loop.scope = loop.scope._replace(reserve=None)
