"""A floating sum of any length is about as accurate as NumPy's pairwise one."""

import numpy as np
import pytest

import rarefy as rf

N = 3_000_000
TOLERANCE = {
    "float32": 1e-5,
    "complex64": 1e-5,
    "float64": 2e-14,
}  # a plain sum is 1,000 times worse


def tall(format, dtype, width=2):
    """Every entry is 0.1, the worst case: all the roundings then lean one way."""
    rows, columns = np.divmod(np.arange(N * width), width)
    return rf.from_coords([rows, columns], 0.1, (N, width), "csr", dtype=dtype).asformat(format)


def near(got, terms, dtype):
    wanted = terms * np.dtype(dtype).type(0.1).item()
    values = got.values if isinstance(got, rf.Tensor) else got
    assert values.dtype == dtype and values.size
    np.testing.assert_allclose(values, wanted, TOLERANCE[dtype])


def test_forty_million_ones():
    ones = np.ones(40_000_000, np.float32)
    A = rf.from_buffers(
        "csr", (1, len(ones)), [[0, len(ones)], np.arange(len(ones), dtype="i4")], ones
    )
    total = rf.jit(lambda A: np.log1p(A).sum())(A)
    np.testing.assert_allclose(total, 4e7 * np.log(2), 2e-6)
    np.testing.assert_allclose(A @ ones, [4e7], 1e-6)


@pytest.mark.parametrize(
    ("format", "dtype", "threads"),
    [("csr", "float32", 1), ("csr", "float64", 3), ("csc", "float32", 3), ("coo", "complex64", 1)],
)
def test_along_any_axis(format, dtype, threads):
    A, x = tall(format, dtype), np.ones(N, dtype)
    near(rf.compute("s = A[i,j] * x[i]", A=A, x=x, threads=threads), 2 * N, dtype)
    near(rf.compute("y[j] = A[i,j] * x[i]", A=A, x=x, threads=threads), N, dtype)
    X = np.ones((N, 3), dtype)
    near(rf.compute("Y[j,k] = A[i,j] * X[i,k]", A=A, X=X, threads=threads), N, dtype)


@pytest.mark.parametrize(
    "source", ["y[j] = D[i,j]", "s = D[i,j]", "G[j,k] = D[i,j] * (D[i,k] > 0)"]
)
def test_dense(source):
    D = np.full((N, 2), 0.1, np.float32)
    near(rf.compute(source, D=D), N * (2 if source[0] == "s" else 1), "float32")


@pytest.mark.parametrize(("side", "format"), [(2, "csr"), (2**40, "dcsr")])
def test_into_a_sparse_result(side, format):
    (rows, columns), values = tall("csr", "float32").to_coords()
    A = rf.from_coords([rows, columns], values, (N, side), "csr")
    B = rf.from_coords([rows, columns], np.float32(1), (N, side), "csr")
    near(rf.compute("G[j,k] = A[i,j] * B[i,k]", A=A, B=B, format=format), N, "float32")


def test_one_long_column_among_short_ones():
    rows = np.repeat(np.arange(N), 2)
    columns = np.stack([np.where(np.arange(N) % 10, np.arange(N) - 1, 0), np.arange(N)], 1).ravel()
    A = rf.from_coords(
        [rows, columns + (rows > 0) * (columns > 0)], np.float32(0.1), (N, N + 1), "csr"
    )
    terms = np.bincount(A.coordinates(1), A.values.astype(float) / np.float32(0.1))
    near(A.sum(0)[:1], terms[0], "float32")


@pytest.mark.parametrize(("step", "tolerance"), [(16, 1e-5), (1, 3e-5)], ids=["spread", "bunched"])
def test_a_hub_that_few_rows_reach(step, tolerance):
    rows, terms = np.arange(N), N // 16
    columns = 1 + rows % 20_000
    columns[: terms * step : step] = 0
    A = rf.from_coords([rows, columns], np.float32(0.1), (N, 20_001), "csr")
    y = rf.compute("y[j] = A[i,j] * x[i]", A=A, x=np.ones(N, np.float32))
    np.testing.assert_allclose(y, np.bincount(columns) * np.float32(0.1).item(), tolerance)


def test_duplicates_in_a_list():
    near(rf.from_coords([np.arange(N) % 2], np.float32(0.1), (2,), "csf"), N // 2, "float32")


@pytest.mark.parametrize("odd", [np.inf, np.nan, 3e38])
def test_what_is_not_finite_stays_so(odd):
    D = np.ones((5000, 2), np.float32)
    D[[7, 4000], 0] = odd
    with np.errstate(over="ignore"):
        wanted = D.sum(0)
    for format in ("csr", "csc"):
        np.testing.assert_array_equal(rf.asarray(D, format).sum(0), wanted)
