"""`Tensor` as a type of Dask chunk, and Dask arrays that are made of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from rarefy.base.dtypes import DType
from rarefy.base.errors import InvalidError, KindError, import_extra
from rarefy.compiler.notation.stages import Shape
from rarefy.core.construct import asarray, from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, is_dense

dask_array = import_extra("dask.array", "dask")
_base = import_extra("dask.base", "dask")
_core = import_extra("dask.core", "dask")
_graphs = import_extra("dask.highlevelgraph", "dask")

Chunks = tuple[tuple[int, ...], ...]
Block = tuple[int, ...]
Cuts = tuple[int, ...]  # where the chunks of one dimension start, and where the last one ends
_MOST_CHUNKS = 10_000_000  # far more than a scheduler can hold


def _contents(tensor: Tensor) -> Any:
    parts = str(tensor.format), tensor.shape, repr(tensor.fill_value), tensor._storage.arrays()
    return "rarefy.Tensor", _base.normalize_token(parts)


_base.normalize_token.register(Tensor, _contents)
import_extra("dask.sizeof", "dask").sizeof.register(Tensor, attrgetter("nbytes"))
import_extra("dask.array.chunk_types", "dask").register_chunk_type(Tensor)


def from_tensor(tensor: Any, chunks: Any) -> Any:
    """A Dask array of the parts of a Tensor, or of anything that `asarray` takes.

    `chunks` is as in Dask: a length, one for each dimension with -1 for all of it, or every
    chunk's length. The chunks keep the tensor's format and fill value.
    """
    whole = asarray(tensor)
    lengths = checked_chunks(chunks, whole.shape)
    name = key_name("from-tensor", whole, lengths)
    # Outer levels are cut first, so that no cut walks the entries of another's part.
    dims = list(dict.fromkeys(level.dim for level in whole.format.levels))
    parts = _parts(whole, dims, [cuts_of(side) for side in lengths], {})
    layer = {(name, *block): part for block, part in parts}
    return as_array(name, layer, lengths, meta_of(whole))


def _parts(
    tensor: Any, dims: list[int], cuts: list[Cuts], block: dict[int, int]
) -> Iterator[tuple[Block, Any]]:
    if not dims:
        yield tuple(block[dim] for dim in sorted(block)), as_chunk(asarray(tensor))
        return
    for number, (start, stop) in enumerate(itertools.pairwise(cuts[dims[0]])):
        part = sliced(tensor, (*[slice(None)] * dims[0], slice(start, stop)))
        yield from _parts(part, dims[1:], cuts, block | {dims[0]: number})


def sliced(chunk: Any, window: tuple[slice, ...]) -> Any:
    """A part of a chunk, in the same format."""
    if isinstance(chunk, np.ndarray):
        return chunk[window]
    tensor = asarray(chunk)
    return asarray(tensor[window], tensor.format, fill_value=tensor.fill_value)


def as_chunk(tensor: Tensor) -> Any:
    """A NumPy array if it is dense, unless that would lose what a read out of range gives."""
    return tensor.to_numpy() if is_dense(tensor.format) and tensor.fill_value == 0 else tensor


def meta_of(chunk: Any) -> Any:
    format, dtype, fill = kind_of(chunk)
    return as_chunk(asarray(blank((0,) * chunk.ndim, format, dtype, fill), fill_value=fill))


def kind_of(chunk: Any) -> tuple[Format, DType, Any]:
    tensor = asarray(chunk)
    return tensor.format, tensor.dtype, tensor.fill_value


def blank(shape: Shape, format: Format, dtype: DType, fill: Any = 0) -> Any:
    """A chunk with no entries."""
    if is_dense(format):
        return np.full(shape, fill, dtype)
    nothing = np.zeros((len(shape), 0), np.int32)
    return from_coords(nothing, np.zeros(0, dtype), shape, format, fill_value=fill)


def checked_chunks(chunks: Any, shape: Shape) -> Chunks:
    """Every chunk's length. Sizes in bytes are refused: Dask would take the array to be dense."""
    if isinstance(chunks, dict):
        asked = [chunks.get(dim, chunks.get(dim - len(shape))) for dim in range(len(shape))]
    else:
        asked = list(chunks) if isinstance(chunks, tuple | list) else [chunks] * len(shape)
    if len(shape) == 1 and len(asked) > 1:
        asked = [asked]
    if len(asked) != len(shape):
        raise InvalidError(f"chunks has {len(asked)} dimensions, but the shape is {shape}")
    lengths = tuple(map(_lengths, asked, shape))
    _check_count(math.prod(map(len, lengths)))
    return lengths


def _lengths(asked: Any, side: int) -> tuple[int, ...]:
    listed = isinstance(asked, tuple | list)
    numbers = asked if listed else [-1 if asked is None else asked]
    if not all(isinstance(number, int | np.integer) for number in numbers):
        raise KindError(f"a chunk's length is an integer, or -1 for a whole side, not {asked!r}")
    if listed:
        if sum(numbers) != side or min(numbers, default=-1) < 0:
            raise InvalidError(f"the chunks {asked} do not make up a side of {side}")
        return tuple(map(int, numbers))
    if (length := int(numbers[0])) == -1 or not side:
        return (side,)
    if length < 1:
        raise InvalidError(f"a chunk's length is positive, or -1 for a whole side, not {length}")
    whole, rest = divmod(side, length)
    _check_count(whole)
    return (length,) * whole + (rest,) * bool(rest)


def _check_count(count: int) -> None:
    if count > _MOST_CHUNKS:
        raise InvalidError(f"that makes {count:,} chunks; the limit is {_MOST_CHUNKS:,}")


def cuts_of(lengths: Sequence[int]) -> Cuts:
    return (0, *itertools.accumulate(lengths))


def blocks_of(cuts: Sequence[Cuts]) -> Iterator[Block]:
    _check_count(math.prod(len(side) - 1 for side in cuts))
    return itertools.product(*(range(len(side) - 1) for side in cuts))


def key_name(label: str, *contents: Any) -> str:
    """A name for tasks, which equal contents share."""
    return f"{label}-{_base.tokenize(*contents)}"


def as_array(
    name: str, layer: dict[Any, Any], chunks: Chunks, meta: Any, inputs: Sequence[Any] = ()
) -> Any:
    if dask_array.Array is not dask_array.core.Array:  # `array.query-planning`
        return _as_expression(name, layer, chunks, meta, inputs)
    graph = _graphs.HighLevelGraph.from_collections(name, layer, dependencies=inputs)
    return dask_array.Array(graph, name, chunks, meta=meta)


def _as_expression(
    name: str, layer: dict[Any, Any], chunks: Chunks, meta: Any, inputs: Sequence[Any]
) -> Any:
    """Dask has no public way to make such an array from tasks. This is how its `persist` does."""
    graph = {key: task for array in inputs for key, task in array.__dask_graph__().items()} | layer
    keys = [(name, *block) for block in blocks_of([cuts_of(side) for side in chunks])]
    from_graph = import_extra("dask.array._array_expr._collection", "dask").from_graph
    return from_graph(graph, meta, chunks, keys, name)


def stem(array: Any) -> str:
    """The name in the keys of an array's chunks, which query planning may have changed."""
    return str(next(_core.flatten(array.__dask_keys__()))[0])
