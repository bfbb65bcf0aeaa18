"""Edge lists: two ids that start at 0, and perhaps a value, on each line of a table."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import TextIO

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.io import lines
from rarefy.io.body import entry_blocks
from rarefy.io.contents import Request, listing
from rarefy.io.entries import PATTERN, REAL, Body, join
from rarefy.io.source import Source

_FIRST_CELL = re.compile(
    r"""\s*("[^"]*"|[+-]?\d+,\d+(?:[eE][+-]?\d+)?(?=;)|[^\s,;|]*)\s*([,;|]?)"""
)
_EMPTY_ROW = re.compile(r'[\s,;|"]*')
_SPREADSHEET_ERROR = re.compile(r"(?<!\S)(#N/A|#NAME\?|#(?:DIV/0|NULL|NUM|REF|VALUE)!)")
_FLOAT_ID = re.compile(r"\d+[.,]0")
_PREAMBLE = 20  # rows of titles and names, at most
# The names that a header may give to the two ends and to the value, in any order.
_ENDS = (("source", "target"), ("src", "dst"), ("from", "to"), ("row", "col"), ("row", "column"))
_VALUES = ("weight", "value")
_NOT_VALUES = ("id", "index", "label", "type")
# NetworkX prints an edge's attributes as a dictionary. It is matched as text, never evaluated.
_ATTRIBUTES = re.compile(r"\{(?:'weight': (?:np\.\w+\()?([^\s,()}]+)\)?)?\}")


@dataclass(slots=True)
class _Table:
    """How to turn rows into the plain lines that every text format shares."""

    separator: str
    width: int
    picked: list[int]  # the columns of the source, the target and any value
    attributes: bool
    decimal_marks: set[str]  # that have been seen so far

    def plain(self, text: str, line: int) -> str:
        text = _uncommented(text, line)
        if self.attributes:
            text = _with_weights(text)
        if self.picked == list(range(self.width)) and not self._is_irregular(text):
            text = text.replace(self.separator, " ")
        else:
            rows = text.removesuffix("\n").split("\n")
            text = self._pick_all(rows) or "\n".join(map(self._pick, itertools.count(line), rows))
        return self._with_points(text) if self.separator == ";" else text

    def _is_irregular(self, text: str) -> bool:
        """True if there may be quotes, empty cells or spaces within a cell."""
        if self.separator == " " or '"' in text:
            return '"' in text
        mark = self.separator
        text = f"\n{text}".replace(f"{mark} ", mark)
        return any(part in text for part in (" ", mark * 2, f"\n{mark}"))

    def _pick_all(self, rows: list[str]) -> str | None:
        """The usual case, quickly. None leaves the verdict to `_pick`."""
        table = list(csv.reader(rows, delimiter=self.separator, skipinitialspace=True))
        if len(table) < len(rows) or set(map(len, table)) != {self.width}:
            return None
        text = "\n".join(map(" ".join, map(itemgetter(*self.picked), table)))
        split = text.count(" ") > len(rows) * (len(self.picked) - 1)
        odd = any(part in f"\n{text}" for part in ("\n ", "\t", "%", "#"))
        return None if split or odd else text

    def _pick(self, line: int, text: str) -> str:
        if not (cells := _cells(text, self.separator)):
            return ""
        picked = [cells[n] if n < len(cells) else "" for n in self.picked]
        if len(cells) > self.width or not all(picked):
            cause = f"expected {self.width} columns as above, found {lines.quote(text)}"
            raise lines.malformed(line, cause)
        for cell in picked:
            if " " in cell or cell[0] in "%#":  # which would split, or pass for a comment
                raise lines.malformed(line, f"{lines.quote(cell)} is not a number")
        return " ".join(picked)

    def _with_points(self, text: str) -> str:
        """Spreadsheets separate by semicolons where the decimal mark is a comma."""
        self.decimal_marks.update(mark for mark in ".," if mark in text)
        if len(self.decimal_marks) > 1:
            raise InvalidError(
                "the numbers have both commas and points, so one is the decimal mark and the other "
                "separates thousands; write each like 1234.5"
            )
        return text.replace(",", ".")


def read(source: Source, request: Request) -> Tensor:
    with source.text() as stream:
        *above, (line, first) = _opening(stream)
        if not above and (below := _below_column_numbers(first, line, stream)):
            line, first = below
        table = _table(above, line, first, request)
        field = REAL if len(table.picked) == 3 else PATTERN
        body = Body((limits.SIDE - 1,) * 2, field, None, line - 1, first=0).read_as(request.dtype)
        lines.rewind(stream, line - 1)
        entries = join(list(entry_blocks(stream, body, table.plain)))
    side = max(int(ids.max()) for ids in entries.coords) + 1
    return request.from_entries(entries, (side, side))


def _opening(stream: TextIO) -> list[tuple[int, str]]:
    """The rows down to the first edge, without comments and empty ones."""
    rows = []
    for line, text in _rows(stream):
        rows.append((line, text))
        cells = _cells(text, _separator(text))
        if cells[0] and sum(map(lines.is_number, cells)) >= 2 and not _is_title(cells, text):
            return rows
        if len(rows) > _PREAMBLE:
            break
    if not rows:
        raise lines.malformed(1, "the file has no edges, so it has no shape")
    raise _not_an_edge(*rows[min(1, len(rows) - 1)])


def _below_column_numbers(first: str, line: int, stream: TextIO) -> tuple[int, str] | None:
    """The next row, if `first` is the header that pandas gives to an array of floats.

    That is `0,1,2`, which only the ids below it, such as `0.0`, tell from an edge.
    """
    separator = _separator(first)
    names = _cells(first, separator)
    if names != list(map(str, range(len(names)))):
        return None
    lines.rewind(stream, 0)
    below = next((row for row in _rows(stream) if row[0] > line), None)
    ids = _cells(below[1], separator)[:2] if below else []
    return below if ids and all(map(_FLOAT_ID.fullmatch, ids)) else None


def _is_title(cells: list[str], text: str) -> bool:
    """Prose may have numbers among its words."""
    return _separator(text) == " " and not lines.is_number(cells[0])


def _rows(stream: TextIO) -> Iterator[tuple[int, str]]:
    for line, text in lines.numbered_lines(stream):
        if not _EMPTY_ROW.fullmatch(text := _uncommented(text, line)):
            yield line, text.rstrip("\n")


def _uncommented(text: str, line: int) -> str:
    if "%" not in text and "#" not in text:
        return text
    if error := _SPREADSHEET_ERROR.search(text):
        line += text.count("\n", 0, error.start(1))
        raise lines.malformed(line, f"{error[1]} is a spreadsheet's error, not a number")
    return lines.COMMENT.sub("", text)


def _not_an_edge(line: int, text: str) -> InvalidError:
    hint = "; save the file as UTF-8 text" if "\0" in text else ""
    cause = f"expected two ids, which are whole numbers from 0, found {lines.quote(text)}{hint}"
    return lines.malformed(line, cause)


def _separator(text: str) -> str:
    """What follows the first cell. Spaces stand for any white space."""
    start = _FIRST_CELL.match(text)
    assert start is not None
    return start[2] or ("\t" if "\t" in text.strip() and " " not in start[0] else " ")


def _cells(text: str, separator: str) -> list[str]:
    """Without the empty ones that spreadsheets leave at the end."""
    if separator == " ":
        text = " ".join(text.split())
    row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _with_weights(text: str) -> str:
    return _ATTRIBUTES.sub(lambda found: found[1] or "1", text)


def _table(above: list[tuple[int, str]], line: int, first: str, request: Request) -> _Table:
    separator = _separator(first)
    width = len(_cells(_with_weights(first), separator))
    names = _names(above, separator, width)
    if "\t\t" in first and len(names) < width:  # columns that are lined up, not empty ones
        width = len(_cells(_with_weights(first), separator := " "))
    if len(names) == width - 1 > 1:
        raise lines.malformed(
            line,
            f"there are {width} columns under {len(names)} names, so either the first one numbers "
            "the rows or the last one has no name; name it, or leave it out",
        )
    if len(names) > width and separator != " ":
        width = len(names)  # the first edge ends in empty cells
    named = len(names) == width
    names = names if named else [str(n) for n in range(width)]
    picked = _columns(names, named, line, request)
    if separator == "\t" and picked == list(range(width)):
        separator = " "  # people line columns up with several tabs, and with spaces too
    return _Table(separator, width, picked, "{" in first, set())


def _names(above: list[tuple[int, str]], separator: str, width: int) -> list[str]:
    """The header row. Any row above it must be a title, which could not be taken for an edge."""
    cells: list[str] = []
    for line, text in above:
        if sum(map(bool, cells)) == width:
            raise _not_an_edge(line, text)
        cells = _cells(text, separator)
        numbered_by_pandas = cells == ["", *map(str, range(width - 1))]
        if any(map(lines.is_number, cells[:2])) and not numbered_by_pandas:
            raise _not_an_edge(line, text)
    return cells if sum(map(bool, cells)) > 1 else []


def _columns(names: list[str], named: bool, line: int, request: Request) -> list[int]:
    lower = [name.lower() for name in names]
    # pandas and R put the numbers of the rows first, under no name.
    rest = [n for n, name in enumerate(lower) if n or name not in ("", "unnamed: 0")]
    pair = next((pair for pair in _ENDS if set(pair) <= set(lower)), None)
    ends = [lower.index(name) for name in pair] if pair else rest[:2]
    if len(ends) < 2:
        raise lines.malformed(line, "expected two columns of ids, after the numbers of the rows")
    others = {names[n]: n for n in rest if n not in ends}
    if request.key is None and pair:
        others = {name: n for name, n in others.items() if name.lower() not in _NOT_VALUES}
    usual = [name for name in others if name.lower() in _VALUES]
    if request.key is None and not usual:
        if not others:
            return ends
        if len(others) > 1 or min(others.values()) < max(ends):
            raise lines.malformed(
                line,
                f"with {len(names)} columns this is either a dense table or edges with more than a "
                f"value; for edges, pick the values among the columns {listing(others)}"
                f'{"" if named else ", counted from 0"}, as in key="{next(iter(others))}"',
            )
    return [*ends, others[request.choose(others, usual)]]
