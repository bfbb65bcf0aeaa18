"""A route is one way to compute an assignment: a few nests, and what they cost together."""

from __future__ import annotations

from typing import NamedTuple

from rarefy.compiler.schedule.nests import Candidate

WIDE_BEAM, NARROW_BEAM = 24, 4  # for a plan's main nest, and for a first look at another
_STEP = 2000.0  # cycles to start one more kernel, so that small problems stay in one


class Stage(NamedTuple):
    candidate: Candidate
    reason: str = ""


class Route(NamedTuple):
    """Its last stage writes the target."""

    stages: tuple[Stage, ...] = ()

    @property
    def price(self) -> float:
        return sum(stage.candidate.price for stage in self.stages) + overhead(len(self.stages))

    def then(self, other: Route) -> Route:
        return Route(self.stages + other.stages)

    def because(self, reason: str) -> Route:
        return Route((*self.stages[:-1], self.stages[-1]._replace(reason=reason)))


def overhead(steps: int) -> float:
    return steps * _STEP


def cheapest(*routes: Route) -> Route:
    return min(routes, key=lambda route: route.price)
