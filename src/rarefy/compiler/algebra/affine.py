"""Subscripts: sums of scaled indices plus a constant."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Other = TypeVar("Other", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Affine(Generic[Key]):
    """`2*i + p - 1` is `Affine((("i", 2), ("p", 1)), -1)`. Build one with `of` or `sum`."""

    terms: tuple[tuple[Key, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(index: Other) -> Affine[Other]:
        return Affine(((index, 1),))

    @staticmethod
    def sum(terms: Iterable[tuple[Other, int]], constant: int = 0) -> Affine[Other]:
        """The normal form, in which equal subscripts compare equal: largest step first."""
        merged: dict[Other, int] = {}
        for index, coefficient in terms:
            merged[index] = merged.get(index, 0) + coefficient
        kept = [term for term in merged.items() if term[1]]
        return Affine(tuple(sorted(kept, key=lambda t: (-abs(t[1]), str(t[0])))), constant)

    @property
    def indices(self) -> tuple[Key, ...]:
        return tuple(index for index, _ in self.terms)

    @property
    def bare(self) -> Key | None:
        """The index, if the subscript is that index and nothing more."""
        if len(self.terms) == 1 and self.terms[0][1] == 1 and not self.constant:
            return self.terms[0][0]
        return None

    def coefficient(self, index: Key) -> int:
        return next((c for i, c in self.terms if i == index), 0)

    def substitute(self, replace: Callable[[Key], Affine[Other]]) -> Affine[Other]:
        total: Affine[Other] = Affine((), self.constant)
        for index, coefficient in self.terms:
            total += replace(index) * coefficient
        return total

    def __add__(self, other: Affine[Key] | int) -> Affine[Key]:
        if isinstance(other, int):
            return Affine(self.terms, self.constant + other)
        return Affine.sum(self.terms + other.terms, self.constant + other.constant)

    def __mul__(self, factor: int) -> Affine[Key]:
        return Affine.sum(((i, c * factor) for i, c in self.terms), self.constant * factor)

    def __str__(self) -> str:
        parts = [{1: f"{i}", -1: f"-{i}"}.get(c, f"{c}*{i}") for i, c in self.terms]
        if self.constant or not parts:
            parts.append(str(self.constant))
        return "+".join(parts).replace("+-", "-")
