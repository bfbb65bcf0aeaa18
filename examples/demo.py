"""Square a sparse matrix: `python examples/demo.py [MATRIX]`.

Shows the kernel's plan, its result, and its time beside SciPy's. With no file it makes a graph.
"""

import sys
import time
import timeit

import numpy as np

import rarefy as rf


def graph(nodes=200_000, degree=8):
    """Most edges join near neighbours, as in a road map or a mesh."""
    rng = np.random.default_rng(0)
    sources = rng.integers(nodes, size=nodes * degree)
    targets = (sources + rng.laplace(scale=50, size=sources.size).astype(int)) % nodes
    return rf.from_coords([sources, targets], rng.random(sources.size), (nodes, nodes), "csr")


def load(path):
    A = rf.read(path, format="csr")
    return A if A.dtype.kind in "fc" else A.astype(float)


def milliseconds(run):
    return min(timeit.repeat(run, number=1, repeat=5)) * 1e3


def main(A):
    S = A.to_scipy()
    square = A.shape[0] == A.shape[1]
    source = "C[i,j] = A[i,k] * A[k,j]" if square else "C[i,j] = A[i,k] * A[j,k]"
    right = S if square else S.T
    product = rf.kernel(source, format="csr")
    print(f"A is {A.shape[0]:,} x {A.shape[1]:,}, with {A.nnz:,} entries\n\n{source}\n")
    print(product.explain(A=A))

    start = time.perf_counter()
    C = product(A=A)
    first = (time.perf_counter() - start) * 1e3
    expected = S @ right
    error = np.abs((C.to_scipy() - expected).data).max(initial=0)
    print(f"\nC is {C.shape[0]:,} x {C.shape[1]:,}, with {C.nnz:,} entries")
    print(f"The largest difference from SciPy's is {error:.1e}\n")

    ours, theirs = milliseconds(lambda: product(A=A)), milliseconds(lambda: S @ right)
    print(f"rarefy {ours:9.2f} ms   ({first:.0f} ms for the first call, which compiles)")
    print(f"SciPy  {theirs:9.2f} ms   ({theirs / ours:.2f} times as long)")


if __name__ == "__main__":
    try:
        main(load(sys.argv[1]) if sys.argv[1:] else graph())
    except (rf.RarefyError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
