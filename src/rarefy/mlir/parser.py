"""Text to tree, with `lark`. Aliases of types and attributes are resolved on the way."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import cache
from importlib import resources
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from rarefy.base.errors import InvalidError, RarefyError
from rarefy.base.limits import INDICES, RANK, SIDE
from rarefy.compiler.algebra.affine import Affine
from rarefy.mlir import declarations, encodings, literals, maps, tree
from rarefy.mlir.source import Place, Source, require
from rarefy.mlir.text import separate, syntax_error
from rarefy.mlir.types import Pointer, Scalar, Shaped, Traversal, Type, scalar

_COMPLEX = re.compile(
    r"#complex\.number<\s*:\s*f\d+\s+([-+.\deE]{1,40})\s*,\s*([-+.\deE]{1,40})\s*>"
)
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}


def parse(source: Source, known: Container[str]) -> list[tree.Function | tree.Variable]:
    """`known` has the operations' names, by which a syntax error is explained."""
    text, resources = separate(source)
    try:
        parsed = _parser().parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            place = Place(source, max(error.line, 1), max(error.column, 1))
            raise place.error("the program ends too early") from None
        raise syntax_error(source, text, error.pos_in_stream or 0, known) from None
    return _Builder(source, resources).build(parsed)


@cache
def _parser() -> Lark:
    grammar = resources.files("rarefy.mlir").joinpath("grammar.lark").read_text()
    return Lark(grammar, parser="lalr", propagate_positions=True)


def _extent(text: str) -> int | None:
    if text == "?":
        return None
    extent = int(literals.number(text))
    require(extent <= SIDE, "a side or a constant in a map may be at most 2^62")
    return extent


def _results(text: str) -> tuple[tuple[str, int], ...]:
    written = (name.partition(":") for name in text[:-1].split(","))
    return tuple((name.strip(), int(literals.number(n or "1"))) for name, _, n in written)


class _Builder:
    """One method for each rule of the grammar, called with the rule's built children."""

    def __init__(self, source: Source, resources: dict[str, str]) -> None:
        self.source, self.resources = source, resources
        self.aliases: dict[str, Any] = {}
        self.place = Place(source, 1, 1)

    def build(self, root: Tree[Token]) -> list[tree.Function | tree.Variable]:
        # Children first and left to right, with no recursion: a long sum is a deep tree.
        pending, order = [root], []
        while pending:
            order.append(node := pending.pop())
            pending.extend(child for child in node.children if isinstance(child, Tree))
        built: dict[int, Any] = {}
        for node in reversed(order):
            if not node.meta.empty:
                self.place = Place(self.source, node.meta.line, node.meta.column)
            children = [built.pop(id(c)) if isinstance(c, Tree) else c for c in node.children]
            try:
                built[id(node)] = getattr(self, node.data)(*children)
            except RarefyError as error:
                raise self.place.blame(error) from None
        return list(built[id(root)])

    def start(self, *declared: Any) -> list[Any]:
        return [found for found in declared if found is not None]

    def _ignored(self, *children: Any) -> None:
        return None

    def _listed(self, *children: Any) -> tuple[Any, ...]:
        return children

    def _first(self, first: Any, *rest: Any) -> Any:
        return first

    module_header = visibility = function_attributes = variable_header = _ignored
    module_properties = module_trailer = seed = _ignored
    parameters = outcomes = axes = uses = regions = types = _listed
    outcome = plain = _first

    # Declarations

    def _define(self, name: str, meaning: Any) -> None:
        require(name not in self.aliases, f"{name} is defined twice")
        self.aliases[str(name)] = meaning

    def _look_up(self, name: str) -> Any:
        require(name in self.aliases, f"{name} is not defined")
        return self.aliases[name]

    attribute_alias = type_alias = _define
    named_type = _look_up
    generic_declaration = staticmethod(declarations.declared)

    def named_attribute(self, name: str) -> Any:
        """A name with a dot is no alias, but some dialect's attribute."""
        return str(name) if "." in name and name not in self.aliases else self._look_up(name)

    def function(self, *children: Any) -> tree.Function:
        _, name, parameters, results, _, body = children
        return tree.Function(self.symbol(name)[1:], parameters, results, body, self.place)

    def parameter(self, name: str | None, found: Type, attributes: Any) -> tree.Parameter:
        return tree.Parameter(name and str(name), found, attributes or {})

    def variable(self, _: None, name: str, found: Type, given: Any, __: Any) -> tree.Variable:
        contents = given if isinstance(given, literals.Elements) else None
        return tree.Variable(self.symbol(name)[1:], found, contents, self.place)

    # Operations

    def region(self, label: Any, *statements: Any) -> tree.Region:
        return tree.Region(label or (), statements)

    def label(self, _: str, *parameters: tree.Parameter) -> tuple[tree.Parameter, ...]:
        return parameters

    def operation(self, first: Token, *rest: Any) -> tree.Statement:
        if first.type != "RESULTS":
            return tree.Statement((), str(first), rest, self.place)
        place = Place(self.source, rest[0].line, rest[0].column)
        return tree.Statement(_results(first), str(rest[0]), rest[1:], place)

    def generic(self, results: str | None, name: Any, *parts: Any) -> tree.Generic:
        operands, properties, regions, attributes, signature = parts
        return tree.Generic(
            _results(results) if results else (),
            name[1:-1],
            operands,
            (attributes or {}) | (properties or {}),
            regions,
            signature,
            Place(self.source, name.line, name.column),
        )

    def word(self, text: str) -> tree.Item:
        return tree.Item("word", "".join(text.split()), self.place)

    mark = word

    def use(self, name: str) -> tree.Item:
        return tree.Item("value", str(name), self.place)

    def written_type(self, found: Type) -> tree.Item:
        return tree.Item("type", found, self.place)

    def written_attribute(self, found: Any, _: Type | None = None) -> tree.Item:
        return tree.Item("attribute", found, self.place)

    typed_entry = written_attribute

    def written_region(self, found: tree.Region) -> tree.Item:
        return tree.Item("region", found, self.place)

    def bracket(self, *entries: tree.Item) -> tree.Item:
        return tree.Item("bracket", entries, self.place)

    # Types

    def scalar(self, name: str) -> Scalar:
        return Scalar.named(re.sub(r"(?<=i)0+(?=\d)", "", "".join(name.split())))

    def pointer(self, _: str) -> Pointer:
        return Pointer()

    def opaque_type(self, text: str) -> Type:
        raise InvalidError(f"the type {text.partition('<')[0]} is not supported")

    def traversal(self, head: str, encoding: Any, first: str, stop: str | None) -> Traversal:
        require(isinstance(encoding, encodings.Encoding), "expected a sparse encoding")
        start = int(literals.number(first))
        levels = range(start, int(literals.number(stop)) if stop else start + 1)
        valid = start < levels.stop <= len(encoding.levels)
        require(valid, f"the encoding has {len(encoding.levels)} levels")
        return Traversal("iter_space" if "iter_space" in head else "iterator", encoding, levels)

    def signature(self, parameters: tuple[Type, ...], results: Any) -> tree.Signature:
        return tree.Signature(parameters, results if isinstance(results, tuple) else (results,))

    def shaped(self, head: str, element: Type, *attributes: Any) -> Shaped:
        container, _, written = "".join(head.split()).partition("<")
        sides = written.split("x")[:-1]
        if "*" in sides:
            require(sides == ["*"] and container != "vector", "unexpected * in a shape")
            return Shaped(container, (), scalar(element), ranked=False)
        require(len(sides) <= RANK, f"the rank may be at most {RANK}")
        shape = tuple(map(_extent, sides))
        # A memref's attributes give its layout, which an array carries for itself.
        if container == "memref" or not attributes:
            found = Shaped(container, shape, scalar(element))
            if container == "vector":
                literals.check_size(found.static_shape)
            return found
        encoding = attributes[0]
        valid = container == "tensor" and isinstance(encoding, encodings.Encoding)
        require(valid and len(attributes) == 1, "expected a tensor with one sparse encoding")
        require(
            encoding.rank == len(shape),
            f"the encoding has rank {encoding.rank}, but the tensor has rank {len(shape)}",
        )
        return Shaped(container, shape, scalar(element), encoding)

    # Attributes

    attribute = _first

    def number(self, text: str) -> int | float:
        return literals.number(text)

    def string(self, text: str) -> str:
        def unescape(match: re.Match[bytes]) -> bytes:
            code = match[1]
            return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)

        return _ESCAPE.sub(unescape, text[1:-1].encode(errors="replace")).decode(errors="replace")

    def symbol(self, text: str) -> str:
        return text.replace('"', "")

    def bare(self, text: str) -> str:
        return str(text)

    def elements(self, text: str) -> literals.Elements:
        return literals.elements(text)

    def resource(self, text: str) -> literals.Elements:
        name = text[:-1].partition("<")[2].strip().strip('"')
        require(name in self.resources, f"the program does not hold the resource {name}")
        return literals.resource(self.resources[name])

    def opaque(self, text: str) -> Any:
        """`#linalg.iterator_type<parallel>` is its word, and `array<i64: 1, 2>` its list."""
        inside = text[:-1].partition("<")[2]
        if text.startswith("array"):
            return [literals.number(n) for n in inside.partition(":")[2].split(",") if n.strip()]
        if parts := _COMPLEX.fullmatch(text):
            return complex(*(float(literals.number(part)) for part in parts.groups()))
        return inside.strip()

    def array(self, *entries: Any) -> list[Any]:
        return list(entries)

    def dictionary(self, *fields: tuple[str, Any]) -> dict[str, Any]:
        return dict(fields)

    def field(self, key: str, value: Any) -> tuple[str, Any]:
        return key.strip('"'), True if value is None else value

    def affine_map(self, dimensions: list[str], symbols: Any, *results: Any) -> maps.AffineMap:
        names = dimensions + (symbols or [])
        numbered = tuple(maps.numbered(result, names) for result in results)
        return maps.AffineMap(len(dimensions), len(names) - len(dimensions), numbered)

    def names(self, *names: str) -> list[str]:
        require(len(names) <= INDICES, f"a map may have at most {INDICES} dimensions")
        return list(map(str, names))

    def plus(self, left: maps.Expression, right: maps.Expression) -> maps.Expression:
        require(len(left.terms) <= INDICES, f"a sum in a map may have at most {INDICES} terms")
        return left + right

    def minus(self, left: maps.Expression, right: maps.Expression) -> maps.Expression:
        return self.plus(left, right * -1)

    def negated(self, expression: maps.Expression) -> maps.Expression:
        return expression * -1

    def dimension(self, name: str) -> maps.Expression:
        return Affine.of(maps.Part(str(name)))

    def integer(self, text: str) -> maps.Expression:
        return Affine((), _extent(text) or 0)

    times = staticmethod(maps.times)
    divided = staticmethod(maps.divided)

    # Encodings

    def encoding(self, *settings: tuple[str, Any]) -> encodings.Encoding:
        return encodings.encoding(dict(settings))

    def level_map(self, symbols: Any, _: Any, axes: Any, *levels: Any) -> tuple[str, Any]:
        require(not symbols, "symbols in an encoding are not supported")
        names = self.names(*(name for name, _ in axes))
        built = tuple(encodings.level(maps.numbered(e, names), *rest) for e, *rest in levels)
        slices = tuple(found for _, found in axes if found)
        return "map", encodings.LevelMap(len(names), built, slices)

    def axis(self, name: str, inverse: Any, found: encodings.Slice | None) -> tuple[str, Any]:
        return name, found  # a written inverse says nothing that the levels do not

    def slice(self, *extents: str) -> encodings.Slice:
        return tuple(map(_extent, extents))

    def level(self, *children: Any) -> tuple[Any, ...]:
        _, expression, kind, n, m, properties = children
        return expression, str(kind), properties or (), (_extent(n), _extent(m)) if n else ()
