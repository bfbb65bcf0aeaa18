"""The operations that rarefy knows. Each has its forms, its type rules and its meaning."""

from rarefy.mlir.dialects import (
    arithmetic,
    constants,
    control,
    linalg,
    memref,
    named,
    reshapes,
    semiring,
    sparse,
    sparse_buffers,
    tensor,
    vector,
)

_MODULES = (
    *(arithmetic, constants, control, linalg, named, semiring),
    *(tensor, reshapes, memref, vector, sparse, sparse_buffers),
)
DEFINITIONS = {name: found for module in _MODULES for name, found in module.DIALECT.items()}
