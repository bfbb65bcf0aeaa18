"""Layouts, memory and refusals of `rarefy.torch`."""

import runpy
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest

import rarefy as rf

pytest.importorskip("torch.autograd")
import torch

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

SPMM = "Y[i,k] = A[i,j] * X[j,k]"
MATRIX = torch.tensor([[0, 2, 0, 0], [0, 0, 0, 0], [3, 0, 0, 4], [0, 0, 5, 0.0]])


def test_importing_rarefy_loads_neither_extra():
    code = "import rarefy, sys; assert not {'torch', 'dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_gradient_is_on_the_pattern():
    A = torch.tensor([[0.0, 5], [6, 0]]).to_sparse_csr().requires_grad_()
    rf.torch.einsum("ij,jk->", A, torch.tensor([[1.0, 2], [3, 4]])).backward()
    assert A.grad.layout == torch.sparse_csr
    assert A.grad.crow_indices().tolist() == [0, 1, 2]
    assert A.grad.col_indices().tolist() == [1, 0]
    assert A.grad.values().tolist() == [7, 3]


@pytest.mark.parametrize(
    "convert",
    [
        lambda m: m.to_sparse(),
        lambda m: m.to_sparse(1),
        lambda m: m.to_sparse_csr(),
        lambda m: m.to_sparse_csc(),
        lambda m: m.to_sparse_bsr((2, 2)),
        lambda m: m.to_sparse_bsc((2, 1)),
    ],
)
def test_each_layout_comes_back(convert):
    A = convert(MATRIX)
    B = rf.torch.compute("B[i,j] = A[i,j] ** 2", A=A.requires_grad_())
    assert (B.layout, B.values().shape) == (A.layout, A.values().shape)
    assert torch.equal(B.detach().to_dense(), MATRIX**2)
    (gradient,) = torch.autograd.grad(B, A, convert(MATRIX))
    assert (gradient.layout, gradient.values().shape) == (A.layout, A.values().shape)
    assert torch.equal(gradient.to_dense(), 2 * MATRIX**2)


def test_batch_of_compressed_matrices():
    batch = torch.stack([MATRIX, MATRIX.T])
    A = batch.to_sparse_csr().requires_grad_()
    rf.torch.compute("s = sum(A[b,i,j] ** 2, b, i, j)", A=A).backward()
    assert A.grad.layout == torch.sparse_csr
    assert torch.equal(A.grad.to_dense(), 2 * batch)


def test_duplicates_add_up_first():
    A = torch.sparse_coo_tensor([[2, 0, 2]], [3.0, 1, -5], (4,), check_invariants=True)
    total = rf.torch.compute("s = sum(abs(A[i]), i)", A=A.requires_grad_())
    total.backward()
    assert total.item() == 3
    assert A.grad.to_dense().tolist() == [1, 0, -1, 0]


def test_other_operands_are_constants_and_other_formats_become_coo():
    x = torch.ones(4, requires_grad=True)
    A = rf.asarray(MATRIX.numpy(), "dcsr")
    B = rf.torch.compute("B[i,j] = c * A[i,j] * x[j]", A=A, x=x, c=2)
    assert (B.layout, B.dtype) == (torch.sparse_coo, torch.float32)
    B.values().sum().backward()
    assert x.grad.tolist() == [6, 4, 10, 8]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_gradient_has_the_type_of_its_operand(dtype):
    pytest.importorskip("ml_dtypes")
    x = torch.tensor([1, 2], dtype=dtype, requires_grad=True)
    y = rf.torch.compute("y[i] = x[i] * x[i]", x=x, dtype=torch.float64)
    y.sum().backward()
    assert (y.dtype, x.grad.dtype, x.grad.tolist()) == (torch.float64, dtype, [2, 4])


def test_results_and_gradients_have_indices_of_their_own():
    A = MATRIX.to_sparse_csr().requires_grad_()
    B = rf.torch.compute("B[i,j] = 2 * A[i,j]", A=A)
    (gradient,) = torch.autograd.grad(B.values().sum(), A)
    assert B.col_indices().data_ptr() != A.col_indices().data_ptr()  # `zero_` writes to these
    assert gradient.col_indices().data_ptr() != A.col_indices().data_ptr()

    x = torch.ones(1_000_000)
    total = rf.torch.kernel("s = sum(x[i], i)")
    total(x=x)
    assert peak_bytes(lambda: total(x=x)) < x.nbytes / 10


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_backward_with_sides_of_a_million():
    side, rng = 1_000_000, np.random.default_rng(0)
    columns = torch.from_numpy(rng.integers(side, size=side))
    A = torch.sparse_csr_tensor(
        torch.arange(side + 1), columns, torch.ones(side), (side, side), check_invariants=True
    ).requires_grad_()
    X = torch.from_numpy(rng.random((side, 4), np.float32)).requires_grad_()
    loss = rf.torch.compute(SPMM, A=A, X=X).sum()
    operands = X.nbytes + 2 * columns.nbytes + A.values().nbytes
    assert peak_bytes(loss.backward) < 3 * operands
    torch.testing.assert_close(A.grad.values(), X.detach()[columns].sum(1))
    assert torch.equal(X.grad[:, 0], torch.bincount(columns, minlength=side).float())


def test_gradients_of_a_window_and_a_maximum_follow_the_entries():
    side = 2**40
    x = torch.sparse_coo_tensor([[4, side - 2]], [2.0, 3], (side,), check_invariants=True)
    w = torch.tensor([1.0, 10, 100], requires_grad=True)
    source = "y[i] = x[2*i+p] * w[p]; s = sum(y[i], i) + max(x[j], j)"
    rf.torch.compute(source, x=x.requires_grad_(), w=w).backward()
    assert x.grad.coalesce().values().tolist() == [101, 101]
    assert w.grad.tolist() == [2, 0, 5]


def test_changing_a_saved_operand_is_noticed():
    x = torch.ones(3, requires_grad=True) * 2
    y = rf.torch.compute("y[i] = x[i] * x[i]", x=x)
    y += 1  # no gradient reads the result
    y.sum().backward(retain_graph=True)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_changing_a_sparse_operand_is_noticed(layout, learned):
    A, X = MATRIX.to_sparse(layout=layout), torch.ones(4, 2, requires_grad=True)
    loss = rf.torch.compute(SPMM, A=A.requires_grad_(learned), X=X).sum()
    with torch.no_grad():
        A.values().mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        torch.autograd.grad(loss, X)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("B[i,j] = exp(A[i,j])", {}, "gaps of B hold 1.0"),
        ("A[i,j] += A[j,i]", {}, "cannot be updated in place"),
        ("y[i] = A[i,j] * x[j]", {"x": torch.ones(4, device="meta")}, "operand x.*meta"),
        ("y[i] = A[i,j] * x[j]", {"x": torch.ones(3)}, "length 4 .* but 3"),
        ("y[i] = A[i,j] * x[j]", {}, "x is missing"),
        ("B[i,j] = A[i,j] + c", {"c": torch.zeros((), requires_grad=True)}, "depends on c"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(rf.RarefyError, match=message):
        rf.torch.compute(source, A=MATRIX.to_sparse_csr(), **options)


@pytest.mark.parametrize(
    ("function", "form"),
    [
        (lambda x: rf.nn.conv(np.ones((1, 4, 4)), x), "conv"),
        (lambda x: rf.nn.conv_transpose(x, np.ones((1, 4, 4))), "conv_transpose"),
        (lambda x: rf.nn.max_pool(x, 2), "max_pool"),
        (rf.nn.softmax, "softmax"),
        (rf.jit(np.negative), "compute"),
        (lambda x: rf.eye(4) @ x[0], "compute"),
        (lambda x: x[0] * rf.eye(4), "compute"),
    ],
)
def test_a_gradient_is_not_lost_in_silence(function, form):
    x = torch.ones(1, 4, 4, requires_grad=True)
    with pytest.warns(UserWarning, match=rf"use rf.torch.{form}\b") as caught:
        function(x)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"), torch.no_grad():
        function(x)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_a_change_to_a_sparse_operand_between_calls_is_seen(layout):
    A, X, spmm = MATRIX.to_sparse(layout=layout), torch.rand(4, 2), rf.torch.kernel(SPMM)
    name = {torch.sparse_coo: "indices", torch.sparse_csr: "col_indices"}.get(layout, "row_indices")
    changes = (
        lambda: None,
        lambda: A.values().mul_(2),
        lambda: getattr(A, name)().numpy().ravel().put(-1, 3),
        lambda: A.copy_(MATRIX.T.to_sparse(layout=layout)),
        A.zero_,
    )
    for change in changes:
        change()
        for _ in range(2):
            torch.testing.assert_close(spmm(A=A, X=X), A.to_dense() @ X)


def test_the_attention_example_learns_and_agrees_with_torch_sparse():
    root = Path(__file__).parents[2]
    example = runpy.run_path(root / "examples" / "train_attention.py")
    rival = runpy.run_path(root / "benchmarks" / "attention_training.py")
    graph, features, labels = example["communities"](nodes=300)
    ours, theirs = (
        list(example["train"](attend, graph, features, labels, steps=15))
        for attend in (example["attend"], rival["with_softmax"](graph))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    assert ours[-1] < ours[0] / 2


def test_the_layer_examples_learn():
    examples = Path(__file__).parents[2] / "examples"
    assert runpy.run_path(examples / "train_unet.py")["main"](steps=12, count=600) > 0.6
    first, *_, last = runpy.run_path(examples / "prune_model.py")["main"](width=96, steps=20)
    assert last < 0.9 * first


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and GNU OpenMP")
def test_kernels_run_on_the_threads_of_pytorch_and_leave_a_fork_safe():
    code = """
import os, numpy as np, torch, rarefy as rf
scale = rf.torch.kernel("y[i] = exp(x[i])", threads=2)
x = torch.from_numpy(np.zeros(10**6, np.float32))
def run():
    assert scale(x=x).numpy().sum() == 10**6
    return len(os.listdir("/proc/self/task"))
torch.set_num_threads(1)
with_workers = run()
torch.set_num_threads(2)
assert run() == with_workers + 1 or torch.__version__ < "2.13"  # whose team cannot be borrowed
if not os.fork():
    run()
    os._exit(int(x.exp().sum() != 10**6))
assert os.wait()[1] == 0
run()
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
