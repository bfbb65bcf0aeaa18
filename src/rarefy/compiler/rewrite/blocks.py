"""Removes blocks and one-point loops by substitution.

Writing `i` as `4*i0 + i1` makes the levels `i floordiv 4` and `i mod 4` plain ones, and gives
every other operand an affine subscript. Nothing after this step knows of blocks.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Axis,
    Expr,
    Fold,
    Index,
    Size,
    accesses,
    rewrite,
    substitute,
    walk,
)
from rarefy.compiler.algebra.reductions import fold


class Limit(NamedTuple):
    """`subscript < size`. It keeps loops out of the part of a block that is past the shape."""

    subscript: Affine[Index]
    size: Size


def without_unit_loops(assignment: Assignment) -> Assignment:
    target, body = assignment
    indices = target.free.union(*(node.indices for node in walk(body) if isinstance(node, Fold)))
    units: dict[Index, Affine[Index]] = {i: Affine() for i in indices if i.extent.constant == 1}

    def tidy(node: Expr) -> Expr:
        return fold(node.op, (), node.body) if isinstance(node, Fold) and not node.indices else node

    if not units:
        return assignment
    return Assignment(as_access(substitute(target, units)), rewrite(substitute(body, units), tidy))


def as_access(expr: Expr) -> Access:
    assert isinstance(expr, Access)
    return expr


def choose_blocks(assignment: Assignment) -> tuple[dict[Index, int], list[Access]]:
    """A block size for each index, and the operands whose blocks do not fit those."""
    blocks: dict[Index, int] = {}
    misfits = []
    for access in (assignment.target, *accesses(assignment.body)):
        own, fits = dict(blocks), True
        for axis in access.axes:
            index, block = axis.subscript.bare, axis.level.block
            if block and (axis.subscript.terms or axis.checked):
                fits &= index is not None and index.size is not None and not axis.checked
                fits = fits and index is not None and own.setdefault(index, block) == block
        if fits:
            blocks = own
        else:
            misfits.append(access)
    return blocks, misfits


def split_blocks(
    assignment: Assignment, blocks: dict[Index, int], divides: Callable[[int, Size], bool]
) -> tuple[Assignment, tuple[Limit, ...]]:
    parts: dict[Index, Affine[Index]] = {}
    limits = []
    for index, block in blocks.items():
        high = Index(index.name + "h", index.label, index.extent.blocks(block))
        low = Index(index.name + "l", index.label, Size(None, block))
        parts[index] = Affine.sum([(high, block), (low, 1)] if block > 1 else [(high, 1)])
        if not divides(block, index.extent):
            limits.append(Limit(parts[index], index.extent))

    def plain(axis: Axis) -> Axis:
        if not (block := axis.level.block):
            return axis
        level, terms = axis.level._replace(divisor=0, modulus=0), axis.subscript.terms
        high, low = divmod(axis.subscript.constant, block)
        if axis.level.divisor:
            subscript = Affine(tuple((i, 1) for i, _ in terms[:1]), high)
        else:
            subscript = Affine(terms[1:], low)
        return Axis(level, subscript, axis.size, False, axis.size)

    def unblocked(expr: Expr) -> Expr:
        return rewrite(
            substitute(expr, parts),
            lambda n: replace(n, axes=tuple(map(plain, n.axes))) if isinstance(n, Access) else n,
        )

    target, body = assignment
    return Assignment(as_access(unblocked(target)), unblocked(body)), tuple(limits)
