"""The CP decomposition by alternating least squares, checked against NumPy on the coordinates.

python examples/cp_als.py [TENSOR]    # of three dimensions, such as a FROSTT .tns file
"""

import sys

import numpy as np

import rarefy as rf

RANK, SWEEPS = 4, 15
mttkrp = rf.kernel("M[i,r] = X[i,j,k] * B[j,r] * C[k,r]", format="dense")


def decompose(tensor, factors, product):
    """The factors, and the share of the tensor's norm that they explain."""
    factors = list(factors)
    for mode in [0, 1, 2] * SWEEPS:
        B, C = factors[:mode] + factors[mode + 1 :]
        gram, projected = (B.T @ B) * (C.T @ C), product(tensor, mode, B, C)
        factors[mode] = A = projected @ np.linalg.pinv(gram)
    squared = np.sum(tensor.values**2)
    residual = squared - 2 * np.sum(projected * A) + np.sum(gram * (A.T @ A))
    return factors, 1 - np.sqrt(max(residual, 0) / squared)


def compiled_product(tensor, mode, B, C):
    return mttkrp(X=np.moveaxis(tensor, mode, 0), B=B, C=C)  # moveaxis copies nothing


def reference_product(tensor, mode, B, C):
    coords, values = tensor.to_coords()
    j, k = np.delete(coords, mode, axis=0)
    result = np.zeros((tensor.shape[mode], RANK))
    np.add.at(result, coords[mode], values[:, None] * B[j] * C[k])
    return result


def generated(rng):
    """A sum of outer products of sparse vectors."""
    factors = [rf.random((side, RANK), 0.15, "csr", rng=rng) for side in (60, 70, 80)]
    return rf.einsum("ir,jr,kr->ijk", *factors, format="csf")


def main(path=None):
    rng = np.random.default_rng(0)
    tensor = rf.read(path, "csf", dtype=float) if path else generated(rng)
    start = [rng.random((side, RANK)) for side in tensor.shape]
    _, fit = decompose(tensor, start, compiled_product)
    np.testing.assert_allclose(fit, decompose(tensor, start, reference_product)[1], atol=1e-5)
    print(f"rank {RANK} explains {fit:.1%} of {tensor}")


if __name__ == "__main__":
    main(*sys.argv[1:])
