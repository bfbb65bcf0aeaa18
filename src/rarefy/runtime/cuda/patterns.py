"""What is worked out about a pattern on the card. It is kept with the buffer that it is about."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from rarefy.base.dtypes import INT64
from rarefy.compiler.cells import Segments
from rarefy.compiler.lower.grid import routines
from rarefy.compiler.lower.grid.phase import Derived, Table
from rarefy.formats.kinds import DENSE, Compressed, Singleton
from rarefy.formats.storage import Storage, index_type
from rarefy.runtime.cuda import lists
from rarefy.runtime.cuda.queue import DeviceArray, Queue


def table(queue: Queue, buffers: dict[str, Any], derived: Derived) -> DeviceArray:
    source, key = buffers[derived.source], (derived.table, derived.dtype, derived.length)
    if (found := source.learned.get(key)) is None:
        lists.check_positions(len(source), derived.dtype)
        found = source.learned[key] = _made(queue, source, derived)
    array: DeviceArray = found
    return array


def _made(queue: Queue, source: DeviceArray, derived: Derived) -> DeviceArray:
    if derived.table is Table.PARENTS:
        made = queue.empty(int(queue.read(source, len(source) - 1)[0]), derived.dtype)
        queue.run(routines.find_parent, len(made), made, source, len(source))
    elif derived.table is Table.RUNS:  # the end counts as one more start
        ranks = lists.counters(queue, len(source))
        queue.run(routines.mark_changes, len(source), ranks, source)
        made = queue.full(lists.scanned_total(queue, ranks) + 1, derived.dtype.type(len(source)))
        queue.run(routines.list_marked, len(source), made, ranks)
    else:
        ranks = lists.counters(queue, rows := len(source) - 1)
        queue.run(routines.mark_long, rows, ranks, source, derived.length)
        made = queue.empty(lists.scanned_total(queue, ranks), derived.dtype)
        queue.run(routines.list_marked, rows, made, ranks)
    queue.card.wait(queue.stream)  # a call on another stream may be the next to read it
    return made


def segments(queue: Queue, storage: Storage) -> tuple[Segments, ...]:
    """The longest row, and the length around a typical entry, as powers of two."""
    levels: Any = storage.levels
    kind = storage.format.levels[1].kind if len(levels) > 1 and not storage.raw else DENSE
    if not isinstance(kind, Compressed | Singleton):
        return ()
    edges, entries = levels[1].positions, len(levels[1].coordinates)
    if edges is None:
        runs = Derived(Table.RUNS, "", index_type(entries + 1))
        edges = table(queue, {"": levels[0].coordinates}, runs)
    if "segments" not in edges.learned:
        longest, squares = queue.full(1, INT64.type(0)), queue.full(1, np.float64(0))
        threads = -(-(len(edges) - 1) // routines.ROWS)
        queue.run(routines.measure_rows, threads, longest, squares, edges, len(edges) - 1)
        typical = 1 << round(math.log2(max(queue.read(squares)[0] / max(entries, 1), 1)))
        most = 1 << (int(queue.read(longest)[0]) - 1).bit_length()
        edges.learned["segments"] = Segments(heaviest=most), Segments(typical)
    found: tuple[Segments, ...] = edges.learned["segments"]
    return found


def are_equal(queue: Queue, ours: Sequence[DeviceArray], theirs: Sequence[DeviceArray]) -> bool:
    if list(map(len, ours)) != list(map(len, theirs)):
        return False
    flag = queue.full(1, INT64.type(0))
    for first, second in zip(ours, theirs, strict=True):
        queue.run(routines.differ, len(first), flag, first, second)
    return not queue.read(flag)[0]


def same_buffer(queue: Queue, first: DeviceArray, second: DeviceArray) -> bool:
    """For index buffers of tensors, which never change."""
    if first is second:
        return True
    answers = first.learned.setdefault("equals", weakref.WeakKeyDictionary())
    if second not in answers:
        answers[second] = first.dtype == second.dtype and are_equal(queue, [first], [second])
    return bool(answers[second])


def check(queue: Queue, storage: Storage) -> tuple[bool, bool]:
    """Whether the one compressed level and its singletons are in range, and whether in order."""
    counts, levels = [1, *storage.counts()], storage.format.levels
    sparse = [n for n, level in enumerate(levels) if not level.kind.full]
    buffers: Any = storage.levels
    positions, entries = buffers[sparse[0]].positions, counts[sparse[0] + 1]
    fits = len(positions) == counts[sparse[0]] + 1 and len(storage.values) == counts[-1]
    if not fits or any(counts[n + 1] != entries for n in sparse):
        return False, False
    fault = queue.full(2, INT64.type(0))
    queue.run(
        routines.check_positions, len(positions), fault, positions, len(positions) - 1, entries
    )
    columns = [part for n in sparse for part in (buffers[n][1], levels[n].size(storage.shape))]
    queue.run(routines.check_coordinates, entries, fault, positions, len(positions), *columns)
    broken, untidy = queue.read(fault)
    return not broken, not untidy
