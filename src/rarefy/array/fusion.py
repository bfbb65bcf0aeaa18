"""Joins traced formulas into one program, within which the planner fuses what it can."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from rarefy.array.formula import Formula, operand_name
from rarefy.array.graph import Argument, Value, ancestors
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.core.kernels import Kernel, build

_FEW_STATEMENTS, _MUCH_LARGER = 8, 8


@dataclass(frozen=True)
class Fused:
    """A kernel that takes its operands by position."""

    kernel: Kernel
    names: tuple[str, ...]
    sizes: dict[str, int]
    offsets: dict[str, int]

    def __call__(self, *operands: Any) -> Any:
        named = dict(zip(self.names, operands, strict=False))
        return self.kernel(self.sizes or None, **named, **self.offsets)

    def explain(self, *operands: Any) -> str:
        named = dict(zip(self.names, operands, strict=True))
        return self.kernel.explain(self.sizes, **named, **self.offsets)


def is_repeated(value: Value) -> bool:
    """True if each reader should compute the value afresh, rather than all share a copy.

    A slice costs nothing to repeat. A dense value far larger than its operands, such as
    `U @ V.T`, may not even fit in memory, and a sparse reader needs little of it.
    """
    assert isinstance(value.source, Formula)
    if value.statements > _FEW_STATEMENTS:
        return False
    large = value.dense and value.elements > _MUCH_LARGER * value.entries_read
    return large or isinstance(value.source.body, syntax.Ref)


def fuse(result: Value, stored: Container[Value]) -> tuple[Fused, list[Value]]:
    """The kernel that computes `result` from `stored` values, and those that it reads."""
    writer = _Writer(stored)
    # Shared values go first and oldest first, so that a long chain needs no deep recursion.
    for value in ancestors(result.args, stored):
        if value not in stored and not is_repeated(value) and not _is_transpose(value):
            writer.temporaries[value] = writer.define(value, _as_if_stored(value))
    writer.define(result, _formula(result).body)
    kernel = build(tuple(writer.statements))
    fused = Fused(kernel, tuple(writer.operands.values()), writer.sizes, writer.offsets)
    return fused, list(writer.operands)


def _formula(value: Value) -> Formula:
    assert isinstance(value.source, Formula)
    return value.source


def _is_transpose(value: Value) -> bool:
    formula = _formula(value)
    if not isinstance(formula.body, syntax.Ref) or formula.sizes:
        return False
    return sorted(map(str, formula.body.subscripts)) == sorted(formula.indices)


def _as_if_stored(value: Value) -> syntax.Node:
    """A dense value has no gaps, fused or not: `A / A.sum(1)[:, None]` keeps A's pattern."""
    body = _formula(value).body
    if value.dense and value.type.shape and not all(arg.dense for arg in value.args):
        return syntax.Sampled(syntax.IndexValue(Affine()), body)
    return body


class _Writer:
    def __init__(self, stored: Container[Value]) -> None:
        self.stored = stored
        self.statements: list[syntax.Statement] = []
        self.operands: dict[Value, str] = {}
        self.temporaries: dict[Value, str] = {}
        self.sizes: dict[str, int] = {}
        self.offsets: dict[str, int] = {}
        self.count = 0

    def define(self, value: Value, body: syntax.Node) -> str:
        formula, number = _formula(value), self.count
        self.count += 1
        args = {operand_name(n): arg for n, arg in enumerate(value.args)}

        # Sizes and offsets are named once for the whole program, so each statement has its own.
        def own(index: str) -> str:
            return f"{index}_{number}"

        def moved(subscript: syntax.Subscript) -> syntax.Subscript:
            return subscript.substitute(lambda index: Affine.of(own(index)))

        def renamed(node: syntax.Node) -> syntax.Node:
            match node:
                case syntax.Ref(name, subscripts):
                    return self._read(args[name], tuple(map(moved, subscripts)))
                case syntax.Gather(name, places):
                    return syntax.element(self._name(args[name]), *map(renamed, places))
                case syntax.Reduction():
                    node = replace(node, indices=tuple(map(own, node.indices)))
            return syntax.map_children(syntax.map_subscripts(node, moved), renamed)

        self.sizes |= {own(index): size for index, size in formula.sizes}
        self.offsets |= {own(name): offset for name, offset in formula.offsets}
        indices = tuple(map(own, formula.indices))
        self.statements.append(syntax.Statement(f"step.{number}", indices, renamed(body)))
        return self.statements[-1].name

    def _read(self, value: Value, subscripts: tuple[syntax.Subscript, ...]) -> syntax.Ref:
        if value not in self.stored and _is_transpose(value):
            formula = _formula(value)
            places = (formula.indices.index(str(s)) for s in syntax.subscripts(formula.body))
            return self._read(value.args[0], tuple(subscripts[place] for place in places))
        return syntax.Ref(self._name(value), subscripts)

    def _name(self, value: Value) -> str:
        if value not in self.stored:
            return self.temporaries.get(value) or self.define(value, _as_if_stored(value))
        label = value.source.name if isinstance(value.source, Argument) else "value"
        name = f"{label}.{len(self.operands)}" if label in ("value", "sizes") else label
        return self.operands.setdefault(value, name)
