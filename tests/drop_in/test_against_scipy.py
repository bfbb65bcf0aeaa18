"""Each kernel against SciPy's own method. `tools/scipy_suite.py` runs SciPy's whole suite."""

import os
import zlib

import numpy as np
import pytest
import scipy.sparse

import rarefy.scipy

# Each round draws another class, element type and disorder. More rounds make a longer search.
ROUNDS = int(os.environ.get("RAREFY_TEST_ROUNDS", "2"))
SHAPE = (9, 7)
ANY, COMPRESSED = ("csr", "csc", "coo"), ("csr", "csc")
# How the buffers may be left. SciPy serves what has to keep duplicates apart.
DISORDERS = {"repeated": ["sorted", "shuffled", "repeated"], "shuffled": ["sorted", "shuffled"]}

CASES = [
    ("A @ x", ANY, "repeated"),
    ("A @ D.T", ANY, "repeated"),
    ("D.T[:3] @ A", ANY, "repeated"),
    ("A @ B.T", ANY, "repeated"),
    ("sp.diags_array(D[:, 0]) @ A", ANY, "repeated"),
    ("A @ sp.diags_array(x, format='csc')", ANY, "repeated"),
    ("A + B.todok()", ANY, "repeated"),
    ("A - B.tocsc()", ANY, "repeated"),
    ("A - D", ANY, "repeated"),
    ("A.multiply(B)", ANY, "repeated"),
    ("A.multiply(x)", ANY, "shuffled"),
    ("3 * A", ANY, "repeated"),
    ("A / 4", ANY, "repeated"),
    ("abs(-A * 1.0).power(2).log1p()", ANY, "repeated"),
    ("A.minimum(B)", ANY, "repeated"),
    ("A.maximum(-1)", ANY, "repeated"),
    ("A != B", ANY, "repeated"),
    ("A > 1", ANY, "repeated"),
    ("A.sum()", ANY, "repeated"),
    ("A.sum(0)", ANY, "repeated"),
    ("A.mean(-1)", ANY, "repeated"),
    ("A.max(0)", ANY, "repeated"),
    ("A.diagonal(-1)", ANY, "repeated"),
    ("A.min()", ANY, "repeated"),
    ("A.argmax(1)", ANY, "sorted"),
    ("A[[4, -1, 4]]", COMPRESSED, "shuffled"),
    ("A[:, x > 0]", COMPRESSED, "shuffled"),
    ("A[np.ix_([8, 0, 3], [5, 1, 2])]", COMPRESSED, "shuffled"),
    ("A[2:7, ::-2]", COMPRESSED, "shuffled"),
    ("A[:, 3]", COMPRESSED, "shuffled"),
    ("A[[0, 1, 8], [2, 2, 6]]", COMPRESSED, "repeated"),
    ("A.tocsc()", ("csr", "coo"), "shuffled"),
    ("A.tocoo()", COMPRESSED, "sorted"),
    ("A.toarray()", ANY, "repeated"),
    ("sp.vstack([A, B])", COMPRESSED, "shuffled"),
    ("sp.tril(A, -1)", COMPRESSED, "shuffled"),
    ("sp.kron(A, A, 'csr')", ANY, "shuffled"),
]


def operand(rng, cls, dtype, disorder):
    """Its buffers are written to after it is made."""
    dense = (rng.integers(-3, 4, SHAPE) * (rng.random(SHAPE) < 0.6)).astype(dtype)
    array = cls(dense)
    if array.format == "coo":
        array.has_canonical_format = disorder == "sorted"
        spans = [(0, array.nnz)]
    else:
        spans = zip(array.indptr[:-1], array.indptr[1:], strict=True)
    for start, stop in spans if disorder != "sorted" else ():
        order = start + rng.choice(stop - start, stop - start, replace=disorder == "repeated")
        for buffer in (array.data, *(array.coords if array.format == "coo" else [array.indices])):
            buffer[start:stop] = buffer[order]
    return array


def buffers(array):
    return array.data, *(array.coords if array.format == "coo" else (array.indices, array.indptr))


def assert_same(ours, theirs, context):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), context
    if scipy.sparse.issparse(theirs):
        assert type(ours) is getattr(rarefy.scipy, type(theirs).__name__), context
        assert ours.nnz == theirs.nnz, context
        assert [b.dtype for b in buffers(ours)] == [b.dtype for b in buffers(theirs)], context
        ours, theirs = (scipy.sparse.coo_array(array).toarray() for array in (ours, theirs))
    assert type(ours) is type(theirs), context
    np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6, err_msg=context)


@pytest.mark.parametrize(("source", "formats", "worst"), CASES, ids=[case[0] for case in CASES])
def test_a_kernel_gives_scipys_result(always, source, formats, worst):
    draws = np.random.default_rng(zlib.crc32(source.encode()))
    for _ in range(ROUNDS):
        name = f"{draws.choice(formats)}_{draws.choice(['array', 'matrix'])}"
        dtype = draws.choice(["float64", "float64", "float32", "int8"])
        disorder, seed = draws.choice(DISORDERS.get(worst, [worst])), draws.integers(2**32)
        results, shares = [], []
        for sp in (scipy.sparse, rarefy.scipy):
            rng = np.random.default_rng(seed)
            A, B = (operand(rng, getattr(sp, name), dtype, disorder) for _ in range(2))
            x, D = np.array([1.0, -2, 0, 3, 1, 0, 2]), rng.random(SHAPE)
            before = rarefy.scipy.counts()["rarefy"]
            results.append(eval(source, {"A": A, "B": B, "D": D, "x": x, "np": np, "sp": sp}))
            own = buffers(results[-1]) if scipy.sparse.issparse(results[-1]) else ()
            shares.append(any(np.shares_memory(a, b) for a in own for b in buffers(A) + buffers(B)))
        context = f"{name}, {dtype}, {disorder}"
        assert rarefy.scipy.counts()["rarefy"] > before, context
        assert_same(*results[::-1], context)
        assert shares[0] or not shares[1], context  # only where SciPy's result shares a buffer


@pytest.mark.parametrize("source", ["A * B", "A.maximum(B)", "B.minimum(A)", "A @ B.T", "A.max(1)"])
def test_nan_and_inf_meet_gaps_as_in_scipy(always, source):
    first, second = [[np.inf, np.nan, 0, 1], [np.inf, 0, 0, 0]], [[0, 0, np.nan, 2], [3, 0, 1, 0]]
    ours, theirs = (
        eval(source, {"A": sp.csr_array(first), "B": sp.csr_array(second)})
        for sp in (rarefy.scipy, scipy.sparse)
    )
    assert_same(ours, theirs, source)


@pytest.mark.parametrize("format", ANY)
def test_duplicates_are_summed_in_place(always, format):
    ours, theirs = (
        operand(np.random.default_rng(0), getattr(sp, f"{format}_array"), float, "repeated")
        for sp in (rarefy.scipy, scipy.sparse)
    )
    before = rarefy.scipy.counts()["rarefy"]
    ours.sum_duplicates(), theirs.sum_duplicates()
    assert rarefy.scipy.counts()["rarefy"] == before + 1 and ours.has_canonical_format
    for pair in zip(buffers(ours), buffers(theirs), strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


def test_a_large_array_may_be_rewritten_between_calls(always):
    """Large enough for threads and vectors, and with flags that have gone stale."""
    rng = np.random.default_rng(0)
    A = rarefy.scipy.random_array((3000, 2000), density=0.04, format="csr", rng=rng)
    X = rng.random((3000, 16))
    for _ in range(2):
        assert A.has_canonical_format
        S = scipy.sparse.csr_array((A.data, A.indices, A.indptr), A.shape, copy=True)
        for source in ("A @ X[:2000, 0]", "A @ X[:2000]", "A.T @ X", "A.sum(0)", "A + A"):
            assert_same(*(eval(source, {"A": array, "X": X}) for array in (A, S)), source)
        A.indices[:] = rng.integers(2000, size=2000)[A.indices]


@pytest.mark.parametrize("place", [6, 7, 8, 9, 15, 16])
def test_disorder_is_found_at_the_edge_of_a_chunk(always, monkeypatch, place):
    monkeypatch.setattr("rarefy.formats.checks._BLOCK", 8)
    A = rarefy.scipy.csr_array(np.arange(1.0, 21).reshape(2, 10))
    A.indices[place] = A.indices[place - 1]
    np.testing.assert_array_equal((A + A).toarray(), 2 * A.toarray())
    assert (A + A).nnz == 19


def test_wide_indices_stay_wide_in_an_array(always):
    ours, theirs = (
        sp.csr_array(([1.0, 2.0], np.array([[0, 1], [1, 0]], np.int64)))
        for sp in (rarefy.scipy, scipy.sparse)
    )
    assert_same(ours @ ours, theirs @ theirs, "")


def test_a_result_reaches_scipy_with_no_copy(always):
    A = rarefy.scipy.random_array((100, 100), density=0.1, format="csr", rng=0)
    owner = (A + A.T).data
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert type(owner).__module__.startswith("rarefy.")


@pytest.mark.parametrize("name", ["csr_array", "csc_array", "csc_matrix"])
@pytest.mark.parametrize("copy", [(), (True,), (False,)])
def test_a_write_to_a_list_reaches_its_source_as_in_scipy(always, name, copy):
    ours, theirs = (getattr(sp, name)(np.eye(3)) for sp in (rarefy.scipy, scipy.sparse))
    for array in (ours, theirs):
        array.tocoo(*copy).data[:] = 7
    np.testing.assert_array_equal(ours.data, theirs.data)
