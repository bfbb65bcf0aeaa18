"""Ordinary programs that MLIR's sparsifier refuses, crashes on or gets wrong."""

import numpy as np
import pytest
from scipy.signal import convolve2d, correlate2d

import rarefy as rf
from core.support import TWO_OF_FOUR, close, entries, refused, same, sample, tensor

a, b, c = (sample((6, 6), seed, 0.4) for seed in range(3))
taps = sample((3, 3), density=1)


@pytest.mark.parametrize(
    ("source", "format", "wanted"),
    [
        ("d[i] = A[i,i]", None, np.diag(a)),
        ("s = A[i,i]", None, np.trace(a)),
        ("C[i,j] = A[k,i] * A[k,j]", "csr", a.T @ a),
        ("C[i,j] = exp(A[i,j])", None, np.exp(a)),
        ("y[i] = max(A[i,j], j)", None, a.max(1)),
        ("y[i] = max(-abs(A[i,j]), j)", None, (-abs(a)).max(1)),
        ("C[i,j] = A[i,j+1]", None, a[:, 1:]),
    ],
)
def test_one_operand(source, format, wanted):
    close(rf.compute(source, A=tensor(a), format=format), wanted)


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("maximum(A[i,j], B[i,j])", np.maximum(a, b)),
        ("A[i,j] == B[i,j]", a == b),
        ("A[i,j] <= B[i,j]", a <= b),
    ],
)
def test_two_operands_where_both_may_be_absent(expression, wanted):
    C = rf.compute(f"C[i,j] = {expression}", A=tensor(a), B=tensor(b))
    assert C.nnz == np.count_nonzero((a != 0) | (b != 0))
    same(C, wanted)


def test_division():
    with np.errstate(all="ignore"):
        wanted = a / b
    same(rf.compute("C[i,j] = A[i,j] / B[i,j]", A=tensor(a), B=tensor(b)), wanted)


@pytest.mark.parametrize("format", ["csc", rf.bsr(2, 3)], ids=str)
def test_a_product_into_another_format(format):
    C = rf.compute("C[i,j] = A[i,k] * B[k,j]", A=tensor(a), B=tensor(b), format=format)
    assert C.format == rf.Format(format)
    same(C, a @ b)


def test_blocks_plus_rows():
    same(rf.compute("C[i,j] = A[i,j] + B[i,j]", A=tensor(a, rf.bsr(2, 2)), B=tensor(b)), a + b)


def test_a_sum_of_opposed_orders():
    operands = {"A": tensor(a), "B": tensor(b, "csc"), "C": tensor(c, "csc")}
    same(rf.compute("D[i,j] = A[i,j] + B[i,j] + C[i,j]", **operands), a + b + c)


def test_a_product_added_to_a_sparse_matrix():
    C = tensor(c)
    rf.compute("C[i,j] += A[i,k] * B[k,j]", A=tensor(a), B=tensor(b), C=C)
    same(C, c + a @ b)


def test_max_pooling():
    source = "O[i,j] = max(I[2*i+p, 2*j+q], p, q)"
    O = rf.compute(source, I=tensor(a), sizes={"p": 2, "q": 2})
    same(O, a.reshape(3, 2, 3, 2).max((1, 3)))


def test_a_flipped_filter():
    wanted = convolve2d(a, taps, "valid")
    same(rf.compute("O[i,j] = I[i+p, j+q] * F[2-p, 2-q]", I=tensor(a), F=taps), wanted)
    same(rf.compute("O[i,j] = I[i-p+2, j-q+2] * F[p,q]", I=tensor(a), F=taps), wanted)


def test_a_window_over_blocks():
    O = rf.compute("O[i,j] = I[i+p, j+q] * F[p,q]", I=tensor(a, rf.bsr(2, 2)), F=taps)
    same(O, correlate2d(a, taps, "valid"))


def test_duplicates_in_coo():
    A = rf.from_buffers("coo", (2, 2), [[0, 3], [0, 0, 1], [1, 1, 0]], [2.0, 3.0, 4.0])
    same(rf.compute("C[i,j] = A[i,j] * A[i,j]", A=A), [[0, 25], [16, 0]])


def test_coordinate_260_in_8_bits():
    with refused(ValueError, "260", "8 bits"):
        rf.from_coords([[0], [260]], [1.0], (1, 300), rf.Format("csr", crd_width=8))


def test_blocks_that_do_not_divide_the_shape():
    full = -np.arange(1.0, 26).reshape(5, 5)
    A = tensor(full, rf.bsr(2, 2))
    same(A, full)
    same(rf.compute("y[i] = A[i,j] * x[j]", A=A, x=np.arange(5.0)), full @ np.arange(5))
    same(rf.compute("y[i] = max(A[i,j], j)", A=A), full.max(1))  # the padding takes no part


def test_a_structured_group_with_one_entry():
    A = tensor([[0, 0, 7, 0, 1, 0, 0, 2]], TWO_OF_FOUR)
    assert [entry for entry in entries(A) if entry[1]] == [((0, 2), 7), ((0, 4), 1), ((0, 7), 2)]
    same(rf.compute("y[i] = A[i,j] * x[j]", A=A, x=np.arange(8.0)), [32])
