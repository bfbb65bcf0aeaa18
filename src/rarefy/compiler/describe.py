"""What a program's result will be like, found without its operands' entries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.default_format import is_full, sparse_accesses, sparse_levels
from rarefy.compiler.algebra.elaborate import Request, elaborate, operand_tensor
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.problem import Problem, buffer_name
from rarefy.compiler.algebra.support import has_gaps
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.formats.format import Format, from_levels, is_dense


class Description(NamedTuple):
    format: Format
    shape: tuple[int, ...]
    dtype: DType
    fill: Any  # None if it depends on something that is yet to be computed
    format_with_gaps: Format  # the same as `format`, unless that is dense and the result has gaps
    full: bool  # it has gaps, but counts as dense in a divisor, as row sums do

    @property
    def type(self) -> TensorType:
        return TensorType(self.format, self.shape, self.dtype, self.fill)


def describe(
    program: syntax.Program,
    operands: Mapping[str, TensorType],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
    request: Request | None = None,
    values: Mapping[str, Any] | None = None,
) -> Description:
    """It raises whatever a kernel would raise for operands of these types.

    `values` has the scalars and the fill values, by operand, on which the result's fill may rest.
    """
    problem = elaborate(program, operands, sizes, offsets, request or Request())
    buffers = {
        buffer_name(operand_tensor(position), "fill" if operand.shape else "values"): known
        for position, (name, operand) in enumerate(operands.items())
        if values and name in values
        for known in [np.array([values[name]], operand.dtype)]
    }
    result = problem.outputs[-1]
    try:
        fill = evaluate(result.fill, buffers, problem.numbers)
    except KeyError:
        fill = None
    body = problem.assignments[-1].body
    full = has_gaps(body) and is_full(body)
    return Description(
        result.format, result.shape, result.fill.dtype, fill, _with_gaps(problem), full
    )


def _with_gaps(problem: Problem) -> Format:
    format, (target, body) = problem.outputs[-1].format, problem.assignments[-1]
    if not is_dense(format) or not has_gaps(body):
        return format
    indices = [axis.subscript.indices[0] for axis in target.axes]
    dims = [axis.level.dim for axis in target.axes]
    return from_levels(sparse_levels(sparse_accesses(body), indices, dims))
