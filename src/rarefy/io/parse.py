"""Any run of entry lines as arrays. Nothing here needs the rest of the file."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rarefy.base import limits
from rarefy.base.dtypes import FLOAT64, INT64, Array
from rarefy.io import lines
from rarefy.io.entries import COMPLEX, PATTERN, UNSIGNED, Body, Entries, Field
from rarefy.io.narrowing import first_misfit, misfit
from rarefy.io.screen import is_plain

_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")


def parse_entries(
    text: str, body: Body, line_numbers: Iterable[int], room: int = limits.SIDE
) -> Entries:
    """The entries in any run of whole lines. More than `room` of them is an error."""
    entries = parse_as_table(text, body)
    if entries is None or len(entries.values) > room:
        return parse_by_line(text, body, line_numbers, room)
    return entries


def parse_as_table(text: str, body: Body) -> Entries | None:
    """The usual case, quickly. None leaves the verdict to `parse_by_line`."""
    if "%" in text or "#" in text:
        text = lines.COMMENT.sub("", text)
    if not text or text.isspace():
        return None
    # Integers parse twice as fast as floats, but NumPy before 2.3 takes 1.5 for the integer 1.
    data = f"{text}\n".encode()
    plain = is_plain(data, body) and not (body.field.whole and _may_wrap(data, body.field))
    columns = [
        ("indices", INT64 if plain else FLOAT64, (len(body.bounds),)),
        (
            "numbers",
            body.field.dtype if plain and body.field.whole else FLOAT64,
            (body.field.numbers,),
        ),
    ]
    try:
        table = np.loadtxt(text.split("\n"), columns, comments=None, ndmin=1)
    except ValueError:
        return None
    indices, numbers = table["indices"], table["numbers"]
    if not (plain or (_is_whole(indices) and (not body.field.whole or _is_whole(numbers)))):
        return None
    ends = zip(indices.T, body.bounds, strict=True)
    if any(column.min() < body.first or column.max() > bound for column, bound in ends):
        return None
    # An infinity may be a number that overflowed.
    if np.isinf(numbers).any() or (body.field == UNSIGNED and (numbers < 0).any()):
        return None
    entries = _entries(indices, numbers, body)
    return entries if first_misfit(entries.values, body.dtype) is None else None


def _may_wrap(data: bytes, field: Field) -> bool:
    """NumPy before 2.3 wraps an integer that is out of range. Any of 18 digits is in range."""
    return b"0" * 19 in data.translate(_AS_ZEROS) or (field == UNSIGNED and b"-" in data)


def parse_by_line(
    text: str, body: Body, line_numbers: Iterable[int], room: int = limits.SIDE
) -> Entries:
    """Slow and exact: it takes the rare spellings, and says what is wrong with the rest."""
    rank = len(body.bounds)
    indices: list[list[int]] = []
    numbers: list[list[float]] = []
    places: list[tuple[int, list[str]]] = []
    for line, content in zip(line_numbers, text.split("\n"), strict=False):
        if not (words := lines.words(content)):
            continue
        if len(words) != body.width:
            raise lines.malformed(line, _wrong_width(content, body))
        columns = zip(words, body.bounds, strict=False)
        indices.append([lines.integer(w, line, "the index", body.first, n) for w, n in columns])
        places.append((line, words[rank:]))
        numbers.append([_number(word, line, body.field) for word in words[rank:]])
        if len(indices) > room:
            raise lines.malformed(line, f"more entries than the {body.count} in the header")
    part = body.field.dtype if body.field.whole else FLOAT64
    entries = _entries(
        np.array(indices, INT64).reshape(len(indices), rank),
        np.array(numbers, part).reshape(len(numbers), body.field.numbers),
        body,
    )
    if (at := first_misfit(entries.values, body.dtype)) is not None:
        line, words = places[at]
        raise lines.malformed(line, misfit(f"the value {lines.quote(' '.join(words))}", body.dtype))
    return entries


def _is_whole(floats: Array) -> bool:
    return bool(((floats == np.rint(floats)) & (np.abs(floats) < 2**53)).all())


def _number(word: str, line: int, field: Field) -> float:
    if not field.whole:
        return lines.real(word, line)
    span = np.iinfo(field.dtype)
    return lines.integer(word, line, f"the {field.name} value", span.min, span.max)


def _wrong_width(content: str, body: Body) -> str:
    rank = len(body.bounds)
    indices = [f"{rank} {'index' if rank == 1 else 'indices'}"] if rank else []
    value = ("no value", "a value", "a real and an imaginary part")[body.field.numbers]
    expected = " and ".join([*indices, value])
    return f"expected {expected}, found {lines.quote(content)}{lines.separator_hint(content)}"


def _entries(indices: Array, numbers: Array, body: Body) -> Entries:
    index_type = np.int32 if max(body.bounds, default=0) < 2**31 else np.int64
    coords = tuple(column.astype(index_type) - body.first for column in indices.T)
    if body.field == PATTERN:
        return Entries(coords, np.ones(len(indices)))
    if body.field == COMPLEX:
        numbers = np.ascontiguousarray(numbers).view(COMPLEX.dtype)
    return Entries(coords, numbers[:, 0].astype(body.field.dtype))
