"""Loops in order, against the same loops in Python over dense arrays."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from fuzzing.check import fresh

import rarefy as rf
from core.support import close, dense, entries, refused, same, sample
from rarefy.base import limits
from rarefy.runtime import host

MATRICES = ["dense", "csr", "csc", "coo", "dcsr", rf.bsr(2, 2)]
n = 9
A, b = sample((n, n), density=0.4) + 10 * np.eye(n), sample(n, 1, density=1)

SOLVE = """
    for i in range(n):
        x[i] = (b[i] - sum(L[i,j] * x[j], j)) / L[i,i]
"""
SYMMETRIC = """
    for i in range(n):
        x[i] += (b[i] - sum(A[i,j] * x[j], j)) / A[i,i]
    for i in reversed(range(n)):
        x[i] += (b[i] - sum(A[i,j] * x[j], j)) / A[i,i]
"""
KACZMARZ = """
    for i in range(m):
        t = (b[i] - sum(A[i,j] * x[j], j)) / sum(A[i,j]**2, j)
        x[j] += t * A[i,j]
"""
ILU = """
    for i in range(n):
        for j in range(n):
            F[i,j] = (F[i,j] - sum(where(k < minimum(i, j), F[i,k] * F[k,j], 0), k)) / where(
                j < i, F[j,j], 1)
"""


@pytest.mark.parametrize("format", MATRICES, ids=str)
def test_a_solve_and_two_sweeps(format):
    close(
        rf.compute(SOLVE, L=rf.asarray(np.tril(A), format), b=b, n=n),
        np.linalg.solve(np.tril(A), b),
    )
    x, wanted, stored = np.ones(n), np.ones(n), rf.asarray(A, format)
    for i in [*range(n), *reversed(range(n))]:
        wanted[i] += (b[i] - A[i] @ wanted) / A[i, i]
    assert rf.compute(SYMMETRIC, A=stored, b=b, x=x, n=n) is x
    close(x, wanted)
    for i in range(5):
        wanted += (b[i] - A[i] @ wanted) / (A[i] @ A[i]) * A[i]
    close(rf.compute(KACZMARZ, A=stored, b=b, x=x, m=5), wanted)


@pytest.mark.parametrize("format", MATRICES, ids=str)
def test_a_sparse_target_keeps_its_pattern(format):
    stored = rf.asarray(A, format)
    wanted, before = A.copy(), entries(stored)
    for i, j in sorted(at for at, _ in before):
        k = min(i, j)
        wanted[i, j] = (wanted[i, j] - wanted[i, :k] @ wanted[:k, j]) / (
            wanted[j, j] if j < i else 1
        )
    F = rf.compute(ILU, F=stored, n=n)
    close(F, wanted)
    assert entries(stored) == before
    if format != "dense":
        assert F.format == stored.format and [at for at, _ in entries(F)] == [
            at for at, _ in before
        ]


@pytest.mark.parametrize("format", MATRICES, ids=str)
def test_rows_in_the_order_of_an_index_array(format):
    source = """
        for t in range(n):
            x[p[t]] += (b[p[t]] - sum(A[p[t],j] * x[j], j)) / A[p[t],p[t]]
            x[j] += A[j,t // 2] / 16
    """
    p, wanted = np.arange(n) * 4 % n, np.ones(n)
    for t, i in enumerate(p):
        wanted[i] += (b[i] - A[i] @ wanted) / A[i, i]
        wanted += A[:, t // 2] / 16
    close(rf.compute(source, A=rf.asarray(A, format), b=b, p=p, x=np.ones(n), n=n), wanted)


@pytest.mark.parametrize("format", ["csc", "dcsc", rf.bsr(2, 2)], ids=str)
def test_rows_that_an_index_array_picks_cost_their_entries(format):
    side = 10**6
    p, x = np.arange(side)[::-1].copy(), np.arange(side, dtype=float)
    stored = rf.asarray(sp.eye_array(side), format)
    source = "for t in range(n):\n y[j] += A[p[t],j] * x[t]"
    same(rf.compute(source, A=stored, p=p, x=x, y=np.zeros(side), n=side), x[::-1])


def test_loops_over_a_sparse_target_cost_its_entries():
    side = 10**12
    F = rf.from_coords(
        [[3, 3, side - 1, side - 1], [3, 7, 3, side - 1]], [2.0, 1, 4, 5], (side, side), "dcsr"
    )
    assert rf.compute(ILU, F=F, n=side).values.tolist() == [2, 1, 2, 5]
    with_a_scalar = """
        for i in reversed(range(n)):
            for j in reversed(range(i + 1)):
                s = sum(F[i,k], k)
                F[i,j] += s
    """
    assert rf.compute(with_a_scalar, F=F, n=side).values.tolist() == [5, 1, 22, 14]


@pytest.mark.parametrize(
    "values",
    [
        "range(2, n)",
        "range(n - 1, -1, -1)",
        "range(1, n, 3)",
        "reversed(range(n, 0, -2))",
        "range(-2, n + 3)",
        "range(n, 2)",
    ],
)
def test_ranges_are_pythons(values):
    source = f"for i in {values}:\n for j in range(i - 4, i, 2):\n  x[i] = 2 * x[i] + x[j] + i - j"
    wanted = np.arange(n)
    for i in eval(values):
        for j in range(i - 4, i, 2) if 0 <= i < n else ():
            wanted[i] = 2 * wanted[i] + (wanted[j] if 0 <= j < n else 0) + i - j
    same(rf.compute(source, x=np.arange(n), n=n), wanted)


@pytest.mark.parametrize("format", ["dense", "csr", "csc"])
def test_a_statement_reads_the_old_values_of_its_own_target(format):
    source, stored = "for t in range(3): x[i] = A[i,j] * x[j]", rf.asarray(A, format)
    same(rf.compute(source, A=stored, x=b), A @ A @ A @ b)
    wanted = A.copy()
    for i in range(n):
        wanted[i] *= wanted[i, i]
    same(rf.compute("for i in range(n): A[i,j] *= A[i,i]", A=stored.copy(), n=n), wanted)


def test_a_new_target_has_the_type_and_the_shape_that_it_needs():
    L, B = rf.asarray(np.tril(A), "csr", dtype="float32"), sample((n, 20), density=1).astype("f4")
    source = "for i in range(n): X[i,r] = (B[i,r] - sum(L[i,j] * X[j,r], j)) / L[i,i]"
    X = rf.compute(source, L=L, B=B, n=n)
    assert X.dtype == "float32"
    close(X, np.linalg.solve(dense(L), B), 1e-5)
    sums = rf.compute("for i in range(n): s[i + 1] = s[i] + c[i]", c=np.int8([1, 2, 3]), n=3)
    assert sums.dtype == "int8" and sums.tolist() == [0, 1, 3, 6]
    seen = rf.compute(
        "for i in range(3): y[i] = y[i-1] | c[i]", c=[False, True, False], sizes={"y": 4}
    )
    assert seen.dtype == bool and seen.tolist() == [False, True, True, False]
    assert rf.compute("s = 1\nfor i in range(n): s = s / 2 + b[i] / n", b=[3, 6], n=2) == 4


def test_loops_among_other_statements():
    source = """
        c[i] = 2 * b[i]
        for i in range(1, n):
            depth[i] = depth[parent[i]] + 1
            count[depth0[i]] += c[i]
        y[i] = depth[i] * c[i]
    """
    count, given = np.zeros(2), {"parent": [-1, 0, 1, 0], "depth0": [9, 1, 0, 1]}
    same(rf.compute(source, b=[1, 2, 3, 4], count=count, n=4, **given), [0, 4, 12, 8])
    same(count, [6, 12])
    scatter = "for t in range(2): y[p[j]] = max(y[j] + 1, j)"
    same(rf.compute(scatter, y=np.array([1, 5, 0]), p=[1, 1, 0]), [1, 7, 0])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("while n:\n  x[i] = 1", "for loop"),
        ("for i in range(n):\n  if i: x[i] = 1", "for loop"),
        ("for i in range(n): x[i] = 1\nelse: x[0] = 2", "no else"),
        ("for i in x: x[i] = 1", "range"),
        ("for i in range(n * n): x[i] = 1", "affine"),
        ("for i in range(1.5): x[i] = 1", "affine"),
        ("for i in range(0, 9, n): x[i] = 1", "step"),
        ("for i in range(n): x[i] = sum(x[i], i)", "loop's variable"),
        ("for i in range(n):\n  for i in range(n): x[i] = 1", "variable"),
        ("n = 3\nfor i in range(n): x[i] = 1", "must be an operand"),
        (
            "".join(f"{' ' * d}for i{d} in range(2):\n" for d in range(20)) + " " * 20 + "s = 1",
            f"{limits.LOOPS} deep",
        ),
    ],
)
def test_other_python_is_refused(source, words):
    with refused(ValueError, words):
        rf.kernel(source)


def test_mistakes_in_a_call():
    x = np.arange(3)
    with refused(TypeError, "n is an integer", "2.5"):
        rf.compute("for i in range(n): x[i] += 1", x=x, n=2.5)
    with refused(TypeError, "x holds int64"):
        rf.compute("for i in range(3): x[i] = x[i] / 2", x=x)
    with refused(ValueError, "x changes in the loop"):
        rf.compute("for i in range(3): x[i] += x[x[i]]", x=x)
    with refused(IndexError, "p[2] is 3"):
        rf.compute("for i in range(3): x[p[i]] += 1", x=x, p=[0, 1, 3])
    same(x, [0, 1, 2])


def test_threads_share_a_bound_sweep_and_give_the_same_bits():
    line = sp.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(60, 60))
    # The extra diagonal is on one side only, and reaches past the chunk before.
    grid = rf.asarray(sp.csr_array(sp.kronsum(line, line) + 0.1 * sp.eye_array(3600, k=180)))
    eager = {"pipeline_from": 0, "pipeline_gap": 8, "pipeline_stride": 4, "thread_work": 1}
    target, b = replace(host.target(3), small_operand=-1, **eager), sample(3600, 1, 1)
    shared = fresh(SYMMETRIC, target, threads=3).bind(A=grid)
    alone = fresh(SYMMETRIC, replace(target, threads=1), threads=1).bind(A=grid)
    plan = shared.explain(b=b, x=b, n=3600)
    assert plan.count("pipelined") == plan.count("a divisor for each trip") == 2
    for n in (3600, 3600, 3590, 3600, 0):
        wanted = alone(b=b, x=b.copy(), n=n)
        close(wanted, dense(rf.compute(SYMMETRIC, A=grid, b=b, x=b.copy(), n=n)))
        same(shared(b=b, x=b.copy(), n=n), wanted)


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize(
    "statement",
    [
        "y[t] += y[t-1] + sum(A[t,p[j]] * x[j], j)",
        "y[t] += y[t-1] + sum(A[p[t],p[j]] * x[j], j)",
        "y[j] += A[t,p[j]] * x[t]",
    ],
)
def test_a_trip_does_not_pass_over_a_whole_index_array(statement, format):
    """Otherwise these would take 10^11 steps."""
    n, rng = 300_000, np.random.default_rng(0)
    A = rf.from_coords(rng.integers(n, size=(2, n)), rng.integers(1, 9, n), (n, n), format)
    p, x, y = rng.integers(n, size=n), rng.integers(9, size=n), np.zeros(n, int)
    rf.compute(f"for t in range(n):\n {statement}", A=A, p=p, x=x, y=y, n=n)
    S = A.to_scipy()[p if "p[t]" in statement else slice(None)][:, p]
    assert np.array_equal(y, x @ S if statement.startswith("y[j]") else (S @ x).cumsum())


def test_a_tall_target_that_is_stored_by_columns_costs_its_entries():
    W = rf.from_coords([[3, 2**39], [0, 1]], [1.0, 2.0], (2**40, 2), "csc")
    rf.compute("for i in range(n):\n W[i,j] *= 2", W=W, n=10)
    assert W.values.tolist() == [2, 2] and W.format == rf.Format("csc")


def test_terms_that_a_loop_scatters_onto_one_entry_all_count():
    F, p = rf.asarray(np.triu(np.ones((6, 6))), "csr"), np.array([5, 5, 2, 5, 5, 2, 5, 0])
    rf.compute("for i in range(n):\n F[i, p[r]] += x[r]", F=F, p=p, x=np.ones(8), n=6)
    assert np.array_equal(F.to_numpy(), np.triu(np.tile(1 + np.bincount(p), (6, 1))))


def test_a_sum_over_two_rows_sees_what_earlier_trips_wrote_to_them():
    source = "for i in range(n): x[r] += sum(maximum(F[r,k], F[i,k]), k); F[i,i] += x[i]"
    dense = np.array([[1.0, 0, 2], [0, 3, 0], [4, 0, 5]])
    F, x = rf.asarray(dense, "csr"), np.zeros(3)
    rf.kernel(source)(F=F, x=x.copy(), n=3)
    for i in range(3):
        x += np.maximum(dense, dense[i]).sum(1)
        dense[i, i] += x[i]
    np.testing.assert_array_equal(F.to_numpy(), dense)
