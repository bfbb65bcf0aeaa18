"""Each rule, forced on a kernel that suits it. tools/fuzz.py counts their uses."""

from dataclasses import replace

import numpy as np
import pytest
from fuzzing.check import fresh

import rarefy as rf
from core.support import close, sample, tensor
from rarefy.compiler.schedule import tree
from rarefy.compiler.schedule.rules import RULES
from rarefy.compiler.schedule.verify import verify
from rarefy.compiler.target import Target
from rarefy.runtime import host

a, x, X = sample((40, 40), 0, 0.2), sample(40, 1, 1), sample((40, 8), 2, 1)
D, f = sample((40, 40), 3, 1), sample(3, 4, 1)
ids = np.arange(40) * 7 % 40
window = np.array([np.correlate(row, f) for row in a])
w = D * np.resize([1, 0, 1, 0, 0, 0, 1, 1, 0, 1, 0, 0], D.shape)
PAIRS = "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[2, 4])"
ORDERED = {"order": ("i", "j")}

# For each rule: a program, its operands, its options and its result.
CASES = {
    "strips": ("T[j,i] = 2 * D[i,j]", {"D": D}, {}, 2 * D.T),
    "taps_inside": (
        "O[i,j] = A[i,j+q] * f[q]",
        {"A": "csr", "f": f},
        {"order": tuple("iqj")},
        window,
    ),
    "flat_list": ("y[i] = A[i,j] * x[j]", {"A": "coo", "x": x}, {}, a @ x),
    "tiles": ("Y[i,k] = A[i,j] * X[j,k]", {"A": "csr", "X": X[:, :3]}, {}, a @ X[:, :3]),
    "peel": ("y[i] = A[i,j] * x[j]", {"A": "csr", "x": x}, {}, a @ x),
    "accumulators": ("Y[i,k] = D[i,j] * T[i,j,k]", {"D": D, "T": np.stack([X] * 40)}, {}, D @ X),
    "blocks": ("y[i] = A[i,j] * x[j]", {"A": "csr", "x": x}, {}, a @ x),
    "unroll": ("O[i,j] = D[i,j+q] * f[q]", {"D": a, "f": f}, {"order": tuple("ijq")}, window),
    "prefetch": ("y[i] = A[i,j] * x[j]", {"A": "csr", "x": x}, {}, a @ x),
    "workspace": ("C[i,j] = A[i,k] * A[k,j]", {"A": "csr"}, {"order": tuple("ikj")}, a @ a),
    "no_flags": (
        "S[i,j] = topk(sum(A[i,k] * A[k,j], k), j, 40)",
        {"A": "csr"},
        {"order": tuple("ikj")},
        a @ a,
    ),
    "in_place": ("D[i,j] *= x[j]", {"D": D, "x": x}, {}, D * x),
    "compensate": ("y[j] = A[i,j] * x[i]", {"A": "csr", "x": x}, ORDERED, x @ a),
    "flush": ("y[j] = A[i,j] * x[i]", {"A": "csr", "x": x}, ORDERED, x @ a),
    "own_rows": ("C[i,j] = A[i,k] * A[k,j]", {"A": "csr"}, {}, a @ a),
    "histograms": ("C[j,i] = A[i,j]", {"A": "csr"}, {"format": "csr", **ORDERED}, a.T),
    "ranges_first": ("C[j,i] = A[i,j]", {"A": "csr"}, {"format": "csr", **ORDERED}, a.T),
    "long_rows": ("Y[i,k] = A[i,j] * X[j,k]", {"A": "csr", "X": X}, {}, a @ X),
    "rows_at_once": ("Y[i,k] = D[i,j] * X[j,k]", {"D": D[:37], "X": X}, {}, D[:37] @ X),
    "groups_at_once": ("y[i] = W[i,j] * x[j]", {"W": tensor(w, PAIRS), "x": x}, {}, w @ x),
    "panels": (
        "Y[i,k] = D[i,j] * D[j,k]",
        {"D": D},
        {"order": tuple("ikj"), "vector_width": 4},
        D @ D,
    ),
    "private_copies": ("y[j] = A[i,j] * x[i]", {"A": "csr", "x": x}, ORDERED, x @ a),
    "clear_by_chunk": ("y[i] = A[i,j]", {"A": "dcsr"}, {}, a.sum(1)),
    "poll": ("Y[i,k] = A[i,j] * X[j,k]", {"A": "csr", "X": X}, {}, a @ X),
    "whole_segments": ("B[i,j] = A[p[i],j]", {"A": "csr", "p": ids}, {}, a[ids]),
    "fetch_rows": ("Y[i,k] = X[p[i],k]", {"X": X, "p": ids}, {}, X[ids]),
}
CACHES = "first_cache", "second_cache", "last_cache"
NEEDS = {"flush": "compensate", "clear_by_chunk": "own_rows", "panels": "own_rows"}


def forcing(rule, source, **options):
    # The widths are compiled in at the first call, unless the plan is for the very sizes.
    eager = (
        {"least_calls": 1, "waits_from": 0, "specialise_from": 1}
        if rule == "tiles"
        else {"small_operand": -1}
    )
    eager |= dict.fromkeys(CACHES, 64) if rule in ("fetch_rows", "panels") else {}
    eager |= {"vector_bytes": 32} if rule == "groups_at_once" else {}  # 16 hold just one group
    target = replace(host.target(3), thread_work=1, bucket=0, flag=100, longest_sum=2, **eager)
    return fresh(source, target, {rule, NEEDS.get(rule, rule)}, **options)


@pytest.mark.parametrize("rule", dict.fromkeys(rule.name for rule in RULES))
def test_a_forced_rule_keeps_the_result(rule, monkeypatch):
    from rarefy.runtime import plans

    source, given, options, wanted = CASES[rule]
    operands = {n: tensor(a, v) if isinstance(v, str) else v.copy() for n, v in given.items()}
    used, compiled = set(), plans.Compilation

    def spy(steps, tiers):
        used.update(name for step in steps for name in step.rules)
        return compiled(steps, tiers)

    monkeypatch.setattr(plans, "Compilation", spy)
    monkeypatch.setattr(plans.store, "load", lambda key, what: None)
    close(forcing(rule, source, **options)(**operands), wanted)
    assert rule in used


def test_explain_shows_the_tree_that_runs_and_its_price():
    product = forcing("peel", "y[i] = A[i,j] * x[j]")
    (step,) = product._planned(None, {"A": tensor(a), "x": x}).steps
    text = product.explain(A=tensor(a), x=x)
    assert f"estimated at {step.cost:.2g} cycles" in text
    assert "rules: peel" in text and "j: walk A[i,j], 8 trips unrolled" in text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda nest: {"loops": nest.loops[:-1]}, "has no loop"),
        (lambda nest: {"loops": (*nest.loops, nest.loops[-1])}, "repeats an index"),
        (lambda nest: {"sink": tree.Assemble(2, tree.Workspace.NONE)}, "not visit in order"),
        (lambda nest: {"sink": tree.Place()}, "no pattern"),
        (
            lambda nest: {"loops": (tree.Loop(nest.order[1], run=tree.Parallel()), *nest.inner)},
            "first loop",
        ),
    ],
)
def test_an_illegal_tree_is_caught(change, words):
    product = rf.kernel("C[i,j] = A[i,k] * A[k,j]", order=("i", "k", "j"), threads=1)
    (step,) = product._planned(None, {"A": tensor(a)}).steps
    with pytest.raises(AssertionError, match=words):
        verify(replace(step.nest, **change(step.nest)))


@pytest.mark.parametrize("dtype", ["float32", "float16", "complex128", "int32"])
@pytest.mark.parametrize("format", ["dense", "csr", rf.bsr(4, 4)])
def test_a_wide_factor_is_read_from_packed_panels(format, dtype):
    rng = np.random.default_rng(0)
    left = rng.integers(-1, 2, (302, 700)) * (rng.random((302, 700)) < 0.2)
    right = rng.integers(-1, 2, (700, 1029))
    machine = Target(threads=2, vector_bytes=64, second_cache=1 << 19, registers=32)
    product = fresh("Y[i,k] = A[i,j] * X[j,k]", machine, format="dense")
    operands = {"A": rf.asarray(left.astype(dtype), format), "X": right.astype(dtype)}
    assert "packing a panel of X" in product.explain(**operands)
    assert np.array_equal(product(**operands), (left.astype(float) @ right).astype(dtype))


@pytest.mark.parametrize("shape", [(5, 0), (0, 5), (5, 1)])
def test_a_sort_in_ranges_takes_a_side_with_nothing_to_sort(shape):
    transpose = forcing("ranges_first", "C[j,i] = A[i,j]", format="csr", **ORDERED)
    close(transpose(A=tensor(np.ones(shape))), np.ones(shape).T)


def test_the_first_gap_under_a_condition_that_folds_away():
    blocks = "(i) -> (i floordiv 4: dense, i mod 4: dense)"
    stored = rf.asarray(np.arange(7.0), blocks, fill_value=np.nan)
    first = fresh("R[i] = argmax(argmax(x[(2*q) // 1], k), q)", Target(3), {"private_copies"})
    assert first({"i": 1, "k": 2, "q": 4}, x=stored).tolist() == [0]


def test_a_window_rule_passes_over_a_result_of_one_element():
    source = "R[i] = sum(p == j, j, p)\nS[3*a - 2] += R[a] + 3"
    drawn = Target(small_operand=-1, step=0, split_from=0, guarded_from=0)
    scatter = fresh(source, drawn, {"taps_inside"})
    assert scatter({"i": 3, "j": 2, "p": 2}, S=np.ones(1, int)).tolist() == [1]


def test_folds_that_share_an_index_do_not_share_its_lanes():
    source = "R[k,j] = u[j] * v[j]\nS[q[k]] = sum(R[k,j] + 0.5, j)"
    drawn = Target(3, vector_bytes=16, step=0, split_from=0, guarded_from=0, toy_side=0)
    u, v = np.arange(7, dtype="u1"), np.array([0, 1, 0, 0, 2, 0, 0], "f2")
    scatter = fresh(source, drawn, format="csf")
    S = scatter({"S": (3,), "k": 2}, u=u, v=rf.asarray(v, "csf"), q=np.array([2, 0]))
    assert S.to_numpy().tolist() == [12.5, 0, 12.5]


def test_folds_in_opposite_orders_do_not_share_lanes():
    source = "R[j,i] = sum(stored(A[p,i]), k, p)\nS[r[j], c[i]] = min(R[j,i], j, i)"
    drawn = Target(small_operand=-1, step=0, toy_side=0, bucket=0, flag=100)
    A, rows, columns = np.tri(2, 12, 4), np.array([0, 2, 0, 1]), np.arange(12) // 2
    scatter = fresh(source, drawn, format="dense")
    S = scatter({"S": (3, 20), "j": 4, "k": 3}, A=rf.asarray(A, "coo"), r=rows, c=columns)
    assert S.tolist() == [[6, 6, 3, 0, 0, 0] + [2**63 - 1] * 14] * 3
