"""Integers that remember how they were computed, so that one elaboration serves many shapes.

Elaboration runs on these in place of the sides, sizes and offsets of a call. Each comparison that
it makes becomes a condition. For any other call that meets the conditions it would have done just
the same, so the formulas give that call's extents and nothing else need be done again.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

# Slots hold a call's integers, and then the result of each operation.
Terms: TypeAlias = tuple[tuple[int, int], ...]  # slots, each with its coefficient
_OPERATIONS = {"*": operator.mul, "//": operator.floordiv}


class Formulas(NamedTuple):
    operations: tuple[tuple[str, Any, int], ...]  # two slots, or for "+" terms and a constant
    ranges: tuple[tuple[int, float, float], ...]  # that slots must lie in
    excluded: tuple[tuple[int, int], ...]  # values that slots must not have

    def evaluate(self, inputs: Sequence[int]) -> list[int] | None:
        """Every slot's value, or None if these inputs break a condition."""
        values = list(inputs)
        for name, first, second in self.operations:
            if name == "+":
                for slot, coefficient in first:
                    second += values[slot] * coefficient
                values.append(second)
            elif name == "//" and not values[second]:
                return None
            else:
                values.append(_OPERATIONS[name](values[first], values[second]))
        for slot, least, most in self.ranges:
            if not least <= values[slot] <= most:
                return None
        for slot, value in self.excluded:
            if values[slot] == value:
                return None
        return values


class Trace:
    def __init__(self, inputs: Sequence[int]) -> None:
        self.values = list(inputs)
        self.inputs = [Symbolic(self, ((slot, 1),), 0) for slot in range(len(inputs))]
        self._operations: dict[tuple[str, Any, int], int] = {}
        self._ranges: dict[Terms, tuple[float, float]] = {}
        self._excluded: dict[tuple[Terms, int], None] = {}
        self._known: dict[int, Any] = {}  # slots that an equality has made redundant

    def slot(self, number: Symbolic | int) -> int:
        """Numbers that are known to be equal get the same."""
        number = self._simplified(number)
        if isinstance(number, Symbolic):
            return self._sum(number.terms, number.constant)
        return self._sum((), int(number))

    def formulas(self) -> Formulas:
        ranges = tuple((self._sum(terms, 0), *ends) for terms, ends in self._ranges.items())
        excluded = tuple((self._sum(terms, 0), value) for terms, value in self._excluded)
        return Formulas(tuple(self._operations), ranges, excluded)

    def sum(self, terms: Iterable[tuple[int, int]], constant: int) -> Any:
        """A plain integer, if no slot is left in it."""
        merged: dict[int, int] = {}
        for slot, coefficient in terms:
            merged[slot] = merged.get(slot, 0) + coefficient
        kept = tuple(sorted(term for term in merged.items() if term[1]))
        return Symbolic(self, kept, constant) if kept else constant

    def apply(self, name: str, first: Symbolic | int, second: Symbolic | int) -> Symbolic:
        a, b = self.slot(first), self.slot(second)
        value = _OPERATIONS[name](self.values[a], self.values[b])
        return Symbolic(self, ((self._slot((name, a, b), value), 1),), 0)

    def is_negative(self, number: Symbolic | int) -> bool:
        number = self._simplified(number)
        if not isinstance(number, Symbolic):
            return number < 0
        self._bound(number, *((-math.inf, -1) if number.value < 0 else (0, math.inf)))
        return number.value < 0

    def is_zero(self, number: Symbolic | int) -> bool:
        number = self._simplified(number)
        if not isinstance(number, Symbolic):
            return not number
        if number.value:
            self._excluded[number.terms, -number.constant] = None
            return False
        self._bound(number, 0, 0)
        *rest, (slot, sign) = number.terms
        if abs(sign) == 1:
            self._known[slot] = self.sum(rest, number.constant) * -sign
        return True

    def _simplified(self, number: Symbolic | int) -> Symbolic | int:
        for slot, coefficient in number.terms if isinstance(number, Symbolic) else ():
            if slot in self._known:
                change = self._known[slot] - Symbolic(self, ((slot, 1),), 0)
                return self._simplified(number + change * coefficient)
        return number

    def _bound(self, number: Symbolic, least: float, most: float) -> None:
        low, high = self._ranges.get(number.terms, (-math.inf, math.inf))
        ends = max(low, least - number.constant), min(high, most - number.constant)
        self._ranges[number.terms] = ends

    def _sum(self, terms: Terms, constant: int) -> int:
        if len(terms) == 1 and terms[0][1] == 1 and not constant:
            return terms[0][0]
        return self._slot(("+", terms, constant), Symbolic(self, terms, constant).value)

    def _slot(self, operation: tuple[str, Any, int], value: int) -> int:
        if operation not in self._operations:
            self._operations[operation] = len(self.values)
            self.values.append(value)
        return self._operations[operation]


class Symbolic:
    """Any use but arithmetic and comparison, such as `int` or `hash`, pins it to its value."""

    __slots__ = ("constant", "terms", "trace")

    def __init__(self, trace: Trace, terms: Terms, constant: int) -> None:
        self.trace, self.terms, self.constant = trace, terms, constant

    @property
    def value(self) -> int:
        return sum(self.trace.values[slot] * step for slot, step in self.terms) + self.constant

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Symbolic):
            return self.trace.sum(self.terms + other.terms, self.constant + other.constant)
        return self.trace.sum(self.terms, self.constant + operator.index(other))

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Symbolic):
            return self.trace.apply("*", self, other)
        factor = operator.index(other)
        return self.trace.sum(((s, c * factor) for s, c in self.terms), self.constant * factor)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, other: Any) -> Any:
        return self if type(other) is int and other == 1 else self.trace.apply("//", self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return self.trace.apply("//", other, self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __lt__(self, other: Any) -> bool:
        return self.trace.is_negative(self - other)

    def __gt__(self, other: Any) -> bool:
        return self.trace.is_negative(other - self)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic | int) and self.trace.is_zero(self - other)

    def __bool__(self) -> bool:
        return not self.trace.is_zero(self)

    def __index__(self) -> int:
        self.trace.is_zero(self - (value := self.value))
        return value

    def __hash__(self) -> int:
        return hash(operator.index(self))

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)  # for a message, which ends the trace

    def __repr__(self) -> str:
        return repr(self.value)
