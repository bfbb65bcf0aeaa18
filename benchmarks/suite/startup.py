"""From the import to a first SpMV result, beside Numba's import and compilation of a parallel one.

NumPy and SciPy are loaded, and the operands made, before the clock starts.
"""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec

from .report import print_table

ROUNDS = 7
SCRIPT = """
import time
import numpy as np, scipy.sparse
A = scipy.sparse.random_array((20_000, 20_000), density=5e-4, format="csr", rng=0)
x = np.arange(20_000.0)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
np.testing.assert_allclose(y, A @ x)
"""
RAREFY = """
import rarefy
y = rarefy.compute("y[i] = A[i,j] * x[j]", A=A, x=x)
"""
NUMBA = """
import numba

@numba.njit(parallel=True)
def spmv(positions, columns, values, x):
    y = np.empty(len(positions) - 1)
    for i in numba.prange(len(y)):
        total = 0.0
        for p in range(positions[i], positions[i + 1]):
            total += values[p] * x[columns[p]]
        y[i] = total
    return y

y = spmv(A.indptr, A.indices, A.data, x)
"""


def seconds(job, cache):
    environment = os.environ | {"RAREFY_CACHE_DIR": cache}
    # Both sides get their bytecode, as they would from pip.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-c", SCRIPT.format(job)]
    return float(subprocess.check_output(command, env=environment))


def main():
    jobs = {"rarefy, empty cache": RAREFY, "rarefy, warm cache": RAREFY}
    if find_spec("numba"):
        jobs["Numba"] = NUMBA
    else:
        print("Numba is not installed, so there is nothing to compare with.\n")
    times = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            for name, job in jobs.items():
                times[name].append(seconds(job, cache))
    best = {name: min(rounds) for name, rounds in times.items()}
    rows = [
        [name, time * 1e3, time / best["Numba"] if "Numba" in best else ""]
        for name, time in best.items()
    ]
    print_table(["", f"ms, best of {ROUNDS}", "share of Numba's"], rows)


if __name__ == "__main__":
    main()
