"""SciPy's classes and solvers, pydata sparse, and xarray."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as solvers

import rarefy as rf

DENSE = np.array([[0, 2, 0, 0], [3, 0, 0, 4], [0, 0, 0, 0], [0, 0, 5, 0]], float)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_scipy_class(format, kind):
    source = getattr(sp, f"{format}_{kind}")(DENSE)
    back = rf.asarray(source).to_scipy()
    np.testing.assert_array_equal(back.toarray(), DENSE)
    if format in ("csr", "csc", "coo", "bsr"):
        assert back.format == format and np.shares_memory(back.data, source.data)


def test_scipy_on_either_side_of_an_operator():
    ours, theirs = rf.asarray(DENSE, "csr"), sp.csr_array(DENSE)
    for total in (ours + theirs, theirs + ours):
        np.testing.assert_array_equal(total.to_numpy(), 2 * DENSE)


def test_iterative_solvers():
    dense = 4 * np.eye(30) - np.eye(30, k=1) - np.eye(30, k=-1)
    A, b = rf.asarray(dense, "csr"), np.arange(30.0)
    x, status = solvers.cg(A, b, rtol=1e-12)
    assert status == 0
    np.testing.assert_allclose(x, np.linalg.solve(dense, b), atol=1e-9)
    found = solvers.eigsh(A, 2, v0=b, return_eigenvectors=False)
    np.testing.assert_allclose(sorted(found), np.linalg.eigvalsh(dense)[-2:])


def test_the_adjoint_of_a_complex_matrix():
    dense, x = (DENSE + 1j * DENSE.T)[:3], np.array([1j, 2, 3])
    adjoint = solvers.aslinearoperator(rf.asarray(dense, "csr")).H
    np.testing.assert_allclose(adjoint @ x, dense.conj().T @ x)
    np.testing.assert_allclose(adjoint @ x[:, None], dense.conj().T @ x[:, None])


@pytest.mark.parametrize("format", ["coo", "csr", "csc"])
def test_pydata_round_trip_shares_the_values(format):
    pytest.importorskip("sparse")
    tensor = rf.asarray(DENSE, format).with_fill_value(7)
    theirs = tensor.to_pydata()
    back = rf.asarray(theirs)
    assert (back.format, back.fill_value, theirs.fill_value) == (tensor.format, 7, 7)
    assert np.shares_memory(back.values, tensor.values)
    np.testing.assert_array_equal(back.to_numpy(), np.where(DENSE, DENSE, 7))


def test_other_pydata_layouts():
    sparse = pytest.importorskip("sparse")
    np.testing.assert_array_equal(rf.asarray(sparse.DOK.from_numpy(DENSE)).to_numpy(), DENSE)
    np.testing.assert_array_equal(rf.asarray(DENSE, "dcsc").to_pydata().todense(), DENSE)


def test_xarray_wraps_a_tensor():
    xarray = pytest.importorskip("xarray")
    ours, theirs = (
        xarray.DataArray(data, {"x": list("abcd")}, ("x", "y"))
        for data in (rf.asarray(DENSE, "csr"), DENSE)
    )
    assert "4 entries" in repr(ours)
    for sparse_result in (
        lambda a: a * 2 + a.T,
        lambda a: a.sel(x=["d", "a"]),
        lambda a: a.isel(y=slice(1, 3)),
        lambda a: a.where(a > 2),
        lambda a: xarray.concat([a, a], "y"),
        lambda a: a.cumsum("y"),
        lambda a: a.isin([0, 2]),
        lambda a: a.rolling(y=2).construct("window"),
    ):
        np.testing.assert_array_equal(sparse_result(ours).data.to_numpy(), sparse_result(theirs))
    for reduced in (lambda a: a.sum("y"), lambda a: a.mean("x"), lambda a: a.max()):
        np.testing.assert_array_equal(reduced(ours), reduced(theirs))
    for name in ("std", "median", "argmax"):
        np.testing.assert_allclose(getattr(ours, name)("y"), getattr(theirs, name)("y"))


@pytest.mark.parametrize("format", ["csr", "coo"])
def test_dropping_a_results_zeros_in_scipy_leaves_the_operand_alone(format):
    dense = np.array([[0.1, 2.0], [3.0, 0.0]])
    A = rf.asarray(dense, format)
    (A > 0.5).to_scipy().eliminate_zeros()
    doubled = (2 * A).T.to_scipy()
    doubled.data[doubled.data < 1] = 0
    doubled.eliminate_zeros()
    np.testing.assert_array_equal(A.to_numpy(), dense)
