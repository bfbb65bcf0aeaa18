"""A `dtype` may round a file's floats, and change nothing else."""

import numpy as np
import pytest

import rarefy as rf
from rarefy.io import body


def mtx(field, *entries, symmetry="general"):
    lines = [f"%%MatrixMarket matrix coordinate {field} {symmetry}", f"2 2 {len(entries)}"]
    return "\n".join([*lines, *entries])


@pytest.mark.parametrize("many", [1, 100], ids=["scipy", "numpy"])
@pytest.mark.parametrize(
    ("field", "value", "dtype"),
    [
        ("integer", "70000", "int16"),
        ("integer", "70000", "float16"),
        ("integer", "-1", "uint64"),
        ("integer", "9" * 23, None),
        ("integer", str(2**63), None),
        ("unsigned-integer", "-1", None),
        ("unsigned-integer", "1" + "0" * 22, None),
        ("unsigned-integer", str(2**63), "int64"),
        ("real", "2.5", "int32"),
        ("real", "nan", "int32"),
        ("real", "256.0", "uint8"),
        ("real", str(2**63), "int64"),
        ("real", "1e39", "float32"),
        ("complex", "3 4", "float64"),
        ("complex", "0 1e39", "complex64"),
    ],
)
def test_a_value_that_does_not_fit_gets_its_line(read_text, monkeypatch, many, field, value, dtype):
    monkeypatch.setattr(body, "MANY", many)
    text = mtx(field, "1 1 1" + " 0" * (field == "complex"), f"2 2 {value}")
    with pytest.raises(rf.RarefyError, match=f"a.mtx: line 4: .*'{value}'"):
        read_text(text, dtype=dtype)


@pytest.mark.parametrize(
    ("field", "text", "dtype", "value"),
    [
        ("integer", "-32768", "int16", -32768),
        ("float", "255.0", "uint8", 255),
        ("real", str(2**53 + 1), "int64", 2**53 + 1),
        ("real", "0.1", "float32", np.float32(0.1)),
        ("real", "-inf", "float32", -np.inf),
        ("real", "2.5", "bool", True),
        ("complex", "3 0", "float64", 3),
    ],
)
def test_a_value_that_fits(read_text, field, text, dtype, value):
    values = read_text(mtx(field, f"1 2 {text}"), dtype=dtype).values
    np.testing.assert_array_equal(values, np.array([value], dtype), strict=True)


@pytest.mark.parametrize(
    ("field", "value", "dtype", "format"),
    [
        ("integer", 30000, "int16", None),
        ("integer", -30000, "int16", "dense"),
        ("integer", 2**62, None, None),
        ("real", 3e38, "float32", None),
    ],
)
def test_duplicates_whose_sum_does_not_fit(read_text, field, value, dtype, format):
    with pytest.raises(rf.RarefyError, match=r"the sum .* element \[1, 0\] does not fit"):
        read_text(mtx(field, f"2 1 {value}", f"2 1 {value}"), dtype=dtype, format=format)
    cancelling = mtx(field, f"2 1 {value}", f"2 1 {-value}")
    assert not read_text(cancelling, dtype=dtype, format=format).values.any()


@pytest.mark.parametrize(("value", "dtype"), [(7, "uint8"), (-128, "int8")])
def test_a_mirror_image_that_does_not_fit(read_text, value, dtype):
    with pytest.raises(rf.RarefyError, match=rf"{-value} of element \[0, 1\] does not fit"):
        read_text(mtx("integer", f"2 1 {value}", symmetry="skew-symmetric"), dtype=dtype)


def test_a_fill_value_that_does_not_fit(tmp_path):
    pytest.importorskip("h5py")
    rf.write(tmp_path / "a.h5", rf.asarray(np.eye(2), "csr").with_fill_value(np.inf))
    with pytest.raises(rf.RarefyError, match="the fill value inf does not fit in int32"):
        rf.read(tmp_path / "a.h5", dtype="int32")
