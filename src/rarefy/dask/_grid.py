"""Where a stage's indices are cut into blocks, and which reductions must be computed first."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.operators import ALIASES, OPERATORS
from rarefy.compiler.algebra.syntax import Apply, Node, Reduction, Ref, Subscript
from rarefy.compiler.notation.stages import Stage, refs
from rarefy.dask._chunks import Cuts, cuts_of

_DIVISIONS = {name for name, operator in OPERATORS.items() if operator.left_only}


def index_cuts(stage: Stage, index: str, arrays: Mapping[str, Any]) -> Cuts:
    """The cuts of the operand that would cost most to cut again, as values of the index."""
    extent = stage.extents[index]
    options: list[tuple[tuple[bool, int], Cuts]] = [((False, 0), (0, extent))]
    for ref in refs(stage.body):
        if (array := arrays.get(ref.name)) is None:
            continue
        for subscript, lengths in zip(ref.subscripts, array.chunks, strict=True):
            # In a window, the longest index is the site and the others are taps.
            if max(subscript.indices, key=stage.extents.__getitem__, default=None) == index:
                cuts = _through(subscript, index, cuts_of(lengths), extent)
                options.append(((_is_sparse(array), len(cuts)), cuts))
    return max(options)[1]


def _through(subscript: Subscript, index: str, cuts: Cuts, extent: int) -> Cuts:
    """The values of the index at which the subscript enters another chunk."""
    step, start = subscript.coefficient(index), subscript.constant
    values = (
        -((start - cut) // step) if step > 0 else (cut - start) // step + 1 for cut in cuts[1:-1]
    )
    return (0, *sorted({value for value in values if 0 < value < extent}), extent)


def _is_sparse(array: Any) -> bool:
    return not isinstance(array._meta, np.ndarray | np.generic)


def early_reduction(
    stage: Stage, arrays: Mapping[str, Any], sparse: set[str], root: Node | None
) -> Reduction | None:
    """A reduction other than `root` that spans chunks, and so needs a stage of its own.

    One under a mask, as in `S[i,j] * sum(U[i,k] * V[j,k], k)`, stays: on its own it would be
    computed everywhere. Its operands are joined along the reduced indices instead.
    """
    for node in syntax.walk(stage.body):
        if isinstance(node, Reduction) and node is not root:
            spans = any(len(index_cuts(stage, index, arrays)) > 2 for index in node.indices)
            if spans and not _is_masked(node, stage.body, sparse):
                return node
    return None


def _is_masked(part: Reduction, node: Node, sparse: set[str]) -> bool:
    free = set(syntax.free_indices(part))

    def covers(ref: Ref) -> bool:
        return free <= set(syntax.free_indices(ref))

    if any(map(covers, refs(part))) or len(free) < 2:
        return False  # it is no larger than an operand
    while node is not part:
        children = syntax.children(node)
        holder = next(c for c in children if any(n is part for n in syntax.walk(c)))
        beside = [ref for child in children if child is not holder for ref in refs(child)]
        if not _is_sum(node) and any(ref.name in sparse and covers(ref) for ref in beside):
            return True
        node = holder
    return False


def is_term(part: Node, node: Node) -> bool:
    """True if `part` is only added to other things, so that its gaps are plain zeros."""
    return node is part or (_is_sum(node) and any(is_term(part, c) for c in syntax.children(node)))


def only_divides(part: Node, node: Node, sparse: set[str]) -> bool:
    """True if `part` is in a divisor that only reductions give gaps. Row sums count as dense."""
    return any(
        isinstance(division, Apply)
        and ALIASES.get(division.function, division.function) in _DIVISIONS
        and any(inner is part for inner in syntax.walk(division.args[1]))
        and sparse.isdisjoint(_unreduced(division.args[1]))
        for division in syntax.walk(node)
    )


def _unreduced(node: Node) -> set[str]:
    if isinstance(node, Ref):
        return {node.name}
    children = () if isinstance(node, Reduction) else syntax.children(node)
    return set().union(*map(_unreduced, children))


def _is_sum(node: Node) -> bool:
    return isinstance(node, Apply) and node.function in ("add", "subtract", "negative")
