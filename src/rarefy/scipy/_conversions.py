"""Changes of format and of order, and the functions that build one array from others."""

from __future__ import annotations

import math
from inspect import signature
from typing import Any

import numpy as np
import scipy.sparse as sp

from rarefy.array import joining, products, rearranging
from rarefy.core.construct import from_coords
from rarefy.core.kernels import compute
from rarefy.core.tensor import Tensor
from rarefy.scipy import _buffers as buffers
from rarefy.scipy import _estimates as estimates
from rarefy.scipy._choice import require, require_gain


def compress(format: str, array: Any, copy: bool = False) -> Any:
    """`tocsr` or `tocsc`, from another format."""
    require(buffers.is_matrix(array))
    size = array.data.size
    if array.format == "coo":
        scipy, kernel = estimates.compressing(array)
        require_gain("compress", scipy=scipy, kernel=kernel)
        return buffers.result(buffers.canonical(array, format), array)
    require_gain("transpose", scipy=4 * size, kernel=7 * size, serial=estimates.checking(array))
    return buffers.result(buffers.same_entries(array, format), array)


def tocoo(array: Any, copy: bool | None = None) -> Any:
    size = array.data.size
    require_gain("tocoo", scipy=0.7 * size, kernel=0.6 * size, serial=1.2 * size)
    A = buffers.same_entries(array)
    require(buffers.is_in_place(A, array))  # SciPy keeps even a wrong order
    listed = A.asformat("coo") if array.format == "csr" else A.T.asformat("coo")
    result = buffers.result(listed, array)
    result = result if array.format == "csr" else result.T
    if copy is None:  # SciPy's default differs by format and by release
        copy = signature(buffers.scipy_class(array.format, array).tocoo).parameters["copy"].default
    if not copy:
        result.data = array.data[: A.nnz]
    result.has_canonical_format = array.format == "csr"
    return result


def toarray(array: Any, order: Any, out: Any) -> Any:
    require(out is None and order in (None, "C", "F"))
    elements = math.prod(array.shape)
    require_gain("toarray", scipy=0.5 * elements, kernel=elements, serial=array.data.size)
    by_columns = order == "F" or (order is None and array.format == "csc")
    A = buffers.walked(array, array.dtype)
    dense = compute("D[i,j] = A[i,j]", format="dense", A=A.T if by_columns else A)
    return dense.T if by_columns else dense


def sum_duplicates(array: Any) -> None:
    """In place, of an array that SciPy has found not to be canonical."""
    size = array.data.size
    if array.format != "coo":
        _require_gain_of_sorting(array)
        _overwrite(array, buffers.canonical(array, sorts=True))
    else:
        require_gain("sort list", scipy=100 * size, kernel=20 * size)
        require(size)
        *pattern, data = from_coords(
            array.coords, buffers.values(array), array.shape
        )._storage.arrays()
        array.coords = tuple(row.astype(array.coords[0].dtype) for row in pattern[1:])
        array.data = data.copy()
    array.has_canonical_format = True


def sort_indices(array: Any) -> None:
    _require_gain_of_sorting(array)
    _overwrite(array, buffers.same_entries(array, sorts=True))
    array.has_sorted_indices = True


def _require_gain_of_sorting(array: Any) -> None:
    require(buffers.is_matrix(array))
    scipy, kernel = estimates.sorting(array)
    serial = estimates.checking(array) + 0.6 * array.data.size
    require_gain(
        "sort", scipy=0 if array.has_sorted_indices else scipy, kernel=kernel, serial=serial
    )


def _overwrite(array: Any, tensor: Tensor) -> None:
    """SciPy sorts within the buffers, and so also sorts the transposes that share them."""
    targets = array.indptr, array.indices, array.data
    require(all(target.flags.writeable for target in targets))
    for target, buffer in zip(targets, tensor._storage.arrays(), strict=True):
        target[: len(buffer)] = buffer
    array.prune()


def stack(axis: int, blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    """`vstack` or `hstack`, of arrays that all have the compressed format of the result."""
    require(isinstance(blocks, list | tuple) and blocks and dtype is None)
    layout = getattr(blocks[0], "format", None)
    require(layout in buffers.COMPRESSED and format in (None, layout))
    size = sum(getattr(block, "nnz", 0) for block in blocks)
    if layout == buffers.COMPRESSED[axis]:
        require_gain("append", scipy=size, kernel=0, serial=1.4 * size)
    else:
        passes = math.ceil(math.log2(len(blocks)))  # they are joined in pairs
        require_gain("interleave", scipy=4 * size, kernel=6 * size * passes, serial=size)
    require(all(buffers.is_matrix(block) and block.format == layout for block in blocks))
    joined = joining.concatenate(list(map(buffers.same_entries, blocks)), axis)
    return buffers.result(joined.asformat(layout), *_arrays_first(blocks))


def _arrays_first(operands: Any) -> list[Any]:
    """One array among matrices makes the result an array."""
    return sorted(operands, key=lambda operand: not isinstance(operand, sp.sparray))


def triangle(function: str, A: Any, k: Any = 0, format: Any = None) -> Any:
    """`tril` or `triu`."""
    require(getattr(A, "format", None) in buffers.COMPRESSED)
    size = A.data.size
    require_gain(function, scipy=3.7 * size, kernel=1.8 * size, serial=size + estimates.checking(A))
    kept = getattr(rearranging, function)(buffers.same_entries(A), k).asformat(A.format)
    return buffers.result(kept, A).asformat(format or "coo")


def kron(A: Any, B: Any, format: Any = None) -> Any:
    require(format in buffers.COMPRESSED and buffers.is_matrix(A) and buffers.is_matrix(B))
    size = A.nnz * B.nnz
    require(size and A.dtype == B.dtype != np.bool_)
    require_gain("kron", scipy=14 * size, kernel=12 * size, serial=estimates.checking(A, B))
    product = products.kron(*(buffers.canonical(x, sorts=True) for x in (A, B)))
    require(isinstance(product, Tensor))  # which a single element is not
    return buffers.result(product.asformat(format), *_arrays_first((A, B)))
