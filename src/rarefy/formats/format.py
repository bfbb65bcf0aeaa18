"""`Format`: how a tensor is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import TypeAlias

from rarefy.base.caching import cached_property
from rarefy.base.errors import InvalidError, KindError, RarefyError
from rarefy.formats import spelling as text
from rarefy.formats.levels import Level, family

Spelling: TypeAlias = "str | Sequence[str] | Format"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Format:
    """A storage format: a name, one level kind for each dimension, or MLIR's encoding map.

    `pos_width` and `crd_width` fix the bits of a position and of a coordinate. Left at None
    they are 32, or 64 where the data needs it. `dense`, `coo` and `csf` fit any rank, and
    equal that layout at any rank. A format also equals each of its spellings.
    """

    levels: tuple[Level, ...]
    pos_width: int | None
    crd_width: int | None
    _family: str | None  # set while the rank is open

    def __init__(
        self, spelling: Spelling, pos_width: int | None = None, crd_width: int | None = None
    ) -> None:
        levels: tuple[Level, ...] = ()
        name, stated = None, {}
        if isinstance(spelling, Format):
            levels, name, stated = spelling.levels, spelling._family, spelling._widths
        elif isinstance(spelling, str):
            rest, stated = text.split_widths(spelling)
            if rest.lower() in text.FAMILIES:
                name = rest.lower()
            else:
                levels = text.MATRICES.get(rest.lower()) or text.parse_map(rest)
        elif isinstance(spelling, tuple | list) and all(isinstance(k, str) for k in spelling):
            levels = text.parse_kinds(spelling)
        else:
            raise KindError(
                f"a format is a name, a map, a tuple of level kinds or a Format, not {spelling!r}"
            )
        self.__dict__.update(levels=levels, _family=name)
        for key, width in (("pos", pos_width), ("crd", crd_width)):
            width = stated.get(key) if width is None else width
            if width is not None and not (isinstance(width, Integral) and width in (8, 16, 32, 64)):
                raise InvalidError(f"{key}_width is 8, 16, 32, 64 or None, not {width!r}")
            self.__dict__[f"{key}_width"] = width and int(width)

    @property
    def _widths(self) -> dict[str, int]:
        return {k: w for k, w in (("pos", self.pos_width), ("crd", self.crd_width)) if w}

    @cached_property
    def _spelling(self) -> str:
        return str(self)

    @cached_property
    def _families(self) -> set[str]:
        if self._family:
            return {self._family}
        return {n for n in text.FAMILIES if family(n, range(len(self.levels))) == self.levels}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Format):
            try:
                other = as_format(other)  # type: ignore[arg-type]
            except RarefyError:
                return NotImplemented
        if self._family or other._family:
            return bool(self._families & other._families) and self._widths == other._widths
        return self.levels == other.levels and self._widths == other._widths

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((None if self._families else self.levels, self.pos_width, self.crd_width))

    def __str__(self) -> str:
        names = [name for name, levels in text.MATRICES.items() if levels == self.levels]
        names += [name for name in text.FAMILIES if name in self._families]
        widths = "".join(f", {key}Width = {width}" for key, width in self._widths.items())
        return (names[0] if names else text.spell_map(self.levels)) + widths

    def __repr__(self) -> str:
        return f"Format({str(self)!r})"


def bsr(rows: int, columns: int) -> Format:
    """Block sparse rows, with dense blocks of `rows` by `columns`."""
    if not all(isinstance(side, Integral) and side > 0 for side in (rows, columns)):
        raise InvalidError(f"a block's sides are positive integers, not {rows!r} and {columns!r}")
    return Format(
        f"(i, j) -> (i floordiv {rows}: dense, j floordiv {columns}: compressed, "
        f"i mod {rows}: dense, j mod {columns}: dense)"
    )


@lru_cache(maxsize=1024)
def from_levels(
    levels: tuple[Level, ...], pos_width: int | None = None, crd_width: int | None = None
) -> Format:
    return Format(text.spell_map(levels), pos_width, crd_width)


@lru_cache(maxsize=1024)
def _family_at(name: str, rank: int, pos_width: int | None, crd_width: int | None) -> Format:
    return from_levels(family(name, range(rank)), pos_width, crd_width)


_parsed = lru_cache(maxsize=1024)(Format)


def as_format(spelling: Spelling) -> Format:
    """As `Format(spelling)`, but quick when the spelling has been seen before."""
    if isinstance(spelling, Format):
        return spelling
    return _parsed(spelling) if isinstance(spelling, str) else Format(spelling)


def at_rank(spelling: Spelling, rank: int) -> Format:
    """The format with its levels spelled out for a tensor of this rank."""
    format = as_format(spelling)
    if format._family:
        return _family_at(format._family, rank, format.pos_width, format.crd_width)
    if (own := len({level.dim for level in format.levels})) != rank:
        raise InvalidError(f"the format {format} has {own} dimensions, but the tensor has {rank}")
    return format


def identity(format: Format) -> tuple[object, ...]:
    """A key for caches. Unlike `==`, it tells an open rank from a fixed one."""
    return format.levels, format._family, format.pos_width, format.crd_width


def is_dense(format: Format) -> bool:
    """True if a NumPy array can be a view of the values."""
    return all(level.kind.full and not level.block for level in format.levels)
