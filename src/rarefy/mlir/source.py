"""Places in the program's text, and errors that point at them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rarefy.base.errors import InvalidError, RarefyError

_SHOWN = 100  # characters of a long line to quote on each side of the caret


class InexpressibleError(InvalidError):
    """A valid region that no kernel can express. On dense operands it may still run in order."""


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    text: str


@dataclass(frozen=True, slots=True)
class Place:
    source: Source
    line: int
    column: int

    def error(self, message: str, kind: type[RarefyError] = InvalidError) -> RarefyError:
        text = self.source.text.split("\n")[self.line - 1].replace("\t", " ").rstrip()
        start = max(0, self.column - 1 - _SHOWN)
        error = kind(
            f"{self.source.name}:{self.line}:{self.column}: {message}\n"
            f"  {text[start : self.column + _SHOWN]}\n"
            f"  {' ' * (self.column - 1 - start)}^"
        )
        vars(error)["place"] = self
        return error

    def blame(self, error: RarefyError, subject: str = "") -> RarefyError:
        """`error` with this place added, unless it has a more exact one already."""
        if "place" in vars(error):
            return error
        return self.error(f"{subject}: {error}" if subject else str(error), type(error))

    @contextmanager
    def blamed(self, subject: str = "") -> Iterator[None]:
        try:
            yield
        except RarefyError as error:
            raise self.blame(error, subject) from None


def require(condition: object, message: str) -> None:
    if not condition:
        raise InvalidError(message)
