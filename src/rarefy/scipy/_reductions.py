"""Sums, means, extremes and diagonals."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from rarefy.array.tracing import to_numpy
from rarefy.base import dtypes
from rarefy.base.dtypes import Array, DType
from rarefy.core.kernels import compute
from rarefy.scipy import _buffers as buffers
from rarefy.scipy import _estimates as estimates
from rarefy.scipy._choice import require, require_gain


def _axis(axis: Any) -> int:
    require(isinstance(axis, int | np.integer) and type(axis) is not bool and -2 <= axis < 2)
    return int(axis % 2)


def _within_lines(array: Any, axis: int) -> bool:
    return bool(array.format == buffers.COMPRESSED[1 - axis])


def _along(array: Any, axis: int, dtype: DType, term: str, **operands: Any) -> Array:
    """The sum of a term over `axis`, where the term is linear in the entries `A[i,j]`."""
    A = buffers.walked(array, dtype)
    sums: Array = compute(
        f"y[i] = sum({term}, j)", format="dense", A=A if axis else A.T, **operands
    )
    return sums


def _shaped(elements: Array, array: Any, axis: int) -> Any:
    return buffers.dense_result(elements, array, (-1, 1) if axis else (1, -1))


def total(array: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    # SciPy's releases differ on whether a narrower type applies before the sum or after it.
    require(out is None and (dtype is None or np.can_cast(array.dtype, dtype)))
    size, widens = array.data.size, array.dtype.kind in "biu" and array.dtype.itemsize < 8
    if axis is None:
        require_gain("total", scipy=(0.6 if widens else 0.2) * size, kernel=0.22 * size)
        array.sum_duplicates()
        data = buffers.values(array)
        element = dtypes.element_type(data[:0].sum(dtype=dtype).dtype)
        return compute(f"s = sum({element}(v[p]), p)", dtype=element, v=data)
    dim = _axis(axis)
    if _within_lines(array, dim):
        lines = buffers.lines(array)
        scipy, kernel = (1 if widens else 0.25) * size + 12 * lines, 0.45 * size + 3 * lines
    else:
        scipy, kernel = (1.8 if widens else 1) * size, 1.3 * size + buffers.lines(array)
    require_gain("sum", scipy=scipy, kernel=kernel, serial=estimates.walking(array))
    sums = _along(array, dim, array.data[:0].sum().dtype, "A[i,j]")
    return _shaped(sums if dtype is None else sums.astype(dtype, copy=False), array, dim)


def mean(array: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    require(out is None and 0 not in array.shape)
    size = array.data.size
    if axis is None:
        require_gain("total", scipy=0.8 * size, kernel=0.22 * size)
        data, share = buffers.values(array)[: array.nnz], 1 / math.prod(array.shape)
        means = compute("s = sum(share * v[p], p)", v=data, share=share)
    else:
        dim, serial = _axis(axis), estimates.walking(array)
        kernel = (0.45 if _within_lines(array, dim) else 1.3) * size
        require_gain("mean", scipy=0.3 * size + kernel, kernel=kernel, serial=serial)
        inexact = np.result_type(array.dtype, 1.0)
        sums = _along(array, dim, inexact, "share * A[i,j]", share=1 / array.shape[dim])
        means = _shaped(sums, array, dim)
    return means if dtype is None else means.astype(dtype, copy=False)


def extreme(
    function: str, array: Any, axis: Any = None, out: Any = None, *, explicit: bool = False
) -> Any:
    """`max` or `min`. Along an axis SciPy gives COO, without the zeros."""
    require(out is None and array.dtype.kind != "c" and array.nnz)
    size = array.data.size
    if axis is None:
        require_gain(function, scipy=0.25 * size, kernel=0.3 * size)
        array.sum_duplicates()
        best = compute(f"s = {function}(v[p], p)", v=buffers.values(array))
        whole = explicit or array.nnz == math.prod(array.shape)
        return best if whole else getattr(np, function)([best, array.dtype.type(0)])
    dim, checks = _axis(axis), estimates.checking(array)
    lines = buffers.lines(array)
    if _within_lines(array, dim):
        scipy, kernel = 0.3 * size + 27 * lines, 0.7 * size + 14 * lines
    else:
        scipy, kernel = 5 * size, 3 * size
    require_gain(function, scipy=scipy, kernel=kernel, serial=checks)
    A = buffers.canonical(array)
    if array.format == buffers.COMPRESSED[1 - dim] and not buffers.is_in_place(A, array):
        array.sum_duplicates()  # which SciPy does to its operand
    # The entries are reduced and counted apart, since neither then needs a transpose.
    A, loser = A if dim else A.T, (dtypes.lowest if function == "max" else dtypes.highest)(A.dtype)
    best = compute(f"y[i] = {function}(A[i,j], j)", format="dense", A=A.with_fill_value(loser))
    count = compute("n[i] = sum(stored(A[i,j]), j)", format="dense", A=A)
    best[count == 0] = 0
    if not explicit:
        getattr(np, f"{function}imum")(best, best.dtype.type(0), out=best, where=count < A.shape[1])
    if not isinstance(array, sp.sparray):
        best = best[:, None] if dim else best[None]
    return buffers.scipy_class("coo", array)(best)


def diagonal(array: Any, k: Any = 0) -> Any:
    size, lines = array.data.size, buffers.lines(array)
    kernel = min(0.8 * size, 100 * lines)  # a long line is searched, where SciPy scans it
    require_gain("diagonal", scipy=0.7 * size, kernel=kernel, serial=estimates.checking(array))
    return to_numpy(buffers.canonical(array).diagonal(k))


def place_of(
    function: str, array: Any, axis: Any = None, out: Any = None, *, explicit: bool = False
) -> Any:
    """`argmax` or `argmin`."""
    dim, size = _axis(axis), array.data.size
    require(out is None and not explicit and array.dtype.kind != "c")
    across = 0 if _within_lines(array, dim) else 9 * size
    scipy = across + 3000 * min(array.shape[1 - dim], size)
    require_gain(function, scipy=scipy, kernel=across + 5 * size, serial=size)
    A = buffers.canonical(array)
    # SciPy does not give NumPy's place for a stored zero or a nan.
    require(A.values.all() and not np.isnan(A.values).any())
    return _shaped(getattr(A, function)(dim), array, dim)
