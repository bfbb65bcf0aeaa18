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
from rarefy.formats.format import Format, Spelling, at_rank, from_levels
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
    wanted = at_rank(format, len(sides))
    data = _elements(values, None if dtype is None else element_type(dtype))
    if not np.iterable(coords):
        raise KindError(f"coords has one row of integers for each dimension, and is not {coords!r}")
    coords = list(coords) if not isinstance(coords, Sized) else coords
    if len(coords) == 0 and data.size == 0:
        coords = [[]] * len(sides)
    if len(coords) != len(sides):
        raise InvalidError(
            f"coords has {len(coords)} rows, but needs one for each of the {len(sides)} dimensions"
        )
    rows = [index_buffer(row, f"coordinates of dimension {dim}") for dim, row in enumerate(coords)]
    if data.ndim == 0:
        data = np.full(len(rows[0]) if rows else 1, data)
    for dim, (row, side) in enumerate(zip(rows, sides, strict=True)):
        if data.shape != row.shape:
            raise InvalidError(
                f"dimension {dim} has {len(row)} coordinates, but values has shape {data.shape}"
            )
        check_range(row, side, f"dimension {dim}")
    fill = _fill(fill_value, data.dtype)
    if not sides:
        return dense_storage(np.array(data.sum(dtype=data.dtype) if data.size else fill), fill)
    return reformat(_listed(rows, _flat(data), sides, fill), wanted)


def _listed(rows: list[Array], values: Array, shape: tuple[int, ...], fill: Any) -> Storage:
    """A list that is sorted by its last dimension is as good as any: it only needs transposing."""
    root = root_positions(len(values))
    forward = range(len(shape))
    for dims in (forward, forward[::-1]):
        head = rows[dims[0]][:1000]
        if not np.count_nonzero(head[:-1] > head[1:]):
            buffers = [root, *(rows[dim] for dim in dims)]
            storage, tidy = checked_storage(_coo(dims), shape, buffers, values, fill)
            if tidy:
                return storage
    levels = (Buffers(root, rows[0]), *(Buffers(None, row) for row in rows[1:]))
    return Storage(at_rank("coo", len(shape)), shape, levels, values, fill, raw=True)


@cache
def _coo(dims: range) -> Format:
    return from_levels(family("coo", dims))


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
