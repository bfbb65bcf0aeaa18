"""The time of each warm operation of `rarefy.scipy` over SciPy's, from ten entries up.

python benchmarks/drop_in.py                       # every operation
python benchmarks/drop_in.py "A @ x" --entries 1e7  # those that contain this text

A star marks a case that a kernel served.
"""

import argparse
import math
import time

import numpy as np
import scipy.sparse

import rarefy.scipy

OPERATIONS = [
    *("A @ x", "A.T @ x", "A @ X", "X.T @ A", "A @ B", "D @ A", "A @ D", "P @ A", "C @ X"),
    *("A + B", "A + U", "A + A.T", "A * B", "A * x", "2 * A", "abs(A)", "A.power(2)"),
    *("A > 0.5", "A != B", "A.maximum(B)", "U @ x"),
    *("A.sum()", "A.sum(0)", "A.sum(1)", "A.mean(0)", "A.max(0)", "A.max(1)", "A.argmax(1)"),
    *("A.diagonal()", "A.log1p()"),
    *("A[1, 2]", "A[1]", "A[half]", "A[:, half]", "A[:, order]", "A[1:]", "A[:, 1:]"),
    *("A.T", "A.tocsc()", "A.tocoo()", "C.tocsr()", "L.tocsr()", "A[:2].toarray()"),
    *("U.sorted_indices()", "C.copy().sum_duplicates()", "sp.vstack([A, B])", "sp.hstack([A, B])"),
    *("sp.tril(A)", "sp.kron(A, K, 'csr')"),
]
ROWS = {"short": 5, "long": 200, "banded": 7}  # entries in each


def operands(sp, kind, entries):
    """B is like A, U is A unsorted, C and L are A as shuffled and as sorted COO."""
    rng = np.random.default_rng(0)
    n = max(entries // ROWS[kind], math.isqrt(4 * entries))
    rows = (np.arange(entries) * n // entries).astype(np.int32)

    def matrix():
        near = (rows + np.arange(entries) % ROWS[kind] * 3) % n
        columns = near if kind == "banded" else rng.integers(n, size=entries)
        parts = rng.random(entries), (rows, columns.astype(np.int32))
        return sp.csr_array(scipy.sparse.csr_array(parts, (n, n)))

    A, x, order = matrix(), rng.random(n), rng.permutation(n).astype(np.int32)
    L = A.tocoo()
    shuffle = rng.permutation(L.nnz)
    return {
        **{"sp": sp, "A": A, "B": matrix(), "L": L, "x": x, "X": rng.random((n, 16))},
        "C": sp.coo_array((L.data[shuffle], (L.row[shuffle], L.col[shuffle])), A.shape),
        "U": sp.csr_array((A.data, order[A.indices], A.indptr), A.shape),
        "D": sp.diags_array(x, format="csr"),
        "P": sp.csr_array((x, order, np.arange(n + 1, dtype=np.int32)), A.shape),
        "K": sp.eye_array(2, format="csr"),
        **{"order": order, "half": np.flatnonzero(x < 0.5)},
    }


def race(source, spaces, clock):
    """The best time of each side, and whether a kernel served. The sides take turns."""
    calls = [eval(f"lambda: {source}", space) for space in spaces]
    start = clock()
    calls[0]()
    repeats = max(int(3e-4 / (clock() - start + 1e-7)), 1)
    # A kernel's best code is made once it has worked for a while.
    before, rounds, deadline = rarefy.scipy.counts()["rarefy"], 1, clock() + 0.06
    calls[1]()
    while rarefy.scipy.counts()["rarefy"] > before and (rounds < 4 or clock() < deadline):
        calls[1]()
        rounds += 1
    best, before = [math.inf] * 2, rarefy.scipy.counts()["rarefy"]
    rounds, deadline = 0, clock() + 0.02
    while rounds < 3 or clock() < deadline:
        for side, call in enumerate(calls):
            start = clock()
            for _ in range(repeats):
                call()
            best[side] = min(best[side], (clock() - start) / repeats)
        rounds += 1
    return *best, rarefy.scipy.counts()["rarefy"] > before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", default=[""])
    parser.add_argument("--entries", nargs="+", type=float, default=[10, 1e3, 6e4, 3e5, 2e6])
    parser.add_argument("--kinds", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--cpu", action="store_true", help="CPU time, for one thread")
    parser.add_argument("--times", action="store_true", help="nanoseconds for each entry")
    args = parser.parse_args()
    # As in a program that has been running for a while.
    rarefy.scipy._choice._COMPILING = 0
    clock = time.process_time if args.cpu else time.perf_counter
    table = {source: [] for source in OPERATIONS if any(text in source for text in args.texts)}
    cases = [(kind, int(entries)) for kind in args.kinds for entries in args.entries]
    ratios = []
    for kind, entries in cases:
        spaces = [operands(sp, kind, entries) for sp in (scipy.sparse, rarefy.scipy)]
        for source, cells in table.items():
            if source == "A @ B" and entries * ROWS[kind] > 1e8:
                cells.append("")
                continue
            theirs, ours, served = race(source, spaces, clock)
            ratios.append((ours / theirs, source, kind, entries))
            times = f"{theirs / entries * 1e9:.1f}/{ours / entries * 1e9:.1f}"
            cells.append((times if args.times else f"{ours / theirs:.2f}") + " *"[served])
    print(f"{'':26}", *(f"{kind} {entries:.0e}".rjust(12) for kind, entries in cases))
    for source, cells in table.items():
        print(f"{source:26}", *(cell.rjust(12) for cell in cells))
    print("worst: {:.2f}, for {} on {} rows with {:,} entries".format(*max(ratios)))


if __name__ == "__main__":
    main()
