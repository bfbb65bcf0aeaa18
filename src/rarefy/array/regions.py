"""The elements that a key selects, as a product of factors. The product is never listed.

In `T[1:9:2, rows, columns]` the slice is one factor, and the two arrays, which pair up, are
another. From `np.ix_` each array is a factor of its own.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rarefy.array.axes import Shape
from rarefy.array.formula import read
from rarefy.array.keys import Key, picked, range_of
from rarefy.array.layouts import pays_for
from rarefy.base.dtypes import Array
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import IndexValue, Literal, Node, Stored, apply
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor


@dataclass(frozen=True, slots=True)
class Stride:
    """A slice, or with no axis an integer."""

    dim: int
    chosen: range
    axis: int | None

    def place(self, at: Array) -> tuple[dict[int, Array], Array | bool]:
        steps = np.zeros(at.shape[1], np.int64) if self.axis is None else at[self.axis]
        return {self.dim: steps * self.chosen.step + self.chosen.start}, True

    def test(self, tensor: Tensor, indices: tuple[str, ...], operands: list[Any]) -> Node | None:
        if len(self.chosen) == tensor.shape[self.dim]:
            return None
        low, high = sorted((self.chosen[0], self.chosen[-1]))
        here, first = IndexValue(Affine.of(indices[self.dim])), _given(operands, np.int64(low))
        last = _given(operands, np.int64(high))
        inside = apply(
            "logical_and", apply("less_equal", first, here), apply("less_equal", here, last)
        )
        if (step := abs(self.chosen.step)) == 1:
            return inside
        rest = apply("remainder", apply("subtract", here, first), _given(operands, np.int64(step)))
        return apply("logical_and", inside, apply("equal", rest, Literal(0)))


@dataclass(frozen=True, slots=True)
class Picks:
    """Index arrays that vary along the same axes, all broadcast to those."""

    columns: dict[int, Array]  # by dimension
    axes: tuple[int, ...]

    def place(self, at: Array) -> tuple[dict[int, Array], Array | bool]:
        """The coordinates of these places, and whether each is the last to have its own."""
        where = tuple(at[axis] for axis in self.axes) or (np.zeros(at.shape[1], np.intp),)
        columns = {dim: np.atleast_1d(column) for dim, column in self.columns.items()}
        return {dim: c[where] for dim, c in columns.items()}, _is_last(list(columns.values()))[
            where
        ]

    def test(self, tensor: Tensor, indices: tuple[str, ...], operands: list[Any]) -> Node | None:
        columns = [column.ravel() for column in self.columns.values()]
        sides = [tensor.shape[dim] for dim in self.columns]
        subscripts = [indices[dim] for dim in self.columns]
        if len(sides) > 1 or not pays_for(tensor, sides[0]):
            return Stored(_given(operands, from_coords(columns, True, sides, "csf"), *subscripts))
        flags = np.zeros(sides, bool)
        flags[columns[0]] = True
        return _given(operands, flags, *subscripts)


Factor: TypeAlias = Stride | Picks


@dataclass(frozen=True, slots=True)
class Region:
    shape: Shape  # of `A[key]`
    factors: list[Factor]

    def place(self, at: Array) -> tuple[list[Array], Array]:
        """For places in `A[key]`, the coordinates in `A`, and whether NumPy would keep each."""
        coords: dict[int, Array] = {}
        kept = np.ones(at.shape[1], bool)
        for factor in self.factors:
            columns, last = factor.place(at)
            coords |= columns
            kept &= last
        return [coords[dim] for dim in sorted(coords)], kept

    def test(self, tensor: Tensor, indices: tuple[str, ...], operands: list[Any]) -> Node:
        """True at the points inside. The operands that it reads are added to `operands`."""
        inside: Node | None = None
        for factor in self.factors:
            if (test := factor.test(tensor, indices, operands)) is not None:
                inside = test if inside is None else apply("logical_and", inside, test)
        return Literal(True) if inside is None else inside


def region(key: Key, shape: Shape) -> Region:
    factors: list[Factor] = []
    # The plain part leaves these dimensions: each a dimension of the tensor or None, and a range.
    left: list[tuple[int | None, range]] = []
    dims = iter(range(len(shape)))
    for part in key.plain:
        if part is None:
            left.append((None, range(1)))
        elif type(part) is int:
            start = part % shape[dim := next(dims)]
            factors.append(Stride(dim, range(start, start + 1), None))
        else:
            left.append((dim := next(dims), range_of(part, shape[dim])))
    columns, spread = picked(key.picks, tuple(len(chosen) for _, chosen in left))
    others = [pair for n, pair in enumerate(left) if n not in key.picks]
    for n, (own, chosen) in enumerate(others):
        if own is not None:
            factors.append(Stride(own, chosen, n + len(spread) * (n >= key.place)))
    named = zip((left[n][0] for n in key.picks), columns, strict=True)
    factors += _grouped({d: column for d, column in named if d is not None}, spread, key.place)
    sides = [len(chosen) for _, chosen in others]
    return Region((*sides[: key.place], *spread, *sides[key.place :]), factors)


def _grouped(columns: dict[int, Array], spread: Shape, place: int) -> list[Picks]:
    groups: list[tuple[set[int], list[int]]] = []  # the axes along which some dimensions vary
    for dim, column in columns.items():
        skipped = len(spread) - column.ndim
        axes, dims = {skipped + n for n, side in enumerate(column.shape) if side != 1}, [dim]
        for group in [group for group in groups if group[0] & axes]:
            groups.remove(group)
            axes, dims = axes | group[0], group[1] + dims
        groups.append((axes, dims))
    factors = []
    for axes, dims in groups:
        shape = [side if axis in axes else 1 for axis, side in enumerate(spread)]
        units = tuple(axis for axis in range(len(spread)) if axis not in axes)
        full = {dim: np.broadcast_to(columns[dim], shape).squeeze(units) for dim in sorted(dims)}
        factors.append(Picks(full, tuple(place + axis for axis in sorted(axes))))
    return factors


def _is_last(columns: list[Array]) -> Array:
    """For each pick, whether no later one has the same coordinates."""
    flat = [column.ravel() for column in columns]
    order = np.lexsort(flat[::-1])  # which is stable
    last = np.ones(len(order), bool)
    ranked = [column[order] for column in flat]
    last[order[:-1]] = np.any([column[1:] != column[:-1] for column in ranked], axis=0)
    return last.reshape(columns[0].shape)


def _given(operands: list[Any], value: Any, *subscripts: str) -> Node:
    operands.append(value)
    return read(len(operands) - 1, *subscripts)
