"""Loops that run in order, and whose statements read what earlier ones have written.

Together they are one assignment, and become one native call. Each tensor that they write is a
*state*: its pattern is fixed before the loops start, and only its values change.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Assignment, Expr, Index
from rarefy.compiler.algebra.operators import Operator


@dataclass(frozen=True, slots=True)
class State:
    """It starts as a copy of `source`, which has the same levels, or else as zeros."""

    tensor: Access
    source: Access | None


@dataclass(frozen=True, slots=True)
class Store:
    """At each point of `indices` where `value` is present, set the target or combine with it.

    No point reads an element that another point writes, so they may go in any order.
    """

    target: Access
    indices: tuple[Index, ...]
    value: Expr
    combine: Operator | None


@dataclass(frozen=True, slots=True)
class Bounds:
    """An index runs upward from `start` for as long as `step` times it is below `stop`."""

    start: Affine[Index]
    stop: Affine[Index]
    step: int = 1


@dataclass(frozen=True, slots=True)
class Sweep:
    index: Index
    bounds: Bounds
    wanted: Expr  # where this is absent the body does nothing, so the loop may skip the point
    body: tuple[Part, ...]


Part: TypeAlias = Sweep | Store


@dataclass(frozen=True, eq=False)
class Recurrence(Expr):
    """The last contents of the first state. The other states are made along with it."""

    states: tuple[State, ...]
    body: tuple[Part, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        sources = (state.source for state in self.states if state.source)
        return *sources, *(part for s in stores(self.body) for part in (s.target, s.value))


def stores(parts: tuple[Part, ...]) -> Iterator[Store]:
    for part in parts:
        yield from stores(part.body) if isinstance(part, Sweep) else (part,)


def written(assignment: Assignment) -> list[Access]:
    """The tensors that the assignment makes."""
    target, body = assignment
    return [state.tensor for state in body.states] if isinstance(body, Recurrence) else [target]
