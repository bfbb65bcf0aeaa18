"""From a region that updates its output step by step to a reduction over the steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from rarefy.base.dtypes import highest, lowest
from rarefy.compiler.algebra.syntax import Node, Ref, apply, walk
from rarefy.mlir.scalars import as_unsigned, literal
from rarefy.mlir.source import InexpressibleError
from rarefy.mlir.terms import Term, compute, regapped, zero
from rarefy.mlir.types import I1, Scalar

CUSTOM = "sparse_tensor.reduce"  # whose operands are two values, the identity and a sample step
RUNNING = "running value"  # whose operand is the element that the output starts with
TOTAL = "stored total"  # its outcome over a sparse operand, with the identity for a fill

Over = Callable[[str, Node], Node]  # reduces a body over the steps, by the operator of this name


@dataclass(frozen=True, slots=True)
class _Combiner:
    function: str
    on_bits: str  # the same, on i1
    unsigned: bool = False
    skips_nan: bool = False


_SUM, _PRODUCT = _Combiner("add", "logical_xor"), _Combiner("multiply", "logical_and")
_COMBINERS = {
    **dict.fromkeys(("arith.addf", "arith.addi", "complex.add"), _SUM),
    **dict.fromkeys(("arith.mulf", "arith.muli", "complex.mul"), _PRODUCT),
    **dict.fromkeys(("arith.maximumf", "arith.maxf"), _Combiner("maximum", "")),
    **dict.fromkeys(("arith.minimumf", "arith.minf"), _Combiner("minimum", "")),
    "arith.maxnumf": _Combiner("maximum", "", skips_nan=True),
    "arith.minnumf": _Combiner("minimum", "", skips_nan=True),
    "arith.maxsi": _Combiner("maximum", "logical_and"),
    "arith.minsi": _Combiner("minimum", "logical_or"),
    "arith.maxui": _Combiner("maximum", "logical_or", unsigned=True),
    "arith.minui": _Combiner("minimum", "logical_and", unsigned=True),
    "arith.andi": _Combiner("bitwise_and", "logical_and"),
    "arith.ori": _Combiner("bitwise_or", "logical_or"),
    "arith.xori": _Combiner("bitwise_xor", "logical_xor"),
}
_SUBTRACTIONS = {
    "arith.subf": "arith.addf",
    "arith.subi": "arith.addi",
    "complex.sub": "complex.add",
}


def placeholder(name: str, initial: Term) -> Term:
    """A stand-in for the running value. No operand's name starts with an underscore."""
    return Term(Ref(f"_{name}"), initial.type, operation=RUNNING, operands=(initial,))


def pattern_of(term: Term) -> Term:
    """What has an entry wherever `term` has. A sparse output keeps those that it starts with."""
    return term.operands[0] if term.operation == RUNNING else term


def depends(term: Term, on: Term) -> bool:
    return any(node is on.node for node in walk(term.node))


def accumulate(step: Term, running: Term, initial: Term, over: Over) -> Term:
    """What an output ends as, after its `running` value is replaced by `step` again and again."""
    if step.operation == CUSTOM:
        return _accumulate_stored(step, running, initial, over)
    operation, contribution = split(step, running)
    total = _reduced(operation, contribution, over)
    if _COMBINERS[operation] is _SUM and initial.is_zero:
        return total
    return compute(operation, initial, total)


def _accumulate_stored(step: Term, running: Term, initial: Term, over: Over) -> Term:
    """`sparse_tensor.reduce` starts from its identity, and skips what is absent."""
    left, right, identity, sample = step.operands
    contribution = right if left is running else left
    if running not in (left, right) or depends(contribution, running):
        raise _refusal()
    operation = sample.operation
    if operation not in _COMBINERS:
        raise _refusal()
    sparse = contribution.sparse
    if sparse and contribution.is_zero:
        return Term(identity.node, step.type, operation=TOTAL)
    # A product that is sampled at the output's own entries is added to them.
    start = initial if depends(contribution, initial) else identity
    if sparse:
        contribution = Term(regapped(contribution.node, neutral(operation, step.type)), step.type)
    total = compute(operation, start, _reduced(operation, contribution, over))
    return Term(total.node, step.type, operation=TOTAL if sparse else "")


def combining_step(step: Term, left: Term, right: Term) -> Term:
    """The region of a `sparse_tensor.reduce` as a term named for the operator that it applies."""
    try:
        operation, other = split(step, left)
    except InexpressibleError:
        return zero(step.type)
    return replace(step, operation=operation if other is right else "")


def split(step: Term, running: Term) -> tuple[str, Term]:
    """The operation and the contribution for which `step` is `operation(running, contribution)`."""
    if step.operation == "arith.select":
        return _split_choice(step, running)
    operation = _SUBTRACTIONS.get(step.operation, step.operation)
    if operation not in _COMBINERS:
        raise _refusal()
    carried, other = step.operands
    if operation != step.operation:
        other = compute(step.operation, zero(other.type), other)
    elif depends(other, running):
        carried, other = other, carried
    if depends(other, running):
        raise _refusal()
    if carried is running:
        return operation, other
    inner, earlier = split(carried, running)
    if inner != operation:
        raise _refusal()
    return operation, compute(operation, earlier, other)


def _split_choice(step: Term, running: Term) -> tuple[str, Term]:
    condition, chosen, otherwise = step.operands
    if running not in (chosen, otherwise):
        raise _refusal()
    other = otherwise if chosen is running else chosen
    if not depends(condition, running):
        operation, contribution = split(other, running)
        skipped = Term(neutral(operation, step.type), step.type)
        branches = (skipped, contribution) if chosen is running else (contribution, skipped)
        return operation, compute("arith.select", condition, *branches)
    # A comparison of the two branches, which spells a minimum or a maximum.
    comparison, _, predicate = condition.operation.partition(" ")
    ordering = predicate[1:] in ("lt", "le", "gt", "ge")
    if not ordering or set(condition.operands) != {chosen, otherwise} or depends(other, running):
        raise _refusal()
    extreme = "min" if (predicate[1] == "l") == (condition.operands[0] is chosen) else "max"
    if comparison == "arith.cmpi":
        return f"arith.{extreme}{predicate[0]}i", other
    skips_nan = (predicate[0] == "u") == (chosen is running)
    return f"arith.{extreme}{'numf' if skips_nan else 'imumf'}", other


def _reduced(operation: str, contribution: Term, over: Over) -> Term:
    combiner, element, node = _COMBINERS[operation], contribution.type, contribution.node
    if combiner.skips_nan:
        node = apply("where", apply("isnan", node), neutral(operation, element), node)
    if element == I1:
        node = over(combiner.on_bits, node)
    elif combiner.unsigned:
        node = over(combiner.function, as_unsigned(node, element)[0])
        node = apply(element.dtype.name, node)
    else:
        node = over(combiner.function, node)
    return Term(node, element, contribution.sparse)


def neutral(operation: str, element: Scalar) -> Node:
    combiner = _COMBINERS[operation]
    function = combiner.on_bits if element == I1 else combiner.function
    if function == "maximum" and not combiner.unsigned:
        return literal(lowest(element.dtype), element)
    if function == "minimum":
        return literal(-1 if combiner.unsigned else highest(element.dtype), element)
    return literal({"multiply": 1, "logical_and": 1, "bitwise_and": -1}.get(function, 0), element)


def _refusal() -> InexpressibleError:
    return InexpressibleError(
        "with a sparse operand, a reduction must combine its output with a value that does not "
        "depend on it, by adding, subtracting, multiplying, and, or, xor, minimum or maximum"
    )
