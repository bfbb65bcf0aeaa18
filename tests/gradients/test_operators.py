"""Kernels under torch.compile, torch.export, vmap and torch.func."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import rarefy as rf

pytest.importorskip("torch.autograd")
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from rarefy.torch import _programs, _transforms

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

MATRIX = torch.tensor([[0, 2, 0, 0], [0, 0, 0, 0], [3, 0, 0, 4], [0, 0, 5, 0.0], [1, 0, 0, 0]]) / 4
GRAPH = rf.asarray(MATRIX.numpy(), "csr")
spmm = rf.torch.kernel("Y[i,k] = A[i,j] * X[j,k]")
layer = rf.torch.kernel("t[i,k] = tanh(sum(A[i,j] * X[j,k], j)); Y[i,k] = c * t[i,k] * t[i,k]")


def ours(X):
    return layer(A=GRAPH, X=X, c=0.5)


def theirs(X):
    return (MATRIX @ X).tanh().square() / 2


def value_and_gradient(function, X):
    result = function(X := X.clone().requires_grad_())
    return result, *torch.autograd.grad(result.square().sum(), X)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "rarefy":
            self.calls.append((operator, args))
        return operator(*args, **kwargs or {})


def test_opcheck_forward_and_backward():
    with Recorder() as recorder:
        value_and_gradient(ours, torch.randn(4, 3))
    assert len(recorder.calls) == 2
    for operator, args in recorder.calls:
        assert set(torch.library.opcheck(operator, args).values()) == {"SUCCESS"}


def test_compile_has_one_graph_for_every_shape():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def model(X, rf=rf.torch):
        scaled = rf.compute("Y[i,k] = X[i,k] * X[i,k]", X=ours(X.sin()), dtype=torch.float32)
        return rf.einsum("ik,ik->k", scaled, scaled).cos()

    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    for width in (3, 7):
        X = torch.randn(4, width)
        expected = value_and_gradient(lambda X: (theirs(X.sin()) ** 4).sum(0).cos(), X)
        assert_close(value_and_gradient(compiled, X), expected)
    assert len(graphs) == 1


def test_compile_takes_tensors_that_no_kernel_has_seen():
    function = torch.compile(lambda A, X: spmm(A=A, X=X), backend="eager", fullgraph=True)
    X, wrapped = torch.randn(4, 3), scipy.sparse.csr_array(MATRIX.numpy())
    for A in (GRAPH * 1, rf.asarray(wrapped), rf.asarray(MATRIX.numpy(), "coo")):
        assert_close(function(A, X), MATRIX @ X)


def test_compile_steps_around_the_sparse_tensors_that_it_cannot_trace():
    A, X = MATRIX.to_sparse_csr(), torch.randn(4, 3)
    compiled = torch.compile(lambda X: spmm(A=A, X=X.sin()).cos(), backend="aot_eager")
    expected = value_and_gradient(lambda X: (MATRIX @ X.sin()).cos(), X)
    assert_close(value_and_gradient(compiled, X), expected)


class Model(torch.nn.Module):
    def __init__(self, A):
        super().__init__()
        self.register_buffer("A", A)

    def forward(self, X):
        return ours(X) if self.A is None else spmm(A=self.A, X=X)


def test_export_saves_and_serves_other_widths():
    widths = ({1: torch.export.Dim("width")},)
    program = torch.export.export(
        Model(None), (torch.randn(4, 3),), dynamic_shapes=widths, strict=False
    )
    torch.export.save(program, file := io.BytesIO())
    loaded, X = torch.export.load(io.BytesIO(file.getvalue())).module(), torch.randn(4, 7)
    assert_close(value_and_gradient(loaded, X), value_and_gradient(theirs, X))


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_export_with_a_sparse_tensor(layout):
    if layout == torch.sparse_csr and torch.__version__ < "2.7":
        pytest.skip("this PyTorch exports no CSR tensor")
    program = torch.export.export(Model(MATRIX.to_sparse(layout=layout)), (torch.randn(4, 3),))
    assert_close(program.module()(X := torch.randn(4, 3)), MATRIX @ X)


def test_a_trace_does_not_keep_the_result_as_a_constant():
    traced, X = make_fx(ours)(torch.randn(4, 3)), torch.randn(4, 3)
    assert_close(traced(X), theirs(X))


@pytest.mark.parametrize("format", ["csr", ("compressed", "dense")], ids=str)
def test_export_knows_the_layout_of_a_sparse_result(format):
    class Scale(torch.nn.Module):
        def forward(self, x):
            return rf.torch.compute("B[i,j] = A[i,j] * x[j]", A=GRAPH, x=x, format=format)

    program = torch.export.export(Scale(), (x := torch.randn(4),), strict=False)
    traced, real = list(program.graph.nodes)[-2].meta["val"], program.module()(x)
    assert (traced.layout, traced.dense_dim()) == (real.layout, real.dense_dim())
    assert_close(real.to_dense(), MATRIX * x)


TRANSFORMS = {
    "vmap": lambda f: lambda X: torch.vmap(f, in_dims=2)(torch.stack([X, 2 * X], 2)),
    "vmap twice": lambda f: lambda X: torch.vmap(torch.vmap(f))(X * torch.ones(2, 5, 1, 1)),
    "grad": lambda f: torch.func.grad(lambda X: f(X).sum()),
    "jacrev": torch.func.jacrev,
    "per sample": lambda f: TRANSFORMS["vmap"](TRANSFORMS["grad"](f)),
    "grad of vmap": lambda f: TRANSFORMS["grad"](TRANSFORMS["vmap"](f)),
    "hessian": lambda f: torch.func.jacrev(TRANSFORMS["grad"](f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    X = torch.randn(4, 3)
    assert_close(TRANSFORMS[name](ours)(X), TRANSFORMS[name](theirs)(X))


def test_per_sample_gradients_through_a_sparse_temporary_and_a_maximum():
    kernel = rf.torch.kernel(
        "e[i,j] = A[i,j] * x[j]; s = sum(max(e[i,j], j), i) + sum(e[i,j] ** 2, i, j)"
    )
    A, x = MATRIX.to_sparse_csr(), torch.randn(3, 4)
    functions = (
        lambda x: kernel(A=A, x=x),
        lambda x: (MATRIX * x).amax(1).sum() + (MATRIX * x).square().sum(),
    )
    assert_close(*(torch.vmap(torch.func.grad(function))(x) for function in functions))


def test_forward_mode_is_refused():
    with pytest.raises(rf.RarefyError, match="no forward-mode"):
        torch.func.jvp(ours, (torch.ones(4, 3),), (torch.ones(4, 3),))


@pytest.mark.parametrize("source", ["Y[i,k] = exp(X[i,k]) * x[i]", "y[i] = X[2*i+p,p] * x[p]"])
def test_a_new_shape_derives_nothing(source, monkeypatch):
    def train(rows):
        X, x = torch.rand(rows, 3, requires_grad=True), torch.ones(3 if "2*i" in source else rows)
        rf.torch.compute(source, X=X, x=x).sum().backward()
        return X

    train(9)
    monkeypatch.delattr(_programs, "build")
    monkeypatch.delattr(_transforms, "_Backward")
    X = train(12)
    windows = np.pad(np.tile([[1, 0, 1], [0, 1, 0]], (5, 1)), [(0, 2), (0, 0)])
    windows[0, 2], windows[10, 2] = 0, 1
    assert_close(X.grad, X.exp() if "exp" in source else torch.tensor(windows).float())


def test_kernels_pickle_by_their_public_name():
    data = pickle.dumps(rf.torch.kernel("y[i] = x[i] ** 2", dtype=torch.float64, format="dense"))
    assert b"torch._" not in data
    assert_close(pickle.loads(data)(x=torch.tensor([3])), torch.tensor([9.0]).double())


def test_kernels_from_the_first_release_open():
    product, mixed = pickle.loads(Path(__file__).with_name("released.pickle").read_bytes())
    x = torch.tensor([1.0, -2, 3, -4])
    assert_close(product(A=GRAPH, X=x[:, None]), MATRIX @ x[:, None])
    t = -MATRIX @ x - 4 * torch.arange(1, 6) + 1.5
    expected = t**2 + torch.where(MATRIX != 0, x, 0).amax(1)
    assert_close(mixed(A=GRAPH, x=x), expected.double())
