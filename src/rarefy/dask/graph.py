"""A kernel's call on Dask arrays, as a Dask graph."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rarefy.base.errors import InvalidError, KindError, RarefyError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.algebra.syntax import InOrder, Node
from rarefy.compiler.algebra.widening import widened
from rarefy.compiler.describe import Description
from rarefy.compiler.notation.stages import Stage, staged, unused
from rarefy.core.kernels import Kernel, build
from rarefy.core.operands import take
from rarefy.core.tensor import Tensor
from rarefy.dask import _grid
from rarefy.dask._blockwise import blockwise
from rarefy.dask._chunks import as_array, dask_array, key_name, kind_of, meta_of
from rarefy.dask._outcome import outcome
from rarefy.formats.format import is_dense
from rarefy.runtime.dispatch import Settings


def lazy_call(kernel: Kernel, sizes: Mapping[str, int], operands: Mapping[str, Any]) -> Any:
    """The result as a Dask array. Bad shapes and types are refused now, and nothing is run."""
    graph = _Graph(kernel._options)
    for name in kernel._operands:
        graph.add_operand(name, operands[name])
    offsets = {name: operator.index(operands[name]) for name in kernel._offsets}
    shapes = dict.fromkeys(graph.scalars, ()) | {n: a.shape for n, a in graph.arrays.items()}
    *before, statement = kernel._program
    if (dtype := kernel._request.dtype) is not None and not isinstance(statement.body, InOrder):
        body = syntax.apply(dtype.name, widened(statement.body, dtype))
        statement = replace(statement, body=body)
    *temporaries, last = staged((*before, statement), shapes, sizes, offsets)
    graph.names.update(shapes, (stage.name for stage in (*temporaries, last)))
    whole = outcome(kernel._program, graph.arrays, graph.scalars, sizes, offsets, kernel._request)
    for stage in temporaries:
        graph.add_stage(stage, Request(graph.outcome(stage, Request()).format))
    return graph.add_stage(last, kernel._request._replace(format=whole.format, dtype=None))


class _Graph:
    def __init__(self, options: Settings) -> None:
        self.options = options
        self.arrays: dict[str, Any] = {}
        self.chunked: dict[str, Any] = {}  # the arrays whose chunks somebody chose
        self.scalars: dict[str, Any] = {}
        self.names: set[str] = set()

    def add_operand(self, name: str, value: Any) -> None:
        if isinstance(value, dask_array.Array):
            self.arrays[name] = self.chunked[name] = _checked(name, value)
        elif type(value).__module__.startswith("dask."):
            raise KindError(f"operand {name} is a {type(value).__name__}, not a Dask array")
        elif (operand := take(name, value)).storage.shape:
            source = value if type(value) is np.ndarray else Tensor._wrap(operand.storage)
            self.arrays[name] = _one_chunk(source)
        else:
            scalar = operand.storage.values[0]
            self.scalars[name] = scalar.item() if operand.weak else scalar

    def outcome(self, stage: Stage, request: Request) -> Description:
        return outcome(stage.program, *self._operands(stage), stage.sizes, {}, request)

    def add_stage(self, stage: Stage, request: Request) -> Any:
        def is_full(divisor: Node) -> bool:
            return self.outcome(stage.split(divisor, stage.name)[0], Request()).full

        stage = replace(stage, body=_grid.with_dense_divisors(stage.body, is_full))
        plain = not request.prune  # partial results must not be pruned, so then the top goes first
        while part := _grid.early_reduction(
            stage, self.chunked, self._sparse(), stage.body if plain else None
        ):
            # A gap is a strong zero, and no entry of a sparse result. Mostly it must stay a gap.
            dense = request.format is not None and is_dense(request.format)
            gapless = _grid.loses_gaps(part, stage.body, dense)
            self.names.add(name := unused(stage.name, self.names))
            early, stage = stage.split(part, name)
            found = self.outcome(early, Request())
            self.add_stage(early, Request(found.format if gapless else found.format_with_gaps))
        cuts = {index: _grid.index_cuts(stage, index, self.chunked) for index in stage.indices}
        for index in syntax.reduced(stage.body) if plain else ():
            if len(side := _grid.index_cuts(stage, index, self.chunked)) > 2:
                cuts[index] = side
        array = self._tasks(stage, cuts, request)
        self.arrays[stage.name] = self.chunked[stage.name] = array
        return array

    def _tasks(self, stage: Stage, cuts: dict[str, tuple[int, ...]], request: Request) -> Any:
        arrays, scalars = self._operands(stage)
        settings: dict[str, Any] = request._asdict() | {
            "threads": 1,  # Dask already runs a task on each core
            "order": stage.loop_order(self.options.order),
            "vector_width": self.options.vector_width,
            "reassociate": self.options.reassociate,
        }
        inputs = [array.name for array in arrays.values()]
        described = repr((stage.program, stage.sizes, cuts, settings, scalars.keys()))
        name = key_name(stage.name.rstrip("'"), described, inputs, list(scalars.values()))
        result = self.outcome(stage, request)
        return blockwise(name, stage, cuts, arrays, scalars, result, partial(build, **settings))

    def _operands(self, stage: Stage) -> tuple[dict[str, Any], dict[str, Any]]:
        return (
            {name: self.arrays[name] for name in stage.operands if name in self.arrays},
            {name: self.scalars[name] for name in stage.operands if name in self.scalars},
        )

    def _sparse(self) -> set[str]:
        return {n for n, array in self.arrays.items() if not is_dense(kind_of(array._meta)[0])}


def _checked(name: str, array: Any) -> Any:
    if any(map(math.isnan, array.shape)):
        raise InvalidError(f"operand {name} has chunks of unknown size; call compute_chunk_sizes()")
    try:
        kind_of(array._meta)
    except RarefyError as error:
        raise type(error)(f"operand {name}: {error}") from None
    return array


def _one_chunk(value: Any) -> Any:
    value = value.copy()  # as `from_array` does: the caller may change it before the graph runs
    name = key_name("operand", value)
    meta = meta_of(value)
    chunks = tuple((side,) for side in value.shape)
    return as_array(name, {(name, *[0] * value.ndim): value}, chunks, meta)
