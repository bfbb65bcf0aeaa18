"""SciPy's sparse arrays and matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.core.intake import over_buffers, over_coords
from rarefy.formats.format import Format, as_format, bsr
from rarefy.formats.storage import Storage, entries, index_type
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
    levels, values = tensor.format.levels, tensor.values
    shape: Any = tensor.shape
    kinds = [level.kind.name for level in levels]
    if all(level.kind.full for level in levels):
        return to_scipy(reformat(tensor, "csr" if len(tensor.shape) == 2 else "coo"))
    if len(tensor.shape) == 2 and kinds[:2] == ["dense", "compressed"]:
        positions, coordinates = _one_type(tensor, *tensor.levels[1])
        if len(levels) == 2:
            return (sp.csc_array if levels[0].dim else sp.csr_array)(
                (values, coordinates, positions), shape
            )
        block = levels[0].divisor, levels[1].divisor
        if all(block) and levels == bsr(*block).levels and not any(np.mod(shape, block)):
            return sp.bsr_array((values.reshape(-1, *block), coordinates, positions), shape)
    if levels == Format("dcsr").levels and shape[0] <= max(4 * len(tensor.values), 1 << 16):
        return to_scipy(reformat(tensor, "csr"))
    if tensor.format == Format("coo"):
        return sp.coo_array((values, _one_type(tensor, *(crd for _, crd in tensor.levels))), shape)
    coords, values = entries(tensor)
    return sp.coo_array((values, tuple(coords)), shape)


def _one_type(tensor: Storage, *buffers: Any) -> tuple[Any, ...]:
    dtype = np.result_type(index_type(max(tensor.shape) + 1), *buffers)
    # `eliminate_zeros` works in place, and must not rewrite A when it is called on `2 * A`.
    return tuple(buffer.astype(dtype, copy=tensor.borrowed) for buffer in buffers)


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
