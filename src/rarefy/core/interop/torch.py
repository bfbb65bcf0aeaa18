"""PyTorch's tensors on the CPU, in every layout."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import InvalidError, KindError, import_extra
from rarefy.core.intake import over_buffers, over_coords, over_elements
from rarefy.core.interop.patterns import Parts
from rarefy.formats.format import Format, from_levels, is_dense
from rarefy.formats.kinds import COMPRESSED, DENSE
from rarefy.formats.levels import Level, family
from rarefy.formats.storage import Storage, index_type
from rarefy.runtime.convert import reformat, to_array

torch = import_extra("torch", "torch")

BY_ROWS = torch.sparse_csr, torch.sparse_bsr
_BLOCKED = torch.sparse_bsr, torch.sparse_bsc
COMPRESSED_LAYOUTS = torch.sparse_csr, torch.sparse_csc, *_BLOCKED


def from_torch(source: Any, dtype: DType | None) -> Storage:
    if source.device.type != "cpu":
        raise KindError(f"this torch tensor is on {source.device}; move it with cpu() first")
    if source.is_nested or source.layout not in (
        torch.strided,
        torch.sparse_coo,
        *COMPRESSED_LAYOUTS,
    ):
        raise KindError(f"a nested torch tensor or one in {source.layout} is not supported")
    source = source.detach()
    if source.layout == torch.strided:
        return over_elements(_to_array(source))
    if source.layout == torch.sparse_coo:
        return _from_coo(source, dtype)
    return _from_compressed(source)


def buffers_of(source: Any) -> Parts | None:
    if source.device.type != "cpu" or source.is_nested:
        return None
    if source.layout == torch.sparse_coo and source.sparse_dim():
        pattern, values = tuple(_to_array(source._indices())), source.detach()._values()
    elif source.layout in COMPRESSED_LAYOUTS:
        pattern, values = _compressed_pattern(source), source.detach().values()
    else:
        return None
    return Parts((source.layout, source.shape), pattern, _to_array(values))


def _to_array(dense: Any) -> Array:
    dtype = dtypes.element_type(str(dense.dtype).removeprefix("torch."))
    plain = dense.resolve_conj().resolve_neg()
    if dense.dtype == torch.bfloat16:  # which NumPy knows only through ml_dtypes
        plain = plain.view(torch.int16)
    return np.asarray(plain.numpy()).view(dtype)


def _from_array(array: Array) -> Any:
    # PyTorch has no read-only tensors.
    writable = array if array.flags.writeable else array.copy()
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(writable.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(writable)


def _dense_levels(start: int, stop: int) -> tuple[Level, ...]:
    return family("dense", range(start, stop))


def _from_coo(source: Any, dtype: DType | None) -> Storage:
    coords, values = _to_array(source._indices()), _to_array(source._values())
    if dtype is not None:
        values = to_array(over_elements(values, dtype))
    if not source.dense_dim():
        return over_coords(coords, values, source.shape)
    if not source.sparse_dim():
        return over_elements(values.sum(0, values.dtype))
    root = np.array([0, len(values)], index_type(len(values) + 1))
    return over_buffers(format_of(source, source.ndim), source.shape, [root, *coords], values)


def _compressed_levels(layout: Any, batch: int, block: tuple[int, ...], rank: int) -> Any:
    dims = [batch, batch + 1]
    major, minor = (0, 1) if layout in BY_ROWS else (1, 0)
    divisors = block or (0, 0)
    return (
        *_dense_levels(0, batch),
        Level(DENSE, dims[major], divisors[major]),
        Level(COMPRESSED, dims[minor], divisors[minor]),
        *(Level(DENSE, dim, modulus=side) for dim, side in zip(dims, block, strict=False)),
        *_dense_levels(batch + 2, rank),
    )


def _compressed_pattern(source: Any) -> tuple[Array, ...]:
    if source.layout in BY_ROWS:
        return _to_array(source.crow_indices()), _to_array(source.col_indices())
    return _to_array(source.ccol_indices()), _to_array(source.row_indices())


def _from_compressed(source: Any) -> Storage:
    positions, coordinates = _compressed_pattern(source)
    values, batch = _to_array(source.values()), positions.ndim - 1
    if batch:
        # Each matrix of a batch counts its entries from 0, and all have equally many.
        count = math.prod(positions.shape[:-1])
        starts = np.arange(count)[:, None] * coordinates.shape[-1]
        ends = positions.reshape(count, positions.shape[-1])[:, 1:] + starts
        positions = np.concatenate([[0], ends.ravel()])
    format = format_of(source, source.ndim)
    return over_buffers(format, source.shape, [positions, coordinates.reshape(-1)], values)


def to_torch(tensor: Storage) -> Any:
    if is_dense(tensor.format):
        return _from_array(to_array(tensor))
    check_fill(tensor)
    layout, block, depth = layout_of(tensor.format, tensor.shape)
    if layout == torch.sparse_coo:
        return _to_coo(tensor, depth)
    return _to_compressed(tensor, layout, block)


def check_fill(tensor: Storage) -> None:
    if tensor.fill != 0:
        raise InvalidError(
            f"PyTorch's gaps are always 0, but this tensor's fill value is {tensor.fill}; "
            "with_fill_value(0) keeps just the entries"
        )


def takes_buffers(tensor: Storage) -> bool:
    return (
        not is_dense(tensor.format)
        and layout_of(tensor.format, tensor.shape)[0] in COMPRESSED_LAYOUTS
    )


def layout_of(format: Format, shape: tuple[int, ...]) -> tuple[Any, tuple[int, ...], int]:
    """The nearest sparse layout, its block, and the number of dimensions before the dense ones."""
    levels, depth = format.levels, len(shape)
    sides = {level.dim: level.modulus for level in levels if level.modulus}
    block = (sides[0], sides[1]) if sides.keys() == {0, 1} else ()
    if all(side % part == 0 for side, part in zip(shape, block, strict=False)):
        for layout in COMPRESSED_LAYOUTS:
            fits = (layout in _BLOCKED) == bool(block)
            if fits and levels == _compressed_levels(layout, 0, block, len(shape)):
                return layout, block, 2
    while _in_order(format) and levels[depth - 1].kind.full:
        depth -= 1
    return torch.sparse_coo, (), depth


def format_of(source: Any, rank: int) -> Format:
    """The format in which a tensor's last `rank` dimensions are read, found from no element."""
    if source.layout == torch.strided:
        return from_levels(_dense_levels(0, rank))
    if source.layout == torch.sparse_coo:
        depth = source.sparse_dim()
        return from_levels(family("coo", range(depth)) + _dense_levels(depth, rank))
    batch = rank - 2 - source.dense_dim()
    block = source.values().shape[batch + 1 : batch + 3] if source.layout in _BLOCKED else ()
    return from_levels(_compressed_levels(source.layout, batch, tuple(block), rank))


def _in_order(format: Format) -> bool:
    return [level.dim for level in format.levels] == list(range(len(format.levels)))


def _to_compressed(tensor: Storage, layout: Any, block: tuple[int, ...]) -> Any:
    positions, coordinates, values = tensor.arrays()
    return torch.sparse_compressed_tensor(
        _from_array(positions),
        _from_array(coordinates),
        _from_array(values.reshape(len(coordinates), *block, *tensor.shape[2:])),
        tensor.shape,
        layout=layout,
        check_invariants=False,
    )


def _to_coo(tensor: Storage, depth: int) -> Any:
    if math.prod(tensor.shape) >= 2**63:
        raise InvalidError(f"PyTorch cannot hold the shape {tensor.shape}: it is too large")
    format = from_levels(family("coo", range(depth)) + _dense_levels(depth, len(tensor.shape)))
    listed = reformat(tensor, format)
    _, *coords, values = listed.arrays()
    if _in_order(tensor.format) and len(values) == len(tensor.values):
        values = tensor.values  # in the same order, so they can be shared
    return torch.sparse_coo_tensor(
        _from_array(np.array(coords, np.int64)),
        _from_array(values.reshape(len(coords[0]), *tensor.shape[depth:])),
        tensor.shape,
        is_coalesced=True,
        check_invariants=False,
    )
