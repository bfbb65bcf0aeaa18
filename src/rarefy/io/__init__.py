"""Tensors in files. The end of a file's name decides its type."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import IO, Any, ParamSpec

from rarefy.base.dtypes import element_type
from rarefy.base.errors import KindError
from rarefy.core.construct import asarray
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.io.contents import Request
from rarefy.io.dispatch import load, writer
from rarefy.io.files import as_path, replacing

__all__ = ["read", "write"]

_P = ParamSpec("_P")


def _also_by_path(function: Callable[_P, Tensor]) -> Callable[_P, Tensor]:
    """`path=` is a released name for the first argument."""

    @functools.wraps(function)
    def renamed(*args: _P.args, **kwargs: _P.kwargs) -> Tensor:
        if "path" in kwargs and "source" not in kwargs:
            kwargs["source"] = kwargs.pop("path")
        return function(*args, **kwargs)

    return renamed


@_also_by_path
def read(
    source: str | os.PathLike[str] | IO[bytes],
    format: Any = None,
    *,
    dtype: Any = None,
    type: str | None = None,
    key: str | None = None,
) -> Tensor:
    """Read a path or an open binary file.

    The end of its name gives the type, unless `type` does: `mtx`, `ttx`, `tns`, `edges` (or `csv`
    or `tsv`), `libsvm`, `rb` or `tar`, each perhaps compressed, or `npz`, `npy`, `h5`, `h5ad` or
    `mat`. `key` picks one of several arrays. A value that `dtype` cannot hold is an error.

    With no `format`, a binary or dense file keeps its layout, a matrix of coordinates becomes
    CSR (DCSR where rows far outnumber entries), and any other rank becomes CSF.
    """
    if not isinstance(key, str | None):
        raise KindError(f"a key is a string, the name of an array, not {key!r}")
    request = Request(
        None if format is None else Format(format),
        None if dtype is None else element_type(dtype),
        key,
    )
    return load(source, request, type)


def write(path: str | os.PathLike[str], tensor: Any) -> None:
    """Write a Tensor, or anything that `asarray` takes, so that `read` gives the same values.

    The file appears whole or not at all, and an error leaves an existing one as it was.
    """
    target = as_path(path)
    save, tensor = writer(target), asarray(tensor)
    with replacing(target) as draft:
        save(draft, tensor)
