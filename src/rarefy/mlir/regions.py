"""A kernel's region, turned into terms one operation at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import IndexValue, Reduction, Subscript, apply
from rarefy.mlir.ir import Block, Extent, Value
from rarefy.mlir.source import require
from rarefy.mlir.terms import Term, zero
from rarefy.mlir.types import INDEX, scalar

if TYPE_CHECKING:
    from rarefy.mlir.fusion import Draft


@dataclass(slots=True)
class Body:
    draft: Draft
    loops: Sequence[Subscript]
    terms: dict[Value, Term] = field(default_factory=dict)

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
                raise operation.place.error(f"{operation.name} is not supported inside a kernel")
            with operation.place.blamed(operation.name):
                self.terms.update(zip(operation.results, translate(self), strict=True))
        return [self[value] for value in block.yielded]

    def index(self, loop: int) -> Term:
        require(loop < len(self.loops), f"there is no loop {loop}")
        return Term(IndexValue(self.loops[loop]), INDEX)

    def extent(self, extent: Extent) -> Term:
        self._require_outside(size.value for size in extent.indices)
        return Term(IndexValue(self.draft.offset(extent)), INDEX)

    def element(self, source: Value, subscripts: Sequence[Extent]) -> Term:
        """`source[subscripts]`, where the subscripts may be computed inside the kernel."""
        self._require_outside([source])
        affine, searches = [], []
        for subscript, side in zip(subscripts, source.extents, strict=True):
            wanted = self[subscript.indices[0].value] if subscript.terms else None
            found = Affine((), subscript.constant) if wanted is None else _affine(wanted)
            if found is None and wanted is not None:
                # Subscripts are affine, so any other is found by a search along its dimension.
                found = Affine.of(index := self.draft.index(side))
                searches.append((index, apply("equal", IndexValue(found), wanted.node)))
            affine.append(found or Affine())
        term = self.draft.operand(source, tuple(affine))
        node = term.node
        for index, matches in searches:
            chosen = apply("where", matches, node, zero(term.type).node)
            node = Reduction("add", (index,), chosen)
        return Term(node, term.type, term.sparse and not searches)

    def _require_outside(self, values: Iterable[Value]) -> None:
        for value in values:
            require(value not in self.terms, f"{value} must be defined outside the kernel")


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
