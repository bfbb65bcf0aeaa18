"""NumPy's `.npy`, and `.npz` as NumPy, SciPy, pydata and Binsparse fill it. None is unpickled."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.construct import adopted
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape
from rarefy.formats.format import Format, is_dense
from rarefy.formats.storage import index_type
from rarefy.io import binsparse
from rarefy.io.contents import Request
from rarefy.io.entries import Entries
from rarefy.io.printing import require_zero_fill, widened
from rarefy.io.source import Source


def read_npy(source: Source, request: Request) -> Tensor:
    stream = source.stream
    short = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
    shape, by_column, dtype = header(stream)
    if dtype.kind not in "biufc":
        raise InvalidError(f"the array holds {dtype}, not numbers")
    # The header is held to the file's size before anything is allocated.
    if (size := math.prod(checked_shape(shape)) * dtype.itemsize) > source.size - stream.tell():
        raise InvalidError(f"the file is too short for an array of {dtype} with the shape {shape}")
    data = np.empty(size, np.uint8)
    stream.readinto(data)  # type: ignore[attr-defined]
    return request.from_array(data.view(dtype).reshape(shape, order="F" if by_column else "C"))


def read_npz(source: Source, request: Request) -> Tensor:
    # NumPy would take anything else for a pickle, and suggest loading it as one.
    if not zipfile.is_zipfile(source.stream):
        raise InvalidError("damaged, or not what its name says: it is not a zip archive")
    with np.lib.npyio.NpzFile(source.stream, allow_pickle=False) as arrays:
        if request.key is None and "binsparse" in arrays:
            return request.from_array(binsparse.read_archive(arrays))
        indexed = not {"coords", "col", "indices", "offsets"}.isdisjoint(arrays)
        if request.key is None and indexed and "data" in arrays and "shape" in arrays:
            return _sparse(arrays, source, request)
        return request.from_array(arrays[request.choose(arrays.files)])


def _sparse(arrays: Any, source: Source, request: Request) -> Tensor:
    shape = checked_shape(arrays["shape"].tolist())
    fill = arrays["fill_value"][()] if "fill_value" in arrays else 0
    if "compressed_axes" in arrays:
        return request.from_array(_from_gcxs(arrays, shape).with_fill_value(fill))
    if "coords" in arrays or "col" in arrays:
        entries = Entries(_coordinates(arrays, len(shape)), arrays["data"])
        if fill == 0:
            return request.from_entries(entries, shape, "coo")
        listed = Request().from_entries(entries, shape, "coo")
        return request.from_array(listed.with_fill_value(fill))
    if "format" not in arrays:
        raise InvalidError("the archive has no entry 'format' to say whether it is CSR or CSC")
    import scipy.sparse

    source.stream.seek(0)
    array = scipy.sparse.load_npz(source.stream)
    if array.format != "dia":
        array.check_format()
    return request.from_array(array)


def _coordinates(arrays: Any, rank: int) -> tuple[Array, ...]:
    if "coords" in arrays:
        return tuple(arrays["coords"])
    if rank > 2:
        raise InvalidError(
            f"the shape has {rank} dimensions, but an old SciPy saved only two coordinates"
        )
    return (arrays["row"], arrays["col"])[-rank:]


def _from_gcxs(arrays: Any, shape: tuple[int, ...]) -> Tensor:
    """pydata's GCXS is CSR in which the rows and the columns each span some of the axes."""
    values, indices = arrays["data"], arrays["indices"]
    if len(shape) < 2:
        return Request().from_entries(Entries((indices,)[: len(shape)], values), shape)
    outer = arrays["compressed_axes"].tolist()
    if len(shape) == 2:
        layout = {(0,): "csr", (1,): "csc"}[tuple(outer)]
        return adopted(layout, shape, [arrays["indptr"], indices], values)
    groups = outer, [axis for axis in range(len(shape)) if axis not in outer]
    sides = [[shape[axis] for axis in group] for group in groups]
    matrix = adopted("csr", list(map(math.prod, sides)), [arrays["indptr"], indices], values)
    flat, values = matrix.to_coords()
    coords: dict[int, Array] = {}
    for group, lengths, row in zip(groups, sides, flat, strict=True):
        coords.update(zip(group, np.unravel_index(row, lengths), strict=True))
    return Request().from_entries(Entries(tuple(coords[a] for a in sorted(coords)), values), shape)


def write_npy(path: Path, tensor: Tensor) -> None:
    if not is_dense(tensor.format):
        raise InvalidError(
            "a .npy file is dense and this tensor is sparse; write .npz or .h5, "
            "or convert it to the format dense first"
        )
    array = tensor.to_numpy()
    with path.open("wb") as stream:
        np.save(stream, array if array.dtype == np.float16 else widened(array))


def write_npz(path: Path, tensor: Tensor) -> None:
    """The entries of `scipy.sparse.save_npz`, whose older versions keep only two coordinates."""
    if tensor.ndim == 0:
        raise InvalidError("SciPy's .npz cannot hold a scalar; write .tns, .npy or .h5")
    require_zero_fill(tensor, "SciPy's .npz")
    index = index_type(max(*tensor.shape, tensor.nnz) + 1)
    indices: dict[str, Any]
    if tensor.ndim == 2 and tensor.format in (Format("csr"), Format("csc")):
        layout, values = b"csr" if tensor.format == Format("csr") else b"csc", tensor.values
        indices = {"indices": tensor.coordinates(1), "indptr": tensor.positions(1)}
    else:
        layout, (coords, values) = b"coo", tensor.to_coords()
        indices = {"row": coords[0], "col": coords[1]} if tensor.ndim == 2 else {"coords": coords}
    indices = {name: array.astype(index, copy=False) for name, array in indices.items()}
    with path.open("wb") as stream:
        np.savez_compressed(
            stream,
            format=layout,
            shape=tensor.shape,
            data=widened(values),
            _is_array=True,
            **indices,
        )
