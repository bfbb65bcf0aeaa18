"""Extents, implicit sums, statements, and the format that a result gets."""

import numpy as np
import pytest

import rarefy as rf
from core.support import entries, refused, same, sample, tensor

a, x, f = sample((7, 7), density=0.4), sample(7, 1, 0.7), np.array([1.0, 10, 100])
ARRAYS = {"A": tensor(a), "x": x, "v": tensor(x, "csf"), "f": f, "D": a + 5}
ARRAYS |= {"B": tensor(a.T), "T": tensor(sample((7, 7, 7)), "csf")}


def compute(source, **options):
    named = {name: value for name, value in ARRAYS.items() if f"{name}[" in source}
    return rf.compute(source, **options, **named)


@pytest.mark.parametrize(
    ("source", "sizes", "wanted"),
    [
        ("y[i] = v[i+1] - v[i]", None, np.diff(x)),
        ("y[i] = v[2*i + 1]", None, x[1::2]),
        ("y[i] = v[6 - i]", None, x[::-1]),
        ("y[j] = A[2,j]", None, a[2]),
        ("y[i] = v[i+p] * f[p]", None, np.correlate(x, f, "valid")),
        ("y[i] = v[2*i + 2*p] * f[p]", None, [x[0:5:2] @ f, x[2::2] @ f]),
        ("y[i] = x[i] * v[i+p-1] * f[p]", None, x * np.correlate(x, f, "same")),
        ("y[i] = x[i-p] * f[p]", {"i": 9}, np.convolve(x, f)),
        ("y[i] = v[i]", {"i": 3}, x[:3]),
        ("y[i] = v[i-1]", {"i": 9}, np.pad(x, 1)),
        ("y[i] = v[i+7]", None, []),
        ("C[i,j] = f[i]", {"j": 2}, np.stack([f, f], 1)),
        ("y[i] = i * i", {"i": 4}, [0, 1, 4, 9]),
    ],
)
def test_extents(source, sizes, wanted):
    same(compute(source, sizes=sizes), wanted)


def test_out_of_range_reads_the_fill_value():
    v = tensor([1, 2], "csf", fill_value=9)
    same(rf.compute("y[i] = v[i-1]", v=v, sizes={"i": 4}), [9, 1, 2, 9])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("y[i] = A[i,j] * f[j]", ["index j", "7", "3"]),
        ("y[i] = v[i+p]", ["sizes"]),
        ("y[i] = v[i-1]", ["sizes"]),
        ("C[i,j] = x[i]", ["j", "sizes"]),
        ("y[i] = f[i+p] * x[p]", ["7", "3"]),
    ],
)
def test_extents_that_disagree_or_are_unknown(source, words):
    with refused(ValueError, *words):
        compute(source)


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("y[i] = A[i,j] * x[j] + x[i] + v[i]", a @ x + 2 * x),
        ("y[i] = x[i] - A[i,j] * x[j] / 2", x - a @ x / 2),
        ("y[i] = (A[i,j] + B[i,j]) * x[j]", (a + a.T) @ x),
        ("s = A[i,j] + f[k] + 1", a.sum() + f.sum() + 1),
        ("s = max(sum(abs(A[i,j]), j), i)", abs(a).sum(1).max()),
        ("s = sum(A[i,j]**2, i, j)", (a**2).sum()),
        ("t[i] = A[i,j] * x[j]; s = t[i] * t[i]", (a @ x) @ (a @ x)),
        ("\n  m = max(x[i], i)\n  y[i] = x[i] - m\n", x - x.max()),
    ],
)
def test_sums_and_statements(source, wanted):
    same(compute(source), wanted)


@pytest.mark.parametrize(
    ("source", "outer", "inner"),
    [
        ("y[i] = abs(A[i,j])", abs(a).sum(1), abs(a.sum(1))),
        ("y[i] = 2 * (A[i,j] * x[j] + v[i])", 2 * (a @ x + 7 * x), 2 * (a @ x + x)),
    ],
)
def test_an_ambiguous_sum_is_refused_with_both_forms(source, outer, inner):
    with pytest.raises(rf.RarefyError, match="ambiguous") as caught:
        rf.kernel(source)
    for form, wanted in zip(str(caught.value).splitlines()[1:], (outer, inner), strict=True):
        same(compute(form), wanted)


@pytest.mark.parametrize("number", ["10**20", "2**63", "(1 << 70)", "(2**62 * 4 - 1)", "-(3**50)"])
def test_arithmetic_on_integer_literals_is_exact(number):
    same(compute(f"y[i] = x[i] * {number}"), x * eval(number))


@pytest.mark.parametrize(
    "source",
    [
        "y[i] = A[i,j] * x[j]",
        "C[i,j] = A[i,k] * D[k,j]",
        "C[i,j] = A[i,j] + D[i,j]",
        "y[i] = A[i,j]",
        "M[i,r] = T[i,j,k] * D[j,r] * D[k,r]",
    ],
)
def test_results_that_are_dense(source):
    assert type(compute(source)) is np.ndarray


@pytest.mark.parametrize(
    "source",
    [
        "C[i,j] = A[i,j] * D[i,j]",
        "C[i,j] = A[i,j] + B[i,j]",
        "C[i,j] = A[i,k] * B[k,j]",
        "y[i] = A[i,j] * v[j]",
        "C[i,j] = exp(A[i,j])",
        "C[i,j] = T[i,j,k] * x[k]",
        "C[i,j] = A[i+p, j+q] * f[p] * f[q]",
    ],
)
def test_results_that_are_sparse(source):
    assert not all(level.kind.full for level in compute(source).format.levels)


def test_the_format_does_not_depend_on_the_data():
    square = rf.kernel("C[i,j] = A[i,k] * A[k,j]")
    assert {square(A=tensor(np.full((7, 7), n))).format for n in (0, 1)} == {rf.Format("csr")}


def test_a_result_of_rank_zero_is_a_numpy_scalar():
    assert type(compute("s = A[i,j]")) is np.float64


def test_a_computed_zero_is_stored_unless_pruned():
    source = "C[i,j] = A[i,j] - A[i,j]"
    assert compute(source).nnz == np.count_nonzero(a)
    assert compute(source, prune=True).nnz == 0


def test_a_condition_on_indices_decides_the_pattern():
    lower = compute("C[i,j] = where(i >= j, A[i,j], 0)")
    assert entries(lower) == entries(tensor(np.tril(a)))


def test_a_kernel_is_called_again_with_other_shapes_formats_and_scalars():
    scaled = rf.kernel("y[i] = alpha * A[i,j]")
    for A, alpha in ((a, 2.0), (a[:3], 2.0), (a, -0.5)):
        for format in ("csr", "csc"):
            same(scaled(A=tensor(A, format), alpha=alpha), alpha * A.sum(1))
