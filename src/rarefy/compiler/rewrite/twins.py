"""Twins are tensors with the same entries in the same levels. They need no merge.

One is walked, and the others' values are read at its positions. A result is a twin of the operand
whose pattern it shares. Whether two operands are is found by comparing them at each call.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from rarefy.compiler.algebra.expr import Access, Assignment, Beside, Expr, accesses, replaced

Pair = tuple[str, str]


def merged_pairs(assignments: Iterable[Assignment], operands: Container[str]) -> tuple[Pair, ...]:
    """The operands that are read at the same points as an earlier one, each with that one."""
    pairs: dict[str, str] = {}
    for _, body in assignments:
        first: dict[object, str] = {}
        for access in accesses(body):
            if access.sparse_depth and not access.raw and access.tensor in operands:
                leader = first.setdefault(access.axes, access.tensor)
                if leader != access.tensor and access.tensor not in pairs.values():
                    pairs.setdefault(access.tensor, pairs.get(leader, leader))
    return tuple(pairs.items())


def with_one_walk(body: Expr, patterns: Mapping[str, str]) -> Expr:
    """`patterns` gives each twin the first tensor that had its pattern."""
    first: dict[object, Access] = {}
    changes = {}
    for access in accesses(body):
        if access.sparse_depth and not access.raw:
            family = patterns.get(access.tensor, access.tensor)
            leader = first.setdefault((family, access.axes), access)
            if leader != access:
                changes[access] = Beside(access.dtype, leader, access.tensor, access.gap)
    return replaced(body, changes) if changes else body
