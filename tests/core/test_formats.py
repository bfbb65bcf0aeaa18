"""Spellings of formats, widths, and structured levels."""

import numpy as np
import pytest

import rarefy as rf
from core.support import TWO_OF_FOUR, entries, refused, same, sample, tensor

FORMATS = [
    *("dense", "coo", "csr", "csc", "dcsr", "dcsc"),
    ("compressed", "dense"),
    ("batch", "loose_compressed"),
    ("dense", "compressed(nonordered)"),
    "(i, j) -> (j: compressed(nonunique), i: singleton(soa))",
    "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[4, 4])",
    rf.bsr(2, 3),
    rf.Format("dcsr", pos_width=8, crd_width=16),
    rf.Format("coo", 64, 64),
]


@pytest.mark.parametrize("spelling", FORMATS, ids=str)
def test_text_parses_back(spelling):
    format = rf.Format(spelling)
    assert rf.Format(str(format)) == format
    assert hash(rf.Format(str(format))) == hash(format)


@pytest.mark.parametrize("format", FORMATS, ids=str)
def test_each_format_as_operand_and_result(format):
    a = sample((5, 7))
    A = tensor(a, format)
    C = rf.asarray(rf.compute("C[i,j] = A[i,j] * x[j]", A=A, x=np.arange(7.0), format=format))
    assert A.format == C.format == rf.Format(format)
    same(C, a * np.arange(7))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("csr", ("dense", "compressed")),
        ("csc", "(i, j) -> (j: dense, i: compressed)"),
        ("csc", "(row, column) -> (column: dense, row: compressed)"),
        ("csf", "dcsr"),
        ("coo", "(i, j) -> (i: compressed(nonunique), j: singleton)"),
    ],
)
def test_spellings_of_one_format_are_equal(one, other):
    assert len({rf.Format(one), rf.Format(other)}) == 1


def test_different_formats_differ():
    assert len({rf.Format(spelling) for spelling in FORMATS}) == len(FORMATS)


def test_a_format_is_immutable():
    with pytest.raises(AttributeError):
        rf.Format("csr").pos_width = 8


@pytest.mark.parametrize("format", ["coo", "csr"])
@pytest.mark.parametrize(("side", "dtype"), [(2**31, "int32"), (2**31 + 1, "int64")])
def test_an_open_width_is_32_bits_until_the_data_needs_more(format, side, dtype):
    A = rf.from_coords(np.array([[0], [side - 1]]), [1.0], (2, side), format)
    assert A.coordinates(1).dtype == dtype
    assert entries(A) == [((0, side - 1), 1)]


@pytest.mark.parametrize(("bits", "dtype"), [(8, "u1"), (16, "u2"), (32, "i4"), (64, "i8")])
def test_a_stated_width_is_kept(bits, dtype):
    A = rf.from_coords([[0], [255]], [2.0], (1, 256), rf.Format("csr", bits, bits))
    assert A.positions(1).dtype == A.coordinates(1).dtype == dtype
    same(rf.compute("y[i] = A[i,j] * x[j]", A=A, x=np.arange(256.0)), [510])


def test_a_result_that_overflows_its_width():
    u = tensor(np.ones(20), "csf")
    with refused(ValueError, "400", "8 bits"):
        rf.compute("C[i,j] = u[i] * u[j]", u=u, format=rf.Format("csr", pos_width=8))
    with refused(ValueError, "299", "8 bits"):
        rf.compute("y[i] = u[i-280]", u=u, sizes={"i": 300}, format=rf.Format("csf", crd_width=8))


def test_two_of_four_stores_two_values_for_each_group():
    A = tensor([[0, 5, 0, 6, 0, 0, 0, 0], [0, 0, 0, 7, 8, 9, 0, 0]], TWO_OF_FOUR)
    assert A.values.tolist() == [5, 6, 0, 0, 0, 7, 8, 9]
    assert A.coordinates(2).tolist() == [1, 3, 0, 1, 0, 3, 0, 1]


def test_data_that_breaks_two_of_four():
    with refused(ValueError, "structured[2, 4]", "3"):
        tensor([[1, 2, 3, 0]], TWO_OF_FOUR)
    A, B = tensor([[1, 2, 0, 0]], TWO_OF_FOUR), tensor([[0, 0, 3, 4]], TWO_OF_FOUR)
    same(rf.compute("C[i,j] = A[i,j] + B[i,j]", A=A, B=B), [[1, 2, 3, 4]])
    with refused(ValueError, "structured[2, 4]"):
        rf.compute("C[i,j] = A[i,j] + B[i,j]", A=A, B=B, format=TWO_OF_FOUR)


@pytest.mark.parametrize(
    ("spelling", "word"),
    [
        ("crs", "crs"),
        (("dense", "squeezed"), "squeezed"),
        (("dense", "compressed(tidy)"), "tidy"),
        (("dense(nonunique)", "dense"), "nonunique"),
        ("(i, j) -> (i: dense)", "dimension j"),
        ("(i, j) -> (i: dense, k: dense)", "k: dense"),
        ("(i) -> (i floordiv 2: dense, i mod 3: dense)", "same block size"),
        ("(i) -> (i floordiv 0: dense, i mod 0: dense)", "positive"),
        ("(i) -> (i floordiv 4: dense, i mod 4: structured[5, 4])", "n <= m"),
    ],
)
def test_bad_spellings(spelling, word):
    with refused(ValueError, word):
        rf.Format(spelling)


def test_bad_arguments():
    with refused(TypeError, "3"):
        rf.Format(3)
    with refused(ValueError, "crd_width", "12"):
        rf.Format("csr", crd_width=12)
    with refused(ValueError, "positive"):
        rf.bsr(0, 2)
    with refused(ValueError, "2 dimensions", "3"):
        tensor(np.ones((2, 2, 2)), "csr")


def test_a_block_holds_the_fill_value_past_a_side_of_one():
    format = "(i) -> (i floordiv 8: compressed, i mod 8: dense)"
    x, double = rf.asarray([3.0], "csf"), rf.kernel("y[i] = 2 * x[i]", format=format)
    for _ in range(5):
        np.full(8, 7.0)  # which the result's buffer is likely to follow
        assert double(x=x).values.tolist() == [6] + [0] * 7


def test_a_structured_group_holds_the_fill_value_past_a_side_of_one():
    format = "(i, j) -> (i: compressed, j floordiv 4: compressed, j mod 4: structured[2, 4])"
    A, scale = rf.asarray([[3.0], [4]], format), rf.kernel("B[i,j] = A[i,j] * d[i]")
    for _ in range(5):
        np.full(4, 7.0)  # which the result's buffer is likely to follow
        assert scale(A=A, d=np.array([2.0, 3])).values.tolist() == [6, 0, 12, 0]
