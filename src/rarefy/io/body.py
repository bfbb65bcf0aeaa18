"""Reading all the entries of a text file, a block of lines at a time."""

from __future__ import annotations

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from rarefy import limits
from rarefy.errors import InvalidError
from rarefy.io import lines
from rarefy.io.entries import Body, Entries, join
from rarefy.io.files import is_compressed
from rarefy.io.parse import parse_entries
from rarefy.io.screen import is_plain

BLOCK = 2**20  # characters; the screen's temporaries then stay in the cache
# Below this many entries, importing SciPy takes longer than NumPy's parser does.
MANY = 50_000
# Real files shrink by less. A claim beyond it gets memory only as its entries arrive.
_COMPRESSION = 50


def read_body(stream: TextIO, body: Body, path: Path) -> Entries:
    """The entries from the stream's position to its end. `path` is the file behind it."""
    size = path.stat().st_size
    least = (body.count or 0) * 2 * body.width - 1  # each number has a digit and a separator
    if least > size and not is_compressed(path):
        cause = f"the header calls for {body.count} entries, more than {size} bytes can hold"
        raise lines.malformed(body.header_lines, cause)
    if (body.count or 0) >= MANY and len(body.bounds) in (0, 2) and least <= size * _COMPRESSION:
        start = stream.tell()
        if (entries := read_with_scipy(stream, body)) is not None:
            return entries
        stream.seek(start)
    return join([parse_entries("", body, 1), *entry_blocks(stream, body)])


def entry_blocks(stream: TextIO, body: Body) -> Iterator[Entries]:
    """The entries in parts of bounded size, held to the header's count."""
    line, found = body.header_lines, 0
    limit = limits.SIDE if body.count is None else body.count
    while text := stream.read(BLOCK):
        text += lines.read_line(stream, line + text.count("\n") + 1)
        entries = parse_entries(text, body, line + 1, limit - found)
        found += len(entries.values)
        line += text.count("\n") + (not text.endswith("\n"))
        yield entries
    if body.count is not None and found < body.count:
        raise lines.malformed(line, f"the file ends after {found} of its {body.count} entries")


def read_with_scipy(stream: TextIO, body: Body) -> Entries | None:
    """A matrix's entries or a list of values, parsed on SciPy's threads while this one reads.

    None means that something is unusual or wrong, and `entry_blocks` must look.
    """
    import scipy.io

    feed = _Feed(_plain_blocks(stream, body))
    parsed: Any
    try:
        parsed = scipy.io.mmread(io.BufferedReader(feed, 2 * BLOCK), spmatrix=False)
    except (ValueError, OverflowError):
        parsed = None
    if feed.failure and not isinstance(feed.failure, InvalidError):
        raise feed.failure
    if parsed is None or feed.failure:
        return None
    entries = Entries(parsed.coords, parsed.data) if body.bounds else Entries((), parsed[:, 0])
    return entries if np.isfinite(entries.values).all() else None


def _plain_blocks(stream: TextIO, body: Body) -> Iterator[bytes]:
    layout, sizes = ("coordinate", (*body.bounds, body.count))
    if not body.bounds:
        layout, sizes = "array", (body.count, 1)
    yield f"%%MatrixMarket matrix {layout} {body.field.name} general\n".encode()
    yield f"{' '.join(map(str, sizes))}\n".encode()
    while text := stream.read(BLOCK):
        text += lines.read_line(stream, 0)
        data = (text if text.endswith("\n") else text + "\n").encode()
        if not is_plain(data, body):
            raise InvalidError("not plain numbers")
        yield data


class _Feed(io.RawIOBase):
    """Blocks as a stream. A failure just ends it, since an exception must not enter SciPy's C++."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks = blocks
        self.rest = memoryview(b"")
        self.failure: BaseException | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self.rest = self.rest or memoryview(next(self.blocks, b""))
        except BaseException as error:
            self.failure = error
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size
