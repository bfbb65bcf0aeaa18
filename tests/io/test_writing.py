import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from rarefy.base.errors import RarefyError
from rarefy.core.construct import asarray, from_buffers, from_coords
from rarefy.formats.format import Format
from rarefy.io import printing, read, write

SPARSE_TYPES = [".mtx", ".ttx.bz2", ".tns.gz", ".npz", ".h5"]
AWKWARD = {
    "float64": [0.1 + 0.2, 5e-324, -0.0, 1.7976931348623157e308, -np.inf, np.nan],
    "float32": [0.1, 1e-45, 3.4028235e38],
    "float16": [0.1, 65504],
    "complex128": [0.1 - 0.7j, complex(np.inf, -0.0)],
    "int64": [-(2**63), 2**63 - 1, 2**53 + 1, 0],
    "uint64": [2**64 - 1, 3],
    "bool": [True, False],
}


def named(folder, suffix):
    if suffix == ".h5":
        pytest.importorskip("h5py")
    return folder / f"a{suffix}"


def row(values):
    """A CSR matrix with these stored values, and an empty last row and column."""
    n = len(values)
    return from_buffers("csr", (2, n + 1), [[0, n, n], np.arange(n)], np.asarray(values))


@pytest.mark.parametrize("suffix", SPARSE_TYPES)
@pytest.mark.parametrize("dtype", AWKWARD)
def test_values_come_back_bit_for_bit(tmp_path, suffix, dtype):
    tensor = row(np.array(AWKWARD[dtype], dtype))
    write(path := named(tmp_path, suffix), tensor)
    back = read(path)
    assert back.shape == tensor.shape
    assert back.values.tobytes() == tensor.values.astype(back.dtype).tobytes()
    assert back.values.astype(dtype).tobytes() == tensor.values.tobytes()


@pytest.mark.parametrize("dtype", ["float64", "complex128", "int64", "uint64"])
def test_a_long_matrix_is_printed_as_exactly(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(printing, "MANY", 1)
    monkeypatch.setattr(printing, "_BLOCK", 2)
    tensor = row(np.array(AWKWARD[dtype], dtype))
    write(tmp_path / "a.mtx", tensor)
    assert read(tmp_path / "a.mtx").values.tobytes() == tensor.values.tobytes()


@pytest.mark.parametrize("suffix", SPARSE_TYPES)
@pytest.mark.parametrize("shape", [(4,), (2, 0), (3, 4), (2, 2**40, 3)])
@pytest.mark.parametrize("count", [0, 1])
def test_trailing_empty_slices_survive(tmp_path, suffix, shape, count):
    count *= all(shape)
    tensor = from_coords(np.ones((len(shape), count), int), np.full(count, 2.5), shape)
    write(path := named(tmp_path, suffix), tensor)
    back = read(path)
    assert back.shape == shape
    np.testing.assert_equal(back.to_coords(), tensor.to_coords())


@pytest.mark.parametrize("suffix", [*SPARSE_TYPES, ".npy"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (0, 2), (2, 3, 2)])
def test_dense_arrays(tmp_path, suffix, shape):
    array = np.arange(1.0, np.prod(shape) + 1).reshape(shape, order="F")
    path = named(tmp_path, suffix)
    if not shape and suffix in (".mtx", ".ttx.bz2", ".npz"):
        with pytest.raises(RarefyError, match="cannot hold a scalar"):
            write(path, array)
    else:
        write(path, array)
        np.testing.assert_array_equal(read(path).to_numpy(), array, strict=True)


def test_scipy_and_numpy_read_what_is_written(tmp_path):
    dense = np.array([[0, 0.1, 0], [-3, 0, 0]])
    for name, tensor, reader in [
        ("a.mtx.gz", scipy.sparse.csr_array(dense), lambda p: scipy.io.mmread(p).toarray()),
        ("a.npz", scipy.sparse.csc_array(dense), lambda p: scipy.sparse.load_npz(p).toarray()),
        ("a.mtx", dense, scipy.io.mmread),
        ("a.npy", dense, np.load),
    ]:
        write(tmp_path / name, tensor)
        assert np.array_equal(reader(tmp_path / name), dense)


@pytest.mark.parametrize("suffix", [".mtx", ".tns", ".npz"])
@pytest.mark.parametrize("fill", [np.inf, np.nan])
def test_a_format_that_cannot_hold_a_fill_value_says_so(tmp_path, suffix, fill):
    with pytest.raises(RarefyError, match=f"cannot hold the fill value {fill}"):
        write(tmp_path / f"a{suffix}", row([1.0]).with_fill_value(fill))
    assert not os.listdir(tmp_path)


def test_npy_does_not_densify(tmp_path):
    with pytest.raises(RarefyError, match="is dense and this tensor is sparse"):
        write(tmp_path / "a.npy", row([1.0]))


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(stream, *_):
        stream.write(b"1 1")
        raise OSError(28, "full")

    (path := tmp_path / "a.mtx").write_text("old")
    monkeypatch.setattr(printing, "print_entries", full_disk)
    with pytest.raises(OSError, match=r"a\.mtx: No space left") as caught:
        write(path, row([1.0]))
    assert isinstance(caught.value, RarefyError)
    assert (os.listdir(tmp_path), path.read_text()) == (["a.mtx"], "old")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX's links and modes")
def test_replacing_keeps_links_and_permissions(tmp_path):
    (real := tmp_path / "real.mtx").touch(0o600)
    (link := tmp_path / "link.mtx").symlink_to(real)
    write(link, row([4.0]))
    assert link.is_symlink()
    assert (real.stat().st_mode & 0o777, read(real).values.tolist()) == (0o600, [4])


@pytest.mark.parametrize(
    ("name", "built_in", "message"),
    [
        ("nowhere/a.mtx", FileNotFoundError, "no such file"),
        ("folder.mtx", OSError, "Permission denied" if os.name == "nt" else "Is a directory"),
        ("a.doc", ValueError, "unknown type.*; a name must end in .mtx"),
        ("a.npy.gz", ValueError, "unknown type"),
    ],
)
def test_a_bad_path(tmp_path, name, built_in, message):
    (tmp_path / "folder.mtx").mkdir()
    for action in (read, lambda path: write(path, np.eye(2))):
        with pytest.raises(built_in, match=f"{os.path.basename(name)}: {message}") as caught:
            action(tmp_path / name)
        assert isinstance(caught.value, RarefyError)


def test_swapped_arguments():
    with pytest.raises(TypeError, match="expected the path of a file, not Tensor"):
        write(asarray(np.eye(2)), "a.mtx")


MATRIX = [[0, 0.1, 0], [-3, 0, 0], [0, 0, 0]]
CUBE = [[[0, 2**53 + 1], [0, 0]], [[-3, 0], [0, 0]]]
# Release 0.1.0 wrote these. They must open for ever, so add to them and never write them again.
RELEASED = {
    "matrix.mtx": ("csr", MATRIX),
    "matrix.mtx.gz": ("csr", MATRIX),
    "matrix.npz": ("csc", MATRIX),
    "matrix.h5": ("csr", MATRIX),
    "dense.mtx": ("dense", MATRIX),
    "dense.npy": ("dense", MATRIX),
    "vector.mtx": ("csf", [0, 1 - 2j, 0]),
    "vector.tns": ("csf", [0, 1 - 2j, 0]),
    "cube.tns": ("csf", CUBE),
    "cube.ttx": ("csf", CUBE),
    "cube.h5": ("(i, j, k) -> (k: dense, i: compressed(nonunique), j: singleton)", CUBE),
    "distances.h5": ("dcsr", [[0, np.inf], [4, np.inf]]),
}


@pytest.mark.parametrize("name", RELEASED)
def test_files_of_an_earlier_release_open(name):
    if name.endswith(".h5"):
        pytest.importorskip("h5py")
    tensor = read(Path(__file__).parent / "released" / name)
    assert (tensor.format, tensor.to_numpy().tolist()) == (
        Format(RELEASED[name][0]),
        RELEASED[name][1],
    )
