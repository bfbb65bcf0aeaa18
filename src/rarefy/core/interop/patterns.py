"""The checked copy of another library's pattern, kept for as long as that array lives.

Comparing the index buffers with it at each call is exact, and quicker than checking them again.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.formats.storage import Storage, readable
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


_KNOWN: dict[int, tuple[Any, Any, Storage]] = {}  # by `id`, since sparse arrays have no hash


def recalled(array: Any, parts: Parts) -> Storage | None:
    """The array over the remembered pattern, if it still has that."""
    _, key, known = _KNOWN.get(id(array), (None, None, None))
    if known is None or key != parts.key:
        return None
    pairs = zip(known.arrays()[-1 - len(parts.pattern) : -1], parts.pattern, strict=True)
    if all(a.shape == b.shape and same_buffer(a, readable(b)) for a, b in pairs):
        return known._replace(values=readable(parts.values).reshape(-1))
    return None


def remember(array: Any, parts: Parts, storage: Storage) -> None:
    if storage.values.size == parts.values.size:
        key, known = id(array), _KNOWN  # globals may be gone when the interpreter ends
        alive = weakref.ref(array, lambda _: known.pop(key, None))
        known[key] = alive, parts.key, storage._replace(values=np.empty(0, storage.values.dtype))
