"""Problems with huge shapes and few entries: `python huge_cases.py CASE BYTES`."""

import itertools
import resource
import sys

import numpy as np
import scipy.sparse as sp

import rarefy as rf

CPU_SECONDS = 120  # ends a run whose work follows the shape
rng = np.random.default_rng(0)


def huge_sides():
    # The entries use few enough rows and columns that SciPy can do the same job on their ranks.
    places = np.unique(rng.integers(2**40, size=50_000))
    ranks, values = rng.integers(len(places), size=(2, 100_000)), rng.random(100_000)
    a = sp.coo_array((values, ranks), (len(places),) * 2).tocsr()
    exp = a.copy()
    exp.data = np.exp(a.data)
    for format, (expression, wanted) in itertools.product(
        ["dcsr", "coo"],
        {
            "A[i,k] * A[k,j]": a @ a,
            "A[k,i] * A[k,j]": a.T @ a,
            "A[i,j] + A[j,i]": a + a.T,
            "exp(A[i,j])": exp,
        }.items(),
    ):
        A = rf.from_coords(places[ranks], values, (2**40, 2**40), format)
        coords, got = rf.compute(f"C[i,j] = {expression}", A=A).asformat("coo").to_coords()
        wanted = wanted.tocsr().sorted_indices().tocoo()
        np.testing.assert_array_equal(coords, places[np.array(wanted.coords)])
        np.testing.assert_allclose(got, wanted.data)


def star():
    # Nodes 1 and 2 are joined too, which makes the one triangle. A @ A has 10**12 entries.
    n = 10**6
    ends = np.array([[0] * (n - 1) + [1], [*range(1, n), 2]])
    A = rf.from_coords(np.hstack([ends, ends[::-1]]), np.ones(2 * n), (n, n), "csr")
    a, x = A.to_scipy(), rng.random(n)
    np.testing.assert_allclose(rf.compute("y[i] = A[i,j] * A[j,k] * x[k]", A=A, x=x), a @ (a @ x))
    assert rf.compute("s = A[i,j] * A[j,k] * A[k,i] / 6", A=A).round(9) == 1


def gaps_with_a_value():
    # Written on dense data, each of these has 10**10 terms.
    n = 100_000
    A, x = rf.random((n, n), 5 / n, "csr", rng=0), rng.random(n)
    a = A.to_scipy()
    sums = a.sum(1)
    shares = rf.compute("C[i,j] = A[i,j] / sum(A[i,k], k)", A=A)
    np.testing.assert_allclose(shares.to_scipy().sum(1), sums > 0)
    laplacian = rf.compute("L[i,j] = where(i == j, x[i], 0) - A[i,j]", A=A, x=x)
    assert (laplacian.to_scipy() != sp.diags_array(x) - a).nnz == 0
    y = rf.compute("y[i] = exp(A[i,j]) * x[j]", A=A, x=x)
    np.testing.assert_allclose(y, a.expm1() @ x + x.sum())
    spread = rf.compute("y[i] = sum((A[i,j] - x[i])**2, j)", A=A, x=x)
    np.testing.assert_allclose(spread, (a * a).sum(1) - 2 * x * sums + n * x**2)
    np.testing.assert_allclose(
        rf.compute("s = sum((A[i,j] - x[i])**2, i, j)", A=A, x=x), spread.sum()
    )
    mean = f"sum(A[i,k], k) / {n}"
    variance = rf.compute(f"y[i] = sum((A[i,j] - {mean})**2, j)", A=A)
    np.testing.assert_allclose(variance, (a * a).sum(1) - sums**2 / n)
    centred = rf.compute(f"y[j] = sum((A[i,j] - {mean}) * x[i], i)", A=A, x=x)
    np.testing.assert_allclose(centred, a.T @ x - sums @ x / n, atol=1e-9)
    distance = rf.compute("y[i] = sum((A[i,j] - x[j])**2, j)", A=A, x=x)
    np.testing.assert_allclose(distance, (a * a).sum(1) - 2 * (a @ x) + x @ x)


def cube():
    side, count = 10**9, 100_000
    points, values, taps = rng.integers(2, side - 2, (3, count)), rng.random(count), rng.random(27)
    I = rf.from_coords(points, values, (side,) * 3, "csf")
    O = rf.compute("O[i,j,k] = I[i+p, j+q, k+r] * F[p,q,r]", I=I, F=taps.reshape(3, 3, 3))
    coords, got = O.to_coords()
    shifts = np.indices((3, 3, 3)).reshape(3, 1, 27)
    wanted = (points[:, :, None] - shifts).reshape(3, -1)  # no two points are near each other
    order = np.lexsort(wanted[::-1])
    assert all(np.array_equal(coords[dim], wanted[dim, order]) for dim in range(3))
    assert np.array_equal(got, np.outer(values, taps).ravel()[order])


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    globals()[sys.argv[1]]()
