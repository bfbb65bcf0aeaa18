"""Gives a loop the simplest form that its levels allow.

`body` is generated once for each branch of a form. Only an innermost loop has more than a
vector's two, so code grows with the number of operands and not with their subsets.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from rarefy.compiler.algebra.expr import Access, Expr
from rarefy.compiler.algebra.support import any_of, interpret, leaves, required
from rarefy.compiler.lower.lookups import looked_up
from rarefy.compiler.lower.loop import Body, Loop
from rarefy.compiler.lower.merges import intersected, merged, stepped, united
from rarefy.compiler.lower.walks import counted, walked
from rarefy.loops.values import Value, least


def iterate(loop: Loop, body: Body) -> None:
    drivers, needed = [*loop.sparse, *loop.padded], required(loop.formula)
    if not drivers:
        return counted(loop, body)
    if loop.scope.reserve and loop.i == loop.phase.nest.order[-1] and not loop.clipped:
        _reserve(loop, loop.scope.reserve)
    if len(drivers) == 1 and drivers[0] in needed and loop.walkable(drivers[0]):
        return walked(loop, drivers[0], loop.span(drivers[0]), body)
    if len(drivers) == 2 and loop.innermost and all(map(loop.plain, drivers)):
        for tabled, other in (drivers, drivers[::-1]):
            chosen = (tabled, loop.scope.place(tabled).depth) in loop.phase.nest.tables
            if chosen and needed >= {tabled, other}:
                return looked_up(loop, other, tabled, body)
        if all(map(loop.covered, drivers)):
            if needed.issuperset(drivers):
                return intersected(loop, drivers, body)
            if loop.formula in (any_of(drivers), any_of(drivers[::-1])):
                return united(loop, drivers, body)
    simple = loop.innermost and all(loop.plain(a) and loop.covered(a) for a in drivers)
    seeks = loop.formula != any_of(named := leaves(loop.formula))
    if simple and seeks and set(named) == set(drivers):
        return stepped(loop, drivers, body)
    return merged(loop, body)


def _reserve(loop: Loop, reserve: Callable[[Value], None]) -> None:
    """If the segments' lengths bound the trips, no trip has to test for room."""

    def length(leaf: Expr) -> Value | None:
        if not isinstance(leaf, Access) or not loop.plain(leaf):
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
        reserve(loop.code.let("most", most))
        loop.scope = loop.scope._replace(reserve=None)
