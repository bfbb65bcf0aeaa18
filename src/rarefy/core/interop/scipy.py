"""SciPy's sparse arrays and matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from rarefy.base import dtypes
from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.core.intake import over_buffers, over_coords
from rarefy.core.interop.patterns import Parts
from rarefy.formats.format import Format, as_format, bsr
from rarefy.formats.kinds import COMPRESSED, DENSE
from rarefy.formats.storage import Storage, common_index_type, entries, map_pattern
from rarefy.runtime.convert import reformat


def from_scipy(array: Any, dtype: DType | None) -> Storage:
    if array.format not in ("csr", "csc", "bsr", "coo"):
        array = array.tocsr() if array.format in ("lil", "dia") else array.tocoo()
    if array.format == "coo":
        return over_coords(array.coords, array.data, array.shape, dtype=dtype)
    format = (
        bsr(*array.blocksize)
        if array.format == "bsr"
        else as_format(array.format if array.ndim == 2 else "csf")
    )
    values = array.data if dtype is None else array.data.astype(dtype, copy=False)
    # SciPy allows spare room at the end.
    used = max(int(array.indptr[-1]), 0) if len(array.indptr) else 0
    return over_buffers(format, array.shape, [array.indptr, array.indices[:used]], values[:used])


def to_scipy(tensor: Storage) -> Any:
    if tensor.fill != 0:
        raise InvalidError(
            f"SciPy's gaps are always 0, but this tensor's fill value is {tensor.fill}; "
            "with_fill_value(0) keeps just the entries"
        )
    if len(tensor.shape) == 0 or dtypes.is_half(tensor.values.dtype):
        raise KindError(
            f"SciPy has no sparse array of shape {tensor.shape} and type {tensor.values.dtype}"
        )
    levels, format = tensor.format.levels, _nearest(tensor)
    shape: Any = tensor.shape
    if format is not None:
        *pattern, values = map(_whole, _outgoing(tensor).arrays())
        if format == "coo":
            return sp.coo_array((values, tuple(pattern[1:])), shape)
        if format == "bsr":
            values = values.reshape(-1, levels[0].divisor, levels[1].divisor)
        return getattr(sp, f"{format}_array")((values, *pattern[::-1]), shape)
    if all(level.kind.full for level in levels):
        return to_scipy(reformat(tensor, "csr" if len(shape) == 2 else "coo"))
    if levels == Format("dcsr").levels and shape[0] <= max(4 * len(tensor.values), 1 << 16):
        return to_scipy(reformat(tensor, "csr"))
    coords, values = entries(tensor)
    return sp.coo_array((values, tuple(coords)), shape)


def takes_buffers(tensor: Storage) -> bool:
    return _nearest(tensor) is not None


def _nearest(tensor: Storage) -> str | None:
    """The name of SciPy's format with just these levels, if it has one."""
    levels = tensor.format.levels
    if len(tensor.shape) == 2 and [level.kind for level in levels[:2]] == [DENSE, COMPRESSED]:
        if len(levels) == 2:
            return "csc" if levels[0].dim else "csr"
        block = levels[0].divisor, levels[1].divisor
        if all(block) and levels == bsr(*block).levels and not any(np.mod(tensor.shape, block)):
            return "bsr"
    return "coo" if tensor.shape and tensor.format == Format("coo") else None


def _outgoing(tensor: Storage) -> Storage:
    """With index buffers of one type, none of them another tensor's."""
    dtype = common_index_type(tensor)
    return map_pattern(tensor, lambda buffer: buffer.astype(dtype, copy=tensor.borrowed))


def _whole(buffer: Array) -> Array:
    """SciPy copies a buffer that seems to be a small part of a larger one."""
    return buffer if buffer.base is None else np.frombuffer(buffer.data, buffer.dtype)


def buffers_of(array: Any) -> Parts | None:
    if array.format == "coo":
        return Parts(("coo", array.shape), array.coords, array.data)
    if array.format in ("csr", "csc", "bsr"):
        return Parts((array.format, array.shape), (array.indptr, array.indices), array.data)
    return None


def update_scipy(target: Any, new: Storage) -> None:
    if target.format not in ("csr", "csc", "bsr", "coo"):
        raise KindError(
            f"a SciPy {target.format} array cannot be updated in place; use csr, csc, bsr or coo"
        )
    result = to_scipy(new).asformat(target.format)
    names = ("coords",) if target.format == "coo" else ("indptr", "indices")
    if not target.data.flags.writeable:
        raise InvalidError("the target of += or *= is read-only")
    if all(np.array_equal(getattr(target, name), getattr(result, name)) for name in names):
        target.data[...] = result.data
        return
    for name in (*names, "data"):
        setattr(target, name, getattr(result, name))
    target.has_canonical_format = True
