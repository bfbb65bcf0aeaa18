"""`A[...]` with NumPy's meaning."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from rarefy.array import spans
from rarefy.array.formula import Formula, operand_name, read
from rarefy.array.keys import ALL, parts_of, range_of, split
from rarefy.array.layouts import compressed, storage_order
from rarefy.array.selection import fused_select, select
from rarefy.array.tracing import Traced, direct, is_sparse, perform
from rarefy.base.dtypes import BOOL
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.describe import describe
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format

_COMPILED_FROM = 1 << 20  # entries or coordinates


def getitem(array: Any, key: Any) -> Any:
    plain, picks, place = split(parts_of(key), array.shape)
    if not picks:
        return _sliced(array, plain)
    if any(part != ALL for part in plain):
        array = _sliced(array, plain)
    traced = Traced in map(type, (array, *picks.values()))
    if traced and not is_sparse(array) and all(pick.size for pick in picks.values()):
        return fused_select(array, picks, place)
    return direct(partial(select, dims=tuple(picks), place=place), array, *picks.values())


def _sliced(array: Any, parts: list[Any]) -> Any:
    if type(array) is Tensor and None not in parts and (part := _span(array, parts)) is not None:
        return part
    if type(array) is Tensor and (strided := _small_strides(array, parts)):
        format = _sliced_format(array.format, tuple(map(_step, parts, array.shape)))
        plain = [ALL if dim in strided else part for dim, part in enumerate(parts)]
        array = _sliced(array, plain) if any(part != ALL for part in plain) else array
        for dim, chosen in strided.items():
            picks = np.arange(chosen.start, chosen.stop, chosen.step)
            array = select(array, picks, dims=(dim,), place=dim)
        return array.asformat(format)
    return perform(_slicing(array.shape, parts), array)


def _small_strides(tensor: Tensor, parts: list[Any]) -> dict[int, range]:
    """A step is compiled in, which a small job does not repay. It picks by an array instead."""
    plain = is_sparse(tensor) and not any(level.block for level in tensor.format.levels)
    if not plain or tensor.nnz > _COMPILED_FROM or any(type(part) is not slice for part in parts):
        return {}
    ranges = list(map(range_of, parts, tensor.shape))
    if min(map(len, ranges)) < 2 or max(tensor.shape) > _COMPILED_FROM:
        return {}
    return {dim: chosen for dim, chosen in enumerate(ranges) if abs(chosen.step) > 1}


def _step(part: slice, side: int) -> int | None:
    """All that the format of a slice rests on."""
    chosen = range_of(part, side)
    return None if chosen == range(side) else max(min(chosen.step, 2), -2)


@lru_cache(maxsize=256)
def _sliced_format(format: Format, steps: tuple[int | None, ...]) -> Format:
    shape = (8,) * len(steps)
    formula = _slicing(shape, [ALL if step is None else slice(4, None, step) for step in steps])
    operand = {operand_name(0): TensorType(format, shape, BOOL, np.False_)}
    return describe(formula.program, operand, dict(formula.sizes), dict(formula.offsets)).format


def _slicing(shape: tuple[int, ...], parts: list[Any]) -> Formula:
    indices: list[str] = []
    subscripts: list[Affine[str]] = []
    sizes: list[tuple[str, int]] = []
    offsets: list[tuple[str, int]] = []
    for part in parts:
        index, dim = f"i{len(indices)}", len(subscripts)
        if part is None:
            indices.append(index)
            sizes.append((index, 1))
            continue
        side, start = shape[dim], Affine.of(f"start{dim}")
        if type(part) is int:
            subscripts.append(start)
            offsets.append((f"start{dim}", part % side))
            continue
        indices.append(index)
        chosen = range_of(part, side)
        subscripts.append(Affine.of(index) * chosen.step)
        if chosen != range(side):
            subscripts[-1] += start
            sizes.append((index, len(chosen)))
            offsets.append((f"start{dim}", chosen.start))
    return Formula(tuple(indices), read(0, *subscripts), tuple(sizes), tuple(offsets))


def _span(tensor: Tensor, parts: list[Any]) -> Any:
    """What the key picks, if that lies in one piece in the buffers."""
    shape = tensor.shape
    if slice not in map(type, parts):
        return spans.element(tensor, [at % side for at, side in zip(parts, shape, strict=True)])
    dim = spans.leading(tensor.format)
    if dim is None or any(part != ALL for part in parts[:dim] + parts[dim + 1 :]):
        return None
    if type(parts[dim]) is int:
        is_row = len(shape) == 2 and not tensor.format.levels[1].kind.full
        return spans.row(tensor, parts[dim] % shape[dim]) if is_row else None
    chosen = range_of(parts[dim], shape[dim])
    if chosen.step != 1 or len(chosen) == shape[dim] or not _kept_by_slices(tensor.format):
        return None
    return spans.cut(tensor, chosen.start, chosen.stop)


@lru_cache(maxsize=256)
def _kept_by_slices(format: Format) -> bool:
    """True if a kernel, as under `jit`, would give a slice these same levels."""
    order = storage_order(format)
    plain = compressed(order, format.levels[0].kind.full)
    return format.levels == plain.levels and (len(order) == 2 or order == sorted(order))
