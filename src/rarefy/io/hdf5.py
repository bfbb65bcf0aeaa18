"""Opening an HDF5 file, and the arrays in it that are safe to read."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rarefy.base.errors import InvalidError, import_extra

# Deflate shrinks data 1,032 times at best. An array far beyond that was declared, not written.
_COMPRESSION = 10_000
_HEAP = b"GCOL\1\0\0\0"  # starts a heap of strings, such as those of attributes
_HEAP_ENTRY = struct.Struct("<H6xQ")  # a number and a size; the heap's own header is as long
# An attribute that is one string: its type, its empty shape in either version, and its length.
_STRING = re.compile(rb"\x19\x01..\x10\0{3}\x10.{11}(?:.{4}\x01\0.{6}|\x02\0.{2})(.{4})", re.DOTALL)
_LONGEST_HEADER = 2**16  # bytes


def open_stream(stream: IO[bytes]) -> Any:
    return import_extra("h5py", "hdf5").File(_Screened(stream), "r")


@contextmanager
def open_group(path: Path) -> Iterator[Any]:
    with path.open("rb") as stream, open_stream(stream) as group:
        yield group


class _Screened:
    """A file that checks strings on their way to HDF5.

    The library loops for ever on a damaged heap, and fills gigabytes for a damaged length.
    """

    def __init__(self, stream: Any) -> None:
        self.seek, self.tell, self.read = stream.seek, stream.tell, stream.read
        self._stream, self._size = stream, stream.seek(0, os.SEEK_END)

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        head = bytes(memoryview(buffer)[: min(count, _LONGEST_HEADER)])
        if head.startswith(_HEAP):
            self._check_heap(self.tell() - count)
        if any(int.from_bytes(length, "little") > self._size for length in _STRING.findall(head)):
            raise InvalidError("damaged: an attribute claims to be longer than the file")
        return count

    def _check_heap(self, start: int) -> None:
        def entry(at: int) -> tuple[int, ...]:
            self.seek(at)
            return _HEAP_ENTRY.unpack(self.read(_HEAP_ENTRY.size))

        at, end = start + _HEAP_ENTRY.size, start + entry(start)[1]
        while at + _HEAP_ENTRY.size <= end:
            number, size = entry(at)
            # Entry 0 is the free space, and counts its own header.
            step = _HEAP_ENTRY.size + size + -size % 8 if number else size
            if not 0 < step <= end - at:
                raise InvalidError("damaged: the sizes in a heap of strings do not add up")
            at += step


def attribute(node: Any, name: str, default: Any = None) -> Any:
    """Text or numbers. HDF5 crashes on a damaged string, which looks like another type."""
    if name not in node.attrs:
        return default
    dtype = node.attrs.get_id(name).dtype
    if dtype.kind not in "biuf" and not import_extra("h5py", "hdf5").check_string_dtype(dtype):
        raise InvalidError(f"the attribute {name} is neither text nor numbers")
    value = node.attrs[name]
    return value.decode() if isinstance(value, bytes) else value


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
