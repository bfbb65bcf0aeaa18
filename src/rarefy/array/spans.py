"""Parts of a tensor that lie in one span of each buffer.

An element, a row, or a range of the first level is found by following positions down the levels,
as a transpose is made by relabelling them. Nothing is computed, so there is nothing to plan, and
a Python loop over such parts does not plan once for each.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from rarefy.array.axes import Shape, with_side
from rarefy.array.layouts import adaptable
from rarefy.base.dtypes import Array
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, at_rank, is_dense
from rarefy.formats.kinds import COMPRESSED, DENSE, SINGLETON, Buffers
from rarefy.formats.storage import Storage, index_type, root_positions


def element(tensor: Tensor, coords: Sequence[int]) -> Any:
    """The element at coordinates that are in range, for any format."""
    at = position(tensor, coords)
    return tensor.fill_value if at is None else tensor._storage.values[at]


def position(tensor: Tensor, coords: Sequence[int]) -> int | None:
    """Where that element's value is, or None for a gap."""
    storage, start, stop = tensor._storage, 0, 1
    for level, (positions, coordinates) in zip(storage.format.levels, storage.levels, strict=True):
        kind, whole = level.kind, coords[level.dim]
        key = whole % level.modulus if level.modulus else whole // (level.divisor or 1)
        if coordinates is None:
            start = start * level.size(storage.shape) + key
            stop = start + 1
            continue
        if kind.fanout:
            start, stop = start * kind.fanout, stop * kind.fanout
        else:
            starts, stops = kind.segments(positions, 0, 0)
            start, stop = int(starts[start]), int(stops[start])
        start, stop = _between(coordinates, key, key + 1, start, stop)
        if start == stop:
            return None
    return start


def _between(coordinates: Array, low: int, high: int, start: int, stop: int) -> tuple[int, int]:
    first = bisect_left(coordinates, low, start, stop)
    return first, bisect_left(coordinates, high, first, stop)


@lru_cache(maxsize=256)
def leading(format: Format) -> int | None:
    """The dimension along which a sparse format can be cut and joined, if there is one."""
    kinds = DENSE, COMPRESSED, SINGLETON
    plain = all(level.kind in kinds and not level.block for level in format.levels)
    return format.levels[0].dim if plain and not is_dense(format) else None


def cut(tensor: Tensor, low: int, high: int) -> Tensor:
    """A copy of the range `low:high` of the leading dimension. No later level may be dense."""
    storage = tensor._storage
    first, *rest = storage.format.levels
    shape = with_side(storage.shape, first.dim, high - low)
    if (coordinates := storage.levels[0].coordinates) is None:
        start, stop, levels = low, high, [Buffers()]
    else:
        start, stop = _between(coordinates, low, high, 0, len(coordinates))
        moved = coordinates[start:stop] - np.int64(low)
        levels = [Buffers(root_positions(stop - start), moved.astype(index_type(high - low)))]
    for level, (positions, coordinates) in zip(rest, storage.levels[1:], strict=True):
        assert coordinates is not None
        if positions is not None:
            edges = positions[start : stop + 1]
            start, stop = int(edges[0]), int(edges[-1])
            positions = (edges - start).astype(index_type(stop - start + 1), copy=False)
        levels.append(
            Buffers(positions, coordinates[start:stop].astype(index_type(shape[level.dim])))
        )
    values = storage.values[start:stop].copy()
    return _tensor(adaptable(storage.format), shape, levels, values, storage.fill)


def row(matrix: Tensor, at: int) -> Tensor:
    """One coordinate of the leading dimension, for a matrix whose other level is sparse."""
    part = cut(matrix, at, at + 1)._storage
    levels = [Buffers(root_positions(len(part.values)), part.levels[1].coordinates)]
    shape = (part.shape[part.format.levels[1].dim],)
    return _tensor(at_rank("csf", 1), shape, levels, part.values, part.fill)


def joined(tensors: Sequence[Tensor], format: Format, shape: Shape) -> Tensor:
    """Tensors with the levels of `format`, one after another along its leading dimension."""
    storages, levels = [tensor._storage for tensor in tensors], []
    for n, level in enumerate(format.levels):
        if level.kind.full:
            levels.append(Buffers())
            continue
        rows: list[Any] = [storage.levels[n].coordinates for storage in storages]
        counts, side = list(map(len, rows)), shape[level.dim]
        if n == 0:
            sides = [storage.shape[level.dim] for storage in storages]
            levels.append(Buffers(root_positions(sum(counts)), _chained(rows, sides, side)))
            continue
        positions = None
        if level.kind.has_positions:
            edges: list[Any] = [storage.levels[n].positions for storage in storages]
            ends = [edges[0], *(each[1:] for each in edges[1:])]
            positions = _chained(ends, counts, sum(counts) + 1)
        levels.append(Buffers(positions, np.concatenate(rows, dtype=index_type(side))))
    values = np.concatenate([storage.values for storage in storages])
    return _tensor(format, shape, levels, values, storages[0].fill)


def _chained(rows: list[Array], ranges: list[int], bound: int) -> Array:
    """The rows in one buffer, each moved past the ranges of those before it."""
    whole, at = np.concatenate(rows, dtype=index_type(bound)), 0
    for each, shift in zip(rows, accumulate(ranges, initial=0), strict=False):
        if shift and len(each):
            whole[at : at + len(each)] += shift
        at += len(each)
    return whole


def _tensor(
    format: Format, shape: Shape, levels: list[Buffers], values: Array, fill: Any
) -> Tensor:
    return Tensor._wrap(Storage(format, shape, tuple(levels), values, fill))
