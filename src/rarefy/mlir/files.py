"""Tensors from files, for `sparse_tensor.new`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.io import matrix_market
from rarefy.io.body import read_body
from rarefy.io.contents import Request
from rarefy.io.dispatch import as_path, file_type, load
from rarefy.io.files import blaming, open_text
from rarefy.mlir.storage import as_type
from rarefy.mlir.types import Shaped


def read_tensor(name: str, result: Shaped, expand_symmetry: bool) -> Any:
    path, request = as_path(name), Request(Format("coo"), result.element.dtype)
    tensor = None if expand_symmetry else _listed_triangle(path, request)
    return as_type(load(path, request) if tensor is None else tensor, result)


def _listed_triangle(path: Path, request: Request) -> Tensor | None:
    """Of a symmetric Matrix Market file, MLIR reads the entries that it lists and no mirror."""
    if file_type(path).read is not matrix_market.read:
        return None
    with blaming(path), open_text(path, request.opener) as stream:
        header = matrix_market.read_header(stream)
        if header.dense or header.symmetry == "general":
            return None
        return request.from_entries(read_body(stream, header.body, path), header.shape)
