"""Affine maps. Dimensions are numbered, so that maps compare equal whatever their names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rarefy.base.errors import InvalidError
from rarefy.base.limits import SIDE
from rarefy.compiler.algebra.affine import Affine
from rarefy.mlir.source import require


@dataclass(frozen=True, slots=True)
class Part:
    """A dimension, or its `floordiv`, `ceildiv` or `mod` by a constant."""

    dimension: int | str
    operator: str = ""
    divisor: int = 1

    def of(self, coordinate: int) -> int:
        if self.operator == "mod":
            return coordinate % self.divisor
        rounding = self.divisor - 1 if self.operator == "ceildiv" else 0
        return (coordinate + rounding) // self.divisor

    def __str__(self) -> str:
        return f"d{self.dimension}" + (f" {self.operator} {self.divisor}" if self.operator else "")


Expression: TypeAlias = Affine[Part]


@dataclass(frozen=True, slots=True)
class AffineMap:
    dimensions: int
    symbols: int
    results: tuple[Expression, ...]

    def subscripts(self) -> tuple[Affine[int], ...]:
        """The results as sums of loops, which is all that a kernel may index with."""
        require(not self.symbols, "an indexing map cannot have symbols")
        parts = [part for result in self.results for part in result.indices]
        require(not any(p.operator for p in parts), "an indexing map cannot divide")
        return tuple(r.substitute(lambda p: Affine.of(int(p.dimension))) for r in self.results)


def times(left: Expression, right: Expression) -> Expression:
    require(not (left.terms and right.terms), "a product in an affine map needs a constant")
    product = left * right.constant if left.terms else right * left.constant
    numbers = [product.constant, *(coefficient for _, coefficient in product.terms)]
    require(all(abs(n) <= SIDE for n in numbers), "a constant in an affine map is too large")
    return product


def divided(left: Expression, operator: str, right: Expression) -> Expression:
    require(not right.terms and right.constant > 0, f"{operator} needs a positive constant")
    if left.bare is None or left.bare.operator:
        raise InvalidError(f"{operator} is supported on a single dimension only")
    return Affine.of(Part(left.bare.dimension, operator, right.constant))


def numbered(expression: Expression, names: Sequence[str]) -> Expression:
    def number(part: Part) -> Expression:
        require(part.dimension in names, f"the map does not declare {part.dimension}")
        return Affine.of(Part(names.index(str(part.dimension)), part.operator, part.divisor))

    require(len(set(names)) == len(names), "the map declares a name twice")
    return expression.substitute(number)
