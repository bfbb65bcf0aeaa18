"""`rf.linalg`."""

import numpy as np
import pytest

import rarefy as rf
from core.support import close, refused, sample

A, B = sample((11, 11), density=0.4) + 9 * np.eye(11), sample((11, 3), 1, density=1)


@pytest.mark.parametrize("format", ["dense", "csr", "csc", "coo"])
@pytest.mark.parametrize("lower", [False, True])
def test_only_one_triangle_counts(format, lower):
    triangle = np.tril(A) if lower else np.triu(A)
    for matrix in (A, np.where(triangle == A, A, np.nan)):
        x = rf.linalg.solve_triangular(rf.asarray(matrix, format), B[:, 0], lower=lower)
        close(x, np.linalg.solve(triangle, B[:, 0]))
    X = rf.linalg.solve_triangular(rf.asarray(A, format), B, lower=lower, unit_diagonal=True)
    close(X, np.linalg.solve(triangle - np.diag(A.diagonal() - 1), B))


def test_types_and_a_diagonal_with_no_reciprocal():
    x = rf.linalg.solve_triangular(rf.asarray([[2, 1], [0, 4]], "csr"), [1, 2])
    assert x.dtype == float and x.tolist() == [0.25, 0.5]
    tiny = rf.asarray([[1e-42, 0], [0, 1]], "csr", dtype="float32")
    x = rf.linalg.solve_triangular(tiny, np.float32([1e-42, 3]))
    assert x.dtype == "float32" and x.tolist() == [1, 3]
    close(
        rf.linalg.solve_triangular(rf.asarray(1j * A, "csr"), B),
        np.linalg.solve(1j * np.triu(A), B),
    )


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_a_zero_on_the_diagonal_is_named(format):
    singular = A.copy()
    singular[4, 4] = singular[7, 7] = 0
    for b in (np.zeros(11), B[:, :0]):
        with refused(np.linalg.LinAlgError, "A[4, 4] is 0"):
            rf.linalg.solve_triangular(rf.asarray(singular, format), b)
    with refused(ValueError, "square"):
        rf.linalg.solve_triangular(B, B)
    with refused(ValueError, "11 rows"):
        rf.linalg.solve_triangular(A, B.T)


def test_under_jit():
    @rf.jit
    def step(matrix, b, p):
        x = rf.linalg.solve_triangular(2 * matrix, b)
        sums = rf.compute("for i in range(n): s[i] = s[i-1] + x[p[i]]", x=x, p=p, n=3)
        return sums + matrix.argmax(0).sum()

    for b in B.T:
        wanted = np.linalg.solve(2 * np.triu(A), b)[[4, 0, 4]].cumsum() + A.argmax(0).sum()
        close(step(rf.asarray(A, "csr"), b, np.array([4, 0, 4])), wanted)
    with refused(TypeError, "cannot update x"):
        rf.jit(lambda x: rf.compute("x[i] += 1", x=x))(np.ones(2))
