"""The bytes that a reader gets, be they from a path, an open file or a member of an archive."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TextIO

from rarefy.io.files import compressed, suffixes

# How each type that marks itself starts, and what to call it.
MARKS = {
    "gz": (rb"\x1f\x8b", "gzip data"),
    "bz2": (rb"BZh\d1AY&SY", "bzip2 data"),
    "xz": (rb"\xfd7zXZ\0", "xz data"),
    "tar": (rb"(?s).{257}ustar(\0|  \0)", "a tar archive"),
    "npz": (rb"PK\x03\x04", "a zip archive"),
    "npy": (rb"\x93NUMPY", "a NumPy array"),
    "h5": (rb"\x89HDF\r\n", "HDF5 data"),
    "mat": (rb"MATLAB \d\.\d MAT-file", "MATLAB data"),
    "mtx": (rb"(?i)(\xef\xbb\xbf)?\s*%+\s*MatrixMarket\s+\w+\s+(coord|array)", "Matrix Market"),
}


@dataclass(frozen=True, slots=True)
class Source:
    stream: IO[bytes]  # decompressed, able to seek, and at its start
    size: int  # in bytes, before decompression
    compressed: bool

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """The text, with every kind of line end turned into a newline."""
        # Only a comment may hold more than ASCII, so its encoding does not matter.
        text = io.TextIOWrapper(self.stream, encoding="utf-8-sig", errors="replace")
        try:
            yield text
        finally:
            text.detach()  # which leaves the stream open for its owner


@contextmanager
def open_source(stream: IO[bytes], compression: str | None) -> Iterator[Source]:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    with compressed(stream, "rb", compression) if compression else nullcontext(stream) as data:
        yield Source(data, size, compression is not None)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as raw, open_source(raw, suffixes(path.name)[1]) as source:
        with source.text() as text:
            yield text


def seekable(stream: Any) -> IO[bytes]:
    """The rest of a stream. Only a plain file at its start is read in place."""
    plain = type(stream) in (io.BufferedReader, io.BytesIO) and stream.seekable()
    return stream if plain and not stream.tell() else io.BytesIO(stream.read())


def mark(stream: IO[bytes]) -> str | None:
    """The type that a stream's first bytes announce."""
    head = stream.read(512)
    stream.seek(0)
    return next((kind for kind, (start, _) in MARKS.items() if re.match(start, head)), None)
