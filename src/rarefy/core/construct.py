"""The ways to make a `Tensor`."""

from __future__ import annotations

import math
from collections.abc import Sequence, Sized
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import Array, element_type
from rarefy.base.errors import InvalidError, KindError
from rarefy.core import interop
from rarefy.core.convert import reformat
from rarefy.core.tensor import Tensor, checked_fill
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
from rarefy.runtime import host
from rarefy.runtime.buffers import too_large


def asarray(
    obj: Any, format: Spelling | None = None, *, dtype: Any = None, fill_value: Any = None
) -> Tensor:
    """A `Tensor` from an array-like, a SciPy, pydata or PyTorch array, or a `Tensor`.

    With no `format` it keeps the source's layout, or the nearest, and shares the buffers.
    Dense to sparse leaves out the elements that equal `fill_value`, which is 0 unless given.
    """
    wanted = None if dtype is None else element_type(dtype)
    tensor = obj if isinstance(obj, Tensor) else interop.from_foreign(obj, wanted)
    if tensor is None:
        array = _elements(obj, wanted)
        checked_shape(array.shape)
        tensor = Tensor._wrap(dense_storage(array, array.dtype.type(0)))
    if wanted is not None and wanted != tensor.dtype:
        tensor = tensor.astype(wanted)
    if fill_value is not None:
        tensor = tensor.with_fill_value(fill_value)
    return tensor if format is None else reformat(tensor, format)


def from_coords(
    coords: Any,
    values: Any,
    shape: Sequence[int],
    format: Spelling = "coo",
    *,
    dtype: Any = None,
    fill_value: Any = 0,
) -> Tensor:
    """A `Tensor` from coordinates of shape (ndim, n) and n values, in any order.

    Duplicates add up, after the cast to `dtype`.
    """
    tensor = over_coords(coords, values, shape, format, dtype=dtype, fill_value=fill_value)
    return Tensor._wrap(with_default_widths(tensor._storage))


def over_coords(
    coords: Any,
    values: Any,
    shape: Sequence[int],
    format: Spelling = "coo",
    *,
    dtype: Any = None,
    fill_value: Any = 0,
) -> Tensor:
    """As `from_coords`, but sorted and unique coordinates are shared whatever their width."""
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
        return asarray(data.sum(dtype=data.dtype) if data.size else fill, fill_value=fill)
    return reformat(Tensor._wrap(_listed(rows, _flat(data), sides, fill)), wanted)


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


def from_buffers(
    format: Spelling,
    shape: Sequence[int],
    buffers: Sequence[Any],
    values: Any,
    *,
    fill_value: Any = 0,
) -> Tensor:
    """A `Tensor` over existing buffers: for each level its positions, then its coordinates.

    They are checked, and shared if they are sorted and unique. Otherwise they are copied.
    """
    sides = checked_shape(shape)
    wanted = at_rank(format, len(sides))
    if not isinstance(buffers, Sequence | np.ndarray):
        raise KindError(f"buffers is a sequence of arrays, not {type(buffers).__name__}")
    data = _flat(_elements(values, None))
    fill = _fill(fill_value, data.dtype)
    storage, tidy = checked_storage(wanted, sides, buffers, data, fill)
    if tidy:
        return Tensor._wrap(with_widths(storage, wanted))
    return from_coords(*entries(storage), sides, wanted, fill_value=fill)


def random(
    shape: Sequence[int],
    density: float,
    format: Spelling = "coo",
    *,
    dtype: Any = float,
    rng: Any = None,
) -> Tensor:
    """A `Tensor` with `round(density * size)` entries at uniformly random places.

    Floats lie between 0 and 1, integers between 1 and 9. `rng` is a seed or a NumPy generator.
    """
    sides, element = checked_shape(shape), element_type(dtype)
    if not isinstance(density, Real) or not 0 <= float(density) <= 1:
        raise InvalidError(f"a density lies between 0 and 1, unlike {density!r}")
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InvalidError(f"rng is a seed or a NumPy generator: {error}") from None
    numerator, denominator = float(density).as_integer_ratio()
    size = math.prod(sides)
    count = (2 * size * numerator + denominator) // (2 * denominator)
    if (needed := count * 8 * (len(sides) + 2)) > host.memory():
        raise too_large(needed)
    if size < 2**63:
        flat = (
            np.sort(generator.choice(size, count, replace=False, shuffle=False))
            if count
            else np.zeros(0, int)
        )
        coords = np.array(
            [flat // math.prod(sides[dim + 1 :]) % side for dim, side in enumerate(sides)]
            if count
            else [flat] * len(sides)
        )
    else:
        coords = np.zeros((len(sides), 0), np.int64)
        while (missing := count - coords.shape[1]) > 0:
            drawn = [generator.integers(side, size=missing) for side in sides]
            coords = np.unique(np.hstack([coords, drawn]), axis=1)
    values: Array = (
        generator.integers(1, 10, count) if element.kind in "biu" else 1 - generator.random(count)
    )
    if element.kind == "c":
        values = values + 1j * generator.random(count)
    return from_coords(coords, values, sides, format, dtype=element)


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
