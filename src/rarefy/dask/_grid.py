"""Where a stage's indices are cut into blocks, and which reductions must be computed first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.operators import ALIASES, OPERATORS
from rarefy.compiler.algebra.syntax import (
    Apply,
    IndexValue,
    Node,
    Reduction,
    Sampled,
    Scatter,
    Subscript,
    TopK,
)
from rarefy.compiler.algebra.translate import PLACES
from rarefy.compiler.notation.stages import Stage
from rarefy.dask._chunks import Cuts, cuts_of

_DIVISIONS = {name for name, operator in OPERATORS.items() if operator.left_only}
_EVERYWHERE = IndexValue(Affine())


def index_cuts(stage: Stage, index: str, arrays: Mapping[str, Any]) -> Cuts:
    """The cuts of the operand that would cost most to cut again, as values of the index."""
    extent = stage.extents[index]
    options: list[tuple[tuple[bool, int], Cuts]] = [((False, 0), (0, extent))]
    for ref in [] if index in _uncut(stage.body) else syntax.reads(stage.body):
        if (array := arrays.get(ref.name)) is None:
            continue
        for subscript, lengths in zip(syntax.affine(ref), array.chunks, strict=True):
            if subscript is None:
                continue
            # In a window, the longest index is the site and the others are taps.
            if max(subscript.indices, key=stage.extents.__getitem__, default=None) == index:
                cuts = _through(subscript, index, cuts_of(lengths), extent)
                options.append(((_is_sparse(array), len(cuts)), cuts))
    return max(options)[1]


def _uncut(body: Node) -> Iterator[str]:
    """The indices of which a task needs all: no parts of these could be put together."""
    for node in syntax.walk(body):
        if isinstance(node, TopK):
            yield node.index
            # Nor may a product be computed ahead, since only a few of its entries are wanted.
            yield from (index for part in syntax.walk(node) for index in syntax.reduced(part))
        elif isinstance(node, Scatter):
            yield from node.targets
        if isinstance(node, Reduction | Scatter) and node.function in ("mean", *PLACES):
            yield from node.indices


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
) -> Reduction | Scatter | None:
    """A reduction other than `root` that spans chunks, and so needs a stage of its own.

    One under a mask, as in `S[i,j] * sum(U[i,k] * V[j,k], k)`, stays: on its own it would be
    computed everywhere. Its operands are joined along the reduced indices instead.
    """
    for node in syntax.walk(stage.body):
        if isinstance(node, Reduction | Scatter) and node is not root:
            spans = any(len(index_cuts(stage, index, arrays)) > 2 for index in node.indices)
            if spans and not _is_masked(node, stage.body, sparse):
                return node
    return None


def _is_masked(part: Node, node: Node, sparse: set[str]) -> bool:
    free = set(syntax.free_indices(part))

    def covers(ref: Node) -> bool:
        return free <= set(syntax.free_indices(ref))

    if any(map(covers, syntax.reads(part))) or len(free) < 2:
        return False  # it is no larger than an operand
    while node is not part:
        children = syntax.children(node)
        holder = next(c for c in children if any(n is part for n in syntax.walk(c)))
        beside = [ref for child in children if child is not holder for ref in syntax.reads(child)]
        if not _is_sum(node) and any(ref.name in sparse and covers(ref) for ref in beside):
            return True
        node = holder
    return False


def with_dense_divisors(node: Node, is_full: Callable[[Node], bool]) -> Node:
    """Says outright which divisors count as dense, before their reductions are moved away."""
    node = syntax.map_children(node, lambda child: with_dense_divisors(child, is_full))
    if not isinstance(node, Apply) or ALIASES.get(node.function, node.function) not in _DIVISIONS:
        return node
    top, divisor = node.args
    if any(isinstance(part, Reduction | Scatter) for part in syntax.walk(divisor)) and is_full(
        divisor
    ):
        return Apply(node.function, (top, Sampled(_EVERYWHERE, divisor)))
    return node


def loses_gaps(part: Node, node: Node, dense: bool) -> bool:
    """True if `part` is only added to other things, up to a `dense` result or a dense divisor."""
    if node == part:
        return dense
    below = (dense and _is_sum(node)) or (isinstance(node, Sampled) and node.pattern == _EVERYWHERE)
    holders = (child for child in syntax.children(node) if part in syntax.walk(child))
    return all(loses_gaps(part, child, below) for child in holders)


def _is_sum(node: Node) -> bool:
    return isinstance(node, Apply) and node.function in ("add", "subtract", "negative")
