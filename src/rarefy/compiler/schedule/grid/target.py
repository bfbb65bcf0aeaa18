"""Every number that the planner weighs for a GPU. A process with none never loads it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from rarefy.compiler.target import Target


@dataclass(frozen=True)
class GridTarget(Target):
    """A GPU. The search sees a warp as one wide vector, and a sort behind each transpose."""

    threads: int = 1 << 18  # that are resident at once
    most_speedup: float = 4  # as the grid, and not the order, decides how the work is shared
    vector_bytes: int = 128
    tile_registers: int = 4
    copy: float = 60
    flag: float = 100
    record: float = 60
    bucket: float = math.inf  # entries that come out of order are always sorted
    step: float = 20_000
    copy_work: float = 0  # terms are never added straight into an operand

    load_bytes: int = 16  # that one thread can fetch at once, from an aligned address
    sector_bytes: int = 32  # the least that memory delivers
    lane_trips: float = 2  # that repay a lane's part in combining a fold's totals
    rounds: int = 4  # trips whose loads are in flight together
    long_trips: int = 16  # for each lane, past which a row is given whole warps
    part_trips: int = 8  # for each lane, that repay one more part of a fold
    long_fold: int = 1024  # trips past which a fold with few results is a step of its own
    few_owners: int = 1 << 12  # threads below which a scatter is faster by atomic updates
    serial_work: float = 2000  # that one thread does in the time of a launch
    most_idle: int = 1 << 24  # teams that may be started only to find nothing to do
    most_ranges: int = 1 << 22

    def shared(self, threads: float) -> float:
        return 1
