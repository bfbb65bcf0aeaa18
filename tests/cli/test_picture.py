import io

import numpy as np
import pytest

from rarefy.array.picture import pattern_png
from rarefy.base.errors import RarefyError
from rarefy.core.construct import asarray, from_coords

image = pytest.importorskip("matplotlib.image")


def brightness(tensor, side):
    return image.imread(io.BytesIO(pattern_png(tensor._storage, side)))[..., :3].mean(axis=2)


@pytest.mark.parametrize("format", ["dense", "csr"])
def test_a_small_matrix_gets_a_square_for_each_entry(format):
    pattern = np.array([[1.0, 0, 0], [0, 0, 1]])
    inked = brightness(asarray(pattern, format), side=12) < 0.9
    assert np.array_equal(inked, np.kron(pattern, np.ones((4, 4))))


def test_a_huge_tensor_is_projected_and_shaded_by_count():
    last = 2**62 - 1
    coords = [[0, 0, 1, last], [last, last, last, 0], [0, 1, 2, 3]]
    pixels = brightness(from_coords(coords, np.ones(4), (2**62,) * 3), side=8)
    assert np.argwhere(pixels < 0.9).tolist() == [[0, 7], [7, 0]]
    assert pixels[0, 7] < pixels[7, 0]


@pytest.mark.parametrize("shape", [(), (5,), (0,), (0, 3), (1000, 1), (2, 2, 0)])
def test_any_shape_has_a_picture(shape):
    pixels = brightness(asarray(np.ones(shape)), side=64)
    assert 4 <= min(pixels.shape) <= max(pixels.shape) <= 64
    assert ((pixels < 0.9) == all(shape)).all()


def test_the_side_is_limited():
    with pytest.raises(RarefyError, match="1 to 4096 pixels"):
        pattern_png(asarray(np.eye(2))._storage, side=10**6)
