"""Matrix products."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.notation.parser import parse
from rarefy.core.kernels import Kernel
from rarefy.formats.format import as_format
from rarefy.runtime import host
from rarefy.runtime.dispatch import Settings, dispatcher
from rarefy.scipy import _buffers as buffers
from rarefy.scipy import _estimates as estimates
from rarefy.scipy._choice import require, require_gain

_SORTS_FROM = 10  # multiplications for each entry, from which sorting the operands is repaid
# SciPy adds a product's terms one after another. Keeping track of their rounding errors would
# double the time of a transposed product, so only far longer sums than usual get that.
_LONGEST_SUM = 1 << 14


@cache
def _kernel(source: str, format: str, threads: int) -> Kernel:
    target = replace(host.target(threads), longest_sum=_LONGEST_SUM)
    request = Request(as_format(format), prune=format != "dense")
    return Kernel(dispatcher(parse(source), request, Settings(threads, target=target)))


def _product(source: str, format: str, **operands: Any) -> Any:
    return _kernel(source, format, host.default_threads())(**operands)


def matmul(left: Any, right: Any) -> Any:
    if isinstance(right, np.ndarray):
        return _with_dense(left, right, transposed=False)
    require(buffers.is_matrix(left) and buffers.is_matrix(right))
    require(left.shape[1] == right.shape[0] and not left.format == right.format == "dia")
    return _with_sparse(left, right)


def rmatmul(right: Any, left: Any) -> Any:
    require(isinstance(left, np.ndarray))
    return _with_dense(right, left.T, transposed=True).T


def _with_dense(array: Any, dense: Array, transposed: bool) -> Any:
    require(array.format != "dia" and buffers.is_matrix(array))
    rows, columns = array.shape[::-1] if transposed else array.shape
    require(dense.ndim in (1, 2) and len(dense) == columns and dense.size)
    width, entries = dense.size // columns, array.data.size
    gathers = array.format == ("csc" if transposed else "csr")
    if width == 1:
        scipy, kernel = entries, (1.05 if gathers else 1.3) * entries
    else:
        scipy = (1 + 0.22 * width) * entries + rows * width
        kernel = (1 + 0.14 * width) * entries + 0.5 * rows * width
    # Threads that scatter each fill a result of their own.
    serial = estimates.walking(array) + (0 if gathers else 0.7 * rows * width)
    require_gain("dense product", scipy=scipy, kernel=kernel, serial=serial)
    require(type(dense) in (np.ndarray, np.matrix) and (array.format, rows) != ("coo", 1))
    x = np.asarray(dense, buffers.upcast(array.dtype, dense.dtype), order="C")
    A = buffers.walked(array, x.dtype)
    A = A.T if transposed else A
    if width == 1:
        product = _product("y[i] = A[i,j] * x[j]", "dense", A=A, x=x.ravel())
    else:
        product = _product("Y[i,k] = A[i,j] * X[j,k]", "dense", A=A, X=x)
    product = product.reshape(rows, *dense.shape[1:])
    return (
        buffers.dense_result(product, array, product.shape) if type(dense) is np.matrix else product
    )


def _diagonal(array: Any) -> Array | None:
    """Its values, if it stores the whole diagonal and nothing else."""
    n = array.shape[0]
    if array.format not in ("csr", "csc", "dia") or not array.shape[1] == array.nnz == n:
        return None
    if array.format == "dia":  # whose zeros SciPy takes for gaps
        whole = array.offsets.tolist() == [0] and array.data[0, :n].all()
        return array.data[0, :n] if whole else None
    steps = np.arange(n + 1, dtype=array.indptr.dtype)
    plain = np.array_equal(array.indptr, steps) and np.array_equal(array.indices, steps[:-1])
    return buffers.values(array) if plain else None


def _with_sparse(left: Any, right: Any) -> Any:
    format, dtype = buffers.line_format(left), buffers.upcast(left.dtype, right.dtype)
    # A diagonal matrix is a vector in another format, and as that it needs no workspace.
    for diagonal, other, scaling in (
        (left, right, "C[i,j] = d[i] * A[i,j]"),
        (right, left, "C[i,j] = A[i,j] * d[j]"),
    ):
        if (d := _diagonal(diagonal)) is not None:
            kernel, checks = 2 * other.nnz + 10 * buffers.lines(other), estimates.checking(other)
            require_gain("scaling", scipy=4.6 * other.nnz, kernel=kernel, serial=checks)
            A = buffers.canonical(other, dtype=dtype)
            product = _product(scaling, format, d=d, A=A)
            return buffers.result(product, left, right)
    terms, lines = estimates.multiplications(left, right), buffers.lines(left)
    entries, checks = min(terms, left.shape[0] * right.shape[1]), estimates.checking(left, right)
    scipy = 4.5 * terms + 2.5 * entries + 30 * lines
    kernel = 3.5 * terms + 3 * entries + min(500 * lines, 20 * terms)
    require_gain("sparse product", scipy=scipy, kernel=kernel, serial=checks)
    if estimates.is_regular(left) and estimates.is_regular(right):
        require_gain("sparse product", scipy=2.4 * terms, kernel=3.4 * terms, serial=checks)
    sorts = terms > _SORTS_FROM * (left.nnz + right.nnz)
    A = buffers.canonical(left, dtype=dtype, sorts=sorts)
    B = A if right is left else buffers.canonical(right, dtype=dtype, sorts=sorts)
    product = _product("C[i,j] = A[i,k] * B[k,j]", format, A=A, B=B)
    return buffers.result(product, left, right)
