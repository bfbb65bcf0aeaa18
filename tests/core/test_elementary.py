"""The accuracy of the functions that are generated as polynomials."""

import numpy as np
import pytest

import rarefy as rf

FUNCTIONS = ["exp", "expm1", "tanh", "log", "log1p"]


def arguments(dtype):
    """Every scale of number, the ranges that matter most, and the edges."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    anything = np.frombuffer(rng.bytes(100_000 * limits.bits // 8), dtype)
    spans = [rng.uniform(-end, end, 50_000) for end in (1, 3, 110, 750)]
    edges = np.array([0, 1, np.inf, limits.max, limits.tiny, limits.smallest_subnormal], dtype)
    edges = np.append(edges, np.log(edges[3:]))
    near = [np.nextafter(edges, dtype(side)) for side in (-np.inf, np.inf)]
    special = np.concatenate([edges, *near])
    return np.concatenate([anything, *spans, special, -special], dtype=dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
@np.errstate(all="ignore")
def test_within_three_units_in_the_last_place(name, dtype):
    x = arguments(dtype)
    got, exact = rf.compute(f"y[i] = {name}(x[i])", x=x), getattr(np, name)(x.astype(np.longdouble))
    wanted = exact.astype(dtype)
    finite = np.isfinite(wanted)
    np.testing.assert_array_equal(got[~finite], wanted[~finite])
    np.testing.assert_array_equal(np.signbit(got[finite]), np.signbit(wanted[finite]))
    assert (abs(got - exact) / np.spacing(abs(wanted)))[finite].max() <= 3
    scalar = rf.compute(f"y[i] = {name}(x[i])", x=x, vector_width=1)
    np.testing.assert_array_equal(scalar, got)
