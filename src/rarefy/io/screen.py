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

from functools import reduce

import numpy as np

from rarefy.dtypes import Array
from rarefy.io.entries import Body

_FULL = np.uint64(2**64 - 1)


def is_plain(data: bytes, body: Body) -> bool:
    """True if each line of `data`, which ends in a newline, is empty or one plain entry.

    A real number with no digit before its exponent, such as `.`, passes: SciPy refuses those.
    """
    text = np.frombuffer(data, np.uint8)
    # One array of flags serves every class. It is padded to whole words, past the last character.
    padded = np.zeros(len(text) // 64 * 64 + 64, bool)
    flags = padded[: len(text)]

    def packed() -> Array:
        return np.packbits(padded, bitorder="little").view("<u8")

    def places(characters: bytes) -> Array:
        found = []
        for character in filter(data.__contains__, characters):
            np.equal(text, character, out=flags)
            found.append(packed())
        return reduce(np.bitwise_or, found) if found else np.zeros_like(digit)

    np.less(np.subtract(text, ord("0"), out=flags.view(np.uint8)), 10, out=flags)
    digit = packed()
    blank, newline, sign, point, exponent = map(places, (b" \t", b"\n", b"+-", b".", b"eE"))
    if _FULL in (digit.max(), blank.max()):
        return False  # `_skip` carries into the next word and no further
    at = _step(newline)
    at[0] |= 1
    at = _skip(at, blank) & ~newline
    at[len(data) // 64] &= (1 << len(data) % 64) - 1  # no line starts past the end

    stray = np.zeros_like(digit)
    for column in range(body.width):
        if column:
            stray |= at & ~blank
            at = _skip(_step(at), blank)
        is_value = column >= len(body.bounds)
        if is_value:
            at = _optional(at, sign)
        if is_value and not body.field.whole:
            stray |= at & ~(digit | point)
            at = _skip(_optional(_skip(at, digit), point), digit)
            if exponent.max():
                power = _optional(_step(at & exponent), sign)
                stray |= power & ~digit
                at = at & ~exponent | _skip(power, digit)
        else:
            stray |= at & ~digit
            at = _skip(at, digit)
    return not (stray | _skip(at, blank) & ~newline).max()


def _step(cursors: Array) -> Array:
    moved = cursors << 1
    moved[1:] |= cursors[:-1] >> 63
    return moved


def _optional(cursors: Array, allowed: Array) -> Array:
    moving: Array = cursors & allowed
    return cursors ^ moving | _step(moving)


def _skip(cursors: Array, run: Array) -> Array:
    total: Array = cursors & run
    if not total.max():
        return cursors
    total += run
    total[1:] += total[:-1] < run[:-1]
    total |= cursors
    total &= ~run
    return total
