"""Opening an HDF5 file, and the arrays in it that are safe to read."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Any

from rarefy.base.errors import InvalidError, import_extra

# Deflate shrinks data 1,032 times at best. An array far beyond that was declared, not written.
_COMPRESSION = 10_000


def open_group(file: Path | IO[bytes]) -> Any:
    return import_extra("h5py", "hdf5").File(file, "r")


def dataset(group: Any, name: str) -> Any:
    h5py = import_extra("h5py", "hdf5")
    # Links and virtual or external storage would read files that the user did not name.
    inside = isinstance(group.get(name, getlink=True), h5py.HardLink)
    found = group[name] if inside else None
    if not isinstance(found, h5py.Dataset) or found.is_virtual or found.external:
        raise InvalidError(f"the file holds no array {name}")
    if not is_numeric(found):
        raise InvalidError(f"array {name} does not hold numbers")
    if found.nbytes > _COMPRESSION * group.file.id.get_filesize():
        raise InvalidError(f"array {name} claims {found.size} numbers, more than the file holds")
    return found


def is_numeric(found: Any) -> bool:
    """MATLAB stores a complex number as a record."""
    dtype = found.dtype
    parts = [dtype["real"], dtype["imag"]] if dtype.names == ("real", "imag") else [dtype]
    return found.shape is not None and all(part.kind in "biufc" for part in parts)
