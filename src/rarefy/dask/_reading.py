"""A file as a Dask array: tasks read parts of it, and send each entry to its chunk."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.construct import asarray, from_coords
from rarefy.dask import _binary_parts, _text_parts
from rarefy.dask._chunks import (
    Block,
    Cuts,
    as_array,
    blank,
    blocks_of,
    checked_chunks,
    cuts_of,
    key_name,
    sliced,
)
from rarefy.dask._parts import Contents, Part
from rarefy.dask._tasks import keep_to_one_thread
from rarefy.formats.format import Format, Spelling, at_rank, is_dense
from rarefy.io import hdf5_arrays, matrix_market
from rarefy.io.contents import default_format
from rarefy.io.dispatch import file_type
from rarefy.io.entries import Entries, join
from rarefy.io.files import as_path, blaming
from rarefy.io.symmetry import mirror_entries, mirrored_type

_SURVEYS: dict[object, Callable[[Path], Contents]] = {
    matrix_market.read: _text_parts.survey,
    hdf5_arrays.read: _binary_parts.survey,
}
# Coordinates and values, in a plain tuple so that Dask can weigh it when it spills.
_Piece = tuple[tuple[Array, ...], Array]


def read(path: str | os.PathLike[str], chunks: Any, format: Spelling | None = None) -> Any:
    """A Matrix Market or Binsparse file as a lazy Dask array, which no one process holds whole.

    `chunks` is as for `from_tensor`, and `format` is that of each chunk. Only the header is read
    now. Every worker must be able to open `path`.
    """
    file = as_path(path).absolute()
    wanted = None if format is None else Format(format)
    if (survey := _SURVEYS.get(file_type(file).read)) is None:
        raise InvalidError(f"{file}: only Matrix Market and Binsparse files are read by parts")
    with blaming(file):
        contents, status = survey(file), file.stat()
    lengths = checked_chunks(chunks, contents.shape)
    usual = default_format(tuple(map(max, lengths)), contents.count // math.prod(map(len, lengths)))
    wanted = at_rank(wanted or contents.format or usual, len(lengths))
    name = key_name("read", str(file), status.st_mtime_ns, status.st_size, lengths, str(wanted))
    cuts = tuple(map(cuts_of, lengths))
    mirrored = contents.symmetry != "general"
    layer: dict[Any, Any] = {}
    pieces: dict[Block, list[Any]] = {block: [] for block in blocks_of(cuts)}
    for number, part in enumerate(contents.parts):
        layer[key := (f"part-{name}", number)] = (_Deal(file, part, cuts, mirrored),)
        layer[f"count-{name}", number] = (itemgetter(0), key)
        for block in pieces:
            if mirrored or part.may_hold(_box(cuts, block)):
                pieces[block].append(piece := (f"piece-{name}", number, *block))
                layer[piece] = (_Pick(block), key)
    counts = [(f"count-{name}", number) for number in range(len(contents.parts))]
    layer[total := f"total-{name}"] = (_Count(file, contents.count), *counts)
    header = replace(contents, parts=())
    for block, keys in pieces.items():
        # A chunk that needs only some of the parts does not wait for the others to be counted.
        checks = [total] if len(keys) == len(counts) else []
        layer[(name, *block)] = (_Gather(file, header, _box(cuts, block), wanted), *keys, *checks)
    dtype = mirrored_type(contents.dtype, contents.symmetry)
    meta = blank((0,) * len(lengths), wanted, dtype, contents.fill)
    return as_array(name, layer, lengths, meta)


def _box(cuts: tuple[Cuts, ...], block: Block) -> tuple[tuple[int, int], ...]:
    return tuple((side[n], side[n + 1]) for side, n in zip(cuts, block, strict=True))


@dataclass(frozen=True, slots=True)
class _Deal:
    """Reads a part. Gives its number of entries, and those of each chunk."""

    path: Path
    part: Part
    cuts: tuple[Cuts, ...]
    mirrored: bool  # if so, an entry also goes to the chunk of its image

    def __call__(self) -> tuple[int, dict[Block, _Piece]]:
        keep_to_one_thread()
        with blaming(self.path):
            entries = self.part.read(self.path)
        numbers = self._chunk_numbers(entries.coords)
        sources = np.arange(len(numbers))
        if self.mirrored:
            images = self._chunk_numbers(entries.coords[::-1])
            elsewhere = np.flatnonzero(images != numbers)
            sources = np.concatenate([sources, elsewhere])
            numbers = np.concatenate([numbers, images[elsewhere]])
        order = np.argsort(numbers, kind="stable")
        counts, pieces = [len(side) - 1 for side in self.cuts], {}
        for run in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            if len(run):
                block, taken = np.unravel_index(numbers[run[0]], counts), sources[run]
                coords = tuple(column[taken] for column in entries.coords)
                pieces[tuple(map(int, block))] = coords, entries.values[taken]
        return len(entries.values), pieces

    def _chunk_numbers(self, coords: tuple[Array, ...]) -> Array:
        numbers = np.zeros(len(coords[0]), np.int64)
        for side, column in zip(self.cuts, coords, strict=True):
            if len(side) > 2:
                numbers = numbers * (len(side) - 1) + np.searchsorted(side[1:-1], column, "right")
        return numbers


@dataclass(frozen=True, slots=True)
class _Pick:
    block: Block

    def __call__(self, dealt: tuple[int, dict[Block, _Piece]]) -> _Piece | None:
        return dealt[1].get(self.block)


@dataclass(frozen=True, slots=True)
class _Count:
    path: Path
    expected: int

    def __call__(self, *counts: int) -> None:
        if sum(counts) != self.expected:
            raise InvalidError(
                f"{self.path}: the header calls for {self.expected} entries, "
                f"but the file has {sum(counts)}"
            )


@dataclass(frozen=True, slots=True)
class _Gather:
    path: Path
    contents: Contents
    box: tuple[tuple[int, int], ...]
    format: Format

    def __call__(self, *pieces: _Piece | None) -> Any:
        keep_to_one_thread()
        contents = self.contents
        nothing = Entries((np.zeros(0, np.int32),) * len(self.box), np.zeros(0, contents.dtype))
        entries = join([nothing, *(Entries(*piece) for piece in pieces if piece)])
        with blaming(self.path):
            tensor = (
                self._plain(entries) if contents.symmetry == "general" else self._mirrored(entries)
            )
            tensor = asarray(tensor, self.format, fill_value=contents.fill)
        return tensor.to_numpy() if is_dense(self.format) else tensor

    def _plain(self, entries: Entries) -> Any:
        coords = [
            column - np.int64(start) if start else column
            for column, (start, _) in zip(entries.coords, self.box, strict=True)
        ]
        shape = [stop - start for start, stop in self.box]
        # As in `rarefy.read`, a dense file loses its zeros on the way to a sparse format.
        own = self.contents.format
        format = own if own and is_dense(own) else self.format
        return from_coords(coords, entries.values, shape, format, fill_value=self.contents.fill)

    def _mirrored(self, entries: Entries) -> Any:
        both = mirror_entries(entries, self.contents.shape[0], self.contents.symmetry, None)
        part = sliced(both, tuple(slice(*span) for span in self.box))
        return part.with_fill_value(self.contents.fill)
