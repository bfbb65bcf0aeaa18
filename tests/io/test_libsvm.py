import numpy as np
import pytest

import rarefy as rf
from rarefy.io import libsvm

DENSE = np.array([[0, 1.5, 0], [0, 0, 0], [-3, 0, 0.1]])


@pytest.mark.parametrize(
    "options",
    [{}, {"zero_based": False}, {"query_id": [1, 1, 2]}, {"comment": "note"}],
    ids=str,
)
def test_what_scikit_learn_writes(tmp_path, monkeypatch, options):
    monkeypatch.setattr(libsvm, "BLOCK", 10)
    dump = pytest.importorskip("sklearn.datasets").dump_svmlight_file
    dump(DENSE, [1, -1, 2.5], path := str(tmp_path / "a.svm"), **options)
    np.testing.assert_array_equal(rf.read(path).to_numpy(), DENSE, strict=True)
    assert rf.read(path, key="y").to_numpy().tolist() == [1, -1, 2.5]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("+1 2:5\n", [[0, 5]]),
        ("# Column indices are zero-based\n1 2:5\n", [[0, 0, 5]]),
        ("1,4 2:5\t1:7 # 3:9\r\n\r\n 1:2", [[7, 5], [2, 0]]),
        ("1\n", [[]]),
        pytest.param("1 " + "1:1 " * 300_000, [[300_000]], id="a row of over a megabyte"),
    ],
)
def test_rows(read_text, content, expected):
    assert read_text(content, "a.t", type="libsvm").to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2", "expected index:value, found '2'"),
        ("1 2:", "expected index:value, found '2:'"),
        ("1 : 1:1", "expected index:value, found ':'"),
        ("1 2:3:4", "expected index:value"),
        ("1 2:x", "'x' is not a number"),
        ("1 -2:1", "the index '-2' is outside"),
        ("cat 2:1", "'cat' is not a number"),
    ],
)
def test_a_malformed_row(read_text, row, message):
    with pytest.raises(rf.RarefyError, match=f"a.libsvm: line 3: {message}"):
        read_text(f"1 1:1 2:2\n\n{row}\n", "a.libsvm")
