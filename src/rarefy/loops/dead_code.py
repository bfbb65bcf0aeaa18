"""Drops variables that nothing reads. LLVM does so itself; this is for listings."""

from __future__ import annotations

from collections.abc import Iterator

from rarefy.loops import statements as s
from rarefy.loops.values import Invoke, Op, Value, Var


def without_dead_code(body: list[s.Statement]) -> list[s.Statement]:
    used: set[Value] = set()
    while len(used) < len(more := set[Value](_reads(_kept(body, used), set()))):
        used = more
    return _kept(body, used)


def _kept(body: list[s.Statement], used: set[Value]) -> list[s.Statement]:
    kept: list[s.Statement] = []
    for statement in body:
        match statement:
            case s.Declare(variable, value) | s.Assign(variable, value) if variable not in used:
                if isinstance(value, Invoke) or (isinstance(value, Op) and "atomic" in value.name):
                    kept.append(s.Effect(value))
            case s.If(then=then, otherwise=otherwise):
                kept.append(
                    statement._replace(then=_kept(then, used), otherwise=_kept(otherwise, used))
                )
            case s.For() | s.While() | s.Block():
                kept.append(statement._replace(body=_kept(statement.body, used)))
            case _:
                kept.append(statement)
    return kept


def _reads(node: object, seen: set[Value]) -> Iterator[Var]:
    if isinstance(node, Var):
        yield node
    elif isinstance(node, Value) and node not in seen:
        seen.add(node)
        yield from _reads(list(vars(node).values()), seen)
    elif isinstance(node, s.Declare | s.Assign):
        yield from _reads(node.value, seen)
    elif isinstance(node, list | tuple) and not isinstance(node, s.Function):
        for part in node:
            yield from _reads(part, seen)
