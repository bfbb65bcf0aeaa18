"""Draws everyday kernels for the rules and the sinks that a random expression seldom suits."""

import random
from dataclasses import replace

import numpy as np

import rarefy as rf
from fuzzing.programs import Case, Term
from fuzzing.targets import draw_rules, draw_target
from fuzzing.tensors import draw_density

ROWS, OWN = ["csr", "csr", "dcsr"], {"small_operand": -1}
SPECIALISED = {"small_operand": 1 << 22, "specialise_from": 1, "least_calls": 1, "waits_from": 0}
# Prices that favour each of these dense workspaces.
GROUPED, LISTED = {"flags_per_scan": 0.25, "groups_per_scan": 1e3}, {"listed": 0}

REAL, THREADED = (
    ("compensate flush", "no_flags", "groups_at_once"),
    ("histograms", "long_rows", "ranges_first", "own_rows panels"),
)

PAIRS = "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[2, 4])"


def _window(A, f):
    return sum(A[:, q : A.shape[1] - len(f) + 1 + q] * tap for q, tap in enumerate(f))


# The program, each operand's sides, the answer, A's formats, the options, the rules and the target.
MOTIFS = [
    ("R[j,i] = 2 * D[i,j]", {"D": "ij"}, lambda D: 2 * D.T, [], {}, "strips", {}),
    (
        "R[i,j] = A[i,j+q] * f[q]",
        {"A": "iJ", "f": "q"},
        _window,
        ROWS,
        {"order": [*"iqj"]},
        "taps_inside",
        {},
    ),
    ("R[i] = A[i,j] * x[j]", {"A": "ij", "x": "j"}, np.matmul, ["coo"], {}, "flat_list", {}),
    (
        "R[i,k] = A[i,j] * X[j,k]",
        {"A": "ij", "X": "jk"},
        np.matmul,
        ROWS,
        {"format": "dense"},
        "tiles",
        SPECIALISED,
    ),
    (
        "R[i,k] = D[i,J] * T[i,J,k]",
        {"D": "iJ", "T": "iJk"},
        lambda D, T: np.einsum("ij,ijk->ik", D, T),
        [],
        {"order": [*"ikJ"]},
        "accumulators",
        OWN,
    ),
    (
        "R[i,n] = A[i,j] * X[j,n]",
        {"A": "ij", "X": "jn"},
        np.matmul,
        ["dense", rf.bsr(3, 2), rf.bsr(8, 4)],
        {"format": "dense"},
        "rows_at_once",
        {},
    ),
    (
        "R[i,n] = A[i,j] * X[j,n]",
        {"A": "ij", "X": "jn"},
        np.matmul,
        ["dense", "csr", rf.bsr(3, 2)],
        {"format": "dense", "vector_width": 2, "order": [*"inj"]},
        "own_rows panels",
        {"first_cache": 16, "second_cache": 16, "largest_panel": 0},
    ),
    (
        "R[i,n] = A[i,j] * X[j,n] * Y[j,n]",
        {"A": "ij", "X": "jn", "Y": "jn"},
        lambda A, X, Y: A @ (X * Y),
        ["dense", "csr", rf.bsr(3, 2)],
        {"format": "dense", "vector_width": 4, "order": [*"inj"]},
        "own_rows panels",
        {"first_cache": 16, "second_cache": 64, "pack": 0, "aliased": 2},
    ),
    (
        "R[j,i] = D[i,j] + x[j]",
        {"D": "ij", "x": "j"},
        lambda D, x: (D + x).T,
        [],
        {},
        "rows_at_once",
        {},
    ),
    (
        "R[i,k] = A[i,j] * X[j,k]",
        {"A": "ij", "X": "jk"},
        np.matmul,
        ["csr"],
        {"format": "dense"},
        "long_rows",
        {},
    ),
    (
        "R[i,n] = topk(sum(A[i,j] * B[j,n], j), n, 40)",
        {"A": "ij", "B": "jn"},
        np.matmul,
        ["csr"],
        {"order": [*"ijn"]},
        "no_flags",
        {"never_dense": 1 << 27, **OWN},
    ),
    (
        "R[j,i] = A[i,j]",
        {"A": "ij"},
        np.transpose,
        ["csr", "coo"],
        {"order": [*"ij"], "format": "csr"},
        "ranges_first",
        {"bucket": 0, "flag": 100, "never_dense": 1 << 27, "sorted_ranges": 4},
    ),
    (
        "R[j,k] = A[i,j] * X[i,k]",
        {"A": "ij", "X": "ik"},
        lambda A, X: A.T @ X,
        ROWS,
        {"order": [*"ijk"], "format": "dense"},
        "compensate flush",
        {"longest_sum": 2},
    ),
    (
        "R[j,i] = A[i,j]",
        {"A": "ij"},
        np.transpose,
        ["csr"],
        {"order": [*"ij"], "format": "csr"},
        "histograms",
        {"bucket": 0, "flag": 100, "never_dense": 1 << 27},
    ),
    (
        "R[n,j] = A[p[n],j]",
        {"A": "ij", "p": "n"},
        lambda A, p: A[p],
        ["csr"],
        {"format": "csr"},
        "whole_segments",
        {},
    ),
    (
        "R[n,k] = X[p[n],k]",
        {"X": "ik", "p": "n"},
        lambda X, p: X[p],
        [],
        {},
        "fetch_rows",
        {"last_cache": 16},
    ),
    *(
        (
            "R[i,n] = A[i,j] * B[j,n]",
            {"A": "ij", "B": "jn"},
            np.matmul,
            ROWS,
            {"order": [*"ijn"]},
            "",
            prices | {"never_dense": 1 << 27},
        )
        for prices in (GROUPED, LISTED)
    ),
    (
        "R[i,j] = A[i,j] * U[i,k] * V[j,k]",
        {"A": "ij", "U": "ik", "V": "jk"},
        lambda A, U, V: A * (U @ V.T),
        ["csr"],
        {"format": "csr"},
        "",
        {},
    ),
    (
        "R[i] = W[i,G] * (x[G] + D[i,G])",
        {"W": "iG", "x": "G", "D": "iG"},
        lambda W, x, D: (W * (x + D)).sum(1),
        [PAIRS, PAIRS + ", crdWidth = 8"],
        {"format": "dense"},
        "groups_at_once",
        {},
    ),
    (
        "R[j,i] = A[i,j]",
        {"A": "ij"},
        np.transpose,
        ROWS,
        {"order": [*"ij"], "format": "dcsr"},
        "",
        {"never_dense": 0},
    ),
    ("D[i,j] *= x[j]", {"D": "ij", "x": "j"}, np.multiply, [], {}, "in_place", {}),
    (
        "A[i,j] *= x[j]",
        {"A": "ij", "x": "j"},
        np.multiply,
        [*ROWS, "csc", "coo"],
        {},
        "in_place",
        {},
    ),
]
# These suit fewer of the drawn sizes and targets.
EXTRA = dict.fromkeys(["accumulators", "fetch_rows", "groups_at_once", "taps_inside"], 1)
EXTRA |= {"compensate flush": 1, "whole_segments": 1, "long_rows": 2, "tiles": 2, "no_flags": 3}
MOTIFS += [motif for motif in MOTIFS for _ in range(EXTRA.get(motif[5], 0))]
MOTIFS += [motif for motif in MOTIFS if motif[0].startswith("A[i,j] *=")]


def draw_motif(seed, large=False):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    source, shapes, answer, formats, options, rules, changes = rng.choice(MOTIFS)
    sides = {index: rng.randint(2, 40) for index in "ijn"}
    sides |= {"k": rng.randint(2, 12), "q": rng.randint(2, 4), "J": rng.randint(8, 40)}
    sides["G"] = 4 * rng.randint(2, 30)
    dtype = rng.choice(["float32", "float64"] + ["complex128", "int32"] * (rules not in REAL))
    if large:
        sides |= {index: rng.randint(100, 2200) for index in "ij" + "n" * ("topk" not in source)}
        sides["k"], dtype = rng.choice([3, 16, 50, 64, 128]), rng.choice(["float32", "float64"])
    dense, operands = {}, {}
    for name, indices in shapes.items():
        shape = [sides[index] for index in indices]
        if name == "p":
            dense[name] = numbers.integers(sides["i"], size=shape)
        else:  # small integers, so that every order of a sum is exact
            density = draw_density(rng, shape) if large else rng.choice([0.05, 0.3, 0.9])
            kept = numbers.random(shape) < (density if name in "AB" else 1)
            dense[name] = (numbers.integers(1, 9, shape) * kept).astype(dtype)
        if name == "W":
            places = numbers.random((shape[0], shape[1] // 4, 4)).argsort().reshape(shape)
            dense[name] *= places < 2
        sparse = name in "ABW"
        operands[name] = rf.asarray(dense[name], rng.choice(formats)) if sparse else dense[name]
    value = answer(*dense.values())
    threads = rng.choice([2, 3] if rules in THREADED else [1, 2, 3])
    target = replace(draw_target(rng, threads), **changes)
    forced = (
        draw_rules(rng).difference(["long_rows"] if rules else ["workspace"]).union(rules.split())
    )
    wanted = Term("", value, doubt=np.zeros(value.shape, bool))
    updated = source[0] if "*=" in source else None
    return Case(
        source, operands, {}, options | {"threads": threads}, wanted, False, target, forced, updated
    )
