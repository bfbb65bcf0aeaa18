"""Formats as text: names, level kinds, and MLIR's encoding map."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.formats.kinds import COMPRESSED, DENSE, KINDS, Structured
from rarefy.formats.levels import Level, family, stacked

FAMILIES = ("dense", "csf", "coo")  # these fit any rank
MATRICES = {
    "csr": (Level(DENSE, 0), Level(COMPRESSED, 1)),
    "csc": (Level(DENSE, 1), Level(COMPRESSED, 0)),
    "dcsr": family("csf", (0, 1)),
    "dcsc": family("csf", (1, 0)),
}
_PROPERTIES: dict[str, dict[str, Any]] = {
    "nonunique": {"unique": False},
    "nonordered": {"ordered": False},
    "soa": {"soa": True},
}
_KIND = re.compile(r"(\w+) ?(?:\[ ?(\d{1,9}) ?, ?(\d{1,9}) ?\])? ?(?:\(([\w ,]*)\))?")
_MAP = re.compile(r"(?:map ?= ?)?\(([\w ,]*)\) ?-> ?\((.*)\)")
_LEVEL = re.compile(r"(\w+)(?: (floordiv|mod) (\d{1,18}))? ?: ?(.*)")
_WIDTH = re.compile(r", ?(pos|crd)Width ?= ?(\d{1,9})")


def split_widths(text: str) -> tuple[str, dict[str, int]]:
    """The text before `, posWidth = 32` and `, crdWidth = 16`, and those widths."""
    if len(text) > limits.SOURCE_LENGTH:
        raise InvalidError(f"a format's text has at most {limits.SOURCE_LENGTH} characters")
    text = " ".join(text.split())
    return _WIDTH.sub("", text).strip(), {k: int(width) for k, width in _WIDTH.findall(text)}


def parse_kinds(kinds: Sequence[str]) -> tuple[Level, ...]:
    return stacked([_level(" ".join(kind.split()), dim) for dim, kind in enumerate(kinds)])


def parse_map(text: str) -> tuple[Level, ...]:
    whole = _MAP.fullmatch(text)
    if whole is None:
        raise InvalidError(
            f"unknown format {text[:200]!r}: use {', '.join([*FAMILIES, *MATRICES])}, a tuple of "
            "level kinds, or a map such as '(i, j) -> (i: dense, j: compressed)'"
        )
    names = _items(whole[1])
    levels = []
    for item in _items(whole[2]):
        part = _LEVEL.fullmatch(item)
        if part is None or part[1] not in names or (part[3] and not int(part[3])):
            raise InvalidError(
                f"cannot read the level {item!r}: write one of {', '.join(names)}, optionally "
                "with floordiv or mod and a positive number, then a colon and a level kind"
            )
        level, block = _level(part[4], names.index(part[1])), int(part[3] or 0)
        levels.append(
            level._replace(modulus=block) if part[2] == "mod" else level._replace(divisor=block)
        )
    for dim, name in enumerate(names):
        if all(level.dim != dim for level in levels):
            raise InvalidError(f"no level of {text!r} stores the dimension {name}")
    return stacked(levels)


def _items(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def _level(text: str, dim: int) -> Level:
    part = _KIND.fullmatch(text)
    if part and part[1] == "structured" and part[2]:
        level = Level(Structured(int(part[2]), int(part[3])), dim)
    elif part and part[1] in KINDS and not part[2]:
        level = Level(KINDS[part[1]], dim)
    else:
        raise InvalidError(
            f"unknown level kind {text!r}: use {', '.join(KINDS)} or structured[n, m]"
        )
    for name in _items(part[4] or ""):
        if name not in _PROPERTIES:
            raise InvalidError(f"unknown level property {name!r}: use {', '.join(_PROPERTIES)}")
        level = level._replace(**_PROPERTIES[name])
    return level


def spell_map(levels: Sequence[Level]) -> str:
    rank = len({level.dim for level in levels})
    names = "ijklmn"[:rank] if rank <= 6 else [f"d{dim}" for dim in range(rank)]

    def spell(level: Level) -> str:
        block = f" {'floordiv' if level.divisor else 'mod'} {level.block}" if level.block else ""
        held = [p for p, fields in _PROPERTIES.items() if fields.items() <= level._asdict().items()]
        return f"{names[level.dim]}{block}: {level.kind}" + (f"({', '.join(held)})" if held else "")

    return f"({', '.join(names)}) -> ({', '.join(map(spell, levels))})"
