"""`rf.einsum` against `np.einsum`."""

import numpy as np
import pytest

import rarefy as rf
from core.support import refused, same, sample, tensor


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk", [(4, 5), (5, 3)]),
        ("ba", [(4, 5)]),
        ("aB", [(4, 5)]),
        ("ii", [(4, 4)]),
        ("iji->ij", [(4, 3, 4)]),
        ("i,j->ji", [(4,), (5,)]),
        ("ijk, jr, kr -> ir", [(3, 4, 5), (4, 2), (5, 2)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (3, 4, 2)]),
        ("i...,i", [(3, 4, 5), (3,)]),
        ("ij,ij->i", [(4, 5), (4, 1)]),
        (",ij", [(), (4, 5)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_subscripts(subscripts, shapes):
    arrays = [sample(shape, seed, 0.6) for seed, shape in enumerate(shapes)]
    operands = [tensor(array, "csf") for array in arrays]
    same(rf.einsum(subscripts, *operands), np.einsum(subscripts, *arrays))


@pytest.mark.parametrize("dtype", ["bool", "int8"])
def test_small_types_do_not_widen(dtype):
    a = np.array([[100, 100], [0, 3]]).astype(dtype)
    y = rf.einsum("ij->i", tensor(a, dtype=dtype))
    assert y.dtype == dtype
    same(y, np.einsum("ij->i", a))


def test_format_is_the_results():
    assert rf.einsum("ij->ji", np.eye(3), format="dcsc").format == rf.Format("dcsc")


@pytest.mark.parametrize(
    ("subscripts", "second", "word"),
    [
        ("ij", np.ones(3), "2 were given"),
        ("ij,j->k", np.ones(3), "k"),
        ("ij,j->ii", np.ones(3), "once"),
        ("ijk,j", np.ones(3), "2 dimensions"),
        ("i1,j", np.ones(3), "'1'"),
        ("...j,j->j", np.ones(3), "ellipsis"),
        ("ij,j", np.ones(4), "4"),
        ("ij,jk", [[1], [2, 3]], "operand"),
    ],
)
def test_mistakes(subscripts, second, word):
    with refused(ValueError, word):
        rf.einsum(subscripts, tensor(np.ones((2, 3))), second)
