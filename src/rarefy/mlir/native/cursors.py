"""Iteration spaces and iterators in compiled code."""

from __future__ import annotations

from rarefy.loops import values as v
from rarefy.mlir.encodings import Encoding
from rarefy.mlir.ir import Value
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.items import Positions, word
from rarefy.mlir.native.memory import level_size, load_index
from rarefy.mlir.spaces import END, child_range


def positions_of(e: Emitter, value: Value) -> Positions:
    item = e[value]
    assert isinstance(item, Positions)
    return item


def below(e: Emitter, parents: Positions, encoding: Encoding, number: int) -> Positions:
    """The space in the level `number` below a run of the level above."""
    tensor, level = parents.tensor, encoding.levels[number]
    if level.has_positions:
        positions = e.boundary.array(e.derived(tensor, lambda found: found.positions(number)))
    size = level_size(level, tensor.shape)
    ends = child_range(
        level, parents.start, parents.stop, size, lambda at: load_index(e, positions, at)
    )
    return Positions(tensor, *(e.code.let("end", end) for end in ends))


class Cursor:
    """A place in a space, which moves from its start to its end."""

    def __init__(self, e: Emitter, space: Positions, encoding: Encoding, number: int) -> None:
        self._e, self._space = e, space
        self._at = e.code.variable("position", space.start)
        self.has_more = self._at < space.stop
        self._repeats = not encoding.format.levels[number].unique
        self._coordinates = None
        if encoding.levels[number].has_coordinates:
            read = e.derived(space.tensor, lambda tensor: tensor.coordinates(number))
            self._coordinates = e.boundary.array(read)

    def coordinate(self) -> v.Value:
        """Only while the cursor `has_more`."""
        if self._coordinates is None:
            return self._e.code.let("coordinate", self._at - self._space.start)
        return load_index(self._e, self._coordinates, self._at)

    def head(self) -> v.Value:
        """The coordinate, or `END`."""
        found = self._e.code.variable("head", word(END))
        with self._e.code.when(self.has_more):
            self._e.code.set(found, self.coordinate())
        return self._e.code.let("head", found)

    def advance(self, coordinate: v.Value) -> Positions:
        """Move past the entries that have the current `coordinate`, and give their iterator."""
        code = self._e.code
        start = code.let("start", self._at)
        code.set(self._at, start + 1)
        if self._repeats:
            self._skip_below(coordinate + 1)
        return Positions(self._space.tensor, start, code.let("stop", self._at))

    def pass_over(self, coordinate: v.Value) -> Positions:
        """Move past `coordinate`, and give its iterator, which is empty if the space lacks it."""
        self._skip_below(coordinate)
        start = self._e.code.let("start", self._at)
        self._skip_below(coordinate + 1)
        return Positions(self._space.tensor, start, self._e.code.let("stop", self._at))

    def _skip_below(self, coordinate: v.Value) -> None:
        code, space = self._e.code, self._space
        if self._coordinates is None:
            code.set(self._at, space.start + v.least(coordinate, space.stop - space.start))
            return
        with code.repeat(self.has_more) as found:
            with code.when(self.coordinate() >= coordinate):
                code.leave(found)
            code.set(self._at, self._at + 1)
