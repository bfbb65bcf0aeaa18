"""rarefy, a sparse tensor compiler.

Write a computation as if the data were dense, and say how each tensor is stored:

    y = rarefy.compute("y[i] = A[i,j] * x[j]", A=rarefy.asarray(A, "csr"), x=x)
"""

import importlib
from typing import TYPE_CHECKING, Any

from rarefy.construct import asarray, from_buffers, from_coords, random
from rarefy.errors import RarefyError
from rarefy.formats.format import Format, bsr
from rarefy.kernels import compute, kernel
from rarefy.tensor import Tensor

if TYPE_CHECKING:
    from rarefy import mlir as mlir
    from rarefy import nn
    from rarefy.einstein import einsum
    from rarefy.io import read, write

__version__ = "0.1.0"
__all__ = [
    "Format",
    "RarefyError",
    "Tensor",
    "asarray",
    "bsr",
    "compute",
    "einsum",
    "from_buffers",
    "from_coords",
    "kernel",
    "nn",
    "random",
    "read",
    "write",
]

# Front ends load when first used, so that importing rarefy stays quick and needs no extra.
_MODULES = ("dask", "mlir", "nn", "torch")
_FUNCTIONS = {"einsum": "einstein", "read": "io", "write": "io"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"rarefy.{name}")
    if name in _FUNCTIONS:
        function = getattr(importlib.import_module(f"rarefy.{_FUNCTIONS[name]}"), name)
        return globals().setdefault(name, function)
    raise AttributeError(f"module 'rarefy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
