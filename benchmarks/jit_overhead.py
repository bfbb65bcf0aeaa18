"""Time and memory of `rf.jit` and of the operators, beside the same kernels in notation.

python benchmarks/jit_overhead.py
"""

import resource
import statistics
import sys
import time

import numpy as np

import rarefy as rf

SIDE, PER_ROW, WIDTH = 1_000_000, 5, 16


@rf.jit
def sampled(S, U, V):
    return S * (U @ V.T)


def medians(calls, seconds, repeats=1):
    """The calls take turns, so that other load slows all alike."""
    times = [[] for _ in calls]
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or len(times[0]) < 5:
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            taken.append((time.perf_counter() - start) / repeats)
    return [statistics.median(taken) for taken in times]


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 * (1 if sys.platform == "darwin" else 1024)


def operands(side, rng):
    steps = rng.integers(1, side // PER_ROW, (side, PER_ROW), np.int32)
    positions = np.arange(side + 1, dtype=np.int32) * PER_ROW
    buffers = [positions, steps.cumsum(1, np.int32).ravel()]
    S = rf.from_buffers("csr", (side, side), buffers, rng.random(side * PER_ROW))
    return S, rng.random((side, WIDTH)), rng.random((side, WIDTH))


def main():
    rng = np.random.default_rng(0)
    kernel = rf.kernel("C[i,j] = S[i,j] * U[i,k] * V[j,k]")
    S, U, V = operands(SIDE, rng)
    result = sampled(S, U, V)
    print(f"S * (U @ V.T), sides of {SIDE:,}, {S.nnz:,} entries, {WIDTH} columns")
    print(f"  operands {(S.nbytes + U.nbytes + V.nbytes) / 1e6:.0f} MB")
    print(f"  result {result.values.nbytes / 1e6:.0f} MB, whole process {peak_megabytes():.0f} MB")
    np.testing.assert_allclose(result.values, kernel(S=S, U=U, V=V).values)
    traced, plain = medians([lambda: sampled(S, U, V), lambda: kernel(S=S, U=U, V=V)], 10)
    print(f"  rf.jit {traced * 1e3:.1f} ms, notation {plain * 1e3:.1f} ms: {traced / plain:.2f}x")

    S, U, V = operands(30, rng)
    x, scipy, spmv = np.ones(30), S.to_scipy(), rf.kernel("y[i] = A[i,j] * x[j]")
    small = {
        "S * (U @ V.T), rf.jit": lambda: sampled(S, U, V),
        "S * (U @ V.T), notation": lambda: kernel(S=S, U=U, V=V),
        "A @ x": lambda: S @ x,
        "A @ x, notation": lambda: spmv(A=S, x=x),
        "A @ x, SciPy": lambda: scipy @ x,
        "A + A": lambda: S + S,
        "A + A, SciPy": lambda: scipy + scipy,
        "A[3:9]": lambda: S[3:9],
        "A[3:9], SciPy": lambda: scipy[3:9],
    }
    print("Sides of 30")
    for name, taken in zip(small, medians(list(small.values()), 1, 50), strict=True):
        print(f"  {name:26}{taken * 1e6:7.1f} us")


if __name__ == "__main__":
    main()
