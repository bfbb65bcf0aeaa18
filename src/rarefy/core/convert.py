"""Changes of format and of element type. Each is a generated kernel like any other."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, Spelling, at_rank, from_levels, is_dense
from rarefy.formats.kinds import Buffers
from rarefy.formats.levels import family
from rarefy.formats.storage import Storage, dense_storage, index_type, root_positions, with_widths

_UNFOLDED_FROM = 10_000  # entries from which a kernel for each dimension beats one that copies all


@cache
def _copy(rank: int) -> syntax.Program:
    indices = tuple(f"d{dim}" for dim in range(rank))
    return (syntax.Statement("copy", indices, syntax.ref("source", *indices)),)


def copied(
    tensor: Tensor, format: Format, dtype: DType | None = None, prune: bool = False
) -> Tensor:
    from rarefy.core.kernels import build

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
    if _only_unfolds(storage, format):
        return _unfolded(tensor, format)
    dense = all(level.kind.full for level in storage.format.levels)
    return copied(tensor, format, prune=dense and not is_dense(format))


def _only_unfolds(storage: Storage, format: Format) -> bool:
    """True if `format` lists the same entries in the same order, with all their coordinates."""
    levels = storage.format.levels
    if (
        len(storage.values) <= _UNFOLDED_FROM
        or levels[-1].kind.full
        or any(l.block for l in levels)
    ):
        return False
    return format.levels == family("coo", (level.dim for level in levels))


def _unfolded(tensor: Tensor, format: Format) -> Tensor:
    """The last coordinates stay as they are. Each other row is an index's value on the pattern."""
    from rarefy.core.kernels import build

    storage, (copy,) = tensor._storage, _copy(tensor.ndim)
    rows = []
    for level in format.levels[:-1]:
        coordinate = syntax.IndexValue(Affine.of(copy.indices[level.dim]))
        program = (replace(copy, body=syntax.Sampled(copy.body, coordinate)),)
        kernel = build(program, format=tensor.format, dtype=index_type(tensor.shape[level.dim]))
        rows.append(kernel(source=tensor).values)
    first, *rest = *rows, storage.levels[-1].coordinates
    levels = (Buffers(root_positions(tensor.nnz), first), *(Buffers(None, row) for row in rest))
    values = copied(tensor, tensor.format).values  # so that updating one leaves the other alone
    return Tensor._wrap(
        with_widths(storage._replace(levels=levels, values=values, borrowed=True), format)
    )


def retype(tensor: Tensor, dtype: DType) -> Tensor:
    return copied(tensor, tensor.format, dtype)
