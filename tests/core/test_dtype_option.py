"""A kernel's `dtype` reaches its arithmetic."""

import numpy as np
import pytest

import rarefy as rf
from core.support import close, same

w, x = np.full((2, 64), 100, "int8"), np.full(64, 100, "int8")
W = rf.asarray(w, "csr")


@pytest.mark.parametrize(
    ("source", "dtype", "wanted"),
    [
        ("y[o] = W[o,i] * x[i]", "int32", [640_000] * 2),
        ("y[o] = max(where(x[i] > 0, W[o,i] + x[i], 0), i) % 201", "int32", [200] * 2),
        ("y[o] = (W[o,i] > 0) * (x[i] > 0)", "float32", [64] * 2),
        ("y[o] = W[o,i] * x[i]", "complex128", [640_000] * 2),
        # A cast, a condition and a bitwise "not" keep their meaning.
        ("y[o] = sum(int8(W[o,i] * x[i]), i)", "int32", [16 * 64] * 2),
        ("y[o] = sum(W[o,i] + x[i] < 0, i) + max(~(x[i] > 0), i)", "int32", [64] * 2),
    ],
)
def test_narrow_operands_are_widened_first(source, dtype, wanted):
    got = rf.compute(source, W=W, x=x, dtype=dtype)
    assert got.dtype == dtype
    same(got, wanted)


def test_functions_are_evaluated_in_the_wider_type():
    close(rf.compute("y[i] = exp(x[i])", x=x, dtype=float), np.exp(x, dtype=float))


def test_no_digits_are_lost_on_the_way():
    t = np.array([2**60, 2**60 + 1])
    same(rf.compute("y[i] = t[i+1] - t[i]", t=t, dtype=float), [1])
    same(rf.compute("s = t[i] * t[i]", t=t, dtype=float), 2.0**121)
    same(rf.compute("s = sum(h[i], i)", h=np.full(4, 0.5), dtype="int8"), 2)


def test_a_ufuncs_dtype_chooses_its_loop_and_does_not_cast_its_input():
    same(np.abs(rf.asarray([0, 3 + 4j], "csf"), dtype=float), [0, 5])
