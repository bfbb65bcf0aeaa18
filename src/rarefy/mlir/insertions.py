"""Insertions into a tensor, held back until it is read so that each costs no copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.mlir.storage import check_subscripts


class Insertions:
    """A tensor plus the first `count` entries of a log, which later insertions share."""

    def __init__(self, base: Any, log: list[tuple[tuple[int, ...], Any]]) -> None:
        self.base, self.log, self.count = base, log, len(log)

    def finish(self) -> Any:
        if self.count:
            # Of two insertions at one place, the later stands.
            self.base = _apply(self.base, dict(self.log[: self.count]))
            self.log, self.count = [], 0
        return self.base


def insert(target: Any, subscripts: tuple[int, ...], value: Any) -> Insertions:
    pending = target if isinstance(target, Insertions) else Insertions(target, [])
    check_subscripts(subscripts, pending.base.shape)
    log = pending.log if len(pending.log) == pending.count else pending.log[: pending.count]
    log.append((subscripts, value))
    return Insertions(pending.base, log)


def finished(value: Any) -> Any:
    return value.finish() if type(value) is Insertions else value


def _apply(base: Any, entries: dict[tuple[int, ...], Any]) -> Any:
    if not isinstance(base, Tensor):
        changed = base.copy()
        for subscripts, value in entries.items():
            changed[subscripts] = value
        return changed
    coordinates, values = base.to_coords()
    entries = dict(zip(map(tuple, coordinates.T.tolist()), values, strict=True)) | entries
    values = np.array(list(entries.values()), base.dtype)
    return from_coords(np.array(list(entries)).T, values, base.shape, base.format)
