"""Bad source text, operands and options, and the limits."""

import numpy as np
import pytest

import rarefy as rf
from core.support import refused, same
from rarefy.base import limits

x = np.arange(3.0)


@pytest.mark.parametrize(
    ("source", "words", "culprit"),
    [
        ("y[i] = x[i] * * 2", "invalid syntax", "*"),
        ("y[i] = expo(x[i])", "no function expo", "expo"),
        ("y[i] = exp(x[i], 2)", "1 argument", "exp(x[i], 2)"),
        ("y[i] = x[i*i]", "subscript", "i*i"),
        ("y[i] = x[p[i] * i]", "subscript", "p[i] * i"),
        ("y[i] = x[i + 0.5]", "not a float", "0.5"),
        ("y[i] = x[i % -2]", "positive constant", "i % -2"),
        ("inf = 2", "left side", "inf"),
        ("y[i] -= x[i]", "+=", "y[i] -= x[i]"),
        ("y[i] = max(x[i], 0)", "maximum(a, b)", "max(x[i], 0)"),
        ("y[i] = np.exp(x[i])", "plain name", "np.exp"),
        ("y[i] = x[i] and x[i]", "&", "x[i] and x[i]"),
        ("y[i] = 0 < x[i] < 1", "chain", "0 < x[i] < 1"),
        ("y = A @ x", "A[i,j] * x[j]", "A @ x"),
        ("y[i] = x[i] * 9**9**9", "too large", "9**9**9"),
        ("é[i] = ü[i] + 'a'", "not part of the notation", "'a'"),
        ("t[i] = x[i]\ny[i] = stored(2)", "line 2", "stored(2)"),
    ],
)
def test_a_caret_marks_the_mistake(source, words, culprit):
    with pytest.raises(rf.RarefyError) as caught:
        rf.kernel(source)
    message, text, caret = str(caught.value).splitlines()
    assert isinstance(caught.value, ValueError) and words in message
    assert text[caret.index("^") : len(caret)] == culprit


@pytest.mark.parametrize(
    ("operands", "builtin", "words"),
    [
        ({}, TypeError, ["x is missing"]),
        ({"x": x, "z": x}, TypeError, ["no operand z"]),
        ({"x": np.eye(3)}, ValueError, ["1 subscripts", "2 dimensions"]),
        ({"x": None}, TypeError, ["operand x"]),
        ({"x": np.array(["a"])}, TypeError, ["operand x", "element type"]),
        ({"x": np.ma.array(x)}, TypeError, ["MaskedArray"]),
        ({"x": x, "sizes": {"k": 2}}, ValueError, ["'k'"]),
        ({"x": x, "sizes": {"i": -1}}, ValueError, ["-1"]),
        ({"x": x, "sizes": {"i": 2**50}}, MemoryError, []),
        ({"x": x, "format": "crs"}, ValueError, ["crs"]),
        ({"x": x, "format": "csr"}, ValueError, ["2 dimensions"]),
        ({"x": x, "dtype": "U3"}, TypeError, ["element type"]),
        ({"x": x, "threads": 0}, ValueError, ["threads"]),
        ({"x": x, "vector_width": 3}, ValueError, ["power of two"]),
        ({"x": x, "order": ("k",)}, ValueError, ["'k'"]),
    ],
)
def test_bad_operands_and_options(operands, builtin, words):
    with refused(builtin, *words):
        rf.compute("y[i] = x[i]", **operands)


def test_other_mistakes():
    with refused(TypeError, "by name"):
        rf.kernel("y[i] = x[i]")(x)
    with refused(ValueError, "fortran"):
        rf.kernel("y[i] = x[i]").emit("fortran", x=x)
    with refused(TypeError, "float64"):
        rf.compute("y[i] = x[i] & x[i]", x=x)
    with refused(ValueError, "no points"):
        rf.compute("s = max(x[i], i)", x=x[:0])


def _balanced_sum(count):
    half = count // 2
    return f"({_balanced_sum(half)} + {_balanced_sum(count - half)})" if half else "x[i]"


def _indices(count):
    return ",".join(f"i{n}" for n in range(count))


@pytest.mark.parametrize(
    ("limit", "source"),
    [
        (limits.SOURCE_LENGTH, lambda n: "s = 1".ljust(n)),
        (limits.NESTING, lambda n: "s = " + "-" * n + "x"),
        (limits.STATEMENTS, lambda n: "s = 1\n" * n),
        (limits.ACCESSES, lambda n: f"y[i] = {_balanced_sum(n)}"),
        (limits.INDICES, lambda n: f"s = x[{_indices(n).replace(',', '+')}]"),
        (limits.RANK, lambda n: f"y[{_indices(n)}] = 1"),
    ],
    ids=["length", "nesting", "statements", "accesses", "indices", "rank"],
)
def test_limits_of_the_source(limit, source):
    rf.kernel(source(limit))
    with refused(ValueError, str(limit)):
        rf.kernel(source(limit + 1))


def test_the_deepest_expression_runs():
    same(rf.compute("y[i] = x[i]" + " + 1" * (limits.NESTING - 1), x=x), x + limits.NESTING - 1)


def test_source_too_deep_for_pythons_parser():
    with refused(ValueError, "nests"):
        rf.kernel("s = x" + "+1" * 40_000)


def test_limits_of_tensors_and_threads():
    assert rf.from_coords([], [], (limits.SIDE,) * limits.RANK).nnz == 0
    with refused(ValueError, "2**62"):
        rf.from_coords([], [], (limits.SIDE + 1,))
    with refused(ValueError, str(limits.RANK)):
        rf.from_coords([], [], (1,) * (limits.RANK + 1))
    with refused(ValueError, "2**62"):
        rf.kernel(f"y[i] = x[i + {limits.SIDE + 1}]")
    with refused(ValueError, str(limits.THREADS)):
        rf.kernel("s = 1", threads=limits.THREADS + 1)
