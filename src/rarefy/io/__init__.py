"""Tensors in files. The end of a file's name decides its type."""

from __future__ import annotations

import os
from typing import Any

from rarefy.base.dtypes import element_type
from rarefy.core.construct import asarray
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.io.contents import Request
from rarefy.io.dispatch import as_path, file_type, load
from rarefy.io.files import blaming, replacing

__all__ = ["read", "write"]


def read(path: str | os.PathLike[str], format: Any = None, *, dtype: Any = None) -> Tensor:
    """Read a `.mtx`, `.ttx`, `.tns`, `.npz`, `.npy` or `.h5` file; text may be `.gz` or `.bz2`.

    With no `format`, a binary or dense file keeps its layout, a matrix of coordinates becomes
    CSR (DCSR where rows far outnumber entries), and any other rank becomes CSF.
    """
    request = Request(
        None if format is None else Format(format), None if dtype is None else element_type(dtype)
    )
    return load(as_path(path), request)


def write(path: str | os.PathLike[str], tensor: Any) -> None:
    """Write a Tensor, or anything that `asarray` takes, so that `read` gives the same values.

    The file appears whole or not at all, and an error leaves an existing one as it was.
    """
    target = as_path(path)
    writer = file_type(target).write
    tensor = asarray(tensor)
    with blaming(target), replacing(target) as draft:
        writer(draft, tensor)
