"""`A[...]` with NumPy's meaning."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

from rarefy.array import spans
from rarefy.array.formula import Formula, read
from rarefy.array.keys import ALL, parts_of, range_of, split
from rarefy.array.layouts import compressed, storage_order
from rarefy.array.selection import fused_select, select
from rarefy.array.tracing import Traced, direct, is_sparse, perform
from rarefy.compiler.algebra.affine import Affine
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format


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
        side, start = array.shape[dim], Affine.of(f"start{dim}")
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
    formula = Formula(tuple(indices), read(0, *subscripts), tuple(sizes), tuple(offsets))
    return perform(formula, array)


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
