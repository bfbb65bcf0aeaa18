"""How a tree's loops are shared among the threads of a GPU.

The outer loops are the *grid*: each combination of their trips goes to one *team*, which is a
warp or a power-of-two part of one. An inner loop may deal its trips out to the team's lanes, by
some of the bits of the lane's number. For `Y[i,k] = A[i,j] * X[j,k]` and a long row:

    i  count, a trip for each team
      k  count, a trip for each team, over 2 lanes (bit 0), 4 at a time
        sum
          j  walk A[i,j], over 16 lanes (bits 1 to 4)
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.schedule.tree import Loop, Nest, Vector

WARP = 32


class Share(Enum):
    """What a loop leaves to other teams."""

    NOTHING = ""
    TRIPS = "a trip for each team"
    ENTRIES = "an entry for each team"
    PARTS = "in parts that are combined afterward"


@dataclass(frozen=True, slots=True)
class Spread(Vector):
    """Trips are dealt out to `ways` threads, each of which takes `lanes` adjacent ones at once."""

    ways: int = 1
    stride: int = 1  # between the numbers of those threads
    rounds: int = 1  # that are written out together
    share: Share = Share.NOTHING
    source: Access | None = None  # whose entries the teams take, level by level

    @property
    def bits(self) -> int:
        """Those of a lane's number that choose its trips."""
        return (self.ways - 1) * self.stride


def spread_of(loop: Loop) -> Spread:
    return loop.run if isinstance(loop.run, Spread) else Spread(1)


class Tier(NamedTuple):
    """If the tree's first loop is split, each team takes one range of it."""

    nest: Nest
    team: int  # threads


class LongRows(NamedTuple):
    """The rows of `access` that have more than `length` entries get a tree of their own."""

    access: Access
    length: int
    tier: Tier


class Grid(NamedTuple):
    tier: Tier
    long: LongRows | None = None
    atomic: bool = False  # several teams may combine into one element
    parted: bool = False  # each of the step's chunks gives a part of every element's fold
    wide: bool = False  # positions take 64 bits
    unsorted: int = 0  # the first levels of an assembled result, by which its list must be sorted


class GridStep(NamedTuple):
    grid: Grid
    chunks: int = 1  # ranges of the first loop, or parts of the fold
    reason: str = ""

    @property
    def nest(self) -> Nest:
        return self.grid.tier.nest
