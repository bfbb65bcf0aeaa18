"""The passes over a program's text that come before and after the grammar."""

from __future__ import annotations

import re
from collections.abc import Container

from rarefy.base.errors import RarefyError
from rarefy.mlir import limits
from rarefy.mlir.source import Place, Source, require

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_ASIDE = re.compile(
    rf"{_STRING}|(?P<comment>//[^\n]*)|(?P<resources>\{{-#)"
    r"|(?P<location>(?:#[\w.$]++\s*+=\s*+|(?<![\w.$%@#!^-]))loc\s*+\()"
)
_PARENTHESIS = re.compile(rf"{_STRING}|[()]")
_BRACKET = re.compile(rf"{_STRING}|->|[<>]=|[][(){{}}<>]")
_RESOURCE = re.compile(rf'(?<![\w.$-])("[^"\n]*+"|[\w.$-]++)\s*+:\s*+"0x([^"]*+)"|{_STRING}')
_OPERATION = re.compile(r'(?<![\w.$%@#!^])"?([a-z_]\w*+(?:\.\w++)+)\b(?!\s*=)')
_NEARBY = 2000  # characters before a syntax error in which to look for its cause


def separate(source: Source) -> tuple[str, dict[str, str]]:
    """The text for the grammar, and the hexadecimal digits of each resource by its name.

    Comments, locations and the `{-# ... #-}` that holds the resources change nothing that the
    grammar reads. They are blanked, so that all else keeps its line and column.
    """
    text, kept, at, start, aside = source.text, [], 0, 0, 0
    resources: dict[str, str] = {}
    require(
        len(text) <= limits.FILE_LENGTH,
        f"{source.name}: a program may have at most {limits.FILE_LENGTH} characters",
    )
    while found := _ASIDE.search(text, at, limits.SOURCE_LENGTH + aside):
        at = found.end()
        if found["location"]:
            at = _closed(source, found)
        elif found["resources"]:
            if (at := text.find("#-}", at) + 3) < 3:
                raise place_at(source, found.start()).error("this {-# is never closed")
            listed = _RESOURCE.finditer(text, found.end(), at)
            resources |= {entry[1].strip('"'): entry[2] for entry in listed if entry[1]}
            aside += at - found.start()
        elif not found["comment"]:
            continue
        lines = text.count("\n", found.start(), at)
        width = at - max(text.rfind("\n", found.start(), at) + 1, found.start())
        kept += [text[start : found.start()], "\n" * lines, " " * width]
        start = at
    require(
        len(text) - aside <= limits.SOURCE_LENGTH,
        f"{source.name}: a program may have at most {limits.SOURCE_LENGTH} characters "
        "besides its resources",
    )
    blanked = "".join([*kept, text[start:]])
    _check_nesting(blanked, source)
    return blanked, resources


def place_at(source: Source, at: int, text: str | None = None) -> Place:
    text = source.text if text is None else text
    return Place(source, text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))


def _closed(source: Source, opening: re.Match[str]) -> int:
    depth = 1
    for mark in _PARENTHESIS.finditer(source.text, opening.end()):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if not depth:
            return mark.end()
    raise place_at(source, opening.start()).error("this location is never closed")


def _check_nesting(text: str, source: Source) -> None:
    depth = 0
    for match in _BRACKET.finditer(text):
        depth = max(0, depth + (match[0] in "[({<") - (match[0] in "])}>"))
        if depth > limits.NESTING:
            place = place_at(source, match.start(), text)
            raise place.error(f"brackets and regions may nest at most {limits.NESTING} deep")


def syntax_error(source: Source, text: str, at: int, known: Container[str]) -> RarefyError:
    """Name what the grammar could not read at `at`. Often that is an operation it does not know."""
    found = re.match(r'"[\w.]+"|[\w%#@!^.]+|.?', text[at : at + 80])
    word, start = found[0] if found else "", max(at - _NEARBY, 0)
    before, place = text[start:at], place_at(source, at, text)
    operations = [*_OPERATION.finditer(text, start, at + len(word))]
    last = operations[-1] if operations else None
    if last and last[1] not in known and "\n" not in text[last.end() : at]:
        place = place_at(source, last.start(), text)
        return place.error(f"the operation {last[1]} is not supported")
    if word.startswith("^"):
        return place.error(f"unexpected block {word}: a region may have only one")
    if word == "[" and re.search(r"vector<[\dx]*$", before):
        return place.error("scalable vectors are not supported")
    if word == "(" and before.rstrip().endswith(":"):
        return place.error("a function type is not supported here")
    if word in ("+", "-", "*") and last and last[1].startswith("affine."):
        return place.error(f"{last[1]}: arithmetic in a subscript or a bound is not supported")
    if word == "<" and (name := re.search(r"(?<![\w.!#%])[!#]?[\w.]+$", before[-80:])):
        return place.error(f"{name[0]}<...> is not supported here")
    if last and last.end() > at:
        return place.error(f"{last[1]} is not supported here")
    return place.error(f"unexpected {word!r}" + (f" after {last[1]}" if last else ""))
