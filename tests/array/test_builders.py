import numpy as np
import pytest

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
