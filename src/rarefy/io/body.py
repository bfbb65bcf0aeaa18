"""Reading all the entries of a text file, a block of lines at a time."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import IO, Any, TextIO

import numpy as np

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.io import lines
from rarefy.io.entries import Body, Entries, join
from rarefy.io.narrowing import first_misfit
from rarefy.io.native_screen import is_plain
from rarefy.io.parse import parse_entries
from rarefy.io.source import Source

BLOCK = 2**20  # characters; the screen's temporaries then stay in the cache
FEED = 2**18  # bytes; each is copied a few times on its way to SciPy, all within the cache
# Below this many entries, importing SciPy and compiling the screen outlast NumPy's parser.
MANY = 50_000
# Real files shrink by less. A claim beyond it gets memory only as its entries arrive.
_COMPRESSION = 50


def read_body(stream: TextIO, body: Body, source: Source) -> Entries:
    """The entries from the stream's position to its end. `source` is the file behind it."""
    size = source.size
    least = (body.count or 0) * 2 * body.width - 1  # each number has a digit and a separator
    if least > size and not source.compressed:
        cause = f"the header calls for {body.count} entries, more than {size} bytes can hold"
        raise lines.malformed(body.header_lines, cause)
    if (body.count or 0) >= MANY and len(body.bounds) in (0, 2) and least <= size * _COMPRESSION:
        # Plain numbers need no decoding. The two positions agree unless the decoder holds text.
        start = stream.seek(stream.tell())
        if stream.buffer.tell() == start and (entries := read_with_scipy(stream.buffer, body)):
            return entries
        stream.seek(start)
    return join([parse_entries("", body, []), *entry_blocks(stream, body)])


def entry_blocks(
    stream: TextIO, body: Body, plain: Callable[[str, int], str] = lambda text, line: text
) -> Iterator[Entries]:
    """The entries in parts of bounded size, held to the header's count.

    `plain` rewrites a run of lines, given the number of the first, as indices and values.
    """
    line, found = body.header_lines, 0
    limit = limits.SIDE if body.count is None else body.count
    while text := stream.read(BLOCK):
        text += lines.read_line(stream, line + text.count("\n") + 1)
        entries = parse_entries(
            plain(text, line + 1), body, itertools.count(line + 1), limit - found
        )
        found += len(entries.values)
        line += text.count("\n") + (not text.endswith("\n"))
        yield entries
    if body.count is not None and found < body.count:
        raise lines.malformed(line, f"the file ends after {found} of its {body.count} entries")


def read_with_scipy(stream: IO[bytes], body: Body) -> Entries | None:
    """A matrix's entries or a list of values, parsed on SciPy's threads while this one reads.

    None means that something is unusual or wrong, and `entry_blocks` must look.
    """
    import scipy.io

    feed: Any = _Feed(_plain_blocks(stream, body))
    parsed: Any
    try:
        parsed = scipy.io.mmread(feed, spmatrix=False)
    except (ValueError, OverflowError):
        parsed = None
    if feed.failure and not isinstance(feed.failure, InvalidError):
        raise feed.failure
    if parsed is None or feed.failure:
        return None
    entries = Entries(parsed.coords, parsed.data) if body.bounds else Entries((), parsed[:, 0])
    if (
        not np.isfinite(entries.values).all()
        or first_misfit(entries.values, body.dtype) is not None
    ):
        return None
    for column in entries.coords if body.first == 0 else ():
        column += 1  # SciPy has counted from 1
    return entries


def _plain_blocks(stream: IO[bytes], body: Body) -> Iterator[bytes]:
    layout, sizes = ("coordinate", (*body.bounds, body.count))
    if not body.bounds:
        layout, sizes = "array", (body.count, 1)
    yield f"%%MatrixMarket matrix {layout} {body.field.name} general\n".encode()
    yield f"{' '.join(map(str, sizes))}\n".encode()
    while data := stream.read(FEED):
        data += stream.readline(lines.LINE_LENGTH)  # a line that this cuts is too long to be plain
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        if not data.endswith(b"\n"):
            data += b"\n"
        if not is_plain(data, body):
            raise InvalidError("not plain numbers")
        yield data


class _Feed:
    """Blocks as a stream. A failure just ends it, since an exception must not enter SciPy's C++."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks = blocks
        self.failure: BaseException | None = None

    def read(self, size: int) -> bytes:
        """A whole block, which saves a call for each of the kilobytes that SciPy asks for.

        SciPy takes more than `size`, as it must from its own wrapper that encodes text.
        """
        try:
            return next(self.blocks, b"")
        except BaseException as error:
            self.failure = error
            return b""
