"""What every text format has in common: lines of indices and a value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarefy.base.dtypes import FLOAT64, INT64, Array, DType


@dataclass(frozen=True, slots=True)
class Field:
    """How a value is written: Matrix Market's name for it, and how many numbers it takes."""

    name: str
    numbers: int
    dtype: DType

    @property
    def whole(self) -> bool:
        return self.dtype.kind in "iu"


REAL = Field("real", 1, FLOAT64)
INTEGER = Field("integer", 1, INT64)
UNSIGNED = Field("unsigned-integer", 1, np.dtype("uint64"))  # SciPy's addition
COMPLEX = Field("complex", 2, np.dtype("complex128"))
PATTERN = Field("pattern", 0, FLOAT64)
FIELDS = {f.name: f for f in (REAL, INTEGER, UNSIGNED, COMPLEX, PATTERN)}
FIELDS |= {"double": REAL, "float": REAL}


@dataclass(frozen=True, slots=True)
class Body:
    """What a header promises about the lines that follow it."""

    bounds: tuple[int, ...]  # the largest index of each column; a dense file has none
    field: Field
    count: int | None = None  # of entries, where the file states it
    header_lines: int = 0
    first: int = 1  # the smallest index
    dtype: DType | None = None  # that each value must fit in

    def read_as(self, dtype: DType | None) -> Body:
        """Real numbers for an integer type are read as integers, since a float64 skips some."""
        if self.field != REAL or dtype is None or dtype.kind not in "iu":
            return replace(self, dtype=dtype)
        return replace(self, field=UNSIGNED if dtype == UNSIGNED.dtype else INTEGER, dtype=dtype)

    @property
    def width(self) -> int:
        return len(self.bounds) + self.field.numbers


@dataclass(frozen=True, slots=True)
class Entries:
    """Coordinates that start at 0, one array for each dimension, and their values."""

    coords: tuple[Array, ...]
    values: Array


def join(parts: Sequence[Entries]) -> Entries:
    columns = zip(*(part.coords for part in parts), strict=True)
    values = np.concatenate([part.values for part in parts])
    return Entries(tuple(map(np.concatenate, columns)), values)
