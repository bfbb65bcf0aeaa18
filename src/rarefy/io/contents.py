"""From what a file holds to the Tensor that was asked for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from rarefy.base.dtypes import DType
from rarefy.base.errors import InvalidError
from rarefy.core.construct import asarray, from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, is_dense
from rarefy.io import narrowing
from rarefy.io.entries import Entries

_LISTED = 20  # names in one message


@dataclass(frozen=True, slots=True)
class Request:
    """What the caller of `read` wants. None leaves the choice to the file."""

    format: Format | None = None
    dtype: DType | None = None
    key: str | None = None

    def from_entries(
        self, entries: Entries, shape: tuple[int, ...], layout: str | None = None
    ) -> Tensor:
        """`layout` is the file's own format, if it has one."""
        narrowing.refuse_misfits(entries, self.dtype)
        format = self.format or layout or default_format(shape, len(entries.values))
        tensor = from_coords(entries.coords, entries.values, shape, format, dtype=self.dtype)
        narrowing.refuse_overflow(entries, tensor)
        return tensor

    def from_array(self, array: object) -> Tensor:
        tensor, dtype = asarray(array), self.dtype
        if narrowing.first_misfit(tensor.values, dtype) is not None:
            coords, values = tensor.to_coords()
            narrowing.refuse_misfits(Entries(tuple(coords), values), dtype)
        fill = np.array([tensor.fill_value])
        if not is_dense(tensor.format) and narrowing.first_misfit(fill, dtype) is not None:
            raise InvalidError(narrowing.misfit(f"the fill value {fill[0]}", dtype))
        return asarray(tensor, self.format, dtype=dtype)

    def choose(self, names: Collection[str], usual: Sequence[str] = ()) -> str:
        """The array that `key` names, or else the first of the `usual` ones, or the only one."""
        if self.key is not None:
            same = [name for name in names if _as_path(name) == _as_path(self.key)]
            if self.key in names or len(same) == 1:
                return self.key if self.key in names else same[0]
            raise InvalidError(f"there is no array {self.key!r}; the file has {listing(names)}")
        if found := [name for name in usual if name in names]:
            return found[0]
        if len(names) > 1:
            raise InvalidError(
                f"the file has several arrays, {listing(names)}; "
                f'pick one, as in key="{next(iter(names))}"'
            )
        if not names:
            raise InvalidError("the file has no array of numbers")
        return next(iter(names))


def _as_path(name: str) -> str:
    """MATLAB's `Problem.A` is HDF5's `/Problem/A`."""
    return name.replace(".", "/").strip("/")


def listing(names: Collection[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, list(names)[:_LISTED])) + more if names else "none"


def default_format(shape: tuple[int, ...], count: int) -> str:
    """CSR, unless its position for every row would dwarf the entries."""
    if len(shape) != 2:
        return "csf"
    return "dcsr" if shape[0] > 16 * count + 1000 else "csr"
