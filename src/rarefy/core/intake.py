"""Checks the arrays that a user gives, and makes a `Storage` over them."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from functools import cache
from typing import Any

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import Array, element_type
from rarefy.base.errors import InvalidError, KindError
from rarefy.formats.checks import (
    as_array,
    check_range,
    checked_shape,
    checked_storage,
    index_buffer,
)
from rarefy.formats.format import Format, Spelling, as_format, at_rank, from_levels
from rarefy.formats.kinds import Buffers
from rarefy.formats.levels import family
from rarefy.formats.storage import (
    Storage,
    dense_storage,
    entries,
    readable,
    root_positions,
    with_default_widths,
    with_widths,
)
from rarefy.runtime.convert import reformat


def over_elements(data: Any, dtype: dtypes.DType | None = None) -> Storage:
    array = _elements(data, dtype)
    checked_shape(array.shape)
    return dense_storage(array, array.dtype.type(0))


def over_coords(
    coords: Any,
    values: Any,
    shape: Sequence[int],
    format: Spelling = "coo",
    *,
    dtype: Any = None,
    fill_value: Any = 0,
) -> Storage:
    """Sorted and unique coordinates are shared, whatever their width. Duplicates add up."""
    sides = checked_shape(shape)
    data = _elements(values, None if dtype is None else element_type(dtype))
    if not np.iterable(coords):
        raise KindError(f"coords has one row of integers for each dimension, and is not {coords!r}")
    coords = list(coords) if not isinstance(coords, Sized) else coords
    # Values with more dimensions fill the last ones. With a row for every dimension, it is a slip.
    rest = data.shape[1:] if 0 < len(coords) < len(sides) else ()
    rank = len(sides) - len(rest)
    if rest != sides[rank:] or (rest and not rank):
        raise InvalidError(f"values of shape {data.shape} do not fit the end of the shape {sides}")
    wanted = _with_dense_end(as_format(format), rank, len(sides))
    if len(coords) == 0 and data.size == 0:
        coords = [[]] * rank
    if len(coords) != rank:
        raise InvalidError(
            f"coords has {len(coords)} rows, but needs one for each of the {rank} dimensions"
        )
    rows = [index_buffer(row, f"coordinates of dimension {dim}") for dim, row in enumerate(coords)]
    if data.ndim == 0:
        data = np.full(len(rows[0]) if rows else 1, data)
    for dim, row in enumerate(rows):
        if data.shape != (len(row), *rest):
            raise InvalidError(
                f"dimension {dim} has {len(row)} coordinates, but values has shape {data.shape}"
            )
        check_range(row, sides[dim], f"dimension {dim}")
    fill = _fill(fill_value, data.dtype)
    if not sides:
        return dense_storage(np.array(data.sum(dtype=data.dtype) if data.size else fill), fill)
    return reformat(_listed(rows, _flat(data), sides, fill), wanted)


def _with_dense_end(format: Format, listed: int, rank: int) -> Format:
    """A format for the first `listed` dimensions, with dense levels for the others."""
    if listed == rank or len({level.dim for level in format.levels}) not in (0, listed):
        return at_rank(format, rank)
    levels = at_rank(format, listed).levels + family("dense", range(listed, rank))
    return from_levels(levels, format.pos_width, format.crd_width)


def _listed(rows: list[Array], values: Array, shape: tuple[int, ...], fill: Any) -> Storage:
    """A list that is sorted by its last dimension is as good as any: it only needs transposing."""
    root = root_positions(len(rows[0]))
    forward = range(len(rows))
    for dims in (forward, forward[::-1]):
        head = rows[dims[0]][:1000]
        if not np.count_nonzero(head[:-1] > head[1:]):
            buffers = [root, *(rows[dim] for dim in dims)]
            storage, tidy = checked_storage(_coo(dims, len(shape)), shape, buffers, values, fill)
            if tidy:
                return storage
    levels = [Buffers(root, rows[0]), *(Buffers(None, row) for row in rows[1:])]
    levels += [Buffers()] * (len(shape) - len(rows))
    return Storage(_coo(forward, len(shape)), shape, tuple(levels), values, fill, raw=True)


@cache
def _coo(dims: range, rank: int) -> Format:
    return from_levels(family("coo", dims) + family("dense", range(len(dims), rank)))


def over_buffers(
    format: Spelling, shape: Sequence[int], buffers: Sequence[Any], values: Any, fill_value: Any = 0
) -> Storage:
    sides = checked_shape(shape)
    wanted = at_rank(format, len(sides))
    if not isinstance(buffers, Sequence | np.ndarray):
        raise KindError(f"buffers is a sequence of arrays, not {type(buffers).__name__}")
    data = _flat(_elements(values, None))
    fill = _fill(fill_value, data.dtype)
    storage, tidy = checked_storage(wanted, sides, buffers, data, fill)
    if tidy:
        return with_widths(storage, wanted)
    return with_default_widths(over_coords(*entries(storage), sides, wanted, fill_value=fill))


def checked_fill(value: Any, dtype: dtypes.DType) -> Any:
    """The fill value as a scalar of `dtype`. A float may round, but nothing else may change."""
    given = (
        np.asarray(value)
        if isinstance(value, int | float | complex | np.generic | np.ndarray)
        else None
    )
    if given is None or given.ndim or given.dtype.name not in dtypes.NAMES:
        raise KindError(f"a fill value is one number, not {value!r}")
    fill = dtypes.convert(given, dtype)
    if (dtype.kind in "biu" and fill.item() != given.item()) or (
        dtype.kind != "c" and given.dtype.kind == "c" and given.imag
    ):
        raise InvalidError(f"the fill value {value} does not fit in {dtype}")
    return fill


def _fill(value: Any, dtype: dtypes.DType) -> Any:
    return dtype.type(0) if type(value) is int and not value else checked_fill(value, dtype)


def _flat(array: Array) -> Array:
    return readable(array).reshape(-1)


def _elements(data: Any, dtype: dtypes.DType | None) -> Array:
    array = as_array(data, "the values")
    if array.dtype.kind == "O" or isinstance(data, np.ma.MaskedArray):
        raise KindError(f"cannot make a tensor of numbers from this {type(data).__name__}")
    if dtype is not None and array.dtype.kind == "c" and dtype.kind not in "cb":
        array = array.real
    if dtype is None or array.dtype.kind not in "biufcV":
        dtype = element_type(array.dtype)
    if array.dtype is dtype:
        return array
    with np.errstate(all="ignore"):
        return array.astype(dtype, copy=False)
