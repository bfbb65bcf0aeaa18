"""Whether every line of a block is plain numbers, decided for all its lines at once.

SciPy's reader stops at the first character that it does not know and ignores the rest of the
line, so `1,5` is 1 to it. It may only see text that has passed this screen. A regular expression
would take several times as long as the reader itself.

Here a set of places in the text is an array of bits, and one cursor for each line moves through
the grammar together. Addition moves them all past a run, because a carry ripples to its end:

    text       12 7 450
    digits     11.1.111.
    cursors    1..1.1...
    sum        ..1.1...1
"""

from __future__ import annotations

import numpy as np

from rarefy.dtypes import Array
from rarefy.io.entries import Body

_FULL = np.uint64(2**64 - 1)


def is_plain(data: bytes, body: Body) -> bool:
    """True if each line of `data`, which ends in a newline, is empty or one plain entry.

    A real number with no digit before its exponent, such as `.`, passes: SciPy refuses those.
    """
    text = np.frombuffer(data, np.uint8)
    digit = _pack(text - ord("0") < 10)

    def places(characters: bytes) -> Array:
        found = np.zeros_like(digit)
        for character in characters:
            if character in data:
                found |= _pack(text == character)
        return found

    blank, newline, sign, point, exponent = map(places, (b" \t", b"\n", b"+-", b".", b"eE"))
    if (digit == _FULL).any() or (blank == _FULL).any():
        return False  # `_skip` carries into the next word and no further
    at = _step(newline)
    at[0] |= 1
    at = _skip(at, blank) & ~newline
    at[len(data) // 64] &= (1 << len(data) % 64) - 1  # no line starts past the end

    stray = np.zeros_like(digit)
    for column in range(body.width):
        if column:
            stray |= at & ~blank
            at = _skip(at, blank)
        is_value = column >= len(body.bounds)
        if is_value:
            at = _optional(at, sign)
        if is_value and not body.field.whole:
            stray |= at & ~(digit | point)
            at = _skip(_optional(_skip(at, digit), point), digit)
            power = _optional(_step(at & exponent), sign)
            stray |= power & ~digit
            at = at & ~exponent | _skip(power, digit)
        else:
            stray |= at & ~digit
            at = _skip(at, digit)
    return not (stray | _skip(at, blank) & ~newline).any()


def _pack(flags: Array) -> Array:
    """One bit for each character, with room for a cursor past the end."""
    bits = np.zeros(len(flags) // 64 + 1, "<u8")
    packed = np.packbits(flags, bitorder="little")
    bits.view(np.uint8)[: len(packed)] = packed
    return bits


def _step(cursors: Array) -> Array:
    moved = cursors << 1
    moved[1:] |= cursors[:-1] >> 63
    return moved


def _optional(cursors: Array, allowed: Array) -> Array:
    return cursors & ~allowed | _step(cursors & allowed)


def _skip(cursors: Array, run: Array) -> Array:
    total: Array = (cursors & run) + run
    total[1:] += total[:-1] < run[:-1]
    return (total | cursors) & ~run
