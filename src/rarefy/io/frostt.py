"""FROSTT's `.tns`: one entry a line, optionally under MLIR's header.

# extended FROSTT format
3 2             rank and number of entries
4 5 6           shape
1 1 1 0.5
4 2 3 7
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from rarefy.base import limits
from rarefy.base.dtypes import DType
from rarefy.core.tensor import Tensor
from rarefy.io import lines, printing
from rarefy.io.body import read_body
from rarefy.io.contents import Request
from rarefy.io.entries import COMPLEX, INTEGER, REAL, UNSIGNED, Body, Field
from rarefy.io.files import create, open_text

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


def read(path: Path, request: Request) -> Tensor:
    with open_text(path, request.opener) as stream:
        body = read_header(stream, request.dtype)
        entries = read_body(stream, body, path)
    if not body.bounds:
        return request.from_array(entries.values.sum())
    if body.count is not None:
        return request.from_entries(entries, body.bounds)
    return request.from_entries(entries, tuple(int(c.max()) + 1 for c in entries.coords))


def read_header(stream: TextIO, dtype: DType | None = None) -> Body:
    """The header, or what the first entry shows. The stream is left just above that entry."""
    body = _body(_opening(stream), dtype)
    stream.seek(0)
    for _ in range(body.header_lines):
        stream.readline()
    return body


def _opening(stream: TextIO) -> _Opening:
    rows: list[tuple[int, list[str]]] = []
    titled, field = False, None
    for line, text in lines.numbered_lines(stream):
        # Older versions of MLIR start the title with a semicolon.
        if (words := lines.words(text)) and (rows or not text.startswith(";")):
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


def _body(opening: _Opening, dtype: DType | None) -> Body:
    line, first = opening.rows[0]
    field = opening.field or _field_for(dtype)
    if not _has_header(opening):
        if len(first) < 2:
            found = lines.quote(first[0]) + lines.separator_hint(first[0])
            raise lines.malformed(line, f"expected indices and a value, found {found}")
        rank = len(first) - field.numbers
        lines.check_rank(rank, line)
        return Body((limits.SIDE,) * rank, field, None, line - 1)

    rank = lines.integer(first[0], line, "the rank", 0, limits.RANK)
    count = lines.entry_count(first[1], line)
    sides: list[str] = []
    if rank and len(opening.rows) > 1:
        line, sides = opening.rows[1]
    if len(sides) != rank:
        raise lines.malformed(line, f"the header gives rank {rank}, but {len(sides)} sizes")
    # MLIR writes a complex value as two numbers, and counts on its reader to expect that.
    columns = len(opening.rows[-1][1]) - rank
    if dtype is not None and dtype.kind == "c" and columns == 2:
        field = COMPLEX
    return Body(lines.shape(sides, line), field, count, line)


def _has_header(opening: _Opening) -> bool:
    """A plain file's lines are all as wide as each other. A header's two lines are narrower."""
    (line, first), *later = opening.rows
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


def _field_for(dtype: DType | None) -> Field:
    if dtype is None or dtype.kind not in "iu":
        return REAL
    return UNSIGNED if dtype.kind == "u" else INTEGER


def write(path: Path, tensor: Tensor) -> None:
    printing.require_zero_fill(tensor, "FROSTT")
    coords, values = tensor.to_coords()
    field = printing.field_for(values)
    header = [f"# {_TITLE}"] + ([] if field == REAL else [f"# rarefy field: {field.name}"])
    header += [f"{tensor.ndim} {len(values)}", " ".join(map(str, tensor.shape)), ""]
    with create(path) as stream:
        stream.write("\n".join(header).encode())
        printing.print_entries(stream, list(coords), values, field)
