"""What the tests of the compiler share."""

from contextlib import contextmanager

import numpy as np
import pytest

import rarefy as rf

TWO_OF_FOUR = "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[2, 4])"


def tensor(rows, format="csr", dtype=float, **options):
    return rf.asarray(np.array(rows, dtype), format, **options)


def sample(shape, seed=0, density=0.3):
    """Mostly zeros, and otherwise small whole numbers, so that sums are exact in any order."""
    rng = np.random.default_rng(seed)
    values = rng.choice([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0], shape)
    return np.where(rng.random(shape) < density, values, 0.0)


def dense(result):
    return result.to_numpy() if isinstance(result, rf.Tensor) else np.asarray(result)


def same(result, wanted):
    assert dense(result).shape == np.shape(wanted)
    np.testing.assert_array_equal(dense(result), wanted)


def close(result, wanted, tolerance=1e-12):
    assert dense(result).shape == np.shape(wanted)
    np.testing.assert_allclose(dense(result), wanted, rtol=tolerance, atol=tolerance)


def entries(result):
    """The stored entries as a list of (coordinates, value), in storage order."""
    coords, values = result.to_coords()
    return list(zip(map(tuple, coords.T.tolist()), values.tolist(), strict=True))


@contextmanager
def refused(builtin, *words):
    """Expect an error of rarefy's that is also `builtin`, with each of `words` in its message."""
    with pytest.raises(rf.RarefyError) as caught:
        yield
    assert isinstance(caught.value, builtin)
    assert all(word in str(caught.value) for word in words), str(caught.value)
