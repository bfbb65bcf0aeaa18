"""Formulas whose cost could follow the shape: the values are NumPy's, and the work is not."""

import numpy as np
import pytest
from fuzzing.formulas import MOST_GROWTH, Formula, draw_formula, growth
from numpy import inf, nan

import rarefy as rf
from core.support import close, same, sample, tensor
from rarefy.runtime.steps import Runnable

N = 300
a = sample((N, N), density=0.02)
np.fill_diagonal(a, 5)
A, x = tensor(a), sample(N, 1, 1)


@pytest.mark.parametrize("gaps", [0, 3, N - 20])
def test_dividing_by_a_sparse_vector(gaps):
    d = np.where(np.arange(N) < gaps, 0, x)
    with np.errstate(all="ignore"):
        rows, scaled = a / d[:, None], a / np.sqrt(abs(d[:, None] * d))
    got = A / tensor(d, "csf")[:, None]
    same(got, rows)
    assert got.nnz <= A.nnz + N * min(gaps, N - gaps)
    got = rf.compute("C[i,j] = A[i,j] / sqrt(abs(d[i] * d[j]))", A=A, d=tensor(d, "csf"))
    close(got, scaled)
    assert got.nnz <= A.nnz + 2 * N * min(gaps, N - gaps)


def test_a_result_has_one_format_at_any_size():
    shares = rf.kernel("y[i] = sum(abs(A[i,j] / d[i]), j)")
    small, large = (shares(A=A[:n, :n], d=tensor(x[:n], "csf")) for n in (5, N))
    assert small.format == large.format
    close(large, abs(a / x[:, None]).sum(1))
    scaled = rf.kernel("C[i,j] = A[i,j] / d[i] * x[j]")
    assert scaled(A=A[:5, :5], d=tensor(x[:5], "csf"), x=x[:5]).format == "csr"
    assert scaled(A=A, d=tensor(x, "csf"), x=x).nnz == A.nnz


def test_dividing_by_the_sums_of_fibres():
    t = abs(sample((8, 9, 2000), density=0.01))
    T = tensor(t, "csf")
    for got in (
        T / T.sum(2, keepdims=True),
        rf.compute("P[i,j,k] = T[i,j,k] / sum(T[i,j,l], l)", T=T),
    ):
        close(got, t / t.sum(2, keepdims=True))
        assert got.nnz == T.nnz


def test_a_scalar_operand_decides_the_fill_as_a_literal_does():
    above = rf.kernel("C[i,j] = (A[i,j] > t) * x[j]")
    for t in (0.5, -0.5, 1.5, -2.0):
        got = above(A=A, t=t, x=x)
        same(got, (a > t) * x)
        assert got.nnz == A.nnz if t > 0 else isinstance(got, np.ndarray)


@pytest.mark.parametrize("fill", [0.0, nan, 7.0])
def test_choosing_between_a_tensor_and_its_own_fill_value(fill):
    B, mask = A.with_fill_value(fill), x[:, None] > 0
    got = np.where(mask, B, np.array(fill))
    same(got, np.where(mask, B.to_numpy(), fill))
    assert got.nnz <= A.nnz
    same(np.where(mask, B, np.array(3.0)), np.where(mask, B.to_numpy(), 3))


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("where(i != j, A[i,j], 1)", np.where(np.eye(N), 1, a)),
        ("where(j - 1 != i, A[i,j], i)", np.where(np.eye(N, k=1), np.arange(N)[:, None], a)),
        ("A[i,j] + (1 - (i != j))", a + np.eye(N)),
    ],
)
def test_off_the_diagonal_is_as_sparse_as_on_it(expression, wanted):
    got = rf.compute(f"C[i,j] = {expression}", A=A)
    same(got, wanted)
    assert got.nnz <= A.nnz + N


LOW_RANK = "sum(X[i,l] * U[j,l], l)"


def test_sums_over_a_low_rank_matrix_never_form_it():
    n, rng = 200_000, np.random.default_rng(0)
    B, X, U = rf.random((n, n), 2 / n, "csr", rng=0), rng.random((n, 3)), rng.random((n, 3))
    b, operands = B.to_scipy(), {"A": B, "X": X, "U": U}
    gradient = rf.compute(f"G[i,k] = sum((A[i,j] - {LOW_RANK}) * U[j,k], j)", **operands)
    close(gradient, b @ U - X @ (U.T @ U), 1e-9)
    losses = (b * b).sum(1) - 2 * ((b @ U) * X).sum(1) + ((X @ (U.T @ U)) * X).sum(1)
    close(
        rf.compute(f"s = sum((A[i,j] - {LOW_RANK})**2 / 2, i, j)", **operands),
        losses.sum() / 2,
        1e-9,
    )


def test_a_residual_that_is_read_twice_is_not_stored():
    n = 200_000
    B, u = rf.eye(n), np.ones((n, 2))
    source = f"R[i,j] = A[i,j] - {LOW_RANK}; s = sum(R[i,j] * R[i,j], i, j)"
    assert rf.compute(source, A=B, X=u, U=u) == 4 * n * n - 3 * n


def test_a_perfect_fit_has_no_loss():
    u = np.where(np.arange(2100) % 70 == 0, 1 + np.arange(2100) / 7, 0)
    loss = rf.kernel("s = sum((A[i,j] - u[i] * u[j])**2, i, j)")
    assert loss(A=tensor(np.outer(u, u)), u=u) == 0
    close(loss(A=tensor(np.outer(u, u)), u=2 * u), 9 * (u @ u) ** 2)
    assert np.isinf(loss(A=tensor(np.outer(u, u)), u=np.where(u == 1, inf, 1)))


def test_a_seed_gives_the_places_that_numpy_would_choose():
    for density in (0.01, 0.06, 0.2, 0.9):
        rows, columns = rf.random((N, N), density, rng=5).to_coords()[0]
        places = np.random.default_rng(5).choice(N * N, len(rows), replace=False, shuffle=False)
        same(rows * N + columns, np.sort(places))


@pytest.mark.parametrize("fill", [0.0, nan])
def test_sparse_columns_of_pandas_stay_sparse(fill):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(np.where(a[:, :5], a[:, :5], fill)).astype(pd.SparseDtype(float, fill))
    frame["other"] = pd.arrays.SparseArray(np.arange(N) % 2 * 3, fill_value=3)
    got = rf.asarray(frame)
    same(got, frame.to_numpy(float))
    assert got.nnz <= np.count_nonzero(a[:, :5]) + N
    same(rf.asarray(frame[0]), frame[0].to_numpy())
    assert rf.asarray(frame[0].array).nnz == np.count_nonzero(a[:, 0])


@pytest.mark.parametrize(
    ("term", "labels"),
    [("(label[i] == g) * X[i,j]", "int32"), ("where(g + 1 == label[i] + 1, X[i,j], 0)", "float64")],
)
def test_a_comparison_that_selects_is_walked(term, labels):
    label = (np.arange(N) * 7 % (N + 9) - 4).astype(labels)  # some are out of range
    groups = rf.kernel(f"M[g,j] = sum({term}, i)", format="csr")
    got = groups({"g": N}, label=label, X=A)
    same(got, (label == np.arange(N)[:, None]) @ a)
    assert got.nnz <= A.nnz


def test_a_false_comparison_times_infinity_is_still_nan():
    b, label = a.copy(), np.arange(N) // 2
    b[3, 3] = inf
    marks, counts = label == np.arange(N)[:, None], np.bincount(label, minlength=N)
    source, options = "M[g,j] = sum((label[i] == g) * X[i,j], i)", {"format": "csr", "label": label}
    with np.errstate(all="ignore"):
        same(rf.compute(source, X=tensor(b), sizes={"g": N}, **options), marks @ b)
        close(rf.compute(source + " / n[g]", X=A, n=counts, **options), marks @ a / counts[:, None])


@pytest.mark.parametrize(
    ("term", "function"),
    [("minimum(A[i,k], A[j,k])", np.minimum), ("abs(A[i,k] - A[j,k])", lambda a, b: abs(a - b))],
)
def test_a_hub_is_not_merged_with_each_of_its_neighbours(term, function):
    # Merged, these rows would take 4e10 steps. Rows 1 and 2 all but cancel.
    n = 200_000
    rows, columns = [0] * n + [*range(1, n), 1, 2], [*range(n)] + [0] * (n - 1) + [2, 2]
    values = np.concatenate([np.random.default_rng(0).normal(size=2 * n - 1), [1e9, 1e9]])
    G = rf.from_coords([rows, columns], values, (n, n), "csr")
    got, g = rf.compute(f"C[i,j] = stored(A[i,j]) * sum({term}, k)", A=G).to_scipy(), G.to_scipy()
    assert got.nnz == G.nnz
    for i, j in [(0, 0), (0, 1), (1, 2), (0, n - 1), (7, 0)]:
        close(got[i, j], function(g[[i]].toarray(), g[[j]].toarray()).sum())


def test_no_planned_cost_follows_the_shape_but_those_in_the_manual():
    formulas = [formula for formula in map(draw_formula, range(30)) if not formula.listed]
    assert [formula.source for formula in formulas if growth(formula) > MOST_GROWTH] == []
    assert len(formulas) > 20
    assert growth(Formula("y[i] = max(A0[i,j] + x1[j], j)", ("A0", "x1"), True)) > MOST_GROWTH


def test_a_guard_reads_values_that_cannot_have_changed_only_once(monkeypatch):
    relax, ran = rf.kernel("r[j] = min(d[i] + G[i,j], i)"), []
    G, d = A.copy().with_fill_value(inf), rf.from_coords([[0]], [1.0], (N,), "csf", fill_value=inf)
    run = Runnable.run
    monkeypatch.setattr(Runnable, "run", lambda *args: ran.append(1) or run(*args))
    first, again = relax(d=d, G=G), relax(d=d, G=G)
    assert len(ran) == 3 + 1  # a guard for each operand, and the product twice
    same(again, wanted := first.to_numpy())
    G.T.values[-1] = wanted[-1] = nan  # in a row that `d` does not reach
    same(relax(d=d, G=G), wanted)


def test_few_rows_times_a_matrix_with_common_columns_go_row_by_row():
    rng, shape = np.random.default_rng(0), (20_000, 50_000)
    words = (shape[1] ** rng.random(shape[0] * 100)).astype(int) - 1
    X = rf.from_coords([np.arange(len(words)) // 100, words], 1.0, shape, "csr")
    plan = rf.kernel("C[i,j] = Q[i,k] * X[j,k]").explain(Q=X[:500], X=X)
    assert "; j comes out of order" in plan
