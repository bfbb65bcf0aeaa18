"""An output that follows another's maximum or minimum, as the index of a maximum does:

%best' = arith.maximumf %v, %best
%wins = arith.cmpf ogt, %v, %best
%at' = arith.select %wins, %here, %at
"""

from __future__ import annotations

from collections.abc import Sequence

from rarefy.compiler.algebra.syntax import (
    Apply,
    IndexValue,
    Node,
    Reduction,
    apply,
    free_indices,
    map_children,
    walk,
)
from rarefy.mlir.reductions import depends, neutral, pattern_of, split
from rarefy.mlir.source import InexpressibleError
from rarefy.mlir.terms import Term, compute
from rarefy.mlir.types import I1

# Strict comparisons, with which the first of equals wins, and the extreme that each looks for.
_COMPARISONS = {
    "arith.cmpf ogt": "max",
    "arith.cmpf olt": "min",
    "arith.cmpi sgt": "max",
    "arith.cmpi slt": "min",
}


def position(
    step: Term, own: Term, others: Sequence[tuple[Term, Term]], indices: Sequence[str], dense: bool
) -> Term:
    """What the output `own` ends as. `others` are the running values, each with its step."""
    if step.operation != "arith.select" or step.operands[2] is not own or len(indices) != 1:
        raise refusal()
    wins, here, _ = step.operands
    followed = [(best, update) for best, update in others if best in wins.operands]
    if wins.operation not in _COMPARISONS or len(followed) != 1:
        raise refusal()
    ((best, update),) = followed
    operation, value = split(update, best)
    extreme = _COMPARISONS[wins.operation]
    if wins.operands[0] is best:
        extreme = {"max": "min", "min": "max"}[extreme]
    running = [own, *(found for found, _ in others)]
    fits = value in wins.operands and not any(depends(t, r) for t in (value, here) for r in running)
    if not fits or operation.removeprefix(f"arith.{extreme}") not in ("imumf", "numf", "si"):
        raise refusal()
    if dense and operation.endswith("imumf"):
        raise refusal()  # nothing wins after a nan, which only loops in order reproduce
    node = value.node
    if value.type.family == "float":
        node = apply("where", apply("isnan", node), neutral(operation, value.type), node)
    found = Term(Reduction(f"{extreme}imum", tuple(indices), node), value.type)
    pair = (pattern_of(best) if term is best else found for term in wins.operands)
    at = _replaced(here.node, indices[0], Reduction(f"arg{extreme}", tuple(indices), node))
    improved = compute(wins.operation, *pair, result=I1)
    return compute("arith.select", improved, Term(at, here.type), pattern_of(own))


def has_position(node: Node) -> bool:
    return any(isinstance(n, Reduction) and n.function.startswith("arg") for n in walk(node))


def _replaced(node: Node, index: str, value: Node) -> Node:
    if index not in free_indices(node):
        return node
    if isinstance(node, IndexValue) and node.subscript.bare:
        return value
    if not isinstance(node, Apply):
        raise refusal()
    return map_children(node, lambda child: _replaced(child, index, value))


def refusal() -> InexpressibleError:
    return InexpressibleError(
        "with a sparse operand, an output may read another that is reduced "
        "only to keep the index of its first maximum or minimum"
    )
