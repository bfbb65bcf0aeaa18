import logging
import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import rarefy as rf

DENSE = np.array([[0, 2, 0], [3, 0, 4], [0, 0, 0]], float)
A = rf.asarray(DENSE, "csr")


@rf.jit
def sampled(S, U, V):
    return S * (U @ V.T)


def steps(explanation):
    return sum(line.startswith("Step ") for line in explanation.splitlines())


@pytest.fixture(scope="module")
def million():
    rng = np.random.default_rng(0)
    S = rf.random((10**6, 10**6), 1e-8, "csr", rng=rng)
    U, V = rng.random((2, 10**6, 2))
    (i, j), _ = S.to_coords()
    return S, U, V, (U[i] * V[j]).sum(1)


def test_a_sampled_product_is_one_kernel_on_the_pattern(million):
    S, U, V, products = million
    result = sampled(S, U, V)
    np.testing.assert_allclose(result.values, S.values * products)
    assert np.shares_memory(result.coordinates(1), S.coordinates(1))
    assert steps(sampled.explain(S, U, V)) == 1


def test_a_huge_value_with_two_readers_is_not_stored(million):
    S, U, V, products = million
    first, second = rf.jit(lambda S, U, V: (S * (P := U @ V.T), S * (P + 1)))(S, U, V)
    np.testing.assert_allclose(second.values - first.values, S.values)
    np.testing.assert_allclose(first.values, S.values * products)


def test_a_fill_that_only_a_call_can_tell_is_still_skipped(million):
    S, U, _, _ = million
    above = rf.jit(lambda S, limit, x: (limit < S) @ x)
    np.testing.assert_allclose(above(S, 0.5, U[:, 0]), (S.to_scipy() > 0.5) @ U[:, 0])


def test_a_reshape_feeds_a_product_with_no_copy():
    cube, left = rf.random((6, 2, 3), 0.4, "coo", rng=0), np.arange(30.0).reshape(5, 6)
    product = rf.jit(lambda left, cube: left @ cube.reshape(6, 6))
    np.testing.assert_allclose(product(left, cube), left @ cube.to_numpy().reshape(6, 6))
    assert steps(product.explain(left, cube)) == 1


def test_a_dense_value_has_no_gaps_though_fused():
    result = rf.jit(lambda A: A / A.sum(1, keepdims=True))(A)
    assert (result.nnz, result.fill_value) == (3, 0)


def test_floats_vary_and_integers_are_fixed():
    traces = []

    @rf.jit
    def scaled(A, alpha, axis):
        traces.append(axis)
        return A.sum(axis) * (1 - alpha)

    single = A.astype(np.float32)
    for alpha, axis in [(0.25, 0), (3.0, 0), (3.0, 1), (0.5, 0)]:
        result = scaled(single, alpha, axis=axis)
        np.testing.assert_array_equal(
            result, np.float32(DENSE.sum(axis) * (1 - alpha)), strict=True
        )
    assert traces == [0, 1]


def test_containers_constants_and_nesting():
    x, inner = np.arange(3.0), rf.jit(lambda A, v: A @ v)
    outer = rf.jit(lambda given: {"y": [inner(given["A"], x), "label"], "same": given["A"]})
    result = outer({"A": sp.csr_array(DENSE)})
    np.testing.assert_array_equal(result["y"][0], DENSE @ x)
    assert result["y"][1] == "label" and result["same"].nnz == 3


def test_a_temporary_is_updated_as_without_tracing():
    def twice(A):
        alias = total = A.sum(1)
        total += total
        return alias

    np.testing.assert_array_equal(rf.jit(twice)(A), twice(A))


def test_it_pickles_by_name():
    assert pickle.loads(pickle.dumps(sampled)) is sampled


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda A: A if A.sum() > 0 else -A, "cannot steer"),
        (lambda A: np.asarray(A), "not known"),
        (lambda A: A[A > 0], "shape cannot depend"),
        (lambda A: A.__iadd__(1), "in place"),
        (lambda A: rf.jit(lambda x: A @ x)(np.ones(3)), "outside its own function"),
    ],
)
def test_refusal(function, words):
    with pytest.raises(rf.RarefyError, match=words):
        rf.jit(function)(A)


def test_a_number_that_follows_the_shape_needs_no_new_kernel(caplog):
    centred = rf.jit(lambda A: (A.sum(1) - 3 * len(A)) / np.sqrt(A.shape[1]))
    caplog.set_level(logging.INFO, "rarefy")
    for side in (100, 110, 120):
        A = rf.random((side, side + 3), 0.1, "csr", rng=side, dtype="float32")
        caplog.clear()
        result, expected = centred(A), centred.__wrapped__(A.to_numpy())
        assert result.dtype == expected.dtype
        np.testing.assert_allclose(result, expected, 1e-6)
    assert not [line for line in caplog.messages if line.startswith("types")]
