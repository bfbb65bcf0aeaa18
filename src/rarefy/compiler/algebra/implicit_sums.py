"""Sums each top-level term over the indices that are neither on the left nor reduced."""

from __future__ import annotations

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.syntax import Apply, Node, Reduction, free_indices

_SIGNS = ("add", "subtract", "negative", "positive")


class AmbiguousSum(Exception):
    """Summing over the smallest subexpression that holds the index would mean something else."""

    def __init__(self, index: str, forms: tuple[Node, Node]) -> None:
        self.index, self.forms = index, forms


def with_explicit_sums(body: Node, left: tuple[str, ...]) -> Node:
    def visit(node: Node, check: bool) -> Node:
        if isinstance(node, Apply) and node.function in _SIGNS:
            return syntax.map_children(node, lambda child: visit(child, check))
        summed = tuple(index for index in free_indices(node) if index not in left)
        for index in summed if check else ():
            if not _linear_down_to(node, index):
                raise AmbiguousSum(
                    index, (visit(body, False), visit(_narrowest(body, node, index), False))
                )
        return Reduction("einsum", summed, node) if summed else node

    return visit(body, True)


def _holder(node: Node, index: str) -> int | None:
    """The position of the only child that uses the index, if there is exactly one."""
    if isinstance(node, syntax.Gather | syntax.TopK):  # these are read as operands are
        return None
    users = [n for n, child in enumerate(syntax.children(node)) if index in free_indices(child)]
    return users[0] if len(users) == 1 else None


def _linear_down_to(node: Node, index: str) -> bool:
    while (at := _holder(node, index)) is not None:
        function = getattr(node, "function", "")
        if function not in ("multiply", "negative", "positive", "sum", "mean") and (
            function,
            at,
        ) != (
            "divide",
            0,
        ):
            return False
        node = syntax.children(node)[at]
    return True


def _narrowest(whole: Node, term: Node, index: str) -> Node:
    """`whole`, with the index summed over the smallest part of `term` that holds it."""
    while (at := _holder(term, index)) is not None:
        term = syntax.children(term)[at]

    def visit(node: Node) -> Node:
        return (
            Reduction("sum", (index,), node) if node is term else syntax.map_children(node, visit)
        )

    return visit(whole)
