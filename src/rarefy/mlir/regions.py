"""A kernel's region, turned into terms one operation at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import TYPE_CHECKING

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import IndexValue, Node, Reduction, Subscript, apply
from rarefy.mlir.ir import Block, Extent, Operation, Value
from rarefy.mlir.source import InexpressibleError, require
from rarefy.mlir.terms import Term, compute, zero
from rarefy.mlir.types import I1, INDEX, ranked, scalar

if TYPE_CHECKING:
    from rarefy.mlir.fusion import Draft


@dataclass(slots=True)
class Body:
    draft: Draft
    loops: Sequence[Subscript]
    terms: dict[Value, Term] = field(default_factory=dict)
    # For each `cf.assert`, the condition under which it fails.
    failures: list[tuple[Term, Operation, str]] = field(default_factory=list)

    def __getitem__(self, value: Value) -> Term:
        """A scalar's term. One from outside the kernel becomes a constant or an operand."""
        if value not in self.terms:
            scalar(value.type)
            self.terms[value] = self.draft.read(value, ())
        return self.terms[value]

    def run(self, block: Block, arguments: Iterable[Term] = ()) -> list[Term]:
        self.terms.update(zip(block.arguments, arguments, strict=True))
        for operation in block.operations:
            translate = operation.meaning.term
            if translate is None:
                message = f"{operation.name} is not supported inside this kernel"
                raise operation.place.error(message, InexpressibleError)
            with operation.place.blamed(operation.name):
                self.terms.update(zip(operation.results, translate(self), strict=True))
        return [self[value] for value in block.yielded]

    def run_if(self, condition: Term, block: Block) -> list[Term]:
        """A branch. It is computed everywhere, but its assertions hold only where it is taken."""
        before, results = len(self.failures), self.run(block)
        self.failures[before:] = [
            (compute("arith.andi", condition, fails), assertion, message)
            for fails, assertion, message in self.failures[before:]
        ]
        return results

    def index(self, loop: int) -> Term:
        require(loop < len(self.loops), f"there is no loop {loop}")
        return Term(IndexValue(self.loops[loop]), INDEX)

    def extent(self, extent: Extent) -> Term:
        self._require_outside(size.value for size in extent.indices)
        return Term(IndexValue(self.draft.offset(extent)), INDEX)

    def element(self, source: Value, subscripts: Sequence[Extent]) -> Term:
        """`source[subscripts]`, where the subscripts may be computed inside the kernel."""
        self._require_outside([source])
        places: list[Subscript | Node] = []
        tests: list[Node] = []
        searched: list[str] = []
        for subscript, side in zip(subscripts, source.extents, strict=True):
            wanted = self[subscript.indices[0].value] if subscript.terms else None
            found = Affine((), subscript.constant) if wanted is None else _affine(wanted)
            if found is not None or wanted is None:
                places.append(found or Affine())
            elif self.draft.fits_index_array(wanted.node):
                # Out of range an index array raises, but this may be in a branch not taken.
                tests.append(compute("arith.cmpi ult", wanted, self.extent(side), result=I1).node)
                clamped = apply("where", tests[-1], wanted.node, zero(INDEX).node)
                places.append(self.draft.index_array(clamped))
            else:
                searched.append(index := self.draft.index(side))
                places.append(Affine.of(index))
                tests.append(apply("equal", IndexValue(Affine.of(index)), wanted.node))
        term = self.draft.operand(source, places)
        if not tests:
            return term
        if 0 in ranked(source.type, "tensor", "memref").shape:
            return zero(term.type)
        inside = reduce(partial(apply, "logical_and"), tests)
        node = apply("where", inside, term.node, zero(term.type).node)
        return Term(Reduction("add", tuple(searched), node) if searched else node, term.type)

    def _require_outside(self, values: Iterable[Value]) -> None:
        for value in values:
            if value in self.terms:
                raise InexpressibleError(f"{value} must be defined outside the kernel")


def _affine(term: Term) -> Subscript | None:
    if isinstance(term.node, IndexValue):
        return term.node.subscript
    if term.constant is not None:
        return Affine((), int(term.constant))
    if term.operation not in ("arith.addi", "arith.subi", "arith.muli"):
        return None
    left, right = map(_affine, term.operands)
    if left is None or right is None:
        return None
    if term.operation != "arith.muli":
        return left + right * (1 if term.operation == "arith.addi" else -1)
    if left.terms and right.terms:
        return None
    return left * right.constant if left.terms else right * left.constant
