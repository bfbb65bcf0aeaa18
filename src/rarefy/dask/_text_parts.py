"""Parts of a Matrix Market file."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from rarefy.base.errors import InvalidError
from rarefy.dask._parts import Contents, Part, part_count
from rarefy.io import lines
from rarefy.io.body import BLOCK
from rarefy.io.entries import Body, Entries, join
from rarefy.io.files import is_compressed
from rarefy.io.matrix_market import read_header
from rarefy.io.parse import parse_entries
from rarefy.io.source import open_text


def survey(path: Path) -> Contents:
    with open_text(path) as stream:
        header = read_header(stream)
    if header.dense:
        raise InvalidError(
            "only coordinate files are read by parts; "
            "use rarefy.read for an array, or convert it to Binsparse"
        )
    body, count, size = header.body, header.body.count or 0, path.stat().st_size
    # A header may claim anything, but even deflate needs a byte for a few hundred entries.
    parts = part_count(min(count, size * 300 if is_compressed(path) else size))
    found: list[Part]
    if is_compressed(path):
        found = [_Turns(body, number, parts) for number in range(parts)]
    else:
        with path.open(encoding="latin-1", newline="") as raw:
            start = sum(map(len, itertools.islice(raw, body.header_lines)))
        cuts = [start + (size - start) * number // parts for number in range(parts + 1)]
        found = [_Bytes(body, *span, span[0] == start) for span in itertools.pairwise(cuts)]
    return Contents(header.shape, count, body.field.dtype, header.symmetry, tuple(found))


@dataclass(frozen=True, slots=True)
class _Text:
    body: Body

    def may_hold(self, box: tuple[tuple[int, int], ...]) -> bool:
        return True  # lines may come in any order

    def _parsed(self, blocks: Iterator[tuple[int, str]]) -> Entries:
        parsed = (parse_entries(text, self.body, itertools.count(line)) for line, text in blocks)
        return join([parse_entries("", self.body, []), *parsed])


@dataclass(frozen=True, slots=True)
class _Bytes(_Text):
    """The lines that start within a range of bytes."""

    start: int
    stop: int
    starts_line: bool

    def read(self, path: Path) -> Entries:
        # Each byte is a character here, so that lengths are offsets.
        with path.open(encoding="latin-1", newline="") as stream:
            start = self.start if self.starts_line else _next_line(stream, self.start)
            stop = _next_line(stream, self.stop) if self.start < self.stop else start
            stream.seek(start)
            text = stream.read(max(stop - start, 0)).encode("latin-1").decode(errors="replace")
            try:
                return self._parsed(_blocks(io.StringIO(text, newline=None), 1))
            except InvalidError:
                # Only now is it worth counting the lines before, to name the right one.
                stream.seek(0)
                ends = itertools.accumulate(map(len, stream))
                before = sum(1 for _ in itertools.takewhile(lambda end: end <= start, ends))
        return self._parsed(_blocks(io.StringIO(text, newline=None), before + 1))


@dataclass(frozen=True, slots=True)
class _Turns(_Text):
    """Every n-th block of lines. A compressed file can only be read from its start."""

    turn: int
    period: int

    def read(self, path: Path) -> Entries:
        with open_text(path) as stream:
            read_header(stream)
            blocks = _blocks(stream, self.body.header_lines + 1)
            return self._parsed(itertools.islice(blocks, self.turn, None, self.period))


def _next_line(stream: TextIO, offset: int) -> int:
    """The first offset from this one on at which a line starts, or the end of the file."""
    stream.seek(offset - 1)
    return offset - 1 + len(stream.readline(lines.LINE_LENGTH + 2))


def _blocks(stream: TextIO, line: int) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first."""
    while text := stream.read(BLOCK):
        text += lines.read_line(stream, line + text.count("\n"))
        yield line, text
        line += text.count("\n")
