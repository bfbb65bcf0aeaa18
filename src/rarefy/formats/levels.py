"""One level of a format, and the rules by which levels may be stacked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.formats.kinds import COMPRESSED, DENSE, SINGLETON, Kind, Lone, Structured


class Level(NamedTuple):
    """Stores `dim`, or with one of the numbers set, `dim floordiv divisor` or `dim mod modulus`."""

    kind: Kind
    dim: int
    divisor: int = 0
    modulus: int = 0
    unique: bool = True
    ordered: bool = True
    soa: bool = False

    @property
    def block(self) -> int:
        return self.divisor or self.modulus

    def size(self, shape: Sequence[int]) -> int:
        return self.modulus or -(-shape[self.dim] // (self.divisor or 1))


def sparse_depth(levels: Iterable[Level]) -> int:
    """The number of levels down to the last sparse one."""
    return max((n + 1 for n, level in enumerate(levels) if not level.kind.full), default=0)


def family(name: str, dims: Iterable[int]) -> tuple[Level, ...]:
    """The levels of `dense`, `csf` or `coo` over the dimensions in this order."""
    first, rest = {"dense": (DENSE, DENSE), "csf": (COMPRESSED, COMPRESSED)}.get(
        name, (COMPRESSED, SINGLETON)
    )
    return stacked([Level(rest if n else first, dim) for n, dim in enumerate(dims)])


def stacked(levels: Sequence[Level]) -> tuple[Level, ...]:
    """Check the levels, and state what a singleton implies for the level above it."""
    result = list(levels)
    for n, level in enumerate(result):
        if level.kind.name == "singleton" and (n == 0 or result[n - 1].kind.full):
            result[n] = level._replace(kind=Lone())
        elif level.kind.name == "singleton":
            result[n - 1] = result[n - 1]._replace(unique=False)
            result[n] = level._replace(kind=SINGLETON)
        if level.kind.full and not (level.unique and level.ordered):
            raise InvalidError(f"a {level.kind} level cannot be nonunique or nonordered")
    for level in result[:-1]:
        if isinstance(level.kind, Structured):
            place = " below a dense one" if isinstance(level.kind, Lone) else ""
            raise InvalidError(f"a {level.kind} level{place} must be the last level")
    for level in result[-1:]:
        kind = level.kind
        if type(kind) is Structured and not 0 < kind.fanout <= kind.group == level.modulus:
            raise InvalidError(f"{kind} needs 0 < n <= m, and a level such as j mod {kind.group}")
    _check_dimensions(result)
    return tuple(result)


def _check_dimensions(levels: Sequence[Level]) -> None:
    dims = {level.dim for level in levels}
    if len(dims) > limits.RANK:
        raise InvalidError(f"a format has at most {limits.RANK} dimensions, not {len(dims)}")
    for dim in dims:
        parts = sorted((level.divisor, level.modulus) for level in levels if level.dim == dim)
        block = parts[0][1]
        if parts != [(0, 0)] and not (block and parts == [(0, block), (block, 0)]):
            raise InvalidError(
                f"dimension {dim} must be stored by one level, "
                "or by a floordiv level and a mod level with the same block size"
            )
