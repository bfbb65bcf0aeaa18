"""Distinct random places, in memory that follows their number and not the shape."""

from __future__ import annotations

import math

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.formats.storage import index_type

_SHUFFLED_FROM, _SHUFFLED_SHARE = 10_000, 20  # past both, `Generator.choice` lists every place


def random_coords(generator: np.random.Generator, shape: tuple[int, ...], count: int) -> Array:
    """`count` distinct places in row-major order, with a row for each dimension."""
    size = math.prod(shape)
    coords = np.zeros((len(shape), count if size < 2**63 else 0), index_type(max(shape, default=0)))
    while (missing := count - coords.shape[1]) > 0:  # too many places to number them
        drawn = [generator.integers(side, size=missing) for side in shape]
        coords = np.unique(np.hstack([coords, drawn]), axis=1)
    if count and size < 2**63:
        flat = _distinct(generator, size, count)
        flat.sort()
        for dim in reversed(range(len(shape))):
            np.divmod(flat, np.int64(shape[dim]), out=(flat, coords[dim]), casting="unsafe")
    return coords


def _distinct(generator: np.random.Generator, size: int, count: int) -> Array:
    """What `choice` draws without replacement, so that a seed's tensor does not depend on the way.

    For a large share it runs `count` steps of a Fisher-Yates shuffle on the list of all numbers:
    step n swaps the element at `size - 1 - n` with a random one at or below it. The numbers that
    it takes are those that it ever draws, and those of the tail that it does not swap out.
    """
    if size <= _SHUFFLED_FROM or not size // _SHUFFLED_SHARE < count < size // 4:
        return generator.choice(size, count, replace=False, shuffle=False)
    kept, dtype = size - count, index_type(size + 1)
    drawn = generator.integers(np.arange(size, kept, -1)).astype(dtype)
    # For each place, the last step that drew it. A step that draws its own place moves nothing.
    steps = np.flatnonzero(drawn != np.arange(size - 1, kept - 1, -1, dtype=dtype)).astype(dtype)
    steps = steps[np.argsort(drawn[steps], kind="stable")]
    places = drawn[steps]
    last = np.append(places[1:] != places[:-1], True)
    steps, places = steps[last], places[last]
    head = places.searchsorted(kept)
    # The number that a step swaps out is its own, or the one that an earlier step left there.
    earlier = np.arange(count, dtype=dtype)
    earlier[size - 1 - places[head:]] = steps[head:]
    swapped_out = steps[:head]
    while not np.array_equal(before := earlier[swapped_out], swapped_out):
        swapped_out = before
    stays = np.ones(count, bool)
    stays[swapped_out] = False
    return np.concatenate([places[:head], size - 1 - np.flatnonzero(stays).astype(dtype)])
