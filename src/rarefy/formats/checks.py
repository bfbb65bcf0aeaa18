"""Checks buffers on their way in, so that no kernel reads out of bounds."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from rarefy.base import limits
from rarefy.base.dtypes import INT32, INT64, Array
from rarefy.base.errors import InvalidError, KindError, RangeError
from rarefy.formats.format import Format
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, index_type, readable

# Small tensors are made in loops, so these checks avoid NumPy's slower entry points:
# `argmax` and `count_nonzero` cost a small array a fraction of what `max` and `any` do.
_INDEX_TYPES = {INT32, INT64, np.dtype("uint8"), np.dtype("uint16")}
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_SMALL = 4096
_BLOCK = 1 << 17  # coordinates that stay in the cache from one pass to the next


def checked_shape(shape: Any) -> tuple[int, ...]:
    try:
        sides = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    except TypeError:
        raise KindError(f"a shape is a tuple of integers, not {shape!r}") from None
    if len(sides) > limits.RANK:
        raise InvalidError(f"a tensor has at most {limits.RANK} dimensions, not {len(sides)}")
    if sides and not 0 <= min(sides) <= max(sides) <= limits.SIDE:
        raise InvalidError(f"each side of a shape lies between 0 and 2**62, unlike in {sides}")
    return sides


def as_array(data: Any, what: str) -> Array:
    try:
        return np.asarray(data)
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidError(f"cannot make an array of {what}: {error}") from None


def index_buffer(data: Any, what: str) -> Array:
    """A one-dimensional array of a type that kernels read, shared with `data` if it is one."""
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype in _INDEX_TYPES:
        return readable(data)
    array = as_array(data, f"the {what}")
    if array.ndim != 1:
        raise InvalidError(f"the {what} must be one-dimensional, not of shape {array.shape}")
    if array.size and array.dtype.kind not in "iu":
        raise KindError(f"the {what} must be integers, not {array.dtype}")
    if array.dtype == np.uint64 and (largest := int(array.max(initial=0))) > limits.SIDE:
        raise RangeError(f"the {what} hold {largest}, but no side is longer than 2**62")
    return readable(array if array.dtype in _INDEX_TYPES else array.astype(INT64))


def _is_within(coordinates: Array, size: int) -> bool:
    # Read as unsigned, a negative coordinate is beyond any that its type can hold.
    bound = min(size, 1 << 8 * coordinates.itemsize - (coordinates.dtype.kind == "i"))
    return (
        not coordinates.size or _greatest(coordinates.view(_UNSIGNED[coordinates.itemsize])) < bound
    )


def check_range(coordinates: Array, size: int, where: str) -> None:
    if not _is_within(coordinates, size):
        at = np.argmax((coordinates < 0) | (coordinates >= size))
        raise RangeError(
            f"coordinate {coordinates[at]} at entry {at} is out of range "
            f"for {where}, whose length is {size}"
        )


def _greatest(numbers: Array) -> int:
    return int(numbers[numbers.argmax()] if len(numbers) < _SMALL else numbers.max())


def checked_storage(
    format: Format, shape: tuple[int, ...], buffers: Sequence[Any], values: Array, fill: Any
) -> tuple[Storage, bool]:
    """The buffers as a `Storage`, and whether they are sorted, unique and free of gaps."""
    wanted = sum(level.kind.has_positions + level.kind.has_coordinates for level in format.levels)
    if len(buffers) != wanted:
        raise InvalidError(
            f"the format {format} takes {wanted} buffers, not {len(buffers)}: "
            "for each level its positions, then its coordinates, where it has them"
        )
    pending, levels, parents, tidy = list(buffers), [], 1, True
    apart: Array  # for each entry, whether earlier levels already put it after the one before
    for n, level in enumerate(format.levels):
        kind, size = level.kind, level.size(shape)
        if kind.full:
            levels.append(Buffers())
            parents *= size
            continue
        positions = None
        if kind.has_positions:
            positions = index_buffer(pending.pop(0), f"positions of level {n}")
            _check_length(positions, kind.positions_length(parents), f"level {n}", "positions")
        coordinates = index_buffer(pending.pop(0), f"coordinates of level {n}")
        if kind.fanout:
            _check_length(coordinates, parents * kind.fanout, f"level {n}", "coordinates")
        if not kind.continues:
            starts, stops = kind.segments(positions, parents, size)
            tidy &= _check_segments(starts, stops, len(coordinates), n)
            alone = n + 1 == len(format.levels) or not format.levels[n + 1].kind.continues
            if tidy and alone and len(coordinates) > _BLOCK and is_tidy(coordinates, stops, size):
                levels.append(Buffers(positions, coordinates))
                parents = len(coordinates)
                continue
            apart = np.zeros(len(coordinates) + 1, bool)
            apart.put(starts, True)
            apart = apart[1:-1]
        if tidy:
            check_range(
                coordinates, size, f"level {n}" if level.block else f"dimension {level.dim}"
            )
            later, earlier = coordinates[1:], coordinates[:-1]
            apart |= later > earlier
            shared = n + 1 < len(format.levels) and format.levels[n + 1].kind.continues
            tidy = np.count_nonzero(apart | (later == earlier) if shared else apart) == len(apart)
        levels.append(Buffers(positions, coordinates))
        parents = len(coordinates)
    _check_length(values, parents, "the last level", "values")
    return Storage(format, shape, tuple(levels), values, fill, borrowed=True), tidy


def is_tidy(coordinates: Array, stops: Array, size: int) -> bool:
    """True if they are in range and rise within each segment. It reads the memory only once."""
    edges = np.arange(0, len(coordinates) + _BLOCK, _BLOCK)
    like = np.result_type(stops, index_type(edges[-1] + 1))  # or NumPy would convert all the stops
    places = stops.searchsorted(edges.astype(like), "right")
    for start, first, last in zip(edges, places, places[1:], strict=False):
        block = coordinates[start : start + _BLOCK + 1]
        rising = np.empty(len(block), bool)
        np.greater(block[1:], block[:-1], out=rising[:-1])
        rising[stops[first:last] - start - 1] = True
        if not (rising[:-1].all() and _is_within(block, size)):
            return False
    return True


def _check_length(buffer: Array, wanted: int, owner: str, what: str) -> None:
    if len(buffer) != wanted:
        raise InvalidError(f"{owner} needs {wanted} {what}, but {len(buffer)} were given")


def _check_segments(starts: Array, stops: Array, count: int, n: int) -> bool:
    """True if the segments follow one another and cover all `count` coordinates."""
    if not len(starts):
        return count == 0
    if np.count_nonzero(falling := stops < starts):
        at = falling.argmax()
        raise InvalidError(
            f"the positions of level {n} fall from {starts[at]} to {stops[at]} at entry {at}"
        )
    if (
        starts[0] == 0
        and int(stops[-1]) == count
        and not np.count_nonzero(starts[1:] != stops[:-1])
    ):
        return True
    if starts.min() < 0 or int(stops.max()) > count:
        raise RangeError(
            f"the positions of level {n} run from {starts.min()} to {stops.max()}, "
            f"but it has {count} coordinates"
        )
    return False
