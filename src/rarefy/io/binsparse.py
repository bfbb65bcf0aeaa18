"""Binsparse: a tensor's own buffers, under a JSON descriptor."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import InvalidError, import_extra
from rarefy.core.construct import adopted
from rarefy.core.tensor import Tensor
from rarefy.io import hdf5
from rarefy.io.contents import default_format
from rarefy.io.descriptor import Descriptor, Layout, layout_of, parse_descriptor, print_descriptor
from rarefy.io.entries import Entries
from rarefy.io.printing import widened
from rarefy.io.symmetry import mirror_entries

_TYPE = re.compile(
    r"(iso\[)?"
    r"(?:complex\[(float32|float64)\]|(u?int(?:8|16|32|64)|float32|float64|bint8))"
    r"(?(1)\])"
)


def read_group(group: Any) -> Tensor:
    return _read_tensor(partial(hdf5.dataset, group), read_descriptor(group))


def read_archive(arrays: Any) -> Tensor:
    """From an open `.npz`."""
    return _read_tensor(arrays.__getitem__, parse_descriptor(arrays["binsparse"].item()))


def read_descriptor(group: Any) -> Descriptor:
    if "binsparse" not in group.attrs:
        raise InvalidError("this HDF5 file is not Binsparse: its root has no attribute binsparse")
    return parse_descriptor(hdf5.attribute(group, "binsparse"))


def read_array(dataset: Any, descriptor: Descriptor, name: str, part: slice = slice(None)) -> Array:
    """Elements `part` of one array, in the declared type. An iso array has just one element."""
    spelling = _TYPE.fullmatch(descriptor.types.get(name, ""))
    if spelling is None:
        raise InvalidError(f"array {name} has an unknown type: {descriptor.types.get(name)}")
    iso, complex_part, plain = spelling.groups()
    if dataset.ndim != 1 or dataset.dtype.kind not in "biuf":
        raise InvalidError(f"array {name} is not a list of numbers")
    width = 2 if complex_part else 1
    if len(dataset) % width or (iso and len(dataset) != width):
        raise InvalidError(f"array {name} has {len(dataset)} numbers, unlike a {spelling[0]}")
    start, stop, _ = (slice(None) if iso else part).indices(len(dataset) // width)
    stored: Array = dataset[start * width : stop * width]
    if plain == "bint8":
        return stored.astype(bool)
    declared = np.dtype(complex_part or plain)
    with np.errstate(all="ignore"):
        array = stored.astype(declared, copy=False)
    if stored.dtype.name != declared.name and not np.array_equal(array, stored, equal_nan=True):
        raise InvalidError(f"array {name} is declared {declared} but holds {stored.dtype}")
    return array.view(np.result_type(declared, np.complex64)) if complex_part else array


def _array_names(layout: Layout) -> Iterator[tuple[int, str]]:
    """Each index array's level and name, in the order that `adopted` takes them."""
    depth = 0
    for kind, rank in layout.levels:
        if kind == "sparse":
            yield depth, f"pointers_to_{depth}"
            yield from ((level, f"indices_{level}") for level in range(depth, depth + rank))
        depth += rank


def _read_tensor(find: Callable[[str], Any], descriptor: Descriptor) -> Tensor:
    def array(name: str) -> Array:
        return read_array(find(name), descriptor, name)

    layout, buffers = descriptor.layout, []
    stored, depth = 1, 0  # the positions in the levels above `depth`
    for level, name in _array_names(layout):
        if name == "pointers_to_0":  # the root's are implied
            buffers.append(np.array([0, len(find("indices_0"))]))
        else:
            buffers.append(array(name))
            stored, depth = len(buffers[-1]), level + 1
    for dim in layout.order[depth:]:
        stored *= descriptor.shape[dim]
    if stored != descriptor.count:
        raise InvalidError(f"the descriptor says {descriptor.count} values, the indices {stored}")
    values = array("values")
    if descriptor.types["values"].startswith("iso"):
        values = np.full(stored, values[0])
    fill = array("fill_value") if descriptor.has_fill else np.zeros(1, int)
    if len(fill) != 1:
        raise InvalidError(f"array fill_value has {len(fill)} elements, not one")
    tensor = adopted(layout.format(), descriptor.shape, buffers, values, fill_value=fill[0])
    return tensor if descriptor.symmetry == "general" else _mirrored(tensor, descriptor.symmetry)


def _mirrored(tensor: Tensor, symmetry: str) -> Tensor:
    coords, values = tensor.to_coords()
    whole = mirror_entries(Entries(tuple(coords), values), tensor.shape[0], symmetry, None)
    return whole.with_fill_value(tensor.fill_value).asformat(tensor.format)


def write(path: Path, tensor: Tensor) -> None:
    h5py = import_extra("h5py", "hdf5")
    while (layout := layout_of(tensor.format)) is None:
        tensor = tensor.asformat(default_format(tensor.shape, tensor.nnz))
    arrays = {
        name: tensor.positions(level) if name.startswith("pointers") else tensor.coordinates(level)
        for level, name in _array_names(layout)
        if name != "pointers_to_0"
    }
    arrays["values"] = widened(tensor.values).ravel()
    arrays["fill_value"] = widened(np.array([tensor.fill_value], tensor.dtype))
    types = {name: _type_name(array.dtype) for name, array in arrays.items()}
    descriptor = Descriptor(layout, tensor.shape, len(arrays["values"]), types, has_fill=True)
    with h5py.File(path, "w") as group:
        group.attrs["binsparse"] = print_descriptor(descriptor)
        for name, array in arrays.items():
            group[name] = array.view(np.uint8 if array.dtype == bool else array.real.dtype)


def _type_name(dtype: DType) -> str:
    if dtype.kind == "c":
        return f"complex[float{dtype.itemsize * 4}]"
    return "bint8" if dtype.kind == "b" else dtype.name
