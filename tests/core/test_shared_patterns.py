"""Loops over the stored values alone, and operands that have the same pattern."""

import numpy as np
import pytest

import rarefy as rf
from core.support import same, sample, tensor

a = sample((240, 240), 0, 0.1)
b = np.where(a != 0, sample(a.shape, 1, 1), 0)  # with the pattern of a
x = sample(240, 2, 1)
FORMATS = ["csr", "csc", "dcsr", "coo", rf.bsr(2, 2), rf.bsr(7, 7), ("compressed", "dense")]


@pytest.mark.parametrize("format", FORMATS, ids=str)
@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("C[i,j] = A[i,j] * B[i,j] - 2 * A[i,j]", a * b - 2 * a),
        ("s = A[i,j] * B[i,j]", (a * b).sum()),
        ("s = max(-abs(A[i,j]) * abs(B[i,j]), i, j)", 0),
        ("y[i] = (A[i,j] - B[i,j]) * x[j]", (a - b) @ x),
        ("A[i,j] += B[i,j] * x[j]", a + b * x),
    ],
    ids=["map", "sum", "max", "product", "update"],
)
def test_twins_give_what_numpy_gives(source, wanted, format):
    operands = {"A": tensor(a, format), "B": tensor(b, format)} | (
        {"x": x} if "x[" in source else {}
    )
    same(rf.compute(source, **operands), wanted)


def test_values_that_need_no_coordinates_are_one_loop():
    for source in ("B[i,j] = sqrt(abs(A[i,j]))", "s = sum(A[i,j] ** 2, i, j)"):
        assert "loop order: entry;" in rf.kernel(source).explain(A=tensor(a))


def test_one_kernel_follows_the_number_of_entries():
    double, total = rf.kernel("B[i,j] = 2 * A[i,j]"), rf.kernel("s = sum(stored(A[i,j]), i, j)")
    for dropped in range(3):
        fewer = np.where(np.arange(240) < dropped, 0, a)
        same(double(A=tensor(fewer)), 2 * fewer)
        assert total(A=tensor(fewer)) == np.count_nonzero(fewer)


def test_patterns_are_compared_at_each_call():
    add, moved = rf.kernel("C[i,j] = A[i,j] + B[i,j]"), b.copy()
    last = np.flatnonzero(b[-1])[-1]
    moved[-1, last], moved[-1, np.flatnonzero(b[-1] == 0)[-1]] = 0, 5  # as many entries in each row
    A = tensor(a)
    for other in (b, moved, b, moved):
        C = add(A=A, B=tensor(other))
        same(C, a + other)
        assert np.shares_memory(C.coordinates(1), A.coordinates(1)) == (other is b)


def test_a_temporary_is_a_twin_of_its_source():
    source = "T[i,j] = A[i,j] * x[j]; y[i] = T[i,j] * A[i,j] + T[i,j] * x[j]"
    assert "with no merge" in rf.kernel(source).explain(A=tensor(a), x=x)
    same(rf.compute(source, A=tensor(a), x=x), (a * x * a).sum(1) + (a * x) @ x)


def test_emitted_c_does_not_assume_twins():
    add = rf.kernel("C[i,j] = A[i,j] + B[i,j]")
    assert add.emit("c", A=tensor(a), B=tensor(b)) == add.emit("c", A=tensor(a), B=tensor(b.T))
