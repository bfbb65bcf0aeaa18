"""The buffers of one tensor, and the work on them that is bookkeeping and not computation."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import INT32, INT64, Array, DType
from rarefy.base.errors import InvalidError
from rarefy.formats.format import Format, from_levels
from rarefy.formats.kinds import Buffers
from rarefy.formats.levels import family

_WIDTHS: dict[int, DType] = {8: np.dtype("uint8"), 16: np.dtype("uint16"), 32: INT32, 64: INT64}


class Storage(NamedTuple):
    """Entries are sorted and unique and segments have no gaps, whatever the format allows.

    The one exception is a list of coordinates on its way in, for which `raw` is set.
    """

    format: Format
    shape: tuple[int, ...]
    levels: tuple[Buffers, ...]
    values: Array
    fill: Any
    raw: bool = False
    borrowed: bool = False  # some index buffers are an operand's, or those that a caller gave

    def counts(self) -> list[int]:
        """The number of positions at each level."""
        counts = [1]
        for level, (_, coordinates) in zip(self.format.levels, self.levels, strict=True):
            full = counts[-1] * level.size(self.shape)
            counts.append(full if coordinates is None else len(coordinates))
        return counts[1:]

    def arrays(self) -> tuple[Array, ...]:
        """Positions and coordinates in level order, then the values."""
        return (*(b for pair in self.levels for b in pair if b is not None), self.values)


def map_pattern(storage: Storage, change: Callable[[Array], Array]) -> Storage:
    """With each index buffer replaced by a new one."""
    levels = (Buffers(*(b if b is None else change(b) for b in level)) for level in storage.levels)
    return storage._replace(levels=tuple(levels), borrowed=False)


def frozen(buffer: Array) -> Array:
    """A view that cannot be made writable, and that `from_buffers` can therefore trust."""
    return np.frombuffer(buffer.data.toreadonly(), buffer.dtype)


def is_frozen(buffer: Array) -> bool:
    owner: Any = buffer
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    try:
        return memoryview(owner).readonly
    except TypeError:
        return False


def same_gaps(storage: Storage, fill: Any) -> bool:
    """True if the tensor would read the same with this fill value."""
    if all(level.kind.full for level in storage.format.levels):
        return True
    return bool(storage.fill == fill or (storage.fill != storage.fill and fill != fill))


def readable(array: Array) -> Array:
    """The array as kernels need it, contiguous and aligned. It is copied only if it is not."""
    array = np.asarray(array)
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def dense_storage(array: Array, fill: Any) -> Storage:
    """A view of the array if its elements are adjacent in some order of the axes, else a copy."""
    if array.flags.carray and type(array) is np.ndarray:
        format, levels = _row_major(array.ndim)
        return Storage(format, array.shape, levels, array.reshape(-1), fill)
    order = list(range(array.ndim))
    if not array.flags.c_contiguous:
        by_stride = sorted(order, key=lambda dim: -array.strides[dim])
        order = by_stride if array.transpose(by_stride).flags.c_contiguous else order
    values = readable(array.transpose(order)).reshape(-1)
    format = from_levels(family("dense", order))
    return Storage(format, array.shape, (Buffers(),) * array.ndim, values, fill)


@cache
def _row_major(rank: int) -> tuple[Format, tuple[Buffers, ...]]:
    return from_levels(family("dense", range(rank))), (Buffers(),) * rank


def dense_view(storage: Storage) -> Array:
    dims = [level.dim for level in storage.format.levels]
    view = storage.values.reshape([storage.shape[dim] for dim in dims])
    return view if dims == sorted(dims) else view.transpose(np.argsort(dims))


def at_width(buffer: Array | None, width: int | None, what: str) -> Array | None:
    """The buffer with the stated number of bits, or as it is if none is stated."""
    if buffer is None or buffer.dtype in ((_WIDTHS[width],) if width else (INT32, INT64)):
        return buffer
    largest = int(buffer.max(initial=0))
    dtype = _WIDTHS[width] if width else index_type(largest + 1)
    if largest > np.iinfo(dtype).max:
        raise InvalidError(
            f"the {what} {largest} overflows the format's {what} width of {width} bits"
        )
    return buffer.astype(dtype)


def with_widths(storage: Storage, format: Format) -> Storage:
    """The same buffers under `format`, which may differ only in widths and properties."""
    levels = tuple(
        Buffers(
            at_width(positions, format.pos_width, "position"),
            at_width(coordinates, format.crd_width, "coordinate"),
        )
        for positions, coordinates in storage.levels
    )
    return storage._replace(format=format, levels=levels)


def with_default_widths(storage: Storage, copy: bool = False) -> Storage:
    """Coordinates of no stated width get 32 bits, or 64 on a side that needs them."""
    levels = []
    for (positions, coordinates), level in zip(storage.levels, storage.format.levels, strict=True):
        if coordinates is not None:
            stated = coordinates.dtype if storage.format.crd_width else None
            dtype = stated or index_type(level.size(storage.shape))
            coordinates = coordinates.astype(dtype, copy=copy)
        levels.append(Buffers(positions, coordinates))
    return storage._replace(levels=tuple(levels), borrowed=storage.borrowed and not copy)


def index_type(size: int) -> DType:
    """The default type for numbers below `size`."""
    return INT32 if size <= 2**31 else INT64


def common_index_type(storage: Storage) -> DType:
    """One signed type for all the index buffers, as other libraries want."""
    return np.result_type(index_type(max(storage.shape) + 1), *storage.arrays()[:-1])


def root_positions(count: int) -> Array:
    """The positions of a compressed first level with this many coordinates."""
    return np.array([0, count], index_type(count + 1))


def entries(storage: Storage) -> tuple[Array, Array]:
    """The coordinates, one row for each dimension, and the values, in storage order."""
    held: Array | None = None  # the positions in use, when they are not simply all of them
    columns: list[Array] = []
    counts = [1, *storage.counts()]
    for n, level in enumerate(storage.format.levels):
        positions, coordinates = storage.levels[n]
        if not level.kind.continues:
            size = level.size(storage.shape)
            starts, stops = level.kind.segments(positions, counts[n], size)
            if held is not None:
                starts, stops = starts[held], stops[held]
            lengths = stops.astype(np.int64) - starts
            columns = [np.repeat(column, lengths) for column in columns]
            shifts = starts - (np.cumsum(lengths) - lengths)
            if shifts.any() or lengths.sum() != counts[n + 1]:
                held = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
            else:
                held = None
            if coordinates is None:
                columns.append(np.tile(np.arange(size if len(lengths) else 0), len(lengths)))
                continue
        assert coordinates is not None
        columns.append(coordinates if held is None else coordinates[held])
    values = storage.values if held is None else storage.values[held]
    coords = np.zeros((len(storage.shape), len(values)), np.int64)
    for level, column in zip(storage.format.levels, columns, strict=True):
        coords[level.dim] += column * np.int64(level.divisor) if level.divisor else column
    if any(
        level.block and storage.shape[level.dim] % level.block for level in storage.format.levels
    ):
        inside = (coords < np.array(storage.shape)[:, None]).all(0)
        return coords[:, inside], values[inside]
    return coords, values
