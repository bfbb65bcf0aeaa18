"""From the entries that a file lists to a Tensor."""

from __future__ import annotations

from dataclasses import dataclass

from rarefy.base.dtypes import DType
from rarefy.core.construct import asarray, from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.io.entries import Entries
from rarefy.io.files import Opener, open_bytes


@dataclass(frozen=True, slots=True)
class Request:
    """What the caller of `read` wants. None leaves the choice to the file."""

    format: Format | None = None
    dtype: DType | None = None
    opener: Opener = open_bytes

    def from_entries(self, entries: Entries, shape: tuple[int, ...]) -> Tensor:
        format = self.format or default_format(shape, len(entries.values))
        return from_coords(entries.coords, entries.values, shape, format, dtype=self.dtype)

    def from_array(self, array: object) -> Tensor:
        return asarray(array, self.format, dtype=self.dtype)


def default_format(shape: tuple[int, ...], count: int) -> str:
    """CSR, unless its position for every row would dwarf the entries."""
    if len(shape) != 2:
        return "csf"
    return "dcsr" if shape[0] > 16 * count + 1000 else "csr"
