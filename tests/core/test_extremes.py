"""`argmax`, `argmin` and `topk`."""

import numpy as np
import pytest

import rarefy as rf
from core.support import entries, refused, same, sample

MATRICES = ["dense", "csr", "csc", "coo", "dcsr", rf.bsr(2, 3)]
A = sample((12, 21), density=0.5)
A[0], A[1], A[2, :9], A[3, 5:7] = 0, -1, -2, np.nan
A[4] = [*[-0.5] * 20, 0]


def top(rows, stored, k):
    """The entries that stay."""
    kept = []
    for i, row in enumerate(rows):
        ranked = sorted(
            np.flatnonzero(stored[i]),
            key=lambda j: (not np.isnan(row[j]), -np.nan_to_num(float(row[j]))),
        )
        kept += [(i, j) for j in sorted(ranked[:k])]
    return kept


@pytest.mark.parametrize("format", MATRICES, ids=str)
def test_gaps_count_and_the_first_of_equals_wins(format):
    stored = rf.asarray(A, format)
    same(rf.compute("p[i] = argmax(A[i,j], j)", A=stored), A.argmax(1))
    same(rf.compute("p[j] = argmin(A[i,j], i)", A=stored), A.argmin(0))


@pytest.mark.parametrize("dtype", ["bool", "int64", "uint64", "float16", "complex64"])
def test_places_in_each_type(dtype):
    rows = np.nan_to_num(A).astype(int).astype(dtype)
    if dtype == "int64":
        rows[5], rows[6, 3:5] = np.iinfo(dtype).min, [2**62, 2**62 + 1]
    both = rf.compute(
        "p[i] = argmax(A[i,j], j) * 100 + argmin(A[i,j], j)", A=rf.asarray(rows, "csr")
    )
    same(both, rows.argmax(1) * 100 + rows.argmin(1))


def test_places_in_expressions_and_along_huge_sides():
    rows, shift = np.nan_to_num(A), sample(12, density=1)
    result = rf.compute("p[i] = argmin(abs(A[i,j] - m[i]), j)", A=rf.asarray(rows, "csr"), m=shift)
    same(result, abs(rows - shift[:, None]).argmin(1))
    side = 2**60
    v = rf.from_coords([[0, 1, side - 1]], [1.0, 2.0, 3.0], (side,), "coo")
    assert rf.compute("p = argmax(v[j], j)", v=v) == side - 1
    assert rf.compute("p = argmin(v[j], j)", v=v) == 2
    with refused(ValueError, "argmax over j has no points"):
        rf.compute("p = argmax(v[j], j)", v=np.zeros(0))


@pytest.mark.parametrize("format", MATRICES[:-1])
def test_topk(format):
    stored, there = rf.asarray(A, format), (A != 0) | (format == "dense")
    for k in (0, 1, 3, 30):
        kept = rf.compute("S[i,j] = topk(A[i,j], j, k)", A=stored, k=k, format="csr")
        assert [at for at, _ in entries(kept)] == top(A, there, k)
        same(kept.values, [A[at] for at in top(A, there, k)])
    kept = rf.compute("S[j,i] = topk(A[i,j], i, 2)", A=stored)
    assert sorted(at for at, _ in entries(kept)) == top(A.T, there.T, 2)


@pytest.mark.parametrize("threads", [1, 3])
def test_topk_of_a_product(threads):
    rows = sample((300, 200), density=0.05)
    X, product, there = rf.asarray(rows, "csr"), rows @ rows.T, abs(rows) @ abs(rows).T > 0
    kept = rf.compute("S[i,j] = topk(sum(X[i,w] * X[j,w], w), j, 5)", X=X, threads=threads)
    assert entries(kept) == [(at, product[at]) for at in top(product, there, 5)]
    long = np.arange(300_000) % 1000
    kept = rf.compute("s[j] = topk(x[j], j, 2)", x=long, threads=threads)
    assert entries(kept) == [((999,), 999), ((1999,), 999)]


def test_topk_refuses():
    with refused(ValueError, "less than 0"):
        rf.compute("S[i,j] = topk(A[i,j], j, k)", A=A, k=-1)
    with refused(TypeError, "complex128"):
        rf.compute("S[i,j] = topk(A[i,j], j, 1)", A=A + 0j)
    with refused(ValueError, "integer operand"):
        rf.kernel("S[i,j] = topk(sum(A[i,k] * A[j,k], k), j, k)")


def test_the_array_form_fuses_under_jit():
    rows = sample((1000, 200), density=0.05)
    X, nearest = rf.asarray(rows, "csr"), rf.jit(lambda X: rf.topk(X @ X.T, 5))
    assert entries(nearest(X)) == entries(rf.topk(X @ X.T, 5, axis=1))
    writes = [line for line in nearest.explain(X).splitlines() if "in a dense workspace" in line]
    assert len(writes) == 1 and "largest" in writes[0]


def test_a_function_of_a_product_is_not_held_either():
    rows = abs(sample((300, 200), density=0.05))
    X, sums = rf.asarray(rows, "csr"), rows.sum(1)
    cosine = "sum(X[i,w] * X[j,w], w) / sum(X[j,v], v)"
    kernel = rf.kernel(f"S[i,j] = topk(where(i != j, {cosine}, 0), j, 5)")
    wanted, there = rows @ rows.T / sums, (rows @ rows.T > 0) & ~np.eye(300, dtype=bool)
    assert entries(kernel(X=X)) == [(at, wanted[at]) for at in top(wanted, there, 5)]
    writes = [line for line in kernel.explain(X=X).splitlines() if "in a dense workspace" in line]
    assert len(writes) == 1 and "largest" in writes[0]


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_complex_numbers_along_and_across_the_storage_order(format):
    z = np.array([[1 + 1j, 0, -2j], [1 + 2j, -1, 0], [0, 0, 0], [1 + 2j, 3j, -2j]])
    A = rf.asarray(z, format)
    for axis in (0, 1):
        assert A.argmax(axis).tolist() == z.argmax(axis).tolist()
        assert A.argmin(axis).tolist() == z.argmin(axis).tolist()
