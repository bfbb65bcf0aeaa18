"""Changes of format and of element type. Each is a generated kernel like any other."""

from __future__ import annotations

from functools import cache

from rarefy import dtypes
from rarefy.algebra import syntax
from rarefy.dtypes import DType
from rarefy.formats.format import Format, Spelling, at_rank, from_levels, is_dense
from rarefy.formats.levels import family
from rarefy.formats.storage import dense_storage, with_widths
from rarefy.tensor import Tensor


@cache
def _copy(rank: int) -> syntax.Program:
    indices = tuple(f"d{dim}" for dim in range(rank))
    return (syntax.Statement("copy", indices, syntax.ref("source", *indices)),)


def copied(
    tensor: Tensor, format: Format, dtype: DType | None = None, prune: bool = False
) -> Tensor:
    from rarefy.kernels import build

    result = build(_copy(tensor.ndim), format=format, dtype=dtype, prune=prune)(source=tensor)
    if isinstance(result, Tensor):
        return result
    storage = dense_storage(result[...], dtypes.convert(tensor.fill_value, result.dtype))
    values = result[...].transpose([level.dim for level in format.levels]).reshape(-1)
    return Tensor._wrap(storage._replace(format=format, values=values))


def reformat(tensor: Tensor, spelling: Spelling) -> Tensor:
    format, storage = at_rank(spelling, tensor.ndim), tensor._storage
    if storage.raw:
        # An unsorted list is added into zeros, one plain level at a time.
        ends_sparse = bool(format.levels) and not format.levels[-1].kind.full
        if any(level.block for level in format.levels) or not (ends_sparse or storage.fill == 0):
            dims = dict.fromkeys(level.dim for level in format.levels)
            return reformat(copied(tensor, from_levels(family("csf", dims))), format)
        return copied(tensor, format)
    if format == storage.format:
        return tensor
    if [level[:4] for level in format.levels] == [level[:4] for level in storage.format.levels]:
        return Tensor._wrap(with_widths(storage, format))
    dense = all(level.kind.full for level in storage.format.levels)
    return copied(tensor, format, prune=dense and not is_dense(format))


def retype(tensor: Tensor, dtype: DType) -> Tensor:
    return copied(tensor, tensor.format, dtype)
