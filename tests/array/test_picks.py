"""Indexing by arrays, which is the notation's gather."""

import numpy as np
import pytest

import rarefy as rf


@pytest.mark.parametrize("format", ["csr", "csc", "dcsr", "coo"])
def test_rows_of_every_length_around_a_vector(oracle, format):
    """Rows are appended a vector at a time, and searched a vector at a time."""
    lengths = oracle.rng.permutation(np.arange(120) % 40)
    dense = np.where(oracle.rng.random((120, 50)).argsort(1) < lengths[:, None], 1.0, 0)
    dense *= oracle.rng.random(dense.shape)
    dense = dense.T if format == "csc" else dense
    A = rf.asarray(dense, format)
    rows, columns = (oracle.rng.integers(-side, side, 3000) for side in dense.shape)
    distinct = oracle.rng.permutation(dense.shape[1])[:30]
    for key in [rows, (..., columns), (..., distinct), (rows, columns), dense[:, 0] > 0]:
        oracle.same(A[key], dense[key])
        assert A[key].nnz == np.count_nonzero(dense[key])


@pytest.mark.parametrize("format", ["csr", "dcsr"])
def test_a_diagonal_is_searched_one_row_at_a_time(oracle, format):
    A = rf.random((300, 300), 0.1, format, rng=0)
    oracle.same(A.diagonal(), A.to_numpy().diagonal())


def test_a_gather_in_order_needs_no_workspace():
    T = rf.random((50, 50, 50), 0.1, "csf", rng=0)
    plan = rf.kernel("B[k,j,l] = T[p[k],j,l]", format="csf").explain(T=T, p=np.arange(20))
    assert "appended in order" in plan and "workspace" not in plan


def test_picks_from_a_dense_array_fuse(oracle):
    def bags(E, ids):
        return E[ids].sum(1) + E.T[0, ids[:, :1]] + E[[1], ids[0, 0] % 2]

    E, fused = oracle.rng.random((9, 4)), rf.jit(bags)
    for ids in (oracle.rng.integers(low, 9, (5, 3), "int32") for low in (0, -9)):
        oracle.same(fused(E, ids), bags(E, ids))
    assert "select" not in fused.explain(E, ids)
    with pytest.raises(IndexError, match="index 9 is out of range for axis 0 of length 9"):
        fused(E, np.full_like(ids, 9))
