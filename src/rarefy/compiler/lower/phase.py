"""One generated function under construction: its frame, its scratch memory and its chunks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Beside, Index, Size
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.interface import Signature
from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines import memory
from rarefy.compiler.schedule.tree import InOrder, Nest
from rarefy.formats.kinds import INDEXED, Span
from rarefy.loops.builder import Builder, atomic_load
from rarefy.loops.numbers import memory_type
from rarefy.loops.statements import Function
from rarefy.loops.types import I64, WORDS, Type
from rarefy.loops.values import TRUE, ZERO, Value, cast, ceil_divide, index


class Phase:
    def __init__(self, nest: Nest, signature: Signature) -> None:
        self.nest, self.signature, self.code = nest, signature, Builder()
        self._loaded: dict[object, Value] = {}
        self.chunks = self._open()
        self.prologue = self.code.at_start()
        self._index_types = dict(nest.index_types)
        old = [buffer_name(nest.over, "values")] if nest.over else []
        made = (f"{tensor.tensor}_values" for tensor, _ in nest.patterns)
        shared = nest.sink.pipelines if isinstance(nest.sink, InOrder) else []
        counters = (buffer_name(pipeline.table.tensor, "progress") for pipeline in shared)
        self._written = (f"{nest.target.tensor}_", *made, *old, *counters)
        self._scratch: list[Value] = []
        self._abort = ""

    def _open(self) -> Value:
        """Declares what the function takes, and gives the number of chunks."""
        self.frame = self.code.parameter("frame", WORDS)
        self.header = self.code.let("header", memory.header(self.frame))
        return self.code.let("chunks", self.header[slots.CHUNKS])

    def function(self) -> Function:
        for address in self._scratch:
            memory.release(self.code, address)
        return self.code.function("phase")

    @contextmanager
    def until_stopped(self) -> Iterator[str]:
        """A loop that `poll` may leave. Gives the label by which to leave it."""
        with self.code.repeat(self._running()) as self._abort:
            yield self._abort

    @contextmanager
    def each_chunk(self) -> Iterator[Value]:
        code = self.code
        with self.until_stopped():
            chunk = code.atomic("add", self.frame + slots.NEXT_CHUNK, 1)
            with code.when(chunk >= self.chunks):
                code.leave(self._abort)
            yield chunk

    @contextmanager
    def within(self, nest: Nest) -> Iterator[None]:
        """Write the tree of one statement, inside the loops that run in order."""
        outer, self.nest = self.nest, nest
        yield
        self.nest = outer

    def abort_if(self, condition: Value) -> None:
        with self.code.when(condition, rare=True):
            self.code.leave(self._abort)

    def poll(self) -> None:
        """Stop if another thread has failed or the user has pressed Ctrl-C."""
        self.abort_if(~self._running())

    def _running(self) -> Value:
        return atomic_load(self.frame + slots.STATUS).eq(slots.RUNNING)

    def scratch(self, name: str, element: Type, length: Value, zeroed: bool = True) -> Value:
        """Memory for this thread. `length` must be made of sizes alone."""
        with self.prologue:
            size = length * element.size
            if zeroed:
                address = self.code.call(memory.zeroed(), self.frame, size)
            else:
                address = self.code.call(memory.resize(), self.frame, ZERO, size)
            self._scratch.append(address)
            return self.code.let(name, cast(address, element.pointer()))

    def number(self, symbol: str) -> Value:
        return self._load(symbol, self.signature.numbers, self.header + slots.NUMBERS, I64)

    def buffer(self, name: str, dtype: DType) -> Value:
        table = self.frame + (slots.HEADER + 1)
        return self._load(name, self.signature.buffers, table, memory_type(dtype).pointer())

    def _load(self, name: str, names: list[str], table: Value, type_: Type) -> Value:
        if (name, type_) not in self._loaded:
            if name not in names:
                names.append(name)
            with self.prologue:
                written = name.startswith(self._written) or type_ == I64
                bind = self.code.let if written else self.code.input
                self._loaded[name, type_] = bind(name, cast(table[names.index(name)], type_))
        return self._loaded[name, type_]

    def size(self, size: Size) -> Value:
        if size.symbol is None:
            return index(size.fixed)
        if size not in self._loaded:
            number = self.number(size.symbol)
            with self.prologue:
                self._loaded[size] = self.code.let("blocks", ceil_divide(number, size.fixed))
        return self._loaded[size]

    def volume(self, access: Access, start: int, stop: int | None = None) -> Value:
        """The product of the sizes of these levels."""
        product = index(1)
        for axis in access.axes[start:stop]:
            product *= self.size(axis.size)
        return product

    def subscript(self, subscript: Affine[Index], coords: dict[Index, Value]) -> Value:
        """The subscript's value, with 0 for the indices that are not yet bound."""
        total = index(subscript.constant)
        for i, step in subscript.terms:
            offset = i.size is None and i.value is None
            total += (self.number(i.name) if offset else coords.get(i, ZERO)) * step
        return total

    def index_type(self, access: Access, part: str, depth: int) -> DType:
        return self._index_types[buffer_name(access.tensor, part, depth)]

    def coordinates(self, access: Access, depth: int) -> Value:
        if access.axes[depth].level.kind == INDEXED:
            return self.values(access)
        return self.buffer(
            buffer_name(access.tensor, "crd", depth), self.index_type(access, "crd", depth)
        )

    def values(self, access: Access | Beside) -> Value:
        return self.buffer(buffer_name(access.tensor, "values"), access.dtype)

    def children(self, access: Access, depth: int, parent: Span, present: Value = TRUE) -> Span:
        axis, positions = access.axes[depth], None
        if axis.level.kind.has_positions:
            name = buffer_name(access.tensor, "pos", depth)
            positions = self.buffer(name, self.index_type(access, "pos", depth))
        return axis.level.kind.children(positions, parent, self.size(axis.size), present)

    def descendants(self, access: Access, depth: int, span: Span, stop: int | None = None) -> Span:
        """What lies below a span of a level's parents, just above `stop` or the dense levels."""
        for below in range(depth, stop or access.sparse_depth):
            span = Span(
                *(self.code.let("edge", edge) for edge in self.children(access, below, span))
            )
        return span
