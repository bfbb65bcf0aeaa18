"""Indexing by arrays, beside SciPy: `RAREFY_NUM_THREADS=1 python benchmarks/indexing.py [FILE]...`

Each figure is SciPy's time divided by rarefy's. SciPy leaves rows unsorted after a pick in another
order, and rarefy does not, so those cases are also shown with SciPy's `sort_indices`.
"""

import sys
import time
from pathlib import Path

import numpy as np

import rarefy as rf


def keys(shape, rng):
    """For CSR. Each pair is reversed for CSC."""
    rows, columns = (rng.permutation(side)[: side // 2] for side in shape)
    row_mask, column_mask = (rng.random(side) < 0.5 for side in shape)
    everything = slice(None)
    return {
        "A[rows]": (rows, everything),
        "A[mask]": (row_mask, everything),
        "A[:, mask]": (everything, column_mask),
        "A[:, columns]": (everything, columns),
        "A[rows, columns]": tuple(rng.integers(side, size=200_000) for side in shape),
        "A[np.ix_(mask, mask)]": np.ix_(row_mask, column_mask),
    }


def race(*functions):
    best = [float("inf")] * len(functions)
    for _ in range(9):
        for n, function in enumerate(functions):
            start = time.process_time()
            function()
            best[n] = min(best[n], time.process_time() - start)
    return best


def compare(A, key):
    S = A.copy().to_scipy()
    ours, theirs = A[key], S[key]
    if isinstance(theirs, np.ndarray):
        assert np.array_equal(rf.asarray(ours).to_numpy(), theirs)
    else:
        assert (ours.to_scipy() != theirs).nnz == 0
    contenders = [lambda: A[key], lambda: S[key]]
    if not getattr(S[key], "has_sorted_indices", True):
        contenders.append(lambda: S[key].sort_indices())
    own, *others = race(*contenders)
    return " / ".join(f"{other / own:.2f}" for other in others) + f" ({own * 1e3:.2f} ms)"


def main(*paths):
    matrices = {Path(path).name: rf.read(path, "csr", dtype=float) for path in paths}
    for name, A in (matrices or {"random": rf.random((10**5, 10**5), 2e-4, "csr", rng=0)}).items():
        print(f"{name}: {A}\n{'':<26}{'CSR':<26}CSC, with the key reversed")
        for label, key in keys(A.shape, np.random.default_rng(0)).items():
            mirrored = tuple(getattr(part, "T", part) for part in reversed(key))
            print(f"{label:<26}{compare(A, key):<26}{compare(A.T, mirrored)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
