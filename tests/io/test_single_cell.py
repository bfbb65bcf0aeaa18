"""AnnData's `.h5ad` and 10x Genomics' `.h5`."""

import numpy as np
import pytest
import scipy.sparse

import rarefy as rf

h5py = pytest.importorskip("h5py")

from fuzzing.files import hdf5, parts  # noqa: E402

COUNTS = np.array([[0, 2, 0], [5, 0, 1]], "float32")
CSC = scipy.sparse.csc_array(COUNTS.astype("int32"))


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
def test_what_anndata_writes(tmp_path, layout):
    anndata = pytest.importorskip("anndata")
    X = COUNTS if layout == "dense" else scipy.sparse.coo_matrix(COUNTS).asformat(layout)
    cells = anndata.AnnData(X * 2, layers={"counts": X}, obsp={"near": X @ X.T})
    cells.raw = anndata.AnnData(X * 3)
    cells.write_h5ad(path := tmp_path / "a.h5ad", compression="gzip")
    for key, expected in [
        (None, COUNTS * 2),
        ("layers/counts", COUNTS),
        ("raw/X", COUNTS * 3),
        ("obsp/near", COUNTS @ COUNTS.T),
    ]:
        tensor = rf.read(path, key=key)
        assert tensor.format == rf.Format(layout)
        np.testing.assert_array_equal(tensor.to_numpy(), expected, strict=True)
    anndata.AnnData(layers={"counts": X}).write_h5ad(path)
    with pytest.raises(rf.RarefyError, match="has no X; give a key among 'layers/counts'"):
        rf.read(path)


def genome(name):
    return parts(name, CSC) | {f"{name}/shape": CSC.shape, f"{name}/barcodes": [b"A", b"C", b"G"]}


def test_cell_ranger_2_and_3(read_text):
    for nodes in (genome("GRCh38"), genome("matrix") | {"matrix/features/id": [1, 2]}):
        np.testing.assert_array_equal(read_text(hdf5(nodes), "a.h5").to_numpy(), CSC.toarray())
    both = hdf5(genome("hg19") | genome("mm10"))
    with pytest.raises(rf.RarefyError, match="several arrays, 'hg19', 'mm10'"):
        read_text(both, "a.h5")
    assert read_text(both, "a.h5", key="mm10").nnz == 3


def test_a_square_matrix_must_state_its_layout(read_text):
    nodes = {"A/data": [7], "A/indices": [1], "A/indptr": [0, 1, 1], "A/shape": [2, 2]}
    with pytest.raises(rf.RarefyError, match="whether it is CSR or CSC; give it the attribute"):
        read_text(hdf5(nodes), "a.h5")
    assert read_text(hdf5(nodes, {"A": {"encoding-type": "csr_matrix"}}), "a.h5")[0, 1] == 7
    assert read_text(hdf5(nodes | {"A/barcodes": [b"A", b"C"]}), "a.h5")[1, 0] == 7


def test_unsorted_rows_are_sorted(read_text):
    nodes = {"X/data": [1, 2], "X/indices": [1, 0], "X/indptr": [0, 2]}
    old_style = {"X": {"h5sparse_format": "csr", "h5sparse_shape": [1, 2]}}
    assert read_text(hdf5(nodes, old_style), "a.h5ad").values.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"matrix/indices": [1, 0, 7]}, "coordinate 7"),
        ({"matrix/shape": [2]}, "/matrix does not state its shape"),
        ({"matrix/data": [b"a", b"b", b"c"]}, "array data does not hold numbers"),
        ({"matrix/data": h5py.SoftLink("/matrix/indices")}, "the file holds no array data"),
    ],
)
def test_a_damaged_file(read_text, changes, message):
    with pytest.raises(rf.RarefyError, match=f"a.h5: {message}"):
        read_text(hdf5(genome("matrix") | changes), "a.h5")
