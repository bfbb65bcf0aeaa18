"""The check for plain numbers in NumPy, which needs no compilation."""

from __future__ import annotations

from functools import reduce

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.io.entries import Body
from rarefy.io.grammar import CLASSES, strays

_FULL = np.uint64(2**64 - 1)


def is_plain(data: bytes, body: Body) -> bool:
    """True if each line of `data`, which ends in a newline, is empty or one plain entry."""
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
    blank, newline, *rest = map(places, CLASSES)
    if _FULL in (digit.max(), blank.max()):
        return False  # `_skip` carries into the next word and no further
    starts = _step(newline)
    starts[0] |= 1
    starts[len(data) // 64] &= (1 << len(data) % 64) - 1  # no line starts past the end
    classes = (digit, blank, newline, *rest)
    return not strays(starts, classes, len(body.bounds), body.field, _step, _skip).max()


def _step(cursors: Array) -> Array:
    moved = cursors << 1
    moved[1:] |= cursors[:-1] >> 63
    return moved


def _skip(cursors: Array, run: Array) -> Array:
    total: Array = cursors & run
    if not total.max():
        return cursors
    total += run
    total[1:] += total[:-1] < run[:-1]
    total |= cursors
    total &= ~run
    return total
