"""NumPy's `.npy` and SciPy's `.npz`. Neither is ever unpickled."""

from __future__ import annotations

import tokenize
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rarefy.base.dtypes import FLOAT32, Array, is_half
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, is_dense
from rarefy.io.contents import Request
from rarefy.io.printing import require_zero_fill

# What the two libraries raise for contents that they cannot make sense of.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, SyntaxError),
    *(RuntimeError, zipfile.BadZipFile, tokenize.TokenError),
)


def read_npy(path: Path, request: Request) -> Tensor:
    with _expecting("an array of numbers saved by numpy.save"):
        # Mapping the file holds the header to the file's size before anything is allocated.
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    return request.from_array(array)


def read_npz(path: Path, request: Request) -> Tensor:
    import scipy.sparse

    with path.open("rb") as stream, _expecting("a sparse array saved by scipy.sparse.save_npz"):
        # NumPy would take anything else for a pickle, and suggest loading it as one.
        if not zipfile.is_zipfile(stream):
            raise ValueError("it is not a zip archive")
        stream.seek(0)
        array: Any = scipy.sparse.load_npz(stream)
        if array.format in ("csr", "csc", "bsr"):
            array.check_format()
    return request.from_array(array)


@contextmanager
def _expecting(what: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InvalidError(f"this is not {what}: {error}") from error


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
    import scipy.sparse

    if tensor.ndim == 0:
        raise InvalidError("SciPy's .npz cannot hold a scalar; write .tns, .npy or .h5")
    require_zero_fill(tensor, "SciPy's .npz")
    if tensor.ndim == 2 and tensor.format in (Format("csr"), Format("csc")):
        by_row = tensor.format == Format("csr")
        kind: Any = scipy.sparse.csr_array if by_row else scipy.sparse.csc_array
        parts = (widened(tensor.values), tensor.coordinates(1), tensor.positions(1))
        array = kind(parts, shape=tensor.shape)
    else:
        coords, values = tensor.to_coords()
        array = scipy.sparse.coo_array((widened(values), tuple(coords)), shape=tensor.shape)
    with path.open("wb") as stream:
        scipy.sparse.save_npz(stream, array)


def widened(values: Array) -> Array:
    """float16 and bfloat16 as float32, which holds them exactly, for a format that lacks them."""
    return values.astype(FLOAT32) if is_half(values.dtype) else values
