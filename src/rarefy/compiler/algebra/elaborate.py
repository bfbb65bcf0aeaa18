"""Turns a program's syntax into typed assignments, given its operands."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.context import Inlined, Source, Stored
from rarefy.compiler.algebra.default_format import default_levels
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Call,
    Expr,
    Gate,
    Index,
    Scalar,
    Size,
    accesses,
    cast,
    constant,
    walk,
)
from rarefy.compiler.algebra.extents import infer_extents
from rarefy.compiler.algebra.inlining import read_once, worth_inlining
from rarefy.compiler.algebra.loop_bodies import add_loops
from rarefy.compiler.algebra.loop_states import is_number
from rarefy.compiler.algebra.operators import CAST
from rarefy.compiler.algebra.polynomials import is_huge
from rarefy.compiler.algebra.problem import (
    Guess,
    Output,
    Problem,
    RangeCheck,
    buffer_name,
    is_notable,
    whole_access,
)
from rarefy.compiler.algebra.promotion import Promoter, Typed, check_assignable
from rarefy.compiler.algebra.recurrences import written
from rarefy.compiler.algebra.reductions import pruned
from rarefy.compiler.algebra.selections import with_selections
from rarefy.compiler.algebra.support import fill
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.algebra.translate import Translator
from rarefy.compiler.algebra.widening import widened
from rarefy.compiler.target import Target
from rarefy.formats.format import Format, at_rank, from_levels, is_dense
from rarefy.formats.levels import Level, family

_WINDOW = 16  # the largest extent of a window that is compiled in


class Request(NamedTuple):
    """What the caller asks of the result."""

    format: Format | None = None
    dtype: DType | None = None
    prune: bool = False


def operand_tensor(position: int) -> str:
    return f"t{position}"


def elaborate(
    program: syntax.Program,
    operands: Mapping[str, TensorType],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
    request: Request,
    refuted: frozenset[Guess] = frozenset(),
    target: Target | None = None,
) -> Problem:

    def run(request: Request, refuted: frozenset[Guess]) -> Problem:
        state = _Elaboration(operands, sizes, offsets, refuted, target or Target())
        for number, (statement, once) in enumerate(zip(program, read_once(program), strict=True)):
            later = program[number + 1 :]
            state.add(statement, later, once, Request() if later else request)
        return state.problem()

    problem = run(request, refuted)
    if request.format is None and Guess.MOSTLY_FILLED in problem.guards.values():
        # That guess moves the gaps. A result that is sparse without it stays so, in that format.
        format = run(request, refuted | {Guess.MOSTLY_FILLED}).outputs[-1].format
        if format != problem.outputs[-1].format and not is_dense(format):
            return run(request._replace(format=format), refuted)
    return problem


class _Elaboration:
    def __init__(
        self,
        operands: Mapping[str, TensorType],
        sizes: Mapping[str, int],
        offsets: Mapping[str, int],
        refuted: frozenset[Guess],
        target: Target,
    ) -> None:
        self.sizes, self.offsets, self.refuted, self.target = sizes, offsets, refuted, target
        self.assignments: list[Assignment] = []
        self.guards: dict[str, Guess] = {}
        self.checks: dict[str, RangeCheck] = {}
        self.conditions: dict[Expr, bool] = {}
        self.scalars: dict[str, Array] = {}  # the known numbers among the operands, by buffer
        self.outputs: dict[str, Output] = {}
        self.numbers: dict[str, int] = {}
        self.widths: list[str] = []
        self.labels: dict[str, str] = {}
        self.promoter = Promoter()
        self.counter = itertools.count()
        self.sources: dict[str, Source] = {}
        self.formats = {name: operand.format for name, operand in operands.items()}
        for position, (name, operand) in enumerate(operands.items()):
            tensor, dtype = operand_tensor(position), operand.dtype
            gap: Expr = Scalar(dtype, buffer_name(tensor, "fill"))
            if operand.fill is not None and is_notable(operand.fill):
                gap = constant(dtype, operand.fill)
            for part, number in (("fill", operand.fill), ("values", operand.value)):
                if number is not None:
                    self.scalars[buffer_name(tensor, part)] = np.array([number], dtype)
            levels = operand.format.levels
            self.sources[name] = Stored(
                tensor, levels, operand.shape, gap, operand.weak, operand.raw
            )
            self.labels[tensor] = name

    def problem(self) -> Problem:
        # A temporary that nothing reads is not computed.
        wanted = {buffer_name(o.tensor, "values") for o in self.outputs.values()} | {
            *self.guards,
            *self.checks,
        }
        wanted |= {name for o in self.outputs.values() for name in _buffers_read(o.fill)}
        kept: list[Assignment] = []
        for assignment in reversed(self.assignments):
            if any(buffer_name(made.tensor, "values") in wanted for made in written(assignment)):
                kept.insert(0, assignment)
                wanted |= _buffers_read(assignment.body)
        outputs, narrowed = tuple(self.outputs.values()), tuple(self.promoter.narrowed)
        conditions = tuple(self.conditions.items())
        return Problem(
            tuple(kept),
            self.guards,
            self.checks,
            conditions,
            outputs,
            self.numbers,
            self.labels,
            narrowed,
            tuple(self.widths),
        )

    def add(
        self, statement: syntax.Statement, later: syntax.Program, once: bool, request: Request
    ) -> None:
        if not isinstance(statement.body, syntax.InOrder):
            updates = bool(statement.update) and statement.name in self.formats
            return self._assign(statement, later, request, updates, once)
        name, writes = statement.name, syntax.writes(statement.body.loops)
        numbers = {known for known in self.formats if is_number(self.sources[known])}
        if not later and name in self.formats.keys() - numbers:
            request = request._replace(format=request.format or self.formats[name])
        for write in (w for w in writes if not w.update or w.target.name in numbers):
            self.formats.pop(write.target.name, None)
        updated = [n for n in dict.fromkeys(w.target.name for w in writes) if n in self.formats]
        add_loops(statement, later, updated, self)
        for other in (other for other in updated if other != name):
            self._assign(self._whole(other), (statement, *later), Request(), True)
        if name in updated or not later:
            self._assign(self._whole(name), later, request, name in updated)
        return None

    def _whole(self, name: str) -> syntax.Statement:
        sides = tuple(syntax.side(name, dim) for dim in range(len(self.sources[name].shape)))
        return syntax.Statement(name, sides, syntax.ref(name, *sides))

    def _assign(
        self,
        statement: syntax.Statement,
        later: syntax.Program,
        request: Request,
        updates: bool,
        once: bool = False,
    ) -> None:
        """If it `updates`, the operand of that name gets the result. It may be read just `once`."""
        name = statement.name
        if statement.update:
            old = syntax.ref(name, *statement.indices)
            statement = replace(statement, body=syntax.apply(statement.update, old, statement.body))
        if request.dtype is not None:
            statement = replace(statement, body=widened(statement.body, request.dtype))
        shapes = {known: source.shape for known, source in self.sources.items()}
        extents = infer_extents(statement, shapes, self.sizes, self.offsets)
        translator = Translator(self, extents, self.sizes_of(statement, extents))
        indices = translator.bind(statement.indices)
        typed = translator.translate(statement.body)
        shape = tuple(extents[index] for index in statement.indices)
        if statement.update or updates:
            typed = Typed(self._fitted(name, typed.expr, shape, request))
        else:
            self.formats.pop(name, None)
        body = cast(typed.expr, request.dtype or typed.expr.dtype)
        inlined = worth_inlining(once, sum(1 for _ in walk(body)), not accesses(body))
        if later and not updates and (inlined or is_huge(body, self)):
            self.sources[name] = Inlined(indices, shape, typed)
            return
        gap = _result_fill(body)
        format = self.formats[name] if updates else request.format
        kept = partial(pruned, gap=gap) if request.prune else lambda body: body
        format = at_rank(format or from_levels(default_levels(kept(body), indices)), len(indices))
        body = kept(with_selections(body, gap, not is_dense(format), self))
        levels = format.levels
        if later:
            levels = tuple(level._replace(kind=level.kind.assembled) for level in levels)
        if (tensor := self._made(body, levels, indices)) is None:
            tensor = self.fresh("r")
            self.assignments.append(Assignment(whole_access(tensor, levels, indices, gap), body))
        self.labels[tensor] = name
        self.sources[name] = Stored(tensor, levels, shape, gap)
        if updates or not later:
            self.outputs.pop(name if updates else "", None)
            self.outputs[name if updates else ""] = Output(
                name, tensor, format, shape, gap, updates
            )

    def scratch(self) -> _Elaboration:
        """A copy, for working out a type with no effect on the program."""
        other = copy.copy(self)
        vars(other).update(
            {n: copy.copy(v) for n, v in vars(self).items() if isinstance(v, dict | list)}
        )
        other.promoter = Promoter()
        return other

    def sizes_of(self, statement: syntax.Statement, extents: Mapping[str, int]) -> dict[str, Size]:
        return {index: self._size(statement, index, n) for index, n in extents.items()}

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self.counter)}"

    def number(self, value: int) -> str:
        """A symbol by which kernels get this value at each call."""
        self.numbers[symbol := self.fresh("n")] = value
        return symbol

    def index(self, label: str, size: Size) -> Index:
        self.labels[name := self.fresh("i")] = label
        return Index(name, label, size)

    def scalar(self, body: Expr, guard: Guess | None = None) -> Scalar:
        """Compute a reduction to one number ahead of the statement that uses it."""
        tensor = next((t.tensor for t, b in self.assignments if b == body and not t.axes), None)
        if tensor is None:
            target = Access(body.dtype, tensor := self.fresh("s"), (), constant(body.dtype, 0))
            terms = body if guard else with_selections(body, target.gap, False, self)
            self.assignments.append(Assignment(target, terms))
        if guard:
            self.guards[buffer_name(tensor, "values")] = guard
        return Scalar(body.dtype, buffer_name(tensor, "values"))

    def temporary(self, body: Expr, layout: str) -> Access:
        """Compute `body` ahead of the statement, with levels such as "csf" or "dense"."""
        indices, gap = sorted(body.free), fill(body) or constant(body.dtype, 0)
        target = whole_access(self.fresh("r"), family(layout, range(len(indices))), indices, gap)
        self.assignments.append(Assignment(target, body))
        return target

    def exceeds(self, indices: Iterable[Index], count: int, of: Iterable[Index] = ()) -> bool:
        """True if these indices have more than `count` times as many points as those."""
        ours, theirs = (math.prod(i.extent.value(self.numbers) for i in s) for s in (indices, of))
        return ours > count * theirs

    def holds(self, condition: Expr) -> bool:
        """True if the scalar operands are known to meet it. The plan then rests on the answer."""
        if Guess.SCALARS in self.refuted or not _buffers_read(condition) <= self.scalars.keys():
            return False
        answer = bool(evaluate(condition, self.scalars, self.numbers))
        return self.conditions.setdefault(condition, answer)

    def _made(
        self, body: Expr, levels: tuple[Level, ...], indices: tuple[Index, ...]
    ) -> str | None:
        """The temporary that already is `body` in these levels, if no caller gets it yet."""
        given = {output.tensor for output in self.outputs.values()}
        for target, _ in self.assignments:
            same: Expr = whole_access(target.tensor, levels, indices, target.gap)
            if not indices:
                same = Scalar(target.dtype, buffer_name(target.tensor, "values"))
            if body == same and target.tensor not in given:
                return target.tensor
        return None

    def _fitted(self, name: str, body: Expr, shape: tuple[int, ...], request: Request) -> Expr:
        old = self.sources[name]
        dtype = old.gap.dtype if isinstance(old, Stored) else old.typed.expr.dtype
        if shape != old.shape:
            raise InvalidError(f"{name} has shape {old.shape}, but its update has shape {shape}")
        check_assignable(name, dtype, body.dtype)
        if (request.dtype or dtype) != dtype:
            raise KindError(f"{name} holds {dtype} and is updated in place, not as {request.dtype}")
        return cast(body, dtype)

    def _size(self, statement: syntax.Statement, index: str, extent: int) -> Size:
        window = feature = on_sparse_level = False
        for node in syntax.reads(statement.body):
            if not isinstance(source := self.sources[node.name], Stored):
                continue
            for n, level in enumerate(source.levels):
                subscript = syntax.affine(node)[level.dim]
                if subscript is not None and index in subscript.indices:
                    if source.raw:  # even a side of 1 needs its loop, to reach the duplicates
                        return Size(self.number(extent))
                    window |= len(subscript.terms) > 1 and index not in statement.indices
                    feature |= 0 < n == len(source.levels) - 1
                    on_sparse_level |= not all(below.kind.full for below in source.levels[n:])
        if extent <= (_WINDOW if window else 1):
            return Size(None, int(extent))
        symbol = self.number(extent)
        self.widths += [symbol] * (feature and not on_sparse_level)
        return Size(symbol)


def _result_fill(body: Expr) -> Expr:
    if (gap := fill(body)) is not None:
        return gap
    # With no gaps there is nothing to derive it from, except in a plain copy.
    source = body.args[0] if isinstance(body, Call) and body.op is CAST else body
    return cast(source.gap, body.dtype) if isinstance(source, Access) else constant(body.dtype, 0)


def _buffers_read(expr: Expr) -> set[str]:
    names = set()
    for node in walk(expr):
        if isinstance(node, Scalar):
            names.add(node.buffer)
        elif isinstance(node, Access):
            names.add(buffer_name(node.tensor, "values"))
        if isinstance(node, Access | Gate):
            names |= _buffers_read(node.gap)
    return names
