"""The checked copy of another library's pattern, kept for as long as that array lives.

Comparing the index buffers with it at each call is exact, and quicker than checking them again.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.formats.storage import Storage, readable
from rarefy.runtime.operand import Operand
from rarefy.runtime.twins import same_buffer


class Parts(NamedTuple):
    """Another library's sparse array as it is now, unchecked."""

    kind: Any  # its layout and shape
    pattern: Sequence[Array]
    values: Array

    def lend_to(self, storage: Storage) -> bool:
        """True if the storage has these very values, and so these entries in this order."""
        return storage.borrowed and np.may_share_memory(storage.values, self.values)

    @property
    def key(self) -> Any:
        return self.kind, self.values.dtype, self.values.shape


@dataclass(slots=True)
class _Known:
    alive: Any  # a weak reference, which drops this record
    parts: Callable[[Any], Parts]
    key: Any
    storage: Storage  # with no values
    # For a small array: its values, the bytes of its pattern, and its operand at the last call.
    latest: tuple[Array, list[bytes], Operand] | None = None


_KNOWN: dict[int, _Known] = {}  # by `id`, since sparse arrays have no hash
_SMALL = 1 << 14  # indices; more take longer to compare than an operand takes to make


def recalled(array: Any, parts: Parts) -> Storage | None:
    """The array over the remembered pattern, if it still has that."""
    if (known := _KNOWN.get(id(array))) is None or known.key != parts.key:
        return None
    pairs = zip(known.storage.arrays()[-1 - len(parts.pattern) : -1], parts.pattern, strict=True)
    if not all(a.shape == b.shape and same_buffer(a, readable(b)) for a, b in pairs):
        return None
    values = readable(parts.values)
    storage = known.storage._replace(values=values.reshape(-1))
    # PyTorch gives a new view of the values each time, which `unchanged` could not recognise.
    if values is getattr(array, "data", None) and sum(b.size for b in parts.pattern) <= _SMALL:
        known.latest = values, _bytes(parts), Operand(storage)
    return storage


def unchanged(array: Any) -> Operand | None:
    """The operand that a small array was at its last call, if only its values have changed."""
    if (known := _KNOWN.get(id(array))) is None or known.latest is None:
        return None
    (values, pattern, operand), parts = known.latest, known.parts(array)
    same = parts.values is values and parts.key == known.key and _bytes(parts) == pattern
    return operand if same else None


def _bytes(parts: Parts) -> list[bytes]:
    return [buffer.tobytes() for buffer in parts.pattern]


def remember(array: Any, parts_of: Callable[[Any], Parts], storage: Storage) -> None:
    if storage.values.size == (parts := parts_of(array)).values.size:
        key, known = id(array), _KNOWN  # globals may be gone when the interpreter ends
        alive = weakref.ref(array, lambda _: known.pop(key, None))
        pattern = storage._replace(values=np.empty(0, storage.values.dtype))
        known[key] = _Known(alive, parts_of, parts.key, pattern)
