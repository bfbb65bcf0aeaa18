"""One kernel under construction. It has no frame: all that it reads is a parameter."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from rarefy.base.dtypes import INT32, INT64, DType
from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.interface import Signature
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.schedule.grid.tree import Grid, LongRows
from rarefy.loops.numbers import memory_type
from rarefy.loops.types import I64, Type
from rarefy.loops.values import Value, cast

CHUNKS = "chunks"  # the symbol for the number of a step's ranges or parts


class Passed(Enum):
    """What a parameter holds. Each is one word."""

    NUMBER = auto()  # if the name is a buffer's, its length
    ADDRESS = auto()
    LOW = auto()  # the two words of a scalar that is on the host
    HIGH = auto()


class Argument(NamedTuple):
    passed: Passed
    name: str


class Table(Enum):
    """What can be worked out from one index buffer, once for as long as that lives."""

    PARENTS = "for each entry, the segment that holds it"
    RUNS = "where each run of equal coordinates starts, and the last one ends"
    LONG = "the segments that are longer than some number"


class Derived(NamedTuple):
    table: Table
    source: str  # positions, coordinates or runs
    dtype: DType
    length: int = 0


class GridPhase(Phase):
    def __init__(self, grid: Grid, on_host: frozenset[str]) -> None:
        """`on_host` names the buffers of one element that are passed by value."""
        self.arguments: list[Argument] = []
        self.derived: dict[str, Derived] = {}
        self._on_host, self._position = on_host, INT64 if grid.wide else INT32
        super().__init__(grid.tier.nest, Signature())

    def parents(self, access: Access, depth: int) -> Value:
        source = buffer_name(access.tensor, "pos", depth)
        return self._table(buffer_name(access.tensor, "parents", depth), Table.PARENTS, source)

    def runs(self, access: Access) -> Value:
        source = buffer_name(access.tensor, "crd", 0)
        return self._table(buffer_name(access.tensor, "runs"), Table.RUNS, source)

    def row_edges(self, access: Access) -> Value:
        """Where each segment of the second level starts."""
        if access.repeats(0):
            return self.runs(access)
        return self.buffer(buffer_name(access.tensor, "pos", 1), self.index_type(access, "pos", 1))

    def long_rows(self, rows: LongRows) -> Value:
        tensor, _ = rows.access.tensor, self.row_edges(rows.access)
        edges = ("runs", None) if rows.access.repeats(0) else ("pos", 1)
        source = buffer_name(tensor, *edges)
        return self._table(buffer_name(tensor, "long"), Table.LONG, source, rows.length)

    def number(self, symbol: str) -> Value:
        return self._parameter(Passed.NUMBER, symbol, I64)

    def buffer(self, name: str, dtype: DType) -> Value:
        type_ = memory_type(dtype).pointer()
        if (name, type_) not in self._loaded:
            with self.prologue:
                if name in self._on_host:
                    address: Value = self.code.array(name, I64, 2, zeroed=False)
                    for at, passed in enumerate((Passed.LOW, Passed.HIGH)):
                        self.code.store(address, at, self._parameter(passed, name, I64))
                else:
                    address = self._parameter(Passed.ADDRESS, name, type_)
                changes = name.startswith(self._written) or name in self._on_host
                bind = self.code.let if changes else self.code.input
                self._loaded[name, type_] = bind(name, cast(address, type_))
        return self._loaded[name, type_]

    def _open(self) -> Value:
        return self.number(CHUNKS)

    def _table(self, name: str, table: Table, source: str, length: int = 0) -> Value:
        self.derived[name] = Derived(table, source, self._position, length)
        return self.buffer(name, self._position)

    def _parameter(self, passed: Passed, name: str, type_: Type) -> Value:
        if (argument := Argument(passed, name)) not in self._loaded:
            self.arguments.append(argument)
            self._loaded[argument] = self.code.parameter(f"{name}.{passed.name.lower()}", type_)
        return self._loaded[argument]
