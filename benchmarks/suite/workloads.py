"""The kernels that are timed, the operands that each makes of an input, and the answer check."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Workload:
    inputs: tuple[str, ...]  # the work on the first grows in step with its entries
    notation: str = ""
    format: str = "csr"
    memory_bound: bool = False
    width: int = 1  # of its dense operands
    on_matrices: bool = True


SPMV, SPMM = "y[i] = A[i,j] * x[j]", "C[i,k] = A[i,j] * B[j,k]"
WINDOW = "O[i,j] = A[i+p, j+q] * F[p,q]"
ALL, MIDSIZE, PAIR = ("mesh", "local", "social", "blocks"), ("local", "social"), ("mesh", "social")

WORKLOADS = {
    "spmv": Workload(ALL, SPMV, "dense", True),
    "spmv-transposed": Workload(ALL, "y[j] = A[i,j] * x[i]", "dense", True),
    "spmv-complex": Workload(PAIR, SPMV, "dense", True),
    **{f"spmm-{k}": Workload(MIDSIZE, SPMM, "dense", width=k) for k in (8, 37, 64, 256)},
    "sddmm": Workload(MIDSIZE, "S[i,j] = A[i,j] * U[i,k] * V[j,k]", width=64),
    "spgemm": Workload(ALL, "C[i,j] = A[i,k] * B[k,j]"),
    "add": Workload(("mesh", *MIDSIZE), "C[i,j] = A[i,j] + B[i,j]", memory_bound=True),
    "fused": Workload(PAIR, "D[i,j] = A[i,j] * B[i,j] + C[i,j]", memory_bound=True),
    "triangles": Workload((*MIDSIZE, "blocks"), "t = A[i,j] * A[i,k] * A[k,j]", "dense"),
    "transpose": Workload(PAIR, "B[j,i] = A[i,j]", memory_bound=True),
    "coo-to-csr": Workload(PAIR),
    "csr-to-coo": Workload(PAIR, format="coo"),
    "unsorted-to-csr": Workload(MIDSIZE),
    "mttkrp": Workload(
        ("triples",), "M[i,r] = T[i,j,k] * B[j,r] * C[k,r]", "dense", on_matrices=False
    ),
    "conv2d": Workload(("strokes", "local"), WINDOW),
    "dualconv": Workload(("strokes", "local"), WINDOW),
    "pool": Workload(("strokes", "local")),
    "subm3d": Workload(("surface",), on_matrices=False),
}


def suits(kernel, A):
    """Whether a real matrix has the shape for this kernel, and keeps it to a gigabyte or so."""
    if kernel in ("spgemm", "triangles"):
        return A.shape[0] == A.shape[1] and np.diff(A.indptr)[A.indices].sum() < 1e8
    rows = max(*A.shape, A.nnz if kernel == "sddmm" else 0)
    return min(A.shape) >= 3 and rows * WORKLOADS[kernel].width < 1e8


def operands(kernel, A):
    """By name: canonical SciPy arrays and C-ordered NumPy arrays."""
    rng, width = np.random.default_rng(0), WORKLOADS[kernel].width
    m, n = A.shape[:2]

    def dense(*shape):
        return rng.random(shape, np.float32)

    def rolled(rows):
        return A[np.roll(np.arange(m), rows)]

    match kernel:
        case "spmv" | "spmv-transposed":
            return {"A": A, "x": rng.random(n if kernel == "spmv" else m)}
        case "spmv-complex":
            return {"A": A * (1 + 2j), "x": rng.random(n) + 1j * rng.random(n)}
        case _ if kernel.startswith("spmm"):
            return {"A": A.astype(np.float32), "B": dense(n, width)}
        case "sddmm":
            return {"A": A.astype(np.float32), "U": dense(m, width), "V": dense(n, width)}
        case "spgemm":
            return {"A": A, "B": A.copy()}
        case "add":
            return {"A": A, "B": rolled(1)}
        case "fused":
            return {"A": A, "B": rolled(1), "C": rolled(2)}
        case "coo-to-csr":
            return {"A": A.tocoo()}
        case "unsorted-to-csr":
            order = rng.permutation(A.nnz)
            coords = np.stack(A.tocoo().coords)[:, order].copy()
            return {"coords": coords, "values": A.data[order], "shape": A.shape}
        case "mttkrp":
            return {"T": A.astype(np.float32), "B": dense(n, 32), "C": dense(A.shape[2], 32)}
        case "conv2d":
            return {"A": A, "F": rng.random((3, 3))}
        case "dualconv":
            return {"A": A, "F": sp.csr_array([[1.0, 0, -2], [0, 0, 0], [-3, 0, 5]])}
        case "pool":
            return {"A": A.astype(np.float32)}
        case "subm3d":
            sites, weights = np.stack(A.coords, axis=1), dense(3, 3, 3, 16, 16)
            return {"sites": sites, "shape": A.shape, "features": dense(A.nnz, 16), "W": weights}
    return {"A": A}


def stored_bytes(value):
    if not sp.issparse(value):
        return np.asarray(value).nbytes
    indices = value.coords if value.format == "coo" else (value.indptr, value.indices)
    return sum(array.nbytes for array in (value.data, *indices))


def fingerprint(result):
    """A sum of the entries weighted by position, and their norm. Both ignore the storage."""
    if sp.issparse(result):
        result = result.tocoo()
        values, coords = result.data, result.coords
    else:
        values = np.asarray(result)
        coords = np.indices(values.shape, sparse=True)
    terms = values.real.astype(np.float64)
    if values.dtype.kind == "c":
        terms += 0.5 * values.imag
    for axis, positions in enumerate(coords):
        terms *= np.cos(np.arange(result.shape[axis]) * (0.7 + axis))[positions]
    return float(terms.sum()), float(np.sqrt(np.square(terms).sum()))


def agree(first, second):
    return bool(np.abs(np.subtract(first, second)).sum() <= 1e-4 * first[1])
