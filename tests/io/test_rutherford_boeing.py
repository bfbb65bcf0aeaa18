import numpy as np
import pytest
import scipy.io
import scipy.sparse

import rarefy as rf
from rarefy.io import rutherford_boeing


def file(kind, format, *rest, counts="3 1 1 1"):
    """Entries at (0, 0) and (1, 0) of a 2 x 2 matrix. Their indices run together."""
    header = ["title", counts, f"{kind} 2 2 2 0", f"(3I1)     (2I1)     {format}"]
    return "\n".join([*header, *["F 1 0"] * (len(counts.split()) == 5), "133", "12", *rest])


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32"])
def test_what_scipy_writes(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(rutherford_boeing, "_BLOCK", 2)
    rng = np.random.default_rng(0)
    dense = (rng.normal(0, 100, (30, 20)) * (rng.random((30, 20)) < 0.2)).astype(dtype)
    scipy.io.hb_write(tmp_path / "a.hb", scipy.sparse.csc_array(dense))
    digits = 1e-7 * (dtype == "float32")  # of which SciPy prints eight
    np.testing.assert_allclose(rf.read(tmp_path / "a.hb").to_numpy(), dense, digits)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (file("rua", "(2F4.1)", "-4.0-7.5"), [[-4.0, 0], [-7.5, 0]]),
        (file("RSA", "(1P,2D8.1)", " 4.0D+00 1.0-100"), [[4, 1e-100], [1e-100, 0]]),
        (file("rra", "(1P1E8.1)", " 4.0E 01", "-7.0E-01"), [[40, 0], [-0.7, 0]]),
        (file("iza", "(2I3)", "  0  7"), [[0, -7], [7, 0]]),
        (file("cha", "(3F3.0)", " 4. 0. 1.", " 2."), [[4, 1 - 2j], [1 + 2j, 0]]),
        (file("psa", ""), [[1.0, 1], [1, 0]]),
        (file("rua", "(2F3.0)", "  4  7", " 9. 9.", counts="4 1 1 1 1"), [[4.0, 0], [7, 0]]),
    ],
)
def test_each_kind_and_fortran_format(read_text, content, expected):
    np.testing.assert_array_equal(read_text(content, "a.rb").to_numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n", "the file ends within its header"),
        (file("rse", "(2F4.1)"), "line 3: the matrix is a list of finite elements"),
        (file("xyz", "(2F4.1)"), "line 3: expected a kind such as 'rua'"),
        (file("rua", "(2A4)"), "line 4: expected 3 Fortran formats"),
        (file("rua", "(2F4.1)"), "the file ends before all the entries"),
        (file("rua", "(2F4.1)", " 4.0"), r"line 7: expected 2 numbers as \(2F4.1\)"),
        (file("rua", "(2F4.1)", " 4.0 7,5"), "line 7: '7,5' is not a number"),
        (file("rua", "(2F4.1)", " 4.0  75"), "line 7: '75' .* 7.5 to Fortran and 75 to other"),
        (file("pua", "").replace("133", "313"), "the column pointers do not rise from 1 to 3"),
        (file("pua", "").replace("\n12", "\n13"), "line 6: the index '3' is outside 1 to 2"),
    ],
)
def test_a_malformed_or_ambiguous_file(read_text, content, message):
    with pytest.raises(rf.RarefyError, match=f"a.rua: {message}"):
        read_text(content, "a.rua")
