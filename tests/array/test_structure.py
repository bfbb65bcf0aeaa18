"""What NumPy cannot judge: formats, shared buffers, huge sides and refusals."""

import subprocess
import sys

import numpy as np
import pytest

import rarefy as rf

H = 2**40
STRUCTURED = "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[2, 4])"
NARROW = rf.Format("csr", pos_width=8, crd_width=8)
DENSE = np.array([[0, 2, 0], [3, 0, 4]], float)


@pytest.fixture
def A():
    return rf.asarray(DENSE, "csr")


def entries(tensor):
    coords, values = tensor.to_coords()
    return dict(zip(map(tuple, coords.T.tolist()), values.tolist(), strict=True))


def test_formats_of_results(A):
    for result in (A + A, np.exp(A), A[1:], A[[1, 0]], np.vstack([A, A]), rf.pad(A, 1)):
        assert result.format == rf.Format("csr")
    for result in (A @ np.ones(3), A + DENSE, A.sum(1)):
        assert type(result) is np.ndarray
    assert (np.exp(A).fill_value, np.exp(A).nnz, rf.tril(A).nnz) == (1, 3, 1)


def test_a_transpose_is_a_view(A):
    assert A.T.format == rf.Format("csc") and A.T.values is A.values


def test_huge_sides_cost_nothing():
    G = rf.from_coords([[0, H - 1], [H - 1, 5]], [2.0, 3.0], (H, H), "dcsr")
    assert entries(G[::-1, 3:]) == {(0, 2): 3, (H - 1, H - 4): 2}
    assert entries(G[[-1, 7]]) == {(0, 5): 3}
    assert entries(G.reshape(2**20, 2**60)) == {(0, H - 1): 2, (2**20 - 1, 2**60 - H + 5): 3}
    assert entries(np.vstack([G, G]))[2 * H - 1, 5] == 3
    assert entries(rf.nn.softmax(G)) == {(0, H - 1): 1, (H - 1, 5): 1}
    assert G.mean() == 5 / H**2 and G.size == H**2


def test_a_huge_side_gets_no_dense_level_and_no_list_of_picks():
    W = rf.from_coords([[0, 2], [H - 1, 1]], [2.0, 3.0], (3, H), "csr")
    assert entries(W.reshape(H, 3)) == {divmod(H - 1, 3): 2, divmod(2 * H + 1, 3): 3}
    assert entries(np.pad(W, ((H, 0), (0, 0)))) == {(H, H - 1): 2, (H + 2, 1): 3}
    assert entries(np.pad(W[0], 1, "wrap")) == {(0,): 2, (H,): 2}
    assert entries(np.repeat(W[2], 2)) == {(2,): 3, (3,): 3}
    assert np.linalg.norm(W, 1) == 3


def test_lines_and_sets_cost_their_entries():
    G = rf.from_coords([[0, 0, H - 1], [7, 9, 5]], [2.0, -1.0, 3.0], (H, H), "dcsr")
    assert entries(np.sort(G)) == {(0, 0): -1, (0, H - 1): 2, (H - 1, H - 1): 3}
    assert np.median(G) == 0 and np.unique(G).tolist() == [-1, 0, 2, 3]
    assert np.nanmedian(G.with_fill_value(np.nan)) == np.nanargmax(G[:1, 5:]) == 2
    assert entries(np.isin(G, [0, 2])) == {(0, 7): True, (0, 9): False, (H - 1, 5): False}
    assert entries(np.tile(G[-1], 2)) == {(5,): 3, (H + 5,): 3}
    assert entries(np.take_along_axis(G, np.array([[5, 7]]), 1)) == {(0, 1): 2, (H - 1, 0): 3}
    assert entries(np.lib.stride_tricks.sliding_window_view(G[-1], 2)) == {(4, 1): 3, (5, 0): 3}
    assert np.cumsum(G[:, 8:11], 1).values.tolist() == [0, -1, -1]


def test_out_receives_the_result(A):
    sums, product, masked = np.zeros(3), np.ones((4, 2)), np.full((2, 3), 7.0)
    assert A.sum(0, None, sums) is sums and sums.tolist() == [3, 2, 4]
    same = product
    product @= A[:, :2]
    assert product is same and product.tolist() == [[3, 2]] * 4
    np.add(A, 1, out=masked, where=A > 0)
    assert masked.tolist() == [[7, 3, 7], [4, 7, 5]]
    assert np.clip(A, 0, 3, out=A) is A and A.values.tolist() == [2, 3, 3]


def test_pandas_objects_are_arrays(A):
    pandas = pytest.importorskip("pandas")
    x = pandas.Series([1.0, 2.0, 3.0], list("abc"))
    assert (A @ x).tolist() == [4, 15] and (A @ x.to_frame()).tolist() == [[4], [15]]
    for ours, expected in [
        (A[:, x > 1], DENSE[:, 1:]),
        (A[pandas.Index([1, 0])], DENSE[::-1]),
        (A[:, pandas.Series([2], dtype="Int64")], DENSE[:, 2:]),
        (x * A, DENSE * [1, 2, 3]),
    ]:
        np.testing.assert_array_equal(ours.to_numpy(), expected)


def test_picks_from_ix_are_not_paired():
    picks = np.arange(10**6)[::-1]  # there are 10**12 pairs
    G = rf.from_coords([[0, 7], [5, H - 1]], [2.0, 3.0], (H, H), "dcsr")
    assert entries(G[np.ix_(picks, picks)]) == {(10**6 - 1, 10**6 - 6): 2}


@pytest.mark.parametrize("format", ["csr", "dcsc", "coo", rf.bsr(2, 3), STRUCTURED, NARROW])
def test_elements_are_found_with_no_plan(format, monkeypatch):
    dense = np.array([[0, 2, 0, 1, 0], [3, 0, 4, 0, 5], [0, 0, 0, 0, 0]], float)
    tensor = rf.asarray(dense, format)
    monkeypatch.setattr("rarefy.runtime.dispatch.Binding", None)
    assert [[tensor[i, j - 5] for j in range(5)] for i in range(3)] == dense.tolist()


@pytest.mark.parametrize("format", ["csr", "dcsr", NARROW])
def test_rows_are_cut_and_joined_as_kernels_would(format, oracle, monkeypatch):
    dense = np.array([[0, 2, 0], [0, 0, 0], [3, 0, 4], [0, 5, 0]], float)
    tensor = rf.asarray(dense, format)
    for key in (2, slice(1, 3)):
        assert tensor[key].format == rf.jit(lambda a, key=key: a[key])(tensor).format
    with monkeypatch.context() as patch:
        patch.setattr("rarefy.runtime.dispatch.Binding", None)
        rows, parts = list(tensor), [tensor[:1], tensor[1:1], tensor[1:2], tensor[2:]]
    oracle.same(rows, list(dense))
    oracle.same(np.vstack(parts[::-1]), dense[[2, 3, 1, 0]])
    assert not np.shares_memory(parts[0].values, tensor.values)


def test_flatten_copies_a_vector(A):
    vector = A[1]
    assert not np.shares_memory(vector.flatten().values, vector.values)


def test_the_norm_of_no_elements_is_zero(A):
    assert np.linalg.norm(A[:0], np.inf) == 0


def test_picks_keep_every_value_and_the_fill():
    v = rf.from_coords([[0, 1, 3]], [np.nan, np.inf, 0], (4,), fill_value=7)
    picked = v[[3, 2, 1, 0]]
    np.testing.assert_array_equal(picked.to_numpy(), [0, 7, np.inf, np.nan])
    assert picked.nnz == 3


def test_in_place_operators_keep_the_object_and_its_format(A):
    same, values = A, A.values
    A *= 3
    assert A is same and np.shares_memory(A.values, values)
    A -= rf.eye(2, 3)
    np.testing.assert_array_equal(same.to_numpy(), 3 * DENSE - np.eye(2, 3))
    dense = np.ones((2, 3))
    dense += A
    np.testing.assert_array_equal(dense, 1 + A.to_numpy())


@pytest.mark.parametrize("k", [-9, -1, 0, 2])
def test_eye(k):
    np.testing.assert_array_equal(rf.eye(3, 4, k).to_numpy(), np.eye(3, 4, k))


@pytest.mark.parametrize(("format", "axis"), [("csr", -1), ("coo", 0)])
def test_softmax_ignores_gaps_and_counts_stored_zeros(format, axis):
    S = rf.from_coords([[0, 0, 2, 2], [0, 2, 0, 1]], [0, -1, 1000, 1001], (3, 3), format)
    stored = S.astype(float).with_fill_value(-np.inf).to_numpy()
    weights = np.exp(stored - stored.max(axis, keepdims=True, initial=-1e9))
    result = rf.nn.softmax(S, axis)
    assert (result.nnz, result.format) == (4, S.format)
    expected = weights / np.maximum(weights.sum(axis, keepdims=True), 1)
    np.testing.assert_allclose(result.to_numpy(), expected)


def test_repr_and_picture(A):
    assert repr(A) == "<Tensor of shape (2, 3), float64, csr, 3 entries, 48 bytes>"
    assert "fill inf" in repr(A.with_fill_value(np.inf))
    assert "data:image/png;base64,iVBOR" in A._repr_html_()


REFUSALS = [
    ("np.gradient(A)", TypeError, "to_numpy.*to_scipy"),
    ("np.asarray(A)", TypeError, "to_numpy.*to_scipy"),
    ("np.linalg.inv(A)", TypeError, "linalg.inv"),
    ("np.add.accumulate(A)", TypeError, "add.accumulate"),
    ("A.var(where=A > 0)", TypeError, "where"),
    ("A.max(where=A > 0)", ValueError, "initial"),
    ("np.nanargmax(np.where(A > 2, A, np.nan), 1)", ValueError, "All-NaN"),
    ("np.unique(A, axis=0)", TypeError, "no axis"),
    ("A.toarray()", AttributeError, r"A.to_numpy\(\)"),
    ("A.indptr", AttributeError, r"A.positions\(1\)"),
    ("A + np.ones(2)", ValueError, "do not broadcast"),
    ("A @ A", ValueError, "length 3.*length 2"),
    ("A.sum(2)", np.exceptions.AxisError, "axis 2"),
    ("A[2]", IndexError, "index 2 is out of range"),
    ("A[:, [0, -4]]", IndexError, "index -4 is out of range"),
    ("A[0, 0, 0]", IndexError, "too many"),
    ("A[0.5]", IndexError, "0.5"),
    ("A['row']", IndexError, "row"),
    ("A[np.ones(3, bool)]", IndexError, "mask"),
    ("A[[0, 1], [0, 1, 2]]", IndexError, "do not broadcast"),
    ("A[::0]", ValueError, "step"),
    ("A.reshape(4, -1)", ValueError, "6 elements"),
    ("A.transpose(0, 0)", ValueError, "twice"),
    ("np.concatenate([A, A.T])", ValueError, "cannot join"),
    ("rf.stack([])", ValueError, "nothing"),
    ("rf.pad(A, -1)", ValueError, "negative"),
    ("rf.broadcast_to(A, (3,))", ValueError, "does not broadcast"),
    ("bool(A)", ValueError, "ambiguous"),
    ("rf.eye(2**50)", MemoryError, "GiB"),
]


@pytest.mark.parametrize(("source", "kind", "words"), REFUSALS, ids=[r[0] for r in REFUSALS])
def test_refusal(A, source, kind, words):
    with pytest.raises(kind, match=words) as caught:
        eval(source, {"A": A, "np": np, "rf": rf})
    assert isinstance(caught.value, rf.RarefyError)


def test_the_operations_load_only_when_used():
    check = "import rarefy, sys; print(*(m for m in sys.modules if 'rarefy.array.' in m))"
    loaded = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert loaded.stdout.split() == ["rarefy.array.methods"]


@pytest.mark.parametrize("mean", [np.ones((1, 3)), np.ones((1, 3), "f2"), 1.0])
def test_a_given_mean_has_its_say_in_the_type_of_a_variance(A, mean):
    ours, theirs = (np.var(a.astype("f4"), 0, mean=mean) for a in (A, DENSE))
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, 1e-6)
