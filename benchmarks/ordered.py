"""Time loops in order, scatters and `argmax` beside MKL, pyamg and SciPy, on one thread.

    python benchmarks/ordered.py G3_circuit.npz cage11.mtx.gz

With no file, matrices are generated. A peer that is not installed is left out.
"""

import argparse
import importlib.util
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp
from suite import mkl
from suite.inputs import generate
from suite.meters import by_turns

import rarefy as rf

SOLVE = "for i in range(n): x[i] = (b[i] - sum(L[i,j] * x[j], j)) / L[i,i]"
SWEEP = "for i in range(n): x[i] += (b[i] - sum(A[i,j] * x[j], j)) / A[i,i]"


def solves(A, b):
    if not mkl.is_installed():
        return
    triangle = sp.tril(A, format="csr")
    L, once, inspected = rf.asarray(triangle), *(mkl.solver(triangle, n) for n in (False, True))
    bound = rf.kernel(SOLVE, threads=1).bind(L=L, n=len(b))
    for ours in (rf.linalg.solve_triangular(L, b, lower=True), bound(b=b)):
        np.testing.assert_allclose(ours, once(b), rtol=1e-9, atol=1e-12)
    yield (
        "`solve_triangular` / MKL",
        lambda: once(b),
        lambda: rf.linalg.solve_triangular(L, b, lower=True),
    )
    yield "Bound solve / MKL, inspected", lambda: inspected(b), lambda: bound(b=b)


def sweeps(A, b):
    if not importlib.util.find_spec("pyamg"):
        return
    from pyamg.relaxation.relaxation import gauss_seidel

    kernel, stored, x, y = rf.kernel(SWEEP, threads=1), rf.asarray(A), b.copy(), b.copy()
    bound = kernel.bind(A=stored, n=len(b))
    gauss_seidel(A, x, b)
    np.testing.assert_allclose(kernel(A=stored, b=b, x=y, n=len(b)), x, rtol=1e-9, atol=1e-12)
    yield (
        "Gauss-Seidel / pyamg",
        lambda: gauss_seidel(A, x, b),
        lambda: kernel(A=stored, b=b, x=y, n=len(b)),
    )
    yield "Bound Gauss-Seidel / pyamg", lambda: gauss_seidel(A, x, b), lambda: bound(b=b, x=y)


def assemblies(A, b):
    """Each edge of the matrix's graph is an element with two nodes."""
    E = np.stack(sp.triu(A, 1).coords, 1)
    Ke, rows, columns = np.ones((len(E), 2, 2)), np.repeat(E, 2, 1).ravel(), np.tile(E, 2).ravel()
    kernel = rf.kernel("K[E[e,a], E[e,b]] = Ke[e,a,b]", format="csr", threads=1)
    bound = kernel.bind(E=E, sizes={"K": A.shape})

    def theirs():
        return sp.coo_array((Ke.ravel(), (rows, columns)), A.shape).tocsr()

    assert (bound(Ke=Ke).to_scipy() != theirs()).nnz == 0
    yield "Bound assembly / SciPy's COO to CSR", theirs, lambda: bound(Ke=Ke)


def places(A, b):
    signed = A.copy()
    signed.data = np.random.default_rng(0).standard_normal(A.nnz)
    stored = rf.asarray(signed)
    most, place = (rf.kernel(f"y[i] = {name}(A[i,j], j)", threads=1) for name in ("max", "argmax"))
    np.testing.assert_array_equal(place(A=stored), signed.argmax(1))
    yield "`argmax` / rarefy's `max`", lambda: most(A=stored), lambda: place(A=stored)


def dominant(matrix):
    """With a diagonal that keeps solves and sweeps from growing."""
    matrix = abs(sp.csr_array(matrix, dtype=float))
    matrix = sp.csr_array(matrix + sp.diags_array(matrix.sum(1) + 1))
    matrix.sum_duplicates()
    buffers = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sp.csr_array(buffers, matrix.shape)


def main():
    jobs = {job.__name__: job for job in (solves, sweeps, assemblies, places)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("matrices", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", choices=jobs, default=jobs)
    arguments, table, names = parser.parse_args(), {}, []
    for source in arguments.matrices or ["mesh", "local", "social", "blocks"]:
        if isinstance(source, str):
            A = dominant(generate(source))
        else:
            A = dominant(
                sp.load_npz(source) if source.suffix == ".npz" else scipy.io.mmread(source)
            )
        names.append(Path(source).name.split(".")[0])
        b = np.random.default_rng(0).random(A.shape[0]) + 1
        for title, *calls in (row for job in arguments.only for row in jobs[job](A, b)):
            theirs, ours = by_turns(*calls)
            table.setdefault(title, []).append(f"{theirs / ours:.2f} ({1e3 * ours:.3g} ms)")
    print(f"| Speed-up, and rarefy's time | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for title, cells in table.items():
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
