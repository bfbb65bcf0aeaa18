"""`Tensor`: values in a format, with a shape and a fill value."""

from __future__ import annotations

import copyreg
import operator
from functools import partial
from typing import Any

import numpy as np

from rarefy.array.methods import ArrayMethods
from rarefy.base import dtypes
from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import InvalidError, KindError, RangeError
from rarefy.core.holder import Holder
from rarefy.core.intake import checked_fill
from rarefy.formats.format import Format, Spelling, at_rank
from rarefy.formats.spelling import spell_map
from rarefy.formats.storage import Storage, entries, frozen, map_pattern
from rarefy.runtime import convert


class Tensor(ArrayMethods, Holder):
    """A sparse or dense tensor. Make one with `asarray`, `from_coords`, `from_buffers` or `read`.

    Its entries are sorted and unique. It shares buffers with its source where it can, so
    changing `values` changes both. It behaves like a NumPy array, in which `*` is elementwise.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise KindError("make a Tensor with asarray, from_coords, from_buffers, random or read")

    def _with(self, storage: Storage) -> Tensor:
        """The tensor for a conversion of its storage, which may have left the values in place."""
        own = self._storage
        if storage.values is not own.values:
            return self._result(storage)
        return self if storage is own else self._view(format=storage.format, fill=storage.fill)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each dimension."""
        return self._own.shape

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self._own.values.dtype

    @property
    def format(self) -> Format:
        """How the entries are stored."""
        return self._own.format

    @property
    def fill_value(self) -> Any:
        """What an element that is not stored reads as."""
        return self._own.fill

    @property
    def nnz(self) -> int:
        """The number of stored entries, zeros and the padding of blocks included."""
        return len(self._current.values)

    @property
    def nbytes(self) -> int:
        """The bytes of the positions, the coordinates and the values."""
        return sum(array.nbytes for array in self._current.arrays())

    @property
    def values(self) -> Array:
        """The stored values, in storage order."""
        self._unseal()
        return self._current.values

    @property
    def device(self) -> str:
        """Where the buffers are: "cpu", or a GPU such as "cuda:0"."""
        return "cpu"

    def to_device(self, device: Any) -> Tensor:
        """The same tensor on "cpu", "cuda" or such as "cuda:1". It is this one if it is there."""
        if str(device) == "cpu":
            return self
        from rarefy.core.cuda.tensor import card_named, uploaded

        return uploaded(self._storage, card_named(device))

    def positions(self, level: int) -> Array:
        """Where each segment of a compressed level starts and ends. Read-only."""
        return self._index_buffer(level, "positions")

    def coordinates(self, level: int) -> Array:
        """The coordinates that a sparse level stores. Read-only."""
        return self._index_buffer(level, "coordinates")

    def _index_buffer(self, level: int, part: str) -> Array:
        storage = self._current if self._is_lent else self._operand.storage
        view = self._level_buffer(storage, level, part).view()
        view.flags.writeable = False
        return view if self._is_lent else frozen(view)

    def _level_buffer(self, storage: Storage, level: int, part: str) -> Array:
        levels = storage.levels
        if not isinstance(level, int | np.integer) or not -len(levels) <= level < len(levels):
            raise RangeError(f"there is no level {level!r}: {self.format} has {len(levels)} levels")
        buffer: Array | None = getattr(levels[operator.index(level)], part)
        if buffer is None:
            raise InvalidError(
                f"level {level} is {self.format.levels[level].kind}, so it has no {part}"
            )
        return buffer

    def asformat(self, format: Spelling) -> Tensor:
        """The same tensor in another format. It is this one if the format is already that."""
        if at_rank(format, self.ndim) == self.format and not self._own.raw:
            return self
        return self._with(convert.reformat(self._storage, format))

    def astype(self, dtype: Any, *, copy: bool = True) -> Tensor:
        """The same entries with their values and the fill value cast, as NumPy casts them."""
        wanted = dtypes.element_type(dtype)
        if wanted != self.dtype:
            return self._result(convert.retype(self._storage, wanted))
        return self.copy() if copy else self

    def copy(self) -> Tensor:
        """The same tensor in new buffers."""
        storage = map_pattern(self._storage, np.copy)
        return self._result(storage._replace(values=storage.values.copy()))

    def __copy__(self) -> Tensor:
        return self._view()

    def with_fill_value(self, value: Any) -> Tensor:
        """The same entries and buffers, with another meaning for the gaps."""
        return self._view(fill=checked_fill(value, self.dtype))

    def prune(self) -> Tensor:
        """Without the entries that equal the fill value."""
        return self._result(convert.copied(self._storage, self.format, prune=True))

    def to_numpy(self) -> Array:
        """Every element, as a NumPy array. For a dense tensor it is a view."""
        return convert.to_array(self._storage)

    def to_scipy(self) -> Any:
        """The nearest SciPy sparse array, which shares the buffers if the layouts agree."""
        from rarefy.core.interop.scipy import takes_buffers, to_scipy

        return self._exported(to_scipy, takes_buffers(self._own))

    def to_pydata(self) -> Any:
        """A pydata `sparse` array: GCXS over the same buffers for CSR and CSC, or else COO."""
        from rarefy.core.interop.pydata import takes_buffers, to_pydata

        return self._exported(to_pydata, takes_buffers(self._own))

    def to_torch(self) -> Any:
        """The nearest `torch` tensor, which shares the buffers if the layouts agree."""
        from rarefy.core.interop.torch import takes_buffers, to_torch

        return self._exported(to_torch, takes_buffers(self._own))

    def to_cupy(self) -> Any:
        """The nearest CuPy array, for a tensor on a GPU. It shares the values if it can."""
        raise KindError('this tensor is on the CPU; move it with to_device("cuda") first')

    def to_coords(self) -> tuple[Array, Array]:
        """The stored entries in storage order: coordinates of shape (ndim, n), and values."""
        return entries(self._storage)

    def matvec(self, x: Any) -> Any:
        """`self @ x`, by the name that SciPy's iterative solvers call."""
        return self @ x

    def rmatvec(self, x: Any) -> Any:
        """The conjugate transpose times `x`, by the name that SciPy's iterative solvers call."""
        product = np.conj(x).T @ self if self.dtype.kind == "c" else np.transpose(x) @ self
        return (product.conj() if self.dtype.kind == "c" else product).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not all(level.kind.full for level in self.format.levels):
            raise KindError(
                "a sparse Tensor is never made dense in silence; "
                f"call to_numpy() to get all {self.size:,} elements, "
                "or to_scipy() for a library that takes SciPy's sparse arrays"
            )
        return np.array(self.to_numpy(), dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle must open in every later release, so it names only what is public.
        from rarefy.core.construct import from_buffers

        *pattern, values = self._storage.arrays()
        buffers = list(map(frozen, pattern))
        restore = partial(from_buffers, fill_value=self.fill_value.item())
        return restore, (str(self.format), self.shape, buffers, values)

    def __sizeof__(self) -> int:
        # As for a NumPy array. It is all that a Dask worker has to go by when it is sent a chunk.
        return super().__sizeof__() + self.nbytes

    def __repr__(self) -> str:
        fill = "" if self.fill_value == 0 else f", fill {self.fill_value}"
        return (
            f"<Tensor of shape {self.shape}, {self.dtype}, {self.format}{fill}, "
            f"{self.nnz:,} {'entry' if self.nnz == 1 else 'entries'}, {self.nbytes:,} bytes>"
        )

    def _repr_html_(self) -> str:
        from rarefy.array.notebook import as_html

        return as_html(self._storage, repr(self))


def _reduce_format(format: Format) -> tuple[Any, ...]:
    spelling = format._family or spell_map(format.levels)
    return Format, (spelling, format.pos_width, format.crd_width)


copyreg.pickle(Format, _reduce_format)
