"""Draws programs at sizes that cross this machine's own thresholds, and forces no rule."""

import math
import random
from dataclasses import replace

from fuzzing.indexed import IndexingDrawer, draw_indexed
from fuzzing.motifs import draw_motif
from fuzzing.programs import Drawer, Unsuitable, draw_case
from rarefy.runtime import host

SIDES = [
    (2100, 2100, 1),
    (700, 600, 8),
    (400, 400, 3),
    (300, 300, 16),
    (130, 150, 70),
    (20_000, 40, 4),
    (70_000, 17, 2),
]
MOST_POINTS = 9_000_000  # NumPy visits them all


class LargeDrawer(Drawer):
    large, longest_side, largest_operand = True, 150_000, 5_000_000

    def __init__(self, rng, plain):
        super().__init__(rng, plain)
        sides = rng.choice(SIDES)
        self.extents |= zip(
            "ijk", rng.sample(sides, 3) if rng.random() < 0.4 else sides, strict=True
        )

    def grid(self, index):
        if math.prod(self.extents[used] for used in self.used | {index}) > MOST_POINTS:
            raise Unsuitable
        return super().grid(index)


class LargeIndexingDrawer(LargeDrawer, IndexingDrawer):
    pass


def draw_large(seed):
    rng = random.Random(f"large {seed}")
    if (draw := rng.random()) < 0.3:
        case = draw_motif(seed, large=True)
    elif draw < 0.55:
        case = draw_indexed(seed, LargeIndexingDrawer, LargeDrawer)
    else:
        case = draw_case(seed, LargeDrawer)
    return replace(case, target=host.target(case.options["threads"]), forced=frozenset())
