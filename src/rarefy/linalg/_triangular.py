"""Forward and back substitution."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

import numpy as np

from rarefy.array.tracing import as_array, direct, to_numpy
from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError, RarefyError
from rarefy.core.construct import asarray
from rarefy.core.kernels import compute, kernel
from rarefy.core.tensor import Tensor


class SingularError(RarefyError, np.linalg.LinAlgError):
    """A matrix has no inverse."""


def solve_triangular(A: Any, b: Any, *, lower: bool = False, unit_diagonal: bool = False) -> Any:
    """The `x` for which `A @ x` is `b`, where all of `A` outside one triangle counts as 0.

    `b` is a vector, or has a column for each right-hand side. With `unit_diagonal`, the
    diagonal counts as 1.
    """
    A, b = as_array(A), as_array(b)
    if A.ndim != 2 or A.shape[0] != A.shape[1]:
        raise InvalidError(f"a triangular matrix is square, but A has shape {A.shape}")
    if b.ndim not in (1, 2) or b.shape[0] != A.shape[0]:
        raise InvalidError(
            f"A has shape {A.shape}, so b has {A.shape[0]} rows, not shape {b.shape}"
        )
    return direct(partial(_solve_triangular, lower=bool(lower), unit=bool(unit_diagonal)), A, b)


def _solve_triangular(matrix: Any, rhs: Any, lower: bool, unit: bool) -> Any:
    A, b = asarray(matrix), np.asarray(to_numpy(rhs))
    # Integers give float64, and half precision float32, as in SciPy.
    kinds = (np.dtype(float) if t.kind in "biu" else t for t in (A.dtype, b.dtype))
    b = b.astype(np.result_type(*(np.promote_types(t, np.float32) for t in kinds)), copy=False)
    source = partial(_source, lower, unit, b.ndim == 2, A.format.levels[0].dim == 1, b.dtype.name)
    if b.ndim == 1 and b.size and A.format.levels[0].dim == 0 and not A.format.levels[-1].kind.full:
        x = kernel(source(quick=True))(A=A, b=b, n=len(b))
        if _is_finite(x):
            return x
    x = kernel(source(quick=False))(A=A, b=b, n=len(b))
    if not (unit or (x.size and _is_finite(x))):
        _check_diagonal(A)
    return x


@cache
def _source(lower: bool, unit: bool, many: bool, by_columns: bool, dtype: str, quick: bool) -> str:
    """Each row waits for those before it, so the `quick` form takes two things out of that wait.

    It multiplies by the diagonal's reciprocal. And it lets the other triangle meet the zeros that
    `x` starts as. If either goes wrong, the result has an infinity or a nan.
    """
    values, r = "range(n)" if lower else "reversed(range(n))", ",r" * many
    before, diagonal = "j < i" if lower else "j > i", f"{dtype}(A[i,i])"
    if by_columns:
        return f"""
            x[i{r}] = b[i{r}]
            for j in {values}:
                {"" if unit else f"x[j{r}] = x[j{r}] / A[j,j]"}
                x[i{r}] = x[i{r}] - where({before}, A[i,j] * x[j{r}], 0)
        """
    term = f"A[i,j] * x[j{r}]" if quick else f"where({before}, A[i,j] * x[j{r}], 0)"
    scaled = "" if unit else f"* (1 / {diagonal})" if quick else f"/ {diagonal}"
    return f"for i in {values}: x[i{r}] = (b[i{r}] - sum({term}, j)) {scaled}"


def _is_finite(x: Array) -> bool:
    return bool(kernel("finite = all(isfinite(x[i]), i)")(x=x.reshape(-1)))


def _check_diagonal(A: Tensor) -> None:
    zeros = np.flatnonzero(compute("zero[i] = A[i,i] == 0", A=A, format="dense"))
    if len(zeros):
        raise SingularError(f"the matrix is singular: A[{zeros[0]}, {zeros[0]}] is 0")
