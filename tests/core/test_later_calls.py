"""A kernel's later calls reuse what the earlier ones found, and must not be misled by it."""

import random

import numpy as np
import pytest

import rarefy as rf
from core.support import same, sample

SIDES = 0, 1, 2, 5, 6, 9, 20, 67, 70


def window(A, f):
    padded = np.pad(A, ((0, 0), (1, len(f))))
    return sum((padded[:, p : p + A.shape[1]] * f[p] for p in range(len(f))), np.zeros(A.shape))


# Each has the format of A, and what NumPy makes of A[i,j], X[j,k], x[j], f[p] and the number c.
PROGRAMS = {
    "Y[i,k] = A[i,j] * X[j,k] + c": (rf.bsr(2, 3), lambda A, X, c: A @ X + c),
    "Y[j,i] = (A[i,j] > c) * x[j]": ("csr", lambda A, x, c: ((c < A) * x).T),
    "Y[i,j] = A[i,j+p-1] * f[p]": ("dcsr", window),
}


@pytest.mark.parametrize("source", PROGRAMS)
def test_one_kernel_on_a_sequence_of_drawn_shapes(source):
    rng, kernel, (format, oracle) = random.Random(source), rf.kernel(source), PROGRAMS[source]
    for seed in range(8):
        i, j, k = rng.choices(SIDES, k=3)
        shapes = {"A": (i, j), "X": (j, k), "x": j, "f": rng.choice([3, 17, 20])}
        drawn = {name: sample(shape, seed) for name, shape in shapes.items()}
        sizes = {"j": j}
        for c in rng.sample([-1.0, 0.0, 1.5], 2):
            given = {name: value for name, value in (drawn | {"c": c}).items() if name in source}
            wanted = oracle(**given)
            same(kernel(sizes, **given | {"A": rf.asarray(given["A"], format)}), wanted)


@pytest.mark.parametrize("numbers", [(1.0, 0.0, 2.0), (0, 1, 0)])
def test_a_scalar_decides_the_format_at_each_call(numbers):
    choice = rf.kernel("C[i,j] = where(x[j] > 0, A[i,j], c)")
    A, x = sample((6, 7)), sample(7, 1, 1)
    operands = {"A": rf.asarray(A, "csr"), "x": x}
    for c in numbers:
        result = choice(**operands, c=c)
        same(result, np.where(x > 0, A, c))
        assert isinstance(result, rf.Tensor) == (c == 0)
        assert choice._planned(None, operands | {"c": c}).problem.conditions[0][1] == (c == 0)


@pytest.mark.parametrize(("side", "block"), [(2**33, 3), (2**34, 7)])
def test_blocks_of_a_huge_side_get_wide_enough_coordinates(side, block):
    v = rf.from_coords([[5, side - 1]], [1.0, 2.0], (side,))
    format = f"(i) -> (i floordiv {block}: compressed, i mod {block}: dense)"
    result = rf.compute("y[i] = 2 * v[i]", v=v, format=format)
    assert result.coordinates(0).tolist() == [5 // block, (side - 1) // block]


def test_a_bound_kernel_can_be_traced():
    A, x = sample((6, 7)), sample(7, 1, 1)
    bound = rf.kernel("y[i] = A[i,j] * x[j]").bind(A=rf.asarray(A, "csr"))
    same(rf.jit(lambda x: bound(x=2 * x) + 1)(x), 2 * A @ x + 1)


def test_a_count_of_a_free_operands_entries_is_not_kept():
    A, divide = sample((400, 300), 0, 0.02), rf.kernel("C[i,j] = A[i,j] / d[i]")
    bound, count = divide.bind(A=rf.asarray(A, "csr")), rf.kernel("s = c + sum(stored(d[i]), i)")
    shifted = count.bind(c=1)
    for density in (1, 0.9, 0.8):  # in one cell, and only the first has no gaps
        d = sample(400, 1, density)
        with np.errstate(all="ignore"):
            same(bound(d=rf.asarray(d, "csf")), A / d[:, None])
        assert shifted(d=rf.asarray(d, "csf")) == 1 + np.count_nonzero(d)
