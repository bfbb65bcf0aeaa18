import pytest

from rarefy.cli.shapes import infer_shapes
from rarefy.compiler.notation.parser import parse


@pytest.mark.parametrize(
    ("source", "sizes", "expected"),
    [
        ("y[i] = A[i,j] * x[j] + b[i] * c", {}, {"x": (7,), "b": (5,), "c": ()}),
        ("Y[i,k] = A[i,j] * X[j,k] * w[k]", {"k": 2}, {"X": (7, 2), "w": (2,)}),
        ("O[i,j] = A[i+p,j+q] * F[p,q]", {"p": 2, "q": 3}, {"F": (2, 3)}),
        ("y[i] = A[i,j] * (x[j] + x[2*j+1])", {}, {"x": (14,)}),
        ("t[i] = A[i+1,j]; s = t[k] * x[k]", {}, {"x": (4,)}),
        ("t[i] = x[i] * 2; y[i] = A[i,j] * t[j] * x[j]", {}, {"x": (7,)}),
        ("A[i,j] += u[i] * v[j]", {}, {"u": (5,), "v": (7,)}),
        ("y[j] += A[i,j]", {}, {"y": (7,)}),
    ],
)
def test_a_made_up_operand_takes_its_shape_from_the_others(source, sizes, expected):
    assert infer_shapes(parse(source), list(expected), {"A": (5, 7)}, sizes) == expected
