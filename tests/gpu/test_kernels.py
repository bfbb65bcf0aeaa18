"""Kernels on a card, at sizes that reach each way of sharing out the work."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

import rarefy as rf
from gpu.cases import Refused, check_on_gpu, draw_gpu_case

pytestmark = pytest.mark.usefixtures("card")
RNG = np.random.default_rng(0)


def moved(array, format=None):
    return rf.asarray(array, format).to_device("cuda")


def back(tensor):
    assert tensor.device == "cuda:0"
    return tensor.to_device("cpu").to_numpy()


def with_hubs(side=600):
    """Short rows, empty ones, and three that are nearly full."""
    dense = RNG.random((side, side)) * (RNG.random((side, side)) < 0.005)
    dense[[0, 77, side - 1]] = RNG.random((3, side)) * (RNG.random((3, side)) < 0.9)
    return dense


HUBS = with_hubs()


@pytest.mark.parametrize("seed", range(12))
def test_a_random_kernel_matches_numpy(seed):
    try:
        check_on_gpu(draw_gpu_case(seed))
    except Refused as refusal:
        pytest.skip(str(refusal))


@pytest.mark.parametrize("format", ["csr", "coo", "dcsr"])
def test_long_rows_get_teams_of_their_own(format):
    kernel, X = rf.kernel("Y[i,k] = A[i,j] * X[j,k]", format="dense"), RNG.random((600, 8))
    operands = {"A": moved(HUBS, format), "X": moved(X)}
    assert "for rows of A with over" in kernel.explain(**operands)
    np.testing.assert_allclose(back(kernel(**operands)), HUBS @ X)


def test_a_result_on_a_pattern_is_shared_out_by_entries():
    kernel = rf.kernel("C[i,j] = A[i,j] * U[i,k] * V[j,k]")
    U, V = RNG.random((2, 600, 16), np.float32)
    operands = {"A": moved(HUBS.astype("f4"), "csr"), "U": moved(U), "V": moved(V)}
    assert "an entry for each team" in kernel.explain(**operands)
    result = kernel(**operands)
    assert (result.format, result.nnz) == ("csr", np.count_nonzero(HUBS))
    np.testing.assert_allclose(back(result), HUBS * (U @ V.T), rtol=1e-5)


@pytest.mark.parametrize("reduction", ["sum", "max"])
def test_a_scatter_is_atomic(reduction):
    kernel, x = rf.kernel(f"y[j] = {reduction}(A[i,j] * x[i], i)"), RNG.random(600)
    operands = {"A": moved(HUBS, "csr"), "x": moved(x)}
    assert "atomic" in kernel.explain(**operands)
    wanted = getattr(HUBS * x[:, None], reduction)(0)
    np.testing.assert_allclose(back(kernel(**operands)), wanted)


def test_without_reassociation_terms_are_added_in_order():
    kernel, x = rf.kernel("y[j] = A[i,j] * x[i]", reassociate=False), RNG.random(600)
    operands = {"A": moved(HUBS, "csr"), "x": moved(x)}
    assert "then sorted" in kernel.explain(**operands)
    np.testing.assert_array_equal(back(kernel(**operands)), sum(HUBS * x[:, None]))


@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_finds_the_first_of_equals(axis):
    ties, source = np.ceil(HUBS * 3), ["y[j] = argmax(A[i,j], i)", "y[i] = argmax(A[i,j], j)"][axis]
    np.testing.assert_array_equal(back(rf.compute(source, A=moved(ties, "csr"))), ties.argmax(axis))


def test_binding_takes_a_snapshot():
    x = moved(np.arange(4.0))
    kernel = rf.kernel("y[i] = x[i] * s").bind(x=x)
    x += 1
    np.testing.assert_array_equal(back(kernel(s=2)), [0, 2, 4, 6])


def test_a_long_sum_is_done_in_parts_and_only_once():
    kernel, x = rf.kernel("y[i] = x[i] / sum(x[j], j)"), np.full(300_001, 0.1, np.float32)
    assert "parts" in (plan := kernel.explain(x=moved(x))) and "step 2" in plan
    np.testing.assert_allclose(back(kernel(x=moved(x))), 1 / len(x), rtol=1e-6)


def test_sparse_results_have_the_entries_of_scipys():
    A, B = sp.csr_array(HUBS), sp.random_array((600, 600), density=0.004, format="csr", rng=RNG)
    for source, wanted in [("A[i,k] * B[k,j]", A @ B), ("A[i,j] + B[i,j]", A + B)]:
        result = rf.compute(f"C[i,j] = {source}", A=moved(A), B=moved(B), format="csr")
        got, _ = result.to_device("cpu").to_scipy(), wanted.sort_indices()
        np.testing.assert_array_equal(got.indptr, wanted.indptr)
        np.testing.assert_array_equal(got.indices, wanted.indices)
        np.testing.assert_allclose(got.data, wanted.data)


def test_huge_sides_cost_nothing():
    side, coords = 2**40, np.sort(RNG.integers(0, 2**40, (2, 3000)), axis=1)
    coords[1] = RNG.permutation(coords[1])
    A = rf.from_coords(coords, RNG.random(3000), (side, side))
    result = rf.compute("C[i,j] = A[i,j] + A[j,i]", A=A.to_device("cuda")).to_device("cpu")
    for got, wanted in zip(result.to_coords(), (A + A.T).to_coords(), strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_index_arrays_gather_scatter_and_are_checked():
    ids, E = RNG.integers(0, 50, 400), RNG.random((50, 4))
    rows = rf.compute("Y[b,k] = E[ids[b], k]", E=moved(E), ids=moved(ids))
    np.testing.assert_array_equal(back(rows), E[ids])
    table = moved(E)
    rf.compute("E[ids[b], k] += G[b,k]", E=table, ids=moved(ids), G=rows)
    np.testing.assert_allclose(back(table), E * (1 + np.bincount(ids, minlength=50))[:, None])
    ids[7] = 50
    with pytest.raises(IndexError, match=r"ids\[7\] is 50"):
        rf.compute("Y[b,k] = E[ids[b], k]", E=moved(E), ids=moved(ids))


def test_a_tensor_on_a_card_converts_and_does_arithmetic():
    A, x = moved(HUBS, "csr"), RNG.random(600)
    assert (A.device, rf.asarray(HUBS).device, A.to_device("cuda:0") is A) == (
        "cuda:0",
        "cpu",
        True,
    )
    assert repr(A).endswith("on cuda:0>")
    np.testing.assert_allclose(back(A.T @ moved(x)), x @ HUBS)
    np.testing.assert_allclose(back((A * 2).asformat("csc").astype("f4")), HUBS * 2, rtol=1e-6)
    assert float(A.sum()) == pytest.approx(HUBS.sum())
    np.testing.assert_array_equal(back(A.coordinates(1)), HUBS.nonzero()[1])
    np.testing.assert_array_equal(back(pickle.loads(pickle.dumps(A))), HUBS)


def test_an_update_reaches_views_and_leaves_copies():
    x = moved(np.arange(6.0).reshape(2, 3))
    view, copy = x.T, x.copy()
    x += 1
    np.testing.assert_array_equal(back(view), back(copy).T + 1)


def test_nothing_moves_to_the_cpu_in_silence():
    A = moved(HUBS, "csr")
    with pytest.raises(ValueError, match="operand x is on the CPU, but A is on cuda:0"):
        rf.compute("y[i] = A[i,j] * x[j]", A=A, x=np.ones(600))
    others = partial(np.asarray, moved(HUBS)), partial(rf.jit(abs), A), partial(A.__setitem__, 0, 1)
    for leaves in (A.to_numpy, A.to_scipy, A.to_coords, *others):
        with pytest.raises(TypeError, match=r'on cuda:0.*to_device\("cpu"\)'):
            leaves()


@pytest.mark.parametrize(
    ("source", "options", "named"),
    [
        ("y[i] = topk(x[i], i, 2)", {}, "topk"),
        ("for i in range(4):\n    y[i] = x[i] + y[i - 1]", {}, "in order"),
        ("y[i] = sin(complex128(x[i]))", {}, "sin of a complex number"),
        (
            "y[i] = x[i]",
            {"format": "(i) -> (i floordiv 4: dense, i mod 4: structured[2, 4])"},
            "structured",
        ),
    ],
)
def test_what_does_not_run_there_is_refused_by_name(source, options, named):
    with pytest.raises(TypeError, match=f"{named}.* on a GPU"):
        rf.compute(source, x=moved(np.array([1.0, 0, 0, 2])), **options)


def test_a_result_too_large_is_a_memory_error():
    x = moved(np.ones(2**20))
    with pytest.raises(MemoryError, match="cuda:0 has no room for 8,796,093,022,208 more bytes"):
        rf.compute("Y[i,j] = x[i] * x[j]", x=x)
    assert back(rf.compute("s = sum(x[i], i)", x=x)) == 2**20


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:99", 0, None])
def test_a_wrong_device_is_named(device):
    with pytest.raises(ValueError, match="device"):
        rf.asarray(HUBS).to_device(device)
