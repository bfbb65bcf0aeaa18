"""Runs one drawn case and compares it with NumPy's answer."""

from dataclasses import asdict, replace

import numpy as np

import rarefy as rf
from fuzzing.tensors import densified
from rarefy.core.kernels import Kernel
from rarefy.runtime.dispatch import Dispatcher


def fresh(source, target=None, forced=(), **options):
    """A kernel that has seen no call."""
    plain = rf.kernel(source, **options)._dispatcher
    settings = plain.settings._replace(target=target, forced=frozenset(forced))
    return Kernel(Dispatcher(plain.program, plain.request, settings))


def kernel_of(case):
    """Planned for the case's own target, and with its rules forced."""
    return fresh(case.source, case.target, case.forced, **case.options)


def describe(case):
    lines = [case.source]
    for name, value in case.operands.items():
        kind = getattr(value, "format", type(value).__name__)
        facts = np.shape(value), getattr(value, "dtype", value), getattr(value, "fill_value", 0)
        lines.append("  {}: {} {} {} fill {}".format(name, kind, *facts))
    changed = dict(asdict(case.target).items() - asdict(type(case.target)()).items())
    planning = f"  {sorted(changed.items())} {sorted(case.forced)}"
    return "\n".join([*lines, f"  {case.sizes} {case.options}", planning])


def run(case):
    return kernel_of(case)(case.sizes, **case.operands)


def check(case):
    before = {name: _contents(operand) for name, operand in case.operands.items()}
    result = run(case)
    if case.updated:
        assert result is case.operands[case.updated]
        del before[case.updated]
    assert all(_contents(case.operands[name]) == contents for name, contents in before.items())
    compare(case, result)
    if case.target.least_calls == 1 and not case.updated:
        unspecialised = run(replace(case, target=replace(case.target, least_calls=3)))
        assert _bits(unspecialised) == _bits(result), "the best code gives other bits"
    if case.target.repacked_from == 0 and not case.updated:
        tensors = {n: v for n, v in case.operands.items() if isinstance(v, rf.Tensor)}
        others = {n: v for n, v in case.operands.items() if n not in tensors}
        compare(case, bound := kernel_of(case).bind(case.sizes, **tensors)(**others))
        assert _structure(bound) == _structure(result), "binding changes the result's structure"


def _structure(result):
    sparse = isinstance(result, rf.Tensor)
    return sparse and (result.format, repr(result.fill_value + 0), result.nnz)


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


def _bits(result):
    values = rf.asarray(result).values
    return np.where(
        values != values, np.ones_like(values), values
    ).tobytes()  # any nan is any other


def _contents(operand):
    arrays = operand._operand.arrays if isinstance(operand, rf.Tensor) else [np.asarray(operand)]
    return [array.tobytes() for array in arrays]
