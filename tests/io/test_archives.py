import io

import numpy as np
import pytest
import scipy.sparse

from rarefy.base.errors import RarefyError
from rarefy.formats.format import Format

DENSE = np.array([[0, 1.5, 0, 0], [-3, 0, 0, 4]])


def saved(save, *args, **kwargs):
    save(stream := io.BytesIO(), *args, **kwargs)
    return stream.getvalue()


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_each_layout_that_scipy_saves(read_text, layout):
    matrix = scipy.sparse.coo_matrix(DENSE).asformat(layout)
    tensor = read_text(saved(scipy.sparse.save_npz, matrix), "a.npz")
    assert np.array_equal(tensor.to_numpy(), DENSE)
    assert layout in ("bsr", "dia") or tensor.format == Format(layout)


def test_npy_in_either_byte_order(read_text):
    assert np.array_equal(read_text(saved(np.save, DENSE.astype(">f8")), "a.npy").to_numpy(), DENSE)
    assert read_text(saved(np.save, DENSE), "a.npy", format="csr").nnz == 3


def csr(**changes):
    parts = {"format": "csr", "shape": [1, 2], "data": [1.0], "indices": [0], "indptr": [0, 1]}
    return saved(np.savez, **parts | changes)


HUGE = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
FAULTS = {
    "objects.npy": saved(np.save, np.array([{}], object)),
    "strings.npy": saved(np.save, np.array(["a"])),
    "cut.npy": saved(np.save, DENSE)[:-8],
    "claim.npy": saved(np.lib.format.write_array_header_1_0, HUGE),
    "text.npy": b"1 2 3",
    "empty.npy": b"",
    "objects.npz": csr(data=np.array([{}], object)),
    "column.npz": csr(indices=[5]),
    "positions.npz": csr(indptr=[0, 9]),
    "layout.npz": csr(format="xyz"),
    "arrays.npz": saved(np.savez, x=DENSE),
    "cut.npz": csr()[:-30],
    "array.npz": saved(np.save, DENSE),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_archive_is_refused_by_name(read_text, name):
    with pytest.raises(RarefyError, match=f"{name}: "):
        read_text(FAULTS[name], name)
