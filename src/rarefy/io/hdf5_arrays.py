"""The arrays of an HDF5 file, as Binsparse, AnnData, 10x Genomics and MATLAB 7.3 lay them out."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.construct import adopted
from rarefy.core.tensor import Tensor
from rarefy.io import binsparse, hdf5
from rarefy.io.contents import Request, listing
from rarefy.io.source import Source

Reader = Callable[[Any], Any]

_USUAL = ("X", "matrix", "Problem/A")  # of AnnData, 10x Genomics and the SuiteSparse collection
_MATLAB_TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}


def read(source: Source, request: Request) -> Tensor:
    with hdf5.open_stream(source.stream) as root:
        if request.key is None and "binsparse" in root.attrs:
            return request.from_array(binsparse.read_group(root))
        readers = _readers(root)
        if not readers:
            raise InvalidError(
                "this HDF5 file has no array: it is not Binsparse, AnnData, 10x Genomics or MATLAB"
            )
        if request.key is None and "obs" in root and "X" not in readers:
            raise InvalidError(f"this AnnData file has no X; give a key among {listing(readers)}")
        names = [name for name in readers if request.key or not _is_number(root[name])]
        name = request.choose(names or readers, _USUAL)
        return request.from_array(readers[name](root[name]))


def _readers(root: Any) -> dict[str, Reader]:
    """Each array by its path. The parts of a sparse one are not arrays of their own."""
    readers: dict[str, Reader] = {"/": binsparse.read_group} if "binsparse" in root.attrs else {}

    def visit(name: str, node: Any) -> None:
        folders = (name[:at] for at, letter in enumerate(name) if letter == "/")
        # MATLAB keeps the contents of its cells under #refs#.
        is_part = name.startswith("#") or any(folder in readers for folder in folders)
        if not is_part and (reader := _reader(node)):
            readers[name] = reader

    root.visititems(visit)
    return readers


def _reader(node: Any) -> Reader | None:
    attrs = node.attrs
    if hasattr(node, "dtype"):
        if "MATLAB_class" in attrs:
            return _matlab_dense if hdf5.attribute(node, "MATLAB_class") in _MATLAB_TYPES else None
        return _dense if hdf5.is_numeric(node) else None
    if "binsparse" in attrs:
        return binsparse.read_group
    if "MATLAB_sparse" in attrs:
        return _matlab_sparse
    return _compressed if "indptr" in set(node) else None


def _is_number(node: Any) -> bool:
    return getattr(node, "size", None) == 1


def _numbers(group: Any, name: str) -> Array:
    array: Array = np.asarray(hdf5.dataset(group, name)[()])
    if array.dtype.names:
        parts, array = array, array["real"].astype(np.result_type(array["real"], np.complex64))
        array.imag = parts["imag"]
    return array


def _dense(node: Any) -> Array:
    return _numbers(node.parent, node.name.rpartition("/")[2])


def _compressed(group: Any) -> Tensor:
    """AnnData states the layout in attributes. 10x Genomics has CSC, and an array for the shape."""
    stated = partial(hdf5.attribute, group)
    if "shape" in set(group):
        shape = _numbers(group, "shape")
        # People save CSR under the same names, and a square one would pass for its transpose.
        is_square = shape.size == 2 and shape.min() == shape.max()
        is_10x = group.name == "/matrix" or "barcodes" in set(group)
        layout = "" if is_square and not is_10x else "csc"
    else:
        layout, shape = "", stated("shape", stated("h5sparse_shape"))
    layout = stated("encoding-type", stated("h5sparse_format", layout))
    if not layout and np.shape(shape) == (2,):
        raise InvalidError(
            f"{group.name} does not state whether it is CSR or CSC; give it the attribute "
            '"encoding-type", as "csr_matrix" or "csc_matrix"'
        )
    if layout.removesuffix("_matrix") not in ("csr", "csc") or np.shape(shape) != (2,):
        raise InvalidError(f"{group.name} does not state its shape, and whether it is CSR or CSC")
    buffers = [_numbers(group, "indptr"), _numbers(group, "indices")]
    return adopted(layout[:3], list(shape), buffers, _numbers(group, "data"))


def _as_matlab_class(array: Array, node: Any) -> Array:
    dtype = _MATLAB_TYPES[hdf5.attribute(node, "MATLAB_class")]
    return array if array.dtype.kind == "c" else array.astype(dtype, copy=False)


def _matlab_dense(node: Any) -> Array:
    array = _dense(node)
    # An empty array is stored as its shape. Any other has its axes reversed.
    if hdf5.attribute(node, "MATLAB_empty") and not array.all():
        return _as_matlab_class(np.zeros(array.ravel()), node)
    return _as_matlab_class(array.T, node)


def _matlab_sparse(group: Any) -> Tensor:
    positions = _numbers(group, "jc")
    count = int(positions[-1])  # the other two arrays may have spare room, or be left out if empty
    rows, values = (
        _numbers(group, name)[:count] if count else np.zeros(0, int) for name in ("ir", "data")
    )
    shape = (int(hdf5.attribute(group, "MATLAB_sparse")), len(positions) - 1)
    return adopted("csc", shape, [positions, rows], _as_matlab_class(values, group))
