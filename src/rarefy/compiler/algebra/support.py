"""Where an expression is present, and what it reads where it is not.

Both follow from the operator table alone: substitute the fills, and fold.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    FALSE,
    Access,
    Beside,
    Call,
    Const,
    Coordinate,
    Expr,
    Fold,
    Gate,
    Position,
    Present,
    constant,
    is_empty,
)
from rarefy.compiler.algebra.operators import EVERYWHERE as MAKE_ENTRIES
from rarefy.compiler.algebra.operators import WHERE, Operator

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Junction:
    every: bool  # "and" if true, else "or"
    parts: tuple[Formula, ...]


# An expression in a formula stands for "that expression is present".
Formula: TypeAlias = Junction | Expr
EVERYWHERE, NOWHERE = Junction(True, ()), Junction(False, ())


def _join(every: bool, parts: Iterable[Formula]) -> Formula:
    flat: dict[Formula, None] = {}
    for part in parts:
        if isinstance(part, Junction) and part.every == every:
            flat.update(dict.fromkeys(part.parts))
        elif part == Junction(not every, ()):
            return part
        else:
            flat[part] = None
    # (a or b) and a is a.
    kept = [p for p in flat if not (isinstance(p, Junction) and any(q in flat for q in p.parts))]
    return kept[0] if len(kept) == 1 else Junction(every, tuple(kept))


def all_of(parts: Iterable[Formula]) -> Formula:
    return _join(True, parts)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _join(False, parts)


def interpret(
    formula: Formula,
    leaf: Callable[[Expr], T],
    every: Callable[[list[Any]], T],
    some: Callable[[list[Any]], T],
) -> T:
    if isinstance(formula, Expr):
        return leaf(formula)
    parts = [interpret(part, leaf, every, some) for part in formula.parts]
    return every(parts) if formula.every else some(parts)


def leaves(formula: Formula) -> list[Expr]:
    if isinstance(formula, Expr):
        return [formula]
    return list(dict.fromkeys(leaf for part in formula.parts for leaf in leaves(part)))


def required(formula: Formula) -> set[Expr]:
    """The leaves without which the formula cannot hold."""
    return interpret(
        formula,
        lambda leaf: {leaf},
        lambda parts: set().union(*parts),
        lambda parts: set.intersection(*parts) if parts else set(),
    )


class Rule(NamedTuple):
    """How one node's presence follows from its children's."""

    present: Formula
    fill: Expr | None  # None if the node has no gaps and varies from point to point
    natural: bool = True  # in a gap, applying the operator to the children gives the fill


def fill(expr: Expr) -> Expr | None:
    return rule(expr).fill


def has_gaps(expr: Expr) -> bool:
    return fill(expr) is not None and not is_uniform(expr)


def is_uniform(expr: Expr) -> bool:
    """True for an expression of scalars alone. It has no entries, only a fill value."""
    return rule(expr).present == NOWHERE


def identity(op: Operator, dtype: DType) -> Const:
    return constant(dtype, op.identity(dtype))


def equals(expr: Expr | None, value: object) -> bool:
    if not isinstance(expr, Const) or value is None:
        return False
    return bool(expr.value == dtypes.convert(value, expr.dtype))


@lru_cache(maxsize=20_000)
def rule(expr: Expr) -> Rule:
    match expr:
        case Access(axes=axes):
            return Rule(expr, expr.gap) if any(a.partial for a in axes) else Rule(EVERYWHERE, None)
        case Beside(leader=leader, gap=gap):
            return Rule(leader, gap)
        case Position(leader=leader):
            return Rule(leader, constant(expr.dtype, 0), natural=False)
        case Call(op=op, args=(body,)) if op is MAKE_ENTRIES:
            return Rule(EVERYWHERE, None)
        case Call(op=op, args=args):
            return _where_rule(*args) if op is WHERE else _call_rule(expr)
        case Fold(op=op, body=body):
            if fill(body) is None:
                return Rule(EVERYWHERE, None)
            return Rule(body, identity(op, expr.dtype))
        case Present(body=body):
            return Rule(body, FALSE) if has_gaps(body) else Rule(EVERYWHERE, None)
        case Gate(condition=condition, body=body):
            parts = [condition] * equals(fill(condition), False) + [body] * has_gaps(body)
            return Rule(all_of(p for p in parts if not is_uniform(p)), expr.gap, natural=False)
    return Rule(EVERYWHERE, None) if isinstance(expr, Coordinate) else Rule(NOWHERE, expr)


def _present(expr: Expr) -> Formula:
    if fill(expr) is None:
        return EVERYWHERE
    return NOWHERE if is_uniform(expr) else expr


def _call_rule(expr: Call) -> Rule:
    op, args = expr.op, expr.args
    deciding = [a for a in args if has_gaps(a) and equals(fill(a), op.annihilator(a.dtype))]
    fills = [f for f in map(fill, args) if f is not None]
    folded = call(expr.dtype, op, *fills) if len(fills) == len(args) else None
    if op.left_only:
        # 0 / 0 is nan when both are gaps. The strong zero of the other gaps is the lowering's.
        undefined = len(deciding) == 2 and not equals(folded, 0)
        deciding = deciding[:1] if args[0] in deciding and not undefined else []
    if deciding:
        absorbed = op.annihilator(deciding[0].dtype)
        # The folded fill is preferred for the sign of its zero.
        gap = folded if equals(folded, absorbed) else constant(expr.dtype, absorbed)
        return Rule(all_of(deciding), gap, natural=False)
    return Rule(any_of(map(_present, args)), folded)


def _where_rule(condition: Expr, chosen: Expr, otherwise: Expr) -> Rule:
    options: list[tuple[Formula, Expr | None]] = []
    default, first, second = fill(condition), fill(chosen), fill(otherwise)
    if isinstance(default, Const):
        taken = chosen if default.value else otherwise
        options.append((any_of([_present(condition), _present(taken)]), fill(taken)))
    both = any_of([_present(chosen), _present(otherwise)])
    alike = first == second or (isinstance(second, Const) and equals(first, second.value))
    if alike and both != NOWHERE:
        options.append((both, second))
    if usable := [option for option in options if option[1] is not None]:
        return Rule(all_of(present for present, _ in usable), usable[0][1])
    if default is None or first is None or second is None:
        return Rule(EVERYWHERE, None)
    return Rule(
        any_of([_present(condition), both]), call(chosen.dtype, WHERE, default, first, second)
    )


def support(expr: Expr, known: Container[Expr] = ()) -> Formula:
    """Where `expr` may be present, in terms of accesses and of the `known` subexpressions.

    A fold or a gate that only its own evaluation can decide is a leaf as well. Until then it
    counts as true. A formula with none of those is exact.
    """
    present, gap, _ = rule(expr)
    if gap is None or present == NOWHERE or isinstance(expr, Access):
        return present
    if expr in known:
        return expr
    inner = interpret(present, lambda child: support(child, known), all_of, any_of)
    if isinstance(expr, Fold):
        decided = not is_empty(expr.indices) and not any(_varies(l, expr) for l in leaves(inner))
    elif isinstance(expr, Gate):
        decided = isinstance(expr.condition, Present) or equals(expr.condition, True)
    else:
        decided = True
    return inner if decided else all_of([expr, inner])


def _varies(leaf: Expr, fold: Fold) -> bool:
    """True if the leaf's presence can change while the fold's indices do."""
    if isinstance(leaf, Access):
        deciding = [loops for loops, a in zip(leaf.loops, leaf.axes, strict=True) if a.partial]
        deciding += leaf.loops[: leaf.sparse_depth]
        return any(loops.intersection(fold.indices) for loops in deciding)
    return True
