"""PyTorch's and CuPy's arrays on a real GPU: no copies, their streams, and gradients."""

import threading

import numpy as np
import pytest
import scipy.sparse as sp

import rarefy as rf

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("ignore:Sparse")]
torch = pytest.importorskip("torch")
PRODUCT = rf.kernel("Y[i,k] = A[i,j] * X[j,k]", format="dense")
LAYOUTS = {
    "coo": lambda A: A.to_sparse(),
    "csr": lambda A: A.to_sparse_csr(),
    "csc": lambda A: A.to_sparse_csc(),
    "bsr": lambda A: A.to_sparse_bsr((4, 4)),
}


def drawn(*shape, density=1.0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    values, chance = torch.rand(2, *shape, generator=generator, dtype=torch.float64)
    return ((values + 0.5) * (chance < density)).to(dtype).cuda()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sparse_tensors_go_in_and_come_out(layout):
    dense, X = drawn(64, 48, density=0.2), drawn(48, 8)
    A = LAYOUTS[layout](dense)
    torch.testing.assert_close(PRODUCT(A=A, X=X), dense @ X)
    doubled = rf.compute("B[i,j] = 2 * A[i,j]", A=A).to_torch()
    assert doubled.layout == A.layout
    torch.testing.assert_close(doubled.to_dense(), 2 * dense)
    assert rf.asarray(A).values.data_ptr() == A.values().data_ptr()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64", "int16", "bool"])
def test_dense_tensors_of_any_type_and_layout(dtype):
    pytest.importorskip("ml_dtypes")
    whole = (drawn(40, 33) * 4).round().to(getattr(torch, dtype))
    shifted = whole.flatten()[1 : 1 + 40 * 32].view(40, 32)  # its address is not a multiple of 16
    for X in (
        whole,
        whole.T,
        whole[::2, 1:],
        shifted,
        whole.conj(),
        whole[:0],
        whole[:1].expand(3, 33),
    ):
        torch.testing.assert_close(rf.compute("Y[i,j] = X[i,j] + X[i,j]", X=X), X + X)


def test_nothing_is_copied():
    A, X = drawn(4096, 4096, density=0.01).to_sparse_csr(), drawn(4096, 256)
    PRODUCT(A=A, X=X)
    torch.cuda.reset_peak_memory_stats()
    before, Y = torch.cuda.memory_allocated(), PRODUCT(A=A, X=X)
    assert torch.cuda.max_memory_allocated() - before == Y.nbytes
    version = Y._version
    assert rf.compute("Y[i,k] += X[i,k]", Y=Y, X=X) is Y and Y._version > version
    torch.testing.assert_close(Y, A @ X + X)


def test_a_call_runs_on_the_current_stream():
    A, X = drawn(256, 256, density=0.1).to_sparse_csr(), drawn(256, 8)
    wanted, late = PRODUCT(A=A, X=X), torch.zeros_like(X)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        result = PRODUCT(A=A, X=late.copy_(X))
    assert not stream.query()  # so the call did not wait
    stream.synchronize()
    assert torch.equal(result, wanted)


def test_a_call_can_be_captured_in_a_graph():
    A, X = drawn(256, 256, density=0.1).to_sparse_csr(), drawn(256, 8)
    wanted = PRODUCT(A=A, X=X)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = PRODUCT(A=A, X=X)
    X *= 2
    graph.replay()
    assert torch.equal(result, 2 * wanted)


def test_a_new_thread_can_call():
    X, results = drawn(5, 5), []
    thread = threading.Thread(target=lambda: results.append(PRODUCT(A=X, X=X)))
    thread.start()
    thread.join()
    torch.testing.assert_close(results, [X @ X])


def test_a_pattern_has_one_owner():
    dense, X = drawn(32, 32, density=0.2), drawn(32, 4)
    A = dense.to_sparse_csr()
    B = rf.compute("B[i,j] = 2 * A[i,j]", A=A)
    B.to_torch().col_indices().zero_()
    A.mul_(3)
    torch.testing.assert_close(PRODUCT(A=A, X=X), 3 * dense @ X)
    A.zero_()
    assert not PRODUCT(A=A, X=X).any()
    torch.testing.assert_close(PRODUCT(A=B, X=X), 2 * dense @ X)


def test_untidy_input_is_sorted_and_broken_input_is_refused():
    def csr(starts, columns):
        pattern = (torch.tensor(each).cuda() for each in (starts, columns))
        return torch.sparse_csr_tensor(*pattern, drawn(3), (2, 3), check_invariants=False)

    X, coords = drawn(3, 2), torch.tensor([[1, 0, 1], [2, 1, 2]]).cuda()
    listed = torch.sparse_coo_tensor(coords, drawn(3), (2, 3))
    torch.testing.assert_close(PRODUCT(A=listed, X=X), listed.to_dense() @ X)
    wanted = torch.stack([drawn(3)[0] * X[2] + drawn(3)[1] * X[0], drawn(3)[2] * X[1]])
    torch.testing.assert_close(PRODUCT(A=csr([0, 2, 3], [2, 0, 1]), X=X), wanted)
    with pytest.raises(IndexError, match="operand A: coordinate 7 at entry 1"):
        PRODUCT(A=csr([0, 2, 3], [0, 7, 1]), X=X)
    with pytest.raises(ValueError, match="positions"):
        PRODUCT(A=csr([0, 9, 3], [0, 1, 2]), X=X)
    with pytest.raises(ValueError, match="operand X is on the CPU"):
        PRODUCT(A=listed, X=X.cpu())


def test_running_out_of_memory_is_a_memory_error():
    with pytest.raises(MemoryError, match="cuda:0 has no room"):
        rf.compute("Y[i,j] = x[i] * x[j]", x=drawn(2**20))


@pytest.mark.parametrize("layout", ["coo", "csr"])
@pytest.mark.parametrize(
    "source",
    [
        "Y[i,k] = A[i,j] * X[j,k] * s",
        "Y[i,j] = A[i,j] * tanh(sum(X[i,k] * X[j,k], k)) * s",
        "Y[i,k] = max(A[i,j] * X[j,k], j) * s",
        "Y[i,k] = A[i,j] * X[j + q, k] * X[q, 0] * s",
        "W[i,j] = where(stored(A[i,j]), exp(A[i,j] * s), 0)\n"
        "Y[i,k] = W[i,j] * X[j,k] * sum(W[i,l], l)",
    ],
)
def test_gradients_are_those_of_the_cpu(source, layout):
    kernel, found = rf.torch.kernel(source), {}
    given = {"A": LAYOUTS[layout](drawn(200, 200, density=0.1)), "X": drawn(200, 8), "s": drawn()}
    for device in ("cpu", "cuda"):
        operands = {
            name: value.to(device).detach().requires_grad_() for name, value in given.items()
        }
        result = kernel({"q": 2, "j": 200} if "q" in source else None, **operands).to_dense()
        gradients = torch.autograd.grad(result.square().sum(), list(operands.values()))
        assert {each.device.type for each in (result, *gradients)} == {device}
        found[device] = [each.cpu().to_dense() for each in (result, *gradients)]
    torch.testing.assert_close(found["cuda"], found["cpu"])


def test_a_kernel_compiles_and_maps():
    kernel, A, X = rf.torch.kernel("y[i] = A[i,j] * x[j] * 2"), drawn(9, 7), drawn(3, 7)
    compiled = torch.compile(
        lambda x: kernel(A=A, x=x) + X[0, 0:1], backend="aot_eager", fullgraph=True
    )
    torch.testing.assert_close(compiled(X[0]), 2 * A @ X[0] + X[0, 0])
    torch.testing.assert_close(torch.vmap(lambda x: kernel(A=A, x=x))(X), 2 * X @ A.T)


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_cupy_arrays_go_in_and_come_out(format):
    cupy, sparse = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.sparse")
    host, X = (
        sp.random(60, 50, 0.1, "csr", rng=0).asformat(format),
        np.asfortranarray(np.arange(200.0).reshape(50, 4)),
    )
    A = getattr(sparse, f"{format}_matrix")(host)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        result = PRODUCT(A=A, X=cupy.asarray(X))
        doubled = rf.compute("B[i,j] = 2 * A[i,j]", A=A).to_cupy()
    stream.synchronize()
    assert type(result) is cupy.ndarray
    np.testing.assert_allclose(result.get(), host @ X)
    np.testing.assert_allclose(doubled.get().toarray(), 2 * host.toarray())
    assert rf.asarray(A).values.data.ptr == A.data.data.ptr
    with pytest.raises(MemoryError, match="cuda:0 has no room"):
        rf.compute("Y[i,j] = x[i] * x[j]", x=cupy.ones(2**20))


def test_a_change_to_a_cupy_pattern_is_seen():
    cupy, sparse = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.sparse")
    A, X = sparse.csr_matrix(sp.eye(3, format="csr")), cupy.arange(6.0).reshape(3, 2)
    PRODUCT(A=A, X=X)
    A.indices[:] = 2
    np.testing.assert_array_equal(PRODUCT(A=A, X=X).get(), [[4, 5]] * 3)


def test_a_moved_tensor_meets_either_library():
    dense = drawn(30, 30, density=0.2)
    A = rf.asarray(dense.cpu().numpy(), "csr").to_device(dense.device)
    torch.testing.assert_close(A @ dense, dense @ dense)
    torch.testing.assert_close((A * dense).sum(0).to_torch(), (dense * dense).sum(0))
    torch.testing.assert_close(A.to_torch().to_dense(), dense)
