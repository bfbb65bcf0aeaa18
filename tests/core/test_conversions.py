"""The shortcuts that conversions take on larger tensors."""

import numpy as np
import pytest

import rarefy as rf


@pytest.mark.parametrize(("shape", "format"), [((300, 200), "csr"), ((40, 50, 30), "csf")])
def test_a_large_tensor_unfolds_to_coo(shape, format):
    listed = rf.random(shape, 0.3, "coo", rng=0)
    source = listed.asformat(format)
    again = source.asformat("coo")
    assert again.format == listed.format
    assert again.positions(0).tolist() == [0, listed.nnz]
    for level in range(len(shape)):
        assert again.coordinates(level).dtype == np.int32
        np.testing.assert_array_equal(again.coordinates(level), listed.coordinates(level))
    np.testing.assert_array_equal(again.values, listed.values)
    assert not np.shares_memory(again.values, source.values)


@pytest.mark.parametrize("format", ["coo", "csr", "dense"])
def test_coordinates_in_column_order_are_transposed(format):
    tensor = rf.from_coords([[1, 0, 1], [0, 2, 2]], [5, 6, 7], (2, 3), format, fill_value=1)
    assert tensor.format == rf.Format(format)
    assert tensor.to_numpy().tolist() == [[1, 1, 6], [5, 1, 7]]


def test_a_repeated_call_leaves_earlier_results_whole():
    A = rf.random((3000, 3000), 0.06, "csr", rng=0)  # large enough for its buffers to be reused
    add = rf.kernel("C[i,j] = A[i,j] + s * B[i,j]")
    kept = []
    for s in range(8):
        result = add(A=A, B=A, s=float(s))
        if s % 2:
            kept.append((s, result.values))
    for s, values in kept:
        np.testing.assert_array_equal(values, A.values + s * A.values)
