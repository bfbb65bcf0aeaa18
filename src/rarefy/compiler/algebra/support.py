"""Where an expression is present, and what it reads where it is not.

Both follow from the operator table alone: substitute the fills, and fold.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from rarefy.base import dtypes
from rarefy.base.caching import cached_property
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


@dataclass(frozen=True)
class Junction:
    """Formulas share parts, and can be exponentially larger as trees. So each keeps its facts."""

    every: bool  # "and" if true, else "or"
    parts: tuple[Formula, ...]

    @cached_property
    def _hash(self) -> int:
        return hash((self.every, self.parts))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Junction)
            and self._hash == other._hash
            and (self.every, self.parts) == (other.every, other.parts)
        )

    @cached_property
    def leaves(self) -> list[Expr]:
        return list(dict.fromkeys(leaf for part in self.parts for leaf in leaves(part)))

    @cached_property
    def required(self) -> frozenset[Expr]:
        parts = list(map(required, self.parts))
        return (
            frozenset().union(*parts) if self.every or not parts else frozenset.intersection(*parts)
        )


# An expression in a formula stands for "that expression is present".
Formula: TypeAlias = Junction | Expr
EVERYWHERE, NOWHERE = Junction(True, ()), Junction(False, ())


def _join(every: bool, parts: Iterable[Formula]) -> Formula:
    flat: dict[Formula, None] = {}
    for part in parts:
        if isinstance(part, Junction) and part.every == every:
            flat.update(dict.fromkeys(part.parts))
        elif isinstance(part, Junction) and not part.parts:
            return part
        else:
            flat[part] = None
    # (a or b) and a is a.
    kept = [p for p in flat if not (isinstance(p, Junction) and any(q in flat for q in p.parts))]
    return kept[0] if len(kept) == 1 else _junction(every, tuple(kept))


_junction = lru_cache(maxsize=4096)(Junction)  # so that equal ones mostly are the same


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
    done: dict[Formula, T] = {}

    def visit(part: Formula) -> T:
        if isinstance(part, Expr):
            return leaf(part)
        if part not in done:
            done[part] = (every if part.every else some)(list(map(visit, part.parts)))
        return done[part]

    return visit(formula)


def leaves(formula: Formula) -> list[Expr]:
    return [formula] if isinstance(formula, Expr) else formula.leaves


def required(formula: Formula) -> frozenset[Expr]:
    """The leaves without which the formula cannot hold."""
    return frozenset([formula]) if isinstance(formula, Expr) else formula.required


class Presence(NamedTuple):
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
def rule(expr: Expr) -> Presence:
    match expr:
        case Access(axes=axes):
            return (
                Presence(expr, expr.gap)
                if any(a.partial for a in axes)
                else Presence(EVERYWHERE, None)
            )
        case Beside(leader=leader, gap=gap):
            return Presence(leader, gap)
        case Position(leader=leader):
            return Presence(leader, constant(expr.dtype, 0), natural=False)
        case Call(op=op, args=(body,)) if op is MAKE_ENTRIES:
            return Presence(EVERYWHERE, None)
        case Call(op=op, args=args):
            return _where_rule(*args) if op is WHERE else _call_rule(expr)
        case Fold(op=op, body=body):
            if fill(body) is None:
                return Presence(EVERYWHERE, None)
            return Presence(body, identity(op, expr.dtype))
        case Present(body=body):
            return Presence(body, FALSE) if has_gaps(body) else Presence(EVERYWHERE, None)
        case Gate(condition=condition, body=body):
            parts = [condition] * equals(fill(condition), False) + [body] * has_gaps(body)
            return Presence(all_of(p for p in parts if not is_uniform(p)), expr.gap, natural=False)
    return Presence(EVERYWHERE, None) if isinstance(expr, Coordinate) else Presence(NOWHERE, expr)


def _present(expr: Expr) -> Formula:
    if fill(expr) is None:
        return EVERYWHERE
    return NOWHERE if is_uniform(expr) else expr


def _call_rule(expr: Call) -> Presence:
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
        return Presence(all_of(deciding), gap, natural=False)
    return Presence(any_of(map(_present, args)), folded)


def _where_rule(condition: Expr, chosen: Expr, otherwise: Expr) -> Presence:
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
        return Presence(all_of(present for present, _ in usable), usable[0][1])
    if default is None or first is None or second is None:
        return Presence(EVERYWHERE, None)
    return Presence(
        any_of([_present(condition), both]), call(chosen.dtype, WHERE, default, first, second)
    )


def support(expr: Expr, known: Container[Expr] = ()) -> Formula:
    """Where `expr` may be present, in terms of accesses and of the `known` subexpressions.

    A fold or a gate that only its own evaluation can decide is a leaf as well. Until then it
    counts as true. A formula with none of those is exact.
    """
    if known == ():
        return _whole_support(expr)
    done: dict[Expr, Formula] = {}

    def visit(node: Expr) -> Formula:
        if node not in done:
            done[node] = _support(node, visit, node in known)
        return done[node]

    return visit(expr)


@lru_cache(maxsize=20_000)
def _whole_support(expr: Expr) -> Formula:
    return _support(expr, _whole_support, False)


def _support(expr: Expr, below: Callable[[Expr], Formula], known: bool) -> Formula:
    present, gap, _ = rule(expr)
    if gap is None or present == NOWHERE or isinstance(expr, Access):
        return present
    if known:
        return expr
    inner = interpret(present, below, all_of, any_of)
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
