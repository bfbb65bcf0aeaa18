"""Insertions into a tensor, held back until it is read so that each costs no copy."""

from __future__ import annotations

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.mlir.storage import check_subscripts


class _Batch(NamedTuple):
    coordinates: Array  # (rank, count)
    values: Array


class Insertions:
    """A tensor plus the first `count` entries of a log, which later insertions share.

    An entry of the log is a pair of subscripts and a value, or a batch from a compiled loop.
    """

    def __init__(self, base: Any, log: list[tuple[Any, Any]]) -> None:
        self.base, self.log, self.count = base, log, len(log)

    def finish(self) -> Any:
        if self.count:
            self.base = _apply(self.base, self.log[: self.count])
            self.log, self.count = [], 0
        return self.base


def insert(target: Any, subscripts: tuple[int, ...], value: Any) -> Insertions:
    return _logged(target, (check_subscripts(subscripts, unfinished(target).shape), value))


def extended(target: Any, coordinates: Array, values: Array) -> Insertions:
    """A sparse tensor with more entries, which are known to lie inside it."""
    return _logged(target, _Batch(coordinates, values))


def finished(value: Any) -> Any:
    return value.finish() if type(value) is Insertions else value


def unfinished(value: Any) -> Any:
    """Something of the value's shape, which costs nothing to get."""
    return value.base if type(value) is Insertions else value


def _logged(target: Any, entry: tuple[Any, Any]) -> Insertions:
    pending = target if isinstance(target, Insertions) else Insertions(target, [])
    log = pending.log if len(pending.log) == pending.count else pending.log[: pending.count]
    log.append(entry)
    return Insertions(pending.base, log)


def _apply(base: Any, log: list[tuple[Any, Any]]) -> Any:
    """Of two insertions at one place, the later stands."""
    if not isinstance(base, Tensor):
        changed = base.copy()
        for subscripts, value in log:
            changed[subscripts] = value
        return changed
    batches: list[tuple[Any, Any]] = [base.to_coords()]
    for kind, entries in groupby(log, type):
        if kind is _Batch:
            batches += entries
        else:
            places, held = zip(*entries, strict=True)
            batches.append((np.array(places, np.int64).T, np.array(held, base.dtype)))
    coordinates, values = (np.concatenate(found, axis=-1) for found in zip(*batches, strict=True))
    tensor = from_coords(coordinates, values, base.shape, base.format)
    last = base.format.levels[-1].kind
    if tensor.nnz == len(values) and not last.full and last.name != "structured":
        return tensor  # no place came twice
    order = np.lexsort(coordinates[::-1])
    coordinates = coordinates[:, order]
    latest = np.append((coordinates[:, 1:] != coordinates[:, :-1]).any(axis=0), True)
    return from_coords(coordinates[:, latest], values[order[latest]], base.shape, base.format)
