"""Runs one drawn case and compares it with NumPy's answer."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np

import rarefy as rf
from fuzzing.tensors import densified
from rarefy.runtime import dispatch, program


@contextmanager
def strained(settings):
    """Plan with other thresholds, and forget those plans afterward."""
    with ExitStack() as stack:
        for name, value in settings.items():
            stack.enter_context(mock.patch(f"rarefy.{name}", value))
        for cached in (program._plan, dispatch._dispatcher):
            stack.enter_context(
                mock.patch(f"{cached.__module__}.{cached.__name__}", cached.__wrapped__)
            )
        yield


def describe(case):
    lines = [case.source]
    for name, value in case.operands.items():
        kind = getattr(value, "format", type(value).__name__)
        facts = np.shape(value), getattr(value, "dtype", value), getattr(value, "fill_value", 0)
        lines.append("  {}: {} {} {} fill {}".format(name, kind, *facts))
    return "\n".join([*lines, f"  {case.sizes} {case.options} {case.strain}"])


def run(case):
    with strained(case.strain):
        return rf.compute(case.source, sizes=case.sizes, **case.options, **case.operands)


def check(case):
    before = {name: _contents(operand) for name, operand in case.operands.items()}
    result = run(case)
    if case.updated:
        assert result is case.operands[case.updated]
        del before[case.updated]
    assert all(_contents(case.operands[name]) == contents for name, contents in before.items())
    compare(case, result)


def compare(case, result):
    got, stored = densified(result)
    wanted = case.answer.value
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (
        f"{got.shape} {got.dtype}, not {wanted.dtype}"
    )
    sure = ~case.answer.doubt
    if case.answer.error:
        tolerance = min(200 * case.answer.error, 0.2)
        got, wanted = (
            array[sure].astype(complex if array.dtype.kind == "c" else float)
            for array in (got, wanted)
        )
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(
            *(a[sure].astype("f4") if a.dtype.kind == "V" else a[sure] for a in (got, wanted))
        )
    if not isinstance(result, rf.Tensor):
        return
    assert result.format == case.options.get("format", result.format)
    if result.format.levels[-1].kind.name in ("compressed", "singleton"):
        if case.exact_pattern:
            np.testing.assert_array_equal(stored, case.answer.pattern, "the pattern differs")
        if "prune" in case.options and not result.format.levels[-1].block:
            assert not (result.values == result.fill_value).any()


def _contents(operand):
    arrays = operand._operand.arrays if isinstance(operand, rf.Tensor) else [np.asarray(operand)]
    return [array.tobytes() for array in arrays]
