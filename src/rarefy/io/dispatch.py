"""Which reader and writer a file's name calls for."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rarefy.base.errors import InvalidError, KindError
from rarefy.core.tensor import Tensor
from rarefy.io import archives, binsparse, frostt, matrix_market
from rarefy.io.contents import Request
from rarefy.io.files import blaming, is_compressed


@dataclass(frozen=True, slots=True)
class FileType:
    read: Callable[[Path, Request], Tensor]
    write: Callable[[Path, Tensor], None]
    text: bool


_TYPES = {
    ".mtx": FileType(matrix_market.read, matrix_market.write, text=True),
    ".ttx": FileType(matrix_market.read, matrix_market.write_for_taco, text=True),
    ".tns": FileType(frostt.read, frostt.write, text=True),
    ".npz": FileType(archives.read_npz, archives.write_npz, text=False),
    ".npy": FileType(archives.read_npy, archives.write_npy, text=False),
    ".h5": FileType(binsparse.read, binsparse.write, text=False),
    ".hdf5": FileType(binsparse.read, binsparse.write, text=False),
}
_HARWELL_BOEING = (".rb", ".hb", ".rua", ".rsa")


def as_path(path: object) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise KindError(f"expected the path of a file, not {type(path).__name__}")
    if "\0" in (name := os.fsdecode(path)):
        raise InvalidError(f"{name!r} is not the name of a file")
    return Path(os.path.expanduser(name))


def file_type(path: Path) -> FileType:
    suffix = Path(path.stem if is_compressed(path) else path).suffix.lower()
    known = _TYPES.get(suffix)
    if known and (known.text or not is_compressed(path)):
        return known
    cause = (
        "Harwell-Boeing files are not supported" if suffix in _HARWELL_BOEING else "unknown type"
    )
    raise InvalidError(
        f"{path}: {cause}; a name must end in .mtx, .ttx or .tns, each perhaps with .gz or .bz2 "
        "after it, or in .npz, .npy or .h5"
    )


def load(path: Path, request: Request) -> Tensor:
    reader = file_type(path).read
    with blaming(path):
        return reader(path, request)
