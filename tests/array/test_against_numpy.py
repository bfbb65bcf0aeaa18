"""Each operation against NumPy's, on seeded operands across formats, fills and types."""

import numpy as np
import pytest

import rarefy as rf

V, M, N, T = (6,), (4, 6), (6, 5), (3, 4, 6)
ANY, NUMBERS, FINITE, REAL = "fnibc", "fnic", "fic", "fnib"

# A strong zero is not NumPy's beside inf or nan, so products draw finite fills.
ELEMENTWISE = [
    ("a + b", ANY, M, M),
    ("b - a", NUMBERS, M, V),
    ("a * b", FINITE, T, (4, 1)),
    ("a / (abs(b) + 1)", "fi", M, M),
    ("(a // 3, 7 % (a * a + 1))", "i", V),
    ("a ** 2", FINITE, M),
    ("(a & b) ^ ~a", "ib", M, M),
    ("a << 1 | a >> 1", "i", V),
    ("a < b", REAL, M, M),
    ("a != 2", ANY, M),
    ("np.arange(6.0) * a", "fi", M),
    ("np.exp(-a)", "fnc", M),
    ("np.maximum(a, b)", REAL, M, (1, 6)),
    ("np.add.outer(a, b)", NUMBERS, V, (3,)),
    ("np.where(a, b, 3)", REAL, M, M),
    ("np.clip(a, 1, 3)", "fni", M),
    ("np.clip(a, -300, 300)", "i", V),
    ("np.round(a / 7, 2)", "fni", V),
    ("a.conj().imag + a.real", "fc", V),
    ("np.isclose(a, b, equal_nan=True)", REAL, M, M),
    ("(np.array_equal(a, a), np.allclose(a, b))", REAL, V, V),
    ("np.nan_to_num(a)", REAL, M),
    ("a.astype(np.float32)", REAL, M),
    ("np.full_like(a, 2) + np.zeros_like(a)", ANY, M),
]
REDUCTIONS = [
    ("a.sum()", ANY, M),
    ("a.sum(axis=0)", ANY, M),
    ("a.sum((0, -1), keepdims=True)", ANY, T),
    ("np.sum(a, 1, dtype=np.float32)", "fib", T),
    ("a.prod(1)", "fi", M),
    ("a.max(axis=1, keepdims=True)", REAL, M),
    ("np.min(a, axis=1)", REAL, T),
    ("a.any(0)", ANY, M),
    ("a.all(-1)", ANY, T),
    ("a.mean(1)", REAL, M),
    ("a.var(0, ddof=1)", FINITE, M),
    ("a.std(-1, keepdims=True)", FINITE, T),
    ("a.argmax(1)", REAL, M),
    ("a.argmin()", REAL, M),
    ("a.argmin(1, keepdims=True)", REAL, T),
    ("np.count_nonzero(a, axis=0)", ANY, M),
    ("np.nansum(a, 1)", "fn", M),
    ("np.nanmax(a, 0)", "fn", M),
    ("np.nanmean(a, 0)", "fn", M),
    ("np.bitwise_xor.reduce(a)", "i", M),
    ("np.linalg.norm(a, axis=1)", FINITE, M),
    ("np.linalg.norm(a, np.inf)", FINITE, M),
    ("np.linalg.norm(a, -1, (2, 0), True)", FINITE, T),
    ("np.trace(a, 1)", ANY, M),
]
PRODUCTS = [
    ("a @ b", FINITE, M, N),
    ("a @ np.arange(6)", "fib", M),
    ("np.ones((2, 4), np.float32) @ a", FINITE, M),
    ("a @ b", FINITE, V, N),
    ("a @ b", FINITE, T, (1, 6, 2)),
    ("np.dot(a, b)", FINITE, M, (2, 6, 3)),
    ("np.tensordot(a, b, ([2, 1], [1, 0]))", FINITE, T, M),
    ("np.einsum('ij,kj->ki', a, b)", FINITE, M, M),
    ("(np.vdot(a, b), np.inner(a, b), np.outer(a, b))", FINITE, V, V),
    ("np.vecdot(a, b)", FINITE, M, V),
    ("np.kron(a, b)", FINITE, M, (2, 3)),
]
INDEXING = [
    ("(a[1], a[-1, 2])", ANY, M),
    ("a[:, -2]", ANY, M),
    ("a[1:3, 2:]", ANY, M),
    ("a[::-1, 5:0:-2]", ANY, M),
    ("a[..., None, 1::3]", ANY, T),
    ("a[None, 2, :, 9:]", ANY, T),
    ("a[[3, 0, 0, -1]]", ANY, M),
    ("a[1:, [5, 1, 1]]", ANY, M),
    ("a[[0, 3, 3], [1, 5, 2]]", ANY, M),
    ("a[np.ix_([2, 0], [1, 5, 4])]", ANY, M),
    ("a[np.array([[3, 1]]), :, np.array([[5], [0], [5]])]", ANY, (4, 2, 6)),
    ("a[[2, 0, 2], [1, 3, 1]]", ANY, T),
    ("a[1, :, [4, 0]]", ANY, T),
    ("a[:, [[1], [3]], ..., [0, 2]]", ANY, T),
    ("a[:, np.arange(6) % 2 == 0]", ANY, M),
    ("a[a > 1]", REAL, M),
    ("(a[[]], a[True])", ANY, V),
    ("a.nonzero()", ANY, T),
    ("np.repeat(a, 2, axis=0)", ANY, M),
]
SHAPES = [
    ("(a.T, a.mT, np.moveaxis(a, 0, -1), a.transpose(1, 0, 2))", ANY, T),
    ("a.reshape(-1)", ANY, T),
    ("a.reshape(4, 2, 1, 3)", ANY, M),
    ("a.reshape(2, 12)", ANY, M),
    ("a.reshape(6, 4)", ANY, M),
    ("np.reshape(a, (12, 6), order='F')", ANY, T),
    ("a.reshape(0, 7)", ANY, (3, 0)),
    ("np.expand_dims(a.squeeze(), 0)", ANY, (4, 1, 3)),
    ("np.broadcast_to(a, (2, 4, 6))", ANY, (4, 1)),
    ("a.diagonal(-1)", ANY, M),
    ("a.diagonal(2, 0, 2)", ANY, T),
    ("np.diag(a, 1)", ANY, V),
    ("np.tril(a)", ANY, M),
    ("np.triu(a, -1)", ANY, T),
    ("np.diff(np.flip(a, 0))", ANY, M),
    ("np.concatenate([a, b, a])", ANY, M, (2, 6)),
    ("np.hstack([a, np.ones((4, 2)), b])", ANY, M, (4, 0)),
    ("np.stack([a, b])", ANY, M, M),
    ("np.stack([a, b], -1)", ANY, V, V),
    ("np.roll(a, 2, 1)", ANY, M),
    ("np.pad(a, ((1, 0), (2, 3)))", ANY, M),
    ("np.pad(a, (1, 2), constant_values=(1, 0))", ANY, V),
    ("[np.pad(a, (2, 13), m) for m in ('reflect', 'symmetric', 'wrap', 'edge')]", ANY, V),
]
LINES = [
    ("np.sort(a)", ANY, M),
    ("np.sort(a, 1)", ANY, T),
    ("a.argsort(0, kind='stable')", ANY, M),
    ("(np.median(a), np.median(a, 0))", REAL, M),
    ("np.median(a, 1, keepdims=True)", REAL, (3, 5, 2)),
    ("np.nanmedian(np.where(a == 2, np.nan, a), -1)", "fn", M),
    ("(a.cumsum(0), np.nancumsum(a, 1))", ANY, M),
    ("np.nanvar(np.where(a == 2, np.nan, a), 1, ddof=1)", "f", M),
    ("np.nanstd(a, 0)", "fn", M),
    ("np.nanargmin(np.where(a == 2, np.nan, a))", "fi", M),
    ("np.unique(a, True, True, True)", REAL, M),
    ("(np.isin(a, [0, 3]), np.isin([0, 1, 4], a, invert=True))", ANY, M),
    ("np.tile(a, (2, 1, 3))", ANY, M),
    ("np.take_along_axis(a, np.array([[5, 0], [1, 1], [2, -1], [0, 3]]), 1)", ANY, M),
    ("np.lib.stride_tricks.sliding_window_view(a, (2, 3))", ANY, M),
]
ARGUMENTS = [
    ("a.sum(0, initial=2, where=np.arange(6) > 1)", NUMBERS, M),
    ("(a.max(1, initial=1, where=a < 3), a[:0].min(initial=1))", REAL, M),
    ("a.mean(1, where=np.arange(6) > 1)", "fi", M),
    ("np.std(a, 0, correction=1, mean=np.ones((1, 6)))", "f", M),
    ("np.diff(a, prepend=0, append=np.ones((4, 2)))", "fi", M),
    ("(a.ravel('K'), np.zeros_like(a, order='C'))", ANY, M),
    ("np.abs(a, dtype=float)", "ci", V),
    ("np.take(a, [7, -8], mode='wrap')", ANY, V),
]
FUSED = [
    ("a * (b @ c.T)", FINITE, M, (4, 3), (6, 3)),
    ("np.maximum(a - 1, 0) @ b.T - 2", "fi", M, M),
    ("a / (abs(a).sum(1, keepdims=True) + 1)", "fi", M),
    ("(a - a.mean()).T[1:, ::2].max(0)", "fi", M),
    ("a @ b.reshape(6, 6)", FINITE, (5, 6), (6, 2, 3)),
    ("a.reshape(6, 4) * 2", FINITE, M),
    ("np.concatenate([a + b, np.tril(a)])[[5, 0]].argmax(1)", "fi", M, M),
    ("((c := a * b).sum(0), c + a[1, 2])", FINITE, M, M),
]


def cases(table):
    rows = [pytest.param(source, kinds, shapes, id=source) for source, kinds, *shapes in table]
    return pytest.mark.parametrize(("source", "kinds", "shapes"), rows)


def as_function(source, shapes):
    return eval(f"lambda {', '.join('abc'[: len(shapes)])}: {source}", {"np": np})


@cases(ELEMENTWISE + REDUCTIONS + PRODUCTS + INDEXING + SHAPES + LINES + ARGUMENTS)
def test_eager(oracle, source, kinds, shapes):
    oracle.check(as_function(source, shapes), *shapes, kinds=kinds)


@cases(FUSED)
def test_fused(oracle, source, kinds, shapes):
    function = as_function(source, shapes)
    oracle.check(function, *shapes, kinds=kinds, run=rf.jit(function))
