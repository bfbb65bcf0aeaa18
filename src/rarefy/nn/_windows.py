"""The geometry of a window that slides over one to three spatial dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from rarefy.base import limits
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import IndexValue, Literal, Node, Ref, Subscript, apply, ref

Numbers: TypeAlias = int | Sequence[int]


@dataclass(frozen=True)
class Side:
    """One spatial dimension. `site` indexes the output and `tap` the window."""

    site: str
    tap: str
    length: int
    window: int
    stride: int
    padding: int
    dilation: int

    @property
    def reach(self) -> int:
        return self.dilation * (self.window - 1) + 1

    @property
    def outputs(self) -> int:
        return (self.length + 2 * self.padding - self.reach) // self.stride + 1

    @property
    def subscript(self) -> Subscript:
        return Affine.sum([(self.site, self.stride), (self.tap, self.dilation)], -self.padding)


@dataclass(frozen=True)
class Window:
    sides: tuple[Side, ...]

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(side.site for side in self.sides)

    @property
    def taps(self) -> tuple[str, ...]:
        return tuple(side.tap for side in self.sides)

    @property
    def padded(self) -> bool:
        return any(side.padding for side in self.sides)

    @property
    def volume(self) -> int:
        return math.prod(side.window for side in self.sides)

    @property
    def sizes(self) -> dict[str, int]:
        return {s.site: s.outputs for s in self.sides} | {s.tap: s.window for s in self.sides}

    def read(self, channel: str | Subscript) -> Ref:
        return ref("x", "n", *(side.subscript for side in self.sides), channel)

    def read_zero_padded(self, channel: str | Subscript, fill: Any) -> Node:
        """Out of range, a tensor reads its fill value. Padding is 0 whatever that is."""
        element = self.read(channel)
        if fill == 0 or not self.padded:
            return element
        tests = []
        for side in self.sides:
            at = IndexValue(side.subscript)
            tests += [
                apply("greater_equal", at, Literal(0)),
                apply("less", at, Literal(side.length)),
            ]
        inside = reduce(lambda a, b: apply("logical_and", a, b), tests)
        return apply("where", inside, element, Literal(fill.dtype.type(0)))

    def taps_inside(self) -> Node:
        """How many of this site's taps are not padding."""
        counts: list[Node] = []
        for side in self.sides:
            if not side.padding:
                counts.append(Literal(side.window))
                continue
            start = Affine.sum([(side.site, side.stride)], -side.padding)
            before = apply(
                "floor_divide", IndexValue(start * -1 + (side.dilation - 1)), Literal(side.dilation)
            )
            upto = apply(
                "floor_divide",
                IndexValue(start * -1 + (side.length + side.dilation - 1)),
                Literal(side.dilation),
            )
            counts.append(
                apply(
                    "subtract",
                    apply("minimum", upto, Literal(side.window)),
                    apply("maximum", before, Literal(0)),
                )
            )
        return reduce(lambda a, b: apply("multiply", a, b), counts)


def spatial_rank(shape: tuple[int, ...]) -> int:
    if not 3 <= len(shape) <= 5:
        raise InvalidError(
            f"x is (batch, *spatial, channels) with 1 to 3 spatial dimensions, not {shape}"
        )
    return len(shape) - 2


def each_side(value: Numbers, rank: int, what: str, least: int) -> tuple[int, ...]:
    given = value.tolist() if isinstance(value, np.ndarray) else value
    numbers = tuple(given) if isinstance(given, Sequence) else (given,) * rank
    if not all(isinstance(number, int | np.integer) for number in numbers):
        raise KindError(f"{what} is an integer, or one for each spatial dimension, not {value!r}")
    if len(numbers) != rank:
        raise InvalidError(
            f"{what} has {len(numbers)} numbers, but x has {rank} spatial dimensions"
        )
    if min(numbers) < least:
        raise InvalidError(f"{what} is {value}, but must be at least {least}")
    if max(numbers) > limits.SIDE:
        raise InvalidError(f"{what} is {value}, but must be at most 2**62")
    return tuple(map(int, numbers))


def window_over(
    shape: tuple[int, ...], window: Numbers, stride: Numbers, padding: Numbers, dilation: Numbers
) -> Window:
    rank = spatial_rank(shape)
    given = (
        (window, "the window", 1),
        (stride, "stride", 1),
        (padding, "padding", 0),
        (dilation, "dilation", 1),
    )
    numbers = (each_side(value, rank, what, least) for value, what, least in given)
    sides = tuple(map(Side, "ijk", "pqr", shape[1:-1], *numbers))
    for dim, side in enumerate(sides):
        if side.outputs < 1:
            raise InvalidError(
                f"the window spans {side.reach} in spatial dimension {dim}, "
                f"but the input has {side.length} there, with padding {side.padding}"
            )
    return Window(sides)
