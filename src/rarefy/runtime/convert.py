"""Changes of format and of element type. Each is a generated kernel like any other."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from rarefy.base import dtypes
from rarefy.base.dtypes import Array, DType
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.elaborate import Request
from rarefy.formats.format import Format, Spelling, at_rank, from_levels, is_dense
from rarefy.formats.kinds import Buffers
from rarefy.formats.levels import family
from rarefy.formats.storage import (
    Storage,
    dense_view,
    index_type,
    root_positions,
    with_widths,
)
from rarefy.runtime import host
from rarefy.runtime.dispatch import Settings, dispatcher
from rarefy.runtime.operand import Operand

_UNFOLDED_FROM = 10_000  # entries from which a kernel for each dimension beats one that copies all
_SHARED_FROM = 1 << 22


@cache
def copy_program(rank: int) -> syntax.Program:
    indices = tuple(f"d{dim}" for dim in range(rank))
    return (syntax.Statement("copy", indices, syntax.ref("source", *indices)),)


def _run(program: syntax.Program, source: Storage, request: Request) -> Storage:
    call = dispatcher(program, request, Settings(host.default_threads()))
    return call([Operand(source)], {})[-1]


def copied(
    storage: Storage, format: Format, dtype: DType | None = None, prune: bool = False
) -> Storage:
    result = _run(copy_program(len(storage.shape)), storage, Request(format, dtype, prune))
    if is_dense(format):  # which has no gaps to take its fill value from
        return result._replace(fill=dtypes.convert(storage.fill, result.values.dtype))
    return result


def reformat(storage: Storage, spelling: Spelling) -> Storage:
    """It is the same object if it has that format already."""
    format = at_rank(spelling, len(storage.shape))
    if storage.raw:
        # An unsorted list is added into zeros, one plain level at a time.
        ends_sparse = bool(format.levels) and not format.levels[-1].kind.full
        if any(level.block for level in format.levels) or not (ends_sparse or storage.fill == 0):
            dims = dict.fromkeys(level.dim for level in format.levels)
            return reformat(copied(storage, from_levels(family("csf", dims))), format)
        return copied(storage, format)
    if format == storage.format:
        return storage
    if [level[:4] for level in format.levels] == [level[:4] for level in storage.format.levels]:
        return with_widths(storage, format)
    if _only_unfolds(storage, format):
        return _unfolded(storage, format)
    dense = all(level.kind.full for level in storage.format.levels)
    return copied(storage, format, prune=dense and not is_dense(format))


def to_array(storage: Storage) -> Array:
    """Every element. For a dense format it is a view."""
    return dense_view(storage if is_dense(storage.format) else reformat(storage, "dense"))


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


def _unfolded(storage: Storage, format: Format) -> Storage:
    """The last coordinates stay as they are. Each other row is an index's value on the pattern."""
    (copy,), rows = copy_program(len(storage.shape)), []
    for level in format.levels[:-1]:
        coordinate = syntax.IndexValue(Affine.of(copy.indices[level.dim]))
        program = (replace(copy, body=syntax.Sampled(copy.body, coordinate)),)
        request = Request(storage.format, index_type(storage.shape[level.dim]))
        rows.append(_run(program, storage, request).values)
    first, *rest = *rows, storage.levels[-1].coordinates
    root = root_positions(len(storage.values))
    levels = (Buffers(root, first), *(Buffers(None, row) for row in rest))
    # Copied, so that updating one leaves the other alone. A kernel has threads to do that.
    shared = len(storage.values) > _SHARED_FROM
    values = copied(storage, storage.format).values if shared else storage.values.copy()
    return with_widths(storage._replace(levels=levels, values=values, borrowed=True), format)


def retype(storage: Storage, dtype: DType | None) -> Storage:
    if dtype is None or dtype == storage.values.dtype:
        return storage
    return copied(storage, storage.format, dtype)
