import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import rarefy as rf


@pytest.mark.parametrize("fill", [0, 9])
@pytest.mark.parametrize(
    ("listed", "rest", "format", "expected"),
    [
        ((4,), (3,), "coo", ("compressed", "dense")),
        ((4,), (3,), "csc", "csc"),
        ((4,), (0,), "csf", ("compressed", "dense")),
        ((3, 4), (2,), "coo", ("compressed(nonunique)", "singleton", "dense")),
        ((3, 4), (2,), "csr", ("dense", "compressed", "dense")),
        ((3, 4), (2, 3), "csf", ("compressed", "compressed", "dense", "dense")),
        ((3, 4), (2,), "dense", "dense"),
    ],
)
def test_from_coords_with_trailing_dimensions(oracle, listed, rest, format, expected, fill):
    drawn = oracle.rng.integers(0, 3, (len(listed), 7))
    for coords in (drawn, np.unique(drawn, axis=1), drawn[:, :0]):
        values = oracle.rng.integers(5, size=(coords.shape[1], *rest))
        dense = np.full(listed + rest, fill)
        dense[tuple(coords)] = 0
        np.add.at(dense, tuple(coords), values)
        tensor = rf.from_coords(coords, values, dense.shape, format, fill_value=fill)
        assert tensor.format == expected
        oracle.same(tensor, dense)


def test_trailing_dimensions_that_do_not_fit():
    with pytest.raises(ValueError, match=r"\(1, 2\) do not fit the end of the shape \(4, 3\)"):
        rf.from_coords([[0]], [[1, 2]], (4, 3))
    with pytest.raises(ValueError, match="has 2 coordinates, but values has shape"):
        rf.from_coords([[0, 1]], [[1, 2]], (4, 2))


def test_a_format_equals_each_of_its_spellings():
    csr = rf.eye(2).format
    for spelling in ("csr", "CSR", ("dense", "compressed"), "(i, j) -> (i: dense, j: compressed)"):
        assert csr == spelling and spelling == csr and (csr != spelling) is False
    for other in ("csc", "coo", "csr, crdWidth = 8", "no format", ("dense", 1), None, 3):
        assert csr != other and other != csr
    assert rf.random((2, 2, 2), 0).format in ("csr", "coo")


@pytest.mark.parametrize("format", ["coo", "csc", "dense", rf.bsr(2, 2)])
def test_zeros(oracle, format):
    tensor = rf.zeros((3, 4), format, dtype="int8")
    assert (tensor.format, tensor.nnz) == (format, 12 * (format == "dense"))
    oracle.same(tensor, np.zeros((3, 4), "int8"))


@pytest.mark.parametrize(
    "arguments",
    [
        ([1.0, 0, 3],),
        ([1.0, 2], -2),
        ([[1.0, 2]], [1]),
        ([[1.0, 2, 3], [4, 5], [6j]], [0, -1, 2]),
        ([1.0, -2, 1], [-1, 0, 1], (4, 3)),
        (np.arange(8.0).reshape(2, 4), [1, -1], (4, 4)),
        ([[2.0], [3.0]], [4, 0], (2, 4)),
    ],
)
def test_diags_as_in_scipy(oracle, arguments):
    options = dict(zip(["offsets", "shape"], arguments[1:], strict=False))
    expected = scipy.sparse.diags_array(arguments[0], **options).tocsr()
    tensor = rf.diags(*arguments)
    assert (tensor.format, tensor.nnz) == ("csr", expected.nnz)
    oracle.same(tensor, expected.toarray())


def banded(u, v):
    return rf.diags([u, v], [0, -1], format="csc")


def saddle(A, B):
    return rf.block([[A, B.T], [B, None]])


def full(A, B):
    return rf.block([[A, B.T]])


def diagonal(A, v):
    return rf.block_diag([A, v, A[:0], A])


@pytest.mark.parametrize("wrap", [lambda f: f, rf.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("function", "reference", "shapes"),
    [
        (banded, lambda u, v: np.diag(u) + np.diag(v, -1), [(4,), (3,)]),
        (saddle, lambda A, B: np.block([[A, B.T], [B, np.zeros((2, 2), bool)]]), [(3, 3), (2, 3)]),
        (full, lambda A, B: np.block([A, B.T]), [(3, 3), (2, 3)]),
        (diagonal, lambda A, v: scipy.linalg.block_diag(A, v, A[:0], A), [(2, 3), (3,)]),
    ],
)
def test_random_operands(oracle, wrap, function, reference, shapes):
    oracle.check(reference, *shapes, run=wrap(function))


def test_blocks_cost_their_entries():
    corner = rf.from_coords([[5], [7]], [1.0], (10**12, 10**12))
    assert rf.block([[None, corner], [corner, None]]).nnz == 2
    assert rf.diags(corner[5], 3, format="coo").to_coords()[0].tolist() == [[7], [10]]
    many = rf.block_diag([scipy.sparse.eye_array(2, format="csc")] * 500 + [3])
    assert (many.format, many.shape, many.nnz) == ("csc", (1001, 1001), 1001)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("diags([[1, 2], [3]], [0, 0])", "2 diagonals need as many distinct offsets"),
        ("diags([1, 2], [0, 1])", "needs a shape"),
        ("diags([1, 2], 0, (3, 3))", "has 3 elements, but the one given has the shape"),
        ("diags(1, 4, (3, 3))", "offset 4 lies outside"),
        ("block([[eye(2), eye(3)]])", r"row 0 have the heights \[2, 3\]"),
        ("block([[eye(2)], [eye(2), None]])", r"the rows have \[1, 2\] blocks"),
        ("block([[None]])", "there are no blocks"),
        ("block_diag(eye(2))", "blocks come in a list"),
        ("block_diag([zeros((2, 2, 2))])", "at most two dimensions"),
        ("zeros((2, 2, 2), 'csr')", "has 2 dimensions"),
    ],
)
def test_a_refusal(call, message):
    with pytest.raises(rf.RarefyError, match=message):
        eval(call, {name: getattr(rf, name) for name in rf.__all__})
