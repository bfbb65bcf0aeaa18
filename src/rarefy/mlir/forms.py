"""The syntax of single operations, matched against the items that the grammar found.

A form is a row of these, split by spaces:

    %name  %name*   an operand, or a list of them      $name    an attribute
    type(name)      a type                             ?name    a word or a string
    types(name)     a list of types                    [name]   a list in square brackets
    new(name)       names that the operation defines   {name}   a region
    bind(name)      `%new = %old, ...`                 << >>    an optional stretch
    typed(name)     `%new : type, ...`                 cases(name)  `case ... {region}`, repeated
    some(name)      new names, any of them `_`

Anything else stands for itself. A type that shares an operand's name is that operand's type.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias

from rarefy.mlir.tree import Item, Statement
from rarefy.mlir.types import Type

Form: TypeAlias = tuple["str | Form", ...]

_DESCRIBED = {"value": "a value", "type": "a type", "attribute": "an attribute", "bracket": "'['"}


@dataclass(slots=True)
class Match:
    operands: dict[str, Item | list[Item]] = field(default_factory=dict)
    types: dict[str, Type | list[Type]] = field(default_factory=dict)
    others: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    is_generic: bool = False


class _MismatchError(Exception):
    pass


def match(statement: Statement, forms: Sequence[str]) -> Match:
    """Match the first form that fits. Dictionaries of attributes may stand anywhere."""
    attributes: dict[str, Any] = {}
    items: list[Item] = []
    for item in statement.items:
        if item.kind == "attribute" and isinstance(item.content, dict):
            attributes |= item.content
            if items and items[-1].kind == "word" and items[-1].content == "attributes":
                items.pop()
        else:
            items.append(item)
    matcher = _Matcher(items)
    for form in forms:
        matcher.at = 0
        try:
            found = matcher.run(_compiled(form))
            if matcher.at < len(items):
                raise matcher.mismatch("the end of the operation")
        except _MismatchError:
            continue
        found.attributes = attributes
        return found
    place = items[min(matcher.furthest, len(items) - 1)].place if items else statement.place
    after = " after this" if matcher.furthest >= len(items) else ""
    if not after and items[matcher.furthest].kind == "word":
        after = f", found '{items[matcher.furthest].content}'"
    raise place.error(f"{statement.name}: expected {' or '.join(matcher.expected)}{after}")


@cache
def slots(forms: tuple[str, ...]) -> frozenset[str]:
    """The names that these forms give to an operation's parts."""
    names = re.findall(r"[%$?[{(](\w+)", " ".join(forms))
    return frozenset([*names, *(f"{name}_names" for name in names), "result"])


@cache
def _compiled(form: str) -> Form:
    open_groups: list[list[str | Form]] = [[]]
    for element in form.split():
        if element == "<<":
            open_groups.append([])
        else:
            finished = tuple(open_groups.pop()) if element == ">>" else element
            open_groups[-1].append(finished)
    return tuple(open_groups[0])


class _Matcher:
    def __init__(self, items: list[Item]) -> None:
        self.items = items
        self.at = 0
        self.furthest = 0
        self.expected: list[str] = []

    def run(self, form: Form) -> Match:
        found = Match()
        for element in form:
            if isinstance(element, str):
                self.element(element, found)
                continue
            start = self.at
            try:
                optional = self.run(element)
            except _MismatchError:
                self.at = start
                continue
            found.operands |= optional.operands
            found.types |= optional.types
            found.others |= optional.others
        return found

    def element(self, element: str, found: Match) -> None:
        parts = re.fullmatch(r"(\w+\(|[%$?[{])(\w+)(.?)", element)
        sigil, name, suffix = parts.groups() if parts else ("", element, "")
        match sigil:
            case "%":
                found.operands[name] = self.listed(self.value) if suffix else self.value()
            case "type(":
                found.types[name] = self.take("type").content
            case "types(":
                found.types[name] = self.types()
            case "new(":
                found.others[name] = [item.content for item in self.listed(self.value)]
            case "typed(":
                declared = self.listed(self.declaration)
                found.others[name] = [new.content for new, _ in declared]
                found.types[name] = [written.content for _, written in declared]
            case "bind(":
                pairs = self.listed(self.binding)
                found.others[f"{name}_names"] = [new.content for new, _ in pairs]
                found.operands[name] = [old for _, old in pairs]
            case "some(":
                found.others[name] = self.header()
            case "cases(":
                found.others[name] = []
                while self.sees("word", "case"):
                    self.at += 1
                    found.others[name].append((self.header(), self.take("region").content))
            case "$":
                found.others[name] = self.take("attribute").content
            case "?":
                found.others[name] = self.take("attribute" if self.is_string() else "word").content
            case "[":
                found.others[name] = self.take("bracket")
            case "{":
                found.others[name] = self.take("region").content
            case _:
                self.word(element)
                found.others[element] = True

    def mismatch(self, expected: str) -> _MismatchError:
        if self.at > self.furthest:
            self.furthest, self.expected = self.at, []
        if self.at == self.furthest and expected not in self.expected:
            self.expected.append(expected)
        return _MismatchError()

    def sees(self, kind: str, content: str | None = None) -> bool:
        if self.at >= len(self.items) or self.items[self.at].kind != kind:
            return False
        return content is None or self.items[self.at].content == content

    def is_string(self) -> bool:
        return self.sees("attribute") and isinstance(self.items[self.at].content, str)

    def take(self, kind: str) -> Item:
        if not self.sees(kind):
            raise self.mismatch(_DESCRIBED.get(kind, f"a {kind}"))
        self.at += 1
        return self.items[self.at - 1]

    def word(self, text: str) -> None:
        if not self.sees("word", text):
            raise self.mismatch(f"'{text}'")
        self.at += 1

    def value(self) -> Item:
        return self.take("value")

    def binding(self) -> tuple[Item, Item]:
        new = self.value()
        self.word("=")
        return new, self.value()

    def declaration(self) -> tuple[Item, Item]:
        new = self.value()
        self.word(":")
        return new, self.take("type")

    def header(self) -> list[Any]:
        """Names, numbers and `_`, split by commas."""
        found: list[Any] = []
        while not found or self.sees("word", ","):
            self.at += bool(found)
            kind = "word" if self.sees("word", "_") else "value"
            found.append(self.take("attribute" if self.sees("attribute") else kind).content)
        return found

    def listed(self, read: Callable[[], Any]) -> list[Any]:
        found = [read()] if self.sees("value") else []
        while found and self.sees("word", ","):
            self.at += 1
            found.append(read())
        return found

    def types(self) -> list[Type]:
        """Types split by commas, with any parentheses that group them dropped."""
        found: list[Type] = []
        while True:
            if self.sees("word", "("):
                self.at += 1
                found += [] if self.sees("word", ")") else self.types()
                self.word(")")
            else:
                found.append(self.take("type").content)
            if not self.sees("word", ","):
                return found
            self.at += 1
