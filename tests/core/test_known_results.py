"""Products and windows whose numbers come from the integration tests of MLIR's sparsifier."""

import numpy as np
import pytest

import rarefy as rf
from core.support import close, same, tensor

IMAGE = [
    [1, 2, 3, 4, 0, 6, 7, 8],
    [2, 2, 4, 4, 0, 0, 6, 8],
    [2, 2, 4, 4, 0, 0, 6, 8],
    [2, 2, 3, 4, 0, 0, 7, 8],
    [1, 3, 3, 4, 0, 0, 6, 8],
    [3, 2, 3, 4, 0, 0, 7, 8],
    [1, 3, 3, 4, 3, 6, 6, 8],
    [1, 3, 3, 4, 3, 0, 7, 8],
]
CORNERS = [[1, 0, -1], [0, 0, 0], [-1, 0, 1]]
FILTERED = [
    [0, 0, -1, -6, -1, 6],
    [-1, 0, 1, 0, 1, 0],
    [0, -1, 1, 0, 0, 0],
    [-1, 0, 0, 0, 0, 0],
    [0, 0, 3, 6, -3, -6],
    [2, -1, 3, 0, -3, 0],
]
CONVOLUTION = "O[i,j] = I[i+p, j+q] * F[p,q]"

FULL_A = np.arange(1, 9) + np.arange(1, 5)[:, None] / 10
FULL_B = np.arange(10, 14) + np.arange(1, 9)[:, None] / 10
THIN_A, THIN_B = np.zeros((4, 8)), np.zeros((8, 4))
THIN_A[[0, 0, 2, 3], [1, 5, 1, 7]] = 2.1, 6.1, 2.3, 1
THIN_B[[0, 1, 2, 3, 5, 6, 7, 7], [3, 2, 1, 0, 1, 2, 2, 3]] = range(1, 9)
FULL_BY_FULL = [
    [388.76, 425.56, 462.36, 499.16],
    [397.12, 434.72, 472.32, 509.92],
    [405.48, 443.88, 482.28, 520.68],
    [413.84, 453.04, 492.24, 531.44],
]
THIN_BY_FULL = [
    [86.08, 94.28, 102.48, 110.68],
    [0, 0, 0, 0],
    [23.46, 25.76, 28.06, 30.36],
    [10.8, 11.8, 12.8, 13.8],
]
THIN_BY_THIN = [[0, 30.5, 4.2, 0], [0, 0, 0, 0], [0, 0, 4.6, 0], [0, 0, 7, 8]]


@pytest.mark.parametrize(
    "format", ["dense", "dcsr", "csr", "csc", ("compressed", "dense")], ids=str
)
def test_image_filter_and_result_in_one_format(format):
    I, F = tensor(IMAGE, format, "int32"), tensor(CORNERS, format, "int32")
    O = rf.compute(CONVOLUTION, I=I, F=F, format=format)
    assert O.dtype == np.int32
    assert rf.asarray(O).format == rf.Format(format)
    same(O, FILTERED)


def test_a_sparse_filter_over_a_dense_image_into_a_sparse_result():
    I, F = np.array(IMAGE, "int32"), tensor(CORNERS, "dcsr", "int32")
    same(rf.compute(CONVOLUTION, I=I, F=F, format="dcsr"), FILTERED)


@pytest.mark.parametrize("format", ["dense", "csr", "dcsr"])
def test_matrix_products(format):
    product = rf.kernel("C[i,j] = A[i,k] * B[k,j]", format=format)
    close(product(A=tensor(FULL_A, format), B=tensor(FULL_B, format)), FULL_BY_FULL)
    close(product(A=tensor(THIN_A, format), B=tensor(FULL_B, format)), THIN_BY_FULL)
    C = product(A=tensor(THIN_A, format), B=tensor(THIN_B, format))
    close(C, THIN_BY_THIN)
    if format != "dense":
        close(C.values, [30.5, 4.2, 4.6, 7, 8])


@pytest.mark.parametrize("format", ["dense", rf.Format("csf", 32, 32)], ids=str)
def test_sum_pooling_of_stripes(format):
    x = tensor(np.tile([1, 2], 8).reshape(1, 4, 4, 1), format, "float32")
    source = "y[n,i,j,c] = sum(x[n, i+p, j+q, c], p, q)"
    spelled = rf.compute(source, x=x, sizes={"p": 2, "q": 2}, format=format)
    for y in (spelled, rf.nn.sum_pool(x, 2, stride=1, format=format)):
        assert y.dtype == np.float32
        same(y, np.full((1, 3, 3, 1), 6))
