"""Seeded operands across formats, fills and types, and the comparison with NumPy."""

import os
import warnings
import zlib

import numpy as np
import pytest

import rarefy as rf

# Each round of each test draws other operands. More rounds make a longer search.
ROUNDS = int(os.environ.get("RAREFY_TEST_ROUNDS", "2"))
FORMATS = {
    0: ["dense"],
    1: ["csf", "csf", "dense", "(i) -> (i floordiv 2: compressed, i mod 2: dense)"],
    2: [
        *("csr", "csc", "dcsr", "dcsc", "coo", "dense", rf.bsr(2, 3), ("compressed", "dense")),
        *(("dense", "loose_compressed"), rf.Format("csr", pos_width=16, crd_width=8)),
    ],
    3: [
        *("csf", "coo", ("dense", "dense", "compressed"), ("compressed", "compressed", "dense")),
        "(i, j, k) -> (k: dense, i: compressed, j: compressed)",
    ],
}
KINDS = {
    "f": [("float64", 0), ("float32", 0), ("float64", 3), ("float64", 1), ("float32", -2)],
    "n": [("float64", np.nan), ("float64", np.inf)],
    "i": [("int64", 0), ("int8", 0), ("int32", 2), ("uint8", 1)],
    "b": [("bool", False), ("bool", True)],
    "c": [("complex128", 0)],
}


class Oracle:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def operand(self, shape, dtype, fill):
        """A tensor, and its elements as NumPy has them."""
        values = self.rng.integers(0 if dtype[0] in "ub" else -4, 5, shape)
        values = values + 1j * self.rng.integers(3, size=shape) if dtype[0] == "c" else values
        dense = np.where(self.rng.random(shape) < 0.4, values, fill).astype(dtype)
        return rf.asarray(dense, self.pick(FORMATS[len(shape)]), fill_value=fill), dense

    def check(self, function, *shapes, kinds="fnibc", run=None):
        """`function` gives on tensors what it gives on NumPy's arrays."""
        options = [kind for letter in kinds for kind in KINDS[letter]]
        for _ in range(ROUNDS):
            first = self.pick(options)
            drawn = [first if self.rng.random() < 0.7 else self.pick(options) for _ in shapes]
            pairs = [self.operand(shape, *kind) for shape, kind in zip(shapes, drawn, strict=True)]
            tensors, arrays = zip(*pairs, strict=True)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                expected = function(*arrays)
            self.same((run or function)(*tensors), expected, repr(tensors))
            for tensor, array in pairs:
                np.testing.assert_array_equal(tensor.to_numpy(), array)

    def same(self, result, expected, context=""):
        if isinstance(expected, tuple | list):
            for ours, theirs in zip(result, expected, strict=True):
                self.same(ours, theirs, context)
            return
        if isinstance(result, rf.Tensor):
            # from_buffers shares only what is in range, sorted and unique.
            *buffers, values = result._storage.arrays()
            again = rf.from_buffers(result.format, result.shape, buffers, values)
            assert not values.size or np.shares_memory(again.values, values), context
            result = result.to_numpy()
        result, expected = np.asarray(result), np.asarray(expected)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), context
        close = 1e-2 if result.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(result, expected, close, close / 10, err_msg=context)


@pytest.fixture
def oracle(request):
    return Oracle(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def rounds():
    return ROUNDS
