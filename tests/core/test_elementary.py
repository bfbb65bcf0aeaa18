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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(all="ignore")
def test_powers_are_within_one_unit_and_exact_where_they_can_be(dtype):
    rng, bases, reach = np.random.default_rng(1), arguments(dtype), np.log(np.finfo(dtype).max)
    bases = np.concatenate([bases, rng.uniform(0.7, 1.42, 100_000)], dtype=dtype)
    # Exponents that spread the results over the whole range, and then every pair of the edges.
    exponents = (rng.uniform(-1.1, 1.1, len(bases)) * reach / np.log(abs(bases))).astype(dtype)
    edges = np.array([0, 0.5, 1, 1.5, 2, 3, 2.0**24 - 1, 2.0**53, np.inf, np.nan], dtype)
    pairs = np.meshgrid(*[np.concatenate([edges, -edges])] * 2)
    x, y = (np.append(*parts) for parts in zip((bases, exponents), pairs, strict=True))
    power = rf.kernel("z[i] = x[i] ** y[i]")
    got, exact = power(x=x, y=y), x.astype(np.longdouble) ** y.astype(np.longdouble)
    wanted = exact.astype(dtype)
    finite = np.isfinite(wanted)
    np.testing.assert_array_equal(got[~finite], wanted[~finite])
    np.testing.assert_array_equal(np.signbit(got[finite]), np.signbit(wanted[finite]))
    assert (abs(got - exact) / np.spacing(abs(wanted)))[finite].max() <= 1
    whole = [
        (b, n) for b in range(-300, 301) for n in range(50) if abs(b**n) < 1 / np.finfo(dtype).eps
    ]
    b, n, raised = np.array([(b, n, b**n) for b, n in whole], dtype).T
    np.testing.assert_array_equal(power(x=b, y=n), raised)
    np.testing.assert_array_equal(power(x=b * b, y=n / 2), abs(raised))
