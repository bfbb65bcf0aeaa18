"""A program once it has met its operands: typed assignments, and the numbers that they name."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Assignment, Axis, Expr, Index, Size
from rarefy.formats.format import Format
from rarefy.formats.levels import Level

DIAGONAL = "e"  # starts the names of the one-element tensors that stand for `i == j`
LINK = f"{DIAGONAL}link"  # the one that ties an index to a subscript, and carries a pattern to it


class Output(NamedTuple):
    """A tensor that the caller gets: the result, or the new contents of an updated operand."""

    name: str  # the user's
    tensor: str
    format: Format
    shape: tuple[int, ...]
    fill: Expr
    updates: bool


class Guess(Enum):
    """What a rewrite takes for granted of the data. It is checked at each call."""

    TAME = "no nan or opposite infinity meets an infinite gap"
    SPLIT = "a sum that is done in parts is finite, and its parts do not cancel"
    FILLED = "a sparse divisor has no gaps"
    MOSTLY_FILLED = "a sparse divisor has more entries than gaps"
    SCALARS = "scalar operands decide fill values as they did when the plan was made"
    FINITE = "what a false comparison multiplies is finite"


class RangeCheck(NamedTuple):
    """A subscript that reads index arrays, and the side within which it must stay."""

    position: Expr
    side: Size
    subject: str  # that side, in the user's words


class Problem(NamedTuple):
    assignments: tuple[Assignment, ...]
    guards: dict[str, Guess]  # scalars that must come out false, or the guess was wrong
    checks: dict[str, RangeCheck]  # scalars that must come out false, or the call is an error
    conditions: tuple[tuple[Expr, bool], ...]  # on scalar operands, and how each came out
    outputs: tuple[Output, ...]  # the result is last
    numbers: dict[str, int]
    labels: dict[str, str]  # the user's names for tensors and indices
    narrowed: tuple[tuple[Expr, DType], ...]
    widths: tuple[str, ...]  # the symbols that are extents of dense innermost levels


def is_pattern(expr: Expr) -> bool:
    """True for a sparse operand or a diagonal. A padded dense operand has too few gaps to count."""
    return isinstance(expr, Access) and bool(expr.sparse_depth or expr.tensor.startswith(DIAGONAL))


def buffer_name(tensor: str, part: str, level: int | None = None) -> str:
    """`part` is pos or crd with a level, or values or fill with none."""
    return f"{tensor}_{part}{'' if level is None else level}"


def tensor_of(buffer: str) -> str:
    return buffer.partition("_")[0]


def is_buffer(symbol: str) -> bool:
    """As a size, a buffer's name stands for its length."""
    return symbol.partition("_")[2].rstrip("0123456789") in ("pos", "crd", "values")


def buffer_names(tensor: str, levels: Sequence[Level]) -> list[str]:
    """In the order of `Storage.arrays`."""
    names = []
    for n, level in enumerate(levels):
        names += [buffer_name(tensor, "pos", n)] * level.kind.has_positions
        names += [buffer_name(tensor, "crd", n)] * level.kind.has_coordinates
    return [*names, buffer_name(tensor, "values")]


def is_notable(fill: Any) -> bool:
    """True for a fill value that can decide an operator. Any other is passed at each call."""
    if fill == 0:
        return True
    dtype = fill.dtype
    wanted = (1, dtypes.convert(-1, dtype), dtypes.lowest(dtype), dtypes.highest(dtype))
    return bool(np.isnan(fill)) or any(fill == value for value in wanted)


def level_size(level: Level, side: Size) -> Size:
    return Size(None, level.modulus) if level.modulus else side.blocks(level.divisor or 1)


def whole_access(
    tensor: str, levels: Sequence[Level], indices: Sequence[Index], gap: Expr
) -> Access:
    """`tensor[indices]`, for a tensor whose shape is the indices' extents."""
    axes = []
    for level in levels:
        side = indices[level.dim].extent
        axes.append(
            Axis(level, Affine.of(indices[level.dim]), level_size(level, side), False, side)
        )
    return Access(gap.dtype, tensor, tuple(axes), gap)
