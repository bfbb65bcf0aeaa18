"""One loop over one index, driven by the levels that can skip parts of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from rarefy.algebra.expr import Access, Expr, Index, walk
from rarefy.algebra.support import (
    EVERYWHERE,
    NOWHERE,
    Formula,
    Junction,
    all_of,
    any_of,
    interpret,
    leaves,
    required,
    support,
)
from rarefy.formats.kinds import Span
from rarefy.loops.types import I32, U64
from rarefy.loops.values import (
    FALSE,
    TRUE,
    ZERO,
    Const,
    Value,
    any_lane,
    cast,
    ceil_divide,
    floor_divide,
    greatest,
    index,
    is_const,
    least,
    load,
    ramp,
    select,
)
from rarefy.lower.cursors import END, Interval, Walk, locate, open_span, reach_of
from rarefy.lower.phase import Phase
from rarefy.lower.routines.search import gallop
from rarefy.lower.scope import Place, Scope

_UNROLLED = 8  # the longest innermost loop of constant length that is written out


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


class Loop:
    """`body` is generated once for each form of the loop. Only an innermost one has several."""

    def __init__(
        self,
        phase: Phase,
        scope: Scope,
        i: Index,
        expr: Expr,
        bounds: Span | None,
        innermost: bool,
        body: Callable[[Scope], None],
    ) -> None:
        self.phase, self.code, self.scope, self.i = phase, phase.code, scope, i
        self.innermost, self.body = innermost, body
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

    def emit(self) -> None:
        drivers = [*self.sparse, *self.padded]
        if not drivers:
            return self._counted()
        if self.formula != EVERYWHERE:
            self.scope = self.scope.skipping(*leaves(self.formula))
        needed = required(self.formula)
        if len(drivers) == 1 and drivers[0] in needed and self._walkable(drivers[0]):
            return self._walked(drivers[0], self.body)
        if len(drivers) == 2 and self.innermost and all(map(self._plain, drivers)):
            for tabled, walked in (drivers, drivers[::-1]):
                if (
                    tabled,
                    self.scope.place(tabled).depth,
                ) in self.phase.nest.tables and needed >= {tabled, walked}:
                    return self._looked_up(walked, tabled)
            if self.formula in (any_of(drivers), any_of(drivers[::-1])) and not self.clipped:
                return self._paired(*drivers)
        return self._merged()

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

    def _covered(self, access: Access) -> bool:
        """True if every coordinate of the level is a value of the index that this loop takes."""
        axis = access.axes[self.scope.place(access).depth]
        return not self.clipped and axis.subscript.bare == self.i and axis.size == self.i.size

    def _walkable(self, access: Access) -> bool:
        depth = self.scope.place(access).depth
        return (
            access in self.sparse
            and access.axes[depth].subscript.coefficient(self.i) > 0
            and (access.raw or not access.repeats(depth))
            and all(j == self.i or j in self.scope.coords for j in access.loops[depth])
        )

    def _plain(self, access: Access) -> bool:
        return (
            self._walkable(access)
            and access.axes[self.scope.place(access).depth].subscript.bare == self.i
        )

    def _enter(
        self, value: Value, places: dict[Access, Place], body: Callable[[Scope], None]
    ) -> None:
        scope = self.scope.bind(self.i, value, places)
        moved = {a: locate(self.phase, scope, a, scope.place(a), inside=True) for a in self.inside}
        body(scope._replace(places=scope.places | moved))

    def _counted(self) -> None:
        code, lanes, name = self.code, self.lanes, self.i.name
        if lanes == 1:
            short = self.innermost and (self.i.extent.constant or _UNROLLED + 1) <= _UNROLLED
            with code.loop(name, self.start, self.stop, unrolled=short) as value:
                self._enter(value, {}, self.body)
            return
        whole = code.let("whole", self.start + floor_divide(self.stop - self.start, lanes) * lanes)
        short = self.innermost and (self.i.extent.constant or 2**62) <= _UNROLLED * lanes
        self.scope = self.scope._replace(vector=self.i)
        with code.loop(name, self.start, whole, lanes, unrolled=short) as value:
            self._enter(ramp(value, 1, lanes), {}, self.body)
        if not is_const(whole < self.stop, False):
            with code.when(whole < self.stop):
                tail = ramp(cast(ZERO, I32), 1, lanes) < cast(self.stop - whole, I32)
                self.scope = self.scope._replace(tail=code.let("tail", tail))
                self._enter(ramp(whole, 1, lanes), {}, self.body)

    def _walked(
        self, access: Access, body: Callable[[Scope], None], span: Span | None = None
    ) -> None:
        """Position by position through one level."""
        code, place = self.code, self.scope.place(access)
        coordinates = self.phase.coordinates(access, place.depth)
        first, stop = span or open_span(self.phase, access, place)
        reach, covered = reach_of(self.phase, self.scope, access, self.i), self._covered(access)
        if not covered:
            lowest = code.let("lowest", self.start * reach.step + reach.low)
            first = code.variable("first", first)
            with code.when(
                select(first < stop, index(load(coordinates, first, first < stop)), END) < lowest
            ):
                code.set(first, gallop(coordinates, first + 1, stop, lowest))
        with code.block("done") as done, code.loop("p", first, stop) as at:
            distance = index(coordinates[at]) - reach.low
            value = code.let(self.i.name, floor_divide(distance, reach.step))
            with code.when(FALSE if covered else value >= self.stop):
                code.leave(done)
            with code.when(TRUE if reach.step == 1 else (value * reach.step).eq(distance)):
                self._enter(value, {access: place.below(Span(at, at + 1), TRUE)}, body)

    def _looked_up(self, walked: Access, tabled: Access) -> None:
        """Walk one level, and find the other's positions in a table indexed by coordinate."""
        phase, code, place = self.phase, self.code, self.scope.place(tabled)
        table = phase.scratch("table", I32, phase.size(tabled.axes[place.depth].size))
        with phase.prologue:
            spread = code.variable("spread", -1)  # the end of the segment that the table holds
        ours, theirs = (
            open_span(phase, walked, self.scope.place(walked)),
            open_span(phase, tabled, place),
        )
        length, other = ours.stop - ours.start, code.let("length", theirs.stop - theirs.start)
        # Where one side is far shorter, galloping through the other is cheaper than either pass.
        balanced = (length <= other * 16 + 16) & (spread.eq(theirs.stop) | (other <= length * 64))
        by_table, by_search = code.branches(balanced & (other > 0))
        with by_table:
            with code.when(spread.ne(theirs.stop)):
                with code.loop("p", *theirs) as at:
                    code.store(table, phase.coordinates(tabled, place.depth)[at], at + 1)
                code.set(spread, theirs.stop)

            def body(scope: Scope) -> None:
                # A position left over from another segment lies outside this one.
                at = code.let("at", index(table[scope.coords[self.i]]) - 1)
                found = code.let("found", cast(at - theirs.start, U64) < cast(other, U64))
                self.body(
                    scope._replace(
                        places={**scope.places, tabled: place.below(Span(at, at + 1), found)}
                    )
                )

            self._walked(walked, body, ours)
        with by_search:
            self._merged()

    def _paired(self, *accesses: Access) -> None:
        """A union of two: no branch while both last, and then the rest of the longer."""
        if not all(map(self._covered, accesses)):
            return self._merged()
        code, places = self.code, [self.scope.place(access) for access in accesses]
        spans = [open_span(self.phase, *pair) for pair in zip(accesses, places, strict=True)]
        crds = [
            self.phase.coordinates(a, place.depth)
            for a, place in zip(accesses, places, strict=True)
        ]
        cursors = [code.variable("p", span.start) for span in spans]

        def visit(value: Value, found: list[Value]) -> None:
            ats = [code.let("p", cursor) for cursor in cursors]
            moved = (
                p.below(Span(at, at + 1), f) for p, at, f in zip(places, ats, found, strict=True)
            )
            self._enter(value, dict(zip(accesses, moved, strict=True)), self.body)
            for cursor, there in zip(cursors, found, strict=True):
                code.set(cursor, cursor + index(there))

        with code.repeat((cursors[0] < spans[0].stop) & (cursors[1] < spans[1].stop)):
            a, b = (code.let("key", index(crd[at])) for crd, at in zip(crds, cursors, strict=True))
            visit(
                code.let(self.i.name, least(a, b)),
                [code.let("found", a <= b), code.let("found", b <= a)],
            )
        for n in (0, 1):
            with code.repeat(cursors[n] < spans[n].stop):
                visit(
                    code.let(self.i.name, index(crds[n][cursors[n]])),
                    [FALSE, TRUE] if n else [TRUE, FALSE],
                )
        return None

    def _merged(self) -> None:
        """Any formula: "and" seeks to the largest offer, and "or" takes the smallest."""
        phase, code, scope = self.phase, self.code, self.scope
        cursors: dict[Expr, Walk | Interval] = {
            a: Interval(phase, scope, a, self.i) for a in self.padded
        }
        for access in self.sparse:
            cursors[access] = Walk(
                phase, scope, access, self.i, None if self._covered(access) else self.start
            )
        target = code.variable("next", self.start)

        def offer(leaf: Expr) -> Value:
            if leaf in cursors:
                return cursors[leaf].head(target)
            return select(any_lane(flag(scope, leaf)), target, END)

        # A cursor that the formula does not name, or that sits under an "and", can fall behind.
        parts = (
            self.formula.parts
            if isinstance(self.formula, Junction) and not self.formula.every
            else (self.formula,)
        )
        dense, needed = self.formula == EVERYWHERE, required(self.formula)
        with code.repeat() as done:
            best = interpret(
                self.formula,
                offer,
                lambda p: greatest(*p) if p else target,
                lambda p: least(*p) if p else END,
            )
            value = code.let(self.i.name, best)
            with code.when(value >= self.stop):
                code.leave(done)
            found: dict[Expr, Value] = {}
            for leaf, cursor in cursors.items():
                abreast = cursor.steady and (dense or leaf in parts)
                if not abreast:
                    cursor.seek(value)
                found[leaf] = (
                    TRUE
                    if abreast and leaf == self.formula
                    else code.let("found", cursor.holds(value))
                )
            places = {leaf: cursor.enter(value, found[leaf]) for leaf, cursor in cursors.items()}
            certain = dense or all(part in cursors and cursors[part].steady for part in parts)  # type: ignore[index]
            hit = (
                TRUE
                if certain
                else truth(
                    self.formula,
                    lambda leaf: (
                        found.get(leaf) if leaf in found else any_lane(flag(scope, leaf))
                    ),
                )
            )  # type: ignore[arg-type,return-value]
            with code.when(hit):
                sure = {
                    a: p._replace(present=TRUE) if a in needed else p for a, p in places.items()
                }
                self._enter(value, sure, self.body)  # type: ignore[arg-type]
            for leaf, cursor in cursors.items():
                cursor.advance(value, found[leaf])
            code.set(target, value + 1)
