"""Kinds of fault that other sparse libraries have shipped, each with the right answer."""

import numpy as np
import pytest
import scipy.sparse as sp

import rarefy as rf
from core.support import entries, refused, same, tensor


def test_scatter_leaves_no_repeated_coordinates():
    C = rf.compute("C[j,k] = A[i,j] * A[i,k]", A=tensor([[1, 2], [3, 0]]), format="csr")
    assert entries(C) == [((0, 0), 10), ((0, 1), 2), ((1, 0), 2), ((1, 1), 4)]


def test_a_broadcast_sum_is_a_union():
    u, v = tensor([4, 0], "csf"), tensor([0, 0, 7], "csf")
    same(rf.compute("C[i,j] = u[i] + v[j]", u=u, v=v), [[4, 4, 11], [0, 0, 7]])


def test_skipped_rows_get_positions():
    A = rf.from_coords([[2], [1]], [9.0], (4, 2), "dcsr")
    assert A.asformat("csr").positions(1).tolist() == [0, 0, 0, 1, 1]


def test_an_empty_result_can_be_used_again():
    product, A = rf.kernel("y[i] = A[i,j] * x[j]", format="csf"), tensor([[0, 3], [0, 0]], "csf")
    y = product(A=A, x=tensor([5, 0], "csf"))
    assert y.nnz == 0
    same(product(A=A, x=y), [0, 0])


def test_an_index_twice_in_one_access():
    same(rf.compute("d[i] = A[i,i]", A=tensor([[2, 9, 0], [8, 0, 0], [0, 1, 5]])), [2, 0, 5])


def test_one_tensor_in_two_orders():
    C = rf.compute("C[i,j] = A[i,j] * A[j,i] + A[i,j]", A=tensor([[0, 2], [3, 1]]))
    same(C, [[0, 8], [9, 2]])


def test_an_operator_that_does_not_keep_zero():
    same(rf.compute("C[i,j] = minimum(A[i,j], -1)", A=tensor([[3, 0, -4]])), [[-1, -1, -4]])


def test_an_unsorted_operand_is_not_trusted():
    A = sp.csr_array(([4.0, 3.0], [2, 0], [0, 2]), (1, 3))
    A.has_sorted_indices = True
    same(rf.compute("C[i,j] = A[i,j] * B[i,j]", A=A, B=tensor([[10, 0, 100]])), [[30, 0, 400]])


def test_duplicates_add_before_a_function():
    A = sp.coo_array(([3.0, -5.0], ([0, 0], [1, 1])), (1, 2))
    same(rf.compute("C[i,j] = abs(A[i,j])", A=A), [[0, 2]])


def test_a_stored_zero_is_not_a_gap():
    G = rf.from_coords([[0, 1], [1, 2]], [0.0, 4.0], (3, 3), "csr", fill_value=np.inf)
    step = rf.kernel("e[j] = min(d[i] + G[i,j], i)")
    same(step(G=G, d=step(G=G, d=np.array([0, np.inf, np.inf]))), [np.inf, np.inf, 4])


def test_read_only_input_is_not_sorted_in_place():
    positions, coordinates, values = np.array([0, 2]), np.array([2, 0]), np.array([6.0, 1.0])
    for buffer in (positions, coordinates, values):
        buffer.flags.writeable = False
    A = rf.from_buffers("csr", (1, 3), [positions, coordinates], values)
    same(rf.compute("C[i,j] = A[i,j] + A[i,j]", A=A), [[2, 0, 12]])
    assert (coordinates.tolist(), values.tolist()) == ([2, 0], [6, 1])


def test_a_nan_fill_spares_a_slice_with_no_gap():
    A = tensor([[1, 2], [np.nan, 4]], fill_value=np.nan)
    assert A.nnz == 3
    same(rf.compute("y[i] = sum(A[i,j], j)", A=A), [3, np.nan])


def test_small_integers_widen_in_a_sum():
    y = rf.compute("y[i] = sum(A[i,j], j)", A=tensor([[100, 100], [0, 3]], dtype="int8"))
    assert (y.dtype, y.tolist()) == (np.int64, [200, 3])


def test_coordinates_are_not_flattened_into_one_integer():
    side = 2**40
    A = rf.from_coords([[0, side - 1], [side - 1, 5]], [2.0, 3.0], (side, side))
    assert entries(rf.compute("C[i,j] = A[i,k] * A[k,j]", A=A)) == [((0, 5), 6)]


@pytest.mark.parametrize("format", ["dense", "csr", "coo"])
def test_axes_of_no_length(format):
    A, B = tensor(np.zeros((2, 0)), format), tensor(np.zeros((0, 3)), format)
    same(rf.compute("C[i,j] = A[i,k] * B[k,j]", A=A, B=B), np.zeros((2, 3)))


def test_a_strided_dense_operand():
    A = tensor([[0, 2], [3, 0]])
    same(rf.compute("y[i] = A[i,j] * x[j]", A=A, x=np.arange(6)[1::3]), [8, 3])


def test_a_bad_coordinate_is_refused_on_the_way_in():
    A = sp.csr_array(([1.0], [0], [0, 1, 1]), (2, 3))
    A.indices[0] = 5
    with refused(IndexError, "5", "3"):
        rf.asarray(A)
    with refused(IndexError, "operand A", "5"):
        rf.compute("y[i] = A[i,j] * x[j]", A=A, x=np.ones(3))


def test_a_symmetric_file_does_not_double_its_diagonal(tmp_path):
    path = tmp_path / "symmetric.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 7\n")
    assert entries(rf.read(path)) == [((0, 0), 4), ((0, 1), 7), ((1, 0), 7)]


def test_a_choice_of_constants_that_llvm_settles_late_is_spread_over_a_vector():
    A, X = rf.random((3000, 3000), 0.01, "csr", rng=0), np.ones((3000, 32))
    product = "where(X[i,k] > 0, sum(A[i,j] * X[j,k], j), 0)"
    R = rf.compute(f"R[i,k] = fmin({product}, where(i == i - 1, 3.0, 2.0))", A=A, X=X)
    np.testing.assert_allclose(rf.asarray(R).to_numpy(), np.fmin(A.to_scipy() @ X, 2))
