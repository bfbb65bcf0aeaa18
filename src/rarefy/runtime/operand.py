"""An operand, and what a plan may know of it."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array
from rarefy.compiler.algebra.problem import is_notable
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.schedule.estimates import Segments, rounded
from rarefy.formats.format import Format
from rarefy.formats.storage import Storage

_SAMPLED_FROM = 1 << 14  # entries
# Evenly spread, but with no period.
_SAMPLE, _LARGE_SAMPLE = (np.sort(np.arange(1, n + 1) * 0.6180339887 % 1) for n in (64, 256))
_LEAST_PAIRS = 16  # fewer would be chance, and like operands would not share a plan
_REGULAR = 0.7  # the share of segments that are as long as the one before


class Operand:
    """A `weak` one is a Python number, which takes the type of its neighbour."""

    def __init__(self, storage: Storage, weak: bool = False) -> None:
        self.storage, self.weak = storage, weak

    @property
    def type(self) -> TensorType:
        return TensorType.of(self.storage, self.weak)

    @cached_property
    def signature(self) -> str:
        """Operands that agree on this are run by the same call."""
        return f"{signature(self.storage)} {self.weak}"

    @cached_property
    def arrays(self) -> tuple[Array, ...]:
        return input_arrays(self.storage)


def input_arrays(storage: Storage) -> tuple[Array, ...]:
    arrays = storage.arrays()
    return arrays if is_notable(storage.fill) else (*arrays, np.array([storage.fill]))


def signature(storage: Storage) -> str:
    """A string, because that keeps its hash."""
    types = "".join([array.dtype.char for array in storage.arrays()])
    fill = storage.fill.tobytes() if is_notable(storage.fill) else None
    counts = [*map(rounded, storage.counts()), *sampled_segments(storage)]
    return f"{_spelling(storage.format)} {storage.shape} {storage.raw} {types} {fill!r} {counts}"


@lru_cache(maxsize=1024)
def _spelling(format: Format) -> str:
    return str(format)


def sampled_segments(storage: Storage) -> tuple[Segments, ...]:
    """One for each level, or none if the tensor is not worth a sample."""
    if len(storage.values) <= _SAMPLED_FROM or storage.raw:
        return ()
    return tuple(_segments(storage, depth) for depth in range(len(storage.levels)))


def _segments(storage: Storage, depth: int) -> Segments:
    (positions, coordinates), first = storage.levels[depth], storage.levels[0].coordinates
    if not depth or coordinates is None or len(coordinates) <= _SAMPLED_FROM:
        return Segments()
    sample, regular = _SAMPLE * len(coordinates), False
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
    large_matrix = len(storage.levels) == 2 and len(coordinates) > 4 * _SAMPLED_FROM
    return Segments(typical, regular, _crossing(coordinates) if large_matrix else 0)


def _crossing(coordinates: Array) -> int:
    """From how often two sampled entries have one coordinate, as a power of four."""
    sample = np.sort(coordinates[(_LARGE_SAMPLE * len(coordinates)).astype(int)])
    pairs = int((np.arange(len(sample)) - sample.searchsorted(sample)).sum())
    if pairs < _LEAST_PAIRS:
        return 0
    return int(4 ** round(math.log(2 * pairs / len(sample) ** 2 * len(coordinates), 4)))
