"""Values inside a kernel: an expression, and where MLIR would store it.

rarefy keeps `A + 1` sparse by giving it the fill 1. MLIR has no fill but zero, and stores it all.
So a term is either sparse, with a zero fill and the entries that MLIR gives it, or it counts as
present everywhere, whatever rarefy makes of its expression.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.syntax import (
    IndexValue,
    Keep,
    Literal,
    Node,
    Sampled,
    Stored,
    Subscript,
    apply,
    children,
)
from rarefy.mlir import limits
from rarefy.mlir.evaluation import evaluator
from rarefy.mlir.scalars import FORMULAS, Zeros, literal
from rarefy.mlir.source import require
from rarefy.mlir.types import I1, Scalar

TRUE = literal(True, I1)


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    node: Node
    type: Scalar
    sparse: bool = False
    # The operation that gave it, by which a reduction is recognised.
    operation: str = ""
    operands: tuple[Term, ...] = ()

    def __post_init__(self) -> None:
        _check_size(self.node)

    @property
    def constant(self) -> Any:
        return self.node.value if isinstance(self.node, Literal) else None

    @property
    def is_zero(self) -> bool:
        return self.constant is not None and not self.constant

    @property
    def presence(self) -> Node:
        if self.sparse and self.constant is None:
            return Stored(self.node)
        return literal(not self.sparse, I1)


def zero(element: Scalar) -> Term:
    return Term(literal(0, element), element)


def absent(element: Scalar) -> Term:
    return replace(zero(element), sparse=True)


def regapped(node: Node, fill: Node) -> Node:
    """The same entries, with another meaning for the gaps."""
    return Keep(TRUE, node, fill)


def everywhere(node: Node, loops: Sequence[Subscript]) -> Node:
    """The same values, with every gap made an entry, as a loop's index has them everywhere."""
    return Sampled(IndexValue(loops[0]), node) if loops else node


def nonzeros(term: Term, loops: Sequence[Subscript]) -> Term:
    """The entries of `term` that are not zero."""
    if term.is_zero:
        return absent(term.type)
    nothing = zero(term.type).node
    entries = term.node if term.sparse else everywhere(term.node, loops)
    kept = Keep(apply("not_equal", term.node, nothing), entries, nothing)
    return Term(kept, term.type, sparse=True)


def negated(condition: Term) -> Term:
    return compute("arith.xori", condition, Term(TRUE, I1))


def either(*conditions: Node) -> Node:
    return reduce(lambda a, b: apply("logical_or", a, b), conditions)


def compute(operation: str, *operands: Term, result: Scalar | None = None) -> Term:
    """Apply a scalar operation. The result has the last operand's type unless one is given."""
    formula, source = FORMULAS[operation], operands[-1].type
    target = result or source
    evaluate = evaluator(operation, source, target)
    sparse = [operand for operand in operands if operand.sparse]
    fills = [zero(o.type).constant if o.sparse else o.constant for o in operands]
    fill = None if any(found is None for found in fills) else evaluate(fills)

    def term(node: Node, is_sparse: bool) -> Term:
        return Term(node, target, is_sparse, operation, operands)

    if all(operand.constant is not None for operand in operands):
        return term(Literal(fill), bool(sparse) and not fill)
    node = formula.build(source, target, *(operand.node for operand in operands))
    if not sparse:
        return term(node, False)
    if formula.zeros is Zeros.ANY or (fill is not None and not fill):
        return term(node, True)
    if formula.zeros is Zeros.FIRST and operands[0].sparse and fill is None:
        return term(Sampled(operands[0].node, node), True)
    if operation == "arith.select":
        branches = [branch for branch in operands[1:] if not branch.is_zero]
        if branches and all(branch.sparse for branch in branches):
            return term(Sampled(either(*(branch.presence for branch in branches)), node), True)
    return term(node, False)


def converted(term: Term, target: Scalar, signed: bool = True) -> Term:
    """`term` as a named linalg operation casts it to the type of its result."""
    source = term.type
    if source.dtype == target.dtype:
        return replace(term, type=target) if source != target else term
    sign = "s" if signed else "u"
    widens = target.bits >= source.bits
    operation = {
        ("integer", "integer"): f"arith.ext{sign}i" if widens else "arith.trunci",
        ("integer", "float"): f"arith.{sign}itofp",
        ("float", "integer"): f"arith.fpto{sign}i",
        ("float", "float"): "arith.extf",
        ("complex", "complex"): "complex.cast",
    }.get((source.family, target.family), "")
    require(operation, f"there is no cast from {source} to {target}")
    return compute(operation, term, result=target)


def _check_size(node: Node) -> None:
    # A value that is used twice is written out twice, so a short region can make a vast tree.
    pending, size = [(node, 1)], 0
    while pending:
        current, depth = pending.pop()
        size += 1
        if size > limits.EXPRESSION_SIZE or depth > limits.EXPRESSION_DEPTH:
            raise InvalidError(
                f"a kernel's expression may have at most {limits.EXPRESSION_SIZE} operations, "
                f"nested {limits.EXPRESSION_DEPTH} deep"
            )
        pending += [(child, depth + 1) for child in children(current)]
