"""Time SpMV, SpMM and SpGEMM through `rf.mlir.load` beside the same kernels in notation.

python benchmarks/mlir_overhead.py MATRIX.mtx ...
"""

import sys
import time
from pathlib import Path

import numpy as np

import rarefy as rf

PROGRAM = """
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!Sparse = tensor<?x?xf64, #CSR>
!Matrix = tensor<?x?xf64>
!Vector = tensor<?xf64>

func.func @spmv(%a: !Sparse, %x: !Vector) -> !Vector {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %rows = tensor.dim %a, %c0 : !Sparse
  %empty = tensor.empty(%rows) : !Vector
  %start = linalg.fill ins(%zero : f64) outs(%empty : !Vector) -> !Vector
  %y = linalg.matvec ins(%a, %x : !Sparse, !Vector) outs(%start : !Vector) -> !Vector
  return %y : !Vector
}

func.func @spmm(%a: !Sparse, %b: !Matrix) -> !Matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %rows = tensor.dim %a, %c0 : !Sparse
  %columns = tensor.dim %b, %c1 : !Matrix
  %empty = tensor.empty(%rows, %columns) : !Matrix
  %start = linalg.fill ins(%zero : f64) outs(%empty : !Matrix) -> !Matrix
  %c = linalg.matmul ins(%a, %b : !Sparse, !Matrix) outs(%start : !Matrix) -> !Matrix
  return %c : !Matrix
}

func.func @spgemm(%a: !Sparse, %b: !Sparse) -> !Sparse {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %a, %c0 : !Sparse
  %columns = tensor.dim %b, %c1 : !Sparse
  %empty = tensor.empty(%rows, %columns) : !Sparse
  %c = linalg.matmul ins(%a, %b : !Sparse, !Sparse) outs(%empty : !Sparse) -> !Sparse
  return %c : !Sparse
}
"""
WIDTH = 32
SECONDS = 3.0


def compare(first, second):
    """The best time of each. They take turns, so that other load slows both alike."""
    times = {first: [], second: []}
    deadline = time.perf_counter() + SECONDS
    while len(times[first]) < 10 or time.perf_counter() < deadline:
        for call in (first, second, second, first):
            start = time.perf_counter()
            call()
            times[call].append(time.perf_counter() - start)
    return min(times[first]), min(times[second])


def cases(module, A):
    rng = np.random.default_rng(0)
    x, D = rng.random(A.shape[1]), rng.random((A.shape[1], WIDTH))
    spmv = rf.kernel("y[i] = A[i,j] * x[j]")
    spmm = rf.kernel("C[i,j] = A[i,k] * B[k,j]")
    spgemm = rf.kernel("C[i,j] = A[i,k] * B[k,j]", format="csr")
    yield "SpMV", lambda: spmv(A=A, x=x), lambda: module.spmv(A, x)
    yield "SpMM", lambda: spmm(A=A, B=D), lambda: module.spmm(A, D)
    if A.shape[0] == A.shape[1]:
        yield "SpGEMM", lambda: spgemm(A=A, B=A), lambda: module.spgemm(A, A)


def main(paths):
    module = rf.mlir.load(PROGRAM)
    print("| Matrix | Kernel | Notation (ms) | MLIR (ms) | Ratio |\n|---|---|---|---|---|")
    for path in paths:
        name = Path(path).name.partition(".")[0]
        for kernel, notation, mlir in cases(module, rf.read(path, "csr", dtype=float)):
            np.testing.assert_allclose(*(getattr(r, "values", r) for r in (notation(), mlir())))
            a, b = compare(notation, mlir)
            print(
                f"| {name} | {kernel} | {a * 1e3:.3f} | {b * 1e3:.3f} | {b / a:.2f} |", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
