"""Keeps a bound operand's values in a narrower type, where that loses nothing.

A large product waits for its bytes. The weights of a graph or a stencil are mostly small integers,
which take an eighth of the bytes of their float64. The program then casts each one as it reads it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, DType
from rarefy.compiler.algebra import syntax
from rarefy.core.tensor import Tensor
from rarefy.formats.format import is_dense

_NARROWER = {"float64": ("int8", "int16", "float32"), "float32": ("int8", "int16")}
_SAMPLE = 256  # values, which rule out most types at once


def narrowed(operand: Any, least_bytes: int) -> Tensor | None:
    """The same bits in fewer bytes, for a sparse tensor with gaps of 0 and at least so many."""
    if type(operand) is not Tensor or is_dense(operand.format):
        return None
    storage = operand._storage
    values = storage.values
    if values.nbytes < least_bytes or any(np.array(storage.fill).tobytes()):
        return None
    sample = values[:: len(values) // _SAMPLE + 1]
    for name in _NARROWER.get(values.dtype.name, ()):
        if _exactly(sample, name) is not None and (whole := _exactly(values, name)) is not None:
            return _holding(operand, whole)
    return None


def widened(operand: Tensor, dtype: DType) -> Tensor:
    return _holding(operand, operand._storage.values.astype(dtype))


def _holding(operand: Tensor, values: Array) -> Tensor:
    return Tensor._wrap(operand._storage._replace(values=values, fill=values.dtype.type(0)))


def _exactly(values: Array, name: str) -> Array | None:
    bits = f"u{values.itemsize}"  # which tell -0.0 from 0.0
    with np.errstate(all="ignore"):
        narrow = values.astype(name)
        same = np.array_equal(narrow.astype(values.dtype).view(bits), values.view(bits))
    return narrow if same else None


def with_casts(program: syntax.Program, dtypes: Mapping[str, DType]) -> syntax.Program:
    """Each read of these operands is cast to its type. The program must write to none of them."""

    def cast(node: syntax.Node) -> syntax.Node:
        match node:
            case syntax.Ref(name) | syntax.Gather(name) if name in dtypes:
                return syntax.apply(dtypes[name].name, syntax.map_children(node, cast))
            case syntax.Stored(syntax.Ref()):
                return node
            case syntax.InOrder(loops):
                return syntax.InOrder(tuple(map(in_loop, loops)))
        return syntax.map_children(node, cast)

    def in_loop(loop: syntax.Loop) -> syntax.Loop:
        parts = (
            in_loop(part) if isinstance(part, syntax.Loop) else replace(part, body=cast(part.body))
            for part in loop.body
        )
        return replace(loop, body=tuple(parts))

    return tuple(replace(statement, body=cast(statement.body)) for statement in program)
