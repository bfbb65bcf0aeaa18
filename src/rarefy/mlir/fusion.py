"""A nest, with the producers that only it reads, as one rarefy program."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import (
    Apply,
    IndexValue,
    Literal,
    Node,
    Program,
    Reduction,
    Ref,
    Scatter,
    Statement,
    Subscript,
    apply,
    element,
    free_indices,
    reads,
)
from rarefy.mlir import extremes, reductions
from rarefy.mlir.ir import Extent, Operation, Value
from rarefy.mlir.nests import Agreement, Input, Nest, Output, Reshape, Subscripts
from rarefy.mlir.regions import Body
from rarefy.mlir.scalars import literal
from rarefy.mlir.source import InexpressibleError
from rarefy.mlir.terms import Term, absent, everywhere, nonzeros, regapped, zero
from rarefy.mlir.types import INDEX, Shaped, element_of, is_a

_MOST_FUSED = 8  # statements in one program; a longer chain is cut, which keeps compiling quick


@dataclass(slots=True)
class Draft:
    """A program as it is put together. Every name in it is made up here."""

    root: Operation
    statements: list[Statement] = field(default_factory=list)
    operands: dict[Value, str] = field(default_factory=dict)
    offsets: dict[Extent, str] = field(default_factory=dict)
    sizes: dict[str, Extent] = field(default_factory=dict)
    agreements: list[Agreement] = field(default_factory=list)
    fused: int = 0

    def index(self, extent: Extent) -> str:
        self.sizes[name := f"i{len(self.sizes)}"] = extent
        return name

    def offset(self, extent: Extent) -> Subscript:
        if not extent.terms:
            return Affine((), extent.constant)
        return Affine.of(self.offsets.setdefault(extent, f"n{len(self.offsets)}"))

    def operand(self, value: Value, subscripts: Sequence[Subscript | Node]) -> Term:
        name = self.operands.setdefault(value, f"x{len(self.operands)}")
        return Term(element(name, *subscripts), element_of(value.type), has_gaps(value))

    def read(self, value: Value, subscripts: tuple[Subscript, ...]) -> Term:
        """An element that is in range. A tensor of equal elements need never be made for it."""
        uniform, kind = value.meaning.uniform, element_of(value.type)
        if isinstance(uniform, Value):
            return self.read(uniform, ())
        if uniform is not None:
            return absent(kind) if has_gaps(value) else Term(Literal(uniform), kind)
        return self.operand(value, subscripts)

    def fits_index_array(self, subscript: Node) -> bool:
        """Whether a dense array of a subscript's values is no larger than the kernel's work."""
        sparse = {name for value, name in self.operands.items() if has_gaps(value)}
        dense = set(self.operands.values()) - sparse
        loops = set(self._loops_of(subscript))
        covered = any(r.name in dense and loops <= set(free_indices(r)) for r in reads(subscript))
        return covered or len(loops) <= 1 or not sparse

    def index_array(self, subscript: Node) -> Node:
        """A subscript as one that reads an array, which any expression may fill."""
        if reads(subscript):
            return subscript
        name, loops = f"t{len(self.statements)}", self._loops_of(subscript)
        self.statements.append(Statement(name, loops, subscript))
        return element(name, *loops)

    def _loops_of(self, node: Node) -> tuple[str, ...]:
        return tuple(index for index in free_indices(node) if index in self.sizes)

    @property
    def program(self) -> Program:
        """The statements that the last one needs."""
        needed = self.statements[-1:]
        for statement in reversed(self.statements[:-1]):
            if any(read.name == statement.name for later in needed for read in reads(later.body)):
                needed.insert(0, statement)
        return tuple(needed)

    def define(self, operation: Operation, number: int) -> tuple[str, Term]:
        """Add the statement for one output, after those of its producers, and give its name."""
        nest = operation.meaning.nest
        assert nest
        output, scattered = nest.outputs[number], nest.outputs[number].scattered
        pieces = self._loop_indices(operation, nest, number)
        body, running, steps = self._step(operation, nest, pieces)
        axes = [
            [self.index(side)] if loop is None else pieces[loop]
            for loop, side in zip(output.kept, nest.shape(number), strict=True)
        ]
        reduced = tuple(index for loop in nest.reduced(number) for index in pieces[loop])
        term, own = steps[number], running.get(number)
        if any(reductions.depends(term, other) for other in running.values() if other is not own):
            others = [(running[n], steps[n]) for n in running if n != number]
            if not own or scattered or any(o.subscripts != output.subscripts for o in nest.outputs):
                raise extremes.refusal()
            term = extremes.position(term, own, others, reduced, operation.is_dense)
        elif own and scattered:
            assert output.initial
            start = self.read(output.initial, tuple(_row_major(a, self.sizes) for a in axes))
            targets = tuple(axes[axis][0] for axis in scattered)
            written = _substituted(output.subscripts, body)
            places = tuple(IndexValue(written[axis]) for axis in scattered)
            term = reductions.accumulate(
                term, own, start, lambda f, node: Scatter(f, reduced, targets, places, node)
            )
        elif own:
            start = reductions.pattern_of(own)
            term = reductions.accumulate(term, own, start, lambda f, x: Reduction(f, reduced, x))
        elif _sparsifies(nest, output) and not term.sparse:
            term = nonzeros(term, body.loops)
        indices = [index for axis in axes for index in axis]
        term = _as_stored(term, output.type, list(map(Affine.of, indices)))
        name = f"t{len(self.statements)}"
        self.statements.append(Statement(name, tuple(indices), term.node))
        return name, term

    def define_failure(self, operation: Operation) -> list[tuple[Operation, str]]:
        """Add a statement for the number of the first assertion that fails, and list them."""
        nest = operation.meaning.nest
        assert nest
        if any(op.name.startswith("sparse_tensor.") and op.has_effects for op in operation.walk()):
            raise InvalidError("cf.assert is not supported inside a sparse_tensor operation")
        pieces = [[self.index(extent)] for extent in nest.extents]
        body, running, _ = self._step(operation, nest, pieces)
        first: Node = literal(len(body.failures), INDEX)
        for number, (fails, _, _) in reversed(list(enumerate(body.failures))):
            if any(reductions.depends(fails, found) for found in running.values()):
                raise InexpressibleError("with a sparse operand, cf.assert cannot read a reduction")
            first = apply("where", fails.node, literal(number, INDEX), first)
        if indices := self._loops_of(first):
            first = Reduction("minimum", indices, first)
        self.statements.append(Statement("failure", (), Term(first, INDEX).node))
        return [(assertion, message) for _, assertion, message in body.failures]

    def _step(
        self, operation: Operation, nest: Nest, pieces: list[list[str]]
    ) -> tuple[Body, dict[int, Term], Sequence[Term]]:
        """Stand-ins for the outputs that accumulate, by number, and each output's next value."""
        self.agreements += nest.agreements
        body = Body(self, [_row_major(found, self.sizes) for found in pieces])
        elements = [self._input(operation, access, pieces, body) for access in nest.inputs]
        starts = [self._initial(found, body) for found in nest.outputs]
        running = {
            n: reductions.placeholder(str(n), start)
            for n, start in enumerate(starts)
            if nest.accumulates(n)
        }
        current = [running.get(n, start) for n, start in enumerate(starts)]
        return body, running, nest.step(body, [*elements, *current])

    def _initial(self, output: Output, body: Body) -> Term:
        if output.initial is None:
            return zero(output.type.element)
        return self.read(output.initial, _substituted(output.subscripts, body))

    def _loop_indices(self, operation: Operation, nest: Nest, number: int) -> list[list[str]]:
        """The index of each loop, or several where it runs over sides that a reshape merged."""
        free = set(nest.reduced(number))
        if operation is self.root and not nest.outputs[number].type.encoding:
            free = set(range(len(nest.extents)))  # a dense result is reshaped at no cost
        sides = [[extent] for extent in nest.extents]
        for access in nest.inputs:
            reshape = self._reshape(operation, access.value)
            if not reshape or not reshape.merges:
                continue
            for subscript, group in zip(access.subscripts, reshape.groups, strict=True):
                if subscript.bare is not None and subscript.bare in free and len(group) > 1:
                    free.remove(subscript.bare)
                    sides[subscript.bare] = [Affine((), reshape.fine_shape[d]) for d in group]
        return [list(map(self.index, found)) for found in sides]

    def _input(
        self, consumer: Operation, access: Input, pieces: list[list[str]], body: Body
    ) -> Term:
        value, subscripts = access.value, _substituted(access.subscripts, body)
        if reshape := self._reshape(consumer, value):
            if reshape.merges:
                through = self._unmerged(reshape, access.subscripts, pieces, subscripts)
            else:
                through = tuple(_merged(reshape, group, subscripts) for group in reshape.groups)
            if through is not None:
                return self.read(reshape.source, through)
        if value.producer and self._absorbs(consumer, access):
            self.fused += 1
            agreed = len(self.agreements)
            try:
                with value.producer.place.blamed(value.producer.name):
                    name, term = self.define(value.producer, 0)
            except InexpressibleError:
                del self.agreements[agreed:]
                return self.read(value, subscripts)  # the producer runs by itself, or is refused
            node = Ref(name, subscripts) if term.constant is None else term.node
            term = Term(node, term.type, term.sparse)
            if term.sparse and not has_gaps(value) and _sees_pattern(consumer):
                return Term(everywhere(term.node, body.loops), term.type)
            return term
        return self.read(value, subscripts)

    def _unmerged(
        self,
        reshape: Reshape,
        written: Subscripts,
        pieces: list[list[str]],
        subscripts: tuple[Subscript, ...],
    ) -> tuple[Subscript, ...] | None:
        found: list[Subscript] = []
        for loop, subscript, group in zip(written, subscripts, reshape.groups, strict=True):
            indices = [] if loop.bare is None else pieces[loop.bare]
            sides: list[Extent] = [Affine((), reshape.fine_shape[d]) for d in group]
            if len(group) > 1 and [self.sizes[index] for index in indices] != sides:
                return None
            found += map(Affine.of, indices) if len(group) > 1 else [subscript]
        return tuple(found)

    def _reshape(self, consumer: Operation, value: Value) -> Reshape | None:
        return value.meaning.reshape if _is_private(value, consumer) else None

    def _absorbs(self, consumer: Operation, access: Input) -> bool:
        value, nest = access.value, access.value.meaning.nest
        if not (nest and value.producer and _is_private(value, consumer)):
            return False
        if value.producer.has_effects:
            return False
        # A memref could change before the consumer runs.
        inner = [found for op in value.producer.walk() for found in op.operands]
        if len(nest.outputs) > 1 or any(is_a(found.type, "memref") for found in inner):
            return False
        # A reduction is absorbed only where each of its elements is read once.
        assert consumer.meaning.nest
        loops = [subscript.bare for subscript in access.subscripts]
        once = set(loops) == set(range(len(consumer.meaning.nest.extents)))
        return self.fused < _MOST_FUSED and (once or not nest.accumulates(0)) and None not in loops


def has_gaps(value: Value) -> bool:
    return isinstance(value.type, Shaped) and value.type.has_gaps


def _is_private(value: Value, consumer: Operation) -> bool:
    """Whether only `consumer` reads the value, and storing it would add no entries."""
    encoding = value.type.encoding if isinstance(value.type, Shaped) else None
    if encoding and encoding.has_gaps and encoding.levels[-1].kind in ("dense", "structured"):
        return False
    producer = value.producer
    return len(value.users) == 1 and producer is not None and producer.parent is consumer.parent


def _sparsifies(nest: Nest, output: Output) -> bool:
    """From dense operands alone to a sparse result, MLIR stores only what is not zero."""
    types = [access.value.type for access in nest.inputs]
    from_dense = not any(isinstance(found, Shaped) and found.encoding for found in types)
    is_new = output.initial is None or output.initial.meaning.uniform is not None
    return from_dense and is_new and output.type.has_gaps


def _sees_pattern(consumer: Operation) -> bool:
    semiring = any(op.name.startswith("sparse_tensor.") for op in consumer.walk())
    return semiring or any(map(has_gaps, consumer.results))


def _as_stored(term: Term, result: Shaped, loops: Sequence[Subscript]) -> Term:
    """`term` with the entries and the gaps that a tensor of this type has in MLIR."""
    has_gaps = result.has_gaps
    if term.operation == reductions.TOTAL:
        # Where nothing was reduced, a sparse result has a gap and a dense one the identity.
        if has_gaps and not free_indices(term.node):
            return absent(term.type)
        node = regapped(term.node, zero(term.type).node) if has_gaps else term.node
        return Term(node, term.type, has_gaps)
    if has_gaps and term.is_zero:
        return absent(term.type)
    if not term.sparse:
        return Term(everywhere(term.node, loops), term.type) if has_gaps else term
    if term.type.family != "integer" and isinstance(term.node, Apply):
        # MLIR computes nothing in a gap, so a gap is never -0.0.
        return replace(term, node=regapped(term.node, zero(term.type).node))
    return term


def _substituted(subscripts: Subscripts, body: Body) -> tuple[Subscript, ...]:
    return tuple(s.substitute(body.loops.__getitem__) for s in subscripts)


def _row_major(indices: Sequence[str], sizes: dict[str, Extent]) -> Subscript:
    sides = [sizes[index].constant for index in indices]
    return Affine.sum((index, math.prod(sides[n + 1 :])) for n, index in enumerate(indices))


def _merged(reshape: Reshape, group: Sequence[int], subscripts: Sequence[Subscript]) -> Subscript:
    total: Subscript = Affine()
    for dimension in group:
        total = total * reshape.fine_shape[dimension] + subscripts[dimension]
    return total
