"""Buffers that a tensor shares with its views, and perhaps with another library's array.

Kernels trust a pattern, and results share their operands' patterns, so neither may see index
buffers that something else can write to. A tensor that shares those with SciPy or PyTorch copies
them when a kernel first needs them. It goes on sharing the values, which `eliminate_zeros` moves,
so it watches the lent index buffers and takes a new copy when they change.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.base.errors import InvalidError, RarefyError
from rarefy.core.interop import from_foreign
from rarefy.formats.checks import checked_storage
from rarefy.formats.storage import Storage, common_index_type, map_pattern

_WATCHED = 256  # bytes at the end of each buffer. Comparing all would cost as much as a kernel.


class Shared:
    """`storage` has lent index buffers until a private copy is asked for."""

    def __init__(self, storage: Storage, exclusive: bool = False) -> None:
        self.storage = storage
        self.trusted: Storage | None = None  # what `private` gave, until `ends` show a change
        self._exclusive = exclusive  # no kernel has seen the pattern, so it can be given away
        self._lent: Storage | None = None
        self.ends: list[tuple[bytes, memoryview]] = []
        self._source: tuple[Any, tuple[int, ...]] | None = None  # the other array, and its shape

    @classmethod
    def lent(cls, storage: Storage, source: Any = None) -> Shared:
        shared = cls(storage)
        shared._watch(storage)
        if source is not None:
            shared.follows(source)
        return shared

    def follows(self, source: Any) -> None:
        self._source = source, tuple(source.shape)

    def current(self) -> Storage:
        """For a description, not for a kernel."""
        for before, now in self.ends:
            if not before.startswith(now):
                self._follow()
                break
        return self.storage

    def is_lent(self) -> bool:
        return self.current() is self._lent

    def private(self) -> Storage:
        if self.is_lent():
            try:
                self.storage = _checked(map_pattern(self.storage, np.copy))
            except RarefyError:  # a change that the watched ends do not show
                self._follow()
                return self.private()
        self._exclusive, self.trusted = False, self.storage
        return self.storage

    def lend(self) -> Storage:
        """With index buffers of one signed type, which are the same ones for every borrower."""
        storage = self.current()
        lent = self._lent or storage
        dtype = common_index_type(lent)
        if any(
            buffer.dtype != dtype or not buffer.flags.writeable for buffer in lent.arrays()[:-1]
        ):
            self._watch(map_pattern(self.private(), lambda buffer: buffer.astype(dtype)))
        elif self._lent is None:
            self._watch(storage if self._exclusive else map_pattern(storage, np.copy))
        assert self._lent is not None
        return self._lent

    def _watch(self, lent: Storage) -> None:
        ends = (buffer.view(np.uint8)[-_WATCHED:].data for buffer in lent.arrays()[:-1])
        self._lent, self.ends = lent, [(end.tobytes(), end) for end in ends]

    def _follow(self) -> None:
        self.trusted = None
        try:
            self.storage = self._read_again()
        except RarefyError as error:
            if self.storage is self._lent:
                raise _changed(error) from None
        else:
            if self.storage.borrowed:
                return self._watch(self.storage)
        self._lent, self.ends, self._source = None, [], None  # what it has now is private

    def _read_again(self) -> Storage:
        assert self._lent is not None
        if self._source is None:
            return _checked(_without_spare_room(self._lent))
        source, shape = self._source
        storage = from_foreign(source, None) if tuple(source.shape) == shape else None
        if storage is None or storage.values.dtype != self._lent.values.dtype:
            raise InvalidError("it has another shape or type")
        return storage


def _without_spare_room(storage: Storage) -> Storage:
    """SciPy drops entries by moving the rest to the front of their buffers."""
    levels, counts = list(storage.levels), storage.counts()
    depth = max(n for n, level in enumerate(levels) if level.coordinates is not None)
    positions, coordinates = levels[depth]
    if positions is None or coordinates is None or not len(positions) or not counts[depth]:
        return storage
    used = max(int(positions[-1]), 0)
    levels[depth] = levels[depth]._replace(coordinates=coordinates[:used])
    values = storage.values[: used * (counts[-1] // counts[depth])]
    return storage._replace(levels=tuple(levels), values=values)


def _checked(storage: Storage) -> Storage:
    *buffers, values = storage.arrays()
    checked, tidy = checked_storage(storage.format, storage.shape, buffers, values, storage.fill)
    if not tidy:
        raise InvalidError("its entries are no longer sorted and unique")
    return checked


def _changed(how: RarefyError) -> InvalidError:
    return InvalidError(
        f"this tensor shares its index buffers with an array that has since been changed: {how}. "
        "Wrap that array again, or call copy() before changing it"
    )
