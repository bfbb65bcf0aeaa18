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


@pytest.mark.parametrize("fill", [0, np.inf])
@pytest.mark.parametrize("shape", [(8,), (2, 4), (2, 2, 2)])
def test_what_pydata_saves(read_text, shape, fill):
    sparse = pytest.importorskip("sparse")
    dense = np.where(DENSE, DENSE, fill).reshape(shape)
    where = np.nonzero(dense != fill)
    # Given all their parts, these constructors compile nothing.
    arrays = [sparse.COO(where, dense[where], shape, False, True, fill_value=fill)]
    if axes := {2: (1,), 3: (0, 2)}.get(len(shape)):
        rows = scipy.sparse.csr_array(
            np.moveaxis(DENSE.reshape(shape), 1, -1 if axes[1:] else 0).reshape(4, 2)
        )
        arrays.append(
            sparse.GCXS((rows.data, rows.indices, rows.indptr), shape, axes, fill_value=fill)
        )
    for array in arrays:
        tensor = read_text(saved(sparse.save_npz, array), "a.npz")
        assert (tensor.fill_value, tensor.to_numpy().tolist()) == (fill, dense.tolist())


def test_pydata_before_it_saved_a_format(read_text):
    data = saved(np.savez, coords=[[0], [1]], data=[5], shape=(1, 2), fill_value=7)
    assert read_text(data, "a.npz").to_numpy().tolist() == [[7, 5]]


def test_key_picks_among_plain_arrays(read_text):
    assert read_text(saved(np.savez, x=DENSE), "a.npz").shape == (2, 4)
    assert read_text(saved(np.savez, x=DENSE, y=DENSE.T), "a.npz", key="y").shape == (4, 2)


def test_what_an_old_scipy_saves_of_other_ranks(read_text):
    parts = {"format": b"coo", "row": [0], "col": [1], "data": [5]}
    assert read_text(saved(np.savez, shape=[2], **parts), "a.npz").to_numpy().tolist() == [0, 5]
    with pytest.raises(RarefyError, match="an old SciPy saved only two coordinates"):
        read_text(saved(np.savez, shape=[2, 2, 2], **parts), "a.npz")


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
    "arrays.npz": saved(np.savez, x=DENSE, y=DENSE),
    "blocks.npz": csr(format="bsr", data=np.zeros((1, 0, 0))),
    "cut.npz": csr()[:-30],
    "array.npz": saved(np.save, DENSE),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_archive_is_refused_by_name(read_text, name):
    with pytest.raises(RarefyError, match=f"{name}: "):
        read_text(FAULTS[name], name)
