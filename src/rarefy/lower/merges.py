"""Loops that merge the coordinates of several levels."""

from __future__ import annotations

from rarefy.algebra.expr import Access, Expr
from rarefy.algebra.support import EVERYWHERE, Junction, interpret, required
from rarefy.loops.values import FALSE, TRUE, Value, any_lane, greatest, index, least, select
from rarefy.lower.cursors import END, Interval, Walk
from rarefy.lower.loop import Body, Loop, flag, truth


def paired(loop: Loop, accesses: list[Access], body: Body) -> None:
    """A union of two, in an innermost loop: both while they last, then the rest of the longer."""
    code, spans = loop.code, [loop.span(access) for access in accesses]
    cursors = [code.variable("p", span.start) for span in spans]
    both = (cursors[0] < spans[0].stop) & (cursors[1] < spans[1].stop)

    def key(n: int) -> Value:
        return code.let("key", index(loop.coordinates(accesses[n])[cursors[n]]))

    def visit(value: Value, *found: Value) -> None:
        first, second = (
            loop.at(a, code.let("p", p), f)
            for a, p, f in zip(accesses, cursors, found, strict=True)
        )
        body(loop.enter(value, first | second))
        for cursor, there in zip(cursors, found, strict=True):
            code.set(cursor, cursor + index(there))

    # Segments as long as the last pair suggest a regular pattern, on which branches predict well.
    lengths = code.let(
        "lengths", (spans[0].stop - spans[0].start << 16) + spans[1].stop - spans[1].start
    )
    with loop.phase.prologue:
        previous = code.variable("previous", 0)
    regular, irregular = code.branches(lengths.eq(previous))
    with regular, code.repeat(both):
        a, b = key(0), key(1)
        equal, unequal = code.branches(a.eq(b))
        with equal:
            visit(a, TRUE, TRUE)
        with unequal:
            left, right = code.branches(a < b)
            with left:
                visit(a, TRUE, FALSE)
            with right:
                visit(b, FALSE, TRUE)
    with irregular, code.repeat(both):
        a, b = key(0), key(1)
        visit(
            code.let(loop.i.name, least(a, b)), code.let("found", a <= b), code.let("found", b <= a)
        )
    code.set(previous, lengths)
    for n, found in enumerate([(TRUE, FALSE), (FALSE, TRUE)]):
        with code.repeat(cursors[n] < spans[n].stop):
            visit(key(n), *found)


def merged(loop: Loop, body: Body) -> None:
    """Any formula: "and" seeks to the largest offer, and "or" takes the smallest."""
    phase, code, scope, formula = loop.phase, loop.code, loop.scope, loop.formula
    cursors: dict[Access, Walk | Interval] = {
        a: Interval(phase, scope, a, loop.i) for a in loop.padded
    }
    for access in loop.sparse:
        cursors[access] = Walk(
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
