"""The lines and numbers of the text formats, one at a time. This defines what is accepted."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import TextIO

from rarefy.base import limits
from rarefy.base.errors import InvalidError

LINE_LENGTH = 2**20
# A comment starts a word, so that 5% is an error and not 5.
COMMENT = re.compile(r"(?<!\S)[%#].*")
_FINITE = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([ed][+-]?\d+)?", re.ASCII | re.IGNORECASE)
_SPECIAL = re.compile(r"[+-]?(inf|infinity|nan)", re.ASCII | re.IGNORECASE)


def malformed(line: int, cause: str) -> InvalidError:
    return InvalidError(f"line {line}: {cause}")


def quote(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")


def words(text: str) -> list[str]:
    """The words of one line, without its comment."""
    return COMMENT.sub("", text).split()


def read_line(stream: TextIO, line: int, longest: int = LINE_LENGTH) -> str:
    text = stream.readline(longest + 1)
    if len(text) > longest:
        raise malformed(line, f"the line is longer than {longest:,} characters")
    return text


def numbered_lines(stream: TextIO, longest: int = LINE_LENGTH) -> Iterator[tuple[int, str]]:
    """Each line with its number. The stream stays just past the last line taken."""
    line = 1
    while text := read_line(stream, line, longest):
        yield line, text
        line += 1


def rewind(stream: TextIO, line: int) -> None:
    """Go back to just past this line."""
    stream.seek(0)
    for _ in range(line):
        stream.readline()


def is_number(word: str) -> bool:
    return bool(_FINITE.fullmatch(word))


def real(word: str, line: int) -> float:
    if _SPECIAL.fullmatch(word):
        return float(word)
    value = float(_finite(word, line))
    if math.isinf(value):
        raise malformed(line, f"{quote(word)} is too large for a float64")
    return value


def integer(word: str, line: int, what: str, low: int, high: int) -> int:
    """A whole number. R writes 100000 as 1e+05 and `np.savetxt` writes 1 as 1.0e+00."""
    rounded = float(number := _finite(word, line))
    # From 2**53 a float64 skips some integers.
    value = Decimal(number) if 2**53 <= abs(rounded) < math.inf else rounded
    if not low <= value <= high:
        hint = "; indices start at 1" if (value, low) == (0, 1) else ""
        raise malformed(line, f"{what} {quote(word)} is outside {low} to {high}{hint}")
    if value != int(value):
        raise malformed(line, f"{what} {quote(word)} is not a whole number")
    return int(value)


def entry_count(word: str, line: int) -> int:
    return integer(word, line, "the number of entries", 0, limits.SIDE)


def shape(sides: list[str], line: int) -> tuple[int, ...]:
    check_rank(len(sides), line)
    return tuple(integer(side, line, "the size", 0, limits.SIDE) for side in sides)


def check_rank(rank: int, line: int) -> None:
    if rank > limits.RANK:
        raise malformed(line, f"{rank} dimensions are more than the limit of {limits.RANK}")


def separator_hint(text: str) -> str:
    if "," in text or ";" in text:
        return "; put spaces between numbers, and write each like 1234.5"
    return "; save the file as UTF-8 text" if "\0" in text else ""


def _finite(word: str, line: int) -> str:
    if not is_number(word):
        raise malformed(line, f"{quote(word)} is not a number{separator_hint(word)}")
    return word.lower().replace("d", "e")  # Fortran writes 1.5D+02
