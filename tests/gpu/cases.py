"""Runs a case of the fuzzer with its operands on a card."""

import random
from dataclasses import replace

import numpy as np
from fuzzing.check import compare, kernel_of
from fuzzing.large import draw_large
from fuzzing.programs import draw_case

import rarefy as rf
from rarefy.compiler.schedule.grid.target import GridTarget

# Each is drawn with this chance, so that small operands get the plans of large ones.
CHANGES = [
    (0.7, {"step": 0, "compared_from": 0}),
    (0.7, {"split_from": 0, "guarded_from": 0, "much_larger": 0}),
    (0.3, {"threads": 1}),
    (0.5, {"long_trips": 0, "lane_trips": 4}),
    (0.5, {"part_trips": 1 / 64}),
    (0.3, {"long_fold": 2}),
    (0.3, {"few_owners": 0}),
    (0.5, {"serial_work": 0}),
    (0.3, {"longest_sum": 2}),
    (0.3, {"rounds": 2}),
    (0.2, {"most_idle": 0}),
]


class Refused(Exception):
    """The case needs something that does not run on a GPU, and the error says so."""


def draw_gpu_case(seed, draw=draw_case):
    case, rng = draw(seed), random.Random(f"gpu {seed}")
    drawn = (c for chance, c in CHANGES if rng.random() < chance and draw is not draw_large)
    case.target = replace(GridTarget(), **{k: v for change in drawn for k, v in change.items()})
    return case


def _moved(operand):
    return rf.asarray(operand).to_device("cuda") if np.ndim(operand) else operand


def check_on_gpu(case):
    operands = {name: _moved(operand) for name, operand in case.operands.items()}
    if not any(isinstance(operand, rf.Tensor) for operand in operands.values()):
        raise Refused("no operand is an array")
    arrays = {n: o for n, o in operands.items() if isinstance(o, rf.Tensor) and n != case.updated}
    before = {name: _contents(operand) for name, operand in arrays.items()}
    try:
        result = kernel_of(case)(case.sizes, **operands)
    except rf.RarefyError as error:
        if "on a GPU" in str(error):
            raise Refused(str(error)) from None
        raise
    assert result.device == "cuda:0"
    assert case.updated is None or result is operands[case.updated]
    assert {name: _contents(operand) for name, operand in arrays.items()} == before
    result = result.to_device("cpu")
    compare(case, result.to_numpy() if str(result.format) == "dense" or not result.ndim else result)


def _contents(tensor):
    return [array.tobytes() for array in tensor.to_device("cpu")._operand.arrays]
