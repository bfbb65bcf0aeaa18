"""What one call costs on a 30 x 30 matrix, beside SciPy's."""

import timeit

import numpy as np

import rarefy as rf

from .report import print_table
from .workloads import SPMV

CALLS, ROUNDS = 100, 100
PAIRS = [
    ("spmv(A=A, x=x)", "S @ x"),
    ("spmv(A=S, x=x)", "S @ x"),
    ("rf.compute(SPMV, A=A, x=x)", "S @ x"),
    ("A @ x", "S @ x"),
    ("spgemm(A=A)", "S @ S"),
]


def main():
    A = rf.random((30, 30), 0.2, "csr", rng=0)
    names = {"rf": rf, "SPMV": SPMV, "A": A, "S": A.to_scipy(), "x": np.arange(30.0)}
    names |= {"spmv": rf.kernel(SPMV), "spgemm": rf.kernel("C[i,j] = A[i,k] * A[k,j]")}
    rows = []
    for pair in PAIRS:
        got, wanted = (rf.asarray(eval(call, names)).to_numpy() for call in pair)
        np.testing.assert_allclose(got, wanted)
        rounds = [
            [timeit.timeit(c, number=CALLS, globals=names) for c in pair] for _ in range(ROUNDS)
        ]
        ours, theirs = np.min(rounds, axis=0) / CALLS * 1e6
        rows.append([f"`{pair[0]}`", ours, f"`{pair[1]}`", theirs, ours / theirs])
    print("Microseconds. A is a Tensor, S is the same matrix in SciPy, and the rest are kernels.\n")
    print_table(["rarefy", "time", "SciPy", "time", "ratio"], rows)


if __name__ == "__main__":
    main()
