"""Poisson's equation by finite elements, solved with an incomplete Cholesky preconditioner.

    python examples/poisson.py [CELLS]    # along each side of the unit square

It is checked against the exact solution, sin(pi x) sin(pi y).
"""

import sys

import numpy as np

import rarefy as rf

# The fixed nodes keep just a 1 on the diagonal, so the matrix stays symmetric.
assemble = rf.kernel(
    """
    S[T[e,a], T[e,b]] = area[e] * slope[e,a,d] * slope[e,b,d]
    K[i,j] = S[i,j] * free[i] * free[j] + (i == j) * (1 - free[i])
    """,
    format="csr",
)
incomplete_cholesky = rf.kernel("""
    for i in range(n):
        for j in range(i):
            L[i,j] = (L[i,j] - sum(where(k < j, L[i,k] * L[j,k], 0), k)) / L[j,j]
        L[i,i] = sqrt(L[i,i] - sum(where(k < i, L[i,k] ** 2, 0), k))
""")


def mesh(cells):
    points = np.indices((cells + 1, cells + 1)).reshape(2, -1).T / cells
    corners = np.arange(len(points)).reshape(cells + 1, -1)[:-1, :-1].reshape(-1, 1)
    steps = [[0, 1, cells + 2], [0, cells + 2, cells + 1]]
    return points, np.concatenate([corners + step for step in steps])


def conjugate_gradients(K, b, precondition):
    x, r = np.zeros_like(b), b
    p = z = precondition(r)
    for steps in range(1, len(b)):
        q, rz = K @ p, r @ z
        x, r = x + rz / (p @ q) * p, r - rz / (p @ q) * q
        if r @ r < 1e-18 * (b @ b):
            return x, steps
        z = precondition(r)
        p = z + (r @ z) / rz * p
    raise AssertionError("no convergence")


def main(cells=48):
    points, T = mesh(cells := int(cells))
    n, free = len(points), 1.0 * ((points > 0) & (points < 1)).all(1)
    edges = points[T[:, 1:]] - points[T[:, :1]]
    slope, area = np.linalg.inv(edges).mT, abs(np.linalg.det(edges)) / 2
    slope = np.concatenate([-slope.sum(1, keepdims=True), slope], 1)
    K = assemble(T=T, area=area, slope=slope, free=free, sizes={"S": (n, n)})

    exact = np.sin(np.pi * points).prod(1)
    load = "b[T[e,a]] = area[e] / 3 * f[T[e,a]]"
    b = rf.compute(load, T=T, area=area, f=2 * np.pi**2 * exact * free, sizes={"b": n})

    L = incomplete_cholesky(L=rf.tril(K), n=n)
    solve = rf.linalg.solve_triangular
    u, steps = conjugate_gradients(K, b, lambda r: solve(L.T, solve(L, r, lower=True)))

    pattern = rf.tril(K) != 0
    assert abs((L @ L.T - K) * pattern).max() < 1e-12
    error = abs(u - exact).max()
    assert error < 1 / cells**2
    print(f"{n:,} nodes, {steps} steps, largest error {error:.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
