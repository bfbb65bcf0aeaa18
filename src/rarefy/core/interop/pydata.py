"""The arrays of the pydata `sparse` package."""

from __future__ import annotations

from typing import Any

from rarefy.base.dtypes import DType
from rarefy.base.errors import import_extra
from rarefy.core.intake import over_buffers, over_coords, over_elements
from rarefy.core.interop.patterns import Parts
from rarefy.formats.format import Format
from rarefy.formats.storage import Storage, entries
from rarefy.runtime.convert import reformat, to_array

_BY_ROWS_OR_COLUMNS = Format("csr").levels, Format("csc").levels


def from_pydata(array: Any, dtype: DType | None) -> Storage:
    """It has no duplicates, so the cast can wait."""
    if array.ndim == 2 and hasattr(array, "compressed_axes"):
        format = "csc" if array.compressed_axes[0] else "csr"
        buffers = [array.indptr, array.indices]
        return over_buffers(format, array.shape, buffers, array.data, fill_value=array.fill_value)
    if not array.ndim:
        return over_elements(array.todense())._replace(fill=array.fill_value)
    listed = array.asformat("coo")
    return over_coords(listed.coords, listed.data, listed.shape, fill_value=listed.fill_value)


def buffers_of(array: Any) -> Parts | None:
    if array.ndim == 2 and hasattr(array, "compressed_axes"):
        kind, pattern = array.compressed_axes, (array.indptr, array.indices)
    elif array.ndim and hasattr(array, "coords"):
        kind, pattern = "coo", tuple(array.coords)
    else:
        return None
    return Parts((kind, array.shape, repr(array.fill_value)), pattern, array.data)


def takes_buffers(tensor: Storage) -> bool:
    return tensor.format.levels in _BY_ROWS_OR_COLUMNS


def to_pydata(tensor: Storage) -> Any:
    sparse = import_extra("sparse", "dev")
    fill, levels = tensor.fill, tensor.format.levels
    if takes_buffers(tensor):
        parts = tensor.arrays()[::-1]
        return sparse.GCXS(parts, tensor.shape, compressed_axes=(levels[0].dim,), fill_value=fill)
    if not len(tensor.shape):
        return sparse.COO.from_numpy(to_array(tensor), fill_value=fill)
    in_order = [level.dim for level in levels] == list(range(len(tensor.shape)))
    listed = tensor if in_order and not levels[-1].kind.full else reformat(tensor, "coo")
    return sparse.COO(
        *entries(listed), tensor.shape, has_duplicates=False, sorted=True, fill_value=fill
    )
