"""What holds for every type: streams, `type`, wrong names, narrow dtypes and damage."""

import bz2
import gzip
import io
import lzma
import os

import numpy as np
import pytest

import rarefy as rf

pytest.importorskip("h5py")

from fuzzing import files

SAMPLES = files.samples()
MTX = SAMPLES["a.mtx"]


class Pipe:
    def __init__(self, data):
        self.read = io.BytesIO(data).read


@pytest.mark.parametrize("name", SAMPLES)
def test_a_path_and_an_open_file_give_the_same(tmp_path, name):
    data, kind = SAMPLES[name], name.partition(".")[2]
    (path := tmp_path / name).write_bytes(data)
    (plain := tmp_path / "download").write_bytes(data)
    (later := io.BytesIO(b"skip" + data)).seek(4)
    with path.open("rb") as stream:
        tensors = [rf.read(path), rf.read(stream)]
        assert not stream.closed
    tensors += [rf.read(source, type=kind) for source in (plain, later, Pipe(data))]
    for tensor in tensors:
        np.testing.assert_array_equal(tensor.to_numpy(), files.DENSE, strict=True)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_stream_may_or_may_not_be_decompressed_already(tmp_path, suffix, module):
    rf.write(path := tmp_path / f"a.mtx.{suffix}", files.DENSE)
    for opener in (open, module.open):
        with opener(path, "rb") as stream:
            assert np.array_equal(rf.read(stream).to_numpy(), files.DENSE)


def test_the_released_name_of_the_first_argument(tmp_path):
    (tmp_path / "a.mtx").write_bytes(MTX)
    assert rf.read(path=tmp_path / "a.mtx", format="csc").nnz == 4


def test_a_stream_that_cannot_be_read(tmp_path):
    with pytest.raises(rf.RarefyError, match=r'<stream>: unknown type.*type="edges"'):
        rf.read(io.BytesIO(b"0 1\n"))
    with pytest.raises(TypeError, match='binary mode, "rb"'):
        rf.read(io.StringIO("0 1\n"), type="edges")
    with open(tmp_path / "a.mtx", "wb") as stream:
        with pytest.raises(ValueError, match=r"a\.mtx: the file is not open for reading"):
            rf.read(stream)


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("a.mtx", gzip.compress(MTX), {}, 'gzip data, not what its name says.*type="mtx.gz"'),
        ("a.edges", MTX, {}, 'Matrix Market, not what its name says.*type="mtx"'),
        ("a.mtx.gz", SAMPLES["a.tar.gz"], {}, "a tar archive"),
        ("a.npy", SAMPLES["csr.npz"], {}, "a zip archive"),
        ("a.txt", b"0 1\n", {}, 'a.txt: unknown type.*type="edges"'),
        ("a.mtx", MTX, {"type": "graph"}, "unknown type 'graph'; expected one of mtx"),
        ("a.mtx", MTX, {"key": "A"}, "holds one array, so it takes no key"),
        ("a.mat", SAMPLES["7.mat"], {"key": 0}, "a key is a string"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_name_or_an_option_that_does_not_fit(read_text, name, data, options, message):
    with pytest.raises(rf.RarefyError, match=message):
        read_text(data, name, **options)


@pytest.mark.parametrize("name", SAMPLES)
def test_no_type_narrows_in_silence(read_text, name):
    for dtype in ("int16", "uint8"):
        with pytest.raises(rf.RarefyError, match=rf"{name}: .*(1\.5|-3)"):
            read_text(SAMPLES[name], name, dtype=dtype)
    narrow = read_text(SAMPLES[name], name, dtype="float32").to_numpy()
    np.testing.assert_array_equal(narrow, files.DENSE.astype("float32"), strict=True)


def test_a_tar_archive(read_text, tmp_path):
    other = files.written("mtx", np.ones((3, 1)))
    members = {"a/._a.mtx": b"\0", "a/a_b.mtx": other, "a/notes.txt": b"", "a/a.mtx": MTX}
    assert read_text(files.tarred(members), "a.tgz").shape == (3, 3)
    for key in ("a_b", "a_b.mtx", "a/a_b.mtx"):
        assert read_text(files.tarred(members), "a.tgz", key=key).shape == (3, 1)
    cells = {"../hg19/genes.tsv": b"a\tb\n", "../hg19/matrix.mtx.gz": gzip.compress(MTX)}
    assert read_text(files.tarred(cells, "w"), "a.tar").shape == (3, 3)
    assert sorted(os.listdir(tmp_path)) == ["a.tar", "a.tgz"]


def test_a_tar_archive_that_is_ambiguous_or_damaged(read_text):
    with pytest.raises(rf.RarefyError, match=r"several arrays, 'x\.mtx', 'y\.mtx'"):
        read_text(files.tarred({"x.mtx": MTX, "y.mtx": MTX}), "a.tar.gz")
    with pytest.raises(rf.RarefyError, match=r"a\.tar\.gz: a/a\.mtx: line 3: "):
        read_text(files.tarred({"a/a.mtx": MTX.replace(b"1.5", b"x")}), "a.tar.gz")
    data = files.tarred({"a/a.mtx": MTX, "a/rest.txt": bytes(10**5)})
    with pytest.raises(rf.RarefyError, match="CRC check failed"):
        read_text(data[:-8] + bytes(8), "a.tar.gz")


def test_damaged_files_raise_only_rarefy_errors(tmp_path):
    """`tools/fuzz_files.py` runs this for longer, and HDF5 too, in a process of its own."""
    samples = {name: data for name, data in SAMPLES.items() if b"\x89HDF" not in data}
    outcomes = set()
    for seed in range(200):
        name, data, _ = files.case(samples, seed)
        (path := tmp_path / name).write_bytes(data)
        outcomes.add(files.is_read(path, None))
    assert outcomes == {False, True}
