"""`+=` and `*=`."""

import numpy as np
import pytest
import scipy.sparse as sp

import rarefy as rf
from core.support import refused, same, sample, tensor

a, b = sample((6, 6), 0), sample((6, 6), 1)
TARGETS = {
    "array": np.array,
    "transposed": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, 1)[:, ::2],
    "dense": lambda array: tensor(array, "dense"),
    "csr": tensor,
    "coo": lambda array: tensor(array, "coo"),
    "scipy csr": sp.csr_array,
    "scipy csc": sp.csc_matrix,
    "scipy coo": sp.coo_array,
    "scipy bsr": lambda array: sp.bsr_array(array, blocksize=(2, 2)),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_the_target_is_updated_and_returned(kind):
    A = TARGETS[kind](a)
    assert rf.compute("A[i,j] += B[i,j]", A=A, B=tensor(b)) is A
    assert rf.compute("A[i,j] *= 2", A=A) is A
    same(A.toarray() if sp.issparse(A) else A, 2 * (a + b))


@pytest.mark.parametrize("kind", ["array", "csr", "scipy csr"])
def test_the_right_side_reads_the_old_values(kind):
    A = TARGETS[kind](a)
    rf.compute("A[i,j] += A[j,i]", A=A)
    rf.compute("A[i,j] += B[i,k] * B[k,j]", A=A, B=A)
    same(A.toarray() if sp.issparse(A) else A, a + a.T + (a + a.T) @ (a + a.T))


def test_overlapping_views():
    x = np.arange(100.0)
    rf.compute("y[i] += x[i]", y=x[1:], x=x[:-1])
    same(x, [0, *range(1, 198, 2)])


def test_buffers_are_kept_while_the_pattern_is():
    source = sp.csr_array(a)
    A = rf.asarray(source)
    rf.compute("A[i,j] *= x[j]", A=A, x=np.arange(6.0))
    same(source.toarray(), a * np.arange(6))
    rf.compute("A[i,j] += B[i,j]", A=A, B=tensor(b))
    same(source.toarray(), a * np.arange(6))
    same(A, a * np.arange(6) + b)


def test_a_tensor_that_shares_the_pattern_is_left_alone():
    A = tensor(a)
    B = rf.compute("B[i,j] = A[i,j]", A=A)
    rf.compute("B[i,j] *= 3", B=B)
    rf.compute("B[i,j] += C[i,j]", B=B, C=tensor(b))
    same(A, a)


def test_the_fill_value_is_updated_too():
    A = tensor(a)
    rf.compute("A[i,j] += 1", A=A)
    assert (A.fill_value, A.nnz) == (1, np.count_nonzero(a))
    same(A, a + 1)


def test_the_target_keeps_its_type():
    y, total = np.ones(6, "float32"), np.array(1.0)
    rf.compute("y[i] += A[i,j]; s += y[i]", y=y, s=total, A=tensor(a))
    assert y.dtype == np.float32
    same(y, 1 + a.sum(1))
    assert total == 7 + a.sum()


def test_targets_that_cannot_be_updated():
    add, x = rf.kernel("y[i] += x[i]"), np.ones(2)
    with refused(TypeError, "int64", "float64"):
        add(y=np.ones(2, "int64"), x=x)
    with refused(ValueError, "read-only"):
        add(y=np.frombuffer(bytes(16)), x=x)
    with refused(TypeError, "list"):
        add(y=[1.0, 2.0], x=x)
    with refused(ValueError, "3", "2"):
        add(y=np.ones(3), x=x)
    with refused(ValueError, "fill value"):
        rf.compute("A[i,j] += 1", A=sp.csr_array(a))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("source", ["D[i,j] += A[i,j]", "D[i,j] += 2 * A[j,i] - A[i,j]"])
def test_a_dense_target_is_touched_only_at_the_entries(source, dtype):
    big = sample((400, 400), density=0.01)
    D, A = np.ones(big.shape, dtype), tensor(big)
    assert "over the values of D" in rf.kernel(source).explain(D=D, A=A)
    assert "away from" not in rf.kernel(source).explain(D=D, A=A)
    rf.compute(source, D=D, A=A)
    same(D, 1 + (big if "-" not in source else 2 * big.T - big))


def test_entries_that_read_the_target_elsewhere_see_its_old_values():
    big, old = sample((400, 400), density=0.05), sample((400, 400), 1, 1)
    same(rf.compute("D[i,j] += A[i,j] * D[j,i]", D=old.copy(), A=tensor(big)), old + big * old.T)
    D = old.copy()
    rf.compute("D[i,j] += A[i,j] * E[i,j]", D=D, E=D.T, A=tensor(big))
    same(D, old + big * old.T)


def test_a_refused_update_changes_nothing():
    A = sp.csr_array(a)
    with refused(ValueError, "fill value"):
        rf.compute("A[i,j] += 1", A=A)
    same(A.toarray(), a)
    y = np.ones(6, "int8")
    with refused(ValueError, "300"):
        rf.compute("y[i] += n", y=y, n=300)
    with refused(ValueError, "read-only"):
        rf.compute("x[i] += 1; y[i] += x[i]", x=np.frombuffer(bytes(6), "int8"), y=y)
    same(y, np.ones(6))
