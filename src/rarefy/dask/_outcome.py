"""What a program's result will be like, found without its operands' entries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.default_format import sparse_accesses, sparse_levels
from rarefy.compiler.algebra.elaborate import (
    Assumptions,
    Operand,
    Request,
    elaborate,
    operand_tensor,
)
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.problem import Problem, buffer_name
from rarefy.compiler.algebra.support import has_gaps
from rarefy.compiler.notation.stages import Shape
from rarefy.core.operands import take
from rarefy.dask._chunks import blank, kind_of
from rarefy.formats.format import Format, from_levels, is_dense
from rarefy.formats.storage import Storage


@dataclass(frozen=True, slots=True)
class Outcome:
    shape: Shape
    format: Format
    format_with_gaps: Format  # the same, unless that is dense and the result has gaps
    dtype: DType
    fill: Any  # None if it depends on something that is yet to be computed

    def meta(self) -> Any:
        """The empty chunk by which Dask, and the next kernel, know what the chunks are."""
        fill = 0 if self.fill is None else self.fill
        return blank((0,) * len(self.shape), self.format, self.dtype, fill)


def outcome(
    program: syntax.Program,
    arrays: Mapping[str, Any],
    scalars: Mapping[str, Any],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
    request: Request,
) -> Outcome:
    """It raises whatever a kernel would raise for operands of these shapes and types."""
    operands = {name: take(name, value).operand() for name, value in scalars.items()}
    for name, array in arrays.items():
        format, dtype, fill = kind_of(array._meta)
        operands[name] = Operand(Storage(format, array.shape, (), np.empty(0, dtype), fill))
    problem = elaborate(
        program, operands, sizes, offsets, request, Assumptions(absorbing=True, splitting=True)
    )
    buffers = {}
    for position, (name, (storage, _)) in enumerate(operands.items()):
        buffers[buffer_name(operand_tensor(position), "fill")] = np.array([storage.fill])
        if name in scalars:
            buffers[buffer_name(operand_tensor(position), "values")] = storage.values
    result = problem.outputs[-1]
    try:
        fill = evaluate(result.fill, buffers, problem.numbers)
    except KeyError:
        fill = None
    return Outcome(result.shape, result.format, _with_gaps(problem), result.fill.dtype, fill)


def _with_gaps(problem: Problem) -> Format:
    format, (target, body) = problem.outputs[-1].format, problem.assignments[-1]
    if not is_dense(format) or not has_gaps(body):
        return format
    indices = [axis.subscript.indices[0] for axis in target.axes]
    dims = [axis.level.dim for axis in target.axes]
    return from_levels(sparse_levels(sparse_accesses(body), indices, dims))
