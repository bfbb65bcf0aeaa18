"""Programs written for MLIR's sparsifier, compiled by rarefy."""

from __future__ import annotations

import os
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from rarefy.base.errors import InvalidError, KindError, import_extra
from rarefy.mlir.limits import FILE_LENGTH
from rarefy.mlir.options import parse_options
from rarefy.mlir.source import Source

if TYPE_CHECKING:
    from rarefy.mlir.module import Module

__all__ = ["load"]

_PIECE = 2**22  # characters


def load(path_or_text: str | os.PathLike[str], *, sparsifier: str = "") -> Module:
    """Read and check a program. Its functions take and return arrays, Tensors and scalars.

    A string with a brace or a line break in it is the program's text, and any other is a path.
    `sparsifier` holds options by MLIR's names, such as "vl=8 parallelization-strategy=none".
    """
    import_extra("lark", "mlir")
    from rarefy.mlir.module import Module

    return Module(_source(path_or_text), parse_options(sparsifier))


def _source(given: object) -> Source:
    if isinstance(given, str) and ("{" in given or "\n" in given):
        return Source("<mlir>", given)
    if not isinstance(given, str | os.PathLike):
        raise KindError(f"expected a path or MLIR text, not {type(given).__name__}")
    name = os.fsdecode(given)
    try:
        with Path(name).open(encoding="utf-8-sig", errors="replace") as stream:
            # In pieces, since one read would set aside memory for the longest file allowed.
            pieces = islice(iter(lambda: stream.read(_PIECE), ""), FILE_LENGTH // _PIECE + 1)
            return Source(name, "".join(pieces))
    except (OSError, ValueError) as error:
        raise InvalidError(f"cannot read {name}: {getattr(error, 'strerror', error)}") from None
