"""A small file of each type, and ways to damage it. Reading may then raise only a RarefyError."""

import gzip
import io
import random
import re
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import scipy.io
import scipy.sparse

import rarefy as rf

DENSE = np.array([[0, 1.5, 0], [-3, 0, 0], [0, 4, 8]])
WORDS = [b"0", b"-1", b"1e400", b"9" * 23, b"2147483648", b"nan", b"1,5", b'"', b":", b"", b"\n"]


def saved(save, *args, **kwargs):
    save(stream := io.BytesIO(), *args, **kwargs)
    return stream.getvalue()


def written(suffix, tensor):
    with tempfile.TemporaryDirectory() as folder:
        rf.write(path := Path(folder, f"a.{suffix}"), tensor)
        return path.read_bytes()


def tarred(members, mode="w:gz"):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode=mode) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return stream.getvalue()


def hdf5(nodes, attributes=(), **options):
    with h5py.File(stream := io.BytesIO(), "w", **options) as file:
        file.update(nodes)
        for name, attrs in dict(attributes).items():
            file[name].attrs.update(attrs)
    return stream.getvalue()


def parts(group, matrix):
    return {f"{group}/{name}": getattr(matrix, name) for name in ("data", "indices", "indptr")}


def matlab_7_3(nodes, attributes):
    header = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"
    return header + hdf5(nodes, attributes, userblock_size=512)[len(header) :]


def samples():
    """Each holds `DENSE`."""
    csr, csc = scipy.sparse.csr_array(DENSE), scipy.sparse.csc_array(DENSE)
    problem = {"Problem": {"name": "a", "A": csc, "b": np.ones(3), "aux": {"z": 1j}}}
    columns = {"A/jc": csc.indptr, "A/ir": csc.indices, "A/data": csc.data}
    scipy.io.hb_write(fortran := io.StringIO(), csc)
    mtx = written("mtx", csr)
    return {
        "a.mtx": mtx,
        "a.mtx.gz": gzip.compress(mtx, mtime=0),
        "dense.mtx": written("mtx", DENSE),
        "a.tns": written("tns", csr),
        "toolbox.tns": b"sptensor\n2\n3 3\n4\n1 2 1.5\n2 1 -3\n3 2 4\n3 3 8\n",
        "a.edges": b"# four edges\n0 1 1.5\n1 0 -3\n2 1 4\n2 2 8\n",
        "a.csv": b'"",source,target,weight\n0,0,1,1.5\n1,1,0,-3\n2,2,1,4\n3,2,2,"8"\n',
        "a.libsvm": b"1 2:1.5\n-1 qid:3 1:-3\n1 2:4 3:8 # last\n",
        "a.rb": fortran.getvalue().encode(),
        "a.npy": saved(np.save, DENSE),
        **{
            f"{layout}.npz": saved(scipy.sparse.save_npz, csr.asformat(layout))
            for layout in ("csr", "coo", "bsr", "dia")
        },
        "a.h5": written("h5", csr),
        "10x.h5": hdf5(parts("matrix", csc) | {"matrix/shape": [3, 3]}),
        "a.h5ad": hdf5(parts("X", csr), {"X": {"encoding-type": "csr_matrix", "shape": [3, 3]}}),
        "4.mat": saved(scipy.io.savemat, {"A": csc}, format="4"),
        "6.mat": saved(scipy.io.savemat, problem),
        "7.mat": saved(scipy.io.savemat, problem, do_compression=True),
        "73.mat": matlab_7_3(columns, {"A": {"MATLAB_class": "double", "MATLAB_sparse": 3}}),
        "a.tar.gz": tarred({"a/a_b.mtx": mtx, "a/a.mtx": mtx}),
    }


def mutated(name, data, rng):
    """A checksum would catch most damage, so half of it is done beneath one."""
    if rng.random() < 0.5:
        if name.endswith(".gz"):
            return gzip.compress(_damaged(gzip.decompress(data), rng))
        if name.endswith(".npz"):
            return _with_damaged_member(data, rng)
        if name == "7.mat":
            packed = zlib.compress(_damaged(zlib.decompress(data[136:]), rng))
            return data[:132] + len(packed).to_bytes(4, "little") + packed
    return _damaged(data, rng)


def _with_damaged_member(data, rng):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        victim = rng.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, _damaged(old.read(name), rng) if name == victim else old.read(name))
    return out.getvalue()


def _damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        # Binary files are mostly padding, so damage lands near a byte that is in use.
        used = np.flatnonzero(np.frombuffer(bytes(data), np.uint8))
        at = (int(rng.choice(used)) if len(used) else 0) + rng.choice([0, 0, 0, 1, 3, 7])
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.randint(1, 16)]
            case 2:
                data[at:at] = data[rng.randint(0, at) :][: rng.randint(1, 16)]
            case 3 if numbers := list(re.finditer(rb"\d+", bytes(data))):
                data[slice(*rng.choice(numbers).span())] = rng.choice(WORDS)
            case 4:
                data[at : at + 4] = rng.choice(
                    [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f"]
                )
            case _:
                data[at : at + 1] = [rng.choice([0, 1, 255, rng.randrange(256)])]
    return bytes(data)


def case(files, seed):
    """A name, damaged contents and a dtype."""
    rng = random.Random(seed)
    name = rng.choice(sorted(files))
    return name, mutated(name, files[name], rng), rng.choice([None, None, None, "int8", "float32"])


def is_read(path, dtype):
    """False if the file is refused. Anything but a RarefyError that names it is a fault."""
    try:
        rf.read(path, dtype=dtype).to_coords()
    except rf.RarefyError as error:
        assert str(error).startswith(f"{path}: "), error
        return False
    return True
