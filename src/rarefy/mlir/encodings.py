"""`#sparse_tensor.encoding` in its three generations, brought to one form."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rarefy.base.caching import cached_property
from rarefy.base.errors import InvalidError
from rarefy.formats.format import Format, at_rank
from rarefy.mlir.maps import AffineMap, Expression, Part
from rarefy.mlir.source import require

Slice: TypeAlias = tuple[int | None, ...]  # offset, size, stride

_RENAMED = {
    "dimLevelType": "lvlTypes",
    "dimOrdering": "dimToLvl",
    "pointerBitWidth": "posWidth",
    "indexBitWidth": "crdWidth",
    "slice": "dimSlices",
}
_KEYS = {*_RENAMED.values(), "map", "higherOrdering", "lvlToDim", "explicitVal", "implicitVal"}
_SUFFIXES = {"nu": "nonunique", "no": "nonordered", "hi": "high"}
_KINDS = ("dense", "batch", "compressed", "loose_compressed", "singleton", "structured")


@dataclass(frozen=True, slots=True)
class Level:
    part: Part
    kind: str
    properties: tuple[str, ...] = ()
    group: tuple[int, ...] = ()  # the n and m of a structured level

    @property
    def dimension(self) -> int:
        return int(self.part.dimension)

    @property
    def has_positions(self) -> bool:
        return self.kind in ("compressed", "loose_compressed")

    @property
    def has_coordinates(self) -> bool:
        return self.kind not in ("dense", "batch")

    def size(self, shape: Sequence[int]) -> int:
        part = self.part
        return part.divisor if part.operator == "mod" else -(-shape[self.dimension] // part.divisor)

    def __str__(self) -> str:
        group = str(list(self.group)) if self.group else ""
        properties = f"({', '.join(self.properties)})" if self.properties else ""
        return f"{self.part} : {self.kind}{group}{properties}"


@dataclass(frozen=True)
class Encoding:
    rank: int
    levels: tuple[Level, ...]
    pos_width: int = 0
    crd_width: int = 0
    slices: tuple[Slice, ...] = ()

    @cached_property
    def format(self) -> Format:
        return Format(self.map, pos_width=self.pos_width or None, crd_width=self.crd_width or None)

    @property
    def map(self) -> str:
        dimensions = ", ".join(f"d{d}" for d in range(self.rank))
        return f"({dimensions}) -> ({', '.join(map(str, self.levels))})"

    @property
    def has_gaps(self) -> bool:
        return any(level.has_coordinates for level in self.levels)

    @property
    def interleaved_from(self) -> int:
        """The first of the trailing levels whose coordinates MLIR keeps in one array."""
        start = len(self.levels) - 1
        while start and self.levels[start].kind == "singleton":
            if "soa" in self.levels[start].properties:
                return len(self.levels)
            start -= 1
        return start if start < len(self.levels) - 1 else len(self.levels)

    def to_dimensions(self, coordinates: Sequence[Any]) -> tuple[Any, ...]:
        """The dimension coordinates of an entry: integers, or values of the loop IR."""
        found: list[Any] = [0] * self.rank
        for level, coordinate in zip(self.levels, coordinates, strict=True):
            scale = level.part.divisor if level.part.operator == "floordiv" else 1
            found[level.dimension] = coordinate * scale + found[level.dimension]
        return tuple(found)

    def __str__(self) -> str:
        widths = {"posWidth": self.pos_width, "crdWidth": self.crd_width, "slices": self.slices}
        extras = "".join(f", {key} = {value}" for key, value in widths.items() if value)
        return f"#sparse_tensor.encoding<{{ map = {self.map}{extras} }}>"


@dataclass(frozen=True, slots=True)
class LevelMap:
    """The third generation's `map = ...`."""

    rank: int
    levels: tuple[Level, ...]
    slices: tuple[Slice, ...]


def level(
    expression: Expression, kind: str, properties: Sequence[str] = (), group: tuple[int, ...] = ()
) -> Level:
    if kind in ("block2_4", "compressed24"):
        kind, group = "structured", (2, 4)
    if kind == "compressed" and "high" in properties:
        kind, properties = "loose_compressed", [p for p in properties if p != "high"]
    require(kind in _KINDS, f"{kind} is not a level format; use one of {', '.join(_KINDS)}")
    if expression.bare is None or expression.bare.operator == "ceildiv":
        raise InvalidError("a level must be a dimension, or its floordiv or mod by a constant")
    return Level(expression.bare, kind, tuple(sorted(set(properties))), group)


def encoding(settings: dict[str, Any]) -> Encoding:
    """The encoding that these keys describe. Keys of different generations may be mixed."""
    settings = {_RENAMED.get(key, key): value for key, value in settings.items()}
    for key in settings:
        require(key in _KEYS, f"{key} is not a key of a sparse encoding")
    layout = settings.get("map") or _older_layout(settings)
    require(isinstance(layout, LevelMap), "map must list dimensions and levels")
    widths = [settings.get(key, 0) for key in ("posWidth", "crdWidth")]
    for width in widths:
        require(type(width) is int and width in (0, 8, 16, 32, 64), "a width is 0, 8, 16, 32 or 64")
    implicit = settings.get("implicitVal", 0)
    require(
        isinstance(implicit, int | float | complex) and not implicit, "implicitVal must be zero"
    )
    require(len(layout.slices) in (0, layout.rank), "give a slice for every dimension, or for none")
    found = Encoding(layout.rank, layout.levels, widths[0], widths[1], layout.slices)
    at_rank(found.format, found.rank)  # which refuses levels that do not fit together
    return found


def _older_layout(settings: dict[str, Any]) -> LevelMap:
    kinds: Any = settings.get("lvlTypes")
    require(_is_list_of(kinds, str) and kinds, "an encoding needs a map or a list of level types")
    identity = tuple(Expression.of(Part(d)) for d in range(len(kinds)))
    order = settings.get("dimToLvl", AffineMap(len(kinds), 0, identity))
    blocking = settings.get("higherOrdering")
    for given in (order, blocking or order):
        require(isinstance(given, AffineMap), "the order of levels must be an affine_map")
        require(not given.symbols, "symbols in an encoding are not supported")
        require(len(given.results) == len(kinds), "the map needs one result for each level type")
    results = order.results
    if blocking:
        require(order.dimensions == len(kinds), "dimOrdering must permute the levels")
        results = [s.substitute(lambda d: blocking.results[d]) for s in order.subscripts()]
    slices = settings.get("dimSlices", [])
    require(_is_list_of(slices, tuple), "a slice is (offset, size, stride)")
    levels = tuple(map(_older_level, results, kinds))
    return LevelMap((blocking or order).dimensions, levels, tuple(slices))


def _older_level(expression: Expression, spelling: str) -> Level:
    kind, *suffixes = re.split(r"[-_](?=nu|no|hi)", spelling)
    return level(expression, kind, [_SUFFIXES.get(suffix, suffix) for suffix in suffixes])


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(entry, kind) for entry in value)
