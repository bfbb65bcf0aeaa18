"""One member of a tar archive, such as the SuiteSparse collection's. Nothing is unpacked."""

from __future__ import annotations

import tarfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from rarefy.io.contents import Request
from rarefy.io.files import suffixes
from rarefy.io.source import Source


@contextmanager
def member(
    source: Source, request: Request, matrices: Collection[str], tables: Collection[str]
) -> Iterator[tuple[str, IO[bytes]]]:
    """Its name and bytes. Files with a suffix among `matrices` come before `tables`."""
    with tarfile.open(fileobj=source.stream, mode="r:") as archive:
        chosen = _choose(archive, request, matrices, tables)
        stream = archive.extractfile(chosen)
        assert stream is not None
        yield chosen.name, stream
    while source.stream.read(2**20):
        pass  # a compressor checks its sum only at the end


def _choose(
    archive: tarfile.TarFile, request: Request, matrices: Collection[str], tables: Collection[str]
) -> tarfile.TarInfo:
    found = {}
    for info in archive:
        path, (suffix, _) = PurePosixPath(info.name), suffixes(info.name)
        # macOS adds a hidden `._name` for each file.
        if not info.isfile() or info.issparse() or path.name.startswith("."):
            continue
        # The collection names its matrix after the folder. Going no further saves decompressing
        # the matrix once to list what follows it, and again to read it.
        if request.key is None and suffix in matrices and path.stem == path.parent.name:
            return info
        if suffix in matrices or suffix in tables:
            found[str(path)] = info
    names = [name for name in found if suffixes(name)[0] in matrices]
    if request.key is not None:
        names = [name for name in found if request.key in _short_names(PurePosixPath(name))]
        if names:
            return found[Request().choose(names, [request.key])]
    return found[request.choose(names or found)]


def _short_names(path: PurePosixPath) -> tuple[str, ...]:
    return str(path), path.name, path.stem
