"""A program elaborated once, for given operand types and all shapes that meet its conditions."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rarefy.base.records import mapped
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request, elaborate
from rarefy.compiler.algebra.expr import Size, accesses
from rarefy.compiler.algebra.operators import Operator
from rarefy.compiler.algebra.problem import Guess, Problem
from rarefy.compiler.algebra.symbolic import Formulas, Symbolic, Trace
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.target import Target
from rarefy.formats.format import Format
from rarefy.formats.levels import Level

T = TypeVar("T")
_ATOMS = Operator, Level, Format, np.dtype


class Template(NamedTuple):
    formulas: Formulas
    problem: Problem  # its numbers, and its outputs' sides, are slots of the formulas
    sized: tuple[str, ...]  # the symbols that are extents or sides, and not offsets
    widths: tuple[str, ...]  # of those, the dense innermost ones, which may be worth compiling in
    blocks: tuple[int, ...]  # the sides of the formats' blocks
    digest: str = ""  # of its assignments

    def at(self, values: Sequence[int]) -> Problem:
        """The problem of one call, given the values of the formulas."""
        numbers = {symbol: values[slot] for symbol, slot in self.problem.numbers.items()}
        outputs = tuple(
            output._replace(shape=tuple([values[slot] for slot in output.shape]))
            for output in self.problem.outputs
        )
        return self.problem._replace(numbers=numbers, outputs=outputs)


def template(
    program: syntax.Program,
    operands: Mapping[str, TensorType],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
    request: Request,
    refuted: frozenset[Guess],
    target: Target,
) -> Template:
    """Its inputs are the operands' sides, then the sizes, then the offsets."""
    sides = [side for operand in operands.values() for side in operand.shape]
    trace = Trace([*sides, *sizes.values(), *offsets.values()])
    inputs: Any = iter(trace.inputs)
    problem = elaborate(
        program,
        {n: o._replace(shape=tuple(next(inputs) for _ in o.shape)) for n, o in operands.items()},
        {name: next(inputs) for name in sizes},
        {name: next(inputs) for name in offsets},
        request,
        refuted,
        target,
    )
    numbers, shapes = problem.numbers, [output.shape for output in problem.outputs]
    outputs = tuple(output._replace(shape=()) for output in problem.outputs)
    problem = mapped(
        problem._replace(numbers={}, outputs=outputs), Symbolic, operator.index, _ATOMS
    )
    slots = {symbol: trace.slot(number) for symbol, number in numbers.items()}
    # Extents that are always equal get one symbol, so that the planner sees them to be.
    sized: dict[int, str] = {}

    def shared(size: Size) -> Size:
        if size.symbol not in slots:
            return Size(size.symbol, operator.index(size.fixed))
        return size._replace(symbol=sized.setdefault(slots[size.symbol], size.symbol))

    problem = mapped(problem, Size, shared, _ATOMS)
    outputs = tuple(
        output._replace(shape=tuple(map(trace.slot, shape)))
        for output, shape in zip(problem.outputs, shapes, strict=True)
    )
    tensors = [a for result, body in problem.assignments for a in (result, *accesses(body))]
    sparse = {axis.size.symbol for a in tensors for axis in a.axes[: a.sparse_depth]}
    widths = dict.fromkeys(sized.get(slots[symbol]) for symbol in problem.widths)
    return Template(
        trace.formulas(),
        problem._replace(numbers=slots, outputs=outputs),
        tuple(sized.values()),
        tuple(symbol for symbol in widths if symbol and symbol not in sparse),
        tuple(sorted({axis.level.block for a in tensors for axis in a.axes} - {0})),
    )


def with_constants(tree: T, constants: Mapping[str, int]) -> T:
    """Expressions or loops, with these symbols compiled in."""

    def fixed(size: Size) -> Size:
        return Size(None, size.value(constants)) if size.symbol in constants else size

    return mapped(tree, Size, fixed, _ATOMS) if constants else tree
