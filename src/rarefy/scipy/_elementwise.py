"""Elementwise operations. SciPy drops a zero from a merge or a comparison, and keeps any other."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from rarefy.array.elementwise import pointwise
from rarefy.base.dtypes import BOOL, Array
from rarefy.core.kernels import compute
from rarefy.core.tensor import Tensor
from rarefy.scipy import _buffers as buffers
from rarefy.scipy import _estimates as estimates
from rarefy.scipy._choice import policy, require, require_gain

# Each with the nanoseconds that it adds to the copying of an entry. NumPy has vector code for the
# trigonometric and hyperbolic functions, which no kernel beats.
FUNCTIONS = {
    **dict.fromkeys(("ceil", "deg2rad", "floor", "rad2deg", "rint", "sign", "sqrt", "trunc"), 0),
    **dict.fromkeys(("expm1", "log1p"), 1),
}
_MERGES = {
    "add": "A[i,j] + B[i,j]",
    "subtract": "A[i,j] - B[i,j]",
    # Unlike NumPy's, SciPy's extremes of two arrays keep the first operand beside a nan.
    "maximum": "where(A[i,j] < B[i,j], B[i,j], A[i,j])",
    "minimum": "where(B[i,j] < A[i,j], B[i,j], A[i,j])",
    "not_equal": "A[i,j] != B[i,j]",
    "less": "A[i,j] < B[i,j]",
    "greater": "A[i,j] > B[i,j]",
    "multiply": "A[i,j] * B[i,j]",
}
# SciPy multiplies a gap like any zero, so `inf` or `nan` beside one gives `nan`.
_PRODUCT_WITH_WEAK_ZEROS = (
    "where(stored(A[i,j]) & stored(B[i,j]), A[i,j] * B[i,j], (A[i,j] + B[i,j]) * zero[j])"
)


def _require_gain_of_map(array: Any, job: str) -> None:
    # Either side copies the indices, which is most of the work.
    size, work = array.data.nbytes, FUNCTIONS.get(job, 0) * array.data.size
    require_gain(job, scipy=0.075 * size + work, kernel=0.045 * size + work, serial=0.04 * size)


def _with_values(array: Any, data: Array) -> Any:
    pattern = tuple(buffer.copy() for buffer in buffers.index_arrays(array))
    parts = (data, pattern) if array.format == "coo" else (data, *pattern)
    return buffers.scipy_class(array.format, array)(parts, shape=array.shape, dtype=data.dtype)


def _mapped(array: Any, function: str, *numbers: Any) -> Any:
    """The pattern plays no part, so it may be in any order and of any rank."""
    return _with_values(array, pointwise(function, buffers.values(array), *numbers))


def apply(function: str, array: Any) -> Any:
    _require_gain_of_map(array, function)
    require(array.dtype.kind != "b")
    if function != "negative":
        array.sum_duplicates()
    return _mapped(array, function)


def power(array: Any, n: Any, dtype: Any = None) -> Any:
    require(buffers.is_number(n) and dtype is None and array.dtype.kind != "b")
    require(n in (1, 2, 0.5) or (type(n) is int and n > 0 and array.dtype.kind in "iu"))
    _require_gain_of_map(array, "power")
    array.sum_duplicates()
    return _mapped(array, "power", n)


def scale(array: Any, factor: Any) -> Any:
    require(buffers.is_number(factor))
    _require_gain_of_map(array, "scale")
    return _mapped(array, "multiply", factor)


def divide(array: Any, other: Any) -> Any:
    if isinstance(other, np.ndarray) and other.ndim:
        return multiply(array, np.divide(1, other))
    require(buffers.is_number(other) and other)
    _require_gain_of_map(array, "scale")
    real = np.can_cast(array.dtype, np.float64)
    return _mapped(array.astype(np.float64, copy=False) if real else array, "multiply", 1 / other)


def multiply(array: Any, other: Any) -> Any:
    if buffers.is_number(other):
        return scale(array, other)
    if not isinstance(other, np.ndarray):
        return merge("multiply", array, other)
    rows, columns = array.shape
    require(type(other) in (np.ndarray, np.matrix) and rows > 1 and columns > 1)
    size, checks = array.data.size, estimates.checking(array)
    require_gain("weighting", scipy=3 * size, kernel=size, serial=0.7 * size + checks)
    dense = np.atleast_2d(np.asarray(other))
    factors = {(rows, columns): "X[i,j]", (1, columns): "X[0,j]", (rows, 1): "X[i,0]"}
    require(dense.shape in factors)
    A = buffers.canonical(array) if array.format == "coo" else buffers.same_entries(array)
    product = compute(f"C[i,j] = A[i,j] * {factors[dense.shape]}", format=A.format, A=A, X=dense)
    if not buffers.is_in_place(A, array) or product.nnz != A.nnz:
        return buffers.result(product, array).tocoo(copy=False)
    listed = buffers.scipy_class(array.format, array).tocoo(array)
    listed.data = product.values
    return listed


def add(function: str, array: Any, other: Any) -> Any:
    if not isinstance(other, np.ndarray):
        return merge(function, array, other)
    require(type(other) in (np.ndarray, np.matrix) and other.shape == array.shape)
    require_gain("dense sum", scipy=other.size, kernel=other.size, serial=array.data.size)
    dtype = buffers.upcast(array.dtype, other.dtype)
    require(dtype == np.result_type(array.dtype, other.dtype))
    # SciPy adds each duplicate to the dense array, but sums them first to subtract.
    summed = dtype if function == "add" else array.dtype
    A = (buffers.walked if array.format == "coo" else buffers.canonical)(array, dtype=summed)
    total = compute(f"C[i,j] = {_MERGES[function]}", format="dense", A=A, B=np.asarray(other))
    return buffers.dense_result(total, array, array.shape)


def merge(function: str, left: Any, right: Any) -> Any:
    require(function in _MERGES and buffers.is_matrix(right) and left.shape == right.shape)
    _require_gain_of_merge(function, left, right)
    format, dtype = buffers.line_format(left), buffers.upcast(left.dtype, right.dtype)
    operands: dict[str, Any] = {
        "A": buffers.canonical(left, dtype=dtype),
        "B": buffers.canonical(right, dtype=dtype),
    }
    body = _MERGES[function]
    if function == "multiply" and not all(map(_is_finite, operands.values())):
        require(policy.always)
        body, operands["zero"] = _PRODUCT_WITH_WEAK_ZEROS, np.zeros(left.shape[1], dtype)
    merged = compute(f"C[i,j] = {body}", format=format, prune=True, **operands)
    return buffers.result(merged, left, right)


def _require_gain_of_merge(function: str, left: Any, right: Any) -> None:
    size = left.nnz + right.nnz
    # How often the next entry comes from the other operand, by surprise.
    mixing = 2 * min(left.nnz, right.nnz) / max(size, 1)
    plain, mixed = (1.4, 3.2) if function == "multiply" else (2, 2.2)
    scipy, kernel = (1.7 + 3 * mixing) * size, (plain + mixed * mixing) * size
    checks, lines = estimates.checking(left, right), 15 * buffers.lines(left)
    require_gain(function, scipy=scipy, kernel=kernel + lines, serial=checks)
    if estimates.look_alike(left, right) or all(map(estimates.is_regular, (left, right))):
        require_gain(function, scipy=1.15 * size, kernel=1.8 * size, serial=checks)


def _is_finite(tensor: Tensor) -> bool:
    """False too if the sum overflows, which costs only time."""
    with np.errstate(all="ignore"):
        return tensor.dtype.kind in "biu" or bool(np.isfinite(tensor.values.sum()))


def compare(function: str, test: Callable[..., Any], array: Any, other: Any) -> Any:
    """Also `maximum` and `minimum`. Only where the gaps stay zeros, as SciPy warns of the rest."""
    if not buffers.is_number(other):
        return merge(function, array, other)
    require(other == other and not test(0, other))
    size = array.data.size
    kernel = 1.2 * size + 4 * buffers.lines(array)
    require_gain(function, scipy=1.6 * size, kernel=kernel, serial=estimates.checking(array))
    dtype = BOOL
    if function in ("maximum", "minimum"):  # whose types differ between SciPy's releases
        dtype = getattr(csr_array((1, 1), dtype=array.dtype), function)(other).dtype
    A = buffers.canonical(array)
    if array.format != "coo" and not buffers.is_in_place(A, array):
        array.sum_duplicates()  # which SciPy does to its operand
    source = f"C[i,j] = where(stored(A[i,j]), {function}(A[i,j], t), False)"
    return buffers.result(
        compute(source, format=A.format, dtype=dtype, prune=True, A=A, t=other), array
    )


COMPARISONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "__eq__": ("equal", operator.eq),
    "__ne__": ("not_equal", operator.ne),
    "__lt__": ("less", operator.lt),
    "__le__": ("less_equal", operator.le),
    "__gt__": ("greater", operator.gt),
    "__ge__": ("greater_equal", operator.ge),
    "maximum": ("maximum", np.maximum),
    "minimum": ("minimum", np.minimum),
}
