"""Finite elements: assemble, fix the boundary, and solve by CG with Gauss-Seidel, four times."""

import itertools

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg


def setup(m=44):
    rng = np.random.default_rng(0)
    number, grid = (
        np.arange((m + 1) ** 3).reshape((m + 1,) * 3),
        np.indices((m + 1,) * 3).reshape(3, -1).T,
    )
    boundary = ((grid == 0) | (grid == m)).any(1)
    points = (grid + rng.uniform(-0.15, 0.15, grid.shape) * ~boundary[:, None]) / m
    walks = [
        np.cumsum([[0, 0, 0], *np.eye(3, dtype=int)[list(p)]], 0)
        for p in itertools.permutations(range(3))
    ]
    corners = [
        [number[a : a + m, b : b + m, c : c + m].ravel() for a, b, c in walk] for walk in walks
    ]
    E = np.concatenate(corners, 1).T.astype(np.int32, order="C")
    edges = points[E[:, 1:]] - points[E[:, :1]]
    slopes = np.linalg.inv(edges).mT
    slopes = np.concatenate([-slopes.sum(1, keepdims=True), slopes], 1)
    Ke = slopes @ slopes.mT * abs(np.linalg.det(edges))[:, None, None] / 6
    return E, Ke, rng.uniform(1, 3, (4, len(E))), boundary


def solve(A, sweep, boundary):
    return cg(
        A, 1.0 * ~boundary, M=LinearOperator(A.shape, sweep, dtype=float), rtol=1e-8, maxiter=80
    )[0]


def peer(E, Ke, materials, boundary):
    from pyamg.relaxation.relaxation import gauss_seidel

    def sweep(b):
        gauss_seidel(A, x := np.zeros(n), b, sweep="symmetric")
        return x

    n, solutions = len(boundary), []
    rows, columns = np.repeat(E, 4, 1).ravel(), np.tile(E, 4).ravel()
    inside = sp.diags_array(1.0 * ~boundary, format="csr")
    for c in materials:
        K = sp.coo_array(((c[:, None, None] * Ke).ravel(), (rows, columns)), (n, n)).tocsr()
        A = inside @ K @ inside + sp.diags_array(1.0 * boundary, format="csr")
        solutions.append(solve(A, sweep, boundary))
    return {"solutions": solutions}


def rarefy(E, Ke, materials, boundary):
    import rarefy as rf

    n, fixed, solutions = len(boundary), np.flatnonzero(boundary), []
    assemble = rf.kernel("K[E[e,a], E[e,b]] = c[e] * Ke[e,a,b]", format="csr").bind(
        E=E, sizes={"K": (n, n)}
    )
    symmetric = rf.kernel("""
        for i in range(n):
            x[i] += (b[i] - sum(A[i,j] * x[j], j)) / A[i,i]
        for i in reversed(range(n)):
            x[i] += (b[i] - sum(A[i,j] * x[j], j)) / A[i,i]
    """)
    for c in materials:
        A = assemble(c=c, Ke=Ke)
        A[fixed, :] = 0
        A[:, fixed] = 0
        A[fixed, fixed] = 1
        sweep = symmetric.bind(A=A, n=n)
        solutions.append(solve(A, lambda b, sweep=sweep: sweep(b=b, x=np.zeros(n)), boundary))
    return {"solutions": solutions}
