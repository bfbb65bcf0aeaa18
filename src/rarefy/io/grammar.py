"""What a line of plain numbers is, decided for all the lines of a block at once.

SciPy's reader stops at the first character that it does not know and ignores the rest of the
line, so `1,5` is 1 to it. It may only see text that fits this grammar. A regular expression
would take several times as long as the reader itself.

Here a set of places in the text is a row of bits, and one cursor for each line moves through
the grammar together. Addition moves them all past a run, because a carry ripples to its end:

    text       12 7 450
    digits     11.1.111.
    cursors    1..1.1...
    sum        ..1.1...1
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from rarefy.base.dtypes import Array
from rarefy.io.entries import Field
from rarefy.loops.values import Value

Places = TypeVar("Places", Array, Value)

CLASSES = (b" \t", b"\n", b"+-", b".", b"eE")


def strays(
    starts: Places,
    classes: Sequence[Places],
    rank: int,
    field: Field,
    step: Callable[[Places], Places],
    skip: Callable[[Places, Places], Places],
) -> Places:
    """Where a line that is not empty departs from one plain entry.

    `classes` has the places of the digits, then those of each of `CLASSES`. `step` moves cursors
    by one place, and `skip` moves them past a run. A real number with no digit before its
    exponent, such as `.`, passes: SciPy refuses those.
    """
    digit, blank, newline, sign, point, exponent = classes

    def optional(cursors: Places, allowed: Places) -> Places:
        return cursors & ~allowed | step(cursors & allowed)

    at = skip(starts, blank) & ~newline
    stray = at ^ at
    for column in range(rank + field.numbers):
        if column:
            stray |= at & ~blank
            at = skip(step(at), blank)
        is_value = column >= rank
        if is_value:
            at = optional(at, sign)
        if is_value and not field.whole:
            stray |= at & ~(digit | point)
            at = skip(optional(skip(at, digit), point), digit)
            power = optional(step(at & exponent), sign)
            stray |= power & ~digit
            at = at & ~exponent | skip(power, digit)
        else:
            stray |= at & ~digit
            at = skip(at, digit)
    return stray | skip(at, blank) & ~newline
