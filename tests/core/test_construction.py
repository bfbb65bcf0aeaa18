"""Making tensors, and getting their contents out."""

import numpy as np
import pytest
import scipy.sparse as sp

import rarefy as rf
from core.support import entries, refused, same, sample, tensor

a = sample((6, 8))


@pytest.mark.parametrize("flavour", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_every_scipy_class(layout, flavour):
    source = getattr(sp, f"{layout}_{flavour}")(a)
    same(rf.asarray(source).to_scipy().toarray(), a)
    same(rf.compute("y[i] = A[i,j]", A=source), a.sum(1))


@pytest.mark.parametrize("index", ["int32", "int64"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
def test_scipy_buffers_are_shared_both_ways(layout, index):
    rows, columns = np.array(a.nonzero(), index)
    source = sp.coo_array((a[rows, columns], (rows, columns)), a.shape).asformat(layout)
    A = rf.asarray(source)
    assert A.format == (rf.bsr(*source.blocksize) if layout == "bsr" else rf.Format(layout))
    assert np.shares_memory(A.coordinates(1), source.col if layout == "coo" else source.indices)
    assert np.shares_memory(A.to_scipy().data, source.data)


@pytest.mark.parametrize("order", "CF")
def test_a_numpy_array_is_shared(order):
    array = a.copy(order)
    assert np.shares_memory(rf.asarray(array).to_numpy(), array)
    same(np.asarray(rf.asarray(array)), a)


def test_dense_to_sparse_drops_the_fill_and_sparse_to_sparse_keeps_zeros():
    assert entries(tensor([[7, 0, 1]], fill_value=7)) == [((0, 1), 0), ((0, 2), 1)]
    A = rf.from_coords([[0, 1], [1, 0]], [0.0, 2.0], (2, 2), "csr")
    assert entries(A.asformat("dcsc")) == [((1, 0), 2), ((0, 1), 0)]
    assert entries(A.prune()) == [((1, 0), 2)]


@pytest.mark.parametrize("format", ["coo", "csr", "dense", rf.bsr(2, 2)], ids=str)
def test_duplicates_add_up_and_gaps_read_the_fill(format):
    A = rf.from_coords([[1, 0, 1], [0, 1, 0]], [1.0, 2.0, 3.0], (2, 2), format, fill_value=9)
    same(A, [[9, 2], [4, 9]])


def test_duplicates_add_after_the_cast():
    same(rf.from_coords([[0, 0]], [1.5, 1.5], (1,), dtype="int32"), [2])
    same(rf.from_coords([[0, 0]], np.int8([100, 100]), (1,), dtype="int64"), [200])
    same(rf.asarray(sp.coo_array((np.int8([100, 100]), ([0, 0],)), (1,)), dtype=float), [200])


def test_coordinates_may_come_from_an_iterator():
    A = rf.from_coords(zip((0, 1), (2, 0), strict=True), [5.0, 6.0], (3, 2))
    assert entries(A) == [((0, 1), 5), ((2, 0), 6)]


def test_tidy_buffers_are_shared_and_others_are_copied():
    positions, coordinates, values = np.int32([0, 2, 3]), np.int32([0, 2, 1]), np.ones(3)
    A = rf.from_buffers("csr", (2, 3), [positions, coordinates], values)
    assert np.shares_memory(A.values, values) and np.shares_memory(A.positions(1), positions)
    B = rf.from_buffers("csr", (2, 3), [positions, coordinates[[1, 0, 2]]], values)
    assert entries(A) == entries(B) and not np.shares_memory(B.values, values)


def test_gaps_between_loose_segments_are_closed():
    format = ("dense", "loose_compressed")
    A = rf.from_buffers(format, (2, 3), [[0, 1, 2, 4], [1, 99, 0, 2]], [5.0, 99.0, 6.0, 7.0])
    assert A.positions(1).tolist() == [0, 1, 1, 3]
    same(A, [[0, 5, 0], [6, 0, 7]])


def test_index_buffers_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        tensor(a).coordinates(1)[0] = 99


def test_astype_and_with_fill_value_keep_the_entries():
    A = tensor([[0.5, 0, 2]])
    assert entries(A.astype("int32")) == [((0, 0), 0), ((0, 2), 2)]
    same(A.with_fill_value(np.inf), [[0.5, np.inf, 2]])


def test_nothing_densifies_in_silence():
    with refused(TypeError, "to_numpy()"):
        np.asarray(tensor(a))
    with refused(ValueError, "fill value"):
        tensor(a, fill_value=1).to_scipy()


def test_random_is_seeded_and_has_the_stated_density():
    A, B, C = (rf.random((30, 40), 0.1, "csr", dtype="float32", rng=seed) for seed in (1, 1, 2))
    assert (A.nnz, A.dtype, A.format) == (120, np.float32, rf.Format("csr"))
    assert entries(A) == entries(B) != entries(C)
    assert rf.random((2**40, 2**40), 2.0**-75, rng=0).nnz == 32


def test_the_longest_sides():
    end = 2**62 - 1
    T = rf.from_coords([[end, 0], [1, end], [end, 2]], [1.0, 2.0], (2**62,) * 3, "csf")
    transposed = rf.compute("U[k,j,i] = T[i,j,k]", T=T, format="coo")
    assert entries(transposed) == [((2, end, 0), 2), ((end, 1, end), 1)]


@pytest.mark.parametrize(
    ("coords", "values", "shape", "builtin", "words"),
    [
        ([[0], [3]], [1.0], (2, 3), IndexError, ["coordinate 3", "dimension 1"]),
        ([[-1], [0]], [1.0], (2, 3), IndexError, ["coordinate -1"]),
        ([[2**32]], [1.0], (2,), IndexError, [str(2**32)]),
        ([[2**63]], [1.0], (2,), IndexError, [f"hold {2**63}"]),
        ([[0.5]], [1.0], (2,), TypeError, ["integers"]),
        ([[0]], [1.0], (2, 3), ValueError, ["1 rows", "2 dimensions"]),
        ([[0, 1]], [1.0], (2,), ValueError, ["2 coordinates"]),
        ([[0]], ["one"], (2,), TypeError, ["element type"]),
        ([[0]], [1.0], (-2,), ValueError, ["-2"]),
        ([[0]], [1.0], (2.5,), TypeError, ["2.5"]),
        (5, [1.0], (2,), TypeError, ["coords"]),
    ],
)
def test_bad_coordinates(coords, values, shape, builtin, words):
    with refused(builtin, *words):
        rf.from_coords(coords, values, shape)


@pytest.mark.parametrize(
    ("buffers", "count", "builtin", "words"),
    [
        ([[0, 2, 1], [0, 1]], 2, ValueError, ["fall from 2 to 1"]),
        ([[0, 1, 3], [0, 1]], 2, IndexError, ["to 3", "2 coordinates"]),
        ([[-1, 1, 2], [0, 1]], 2, IndexError, ["from -1"]),
        ([[0, 2], [0, 1]], 2, ValueError, ["needs 3 positions"]),
        ([[0, 1, 2], [0, 1]], 3, ValueError, ["needs 2 values"]),
        ([[0, 2, 2], [5, 1]], 2, IndexError, ["coordinate 5"]),
        ([[0, 1, 2]], 2, ValueError, ["2 buffers"]),
    ],
)
def test_bad_buffers(buffers, count, builtin, words):
    with refused(builtin, *words):
        rf.from_buffers("csr", (2, 3), buffers, np.ones(count))


def test_other_bad_arguments():
    with refused(ValueError, "1.5"):
        rf.random((2, 2), 1.5)
    with refused(ValueError, "inf", "int32"):
        tensor(a, dtype="int32", fill_value=np.inf)
    with refused(TypeError, "dict"):
        rf.asarray({})
    with refused(IndexError, "level 2"):
        tensor(a).positions(2)
    with refused(MemoryError):
        rf.from_coords([[0], [0]], [1.0], (2**40, 2**40)).to_numpy()


@pytest.mark.parametrize("side", [2**30, 2**62])
@pytest.mark.parametrize("power", [1, 30], ids=["even", "bunched"])
def test_huge_coordinates_are_sorted_however_they_are_spread(side, power):
    coords = (np.random.default_rng(0).random((2, 3000)) ** power * (side - 1024)).astype(int)
    wanted, counts = np.unique(coords, axis=1, return_counts=True)
    got, values = rf.from_coords(coords, np.ones(3000), (side, side), "dcsr").to_coords()
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(values, counts)
