"""Finds the element that took a subscript out of range, once a kernel has seen that one did."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import RangeError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.expr import Access, Call, Coordinate, Expr, Index, uncast, walk
from rarefy.compiler.algebra.operators import CAST
from rarefy.compiler.algebra.problem import RangeCheck, buffer_name


def range_error(
    check: RangeCheck, buffers: Mapping[str, Array], numbers: dict[str, int], labels: dict[str, str]
) -> RangeError:
    indices, length = sorted(check.position.free, key=_age), check.side.value(numbers)
    shape = [index.extent.value(numbers) for index in indices]
    grid = _Points(
        dict(zip(indices, np.indices(shape, sparse=True), strict=True)), buffers, numbers
    )
    positions = np.broadcast_to(grid.value(check.position), shape)
    first = np.unravel_index(np.argmax((positions < 0) | (positions >= length)), shape)
    point = _Points(dict(zip(indices, first, strict=True)), buffers, numbers)
    nodes = walk(check.position, lambda node: isinstance(node, Access))
    elements = [node for node in nodes if isinstance(node, Access)]
    causes = []
    for element in elements:
        where = {axis.level.dim: str(point.subscript(axis.subscript)) for axis in element.axes}
        spelled = ", ".join(where[dim] for dim in sorted(where))
        causes.append(f"{labels[element.tensor]}[{spelled}] is {point.value(element)}")
    if len(elements) != 1 or uncast(check.position) != elements[0]:
        causes.append(f"the subscript is {positions[first]}")
    return RangeError(
        f"{' and '.join(causes)}, which is out of range: {check.subject} has length {length}"
    )


def _age(index: Index) -> tuple[int, str]:
    return len(index.name), index.name


class _Points:
    """Evaluates a subscript at coordinates that are numbers, or arrays that broadcast."""

    def __init__(
        self, coords: dict[Index, Any], buffers: Mapping[str, Array], numbers: dict[str, int]
    ) -> None:
        self.coords, self.buffers, self.numbers = coords, buffers, numbers

    def subscript(self, subscript: Affine[Index]) -> Any:
        def at(index: Index) -> Any:
            if index.value is not None:
                return self.value(index.value)
            return self.coords[index] if index.size else self.numbers[index.name]

        return sum((at(index) * step for index, step in subscript.terms), subscript.constant)

    def value(self, expr: Expr) -> Any:
        match expr:
            case Coordinate(subscript=subscript):
                return self.subscript(subscript)
            case Access():
                return self._element(expr)
            case Call(op=op, args=args):
                values = [np.asarray(self.value(arg)) for arg in args]
                return values[0].astype(expr.dtype) if op is CAST else op.ufunc(*values)
        return evaluate(expr, self.buffers, self.numbers)

    def _element(self, access: Access) -> Any:
        at, inside = np.asarray(0), np.asarray(True)
        for level, subscript, size, _, side in access.axes:
            wanted, length = self.subscript(subscript), size.value(self.numbers)
            inside = inside & (wanted >= 0) & (wanted < side.value(self.numbers))
            at = at * length + wanted // (level.divisor or 1) % max(length, 1)
        values = self.buffers[buffer_name(access.tensor, "values")].reshape(-1)
        gap = evaluate(access.gap, self.buffers, self.numbers)
        return np.where(inside, values[at] if len(values) else gap, gap)
