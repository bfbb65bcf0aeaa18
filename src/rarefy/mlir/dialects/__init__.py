"""The operations that rarefy knows. Each has its forms, its type rules and its meaning."""

from rarefy.mlir.dialects import (
    arithmetic,
    constants,
    control,
    insertion,
    linalg,
    loops,
    memref,
    named,
    reshapes,
    semiring,
    sparse,
    sparse_buffers,
    tensor,
    traversal,
    vector,
)

_MODULES = (
    *(arithmetic, constants, control, loops, linalg, named, semiring),
    *(tensor, reshapes, memref, vector, sparse, sparse_buffers, insertion, traversal),
)
DEFINITIONS = {name: found for module in _MODULES for name, found in module.DIALECT.items()}
