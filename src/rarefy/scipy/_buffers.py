"""SciPy's buffers as the operand of one call, and a result's buffers as a SciPy array.

Users write to `data`, `indices` and `indptr` at any time, and SciPy's flags do not notice. So
nothing about them is remembered: each call checks what its kernel relies on.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from rarefy.base import dtypes
from rarefy.base.dtypes import INT32, INT64, Array, DType
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import is_tidy
from rarefy.formats.format import as_format, at_rank
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, readable
from rarefy.runtime import convert
from rarefy.scipy._choice import DamagedError, policy, require

COMPRESSED = ("csr", "csc")


def is_matrix(value: Any) -> bool:
    """Whether it is sparse and has two sides, neither of them empty."""
    return bool(sp.issparse(value) and len(value.shape) == 2 and 0 not in value.shape)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_)


def upcast(*types: DType) -> DType:
    """The type of SciPy's result. It has no halves."""
    common = np.result_type(*types)
    return dtypes.accumulator(dtypes.element_type(common))


def line_format(array: Any) -> str:
    """The compressed format in which SciPy computes with this array."""
    return "csc" if array.format == "csc" else "csr"


def lines(array: Any) -> int:
    """The number of rows, or of columns for CSC."""
    return int(array.shape[array.format == "csc"])


def values(array: Any) -> Array:
    data = array.data
    require(type(data) is np.ndarray and data.ndim == 1)
    require(dtypes.element_type(data.dtype) == upcast(data.dtype) == data.dtype)
    return readable(data)


def _index(buffer: Any, length: int) -> Array:
    require(type(buffer) is np.ndarray and buffer.dtype in (INT32, INT64))
    require(buffer.ndim == 1 and len(buffer) >= length >= 0)
    return readable(buffer[:length])  # SciPy allows spare room at the end


def _as_stored(array: Any) -> Storage:
    require(is_matrix(array) and array.format in COMPRESSED)
    data, positions = values(array), _index(array.indptr, lines(array) + 1)
    count = int(positions[-1])
    require(positions[0] == 0 and count <= len(data) and len(array.indptr) == len(positions))
    levels = Buffers(), Buffers(positions, _index(array.indices, count))
    format, zero = at_rank(array.format, 2), data.dtype.type(0)
    return Storage(format, array.shape, levels, data[:count], zero, raw=True)


def walked(array: Any, dtype: DType) -> Tensor:
    """For a kernel that only walks each line's entries, in any order, and adds them in `dtype`.

    CSR and CSC go unchecked. The kernel then uses the same addresses as SciPy's own loop.
    """
    if array.format == "coo":
        require(is_matrix(array))
        return from_coords(array.coords, values(array), array.shape, "csr", dtype=dtype)
    return Tensor._wrap(_as_stored(array))


def _checked(array: Any, sorts: bool) -> Storage:
    """Raw, if a compressed array is not canonical and the caller `sorts` such a one."""
    storage, side = _as_stored(array), array.shape[array.format == "csr"]
    positions, coordinates = storage.levels[1]
    assert positions is not None and coordinates is not None
    if (positions[1:] < positions[:-1]).any():
        raise DamagedError("indptr must be a non-decreasing sequence")
    if raw := not is_tidy(coordinates, positions[1:], side):
        if not 0 <= coordinates.min() <= coordinates.max() < side:
            raise DamagedError(f"indices must be >= 0 and < {side}")
        require(sorts)
    return storage._replace(raw=raw)


def canonical(
    array: Any, format: str | None = None, *, dtype: DType | None = None, sorts: bool = False
) -> Tensor:
    """As CSR or CSC, sorted and with its duplicates added up, after a cast to `dtype`.

    Sorting a compressed array costs more than most of SciPy's methods, so it must be asked for.
    """
    wanted = format or line_format(array)
    if array.format == "coo":
        return from_coords(array.coords, values(array), array.shape, wanted)
    sorts = sorts or policy.always
    storage = _checked(array if array.format in COMPRESSED else array.tocsr(), sorts)
    if storage.raw and dtype is not None:
        storage = storage._replace(values=storage.values.astype(dtype), fill=dtype.type(0))
    return Tensor._wrap(convert.reformat(storage, as_format(wanted)))


def is_in_place(tensor: Tensor, array: Any) -> bool:
    """Whether `canonical` found nothing to change."""
    return array.format in COMPRESSED and np.may_share_memory(tensor.values, array.data)


def same_entries(array: Any, format: str | None = None, sorts: bool = False) -> Tensor:
    """As `canonical`, for a method in which SciPy keeps duplicates apart."""
    tensor = canonical(array, format, sorts=sorts)
    require(tensor.nnz == array.nnz)
    return tensor


def index_arrays(array: Any) -> tuple[Any, ...]:
    if array.format == "coo":
        return tuple(array.coords)
    return (array.indices, array.indptr) if hasattr(array, "indptr") else ()


def scipy_class(format: str, like: Any) -> Any:
    return getattr(sp, f"{format}_{'array' if isinstance(like, sp.sparray) else 'matrix'}")


def result(tensor: Tensor, first: Any, *others: Any) -> Any:
    """A CSR, CSC or COO result as an array of SciPy's that shares nothing with the operands.

    Like SciPy's own results it has no flags set, which a write to `indices` would leave stale.
    """
    theirs = [buffer for array in (first, *others) for buffer in index_arrays(array)]
    *pattern, data = tensor._storage.arrays()
    # SciPy's arrays keep wide indices wide. Its matrices narrow them wherever they can.
    types = [buffer.dtype for buffer in (*pattern, *(theirs * isinstance(first, sp.sparray)))]
    width = np.result_type(*types, INT64 if max(tensor.shape) >= 2**31 else INT32)
    pattern = [_private(buffer.astype(width, copy=False), theirs) for buffer in pattern]
    data = _private(data, [getattr(array, "data", None) for array in (first, *others)])
    format = next(name for name in (*COMPRESSED, "coo") if tensor.format == at_rank(name, 2))
    parts = (data, tuple(pattern[1:])) if format == "coo" else (data, *pattern[::-1])
    return scipy_class(format, first)(parts, shape=tensor.shape)


def _private(buffer: Array, theirs: list[Any]) -> Array:
    shared = any(np.may_share_memory(buffer, other) for other in theirs)
    return buffer.copy() if shared or not buffer.flags.writeable else buffer


def dense_result(elements: Array, like: Any, shape: tuple[int, ...]) -> Any:
    """A matrix class gives an `np.matrix` of this shape."""
    return elements if isinstance(like, sp.sparray) else elements.reshape(shape).view(np.matrix)
