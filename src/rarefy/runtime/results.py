"""Gives a computed tensor's buffers the format that was asked for."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.base.dtypes import INT32, Array
from rarefy.compiler.algebra.problem import Output, buffer_name
from rarefy.compiler.schedule.tree import Nest, Place
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, with_widths


class Collector:
    def __init__(self, output: Output, nest: Nest) -> None:
        self._output = output
        self._built = built = [axis.level.kind for axis in nest.result.axes]
        self._borrowed = isinstance(nest.sink, Place) and nest.sink.pattern is not None
        self._names = [
            (buffer_name(output.tensor, "pos", n), buffer_name(output.tensor, "crd", n))
            for n in range(len(built))
        ]
        self.values = buffer_name(output.tensor, "values")
        format = output.format
        self._as_built = self._built == [level.kind for level in format.levels]
        self._stated_widths = bool(format.pos_width or format.crd_width)

    def __call__(self, buffers: dict[str, Array], fill: Any) -> Storage:
        format, shape = self._output.format, self._output.shape
        levels = [Buffers(buffers.get(pos), buffers.get(crd)) for pos, crd in self._names]
        values = buffers[self.values]
        if not self._as_built:
            values = self._convert(levels, values, fill)
        storage = Storage(format, shape, tuple(levels), values, fill, False, self._borrowed)
        return with_widths(storage, format) if self._stated_widths else storage

    def _convert(self, levels: list[Buffers], values: Array, fill: Any) -> Array:
        parents = 1
        # A sparse level of size 1 may have been built dense. It has an entry if any below do.
        anything = int(next((len(crd) for _, crd in reversed(levels) if crd is not None), 0) > 0)
        for n, (level, built) in enumerate(
            zip(self._output.format.levels, self._built, strict=True)
        ):
            size = level.size(self._output.shape)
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
