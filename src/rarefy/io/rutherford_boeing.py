"""Rutherford-Boeing, and Harwell-Boeing before it: CSC in Fortran's fixed columns.

    A title                                   KEY
         3     1     1     1                        lines of each part
    rsa        2     2     2     0                  kind, rows, columns and entries
    (8I4)   (8I4)   (4E12.4)                        how each part is printed
       1   3   3
       1   2
      4.0000E+00 -7.0000E+00

SciPy's reader takes only unsymmetric real files, and not most of those.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.io import lines
from rarefy.io.contents import Request
from rarefy.io.entries import COMPLEX, INTEGER, PATTERN, REAL, Body, Entries, join
from rarefy.io.parse import parse_entries
from rarefy.io.source import Source
from rarefy.io.symmetry import check_symmetry, mirror_entries

_FIELDS = {"r": REAL, "c": COMPLEX, "i": INTEGER, "p": PATTERN, "q": PATTERN}
_SYMMETRIES = {"u": None, "r": None, "s": "symmetric", "h": "hermitian", "z": "skew-symmetric"}
# People also use the kind as the suffix.
KINDS = tuple(f"{field}{symmetry}a" for field in _FIELDS for symmetry in _SYMMETRIES)

_EDIT = re.compile(
    r"\((?:([+-]?\d{1,2})P,?)?([1-9]\d{0,3})?\(?(?:([+-]?\d{1,2})P,?)?"
    r"(?:I|E[SN]?|D|F|G)([1-9]\d{0,2})(?:\.(\d{1,3})(?:E\d)?)?\)+"
)
_BARE_EXPONENT = re.compile(r"[+-](?<=[\d.].)")  # Fortran prints 1E-100 as 1.0-100
# SciPy prints float32 narrower than it declares, so that a minus sign touches the number before.
_NEXT = re.compile(r"-(?<=E[+-]\d\d-)")
_BLOCK = 2**14  # lines

Numbered = Iterator[tuple[int, str]]


@dataclass(frozen=True, slots=True)
class _Edit:
    """A Fortran format such as `(1P,4E20.12)`."""

    text: str
    repeat: int
    width: int
    decimals: int
    scale: int


def read(source: Source, request: Request) -> Tensor:
    with source.text() as stream:
        numbered = lines.numbered_lines(stream)
        _, counts, sizes, formats = (_header_line(numbered) for _ in range(4))
        kind, shape, count = _sizes(sizes)
        field = _FIELDS[kind[0]]
        edits = _edits(formats, 3 if field.numbers else 2)
        # Harwell-Boeing counts the lines of right-hand sides, and then describes them.
        if any(lines.entry_count(word, 2) for word in counts.split()[4:5]):
            _header_line(numbered)
        starts = _part(numbered, edits[0], shape[1] + 1, Body((count + 1,), PATTERN)).coords[0]
        if starts[0] != 0 or starts[-1] != count or (starts[1:] < starts[:-1]).any():
            raise InvalidError(f"the column pointers do not rise from 1 to {count + 1}")
        pattern = _part(numbered, edits[1], count, Body(shape[:1], PATTERN))
        values = pattern.values
        if field.numbers:
            body = Body((), REAL) if field == COMPLEX else Body((), field).read_as(request.dtype)
            values = _part(numbered, edits[2], count * field.numbers, body).values
    columns = np.repeat(np.arange(shape[1]), np.diff(starts))
    values = values.view(COMPLEX.dtype) if field == COMPLEX else values
    entries = Entries((*pattern.coords, columns), values)
    if (symmetry := _SYMMETRIES[kind[1]]) is None:
        return request.from_entries(entries, shape)
    check_symmetry(symmetry, shape)
    return request.from_array(mirror_entries(entries, shape[0], symmetry, request.dtype))


def _header_line(numbered: Numbered) -> str:
    for _, text in numbered:
        return text
    raise InvalidError("the file ends within its header")


def _sizes(text: str) -> tuple[str, tuple[int, ...], int]:
    kind, *words = text.lower().split() or [""]
    if kind[:2] + "a" in KINDS and kind[2:] == "e":
        raise lines.malformed(3, "the matrix is a list of finite elements; assemble it first")
    if kind not in KINDS or len(words) < 3:
        wanted = "a kind such as 'rua', then rows, columns and entries"
        raise lines.malformed(3, f"expected {wanted}, found {lines.quote(text)}")
    return kind, lines.shape(words[:2], 3), lines.entry_count(words[2], 3)


def _edits(text: str, wanted: int) -> list[_Edit]:
    edits, rest = [], "".join(text.upper().split())
    for _ in range(wanted):
        if not (match := _EDIT.match(rest)):
            cause = f"expected {wanted} Fortran formats such as (16I5), found {lines.quote(text)}"
            raise lines.malformed(4, cause)
        outer, repeat, inner, width, decimals = (int(group or 0) for group in match.groups())
        edits.append(_Edit(match[0], repeat or 1, width, decimals, outer or inner))
        rest = rest[match.end() :]
    return edits


def _part(numbered: Numbered, edit: _Edit, count: int, body: Body) -> Entries:
    """The next `count` numbers, which start on a line of their own."""
    parts = [parse_entries("", body, [])]
    while count:
        size = min(count, _BLOCK * edit.repeat)
        block = list(itertools.islice(numbered, rows := -(-size // edit.repeat)))
        if len(block) < rows:
            raise InvalidError("the file ends before all the entries that its header calls for")
        words = _words(block, edit, size)
        numbers = (line for line, _ in block for _ in range(edit.repeat))
        text = (
            _BARE_EXPONENT.sub(r"e\g<0>", "\n".join(words))
            if body.field.numbers
            else "\n".join(words)
        )
        parts.append(parse_entries(text, body, numbers))
        if len(parts[-1].values) != size:
            raise lines.malformed(block[0][0], "there is a comment among the numbers that follow")
        if body.field.numbers:
            _refuse_implied(text, parts[-1].values, edit, block[0][0])
        count -= size
    return join(parts)


def _words(block: list[tuple[int, str]], edit: _Edit, size: int) -> list[str]:
    """Programs in other languages keep to the spaces. Fortran's keep to the columns."""
    whole = "".join(text for _, text in block)
    if len(words := whole.split()) == size or len(words := _NEXT.sub(" -", whole).split()) == size:
        return words
    words = []
    for line, text in block:
        starts = range(0, min(edit.repeat, size - len(words)) * edit.width, edit.width)
        cells = ["".join(text[at : at + edit.width].split()) for at in starts]
        if not all(cells):
            cause = f"expected {len(cells)} numbers as {edit.text}, found {lines.quote(text)}"
            raise lines.malformed(line, cause)
        words += cells
    return words


def _refuse_implied(text: str, values: Array, edit: _Edit, line: int) -> None:
    """Fortran alone scales a number that lacks a point or an exponent, by its format."""
    lacks_point = edit.decimals and text.count(".") < len(values)
    if not (lacks_point or (edit.scale and sum(map(text.count, "eEdD")) < len(values))):
        return
    for n, (word, value) in enumerate(zip(text.lower().split(), values, strict=True)):
        shift = edit.decimals * ("." not in word) + edit.scale * set("ed").isdisjoint(word)
        if shift and value and np.isfinite(value):
            raise lines.malformed(
                line + n // edit.repeat,
                f"{word!r} under {edit.text} is {value / 10.0**shift:g} to Fortran "
                f"and {value:g} to other readers; give it a point and an exponent",
            )
