"""Fill values, the strong zero, and other semirings."""

import numpy as np
import pytest
from numpy import inf, nan

import rarefy as rf
from core.support import close, same, sample, tensor


@pytest.mark.parametrize("format", ["csf", "dense"])
def test_a_gap_times_anything_is_zero(format):
    v, x = rf.from_coords([[2, 3]], [0.0, 2.0], (4,)), np.array([inf, nan, inf, inf])
    same(rf.compute("y[i] = v[i] * x[i]", v=v, x=x, format=format), [0, 0, nan, inf])
    same(rf.compute("y[i] = v[i] * x[i] + 1", v=v, x=x, format=format), [1, 1, nan, inf])


def test_the_zero_stays_strong_through_sums_and_temporaries():
    A, x = tensor([[0, 0], [0, 2]]), np.array([inf, 3])
    same(rf.compute("y[i] = A[i,j] * x[j]", A=A, x=x), [0, 6])
    same(rf.compute("y[i] = sum(A[i,j], j) * x[i]", A=A, x=x), [0, 6])
    same(rf.compute("y[i] = A[i,j] * A[j,k] * x[k] * x[j]", A=A, x=x), [0, 36])
    same(rf.compute("B[i,j] = 2 * A[i,j]; y[i] = B[i,j] * x[j]", A=A, x=x), [0, 12])


def test_division_of_gaps():
    u, v = tensor([0, 0, 0, 1], "csf"), rf.from_coords([[0, 1]], [0.0, nan], (4,))
    same(rf.compute("y[i] = u[i] / v[i]", u=u, v=v), [0, 0, nan, inf])
    same(rf.compute("y[i] = u[i] / x[i]", u=u, x=np.array([0, nan, 2, 0])), [0, 0, 0, inf])


@pytest.mark.parametrize(
    ("expression", "fill"),
    [("exp(v[i])", 1), ("v[i] == v[i]", True), ("v[i] + c", 2.5), ("log(v[i])", -inf)],
)
def test_the_fill_is_the_expression_of_the_fills(expression, fill):
    scalar = {"c": 2.5} if "c" in expression else {}
    y = rf.compute(f"y[i] = {expression}", v=tensor([0, 3, 0], "csf"), **scalar)
    assert (y.nnz, y.fill_value) == (1, fill)


@pytest.mark.parametrize("fill", [0, 2])
@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "any", "all"])
def test_gaps_count_in_reductions(name, fill):
    a = np.array([[-1, -3, -4], [fill, -5, fill], [fill] * 3, [5, fill, 4]], float)
    A = tensor(a, fill_value=fill)
    same(rf.compute(f"y[i] = {name}(A[i,j], j)", A=A), getattr(np, name)(a, 1))
    same(rf.compute(f"y[j] = {name}(A[i,j], i)", A=A), getattr(np, name)(a, 0))


def test_a_product_with_a_fill_that_is_not_zero():
    a, x = sample((5, 6)), sample(6, 1, 1)
    close(rf.compute("y[i] = exp(A[i,j]) * x[j]", A=tensor(a), x=x), np.exp(a) @ x)


@pytest.mark.parametrize("odd", [1.0, nan, -inf])
@pytest.mark.parametrize("place", ["matrix", "vector"])
def test_min_plus_equals_numpy_whatever_the_data(place, odd):
    g, d = np.where(sample((6, 6)), sample((6, 6), 1, 0.8), inf), np.arange(6.0)
    (g[1] if place == "matrix" else d)[2] = odd
    G = tensor(g, fill_value=inf)
    with np.errstate(invalid="ignore"):
        step, square = (g + d).min(1), (g[:, :, None] + g).min(1)
    same(rf.compute("y[i] = min(G[i,j] + d[j], j)", G=G, d=d), step)
    C = rf.compute("C[i,j] = min(G[i,k] + G[k,j], k)", G=G)
    assert C.fill_value == inf
    same(C, square)


def test_stored_selects_the_entries():
    A, d = rf.from_coords([[0, 0], [0, 2]], [0.0, -9.0], (2, 3), "csr"), np.array([1.0, -50, 20])
    source = "y[i] = min(where(stored(A[i,j]), A[i,j] + d[j], inf), j)"
    same(rf.compute(source, A=A, d=d), [1, inf])
    same(rf.compute("y[i] = sum(stored(A[i,j]), j)", A=A), [2, 0])


def test_or_and_and_max_times_skip_gaps():
    a = abs(sample((9, 9), density=0.15))
    reached = rf.compute("C[i,j] = any(A[i,k] & A[k,j], k)", A=tensor(a, dtype=bool))
    widest = rf.compute("C[i,j] = max(A[i,k] * A[k,j], k)", A=tensor(a))
    assert reached.nnz == widest.nnz == np.count_nonzero(a @ a)
    same(reached, a @ a > 0)
    same(widest, (a[:, :, None] * a).max(1))


def test_an_inner_reduction_over_dense_terms_is_not_a_gap_of_the_outer_one():
    v, d = rf.from_coords([[1]], [2.0], (4,), "csf"), np.array([1.0, 2.0, 4.0])
    assert rf.compute("s = max(-sum(maximum(v[j], d[q]), q), j)", v=v, d=d) == -7
    assert rf.compute("s = sum(max(v[j] + d[q], q), j)", v=v, d=d) == 18


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_a_distance_to_a_dense_row_is_exact_where_it_is_zero(dtype):
    rows = (sample((2100, 2100), density=0.005) * 100 / 7).astype(dtype)
    distance = rf.kernel("y[i] = sum((A[i,j] - x[j])**2, j)")
    for x in (rows[3] + rows[4], rows[3]):
        got = distance(A=rf.asarray(rows, "csr"), x=x)
        np.testing.assert_allclose(got, ((rows - x) ** 2).sum(1), rtol=1e-5, atol=0)


def test_a_sparse_factor_outside_the_reduced_index_keeps_every_term():
    A, v = tensor([[1, 0, 2], [0, 3, 0], [1, 1, 1]]), tensor([0.5, 0, 0], "csf")
    same(rf.compute("y[i] = sum((A[i,j] + 1) * v[i] + 1, j)", A=A, v=v), [6, 3, 3])
    same(rf.compute("y[i] = max((A[i,j] + 1) * v[i], j)", A=A, v=v), [1.5, 0, 0])
    same(rf.compute("y[i] = prod((A[i,j] + 1) * v[i], j)", A=A, v=v), [0.75, 0, 0])


def test_a_gap_over_a_gap_is_nan_inside_a_sum():
    A, v = tensor([[1, 0], [0, 0]]), tensor([0.5, 0], "csf")
    same(rf.compute("y[i] = sum(A[i,j] / v[i] + d[i], j)", A=A, v=v, d=np.ones(2)), [4, nan])


def test_a_factor_with_no_entries_gives_none():
    v = tensor([inf, 0, 2], "csf")
    y = rf.compute("y[i] = A[j,k] * v[i]", A=tensor(np.zeros((3, 3))), v=v, format="csf")
    assert y.nnz == 0


@pytest.mark.parametrize("order", ["ki", "ik"])
def test_an_empty_product_is_one_in_any_loop_order(order):
    y = rf.compute("y[i] = prod(D[k,i], k)", D=np.ones((0, 3)), format="csf", order=order)
    same(y, [1, 1, 1])


def test_an_infinite_gap_does_not_absorb_a_nan_that_other_gaps_come_to():
    d = tensor([inf, 1, inf], "csf", fill_value=inf)
    a = tensor([-2.5, 1, 3], "csf", fill_value=-2.5)
    b = tensor([nan, 1, 2], "csf", fill_value=nan)
    same(rf.compute("y[j] = d[j] + log(a[j])", d=d, a=a), [nan, 1, inf])
    same(rf.compute("y[j] = d[j] + a[j] * b[j]", d=d, a=a, b=b), [nan, 2, inf])


@pytest.mark.parametrize("fill", [nan, inf, 2.5])
def test_a_sum_by_label_meets_the_fill_value_in_every_group(fill):
    label, x = np.arange(5000) % 1000, np.ones(5000)
    x[7] = fill
    source, stored = "S[g] = sum((label[i] == g) * x[i], i)", tensor(x, "csf", fill_value=fill)
    sums = rf.compute(source, sizes={"g": 1000}, label=label, x=stored)
    with np.errstate(invalid="ignore"):
        same(sums, ((label[:, None] == np.arange(1000)) * x[:, None]).sum(0))
