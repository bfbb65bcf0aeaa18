"""Tree to checked program: names are resolved, and each operation gets its meaning."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.base.limits import SIDE
from rarefy.compiler.algebra.affine import Affine
from rarefy.mlir import forms, generic, tree
from rarefy.mlir.ir import Block, Extent, Function, Meaning, Operation, Value, extent_of
from rarefy.mlir.options import Options
from rarefy.mlir.source import require
from rarefy.mlir.types import INDEX, Shaped, Type, expect, expect_all

Scope: TypeAlias = ChainMap[str, list[Value]]
Written: TypeAlias = tree.Statement | tree.Generic
Define: TypeAlias = Callable[["Reading"], Meaning]

_YIELD = "<< %values* : types(values) >>"
TERMINATORS = {
    **dict.fromkeys(("linalg.yield", "tensor.yield", "sparse_tensor.yield"), _YIELD),
    **dict.fromkeys(("return", "func.return", "scf.yield", "affine.yield"), _YIELD),
    "scf.condition": f"( %condition ) {_YIELD}",
    "scf.reduce": "",
}


@dataclass(frozen=True, slots=True)
class Definition:
    forms: tuple[str, ...]
    define: Define


class Dialect(dict[str, Definition]):
    def operation(self, names: str, *spellings: str) -> Callable[[Define], Define]:
        """Define the operations in `names`, which are split by spaces, with these forms."""

        def register(define: Define) -> Define:
            self.update(dict.fromkeys(names.split(), Definition(spellings, define)))
            return define

        return register


@dataclass(frozen=True, slots=True)
class Program:
    definitions: Mapping[str, Definition]
    options: Options
    functions: dict[str, Function]
    variables: dict[str, tuple[Shaped, Array]]


def read_block(
    program: Program, region: tree.Region, arguments: list[Value], outer: Scope
) -> Block:
    block, scope = Block(arguments), outer.new_child()
    for argument in arguments:
        _bind(scope, argument.name, [argument])
    for statement in region.statements:
        with statement.place.blamed(statement.name):
            if statement.name in TERMINATORS:
                require(statement is region.statements[-1], "this must end its region")
                block.yielded = _read_terminator(program, statement, block, scope)
            else:
                block.operations.append(_read_operation(program, statement, block, scope))
    return block


def _bind(scope: Scope, name: str, values: list[Value]) -> None:
    require(name not in scope.maps[0], f"{name} is defined twice")
    scope[name] = values


def _match(statement: Written, spellings: tuple[str, ...]) -> forms.Match:
    if isinstance(statement, tree.Generic):
        found = generic.match(statement)
    else:
        found = forms.match(statement, spellings)
    # Any attribute may be written, so none may be taken for another part of the operation.
    taken = forms.slots(spellings)
    found.attributes = {key: value for key, value in found.attributes.items() if key not in taken}
    return found


def _read_terminator(
    program: Program, statement: Written, block: Block, scope: Scope
) -> list[Value]:
    require(not statement.results, "this has no results")
    operation = Operation(statement.name, statement.place, block)
    Reading(program, operation, _match(statement, (TERMINATORS[statement.name],)), scope)
    return operation.operands


def _read_operation(program: Program, statement: Written, block: Block, scope: Scope) -> Operation:
    # Before the standard dialect was split, its operations had no prefix.
    spellings = (prefix + statement.name for prefix in ("", "func.", "arith.", "math."))
    name = next((found for found in spellings if found in program.definitions), None)
    if name is None:
        raise statement.place.error(f"the operation {statement.name} is not supported")
    definition = program.definitions[name]
    operation = Operation(name, statement.place, block)
    reading = Reading(program, operation, _match(statement, definition.forms), scope)
    operation.meaning = definition.define(reading)
    types = operation.meaning.results
    if isinstance(statement, tree.Generic):
        expect_all(list(statement.signature.results), list(types), "results")
    named = sum(count for _, count in statement.results)
    require(named in (0, len(types)), f"there are {len(types)} results, but names for {named}")
    for result, count in statement.results or (("", len(types)),):
        values = [Value(result, t, operation) for t in types[len(operation.results) :][:count]]
        operation.results += values
        if result:
            _bind(scope, result, values)
    return operation


class Reading:
    """One operation's parts, by the names that its form gives them."""

    def __init__(
        self, program: Program, operation: Operation, match: forms.Match, scope: Scope
    ) -> None:
        self.program, self.operation, self._scope = program, operation, scope
        self.name = operation.name
        self._types = match.types
        self.is_generic = match.is_generic
        self._others = match.attributes | match.others
        self._operands = {
            name: list(map(self._resolve, _as_list(items)))
            for name, items in match.operands.items()
        }
        for name in self._operands.keys() & self._types.keys():
            values, written = self._operands[name], self.types(name)
            require(len(values) == len(written), f"{len(values)} operands, {len(written)} types")
            for value, wanted in zip(values, written, strict=True):
                require(value.type == wanted, f"{value} has type {value.type}, not {wanted}")

    def _resolve(self, item: tree.Item) -> Value:
        name, _, number = item.content.partition("#")
        values = self._scope.get(name, [])
        if len(number) > 9 or int(number or 0) >= len(values):
            raise item.place.error(f"{item.content} is not defined")
        value = values[int(number or 0)]
        value.users.append(self.operation)
        self.operation.operands.append(value)
        return value

    def has(self, name: str) -> bool:
        return name in self._operands or name in self._types or name in self._others

    def has_type(self, name: str) -> bool:
        return name in self._types

    def operand(self, name: str, wanted: Type | None = None) -> Value:
        return self.operands(name, wanted)[0]

    def operands(self, name: str, wanted: Type | None = None) -> list[Value]:
        values = self._operands.get(name, [])
        for value in values:
            require(wanted in (None, value.type), f"{value} has type {value.type}, not {wanted}")
        return values

    def type(self, name: str = "result") -> Type:
        found = self.types(name)
        require(len(found) == 1, f"expected one {name} type, found {len(found)}")
        return found[0]

    def types(self, name: str = "result") -> list[Type]:
        return _as_list(self._types.get(name, []))

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute, a word or a list of new names. It may hold anything that was written."""
        return self._others.get(name, default)

    def number(self, limit: int, *names: str) -> int:
        """The integer attribute that has one of these names, which must be below `limit`."""
        found = next((self._others[name] for name in names if name in self._others), None)
        require(type(found) is int, f"expected an integer for {names[0]}")
        require(found in range(limit), f"{names[0]} is {found}, but must be in [0, {limit})")
        return int(found or 0)

    def entries(self, name: str) -> tuple[tree.Item, ...]:
        return self._others[name].content if name in self._others else ()

    def extents(self, name: str, count: int) -> list[Extent]:
        """A list of integers and index values."""
        found: list[Extent] = []
        for item in self.entries(name):
            if item.kind == "value":
                expect((value := self._resolve(item)).type, INDEX)
                found.append(extent_of(value))
            else:
                found.append(Affine((), _integer(item)))
        require(len(found) == count, f"expected {count} {name}, found {len(found)}")
        return found

    def integers(self, name: str) -> list[int]:
        return list(map(_integer, self.entries(name)))

    def groups(self, name: str) -> list[list[int]]:
        entries = self.entries(name)
        require(all(item.kind == "bracket" for item in entries), "expected lists of dimensions")
        return [list(map(_integer, item.content)) for item in entries]

    def is_empty(self, name: str) -> bool:
        region = self._others.get(name)
        return not isinstance(region, tree.Region) or not (region.parameters or region.statements)

    def block(
        self,
        name: str | tree.Region,
        arguments: Sequence[Type],
        results: Sequence[Type] | None,
        names: Sequence[str] | None = None,
    ) -> Block:
        """Read a region. `names` are its arguments', where the operation and no label has them."""
        region: tree.Region = self._others[name] if isinstance(name, str) else name
        if names is None or self.is_generic:
            names = [parameter.name or "" for parameter in region.parameters]
            expect_all([p.type for p in region.parameters], list(arguments), "block arguments")
        else:
            require(not region.parameters, "this region takes no label with arguments")
            require(len(names) == len(arguments), f"expected names for {len(arguments)} arguments")
        values = [Value(n, t) for n, t in zip(names, arguments, strict=True)]
        block = read_block(self.program, region, values, self._scope)
        if results is not None:
            expect_all([value.type for value in block.yielded], list(results), "a yield")
        self.operation.blocks.append(block)
        return block


def _as_list(found: Any) -> list[Any]:
    return found if isinstance(found, list) else [found]


def _integer(item: tree.Item) -> int:
    if not isinstance(item.content, int) or abs(item.content) > SIDE:
        raise InvalidError("expected an integer of at most 2^62 in the list")
    return int(item.content)
