"""Writes each vector as an array, and each operation on it as a loop over its lanes.

That is plain C, from which a compiler can make vectors again for the CPU that it builds for.
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from itertools import groupby

from rarefy.loops import statements as s
from rarefy.loops.types import I64
from rarefy.loops.values import (
    TRUE,
    ZERO,
    Const,
    Invoke,
    Lanes,
    Load,
    Op,
    Ramp,
    Tile,
    Value,
    Var,
    cast,
    index,
    is_const,
    least,
    select,
)

_LANE = Var(I64, "lane")
_ACROSS = "slice", "interleaved", "joined", "picked", "any", "bitcast"


def without_vectors(body: list[s.Statement]) -> list[s.Statement]:
    """Assignments in a row share one loop where they can, or GCC would copy each array."""
    result: list[s.Statement] = []
    for lanes, run in groupby(body, _lanewise):
        parts = [new for statement in run for new in _statements(statement)]
        if lanes:
            stores = [store for part in parts if isinstance(part, s.For) for store in part.body]
            parts = [
                *(part for part in parts if not isinstance(part, s.For)),
                _each(lanes, *stores),
            ]
        result += parts
    return result


def _lanewise(statement: s.Statement) -> int:
    """The lanes of an assignment to a vector, if each needs only its own lane of others."""

    def apart(value: Value) -> bool:
        if isinstance(value, Op):
            return value.name not in _ACROSS and all(map(apart, value.args))
        return not isinstance(value, Load) or (apart(value.at) and apart(value.mask))

    if isinstance(statement, s.Declare | s.Assign) and statement.variable.type.lanes > 1:
        return statement.variable.type.lanes * apart(statement.value)
    return 0


def _statements(statement: s.Statement) -> list[s.Statement]:
    match statement:
        case s.Declare(variable, value) if variable.type.lanes > 1:
            array = s.LocalArray(_array(variable), variable.type.lanes, False)
            return [array, *_statements(s.Assign(variable, value))]
        case s.Assign(variable, value) if (lanes := variable.type.lanes) > 1:
            return [_each(lanes, s.Store(_array(variable), _LANE, _at(value, _LANE), TRUE))]
        case s.Store(pointer, at, value, mask) if at.type.lanes > 1:
            # Backward in a tile, whose spare rows must be written before the last true one.
            lane = at.type.lanes - 1 - _LANE if isinstance(at, Tile) else _LANE
            store: s.Statement = s.Store(pointer, _at(at, lane), _at(value, lane), TRUE)
            if not is_const(mask, True):
                store = s.If(_at(mask, lane % mask.type.lanes), [store], [], False)
            return [_each(at.type.lanes, store)]
    fields = (
        without_vectors(part)
        if isinstance(part, list)
        else _at(part, ZERO)
        if isinstance(part, Value)
        else part
        for part in statement
    )
    return [type(statement)(*fields)]  # type: ignore[arg-type]


def _array(variable: Var) -> Var:
    return Var(variable.type.scalar.pointer(), variable.name)


def _each(lanes: int, *body: s.Statement) -> s.For:
    return s.For(_LANE, ZERO, index(lanes), 1, list(body), False)


def _at(value: Value, lane: Value) -> Value:
    """One lane. A scalar is the same in all, but may itself be made from a vector."""
    type_ = value.type.scalar
    match value:
        case Const():
            return replace(value, type=type_)
        case Var() if value.type.lanes > 1:
            return _array(value)[lane]
        case Ramp(base=base, step=step):
            return _at(base, ZERO) + cast(lane, type_) * _at(step, ZERO)
        case Tile(base=base, down=down, across=across, rows=rows, last=last):
            width = value.type.lanes // rows
            return base + least(lane / width, last) * down + lane % width * across
        case Lanes(items=items):
            *earlier, chosen = (_at(item, ZERO) for item in items)
            for n, item in enumerate(earlier):
                chosen = select(lane.eq(n), item, chosen)
            return chosen
        case Load(pointer=pointer, at=at, mask=mask):
            own = lane if mask.type.lanes == at.type.lanes else lane % mask.type.lanes
            return Load(type_, _at(pointer, ZERO), _at(at, lane), _at(mask, own))
        case Invoke(args=args):
            return replace(value, args=tuple(_at(arg, ZERO) for arg in args))
        case Op():
            return _operation(value, lane)
    return value


def _operation(op: Op, lane: Value) -> Value:
    first, lanes = op.args[0], op.args[0].type.lanes
    each = (_at(first, index(n)) for n in range(lanes))
    match op.name:
        case "splat":
            return _at(first, ZERO)
        case "slice":
            return _at(first, op.args[1] + (lane if op.type.lanes > 1 else 0))
        case "interleaved":
            return select((lane & 1).eq(0), *(_at(half, lane >> 1) for half in op.args))
        case "joined":
            return select(lane < lanes, *(_at(half, lane % lanes) for half in op.args))
        case "picked":
            return _at(first, index(_at(op.args[1], lane)))
        case "any":
            return reduce(Value.__or__, each)
        case "bitcast" if op.type.lanes < lanes:  # a mask, packed into bits
            return reduce(Value.__or__, (cast(bit, op.type) << n for n, bit in enumerate(each)))
    return Op(op.type.scalar, op.name, tuple(_at(arg, lane) for arg in op.args))
