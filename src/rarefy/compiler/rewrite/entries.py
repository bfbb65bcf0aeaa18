"""Loops that need no coordinates become one loop over the stored values.

`B[i,j] = 2 * A[i,j]` and `sum(A[i,j], i, j)` do not care where an entry is. As a dense vector of
its values, `A` gets whole vectors and even chunks, however short or long its rows are.
"""

from __future__ import annotations

from rarefy.base.dtypes import BOOL, INT64
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    TRUE,
    Access,
    Assignment,
    Axis,
    Beside,
    Call,
    Coordinate,
    Expr,
    Fold,
    Gate,
    Index,
    Present,
    Size,
    cast,
    extent,
    rewrite,
    walk,
)
from rarefy.compiler.algebra.operators import ADD, CAST
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.algebra.reductions import everywhere
from rarefy.compiler.algebra.support import identity, support
from rarefy.formats.kinds import DENSE
from rarefy.formats.levels import Level


def mapped(assignment: Assignment, pattern: Access) -> Assignment | None:
    """The assignment by entries, for a target that has the levels of `pattern`."""
    target, body = assignment
    if target.points != pattern.points:
        return None
    if not _is_all_that_varies(pattern, body):
        return None
    entry = _entry(pattern)
    return Assignment(_listed(target, entry), _by_entry(body, entry))


def with_listed_folds(assignment: Assignment) -> Expr:
    """Each fold over the whole of one pattern, as a fold over its entries."""
    target, body = assignment

    def change(node: Expr) -> Expr:
        if not isinstance(node, Fold) or node.free:
            return node
        pattern = support(node.body)
        if not isinstance(pattern, Access) or pattern.free != set(node.indices):
            return node
        if not _is_all_that_varies(pattern, node.body):
            return node
        entry = _entry(pattern)
        term = _by_entry(node.body, entry)
        count = extent(entry.extent)
        if node.op is ADD and term == cast(TRUE, INT64):
            total = count
        elif term.free:
            total = Fold(node.dtype, node.op, (entry,), everywhere(term))
        else:
            return node
        if node == body and not target.sparse_depth:
            return total
        # With no entries, it is still a gap.
        return Gate(node.dtype, cast(count, BOOL), everywhere(total), identity(node.op, node.dtype))

    return rewrite(body, change)


def _is_all_that_varies(pattern: Access, body: Expr) -> bool:
    if not pattern.sparse_depth or pattern.raw or not pattern.whole:
        return False
    leaves = (node for node in walk(body) if isinstance(node, Access | Coordinate | Fold))
    return all(leaf == pattern for leaf in leaves)


def _entry(pattern: Access) -> Index:
    return Index(f"entry_{pattern.tensor}", "entry", Size(buffer_name(pattern.tensor, "values")))


def _listed(source: Access | Beside, entry: Index) -> Access:
    axis = Axis(Level(DENSE, 0), Affine.of(entry), entry.extent, False, entry.extent)
    return Access(source.dtype, source.tensor, (axis,), source.gap)


def _by_entry(body: Expr, entry: Index) -> Expr:
    def change(node: Expr) -> Expr:
        if isinstance(node, Access | Beside):
            return _listed(node, entry)
        if isinstance(node, Present) and isinstance(node.body, Access):
            return TRUE
        if isinstance(node, Call) and node.op is CAST:
            return cast(node.args[0], node.dtype)
        return node

    return rewrite(body, change)
