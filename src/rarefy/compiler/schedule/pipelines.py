"""Finds the loops in order that threads can share, once their operands are bound.

Each trip must write only its own row of one tensor, and read other rows of it only at the entries
of one bound matrix's row. So it is with a triangular solve and with a Gauss-Seidel sweep. That
matrix's pattern then says which trips conflict, and a step that runs once works it out.
"""

from __future__ import annotations

from collections.abc import Container, Iterator

from rarefy.base.dtypes import INT32
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Expr, Fold, Index, Size, accesses, constant, walk
from rarefy.compiler.algebra.problem import whole_access
from rarefy.compiler.algebra.support import required, support
from rarefy.compiler.schedule.tree import Count, Nest, Ordered, Pipeline, statements
from rarefy.compiler.target import Target
from rarefy.formats.kinds import COMPRESSED
from rarefy.formats.levels import family

_TABLE_ROWS = 4


def pipeline_of(
    sweep: Ordered, fixed: Container[str], name: str, target: Target
) -> Pipeline | None:
    """`name` is free for its table."""
    index, stores = sweep.loop.index, list(statements(sweep.body))
    plain = sweep.loop.find == Count() and not sweep.loop.ranges and sweep.bounds.step == 1
    if not plain or not all(store.target.axes for store in stores):
        return None
    written = {(store.target.tensor, store.target.axes[0].subscript) for store in stores}
    (state, row), *others = written
    moving = stores[0].target.loops[0] == {index} and not stores[0].target.children
    if others or not moving or abs(row.coefficient(index)) != 1:
        return None
    found = []
    for read, term in _reads(sweep.body, state, ()):
        if (column := read.axes[0].subscript) != row:
            patterns = (leaf for expr in term for leaf in required(support(expr)))
            found.append(next((p for p in patterns if _links(p, row, column, fixed)), None))
    if not found or (pattern := found[0]) is None or not isinstance(pattern, Access):
        return None
    if not all(isinstance(other, Access) and other.tensor == pattern.tensor for other in found):
        return None
    sides = [Index(f"{name}r", "row", Size(None, _TABLE_ROWS)), index]
    table = whole_access(name, family("dense", [0, 1]), sides, constant(INT32, 0))
    return Pipeline(index, pattern, table, target.pipeline_gap, target.pipeline_stride)


def _reads(
    parts: tuple[Ordered | Nest, ...], state: str, wanted: tuple[Expr, ...]
) -> Iterator[tuple[Access, tuple[Expr, ...]]]:
    """Each read of the state, with expressions without which its value is not used."""
    for part in parts:
        if isinstance(part, Ordered):
            yield from _reads(part.body, state, (*wanted, part.wanted))
            continue
        folds = [node for node in walk(part.body) if isinstance(node, Fold)]
        for read in (access for access in accesses(part.body) if access.tensor == state):
            terms = [fold.body for fold in folds if not read.loops[0].isdisjoint(fold.indices)]
            # Two folds may share an index, and then neither alone decides.
            yield read, (*wanted, *(terms if len(terms) == 1 else [part.body] * (not terms)))


def _links(leaf: Expr, row: Affine[Index], column: Affine[Index], fixed: Container[str]) -> bool:
    if not isinstance(leaf, Access) or leaf.tensor not in fixed or len(leaf.axes) != 2:
        return False
    first, second = leaf.axes
    rows = first.level.kind.full and not first.checked and second.level.kind == COMPRESSED
    return rows and not leaf.raw and (first.subscript, second.subscript) == (row, column)
