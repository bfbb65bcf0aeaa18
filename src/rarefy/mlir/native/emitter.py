"""Writes a block's operations in the loop IR, and finds the values that they read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rarefy.base.dtypes import INT64, DType
from rarefy.base.errors import InvalidError
from rarefy.loops import numbers
from rarefy.loops import values as v
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import Complex, Number
from rarefy.mlir import limits
from rarefy.mlir.insertions import finished, unfinished
from rarefy.mlir.ir import Block, Extent, Frame, Operation, Value
from rarefy.mlir.native.boundary import Boundary, Call, Handler, Sent
from rarefy.mlir.native.items import (
    Buffer,
    Item,
    NotCompilableError,
    Opaque,
    Positions,
    Sparse,
    word,
)
from rarefy.mlir.native.ownership import Ownership
from rarefy.mlir.storage import check_subscripts
from rarefy.mlir.types import Scalar, Shaped, Traversal, is_a, scalar

_ROUNDS = 1 << 20  # between two visits to Python, which lets in Ctrl-C and other threads


@dataclass(slots=True)
class Counting:
    """A loop that counts by one. A subscript that is its counter is checked once, before it."""

    counter: v.Value
    first: v.Value
    stop: v.Value
    before: AbstractContextManager[object]
    # The sides that the counter must stay below, each with the operation that needs it.
    sides: dict[v.Value, Operation] = field(default_factory=dict)


class Emitter:
    def __init__(self, operation: Operation, frame: Frame) -> None:
        self.code = Builder()
        self.boundary = Boundary(self.code, frame)
        self.ownership = Ownership()
        self.operation = operation  # the one being written, which is blamed for a failure
        self.callees: list[Block] = []  # the functions being written out in place of their calls
        self.counters: Sequence[v.Value] = ()  # of the linalg operation being written
        self.counting: Counting | None = None  # the loop, if each of its rounds comes here
        self.at_end: list[Callable[[], None]] = []  # what to write before returning
        self.shared: dict[object, Any] = {}  # made once, by the first operation that needs it
        self.tensors: dict[Value, Sparse] = {}  # the sparse ones from outside
        self._items: dict[Value, Item] = {}
        self._fuel = self.code.variable("fuel", _ROUNDS)
        self._loops = self._operations = self._depth = 0
        self._interprets = False  # in every round of the loop being written

    # Values

    def __getitem__(self, value: Value) -> Item:
        self.ownership.check(item := self._found(value))
        return item

    def number(self, value: Value) -> Number:
        item = self[value]
        assert isinstance(item, v.Value | Complex)
        return item

    def real(self, value: Value) -> v.Value:
        item = self[value]
        assert isinstance(item, v.Value)
        return item

    def buffer(self, value: Value) -> Buffer:
        if not isinstance(item := self[value], Buffer):
            raise NotCompilableError
        return item

    def shape(self, value: Value) -> tuple[v.Value, ...]:
        if not isinstance(item := self._found(value), Buffer | Sparse):
            raise NotCompilableError
        return item.shape

    def extents(self, extents: Iterable[Extent]) -> list[v.Value]:
        found = []
        for extent in extents:
            total = word(extent.constant)
            for size, step in extent.terms:
                value, axis = size.value, size.axis
                total += word(self.real(value) if axis is None else self.shape(value)[axis]) * step
            found.append(self.code.let("index", total))
        return found

    def take(self, value: Value) -> Item:
        """A value that is inserted into or carried on, after which a tensor's name is dead."""
        item = self[value]
        if not is_a(value.type, "tensor"):
            return item
        if not self._depth and not self.ownership.owns(item):
            # The loop gets its own tensor, so that the one outside stays as it is.
            if isinstance(item, Sparse):
                origin = self.boundary.keep(lambda call: call.frame[value])
                return replace(item, origin=word(origin))
            return self.boundary.array(
                lambda call: np.array(finished(call.frame[value]), order="C")
            )
        self.ownership.spend(item)
        return item

    def derived(self, source: Item, read: Callable[[Any], Any]) -> Callable[[Call], Any]:
        """What Python reads of a tensor before the loop starts, which must not change in it."""
        origin = v.known(source.origin) if isinstance(source, Buffer | Sparse) else None
        if origin is None:
            raise NotCompilableError
        return lambda call: read(finished(call.objects[origin]))

    def _found(self, value: Value) -> Item:
        if value not in self._items:
            self._items[value] = self._captured(value)
        return self._items[value]

    def _captured(self, value: Value) -> Item:
        """A value from outside the loop."""
        found, boundary = value.type, self.boundary
        if isinstance(found, Scalar):
            if (constant := value.meaning.uniform) is not None:
                return numbers.constant(found.dtype, constant)
            return boundary.scalar(lambda call: call.frame[value], found.dtype)
        if isinstance(found, Traversal):
            start, stop = boundary.words(lambda call: call.frame[value][1:], 2)
            tensor = self._sparse(lambda call: call.frame[value].tensor, found.encoding.rank)
            return Positions(tensor, start, stop)
        if not isinstance(found, Shaped) or found.container == "vector" or not found.ranked:
            return Opaque(word(boundary.keep(lambda call: finished(call.frame[value]))))
        if found.encoding:
            self.tensors[value] = self._sparse(lambda call: call.frame[value], found.rank)
            return self.tensors[value]
        if found.container == "memref":
            return boundary.array(lambda call: call.frame[value])
        return boundary.array(lambda call: np.asarray(finished(call.frame[value])))

    def _sparse(self, read: Callable[[Call], Any], rank: int) -> Sparse:
        shape = self.boundary.words(lambda call: unfinished(read(call)).shape, rank)
        return Sparse(word(self.boundary.keep(read)), tuple(shape))

    # Operations

    def run(self, block: Block, arguments: Iterable[Item] = ()) -> None:
        self._items.update(zip(block.arguments, arguments, strict=True))
        outer = self.operation
        for operation in block.operations:
            if operation.unused:
                continue
            self._operations += 1
            if self._operations > limits.COMPILED_OPERATIONS:
                raise NotCompilableError
            self.operation = operation
            emit = operation.meaning.emit or Emitter.interpreted
            self._items.update(zip(operation.results, emit(self), strict=True))
        self.operation = outer

    def outcome(self, block: Block, arguments: Iterable[Item] = ()) -> list[Item]:
        self.run(block, arguments)
        return list(map(self.take, block.yielded))

    def interpreted(self) -> list[Number]:
        """Have Python run the current operation."""
        operation, step = self.operation, self.operation.step
        if not step or not all(isinstance(found.type, Scalar) for found in operation.results):
            raise NotCompilableError
        self._interprets = True
        reads = list(dict.fromkeys(operation.reads))

        def handle(call: Call, *given: Any) -> list[Any]:
            frame = dict(zip(reads, resolved(call, reads, given), strict=True))
            step(frame)
            return [frame[result] for result in operation.results]

        sent = [self.sent(value, self[value]) for value in reads]
        tensors = [item for item in map(self._found, reads) if isinstance(item, Sparse)]
        if any(v.known(tensor.origin) is None for tensor in tensors):
            raise NotCompilableError  # its latest entries have not reached Python
        return self.request(handle, sent, [scalar(r.type).dtype for r in operation.results])

    def sent(self, value: Value, item: Item) -> Sent:
        if isinstance(item, v.Value | Complex):
            return item, scalar(value.type).dtype
        if isinstance(item, Positions):
            raise NotCompilableError
        return item.origin

    def request(
        self, handle: Handler, sent: Sequence[Sent] = (), wanted: Sequence[DType] = ()
    ) -> list[Number]:
        return self.boundary.request(self.operation, handle, sent, wanted)

    def ask(self, handle: Handler, *sent: Sent) -> v.Value:
        """A request whose answer is one integer."""
        (answer,) = self.request(lambda *given: [handle(*given)], sent, [INT64])
        assert isinstance(answer, v.Value)
        return answer

    def check(self, condition: v.Value, fail: Callable[..., object], *sent: v.Value) -> None:
        """Unless `condition` holds, `fail` is called with the integers sent, and must raise."""
        with self.code.when(~condition, rare=True):
            self.request(lambda _, *given: fail(*given), sent)
            self.code.ret()

    def require(self, condition: v.Value, message: str) -> None:
        def fail() -> None:
            raise InvalidError(message)

        self.check(condition, fail)

    # Loops and branches

    @contextmanager
    def round(self, counting: Counting | None = None) -> Iterator[None]:
        """The body of a loop."""
        loops, outer = self._loops + 1, (self._interprets, self.counting)
        self._loops, self._interprets, self.counting = loops, False, counting
        start = self.code.at_start()
        self._depth += 1
        with self.ownership.apart():
            yield
        self._depth -= 1
        if self._interprets and self._loops == loops:
            raise NotCompilableError  # an innermost loop that prints would gain nothing
        if counting and counting.sides:  # it is as long as an array at most, so it pays ahead
            with counting.before, self.code.when(counting.first < counting.stop):
                self._check_counter(counting)
                self._spend(v.index(counting.stop - counting.first))
        else:
            with start:
                self._spend(v.index(1))
        self._interprets, self.counting = outer

    def _check_counter(self, loop: Counting) -> None:
        outer, negative = self.operation, loop.first < 0
        with self.code.when(negative | (loop.stop > v.least(*loop.sides)), rare=True):
            for side, operation in loop.sides.items():
                self.operation = operation
                self.check(~negative & (loop.stop <= side), _fail_outside, loop.first, side)
            self.code.ret()
        self.operation = outer

    def _spend(self, rounds: v.Value) -> None:
        self.code.set(self._fuel, self._fuel - rounds)
        with self.code.when(self._fuel < 0, rare=True):
            self.request(lambda _: None)
            self.code.set(self._fuel, _ROUNDS)

    @contextmanager
    def sometimes(self) -> Iterator[None]:
        """A branch. What it interprets may well be rare, and what it reads may never be read."""
        outer, self.counting = (self._interprets, self.counting), None
        yield
        self._interprets, self.counting = outer


def _fail_outside(first: int, side: int) -> None:
    check_subscripts((first if first < 0 else max(first, side),), (side,))


def resolved(call: Call, values: Sequence[Value], given: Sequence[Any]) -> list[Any]:
    """The objects for what `Emitter.sent` sent."""
    return [
        found if isinstance(value.type, Scalar) else call.objects[found]
        for value, found in zip(values, given, strict=True)
    ]
