"""A route is one way to compute an assignment: a few nests, and what they cost together."""

from __future__ import annotations

from typing import NamedTuple

from rarefy.compiler.schedule.nests import Candidate

WIDE_BEAM, NARROW_BEAM = 24, 4  # for a plan's main nest, and for a first look at another


class Route(NamedTuple):
    """Its last step writes the target."""

    steps: tuple[Candidate, ...] = ()

    @property
    def price(self) -> float:
        return sum(step.price for step in self.steps)

    def then(self, other: Route) -> Route:
        return Route(self.steps + other.steps)

    def because(self, reason: str) -> Route:
        return Route((*self.steps[:-1], self.steps[-1]._replace(reason=reason)))


def cheapest(*routes: Route) -> Route:
    return min(routes, key=lambda route: route.price)
