"""What a file's header says, and the parts of it that tasks can read separately."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from rarefy.base.dtypes import DType
from rarefy.compiler.notation.stages import Shape
from rarefy.formats.format import Format
from rarefy.io.entries import Entries

ENTRIES = 1_000_000  # in a part, roughly; a task needs a few times their size


class Part(Protocol):
    def read(self, path: Path) -> Entries:
        """Its entries, in the coordinates of the whole."""

    def may_hold(self, box: tuple[tuple[int, int], ...]) -> bool:
        """False if it is known to have no entries there."""


@dataclass(frozen=True, slots=True)
class Contents:
    shape: Shape
    count: int
    dtype: DType
    symmetry: str
    parts: tuple[Part, ...]
    format: Format | None = None  # of a file that has a layout
    fill: Any = 0


def part_count(entries: int) -> int:
    return max(-(-entries // ENTRIES), 1)
