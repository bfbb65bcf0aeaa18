"""Gradients against finite differences, and against PyTorch on the densified operands."""

import pytest

import rarefy as rf
from rarefy.compiler.algebra.operators import OPERATORS

pytest.importorskip("torch.autograd")
import torch
import torch.nn.functional as F

from rarefy.torch import _rules

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")


def dense(*shape, low=0.2, high=0.8, dtype=torch.float64):
    return (low + (high - low) * torch.rand(shape, dtype=dtype)).requires_grad_()


def holes(*shape):
    """Dense, with zeros at over half of the places and an empty first slice."""
    array = torch.randn(shape, dtype=torch.float64) * (torch.rand(shape) < 0.45)
    array[0] = 0
    return array


def gradcheck(source, sizes=None, twice=False, **operands):
    kernel = rf.torch.kernel(source)

    def function(*values):
        return kernel(sizes, **dict(zip(operands, values, strict=True)))

    check = torch.autograd.gradgradcheck if twice else torch.autograd.gradcheck
    assert check(function, tuple(operands.values()))


def same_as_dense(source, reference, sparse, sizes=None, layout=torch.sparse_coo, **others):
    """Compare values, gradients, and the patterns of the sparse operands' gradients."""
    ours = {n: v.to_sparse(layout=layout).requires_grad_() for n, v in sparse.items()} | others
    theirs = {n: v.detach().clone().requires_grad_() for n, v in (sparse | others).items()}
    result, expected = rf.torch.compute(source, sizes=sizes, **ours), reference(**theirs)
    torch.testing.assert_close(result.to_dense(), expected)
    weights = torch.randn_like(expected)
    found = torch.autograd.grad((result.to_dense() * weights).sum(), list(ours.values()))
    wanted = torch.autograd.grad((expected * weights).sum(), list(theirs.values()))
    for name, gradient, full in zip(ours, found, wanted, strict=True):
        if name in sparse:
            assert gradient.layout == layout
            pattern = gradient.to_sparse().coalesce().indices()
            assert torch.equal(pattern, sparse[name].to_sparse().indices())
            full = full * (sparse[name] != 0)
        torch.testing.assert_close(gradient.to_dense(), full)


def test_every_operator_has_a_rule():
    public = {name for name, row in OPERATORS.items() if row.public}
    assert public <= _rules._PARTIALS.keys() | _rules._STEPS


@pytest.mark.parametrize("name", sorted(n for n in _rules._PARTIALS if n in OPERATORS))
def test_gradcheck_of_each_operator(name):
    # One operand holds all the arguments, so that one kernel has all the partial derivatives.
    second = {1: "", 2: ", 3" if name == "ldexp" else ", x[1,i]"}[OPERATORS[name].ufunc.nin]
    x = dense(2, 5, low=1.2, high=2) if name == "arccosh" else dense(2, 5, low=0.1, high=0.9)
    gradcheck(f"y[i] = {name}(x[0,i]{second})", x=x)


@pytest.mark.parametrize(
    "source",
    [
        "y[i] = where(x[i] > 0, x[i] ** 2, abs(x[i]) * floor(3 * x[i]))",
        "y[i] = clip(x[i], x[0] - 1, 0.5) + copysign(x[i], -1) + 2 ** x[i] + i * float64(x[i])",
        "y[i] = max(x[i] * x[j] + x[j], j) - min(x[j] * x[i], j)",
        "y = prod(x[i], i)",
        "y[i] = x[i+1] * x[i] + x[5-i] * x[2]",
        "y[i] = x[2*i+1] * sum(x[3*p], p)",
        "y[i] = max(sum(x[i+p] * x[q+p+1] * x[q], q), p)",
        "t[i] = tanh(x[i]); t[i] += x[i]; y[i] = t[i] / sum(t[j] ** 2, j)",
    ],
)
def test_gradcheck_of_expressions(source):
    sizes = {"p": 2, "q": 3} if "q" in source else None
    gradcheck(source, sizes, x=dense(7, low=-1, high=1))


def test_gradcheck_of_a_diagonal():
    gradcheck("y[i] = A[i,i] * A[i,j]", A=dense(3, 3))


def test_gradcheck_of_complex_numbers():
    source = (
        "y[i] = exp(z[i]) * conj(z[i]) * x[i] + abs(z[i]) * imag(z[i]) + angle(z[i]) * sign(z[i])"
    )
    gradcheck(source, z=dense(3, dtype=torch.complex128), x=dense(3))


def test_gradcheck_of_a_sparse_operand():
    def function(A, x):
        return rf.torch.compute("y[i] = sin(A[i,j]) * x[j]", A=A, x=x)

    A = holes(4, 5).to_sparse_csr().requires_grad_()
    # The check of undefined gradients compares with zero, which PyTorch cannot do in CSR.
    assert torch.autograd.gradcheck(
        function, (A, dense(5)), masked=True, check_undefined_grad=False
    )


def test_second_derivatives():
    pattern = holes(4, 5).to_sparse()
    kernel = rf.torch.kernel("y[i] = A[i,j] ** 2 * exp(x[j])")

    def function(values, x):
        A = torch.sparse_coo_tensor(pattern.indices(), values, (4, 5), check_invariants=True)
        return kernel(A=A, x=x)

    assert torch.autograd.gradgradcheck(function, (dense(pattern._nnz()), dense(5)))


def test_product_with_zeros():
    x = torch.tensor([[2.0, 0, 3], [0, 0, 5], [2, 3, 4]], requires_grad=True)
    rf.torch.compute("y[i] = prod(x[i,j], j)", x=x).sum().backward()
    assert x.grad.tolist() == [[0, 6, 0], [0, 0, 0], [12, 8, 6]]


def test_a_branch_not_taken_gives_no_nan():
    x = torch.tensor([-1.0, 0, 4], requires_grad=True)
    rf.torch.compute("y = sum(where(x[i] > 0, sqrt(x[i]), 0), i)", x=x).backward()
    assert x.grad.tolist() == [0, 0, 0.25]


def test_ties_share_the_gradient_with_each_other_and_with_gaps():
    where = [[0, 0, 1, 2], [0, 2, 1, 0]]
    A = torch.sparse_coo_tensor(where, [5.0, 5, 0, -1], (3, 4), check_invariants=True)
    rf.torch.compute("m[i] = max(A[i,j], j)", A=A.requires_grad_()).sum().backward()
    assert A.grad.coalesce().values().tolist() == [0.5, 0.5, 0.25, 0]


def test_extremes_over_two_sparse_operands_and_nested():
    same_as_dense(
        "y[i] = 2 * min(max(A[i,j] * B[j,k], j), k)",
        lambda A, B: 2 * (A[:, :, None] * B).amax(1).amin(1),
        {"A": holes(4, 3), "B": holes(3, 2)},
    )


def test_sampled_product_with_a_fused_temporary():
    same_as_dense(
        "P[i,j] = U[i,k] * V[j,k]; C[i,j] = S[i,j] * P[i,j]",
        lambda S, U, V: S * (U @ V.T),
        {"S": holes(5, 6)},
        layout=torch.sparse_csr,
        U=dense(5, 3),
        V=dense(6, 3),
    )


def test_product_and_sum_of_sparse_matrices():
    same_as_dense(
        "C[i,j] = A[i,k] * B[k,j] + A[j,i]",
        lambda A, B: A @ B + A.T,
        {"A": holes(6, 6), "B": holes(6, 6)},
        layout=torch.sparse_csr,
    )


def test_temporary_whose_gaps_are_not_zero():
    same_as_dense(
        "E[i,j] = exp(c * A[i,j]); y[i] = sum(E[i,j] ** 2, j) / sum(E[i,j], j)",
        lambda A, c: (2 * c * A).exp().sum(1) / (c * A).exp().sum(1),
        {"A": holes(5, 6)},
        c=dense(),
    )


def test_shortest_path_step():
    same_as_dense(
        "y[i] = minimum(min(where(stored(A[i,j]), A[i,j] + d[j], inf), j), 9)",
        lambda A, d: torch.where(A != 0, A + d, torch.inf).amin(1).clamp(max=9),
        {"A": holes(5, 6)},
        d=dense(6),
    )


def test_strided_and_padded_convolution_of_a_sparse_image():
    same_as_dense(
        "y[i,j,f] = x[2*i+p-1, 2*j+q-1, c] * w[p,q,c,f]",
        lambda x, w: F.conv2d(x.permute(2, 0, 1), w.permute(3, 2, 0, 1), None, 2, 1).permute(
            1, 2, 0
        ),
        {"x": holes(7, 8, 2)},
        sizes={"i": 4, "j": 4},
        w=dense(3, 3, 2, 3),
    )


def test_dilated_convolution_and_pooling_of_a_dense_signal():
    same_as_dense(
        "t[i] = x[2*i+3*p] * w[p]; y[i] = max(t[2*i+q], q)",
        lambda x, w: F.max_pool1d(F.conv1d(x[None], w[None, None], None, 2, 0, 3), 3, 2)[0],
        {},
        sizes={"q": 3},
        x=dense(30),
        w=dense(3),
    )


def test_shift_of_a_long_vector():
    same_as_dense("s = sum(x[i+2] ** 2, i)", lambda x: (x[2:] ** 2).sum(), {}, x=dense(5000))
