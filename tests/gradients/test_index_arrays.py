"""Gradients of gathers, scatters and the reductions that select."""

import pytest

import rarefy as rf

pytest.importorskip("torch.autograd")
import torch
import torch.nn.functional as F
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

IDS = torch.tensor([[3, 0, 3], [1, 1, 4]])
LABEL = torch.tensor([2, 0, 2, 2, 0, 3])
CASES = {
    "Y[b,k] = sum(X[ids[b,l], k] ** 2, l)": lambda X: (X[IDS] ** 2).sum(1),
    "Y[b,l] = X[label[ids[b,l]] + 1, l] * X[0,l]": lambda X: X[LABEL[IDS] + 1, range(3)] * X[0],
    "Y[label[i], k] = exp(X[i,k])": lambda X: X.new_zeros(4, 3).index_add(0, LABEL, X.exp()),
    "Y[label[i], k] = max(X[i,k], i)": lambda X: scattered(X, "amax", -torch.inf),
    "Y[label[i], k] = prod(X[i,k], i)": lambda X: scattered(X, "prod", 1),
    "Y[2*i + k - 1] = X[i,k] * X[0,k]": lambda X: X.new_zeros(13).index_add(
        0, (2 * torch.arange(6)[:, None] + torch.arange(3)).flatten(), (X * X[0]).flatten()
    )[1:],
    "Y[i] = X[i // 2, i % 2] ** 2": lambda X: X[:, :2].flatten() ** 2,
    "Y[k] = mean(X[i,k] ** 2, i)": lambda X: (X**2).mean(0),
}


def scattered(X, function, identity):
    empty, places = X.new_full((4, 3), identity), LABEL[:, None].expand(6, 3)
    return empty.scatter_reduce(0, places, X, function)


def function_of(source):
    kernel = rf.torch.kernel(source)
    others = {name: v for name, v in {"ids": IDS, "label": LABEL}.items() if name in source}
    sizes = {"Y": (4, 3)} if source.startswith("Y[label") else None
    return lambda X: kernel(sizes, X=X, **others)


def derivatives(function, X, twice):
    result = function(X)
    weights = torch.arange(1.0, result.numel() + 1).view_as(result)
    (first,) = torch.autograd.grad(result, X, weights.double(), create_graph=twice)
    return result, first, torch.autograd.grad(first.sin().sum(), X) if twice else ()


@pytest.mark.parametrize("source", CASES)
def test_against_pytorch(source):
    X = torch.randn(6, 3, dtype=torch.float64)
    X[2] = X[0]  # ties
    twice = "max" not in source
    found, wanted = (
        derivatives(f, X.requires_grad_(), twice) for f in (function_of(source), CASES[source])
    )
    assert_close(found, wanted)


def test_a_scattered_mean():
    X = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    function_of("Y[label[i], k] = mean(X[i,k], i)")(X).backward(torch.ones(4, 3))
    assert_close(X.grad[:, 0], 1 / LABEL.bincount().double()[LABEL])


def test_a_gathered_sparse_operand_keeps_its_pattern():
    D = torch.randn(5, 4) * (torch.rand(5, 4) < 0.5)
    A, p, q = D.to_sparse_csr().requires_grad_(), torch.tensor([4, 1, 1]), torch.tensor([3, 0, 3])
    rf.torch.compute("s = sum(A[p[i], q[j]] ** 2, i, j)", A=A, p=p, q=q).backward()
    assert torch.equal(A.grad.col_indices(), A.col_indices())
    assert_close(A.grad.to_dense(), torch.func.grad(lambda D: D[p][:, q].square().sum())(D))


def test_vmap_over_an_index_array():
    X, bags = torch.randn(6, 3), torch.stack([IDS, IDS + 1])
    kernel = rf.torch.kernel("s = sum(X[ids[b,l], k] ** 2, b, l, k)")
    functions = (lambda X, ids: kernel(X=X, ids=ids), lambda X, ids: X[ids].square().sum())
    assert_close(*(torch.vmap(torch.func.grad(f), (None, 0))(X, bags) for f in functions))


@pytest.mark.parametrize("compiled", [False, True])
def test_sparse_grad_has_the_rows_that_were_read(compiled):
    E = torch.randn(100_000, 3, requires_grad=True)
    bag = rf.torch.kernel("Y[b,k] = E[ids[b,l], k]", sparse_grad=["E"])

    def loss(E):
        return bag(E=E, ids=IDS).square().sum()

    (torch.compile(loss, backend="aot_eager") if compiled else loss)(E).backward()
    (wanted,) = torch.autograd.grad(F.embedding(IDS, E, sparse=True).sum(1).square().sum(), E)
    assert_close(E.grad.coalesce(), wanted.coalesce())


@pytest.mark.parametrize(("names", "message"), [(["F"], "names 'F'"), ("E", "list of names")])
def test_sparse_grad_names_operands(names, message):
    with pytest.raises(rf.RarefyError, match=message):
        rf.torch.kernel("Y[b,k] = E[ids[b], k]", sparse_grad=names)


def test_an_index_out_of_range_is_named():
    with pytest.raises(IndexError, match="ids"):
        function_of("Y[b,k] = X[ids[b,l], k]")(torch.ones(4, 3, requires_grad=True))


@pytest.mark.parametrize("format", [None, "dense"])
def test_topk_passes_the_gradient_to_the_entries_it_keeps(format):
    kernel = rf.torch.kernel("T[i,j] = topk(sum(X[i,w] * X[j,w], w), j, k)", format=format)

    def theirs(X):
        values, places = (X @ X.T).topk(2)
        return X.new_zeros(6, 6).scatter(1, places, values)

    X = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    assert_close(
        *(derivatives(f, X, False) for f in (lambda X: kernel(X=X, k=2).to_dense(), theirs))
    )


def test_an_argmax_has_no_gradient():
    X = torch.randn(6, 3, requires_grad=True)
    rf.torch.compute("y[i] = X[i,0] * argmax(X[i,k], k)", X=X).sum().backward()
    assert_close(X.grad, F.pad(X.argmax(1, keepdim=True).float(), (0, 2)))


def test_a_loop_runs_but_its_gradient_is_refused():
    solve = rf.torch.kernel(
        "for i in range(n):\n    x[i] = (b[i] - sum(L[i,j] * x[j], j)) / L[i,i]"
    )
    L, b = torch.rand(4, 4).tril() + torch.eye(4), torch.rand(4)
    compiled = torch.compile(lambda b: solve(L=L, b=b, n=4), backend="aot_eager", fullgraph=True)
    assert_close(L @ solve(L=L.to_sparse_csr(), b=b, n=4), b)
    assert_close(L @ compiled(b), b)
    with pytest.raises(rf.RarefyError, match="for loop over i"):
        solve(L=L, b=b.requires_grad_(), n=4)
