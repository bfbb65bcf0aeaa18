"""A bound operand's values are kept in fewer bytes, and nothing but the speed shows it."""

import pickle

import numpy as np
import pytest

import rarefy as rf

N = 3000
rng = np.random.default_rng(0)
x = rng.standard_normal(N)
SPMV = "y[i] = A[i,j] * x[j]"


def matrix(*odd, dtype=float):
    """Small integers, but for some values that no sample meets."""
    A = rf.random((N, N), 0.04, "csr", rng=0, dtype=dtype)
    A.values[:] = rng.integers(-128, 128, A.nnz)
    A.values[1 : 1 + len(odd)] = odd
    return A


@pytest.mark.parametrize(
    ("odd", "kept"),
    [
        ((), "int8"),
        ((128,), "int16"),
        ((2.0**15,), "float32"),
        ((0.5, -0.0, np.inf), "float32"),
        ((-0.0,), "float32"),
        ((0.1,), "float64"),
        ((2.0**24 + 1,), "float64"),
        ((1e-300,), "float64"),
    ],
)
def test_every_bit_of_the_values_stays(odd, kept):
    A = matrix(*odd)
    copy = rf.kernel("B[i,j] = A[i,j]").bind(A=A)
    assert copy._fixed["A"].dtype == kept
    B = copy()
    assert (B.format, B.dtype) == (A.format, A.dtype)
    assert B.values.tobytes() == A.values.tobytes()


@pytest.mark.parametrize(
    ("source", "dtype", "options"),
    [
        (SPMV, "float64", {}),
        ("y[i] = A[i,j] * A[i,j] * x[j]", "float32", {}),
        ("y[i] = sum(A[i,j] ** 5, j) + x[i]", "float32", {"dtype": "float64"}),
        ("y[i] = sum(-A[i,j], j) + sum(stored(A[i,j]) * x[j], j)", "float64", {}),
    ],
)
def test_arithmetic_keeps_its_type(source, dtype, options):
    A, kernel = matrix(dtype=dtype), rf.kernel(source, **options)
    bound, free = kernel.bind(A=A)(x=x), kernel(A=A, x=x)
    assert bound.dtype == free.dtype
    np.testing.assert_allclose(bound, free, rtol=1e-10, atol=1e-8)


def test_pickles_later_binds_and_c_files_get_the_operand_as_it_was_given():
    A, kernel = matrix(), rf.kernel(SPMV)
    bound, wanted = kernel.bind(A=A), A.to_numpy() @ x
    for result in (pickle.loads(pickle.dumps(bound))(x=x), bound.bind(x=x)()):
        np.testing.assert_allclose(result, wanted, atol=1e-8)
    assert bound.emit("c", x=x) == kernel.emit("c", A=A, x=x)


def test_a_sweep_still_looks_its_divisors_up_once():
    A = matrix()
    A[np.arange(N), np.arange(N)] = 20_000
    sweep = rf.kernel("for i in range(n):\n x[i] += (b[i] - sum(A[i,j] * x[j], j)) / A[i,i]")
    bound, given = sweep.bind(A=A), {"b": x, "n": N}
    assert "a divisor for each trip" in bound.explain(x=np.zeros(N), **given)
    np.testing.assert_allclose(bound(x=np.zeros(N), **given), sweep(A=A, x=np.zeros(N), **given))
