"""Loops and branches, with the values that they carry."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rarefy.loops import values as v
from rarefy.loops.types import U64
from rarefy.mlir.native.emitter import Counting, Emitter
from rarefy.mlir.native.items import Item, parts, rebuilt, word


class Carried:
    """Variables for the values that regions yield. They take their shape from the first."""

    def __init__(self, e: Emitter, initial: Sequence[Item] | None = None) -> None:
        self._e = e
        self._like: Sequence[Item] | None = None
        self._variables: list[v.Var] = []
        self._declarations = e.code.at_start()
        if initial is not None:
            self.set(initial)

    def set(self, items: Sequence[Item]) -> None:
        code, given = self._e.code, [part for item in items for part in parts(item)]
        if self._like is None:
            self._like = items
            with self._declarations:
                self._variables = [code.variable("carried", v.const(p.type, 0)) for p in given]
        for variable, part in zip(self._variables, given, strict=True):
            code.set(variable, part)

    def get(self) -> list[Item]:
        given = iter([self._e.code.let("current", variable) for variable in self._variables])
        return [self._e.ownership.own(rebuilt(like, given)) for like in self._like or ()]


@contextmanager
def counted(
    e: Emitter, low: v.Value, high: v.Value, step: v.Value, copies: int = 1
) -> Iterator[v.Value]:
    """A loop whose step is positive."""
    code = e.code
    if v.is_const(step, 1):
        before = code.at_start()
        with code.loop("i", low, high, copies=copies) as i:
            counter = code.let("i", word(i))
            with e.round(Counting(counter, low, high, before)):
                yield counter
        return
    # The rounds are counted, since adding the step to the last counter could overflow.
    rounds = v.cast(high - low - 1, U64) / v.cast(step, U64) + 1
    with code.loop("k", 0, v.select(low < high, word(rounds), 0)) as k, e.round():
        yield code.let("i", low + word(k) * step)


@contextmanager
def nested(e: Emitter, bounds: Sequence[Sequence[v.Value]]) -> Iterator[list[v.Value]]:
    with ExitStack() as loops:
        yield [loops.enter_context(counted(e, low, high, step)) for low, high, step in bounds]


def first_of(
    e: Emitter, cases: Sequence[tuple[v.Value, Callable[[], Sequence[Item]]]]
) -> list[Item]:
    """The outcome of the first case whose condition holds, as one of them must."""
    results = Carried(e)
    with e.code.block("chosen") as end:
        for number in e.ownership.alternatives(len(cases)):
            condition, outcome = cases[number]
            with e.code.when(condition), e.sometimes():
                results.set(outcome())
                e.code.leave(end)
    return results.get()
