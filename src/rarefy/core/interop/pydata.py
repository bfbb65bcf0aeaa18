"""The arrays of the pydata `sparse` package."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.base.errors import import_extra
from rarefy.core.intake import over_buffers, over_coords, over_elements
from rarefy.formats.format import Format
from rarefy.formats.storage import Storage, entries
from rarefy.runtime.convert import reformat, to_array

_BY_ROWS_OR_COLUMNS = Format("csr").levels, Format("csc").levels


def from_pydata(array: Any) -> Storage:
    if array.ndim == 2 and hasattr(array, "compressed_axes"):
        format = "csc" if array.compressed_axes[0] else "csr"
        buffers = [array.indptr, array.indices]
        return over_buffers(format, array.shape, buffers, array.data, fill_value=array.fill_value)
    if not array.ndim:
        return over_elements(array.todense())._replace(fill=array.fill_value)
    listed = array.asformat("coo")
    return over_coords(listed.coords, listed.data, listed.shape, fill_value=listed.fill_value)


def to_pydata(tensor: Storage) -> Any:
    sparse = import_extra("sparse", "dev")
    fill, levels = tensor.fill, tensor.format.levels
    if levels in _BY_ROWS_OR_COLUMNS:
        positions, coordinates = (
            buffer if buffer.dtype.kind == "i" else buffer.astype(np.int64)
            for buffer in tensor.arrays()[:2]
        )
        parts = tensor.values, coordinates, positions
        return sparse.GCXS(parts, tensor.shape, compressed_axes=(levels[0].dim,), fill_value=fill)
    if not len(tensor.shape):
        return sparse.COO.from_numpy(to_array(tensor), fill_value=fill)
    in_order = [level.dim for level in levels] == list(range(len(tensor.shape)))
    listed = tensor if in_order and not levels[-1].kind.full else reformat(tensor, "coo")
    return sparse.COO(
        *entries(listed), tensor.shape, has_duplicates=False, sorted=True, fill_value=fill
    )
