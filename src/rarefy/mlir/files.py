"""Tensors from files, for `sparse_tensor.new`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from rarefy.core.construct import asarray
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.io import matrix_market
from rarefy.io.body import read_body
from rarefy.io.contents import Request
from rarefy.io.dispatch import file_type, load
from rarefy.io.files import as_path, blaming, suffixes
from rarefy.io.source import open_source
from rarefy.mlir.storage import as_type
from rarefy.mlir.types import Shaped


def read_tensor(name: str, result: Shaped, expand_symmetry: bool) -> Any:
    path, dtype = as_path(name), result.element.dtype
    # MLIR casts each value as C does, where `read` refuses one that does not fit. Only a complex
    # type changes how a file is parsed.
    request = Request(Format("coo"), np.dtype(complex) if dtype.kind == "c" else None)
    tensor = None if expand_symmetry else _listed_triangle(path, request)
    return as_type(asarray(load(path, request) if tensor is None else tensor, dtype=dtype), result)


def _listed_triangle(path: Path, request: Request) -> Tensor | None:
    """Of a symmetric Matrix Market file, MLIR reads the entries that it lists and no mirror."""
    if file_type(path).read is not matrix_market.read:
        return None
    with blaming(path), path.open("rb") as raw, open_source(raw, suffixes(path.name)[1]) as source:
        with source.text() as stream:
            header = matrix_market.read_header(stream)
            if header.dense or header.symmetry == "general":
                return None
            return request.from_entries(read_body(stream, header.body, source), header.shape)
