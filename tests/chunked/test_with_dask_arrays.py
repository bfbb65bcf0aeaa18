"""Tensors where Dask's own functions meet them."""

import os
import subprocess
import sys

import numpy as np
import pytest

import rarefy as rf

da = pytest.importorskip("dask.array")

A = rf.random((60, 50), 0.1, "csr", rng=1)

FIRST_MEETING = """
import dask.array as da, numpy as np, rarefy as rf
A, x = rf.random((60, 50), 0.1, "csr", rng=1), da.ones(50, chunks=20)
a = A.to_numpy()
assert np.allclose(({first}).compute(scheduler="sync").sum(), a.sum())
assert np.allclose((A @ x).compute(scheduler="sync"), a.sum(1))
X = rf.dask.from_tensor(A, (25, 20))
y = rf.compute("t[i] = X[i,j] * x[j]; y[j] = X[i,j] * t[i] * t[i]", X=X, x=x + x)
assert np.allclose((y + 1).persist().compute(), 4 * a.T @ a.sum(1) ** 2 + 1)
assert np.array_equal(X.compute().to_numpy(), a)
"""


@pytest.mark.parametrize(("first", "planning"), [("x * A", "False"), ("A * x", "True")])
def test_a_dask_array_needs_no_import_and_may_be_an_expression(first, planning):
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": planning}
    source = FIRST_MEETING.format(first=first)
    subprocess.run([sys.executable, "-c", source], env=environment, check=True)


@pytest.mark.parametrize("name", ["zeros_like", "ones_like", "empty_like", "full_like"])
def test_dask_makes_arrays_like_ours(name):
    fill = (7,) * (name == "full_like")
    got = getattr(da, name)(rf.dask.from_tensor(A, 25), *fill).compute(scheduler="sync")
    like = getattr(np, name.replace("empty", "zeros"))
    np.testing.assert_array_equal(got.to_numpy(), like(A.to_numpy(), *fill))


def test_zeros_like_a_huge_array_has_no_entries():
    huge = rf.dask.from_tensor(rf.from_coords([[0], [0]], [1.0], (10**9, 10**9)), 10**9 // 2)
    assert da.zeros_like(huge).compute(scheduler="sync").nnz == 0
