"""`reshape`, as dimensions that split and dimensions that merge.

A split is an affine subscript. A merge is a view: the two levels become the `floordiv` and the
`mod` level of one dimension. So a kernel under `jit` reads a reshaped operand in place.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from rarefy.array.axes import Shape, integers
from rarefy.array.formula import Formula, names, operand_name, read
from rarefy.array.layouts import compressed, pays_for, relabelled, storage_order
from rarefy.array.rearranging import transpose
from rarefy.array.renumbering import is_listed, renumbered, renumbers
from rarefy.array.tracing import Traced, as_array, direct, is_sparse, perform, to_numpy
from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.describe import describe
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape


def reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    array = as_array(a)
    wanted = _resolved(integers(shape, "a side"), array.shape)
    # "A" and "K" ask for the order in memory, which is that of `to_numpy()`.
    if order not in ("C", "F", "A", "K", None):
        raise InvalidError(f'order is "C", "F", "A" or "K", not {order!r}')
    if copy is not None and not copy and wanted != array.shape:
        raise InvalidError("a tensor cannot take a new shape without a copy")
    if copy:
        return reshape(array, wanted, order).copy()
    if order == "F":
        return transpose(reshape(transpose(array), wanted[::-1]))
    if wanted == array.shape:
        return array
    if not math.prod(wanted) or not (is_sparse(array) or isinstance(array, Traced)):
        return direct(partial(_reshaped_whole, shape=wanted), array)
    fine, coarse = _route(array.shape, wanted)
    if fine == coarse:
        return _split(array, wanted)
    if isinstance(array, Tensor) and coarse != wanted and not pays_for(array, wanted[0]):
        # A dense first level would pass on to the first side of the result.
        array = array.asformat(compressed(storage_order(array.format), False))
    array = _split(array, fine)
    while array.shape != coarse:
        array = direct(partial(merged_view, shape=_paired(array.shape, coarse)), array)
    array = _split(array, wanted)
    return array if isinstance(array, Traced) else without_blocks(array)


def _resolved(sides: Shape, old: Shape) -> Shape:
    size, known = math.prod(old), math.prod(side for side in sides if side != -1)
    result = tuple(size // known if side == -1 and known > 0 else side for side in sides)
    if sides.count(-1) > 1 or min(result, default=0) < 0 or math.prod(result) != size:
        raise InvalidError(f"cannot reshape {old}, which has {size} elements, into {sides}")
    return checked_shape(result)


def _reshaped_whole(array: Any, shape: Shape) -> Any:
    """For a dense array or one with no elements."""
    if is_sparse(array):
        return from_coords([], [], shape, "csf", dtype=array.dtype, fill_value=array.fill_value)
    return np.reshape(to_numpy(array), shape)


def _groups(old: Shape, new: Shape) -> Iterator[tuple[Shape, Shape]]:
    """The shortest runs of sides with equal products, leaving out the sides of 1."""
    ours, theirs = (iter([side for side in shape if side > 1]) for shape in (old, new))
    for side in ours:
        left, right = [side], [next(theirs)]
        while math.prod(left) != math.prod(right):
            if math.prod(left) < math.prod(right):
                left.append(next(ours))
            else:
                right.append(next(theirs))
        yield tuple(left), tuple(right)


def _route(old: Shape, new: Shape) -> tuple[Shape, Shape]:
    """Two shapes such that `old` splits into the first, which merges into the second.

    The second splits into `new`. Sides stay as short as they can, since a flat index may not fit.
    """
    fine: list[int] = []
    coarse: list[int] = []
    for left, right in _groups(old, new):
        cuts = {1, *itertools.accumulate(left, operator.mul)}
        steps = list(
            itertools.pairwise(sorted(cuts.union(itertools.accumulate(right, operator.mul))))
        )
        if all(high % low == 0 for low, high in steps):
            fine += (high // low for low, high in steps)
            coarse += right
        elif math.prod(left) <= limits.SIDE:
            fine += left
            coarse.append(math.prod(left))
        else:
            raise InvalidError(
                f"cannot reshape the sides {left} into {right}: neither divide the others, "
                "and together they have more than 2**62 elements"
            )
    return tuple(fine), tuple(coarse)


def _split(array: Any, shape: Shape) -> Any:
    """To a shape in which each side above 1 has become a run of sides."""
    if array.shape == shape:
        return array
    indices = names(len(shape))
    long = (index for index, side in zip(indices, shape, strict=True) if side > 1)
    runs = (run for _, run in _groups(array.shape, shape))
    subscripts = []
    for side in array.shape:
        run = next(runs) if side > 1 else ()
        steps = (math.prod(run[n + 1 :]) for n in range(len(run)))
        subscripts.append(Affine.sum((next(long), step) for step in steps))
    sides = dict(zip(indices, shape, strict=True))
    formula = Formula(indices, read(0, *subscripts), tuple(sides.items()))
    if any(len(subscript.terms) > 1 for subscript in subscripts) and renumbers(array, shape):
        format = describe(formula.program, {operand_name(0): array._operand.type}, sides, {}).format
        if is_listed(format):
            return renumbered(array, subscripts, sides, format)
    return perform(formula, array)


def _paired(shape: Shape, coarse: Shape) -> Shape:
    """One step from `shape` to `coarse`. A view can merge only two dimensions into each."""
    runs = (run for run, _ in _groups(shape, coarse))
    return tuple(math.prod(run[n : n + 2]) for run in runs for n in range(0, len(run), 2))


def merged_view(array: Any, shape: Shape) -> Any:
    if not is_sparse(array):
        return _reshaped_whole(array, shape)
    tensor = without_blocks(array)
    changes: list[dict[str, int]] = []
    for dim, (run, _) in enumerate(_groups(tensor.shape, shape)):
        halves = [{"divisor": run[1]}, {"modulus": run[1]}] if len(run) == 2 else [{}]
        changes += ({"dim": dim, **half} for half in halves)
    levels = [level._replace(**changes[level.dim]) for level in tensor.format.levels]
    return relabelled(tensor, levels, shape)


def without_blocks(array: Any) -> Any:
    if not isinstance(array, Tensor) or not any(level.block for level in array.format.levels):
        return array
    first = array.format.levels[0]
    # A dense level over merged dimensions could be far longer than any that the operand had.
    dense_first = first.kind.full and first.dim == 0 and not first.block
    format = compressed(range(array.ndim), dense_first)
    if not renumbers(array, array.shape):
        return array.asformat(format)
    sides = dict(zip(names(array.ndim), array.shape, strict=True))
    return renumbered(array, list(map(Affine.of, sides)), sides, format)
