"""Kernels on Dask arrays against the same kernels in one process, and against NumPy."""

import os
import pickle
import signal

import numpy as np
import pytest

import rarefy as rf

da = pytest.importorskip("dask.array")
from dask.base import tokenize  # noqa: E402
from dask.sizeof import sizeof  # noqa: E402

RNG = np.random.default_rng(0)
A = rf.random((700, 640), 0.02, "csr", rng=1)
T = rf.random((600, 620, 610), 1e-5, "csf", rng=2)
U, V, W = (RNG.random((side, 4)) for side in (700, 640, 610))
X = RNG.random(640)
ROWS, COLUMNS = (330, 370), (300, 340)
a, u, v = A.to_numpy(), U[:600], V[:620]


def lazy(value, chunks):
    if chunks is None:
        return value
    return (rf.dask.from_tensor if isinstance(value, rf.Tensor) else da.from_array)(value, chunks)


def check(source, operands, scheduler="sync", expected=None, **options):
    """`operands` has pairs of a value and its chunks."""
    whole = rf.compute(source, **options, **{n: value for n, (value, _) in operands.items()})
    array = rf.compute(source, **options, **{n: lazy(*pair) for n, pair in operands.items()})
    assert (type(array), array.shape, array.dtype) == (da.Array, whole.shape, whole.dtype)
    result = array.compute(scheduler=scheduler)
    assert isinstance(result, rf.Tensor) == isinstance(whole, rf.Tensor)
    if isinstance(whole, rf.Tensor):
        assert (result.format, result.fill_value) == (whole.format, whole.fill_value)
        np.testing.assert_array_equal(result.to_coords()[0], whole.to_coords()[0])
        result, whole = result.to_numpy(), whole.to_numpy()
    np.testing.assert_allclose(result, whole)
    if expected is not None:
        np.testing.assert_allclose(result, expected)
    return array


def mttkrp():
    (i, j, k), values = T.to_coords()
    result = np.zeros((600, 4))
    np.add.at(result, i, values[:, None] * v[j] * W[k])
    return result


def convolution():
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(a, 1), (3, 3))[::2, ::2]
    return np.einsum("ijpq,pq->ij", windows, U[:3, :3])


MATRIX = A, (ROWS, COLUMNS)
ON_THE_CLUSTER = {
    "spmv": ("y[i] = A[i,j] * x[j]", {"A": MATRIX, "x": (X, 250)}, lambda: a @ X),
    "gram": ("C[i,j] = A[k,i] * A[k,j]", {"A": MATRIX}, lambda: a.T @ a),
    "sddmm": (
        "C[i,j] = A[i,j] * sum(U[i,k] * V[j,k], k)",
        {"A": MATRIX, "U": (U, (400, 3)), "V": (V, None)},
        lambda: a * (U @ V.T),
    ),
    "mttkrp": (
        "M[i,r] = T[i,j,k] * B[j,r] * C[k,r]",
        {"T": (T, ((290, 310), (300, 320), -1)), "B": (v, (500, 4)), "C": (W, None)},
        mttkrp,
    ),
    "maximum": ("m[i] = max(A[i,j] - 0.9, j)", {"A": MATRIX}, lambda: (a - 0.9).max(1)),
    "convolution": (
        "O[i,j] = A[2*i+p-1, 2*j+q-1] * F[p,q]",
        {"A": (A, ((331, 369), COLUMNS)), "F": (U[:3, :3], None)},
        convolution,
    ),
}


@pytest.mark.parametrize("name", ON_THE_CLUSTER)
def test_on_the_cluster(client, name):
    source, operands, expected = ON_THE_CLUSTER[name]
    sizes = {"i": 350, "j": 320} if name == "convolution" else None
    check(source, operands, client, expected(), sizes=sizes)


def test_workers_start_no_threads_of_their_own_and_reuse_their_kernels(client):
    def state():
        from rarefy.runtime import jit, pool

        kernels = {key for key, linked in jit._loaded.items() if linked.code.name == "phase"}
        return pool._state[pool._STARTED], kernels

    before = client.run(state)
    ones = da.ones((12_000, 1000), chunks=(1000, -1))
    rf.compute("y[i] = sum(B[i,j] * i, j)", B=ones, threads=2).compute(scheduler=client)
    after = client.run(state)
    assert all(threads == 0 for threads, _ in after.values())
    linked = [len(kernels - before[worker][1]) for worker, (_, kernels) in after.items()]
    assert 1 <= max(linked) <= 2  # the steps of one plan, for twelve chunks


def test_a_job_outlives_a_worker(client, tmp_path):
    def die_once(chunk, block_id):
        if block_id == (1, 1) and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    chunks = lazy(*MATRIX)
    doomed = chunks.map_blocks(die_once, meta=chunks._meta)
    y = rf.compute("y[i] = A[i,j] * x[j]", A=doomed, x=X).compute(scheduler=client)
    assert (tmp_path / "killed").exists()
    np.testing.assert_allclose(y, a @ X)
    # The next test, or the cluster's closing, must not race with the worker's replacement.
    client.wait_for_workers(2, timeout=120)


def test_nested_reductions_and_temporaries_run_in_stages():
    source = "d[i] = sum(A[i,j], j); y[i] = d[i] / max(d[k], k) + A[i,j] * x[j]"
    expected = a.sum(1) / a.sum(1).max() + a @ X
    check(source, {"A": MATRIX, "x": (X, None)}, expected=expected)


def test_gaps_of_an_early_reduction_stay_strong_zeros():
    B = rf.from_coords([[0, 0], [0, 3]], [1.0, 2], (3, 4), "csr")
    operands = {"B": (B, (-1, 2)), "d": (np.array([3.0, 0, 0]), None)}
    check("y[i] = sum(B[i,j], j) / d[i]", operands, expected=[1, 0, 0], format="dense")


@pytest.mark.parametrize("divisor", ["sum(B[i,k], k)", "sqrt(max(B[k,j], k))"])
def test_dividing_by_sums_of_rows_or_columns_keeps_the_pattern(divisor):
    B = rf.from_coords([[0, 0, 2], [0, 3, 1]], [1.0, 2, 3], (3, 4), "csr")
    array = check(f"C[i,j] = B[i,j] / {divisor}", {"B": (B, 2)})
    assert array.compute(scheduler="sync").nnz == 3


@pytest.mark.parametrize(
    "body", ["1 / (1 + sum(B[i,j], j) / d[i])", "d[i] / (sum(B[i,j], j) * (1 / d[i]) + 1)"]
)
def test_gaps_stay_strong_zeros_inside_a_divisor(body):
    B = rf.from_coords([[0, 0], [0, 3]], [1.0, 2], (3, 4), "csr")
    array = check(f"y[i] = {body}", {"B": (B, (-1, 2)), "d": (np.array([3.0, 0, 0]), None)})
    assert np.isfinite(array.compute(scheduler="sync")).all()


def test_a_dense_tensor_keeps_its_fill_value_for_reads_out_of_range():
    d = rf.asarray(np.arange(6.0), fill_value=9)
    check(
        "y[i] = d[i] + d[i-1] + d[i+3]",
        {"d": (d, 2)},
        expected=[12, 5, 8, 14, 16, 18],
        sizes={"i": 6},
    )


def test_a_wider_type_reaches_every_stage():
    B = rf.asarray(np.full((2, 64), 100, "int8"), "csr")
    check("y[i] = B[i,j] * B[i,j]", {"B": (B, (-1, 16))}, expected=[640_000] * 2, dtype="int32")


def test_an_operand_may_change_after_the_call():
    x, c = X.copy(), np.array(2.0)
    y = rf.compute("y[i] = c * A[i,j] * x[j]", A=lazy(A, (330, -1)), x=x, c=c)
    x[...] = c[...] = 0
    np.testing.assert_allclose(y.compute(scheduler="sync"), 2 * a @ X)


def test_only_the_total_is_cast_and_pruned():
    B = rf.asarray([[0.75, 0.75], [2, -2]], "csr")
    options = {"format": "coo", "dtype": "int32", "prune": True}
    check("y[i] = sum(B[i,j], j)", {"B": (B, (-1, 1))}, expected=[1, 0], **options)


def test_indices_as_values_flips_diagonals_and_scalars():
    D = RNG.random((9, 9))
    operands = {"D": (D, ((4, 0, 5), 4)), "c": (2.0, None)}
    expected = 2 * np.arange(9) * np.diag(D)
    check("y[i] = c * i * D[i,i] + D[2,8-i]", operands, expected=expected + D[2, ::-1])
    check("s = sum(D[i,i] * i, i) * c", operands, expected=expected.sum())


def test_fill_values_and_deep_trees():
    B = rf.random((3, 36), 0.3, "coo", rng=3)
    check("E[i,j] = exp(B[i,j])", {"B": (B, (-1, 18))}, expected=np.exp(B.to_numpy()))
    expected = (B.to_numpy() + 2).prod(1)
    check("p[i] = prod(B[i,j] + 2, j)", {"B": (B, (-1, 2))}, expected=expected)


def test_empty_chunks_of_a_huge_matrix():
    side = 2**40
    B = rf.from_coords([[0, side - 1], [side - 1, 5]], [2.0, 3], (side, side), "dcsr")
    chunks = rf.dask.from_tensor(B, side // 4)
    coords, values = rf.einsum("ik,kj->ij", chunks, chunks).compute(scheduler="sync").to_coords()
    assert (coords.tolist(), values.tolist()) == ([[0], [5]], [6])


def test_workers_know_the_size_of_a_chunk(client):
    B = rf.random((2000, 2000), 0.01, "csr", rng=0)
    held = client.persist(rf.dask.from_tensor(B, (1000, -1)))
    client.gather(client.futures_of(held))
    sizes = client.nbytes([future.key for future in client.futures_of(held)], summary=False)
    assert sum(sizes.values()) == pytest.approx(B.nbytes, rel=0.01)


def test_tensor_as_a_chunk():
    chunks = lazy(*MATRIX)
    assert chunks.name == lazy(A.copy(), (ROWS, COLUMNS)).name
    assert tokenize(A) not in (tokenize(A.with_fill_value(1)), tokenize(A.asformat("csc")))
    assert sizeof(A) == A.nbytes
    np.testing.assert_array_equal(chunks.rechunk((500, -1)).compute(scheduler="sync").to_numpy(), a)
    buffers = []
    data = pickle.dumps(A, protocol=5, buffer_callback=buffers.append)
    assert np.shares_memory(pickle.loads(data, buffers=buffers).values, A.values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda B: rf.compute("y[i] = B[i,j] * x[j]", B=B, x=X[1:]), "length 640 .* but 639"),
        (lambda B: rf.compute("B[i,j] *= 2", B=B), "cannot be updated in place"),
        (lambda B: rf.compute("s = x[i]", x=(x := da.ones(3))[x > 0]), "unknown size"),
        (lambda B: rf.dask.from_tensor(A, "auto"), "is an integer"),
        (lambda B: rf.dask.from_tensor(A, ((1, 2), -1)), "do not make up a side of 700"),
        (lambda B: rf.dask.from_tensor(rf.from_coords([[0]], [1], (2**40,)), 9), "the limit"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rf.RarefyError, match=message):
        call(lazy(*MATRIX))


def test_index_arrays_and_extremes():
    p, label = RNG.integers(0, 640, 700), RNG.integers(0, 5, 700)
    check("B[i,j] = A[p[i], q[j]]", {"A": MATRIX, "p": (p, 300), "q": (p[:50], 20)})
    check("Y[i,k] = V[p[i], k] * U[i // 2, k]", {"V": (V, 200), "p": (p, 300), "U": (U, 200)})
    for source in (
        "m[g[i], j] = A[i,j]",
        "m[g[i], j] = max(A[i,j], i)",
        "m[g[i], j] = mean(A[i,j], i)",
    ):
        check(source, {"A": MATRIX, "g": (label, 250)}, sizes={"m": (5, 640)})
    check("Y[2*i + k] = U[i,k]", {"U": (U, (300, 2))})
    check("p[i] = argmax(A[i,j], j)", {"A": MATRIX}, expected=a.argmax(1))
    nearest = check("S[i,j] = topk(sum(A[i,w] * A[j,w], w), j, 3)", {"A": MATRIX})
    assert nearest.chunks == (ROWS, (700,))
    p[555] = 640
    with pytest.raises(IndexError, match=r"p\[555\] is 640.* of x has"):
        rf.compute("y[i] = x[p[i]]", x=X, p=da.from_array(p, 300)).compute(scheduler="sync")
    with pytest.raises(rf.RarefyError, match="the for loop over i"):
        rf.compute("for i in range(9): y[i] = y[i-1] + x[i]", x=da.from_array(X, 300), dtype=float)


@pytest.mark.parametrize(
    "source", ["Y[i,k] = M[i,j] * X[j,k]", "S[i,j] = M[i,j] * sum(X[i,k] * exp(X[j,k]), k)"]
)
def test_a_task_gets_only_the_rows_that_its_entries_meet(source):
    ring = rf.diags([1.0, 2, 3, 4, 5], [-599, -1, 0, 1, 599], (600, 600))
    rows = RNG.random((600, 3))
    check(source, {"M": (ring, (100, -1)), "X": (rows, (100, -1))})
    array = rf.compute(source, M=lazy(ring, (100, -1)), X=lazy(rows, (100, -1)))
    names = [key[0].split("-")[0] for key in array.__dask_graph__()]
    assert "join" not in names and names.count("cut") == 12  # one row from each neighbour
