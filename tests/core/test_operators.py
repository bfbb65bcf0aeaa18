"""Every operator and element type against NumPy, on the values at the edges."""

import itertools

import numpy as np
import pytest

import rarefy as rf
from core.support import same, tensor
from rarefy.base import dtypes
from rarefy.compiler.algebra.operators import ALIASES, OPERATORS

FUNCTIONS = {
    name: op.ufunc.nin for name, op in OPERATORS.items() if op.public and hasattr(np, name)
}
FUNCTIONS |= {"round": 1, "angle": 1}


def element(name):
    return np.dtype(pytest.importorskip("ml_dtypes").bfloat16 if name == "bfloat16" else name)


def edges(dtype):
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 7, info.bits - 1, info.bits, info.max, info.min]
        return np.array(values + [-1, -7] * (dtype.kind == "i"), dtype)
    if dtype.kind == "c":
        return np.array([0, 1, -1, 1j, 0.5 - 2.5j, -3 + 0.25j, 1e-3j, complex(np.nan, 1)], dtype)
    values = [0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-3, 6e4, np.inf, -np.inf, np.nan]
    return np.array([False, True] if dtype.kind == "b" else values).astype(dtype)


def answers(x, y):
    """NumPy's answer for each call that it defines on these types."""
    for name, arity in FUNCTIONS.items():
        call, args = f"{name}({', '.join(['x[i]', 'y[i]'][:arity])})", (x, y)[:arity]
        if name == "power" and x.dtype.kind == "i":  # NumPy refuses negative exponents
            call, args = "power(x[i], y[i] & 63)", (x, y & 63)
        elif name == "reciprocal" and x.dtype.kind in "biu":  # NumPy's 1 / 0 depends on the CPU
            call, args = "reciprocal(x[i] | True)", (x | True,)
        elif name == "ldexp" and x.dtype.kind == "f":
            call, args = "ldexp(x[i], int32(i) - 70)", (x, np.arange(len(x), dtype="i4") - 70)
        try:
            with np.errstate(all="ignore"):
                yield call, getattr(np, name)(*args)
        except TypeError:
            pass


def batches(by_type, size=12):
    for dtype, calls in by_type.items():
        for start in range(0, len(calls), size):
            yield dtype, dict(list(calls.items())[start : start + size])


def choice(calls, first=0):
    """An expression that is call number k."""
    if not (half := len(calls) // 2):
        return calls[0]
    low, high = choice(calls[:half], first), choice(calls[half:], first + half)
    return f"where(row[k] < {first + half}, {low}, {high})"


@pytest.mark.parametrize(
    "name",
    ["bool", "int8", "int64", "uint16", "uint64", "float16", "float32", "float64", "complex128"],
)
def test_every_function(name):
    x, y = map(np.array, zip(*itertools.product(edges(element(name)), repeat=2), strict=True))
    by_type = {}
    for call, wanted in answers(x, y):
        by_type.setdefault(wanted.dtype, {})[call] = wanted
    for dtype, group in batches(by_type):
        # One kernel for several calls of one type: row k of its result is call k.
        body = choice(list(group))
        given = {"x": x, "y": y, "row": np.arange(len(group))}
        operands = {name: array for name, array in given.items() if f"{name}[" in body}
        rows = rf.compute(f"R[k,i] = {body}", sizes={"k": len(group)}, order="ki", **operands)
        assert rows.dtype == dtype
        for row, (call, wanted) in zip(rows, group.items(), strict=True):
            if dtype.kind in "fc":
                error = 16 * np.finfo(dtype).eps
                np.testing.assert_allclose(row, wanted, error, error, err_msg=call)
            else:
                np.testing.assert_array_equal(row, wanted, call)


def test_aliases_name_the_same_ufunc():
    assert all(getattr(np, alias).nin == FUNCTIONS[name] for alias, name in ALIASES.items())
    same(rf.compute("y[i] = pow(abs(x[i]), mod(x[i], 3))", x=np.array([-4, 5])), [16, 25])


def test_symbols_have_pythons_meaning_and_precedence():
    x, y = np.arange(-6, 7), np.arange(13) % 4
    text = "(-X + ~Y * 3 - X // Y % 5 << 2 >> Y | X & 6 ^ Y**2) + (X < Y) - 2 * (X >= Y) * (X != 3)"
    source = "r[i] = " + text.replace("X", "x[i]").replace("Y", "y[i]")
    with np.errstate(divide="ignore"):
        same(rf.compute(source, x=tensor(x, "csf", int), y=y), eval(text, {"X": x, "Y": y}))


@pytest.mark.parametrize("name", dtypes.NAMES)
def test_a_product_in_each_type(name):
    a, x = np.array([[0, 100, 3], [0, 0, 0], [2, 0, 1]]), np.array([1, 2, 4])
    a, x = a.astype(element(name)), x.astype(element(name))
    y = rf.compute("y[i] = A[i,j] * x[j]", A=rf.asarray(a, "csr"), x=x)
    assert y.dtype == a.dtype
    assert y.tolist() == np.array([212, 0, 6]).astype(a.dtype).tolist()


@pytest.mark.parametrize(
    ("one", "other"),
    [("i1", "u1"), ("u8", "i8"), ("f2", "i2"), ("f4", "i4"), ("c8", "f8"), ("?", "f2")],
)
def test_promotion(one, other):
    x, y = np.array([0, 1, 100], one), np.array([3, 0, 100], other)
    total = rf.compute("r[i] = x[i] + y[i]", x=x, y=y)
    assert total.dtype == (x + y).dtype
    same(total, x + y)


@pytest.mark.parametrize("scalar", [2, 2.5, 1j, True, np.float64(2), np.int8(2), 2**70], ids=repr)
def test_python_scalars_are_weak(scalar):
    x = np.array([0, 1, 2], "float32")
    y = rf.compute("y[i] = c * x[i]", x=x, c=scalar)
    assert y.dtype == (scalar * x).dtype
    same(y, scalar * x)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_halves_accumulate_in_float32(name):
    total = rf.compute(
        "s = x[i]", x=rf.asarray(np.ones(8192, element(name)), "csf"), vector_width=1
    )
    assert (total.dtype, float(total)) == (element(name), 8192)


def test_casts_and_the_dtype_option():
    x = np.array([-1.75, 0, 300.5])
    same(rf.compute("y[i] = uint8(int32(x[i]))", x=x), [255, 0, 44])
    y = rf.compute("y[i] = clip(x[i], -1, 2)", x=x, dtype="int16")
    assert (y.dtype, y.tolist()) == (np.int16, [-1, 0, 2])


@pytest.mark.parametrize("name", ["erf", "sigmoid", "relu", "rsqrt"])
def test_pytorchs_functions(name):
    torch = pytest.importorskip("torch")
    for dtype, tolerance in [("float16", 1e-3), ("float32", 1e-6), ("float64", 1e-14)]:
        x = np.append(edges(np.dtype(dtype)), np.array([-15, -800, 30], dtype))
        wanted = getattr(torch, name)(torch.from_numpy(x).double()).numpy().astype(dtype)
        result = rf.compute(f"y[i] = {name}(x[i])", x=x)
        assert result.dtype == dtype
        np.testing.assert_allclose(result, wanted, rtol=tolerance)
    sparse = rf.compute(f"B[i,j] = {name}(A[i,j])", A=tensor([[0, 4]]))
    assert (sparse.nnz, sparse.fill_value) == (1, getattr(torch, name)(torch.zeros(())).item())


@pytest.mark.parametrize("name", ["bool", "int8", "float16", "complex64"])
def test_mean(name):
    rows = np.array([[100, 0, 100, 100], [0, 0, 0, 0]]).astype(name)
    result = rf.compute("m[i] = mean(A[i,j], j)", A=rf.asarray(rows, "csr"))
    assert result.dtype == rows.mean(1).dtype
    same(result, rows.mean(1))
    assert np.isnan(rf.compute("m[i] = mean(A[i,j], j)", A=rf.asarray(rows[:, :0], "csr"))).all()


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_the_sign_of_a_complex_infinity(dtype):
    parts = [0, -2, np.inf, -np.inf, np.nan]
    z = np.array([complex(re, im) for re in parts for im in parts], dtype)
    with np.errstate(invalid="ignore"):
        wanted = np.sign(z)
    np.testing.assert_allclose(rf.compute("y[i] = sign(z[i])", z=z), wanted, rtol=1e-6)
