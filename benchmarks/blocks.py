"""Time products with a blocked matrix beside SciPy's `bsr_array`, and compiling a long sum.

    python benchmarks/blocks.py bcsstk16.mtx.gz

The products run on one thread. With no file, a banded matrix of the same size is generated.
"""

import argparse
import os
import tempfile
import time
import timeit
from functools import partial

import numpy as np
import scipy.sparse as sp

import rarefy as rf


def banded(block, side=1628):
    offsets = [near + far for far in (-80, -40, -20, 0, 20, 40, 80) for near in (-1, 0, 1)]
    pattern = sp.diags_array([1.0] * len(offsets), offsets=offsets, shape=(side, side))
    return sp.kron(pattern, np.random.default_rng(0).random((block, block)))


def products(matrix):
    A, rng = rf.asarray(matrix), np.random.default_rng(0)
    print(f"{matrix.shape}, {len(matrix.indices):,} blocks of {matrix.blocksize}\n")
    print("| Times | SciPy, µs | rarefy, µs | Speed-up |\n|---|--:|--:|--:|")
    for columns in ((), (4,), (32,)):
        x = rng.random((matrix.shape[1], *columns))
        source = "y[i,k] = A[i,j] * x[j,k]" if columns else "y[i] = A[i,j] * x[j]"
        calls = partial(matrix.__matmul__, x), partial(rf.kernel(source, threads=1), A=A, x=x)
        wanted = calls[0]()
        np.testing.assert_allclose(calls[1](), wanted, atol=1e-12 * abs(wanted).max())
        # They take turns, so that both meet the same noise.
        rounds = [[timeit.timeit(call, number=5) / 5 for call in calls] for _ in range(30)]
        theirs, ours = 1e6 * np.min(rounds, axis=0)
        name = f"{columns[0]} columns" if columns else "a vector"
        print(f"| {name} | {theirs:.0f} | {ours:.0f} | {theirs / ours:.2f} |")


def long_sum(count=12):
    operands = {f"A{n}": sp.random_array((1000, 1000), rng=n).tocsr() for n in range(count)}
    source = "C[i,j] = " + " + ".join(f"{name}[i,j]" for name in operands)
    start = time.perf_counter()
    result = rf.compute(source, **operands)
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(result.to_numpy(), sum(operands.values()).toarray())
    print(f"A sum of {count} CSR matrices compiles and runs in {seconds:.2f} s.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("matrix", nargs="?")
    parser.add_argument("--block", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty:
        os.environ["RAREFY_CACHE_DIR"] = empty  # so that the sum is compiled, and not loaded
        long_sum()
        path, block = arguments.matrix, arguments.block
        matrix = rf.read(path, "csr").to_scipy() if path else banded(block).tocsr()
        products(matrix.tobsr((block, block)).sorted_indices())


if __name__ == "__main__":
    main()
