"""FROSTT's `.tns`: one entry a line, under one of these headers or none.

    # extended FROSTT format        sptensor
    3 2         rank, entries       3           rank        3           rank
    4 5 6       shape               4 5 6       shape       4 5 6       shape
    1 1 1 0.5                       2           entries     1 1 1 0.5
    4 2 3 7                         1 1 1 0.5               4 2 3 7

The first is MLIR's, and the second is the Tensor Toolbox's.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from rarefy.base import limits
from rarefy.base.dtypes import DType
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.io import lines, printing
from rarefy.io.body import read_body
from rarefy.io.contents import Request
from rarefy.io.entries import COMPLEX, INTEGER, REAL, UNSIGNED, Body, Field
from rarefy.io.files import create
from rarefy.io.source import Source

_TITLE = "extended FROSTT format"
# The format has no types. This comment of ours keeps 64-bit integers and complex values exact.
_FIELD_NOTE = re.compile(r"#\s*rarefy\s+field:\s*(\S+)", re.IGNORECASE)
_NOTED = {field.name: field for field in (INTEGER, UNSIGNED, COMPLEX)}


@dataclass(frozen=True, slots=True)
class _Opening:
    """A file's first three lines of numbers, and what the comments above them say."""

    rows: list[tuple[int, list[str]]]
    titled: bool
    field: Field | None


def read(source: Source, request: Request) -> Tensor:
    with source.text() as stream:
        shape, body = _header(_opening(stream), request.dtype)
        lines.rewind(stream, body.header_lines)
        entries = read_body(stream, replace(body, first=0).read_as(request.dtype), source)
    if shape == ():
        return request.from_entries(entries, shape)
    # Indices start at 1, unless there is a 0 among them.
    if all(column.all() for column in entries.coords):
        for column in entries.coords:
            column -= 1
    least = tuple(int(column.max(initial=-1)) + 1 for column in entries.coords)
    for needed, side in zip(least, shape or least, strict=True):
        if needed > side:
            raise InvalidError(
                f"there is an index 0, so indices start at 0, but also an index {side} "
                f"on a side of {side}, so they start at 1"
            )
    return request.from_entries(entries, shape or least)


def _opening(stream: TextIO) -> _Opening:
    rows: list[tuple[int, list[str]]] = []
    titled, field = False, None
    for line, text in lines.numbered_lines(stream):
        # Older versions of MLIR start the title with a semicolon.
        words = lines.words(text)
        if words and (rows or not (text.startswith(";") or words[0].lower() == "sptensor")):
            rows.append((line, words))
        elif not rows:
            titled |= _TITLE.lower() in " ".join(text.lower().split())
            if note := _FIELD_NOTE.search(text):
                field = _NOTED.get(note[1].lower())
        if len(rows) == 3:
            break
    if not rows:
        raise lines.malformed(1, "the file has no header and no entries, so it has no shape")
    return _Opening(rows, titled, field)


def _header(opening: _Opening, dtype: DType | None) -> tuple[tuple[int, ...] | None, Body]:
    """The shape, if the file states it, and what the entries look like."""
    line, first = opening.rows[0]
    field = opening.field or REAL
    if not _has_header(opening):
        if len(first) < 2:
            found = lines.quote(first[0]) + lines.separator_hint(first[0])
            raise lines.malformed(line, f"expected indices and a value, found {found}")
        rank = len(first) - field.numbers
        lines.check_rank(rank, line)
        return None if rank else (), Body((limits.SIDE,) * rank, field, None, line - 1)

    rank = lines.integer(first[0], line, "the rank", 0, limits.RANK)
    count = lines.entry_count(first[1], line) if len(first) == 2 else None
    sides: list[str] = []
    if rank and len(opening.rows) > 1:
        line, sides = opening.rows[1]
    if len(sides) != rank:
        raise lines.malformed(line, f"the header gives rank {rank}, but {len(sides)} sizes")
    shape = lines.shape(sides, line)
    last_line, last = opening.rows[-1]
    if count is None and len(last) == 1 and last_line > line:
        line, count = last_line, lines.entry_count(last[0], last_line)
    # MLIR writes a complex value as two numbers, and counts on its reader to expect that.
    if dtype is not None and dtype.kind == "c" and len(last) == rank + 2:
        field = COMPLEX
    return shape, Body(shape, field, count, line)


def _has_header(opening: _Opening) -> bool:
    """A plain file's lines are all as wide as each other. A header's two lines are narrower."""
    (line, first), *later = opening.rows
    if len(first) == 1:
        return bool(later) and first[0].isdigit() and first[0] != "0"
    if len(first) != 2 or opening.titled:
        return len(first) == 2
    widths = [len(words) for _, words in later]
    if first == ["2", "0"] and widths == [2]:
        raise lines.malformed(
            line,
            "this is either an empty matrix or a vector with two entries; "
            f"put '# {_TITLE}' above a matrix, or swap the lines of a vector",
        )
    return bool(widths) and first[0] == str(widths[0]) and set(widths) != {2}


def write(path: Path, tensor: Tensor) -> None:
    printing.require_zero_fill(tensor, "FROSTT")
    coords, values = tensor.to_coords()
    field = printing.field_for(values)
    header = [f"# {_TITLE}"] + ([] if field == REAL else [f"# rarefy field: {field.name}"])
    header += [f"{tensor.ndim} {len(values)}", " ".join(map(str, tensor.shape)), ""]
    with create(path) as stream:
        stream.write("\n".join(header).encode())
        printing.print_entries(stream, list(coords), values, field)
