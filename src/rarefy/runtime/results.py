"""Gives a computed tensor's buffers the format that was asked for."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.base.dtypes import INT32, Array
from rarefy.compiler.algebra.problem import Output, buffer_name
from rarefy.formats.kinds import Buffers, Kind
from rarefy.formats.storage import Storage, with_widths
from rarefy.runtime.steps import StepCode


def collected(output: Output, step: StepCode, buffers: dict[str, Array], fill: Any) -> Storage:
    format, (names, values_name) = output.format, level_names(output.tensor, len(step.built))
    levels = [Buffers(buffers.get(pos), buffers.get(crd)) for pos, crd in names]
    values = buffers[values_name]
    if any(
        level.kind is not k and level.kind != k
        for level, k in zip(format.levels, step.built, strict=True)
    ):
        values = _converted(output, step.built, levels, values, fill)
    storage = Storage(format, output.shape, tuple(levels), values, fill, False, step.borrows)
    return with_widths(storage, format) if format.pos_width or format.crd_width else storage


@lru_cache(maxsize=1024)
def level_names(tensor: str, depth: int) -> tuple[list[tuple[str, str]], str]:
    levels = [(buffer_name(tensor, "pos", n), buffer_name(tensor, "crd", n)) for n in range(depth)]
    return levels, buffer_name(tensor, "values")


def _converted(
    output: Output, kinds: tuple[Kind, ...], levels: list[Buffers], values: Array, fill: Any
) -> Array:
    parents = 1
    # A sparse level of size 1 may have been built dense. It has an entry if any below do.
    anything = int(next((len(crd) for _, crd in reversed(levels) if crd is not None), 0) > 0)
    for n, (level, built) in enumerate(zip(output.format.levels, kinds, strict=True)):
        size = level.size(output.shape)
        if built.full and not level.kind.full:
            levels[n] = Buffers(
                np.array([0, anything][: parents + 1], INT32), np.zeros(anything, INT32)
            )
        elif not parents and (positions := levels[n].positions) is not None:
            levels[n] = levels[n]._replace(positions=positions[:1])
        if built != level.kind:
            levels[n], values = level.kind.adopt(levels[n], size, values, fill)
        coordinates = levels[n].coordinates
        parents = parents * size if coordinates is None else len(coordinates)
    return values
