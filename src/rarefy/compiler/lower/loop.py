"""What one loop has to work with: its range, and the levels that can skip parts of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from rarefy.compiler.algebra.expr import Access, Expr, Index, walk
from rarefy.compiler.algebra.support import (
    EVERYWHERE,
    NOWHERE,
    Formula,
    all_of,
    any_of,
    interpret,
    leaves,
    required,
    support,
)
from rarefy.compiler.lower.cursors import Interval, locate, open_span
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.scope import Place, Scope
from rarefy.formats.kinds import Span
from rarefy.loops.types import I32
from rarefy.loops.values import (
    FALSE,
    TRUE,
    ZERO,
    Const,
    Value,
    cast,
    ceil_divide,
    greatest,
    least,
    ramp,
)


def open_accesses(expr: Expr, scope: Scope) -> list[Access]:
    """The accesses whose values are still to be read."""
    nodes = walk(expr, lambda node: node in scope.known)
    return [node for node in nodes if isinstance(node, Access) and node not in scope.known]


def flag(scope: Scope, leaf: Expr) -> Value:
    """False if the leaf is known to be absent from here inward."""
    if leaf in scope.known:
        return scope.known[leaf].present
    return scope.place(leaf).present if isinstance(leaf, Access) else TRUE


def truth(formula: Formula, leaf: Callable[[Expr], Value]) -> Value:
    return interpret(
        formula,
        leaf,
        lambda parts: reduce(Value.__and__, parts, TRUE),
        lambda parts: reduce(Value.__or__, parts, FALSE),
    )


Body = Callable[[Scope], None]


class Loop:
    def __init__(
        self,
        phase: Phase,
        scope: Scope,
        i: Index,
        expr: Expr,
        bounds: Span | None,
        innermost: bool,
    ) -> None:
        self.phase, self.code, self.scope, self.i = phase, phase.code, scope, i
        self.innermost = innermost
        self.lanes = 1 if scope.vector else dict(phase.nest.lanes).get(i, 1)
        self.start, self.stop = bounds or Span(ZERO, phase.size(i.extent))
        self.clipped = bounds is not None
        self.inside: list[Access] = []  # dense levels whose range the bounds now respect
        self.sparse: list[Access] = []
        self.padded: list[Access] = []
        formula = support(expr, scope.known)
        needed = required(formula)
        self._respect_limits()
        for access in open_accesses(expr, scope):
            self._consider(access, access in needed)
        self.start, self.stop = self.code.let("start", self.start), self.code.let("stop", self.stop)

        def settled(leaf: Expr) -> Formula:
            if (
                leaf in self.sparse
                or leaf in self.padded
                or not isinstance(known := flag(scope, leaf), Const)
            ):
                return leaf
            return EVERYWHERE if known.value else NOWHERE

        self.formula = interpret(formula, settled, all_of, any_of)
        self.padded = [access for access in self.padded if access in leaves(self.formula)]
        if (self.sparse or self.padded) and self.formula != EVERYWHERE:
            self.scope = self.scope.skipping(*leaves(self.formula))

    def _respect_limits(self) -> None:
        for subscript, size in self.phase.nest.limits:
            if (step := subscript.coefficient(self.i)) and all(
                j == self.i or j in self.scope.coords for j in subscript.indices
            ):
                room = self.phase.size(size) - self.phase.subscript(subscript, self.scope.coords)
                self.stop, self.clipped = least(self.stop, ceil_divide(room, step)), True
                self.scope = self.scope.skipping("limit")

    def _consider(self, access: Access, needed: bool) -> None:
        place = self.scope.place(access)
        if place.depth == len(access.axes) or self.i not in access.loops[place.depth]:
            return
        axis = access.axes[place.depth]
        if not axis.level.kind.full:
            self.sparse.append(access)
        elif axis.checked and self.lanes == 1 and self.scope.vector not in access.free:
            if not needed:
                self.padded.append(access)
                return
            interval = Interval(self.phase, self.scope, access, self.i)
            self.start, self.stop = (
                greatest(self.start, interval.first),
                least(self.stop, interval.stop),
            )
            self.clipped, self.scope = True, self.scope.skipping("range")
            self.inside += [access] * interval.reach.exact

    def covered(self, access: Access) -> bool:
        """True if every coordinate of the level is a value of the index that this loop takes."""
        axis = access.axes[self.scope.place(access).depth]
        return not self.clipped and axis.subscript.bare == self.i and axis.size == self.i.size

    def walkable(self, access: Access) -> bool:
        depth = self.scope.place(access).depth
        return (
            access in self.sparse
            and access.axes[depth].subscript.coefficient(self.i) > 0
            and (access.raw or not access.repeats(depth))
            and all(j == self.i or j in self.scope.coords for j in access.loops[depth])
        )

    def plain(self, access: Access) -> bool:
        return (
            self.walkable(access)
            and access.axes[self.scope.place(access).depth].subscript.bare == self.i
        )

    def span(self, access: Access) -> Span:
        return open_span(self.phase, access, self.scope.place(access))

    def coordinates(self, access: Access) -> Value:
        return self.phase.coordinates(access, self.scope.place(access).depth)

    def at(self, access: Access, position: Value, found: Value = TRUE) -> dict[Access, Place]:
        return {access: self.scope.place(access).below(Span(position, position + 1), found)}

    def tail(self, count: Value, lanes: int) -> Value:
        """The mask of the first `count` lanes."""
        return self.code.let("tail", ramp(cast(ZERO, I32), 1, lanes) < cast(count, I32))

    def enter(self, value: Value, places: dict[Access, Place]) -> Scope:
        """The scope of the loop's body."""
        scope = self.scope.bind(self.i, value, places)
        moved = {a: locate(self.phase, scope, a, scope.place(a), inside=True) for a in self.inside}
        vector = self.i if value.type.lanes > 1 else scope.vector
        return scope._replace(places=scope.places | moved, vector=vector)
