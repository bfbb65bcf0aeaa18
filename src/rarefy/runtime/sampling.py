"""Looks at a few of a large operand's entries. Which ones depends only on how many there are."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.compiler.cells import STENCIL, Segments
from rarefy.formats.levels import sparse_depth
from rarefy.formats.storage import Storage

SAMPLED_FROM = 1 << 12  # entries, for a long sum
_MEASURED_FROM = 1 << 14  # for the lengths of segments
_LEAST_PAIRS = 16  # fewer would be chance, and like operands would not share a plan
_REGULAR = 0.7  # the share of segments that are as long as the one before
_SPACING, _HEAVY = 512, 6  # a coordinate that is met this often in every so many entries is heavy


@lru_cache(maxsize=32)
def _fractions(count: int) -> Array:
    """Evenly spread, but with no period."""
    return np.sort(np.arange(1, count + 1) * 0.6180339887 % 1)


def is_stencil(storage: Storage) -> bool:
    """True for a matrix with many short rows, mostly of one length. It takes a few microseconds."""
    if len(storage.values) <= _MEASURED_FROM or len(storage.levels) != 2:
        return False
    positions = storage.levels[1].positions
    if positions is None or not len(positions) <= len(storage.values) <= STENCIL * len(positions):
        return False
    step = len(positions) // 32 | 1
    before, at, after = (positions[n : len(positions) - 2 + n : step] for n in range(3))
    return bool(np.count_nonzero(after - at == at - before) >= _REGULAR * len(at))


def heaviest(storage: Storage) -> tuple[Segments, ...]:
    """For each level, whether thousands of entries share one of its coordinates."""
    levels, counts = storage.format.levels, storage.counts()
    depth = sparse_depth(levels)
    if not depth or counts[depth - 1] <= SAMPLED_FROM:
        return ()
    sample = _fractions(1 << max(counts[depth - 1] // _SPACING, 16).bit_length())
    at, found = (sample * counts[depth - 1]).astype(np.int64), [Segments()] * len(levels)
    for n in reversed(range(depth)):
        (positions, coordinates), kind = storage.levels[n], levels[n].kind
        each = kind.fanout or levels[n].size(storage.shape)
        met = (at % each if n else at) if coordinates is None else coordinates[at]
        met = np.sort(met) if n or storage.raw else met
        found[n] = Segments(
            heaviest=_SPACING * _HEAVY * bool((met[_HEAVY:] == met[:-_HEAVY]).any())
        )
        if positions is None:
            at = at // each
        else:
            ends = positions.searchsorted(at.astype(positions.dtype), "right") - 1
            at = ends // (kind.positions_length(2) - kind.positions_length(1))
    return tuple(found)


def segments(storage: Storage, heavy: tuple[Segments, ...]) -> tuple[Segments, ...]:
    """One for each level, or none if the tensor is not worth a sample."""
    if storage.raw:
        return heavy
    found = (_segments(storage, depth) for depth in range(len(heavy)))
    return tuple(ours._replace(heaviest=h.heaviest) for ours, h in zip(found, heavy, strict=True))


def _segments(storage: Storage, depth: int) -> Segments:
    (positions, coordinates), first = storage.levels[depth], storage.levels[0].coordinates
    if not depth or coordinates is None:
        return Segments()
    # Even a small matrix's columns matter: they may be just the ones that a large one has often.
    crossing = _crossing(coordinates) if len(storage.levels) == 2 else 0
    if len(coordinates) <= _MEASURED_FROM:
        return Segments(crossing=crossing)
    sample, regular = _fractions(64) * len(coordinates), False
    if positions is not None:
        ends = positions.searchsorted(sample.astype(positions.dtype), "right")
        starts = positions[ends - 1]
        lengths = positions[ends] - starts
        alike = np.count_nonzero(lengths == starts - positions[ends - 2])
        regular = bool(alike >= _REGULAR * len(sample))
    elif depth == 1 and first is not None and storage.format.levels[1].kind.continues:
        rows = first[sample.astype(int)]
        lengths = first.searchsorted(rows, "right") - first.searchsorted(rows)
    else:
        return Segments()
    typical = 1 << round(math.log2(lengths.sum() / len(lengths)))
    longest = (
        1 << int(most).bit_length() - 1 if (most := lengths.max()) * 128 > len(coordinates) else 0
    )
    return Segments(typical, regular, crossing, longest=longest)


def _crossing(coordinates: Array) -> int:
    """From how often two sampled entries have one coordinate, as a power of four."""
    sample = np.sort(coordinates[(_fractions(256) * len(coordinates)).astype(int)])
    pairs = int((np.arange(len(sample)) - sample.searchsorted(sample)).sum())
    if pairs < _LEAST_PAIRS:
        return 0
    return int(4 ** round(math.log(2 * pairs / len(sample) ** 2 * len(coordinates), 4)))
