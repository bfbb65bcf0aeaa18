"""The arrays of the pydata `sparse` package."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.base.errors import import_extra
from rarefy.core.construct import asarray, from_buffers, over_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format

_BY_ROWS_OR_COLUMNS = Format("csr").levels, Format("csc").levels


def from_pydata(array: Any) -> Tensor:
    if array.ndim == 2 and hasattr(array, "compressed_axes"):
        format = "csc" if array.compressed_axes[0] else "csr"
        buffers = [array.indptr, array.indices]
        return from_buffers(format, array.shape, buffers, array.data, fill_value=array.fill_value)
    if not array.ndim:
        return asarray(array.todense(), fill_value=array.fill_value)
    listed = array.asformat("coo")
    return over_coords(listed.coords, listed.data, listed.shape, fill_value=listed.fill_value)


def to_pydata(tensor: Tensor) -> Any:
    sparse = import_extra("sparse", "dev")
    fill, levels = tensor.fill_value, tensor.format.levels
    if levels in _BY_ROWS_OR_COLUMNS:
        positions, coordinates = (
            buffer if buffer.dtype.kind == "i" else buffer.astype(np.int64)
            for buffer in tensor._storage.arrays()[:2]
        )
        parts = tensor.values, coordinates, positions
        return sparse.GCXS(parts, tensor.shape, compressed_axes=(levels[0].dim,), fill_value=fill)
    if not tensor.ndim:
        return sparse.COO.from_numpy(tensor.to_numpy(), fill_value=fill)
    in_order = [level.dim for level in levels] == list(range(tensor.ndim))
    listed = tensor if in_order and not levels[-1].kind.full else tensor.asformat("coo")
    return sparse.COO(
        *listed.to_coords(), tensor.shape, has_duplicates=False, sorted=True, fill_value=fill
    )
