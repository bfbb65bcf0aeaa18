"""A reshape's two ways, by its own kernel and by renumbering, and when each is taken."""

import logging

import numpy as np
import pytest

import rarefy as rf
from rarefy.array import renumbering

ODD = np.array([-0.0, np.nan, np.inf, 5e-324])


def buffers(result):
    if not isinstance(result, rf.Tensor):
        return result.tobytes()
    arrays = [(array.dtype, array.tobytes()) for array in result._storage.arrays()]
    return result.format, result.shape, result.fill_value.tobytes(), arrays


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ((24,), (2, 1, 3, 4)),
        ((6, 4), (24,)),
        ((6, 4), (2, 3, 4)),
        ((6, 4), (12, 2)),
        ((6, 4), (3, 8)),
        ((6, 4), (4, 1, 6)),
        ((2, 3, 4), (6, 4)),
        ((2, 3, 4), (1, 24)),
        ((2, 3, 4), (3, 2, 2, 2)),
    ],
)
def test_both_ways_give_the_same_buffers(oracle, rounds, monkeypatch, old, new):
    for _ in range(rounds):
        tensor, _ = oracle.operand(old, "float64", oracle.pick([0, 0, 3, np.nan]))
        if oracle.pick([True, False]):
            tensor.values[: len(ODD)] = ODD[: len(tensor.values)]
        results = []
        for due in (np.inf, 0):
            monkeypatch.setattr(renumbering, "_COMPILED_FROM", due)
            results.append(tensor.reshape(new))
        assert buffers(results[0]) == buffers(results[1]), tensor
        np.testing.assert_array_equal(
            rf.asarray(results[0]).to_numpy(), tensor.to_numpy().reshape(new)
        )


def test_new_sides_need_no_new_kernel_until_they_have_come_often(caplog):
    def templates(side, times=1):
        A = rf.random((6 * side, 4 * side), 0.05, "csr", rng=side)
        caplog.clear()
        for _ in range(times):
            tall, large = A.reshape(-1, 2 * side), np.kron(A, rf.eye(side, format="csr"))
        np.testing.assert_array_equal(tall.to_numpy(), A.to_numpy().reshape(-1, 2 * side))
        np.testing.assert_array_equal(large.to_numpy(), np.kron(A.to_numpy(), np.eye(side)))
        return [line for line in caplog.messages if line.startswith("types")]

    caplog.set_level(logging.INFO, "rarefy")
    templates(17)
    assert not templates(19) and not templates(21)
    assert templates(23, times=100)
