import json

import numpy as np
import pytest

from rarefy.base.errors import RarefyError
from rarefy.core.construct import asarray
from rarefy.formats.format import Format, bsr
from rarefy.io import read, write

h5py = pytest.importorskip("h5py")

ARRAYS = {"pointers_to_1": [0, 1, 2], "indices_1": [0, 0], "values": [4.0, 7.0]}
TYPES = {"pointers_to_1": "uint64", "indices_1": "uint8", "values": "float64"}
KEYS = {"version": "0.1", "format": "CSR", "shape": [2, 2], "number_of_stored_values": 2}


def levels(*kinds, key="level_desc"):
    below = {"rank": 1, "level": levels(*kinds[1:], key=key)} if kinds else {}
    return {key: kinds[0] if kinds else "element"} | below


def save(folder, keys=(), types=(), **arrays):
    """[[4, 0], [7, 0]] as another program would write it, with some parts changed."""
    with h5py.File(path := folder / "a.h5", "w") as file:
        descriptor = KEYS | {"data_types": TYPES | dict(types)} | dict(keys)
        file.attrs["binsparse"] = json.dumps({"binsparse": descriptor})
        file.update({name: data for name, data in (ARRAYS | arrays).items() if data is not None})
    return path


SKEW = {"structure": "skew_symmetric_lower"}
FINCH = {"level": levels("dense", "sparse", key="level_kind"), "transpose": [1, 0]}


@pytest.mark.parametrize(
    ("keys", "types", "arrays", "expected"),
    [
        ({}, {}, {}, [[4, 0], [7, 0]]),
        ({"format": "CSC"}, {}, {}, [[4, 7], [0, 0]]),
        ({"format": "custom", "tensor": FINCH}, {}, {}, [[4, 7], [0, 0]]),
        ({"format": "COO"}, {"indices_0": "int8"}, {"indices_0": [1, 0]}, [[7, 0], [4, 0]]),
        ({"structure": "symmetric_lower"}, {}, {}, [[4, 7], [7, 0]]),
        (SKEW, {}, {"values": [0, 7]}, [[0, -7], [7, 0]]),
        (SKEW, {"values": "uint8"}, {"values": [0, 200]}, [[0, -200], [200, 0]]),
        ({}, {"values": "iso[bint8]"}, {"values": [1]}, [[True, False], [True, False]]),
        ({}, {"values": "iso[complex[float32]]"}, {}, [[4 + 7j, 0], [4 + 7j, 0]]),
        ({"fill": True}, {"fill_value": "float64"}, {"fill_value": [9.0]}, [[4, 9], [7, 9]]),
    ],
)
def test_what_the_specification_allows(tmp_path, keys, types, arrays, expected):
    assert read(save(tmp_path, keys, types, **arrays)).to_numpy().tolist() == expected


def test_level_n_holds_the_dimension_that_transpose_lists_nth(tmp_path):
    custom = {"level": levels("dense", "dense", "dense"), "transpose": [2, 0, 1]}
    keys = {"format": "custom", "custom": custom, "shape": [2, 3, 4], "number_of_stored_values": 24}
    stored = np.arange(24.0).reshape(4, 2, 3)
    tensor = read(save(tmp_path, keys, values=stored.ravel()))
    assert np.array_equal(tensor.to_numpy(), np.einsum("kij->ijk", stored))


@pytest.mark.parametrize(
    ("keys", "types", "arrays", "message"),
    [
        ({"version": "2.0"}, {}, {}, "version 2.0 is not supported"),
        ({"format": "ELL"}, {}, {}, "unknown Binsparse format 'ELL'"),
        ({"shape": [2]}, {}, {}, "levels do not match the shape"),
        ({"shape": [2, -2]}, {}, {}, "a side must be an integer"),
        ({"shape": "2x2"}, {}, {}, "needs 'shape' as a list"),
        ({"structure": "banded"}, {}, {}, "unknown structure"),
        ({"number_of_stored_values": 2**50}, {}, {}, "says 1125899906842624 values, the indices 2"),
        ({}, {"values": "string"}, {}, "unknown type: string"),
        ({}, {"values": "int8"}, {"values": [0.5, 1]}, "declared int8 but holds float64"),
        ({}, {}, {"values": None}, "holds no array values"),
        ({}, {}, {"values": h5py.SoftLink("/indices_1")}, "holds no array values"),
        ({}, {}, {"values": [1.0]}, "needs 2 values"),
        ({}, {}, {"indices_1": [0, 5]}, "coordinate 5"),
        ({}, {}, {"pointers_to_1": [0, 2, 1]}, "fall"),
    ],
)
def test_a_malformed_file(tmp_path, keys, types, arrays, message):
    with pytest.raises(RarefyError, match=f"a.h5: .*{message}"):
        read(save(tmp_path, keys, types, **arrays))


def test_an_array_that_was_declared_and_never_written(tmp_path):
    with h5py.File(path := save(tmp_path, indices_1=None), "a") as file:
        file.create_dataset("indices_1", (2**40,), "u1", chunks=(1024,))
    with pytest.raises(RarefyError, match="more than the file holds"):
        read(path)


def test_other_files_named_h5(tmp_path, read_text):
    h5py.File(tmp_path / "plain.h5", "w").close()
    with pytest.raises(RarefyError, match="not Binsparse"):
        read(tmp_path / "plain.h5")
    with pytest.raises(RarefyError, match="not what its name says"):
        read_text("1 1 1\n", "text.h5")
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "absent.h5")


@pytest.mark.parametrize(
    ("format", "name", "kept"),
    [
        ("csc", "CSC", "csc"),
        ("dcsr", "DCSR", "dcsr"),
        ("coo", "COOR", "coo"),
        (("compressed", "dense"), "custom", ("compressed", "dense")),
        (bsr(2, 2), "CSR", "csr"),
    ],
)
def test_the_layout_and_the_fill_value_survive(tmp_path, format, name, kept):
    dense = np.array([[np.inf, 0, 2], [np.inf] * 3, [5, np.inf, np.inf]])
    write(path := tmp_path / "a.h5", asarray(dense, format, fill_value=np.inf))
    with h5py.File(path) as file:
        assert json.loads(file.attrs["binsparse"])["binsparse"]["format"] == name
    back = read(path)
    assert (back.format, back.fill_value) == (Format(kept), np.inf)
    assert np.array_equal(back.to_numpy(), dense)


@pytest.mark.parametrize("shape", [(), (4,), (2, 2), (1, 2, 2)])
def test_the_reference_reader_converts_what_is_written(tmp_path, shape):
    binsparse = pytest.importorskip("binsparse")
    from binsparse.conversions import to_numpy, to_sparse

    dense = np.resize([4.0, 0, 0, 7], shape)
    write(path := tmp_path / "a.h5", dense)
    assert np.array_equal(to_numpy(binsparse.load_binsparse(path)), dense)
    if dense.ndim > 1:
        write(path, asarray(dense, "coo"))
        assert np.array_equal(to_sparse(binsparse.load_binsparse(path)).todense(), dense)
    for name in ("b.h5", "b.npz"):
        binsparse.save_binsparse(binsparse.load_binsparse(path), tmp_path / name)
        assert np.array_equal(read(tmp_path / name).to_numpy(), dense)


def test_a_damaged_heap_on_which_hdf5_would_hang(tmp_path, read_text):
    data = save(tmp_path).read_bytes()
    first = data.index(b"GCOL") + 16
    with pytest.raises(RarefyError, match="heap of strings"):
        read_text(data[:first] + bytes(16) + data[first + 16 :], "b.h5")


def test_a_damaged_string_type_on_which_hdf5_would_crash(tmp_path, read_text):
    data = save(tmp_path).read_bytes().replace(b"\x19\1\1\0\x10", b"\x19\xff\1\0\x10")
    with pytest.raises(RarefyError, match="neither text nor numbers"):
        read_text(data, "b.h5")


def test_a_damaged_length_for_which_hdf5_would_fill_gigabytes(tmp_path, read_text):
    with h5py.File(path := save(tmp_path)) as file:
        length = len(file.attrs["binsparse"]).to_bytes(4, "little")
    data = path.read_bytes()
    heap = data.index(b"GCOL").to_bytes(8, "little")
    with pytest.raises(RarefyError, match="longer than the file"):
        read_text(data.replace(length + heap, b"\xff" * 4 + heap), "b.h5")
