"""LIBSVM and SVMlight: a row a line, as its label and then `index:value` for each entry."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

import numpy as np

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.io import lines
from rarefy.io.body import BLOCK
from rarefy.io.contents import Request
from rarefy.io.entries import REAL, Body, Entries, join
from rarefy.io.parse import parse_entries
from rarefy.io.source import Source

LINE_LENGTH = 2**26  # a line is a whole row
_FROM_ZERO = "indices are zero-based"  # in the comment that scikit-learn writes
_PAIR = re.compile(r"[^:%][^:]*:[^:%][^:]*")

_Row = tuple[int, str, list[str]]  # its line, its label and its pairs


def read(source: Source, request: Request) -> Tensor:
    wants_labels = request.choose(["X", "y"], ["X"]) == "y"
    body = Body(() if wants_labels else (limits.SIDE,), REAL, first=0).read_as(request.dtype)
    parts, lengths = [], []
    with source.text() as stream:
        from_zero = _FROM_ZERO in stream.read(1000)
        stream.seek(0)
        for rows in _blocks(lines.numbered_lines(stream, LINE_LENGTH)):
            parts.append(_labels(rows, body) if wants_labels else _pairs(rows, body))
            lengths += [len(pairs) for _, _, pairs in rows]
    if not lengths:
        raise lines.malformed(1, "the file has no rows, so it has no shape")
    entries = join(parts)
    if wants_labels:
        return request.from_array(entries.values)
    (columns,) = entries.coords
    if not from_zero and columns.all():
        columns -= 1
    coords = (np.repeat(np.arange(len(lengths)), lengths), columns)
    shape = (len(lengths), int(columns.max(initial=-1)) + 1)
    return request.from_entries(Entries(coords, entries.values), shape)


def _blocks(numbered: Iterator[tuple[int, str]]) -> Iterator[list[_Row]]:
    rows: list[_Row] = []
    size = 0
    for line, text in numbered:
        if words := text.partition("#")[0].split():
            # A row may have several labels, as in `1,4`, or none.
            label = "" if ":" in words[0] else words.pop(0)
            for part in label.split(",") if label else ():
                lines.real(part, line)
            rows.append((line, label, words[1:] if words and words[0][:4] == "qid:" else words))
        if (size := size + len(text)) > BLOCK:
            yield rows
            rows, size = [], 0
    yield rows


def _pairs(rows: list[_Row], body: Body) -> Entries:
    words = list(itertools.chain.from_iterable(pairs for _, _, pairs in rows))
    numbers = (line for line, _, pairs in rows for _ in pairs)
    try:
        entries = parse_entries("\n".join(words).replace(":", " "), body, numbers)
    except InvalidError:
        _refuse_odd_pairs(rows)
        raise
    if len(entries.values) != len(words):
        _refuse_odd_pairs(rows)
    return entries


def _refuse_odd_pairs(rows: list[_Row]) -> None:
    for line, _, pairs in rows:
        for word in itertools.filterfalse(_PAIR.fullmatch, pairs):
            raise lines.malformed(line, f"expected index:value, found {lines.quote(word)}")


def _labels(rows: list[_Row], body: Body) -> Entries:
    for line, label, _ in rows:
        if not label or "," in label:
            raise lines.malformed(line, f"expected one label, found {lines.quote(label)}")
    return parse_entries("\n".join(row[1] for row in rows), body, (row[0] for row in rows))
