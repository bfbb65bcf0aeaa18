"""A set of sites, and the neighbour lists that windows make of it. Each is worked out once."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.compiler.notation.stages import Shape
from rarefy.nn._windows import Side
from rarefy.torch._pairs import Mutual, Pairs

Found = TypeVar("Found")
Sides = tuple[Side, ...]


class Sites:
    """Sorted and unique coordinates, with a row for the batch and one for each spatial side."""

    def __init__(self, coords: Array, shape: Shape) -> None:
        self.coords, self.shape = coords, shape
        self._known: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return int(self.coords.shape[1])

    def remembered(self, key: Hashable, find: Callable[[], Found]) -> Found:
        if key not in self._known:
            self._known[key] = find()
        return self._known[key]  # type: ignore[no-any-return]

    def neighbours(self, sides: Sides) -> Pairs:
        """From each site to those in the window that is centred on it."""
        return self.remembered(("neighbours", sides), lambda: _neighbours(self, sides))

    def windowed(self, sides: Sides, shape: Shape) -> tuple[Sites, Pairs]:
        """The windows of a result of this shape that hold a site, and the sites that each holds."""
        key = "windowed", sides, shape
        return self.remembered(key, lambda: _reached(self, sides, shape, _windows_over))

    def spread(self, sides: Sides, shape: Shape) -> tuple[Sites, Pairs]:
        """The sites that a transposed window reaches, and from where."""
        key = "spread", sides, shape
        return self.remembered(key, lambda: _reached(self, sides, shape, _taps_from))

    def spread_onto(self, targets: Sites, sides: Sides) -> Pairs:
        """The pairs of a transposed window that end at `targets`."""
        coarse, pairs = targets.windowed(sides, self.shape)
        if coarse is self:  # as when a U-Net goes back up
            return pairs.reversed
        places, found = _search(keys(self.coords, self.shape), keys(coarse.coords, self.shape))
        taps, outputs, inputs = (column[found[pairs.lists[1]]] for column in pairs.lists)
        return Pairs(taps, inputs, places[outputs], len(targets), len(self))


def keys(coords: Sequence[Array] | Array, shape: Sequence[int]) -> Array:
    """One number for each site, in the same order. Past 64 bits they are Python's integers."""
    found = coords[0].astype(np.int64 if math.prod(shape) < 2**62 else object)
    for row, side in zip(coords[1:], shape[1:], strict=True):
        found *= side
        found += row
    return found


def distinct(coords: Array, shape: Shape) -> tuple[Sites, Array | None]:
    """The sites, and the place of each given one among them, or None if they are as given."""
    numbers = keys(coords, shape)
    if (numbers[:-1] < numbers[1:]).all():
        return Sites(coords, shape), None
    _, first, places = np.unique(numbers, return_index=True, return_inverse=True)
    return Sites(coords.take(first, 1), shape), places


def _search(known: Array, wanted: Array) -> tuple[Array, Array]:
    places = np.searchsorted(known, wanted)
    return places, np.append(known, -1)[places] == wanted


def _neighbours(sites: Sites, sides: Sides) -> Pairs:
    # With room for the padding after each side, a tap adds one number to every key.
    shape = sites.shape[0], *(side.length + side.padding for side in sides)
    known, count = keys(sites.coords, shape), math.prod(side.window for side in sides)
    ended, everyone = np.append(known, -1), np.arange(len(sites))
    steps = [
        range(-side.padding * size, side.padding * size + 1, side.dilation * size)
        for dim, side in enumerate(sides)
        for size in [math.prod(shape[dim + 2 :])]
    ]
    offsets = list(map(sum, itertools.product(*steps)))
    # An even window with an even dilation is centred between its taps.
    lists = {count // 2: (everyone, everyone)} if count % 2 else {}
    last, places, found = 0, everyone, np.ones(len(sites), bool)
    # The first half of the window mirrors the second.
    for tap in range((count + 1) // 2, count):
        wanted = known + offsets[tap]
        places = places + found if offsets[tap] == last + 1 else np.searchsorted(known, wanted)
        last, found = offsets[tap], ended[places] == wanted
        outputs = np.flatnonzero(found)
        lists[tap] = outputs, places[outputs]
        lists[count - 1 - tap] = lists[tap][::-1]
    outputs, inputs = map(np.concatenate, zip(*lists.values(), strict=True))
    taps = np.repeat(list(lists), [len(own) for own, _ in lists.values()])
    return Mutual(taps, outputs, inputs, len(sites), len(sites))


def _reached(
    sites: Sites, sides: Sides, shape: Shape, along: Callable[[Array, Side], tuple[Array, Array]]
) -> tuple[Sites, Pairs]:
    """`along` gives the coordinates that each site may reach on one side, and by which taps."""
    inputs, taps, rows = np.arange(len(sites)), np.zeros(len(sites), np.int64), [sites.coords[0]]
    for side, row, length in zip(sides, sites.coords[1:], shape[1:], strict=True):
        outputs, own = along(row[inputs, None], side)
        kept = np.flatnonzero(
            (outputs >= 0) & (outputs < length) & (own >= 0) & (own < side.window)
        )
        origins = kept // outputs.shape[1]
        inputs, taps = inputs[origins], taps[origins] * side.window + own.ravel()[kept]
        rows = [*(earlier[origins] for earlier in rows), outputs.ravel()[kept]]
    reached, places = distinct(np.array(rows), shape)
    outputs = np.arange(len(inputs)) if places is None else places
    return reached, Pairs(taps, outputs, inputs, len(reached), len(sites))


def _windows_over(coordinates: Array, side: Side) -> tuple[Array, Array]:
    """Solves stride * output + dilation * tap == coordinate + padding, by the shorter list."""
    padded, overlaps = coordinates + side.padding, -(-side.reach // side.stride)
    if overlaps <= side.window:
        outputs = padded // side.stride - np.arange(overlaps)
        taps = (padded - outputs * side.stride) // side.dilation
    else:
        taps = np.arange(side.window)
        outputs = (padded - taps * side.dilation) // side.stride
    return outputs, np.where(outputs * side.stride + taps * side.dilation == padded, taps, -1)


def _taps_from(coordinates: Array, side: Side) -> tuple[Array, Array]:
    taps = np.arange(side.window)
    outputs = coordinates * side.stride + taps * side.dilation - side.padding
    return outputs, np.broadcast_to(taps, outputs.shape)
