"""Loops that merge the coordinates of several levels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rarefy.compiler.algebra.expr import Access, Expr
from rarefy.compiler.algebra.support import EVERYWHERE, Junction, interpret, required
from rarefy.compiler.lower.cursors import END, Cursor, Interval
from rarefy.compiler.lower.loop import Body, LoopWriter, flag, truth
from rarefy.compiler.schedule.tree import Paced
from rarefy.loops.values import (
    FALSE,
    TRUE,
    Value,
    any_lane,
    greatest,
    index,
    least,
    select,
)

_SHORT = 32  # entries


class _Pair:
    """Two cursors on levels with plain subscripts, in an innermost loop."""

    def __init__(self, loop: LoopWriter, accesses: Sequence[Access], body: Body) -> None:
        self.loop, self.accesses, self.body = loop, accesses, body
        self.spans = [loop.span(access) for access in accesses]
        self.lengths = [loop.code.let("length", stop - start) for start, stop in self.spans]
        self.cursors = [loop.code.variable("p", span.start) for span in self.spans]
        self.both = self.alive(0) & self.alive(1)

    def alive(self, n: int) -> Value:
        return self.cursors[n] < self.spans[n].stop

    def key(self, n: int) -> Value:
        return self.loop.code.let(
            "key", index(self.loop.coordinates(self.accesses[n])[self.cursors[n]])
        )

    def visit(self, value: Value, *found: Value) -> None:
        loop = self.loop
        first, second = map(
            loop.at, self.accesses, (loop.code.let("p", p) for p in self.cursors), found
        )
        self.body(loop.enter(value, first | second))

    def advance(self, *found: Value) -> None:
        for cursor, there in zip(self.cursors, found, strict=True):
            self.loop.code.set(cursor, cursor + index(there))

    def regular(self) -> Value:
        """Segments as long as the last pair suggest a pattern on which branches predict well."""
        code = self.loop.code
        with self.loop.phase.prologue:
            previous = code.variable("previous", 0)
        lengths = code.let("lengths", (self.lengths[0] << 16) + self.lengths[1])
        regular = code.let("regular", lengths.eq(previous))
        code.set(previous, lengths)
        return regular

    def by_branches(self) -> None:
        code = self.loop.code
        with code.repeat(self.both):
            a, b = self.key(0), self.key(1)
            equal, unequal = code.branches(a.eq(b))
            with equal:
                self.visit(a, TRUE, TRUE)
                self.advance(TRUE, TRUE)
            with unequal:
                cases = (a, TRUE, FALSE), (b, FALSE, TRUE)
                for arm, (value, *found) in zip(code.branches(a < b), cases, strict=True):
                    with arm:
                        self.visit(value, *found)
                        self.advance(*found)


def united(loop: LoopWriter, accesses: Sequence[Access], body: Body) -> None:
    """Both levels while they last, and then the rest of the longer."""
    code, pair = loop.code, _Pair(loop, accesses, body)
    regular, irregular = code.branches(pair.regular())
    with regular:
        pair.by_branches()
    with irregular, code.repeat(pair.both):
        a, b = pair.key(0), pair.key(1)
        found = [code.let("found", a <= b), code.let("found", b <= a)]
        pair.visit(code.let(loop.i.name, least(a, b)), *found)
        pair.advance(*found)
    for n, found in enumerate([[TRUE, FALSE], [FALSE, TRUE]]):
        with code.repeat(pair.alive(n)):
            pair.visit(pair.key(n), *found)
            pair.advance(*found)


def lopsided(find: Paced, longer: Value, shorter: Value) -> Value:
    """True where galloping through the longer segment pays. Short ones never count."""
    return longer > shorter * find.lopsided + _SHORT


def intersected(loop: LoopWriter, find: Paced, body: Body) -> None:
    """Step by step, unless one level is so much longer that galloping through it pays."""
    code, pair = loop.code, _Pair(loop, find.levels, body)
    uneven, alike = code.branches(lopsided(find, greatest(*pair.lengths), least(*pair.lengths)))
    with uneven:
        merged(loop, body)
    with alike, code.repeat(pair.both):
        a, b = pair.key(0), pair.key(1)
        match, miss = code.branches(a.eq(b))
        with match:
            pair.visit(a, TRUE, TRUE)
            pair.advance(TRUE, TRUE)
        with miss:
            pair.advance(a < b, b < a)


def stepped(loop: LoopWriter, find: Paced, body: Body) -> None:
    """Any formula, through every coordinate of every level: no seeks, so few branches."""
    phase, code = loop.phase, loop.code
    cursors = {access: Cursor(phase, loop.scope, access, loop.i, None) for access in find.levels}

    def holds(flags: Mapping[Access, Value]) -> Value:
        return truth(
            loop.formula,
            lambda leaf: flags[leaf] if isinstance(leaf, Access) and leaf in flags else TRUE,
        )

    lengths = [cursor.span.stop - cursor.span.start for cursor in cursors.values()]
    uneven, alike = code.branches(lopsided(find, greatest(*lengths), least(*lengths)))
    with uneven:
        merged(loop, body)
    with alike, code.repeat(holds({access: cursor.alive() for access, cursor in cursors.items()})):
        value = code.let(loop.i.name, least(*(cursor.key for cursor in cursors.values())))
        found = {a: code.let("found", cursor.key.eq(value)) for a, cursor in cursors.items()}
        places = {a: cursor.enter(value, found[a]) for a, cursor in cursors.items()}
        with code.when(holds(found)):
            body(loop.enter(value, places))
        for access, cursor in cursors.items():
            cursor.advance(value, found[access])


def merged(loop: LoopWriter, body: Body) -> None:
    """Any formula: "and" seeks to the largest offer, and "or" takes the smallest."""
    phase, code, scope, formula = loop.phase, loop.code, loop.scope, loop.formula
    cursors: dict[Access, Cursor | Interval] = {
        a: Interval(phase, scope, a, loop.i) for a in loop.padded
    }
    for access in loop.loop.find.levels:
        cursors[access] = Cursor(
            phase, scope, access, loop.i, None if loop.covered(access) else loop.start
        )
    target, found = code.variable("next", loop.start), dict[Expr, Value]()

    def offer(leaf: Expr) -> Value:
        if isinstance(leaf, Access) and leaf in cursors:
            return cursors[leaf].head(target)
        return select(any_lane(flag(scope, leaf)), target, END)

    # A cursor that the formula does not name, or that sits under an "and", can fall behind.
    options = formula.parts if isinstance(formula, Junction) and not formula.every else (formula,)
    abreast = {
        a for a, c in cursors.items() if c.steady and (formula == EVERYWHERE or a in options)
    }
    with code.repeat() as done:
        best = interpret(
            formula,
            offer,
            lambda p: greatest(*p) if p else target,
            lambda p: least(*p) if p else END,
        )
        value = code.let(loop.i.name, best)
        with code.when(value >= loop.stop):
            code.leave(done)
        for access, cursor in cursors.items():
            if access not in abreast:
                cursor.seek(value)
            alone = access in abreast and access == formula
            found[access] = TRUE if alone else code.let("found", cursor.holds(value))
        places = {access: cursor.enter(value, found[access]) for access, cursor in cursors.items()}
        hit = truth(
            formula, lambda leaf: found[leaf] if leaf in found else any_lane(flag(scope, leaf))
        )
        with code.when(TRUE if abreast.issuperset(options) else hit):
            sure = {
                a: p._replace(present=TRUE) for a, p in places.items() if a in required(formula)
            }
            body(loop.enter(value, places | sure))
        for access, cursor in cursors.items():
            cursor.advance(value, found[access])
        code.set(target, value + 1)
