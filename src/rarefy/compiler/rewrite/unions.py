"""A sum over the union of two rows, as sums over each row and one over their intersection.

`sum(minimum(A[i,k], B[j,k]), k)` walks both rows whole, so a hub's row is walked again for each
of its neighbours. But with f for the term,

    sum f(a, b)  =  sum f(a, gap)  +  sum f(gap, b)  +  sum of the rest, where both have entries

The first two are found once for each row, and an intersection costs only its shorter side.
Where the three would cancel, or one is not finite, that pair of rows is merged after all.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from rarefy.base.dtypes import BOOL
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.backgrounds import cancels_little, magnitude, total_of
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    FALSE,
    TRUE,
    Access,
    Assignment,
    Call,
    Expr,
    Fold,
    Gate,
    Present,
    constant,
    outer_folds,
    rewrite,
    substitute,
    walk,
)
from rarefy.compiler.algebra.guards import negated
from rarefy.compiler.algebra.operators import ADD, AND, OPERATORS, WHERE
from rarefy.compiler.algebra.problem import whole_access
from rarefy.compiler.algebra.recurrences import Recurrence
from rarefy.compiler.algebra.reductions import divides_gaps, everywhere
from rarefy.compiler.algebra.support import any_of, fill, has_gaps, leaves, required, support
from rarefy.formats.levels import family


def without_unions(assignment: Assignment, is_long: Callable[[Access], bool]) -> list[Assignment]:
    """The sums over single rows, and last the assignment that reads them."""
    if isinstance(assignment.body, Recurrence):  # its rows may change from one trip to the next
        return [assignment]
    earlier: list[Assignment] = []

    def stored(total: Expr) -> Expr:
        indices, name = sorted(total.free), f"{assignment.target.tensor}u{len(earlier)}"
        levels = family("csf", range(len(indices)))
        earlier.append(
            Assignment(whole_access(name, levels, indices, constant(total.dtype, 0)), total)
        )
        return earlier[-1].target

    def change(node: Expr) -> Expr:
        if isinstance(node, Fold) and any(map(is_long, rows := _united_rows(node))):
            return _in_parts(node, rows, stored)
        return node

    body = rewrite(assignment.body, change)
    return [*earlier, assignment._replace(body=body)] if earlier else [assignment]


def _united_rows(fold: Fold) -> tuple[Access, ...]:
    """The two operands over whose entries the sum runs, if each meets many rows of the other."""
    if fold.op is not ADD or fold.dtype.kind not in "fiu" or outer_folds(fold.body):
        return ()
    there = support(fold.body)
    rows = tuple(leaf for leaf in leaves(there) if isinstance(leaf, Access))
    if len(rows) != 2 or there != any_of(rows) or any(map(divides_gaps, walk(fold.body))):
        return ()
    alone = (_without(fold.body, other) for other in rows)
    reused = all(set(fold.indices) < term.free < fold.body.free for term in alone)
    return rows if reused and all(row.whole and row.sparse_depth for row in rows) else ()


def _without(expr: Expr, access: Access) -> Expr:
    """The expression where this access has a gap. A zero that is strong there stays zero."""
    gap = fill(expr)
    if gap is not None and has_gaps(expr) and access in required(support(expr)):
        return gap
    return expr.with_children(tuple(_without(child, access) for child in expr.children))


def _in_parts(fold: Fold, rows: tuple[Access, ...], stored: Callable[[Expr], Expr]) -> Expr:
    dtype, (first, second) = fold.dtype, rows

    def over(there: Expr, term: Expr) -> Expr:
        return Fold(dtype, ADD, fold.indices, Gate(dtype, there, term, constant(dtype, 0)))

    a, b = Present(BOOL, first), Present(BOOL, second)
    only_a, only_b = everywhere(_without(fold.body, second)), everywhere(_without(fold.body, first))
    less = partial(call, dtype, OPERATORS["subtract"])
    both = over(Call(BOOL, AND, (a, b)), less(less(fold.body, only_a), only_b))
    total = total_of([stored(over(a, only_a)), stored(over(b, only_b)), both])
    if dtype.kind != "f":  # integers wrap, so nothing is lost
        return total
    sizes = stored(over(a, magnitude(only_a))), stored(over(b, magnitude(only_b)))
    accurate = cancels_little(total, total_of(sizes))
    # Loops are skipped where something that they need is absent. These have indices of their own.
    doubted = Present(BOOL, Gate(BOOL, negated(accurate), TRUE, FALSE))
    own = {index: index._replace(name=f"{index.name}u") for index in fold.indices}
    terms = substitute(fold.body, {index: Affine.of(other) for index, other in own.items()})
    merged = Fold(dtype, ADD, tuple(own.values()), Gate(dtype, doubted, terms, constant(dtype, 0)))
    return call(dtype, WHERE, accurate, total, merged)
