"""Binsparse in HDF5: a tensor's own buffers, under a JSON descriptor."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import InvalidError, RarefyError, import_extra
from rarefy.core.construct import from_buffers
from rarefy.core.tensor import Tensor
from rarefy.io.archives import widened
from rarefy.io.contents import Request, default_format
from rarefy.io.descriptor import Descriptor, Layout, layout_of, parse_descriptor, print_descriptor
from rarefy.io.entries import Entries
from rarefy.io.symmetry import mirror_entries

_TYPE = re.compile(
    r"(iso\[)?"
    r"(?:complex\[(float32|float64)\]|(u?int(?:8|16|32|64)|float32|float64|bint8))"
    r"(?(1)\])"
)
# Deflate shrinks data 1,032 times at best. An array far beyond that was declared, not written.
_COMPRESSION = 10_000


def read(path: Path, request: Request) -> Tensor:
    with open_group(path) as group:
        descriptor = read_descriptor(group)
        tensor = _read_tensor(group, descriptor)
    if descriptor.symmetry != "general":
        tensor = _mirrored(tensor, descriptor.symmetry)
    return request.from_array(tensor)


@contextmanager
def open_group(path: Path) -> Iterator[Any]:
    with import_extra("h5py", "hdf5").File(path, "r") as group:
        try:
            yield group
        except RarefyError:
            raise
        except (KeyError, ValueError, TypeError, RuntimeError) as error:
            raise InvalidError(f"the HDF5 structure is damaged: {error}") from error


def read_descriptor(group: Any) -> Descriptor:
    if "binsparse" not in group.attrs:
        raise InvalidError("this HDF5 file is not Binsparse: its root has no attribute binsparse")
    return parse_descriptor(group.attrs["binsparse"])


def read_array(group: Any, descriptor: Descriptor, name: str, part: slice = slice(None)) -> Array:
    """Elements `part` of one array, in the declared type. An iso array has just one element."""
    spelling = _TYPE.fullmatch(descriptor.types.get(name, ""))
    if spelling is None:
        raise InvalidError(f"array {name} has an unknown type: {descriptor.types.get(name)}")
    iso, complex_part, plain = spelling.groups()
    dataset = _dataset(group, name)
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


def _dataset(group: Any, name: str) -> Any:
    h5py = import_extra("h5py", "hdf5")
    # Links and virtual or external storage would read files that the user did not name.
    inside = isinstance(group.get(name, getlink=True), h5py.HardLink)
    dataset = group[name] if inside else None
    if not isinstance(dataset, h5py.Dataset) or dataset.is_virtual or dataset.external:
        raise InvalidError(f"the file holds no array {name}")
    if dataset.ndim != 1 or dataset.dtype.kind not in "biuf":
        raise InvalidError(f"array {name} is not a list of numbers")
    if dataset.nbytes > _COMPRESSION * group.file.id.get_filesize():
        raise InvalidError(f"array {name} claims {len(dataset)} numbers, more than the file holds")
    return dataset


def _array_names(layout: Layout) -> Iterator[tuple[int, str]]:
    """Each index array's level and name, in the order that `from_buffers` takes them."""
    depth = 0
    for kind, rank in layout.levels:
        if kind == "sparse":
            yield depth, f"pointers_to_{depth}"
            yield from ((level, f"indices_{level}") for level in range(depth, depth + rank))
        depth += rank


def _read_tensor(group: Any, descriptor: Descriptor) -> Tensor:
    layout, buffers = descriptor.layout, []
    stored, depth = 1, 0  # the positions in the levels above `depth`
    for level, name in _array_names(layout):
        if name == "pointers_to_0":  # the root's are implied
            buffers.append(np.array([0, len(_dataset(group, "indices_0"))]))
        else:
            buffers.append(read_array(group, descriptor, name))
            stored, depth = len(buffers[-1]), level + 1
    for dim in layout.order[depth:]:
        stored *= descriptor.shape[dim]
    if stored != descriptor.count:
        raise InvalidError(f"the descriptor says {descriptor.count} values, the indices {stored}")
    values = read_array(group, descriptor, "values")
    if descriptor.types["values"].startswith("iso"):
        values = np.full(stored, values[0])
    fill = read_array(group, descriptor, "fill_value") if descriptor.has_fill else np.zeros(1, int)
    if len(fill) != 1:
        raise InvalidError(f"array fill_value has {len(fill)} elements, not one")
    return from_buffers(layout.format(), descriptor.shape, buffers, values, fill_value=fill[0])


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
