"""rarefy, a sparse tensor compiler.

Write a computation as if the data were dense, and say how each tensor is stored:

    y = rarefy.compute("y[i] = A[i,j] * x[j]", A=rarefy.asarray(A, "csr"), x=x)
"""

import importlib
from typing import TYPE_CHECKING, Any

from rarefy.base.collector import collector_paused as _collector_paused

with _collector_paused():
    from rarefy.base.errors import RarefyError
    from rarefy.core import legacy as _legacy
    from rarefy.core.construct import asarray, from_buffers, from_coords, random
    from rarefy.core.kernels import compute, kernel
    from rarefy.core.tensor import Tensor
    from rarefy.formats.format import Format, bsr

if TYPE_CHECKING:
    from rarefy import linalg, nn
    from rarefy import mlir as mlir
    from rarefy.array.blocks import block, block_diag
    from rarefy.array.creation import diags, eye, zeros
    from rarefy.array.jit import jit
    from rarefy.array.joining import concatenate, pad, stack
    from rarefy.array.products import einsum, kron
    from rarefy.array.rearranging import broadcast_to, diagonal, tril, triu
    from rarefy.array.selection import topk
    from rarefy.io import read, write

__version__ = "0.1.0"
__all__ = [
    "Format",
    "RarefyError",
    "Tensor",
    "asarray",
    "block",
    "block_diag",
    "broadcast_to",
    "bsr",
    "compute",
    "concatenate",
    "diagonal",
    "diags",
    "einsum",
    "eye",
    "from_buffers",
    "from_coords",
    "jit",
    "kernel",
    "kron",
    "linalg",
    "nn",
    "pad",
    "random",
    "read",
    "stack",
    "topk",
    "tril",
    "triu",
    "write",
    "zeros",
]

# Front ends load when first used, so that importing rarefy stays quick and needs no extra.
_MODULES = ("dask", "linalg", "mlir", "nn", "scipy", "torch")
_EXPORTS = {
    "array.blocks": ("block", "block_diag"),
    "array.creation": ("diags", "eye", "zeros"),
    "array.jit": ("jit",),
    "array.joining": ("concatenate", "pad", "stack"),
    "array.products": ("einsum", "kron"),
    "array.rearranging": ("broadcast_to", "diagonal", "tril", "triu"),
    "array.selection": ("topk",),
    "io": ("read", "write"),
}
_FUNCTIONS = {name: module for module, names in _EXPORTS.items() for name in names}

# Pickles name these, and must open wherever a later release keeps them.
for _named in (Format, Tensor, asarray, compute, from_buffers, from_coords, kernel, random):
    _named.__module__ = __name__
_legacy.register()


@_collector_paused()
def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"rarefy.{name}")
    if name in _FUNCTIONS:
        function = getattr(importlib.import_module(f"rarefy.{_FUNCTIONS[name]}"), name)
        return globals().setdefault(name, function)
    raise AttributeError(f"module 'rarefy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
