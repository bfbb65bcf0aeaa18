"""`rf.dask.read` against `rf.read`, with parts so small that every file has several."""

import numpy as np
import pytest

import rarefy as rf

pytest.importorskip("dask.array")
from rarefy.dask import _parts, _text_parts

A = rf.random((20, 30), 0.2, "csr", rng=0)
BANNER = "%%MatrixMarket matrix coordinate real "


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(_parts, "ENTRIES", 25)
    monkeypatch.setattr(_text_parts, "BLOCK", 300)


def check(path, chunks):
    array, whole = rf.dask.read(path, chunks), rf.read(path)
    result = rf.asarray(array.compute(scheduler="sync"))
    assert (result.format, result.nnz, array.dtype) == (whole.format, whole.nnz, whole.dtype)
    np.testing.assert_array_equal(result.to_numpy(), whole.to_numpy())
    return array


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.mtx", "csr"), ("a.mtx.gz", "csr"), *(("a.h5", f) for f in ("csr", "csc", "coo", "dense"))],
)
def test_file_is_read_in_parts(tmp_path, name, format):
    if name.endswith(".h5"):
        pytest.importorskip("h5py")
    rf.write(tmp_path / name, A.asformat(format))
    array = check(tmp_path / name, ((7, 13), -1))
    assert sum(key[0].startswith("part-") for key in array.dask) >= 4


def test_symmetric_file_with_comments_and_other_line_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(_parts, "ENTRIES", 1)
    lines = [BANNER + "skew-symmetric", "% é" * 50, "4 4 3", "2 1 7", "% note", "4 1 2", "4 3 5"]
    (tmp_path / "a.mtx").write_bytes("\r\n".join(lines).encode())
    check(tmp_path / "a.mtx", (2, -1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("general\n4 4 3\n1 1 1\n2 2 2\n3 9 3\n", "a.mtx: line 5: the index '9'"),
        ("general\n4 4 3\n1 1 1\n2 2 2\n", "calls for 3 entries, but the file has 2"),
        ("symmetric\n4 4 2\n4 1 1\n1 4 2\n", r"both \(4, 1\) and \(1, 4\)"),
    ],
)
def test_damaged_file(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(_parts, "ENTRIES", 1)
    (tmp_path / "a.mtx").write_text(BANNER + text)
    with pytest.raises(rf.RarefyError, match=message):
        rf.dask.read(tmp_path / "a.mtx", 2).compute(scheduler="sync")


@pytest.mark.parametrize(("name", "message"), [("a.mtx", "no such file"), ("a.npz", "by parts")])
def test_refused_at_once(tmp_path, name, message):
    with pytest.raises(rf.RarefyError, match=message):
        rf.dask.read(tmp_path / name, 2)
