"""Parts of a Binsparse file. Each is a range of the first level, with all that lies below it."""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.construct import adopted
from rarefy.dask._parts import Contents, part_count
from rarefy.io.binsparse import read_array, read_descriptor
from rarefy.io.descriptor import Descriptor
from rarefy.io.entries import Entries
from rarefy.io.hdf5 import dataset, open_group


def survey(path: Path) -> Contents:
    with open_group(path) as group:
        file = _File(group, descriptor := read_descriptor(group))
        if not descriptor.shape:
            raise InvalidError("a scalar has no parts; use rarefy.read")
        dtype = file.array("values", 0, 0).dtype
        fill = file.array("fill_value", 0, 1)[0] if descriptor.has_fill else 0
        top, count = file.top_level_size(), descriptor.count
        if (ends := (file.values_before(0), file.values_before(top))) != (0, count):
            raise InvalidError(
                f"the descriptor says {count} values, the indices {ends[1] - ends[0]}"
            )
        file.array("values", max(count - 1, 0), count)  # the count is now backed by the file
        parts = part_count(count)
        shares = (count * number // parts for number in range(1, parts))
        inner = {bisect_left(range(top), share, key=file.values_before) for share in shares}
    cuts = [0, *sorted(inner - {0, top}), top]
    ranges = tuple(_Range(descriptor, *span) for span in itertools.pairwise(cuts))
    format = descriptor.layout.format()
    return Contents(descriptor.shape, count, dtype, descriptor.symmetry, ranges, format, fill)


@dataclass(frozen=True, slots=True)
class _Range:
    descriptor: Descriptor
    start: int
    stop: int

    def read(self, path: Path) -> Entries:
        descriptor, start, stop = self.descriptor, self.start, self.stop
        with open_group(path) as group:
            buffers, values = _File(group, descriptor).below(start, stop)
        shape, dim = list(descriptor.shape), descriptor.layout.order[0]
        if dense := _starts_dense(descriptor):
            shape[dim] = stop - start
        coords, values = adopted(descriptor.layout.format(), shape, buffers, values).to_coords()
        coords[dim] += start if dense else 0
        return Entries(tuple(coords), values)

    def may_hold(self, box: tuple[tuple[int, int], ...]) -> bool:
        start, stop = box[self.descriptor.layout.order[0]]
        return not _starts_dense(self.descriptor) or (start < self.stop and self.start < stop)


def _starts_dense(descriptor: Descriptor) -> bool:
    return descriptor.layout.levels[0][0] == "dense"


@dataclass(frozen=True, slots=True)
class _File:
    group: Any
    descriptor: Descriptor

    def array(self, name: str, start: int, stop: int) -> Array:
        array = read_array(dataset(self.group, name), self.descriptor, name, slice(start, stop))
        if self.descriptor.types[name].startswith("iso"):
            return np.full(max(stop - start, 0), array[0])
        if start < 0 or len(array) != stop - start:
            raise InvalidError(f"array {name} has no elements {start} to {stop}")
        return array

    def top_level_size(self) -> int:
        if _starts_dense(self.descriptor):
            return self.descriptor.shape[self.descriptor.layout.order[0]]
        self.array("indices_0", 0, 0)  # checks that it is there
        return len(self.group["indices_0"])

    def values_before(self, position: int) -> int:
        """The number of values under the first level's positions up to this one."""
        for depth, sparse_rank in self._levels():
            if depth and sparse_rank:
                position = int(self.array(f"pointers_to_{depth}", position, position + 1)[0])
            elif depth:
                position *= self._side(depth)
        return position

    def below(self, start: int, stop: int) -> tuple[list[Array], Array]:
        """The buffers of a tensor that has only these positions of the first level."""
        buffers = []
        for depth, sparse_rank in self._levels():
            if sparse_rank:
                pointers = np.array([start, stop])
                if depth:
                    pointers = self.array(f"pointers_to_{depth}", start, stop + 1)
                start, stop = int(pointers[0]), int(pointers[-1])
                buffers.append(pointers - pointers[0])
                levels = range(depth, depth + sparse_rank)
                buffers += [self.array(f"indices_{level}", start, stop) for level in levels]
            elif depth:
                start, stop = start * self._side(depth), stop * self._side(depth)
        return buffers, self.array("values", start, stop)

    def _side(self, depth: int) -> int:
        return self.descriptor.shape[self.descriptor.layout.order[depth]]

    def _levels(self) -> Iterator[tuple[int, int]]:
        """Each level's depth, and the dimensions that it spans if sparse, or 0 if dense."""
        depth = 0
        for kind, rank in self.descriptor.layout.levels:
            if kind == "sparse":
                yield depth, rank
            else:
                yield from ((depth + n, 0) for n in range(rank))
            depth += rank
