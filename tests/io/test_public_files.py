"""Other projects' test files, against a reading that is independent of rarefy and SciPy."""

import csv

import pytest

from rarefy.base.errors import RarefyError
from rarefy.io import read


def test_each_file_is_read_correctly_or_refused(shared_data):
    pytest.importorskip("h5py")
    with (shared_data / "formats/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        path = shared_data / "formats" / row["file"]
        if row["validity"] in ("invalid", "overflow"):
            with pytest.raises(RarefyError, match=rf"{path.name}: line \d+: "):
                read(path)
            continue
        tensor = read(path)
        assert "x".join(map(str, tensor.shape)) == row["shape"], path
        assert tensor.values.sum() == pytest.approx(complex(row["sum"]), rel=1e-9), path
        assert "duplicate" in row["note"] or tensor.nnz == int(row["entries"]), path
