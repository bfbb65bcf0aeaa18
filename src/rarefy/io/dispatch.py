"""Which reader and writer a file calls for."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from rarefy.base.errors import InvalidError, KindError
from rarefy.core.tensor import Tensor
from rarefy.io import (
    archives,
    binsparse,
    edges,
    frostt,
    hdf5_arrays,
    libsvm,
    matlab,
    matrix_market,
    rutherford_boeing,
    tar,
)
from rarefy.io.contents import Request
from rarefy.io.files import COMPRESSORS, as_path, blaming, suffixes
from rarefy.io.source import MARKS, Source, mark, open_source, seekable

Writer = Callable[[Path, Tensor], None]


@dataclass(frozen=True, slots=True)
class FileType:
    read: Callable[[Source, Request], Tensor]
    write: Writer | None = None
    sequential: bool = True  # it is read from start to end, so it may be compressed
    keyed: bool = False  # it may hold several arrays
    aliases: tuple[str, ...] = ()


def _read_tar(source: Source, request: Request) -> Tensor:
    # Notes and labels travel as .csv and .tsv, so those count only where there is nothing else.
    tables = ("csv", "tsv")
    matrices = _BY_SUFFIX.keys() - {"tar", *tables}
    with tar.member(source, request, matrices, tables) as (name, stream), blaming(name):
        return _read(stream, *suffixes(name), Request(request.format, request.dtype))


_TYPES = {
    "mtx": FileType(matrix_market.read, matrix_market.write),
    "ttx": FileType(matrix_market.read, matrix_market.write_for_taco),
    "tns": FileType(frostt.read, frostt.write),
    "npz": FileType(archives.read_npz, archives.write_npz, sequential=False, keyed=True),
    "npy": FileType(archives.read_npy, archives.write_npy, sequential=False),
    "h5": FileType(
        hdf5_arrays.read, binsparse.write, sequential=False, keyed=True, aliases=("hdf5",)
    ),
    "h5ad": FileType(hdf5_arrays.read, sequential=False, keyed=True),
    "mat": FileType(matlab.read, sequential=False, keyed=True),
    "edges": FileType(edges.read, keyed=True, aliases=("csv", "tsv", "edgelist")),
    "libsvm": FileType(libsvm.read, keyed=True, aliases=("svm", "svmlight")),
    "rb": FileType(rutherford_boeing.read, aliases=("hb", *rutherford_boeing.KINDS)),
    "tar": FileType(_read_tar, keyed=True),
}
_BY_SUFFIX = {alias: kind for name, kind in _TYPES.items() for alias in (name, *kind.aliases)}


def _type_for(suffix: str, compression: str | None) -> FileType:
    if (known := _BY_SUFFIX.get(suffix)) is None:
        raise InvalidError(
            f"unknown type; a name must end in .{', .'.join(_TYPES)}, .csv or .tsv, "
            'or else say what it holds, as in type="edges"'
        )
    if compression and not known.sequential:
        raise InvalidError(f"unknown type; a .{suffix} file must be unpacked first")
    return known


def file_type(path: Path) -> FileType:
    with blaming(path):
        return _type_for(*suffixes(path.name))


def writer(path: Path) -> Writer:
    suffix, compression = suffixes(path.name)
    known = _BY_SUFFIX.get(suffix)
    if known and known.write and (known.sequential or not compression):
        return known.write
    raise InvalidError(
        f"{path}: unknown type for writing; a name must end in .mtx, .ttx or .tns, each perhaps "
        "with .gz, .bz2 or .xz after it, or in .npz, .npy or .h5"
    )


def load(
    file: Any,
    request: Request,
    type: str | None = None,
    opener: Callable[[Path, str], Any] = open,
) -> Tensor:
    """Read a path or an open file. `type` takes the place of its name's suffixes."""
    stated, packed = _stated(type)
    if hasattr(file, "read") and not isinstance(file, os.PathLike):
        return _load_stream(file, request, stated)
    path = as_path(file)
    suffix, compression = suffixes(path.name)
    suffix, compression = stated or suffix, packed or compression
    with blaming(path):
        _type_for(suffix, compression)
        with opener(path, "rb") as stream:
            whole = stream if stream.seekable() else seekable(stream)  # it may be a pipe
            return _read(whole, suffix, compression, request)


def _stated(type: object) -> tuple[str | None, str | None]:
    if type is None:
        return None, None
    if not isinstance(type, str) or suffixes(type)[0] not in _BY_SUFFIX:
        raise InvalidError(f"unknown type {type!r}; expected one of {', '.join(_TYPES)}")
    return suffixes(type)


def _load_stream(file: Any, request: Request, stated: str | None) -> Tensor:
    name = getattr(file, "name", None)
    name = os.fsdecode(name) if name and isinstance(name, str | bytes | os.PathLike) else "<stream>"
    with blaming(name):
        if getattr(file, "closed", False) or not getattr(file, "readable", lambda: True)():
            raise InvalidError("the file is not open for reading")
        if isinstance(file, io.TextIOBase):
            raise KindError('the file is open as text; open it in the binary mode, "rb"')
        stream = seekable(file)
        # The name cannot tell: `open` and `gzip.open` both give a stream named `web.mtx.gz`.
        compression = found if (found := mark(stream)) in COMPRESSORS else None
        if (suffix := stated or suffixes(name)[0]) not in _BY_SUFFIX:
            with open_source(stream, compression) as source:
                suffix = mark(source.stream) or suffix
        return _read(stream, suffix, compression, request)


def _read(stream: IO[bytes], suffix: str, compression: str | None, request: Request) -> Tensor:
    kind = _type_for(suffix, compression)
    if request.key is not None and not kind.keyed:
        raise InvalidError(f"a .{suffix} file holds one array, so it takes no key")
    with open_source(stream, compression) as source:
        found = mark(source.stream)
        if found and (found in COMPRESSORS or _TYPES[found].read is not kind.read):
            right = f"{suffix}.{found}" if found in COMPRESSORS else found
            raise InvalidError(
                f"this is {MARKS[found][1]}, not what its name says; "
                f'end the name in .{right}, or pass type="{right}"'
            )
        return kind.read(source, request)
