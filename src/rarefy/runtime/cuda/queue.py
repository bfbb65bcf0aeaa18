"""Arrays in a card's memory, and the stream on which a call works with them."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np

from rarefy.base.dtypes import INT64, Array, DType
from rarefy.base.errors import NoMemoryError
from rarefy.compiler.lower.grid import routines, warp
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import memory_type
from rarefy.loops.types import I64, WORDS
from rarefy.runtime.cuda import driver

_LARGEST = 1 << 48  # bytes, which no card has and no allocator need be asked for


class DeviceArray:
    """A flat array. `owner` keeps its memory alive, and `library` is the queue's class."""

    __slots__ = "__weakref__", "address", "card", "dtype", "learned", "length", "library", "owner"

    def __init__(self, queue: Queue, address: int, length: int, dtype: DType, owner: Any) -> None:
        self.card, self.library = queue.card, type(queue)
        self.address, self.length, self.dtype, self.owner = address, length, dtype, owner
        self.learned: dict[Any, Any] = {}  # of an index buffer, which never changes

    def __len__(self) -> int:
        return self.length

    @property
    def nbytes(self) -> int:
        return self.length * self.dtype.itemsize

    def to_host(self) -> Array:
        """Waits for all that the card has been asked to do."""
        with Queue(self.card) as queue:
            self.card.wait(None)
            return queue.read(self)

    # The compiler reads a scalar operand, where a fill value or a shortcut depends on it.

    def __getitem__(self, at: Any) -> Any:
        return self.to_host()[at]

    def reshape(self, *shape: Any) -> Array:
        return self.to_host().reshape(*shape)

    def tobytes(self) -> bytes:
        return self.to_host().tobytes()


class Memory:
    """What rarefy allocated itself. It is `lent` once another library has its address."""

    def __init__(self, card: driver.Card, size: int) -> None:
        self.address, self._lent = card.allocate(size), [False]
        free = weakref.finalize(self, _free, card, self.address, self._lent)
        free.atexit = False

    def lend(self) -> None:
        self._lent[0] = True


def _free(card: driver.Card, address: int, lent: list[bool]) -> None:
    card.free(address, lent[0])


class Queue:
    """Works on the default stream. Subclasses take another library's stream and allocator."""

    stream = 0

    def __init__(self, card: driver.Card) -> None:
        self.card = card

    def __enter__(self) -> Self:
        self._entered = self.card.enter()
        return self

    def __exit__(self, *_: object) -> None:
        if self._entered:
            self.card.leave()

    def allocate(self, length: int, dtype: DType) -> tuple[int, Any]:
        """The address, a multiple of 16, and its owner."""
        memory = Memory(self.card, max(length * dtype.itemsize, 1))
        return memory.address, memory

    def take(self, source: Any) -> Any:
        """The operand over one of the library's arrays."""
        raise NotImplementedError

    def result(self, array: DeviceArray, shape: tuple[int, ...]) -> Any:
        """The library's array in C order, for one that this queue has just made."""
        raise NotImplementedError

    def view(self, array: DeviceArray, shape: tuple[int, ...], order: tuple[int, ...]) -> Any:
        """The library's array over any memory, or None if there is no library."""

    def changed(self, owner: Any) -> None:
        """Tells the library that a kernel has written to its array."""

    def empty(self, length: int, dtype: DType) -> DeviceArray:
        try:
            if length * dtype.itemsize >= _LARGEST:
                raise MemoryError
            address, owner = self.allocate(length, dtype)
        except MemoryError:
            size = length * dtype.itemsize
            raise NoMemoryError(f"{self.card.name} has no room for {size:,} more bytes") from None
        return DeviceArray(self, address, length, dtype, owner)

    def full(self, length: int, value: Any) -> DeviceArray:
        """`value` is a NumPy scalar."""
        array, words = self.empty(length, value.dtype), words_of(value)
        if any(words):
            self.run(routines.fill, length, array, *words, dtype=value.dtype)
        elif length:
            self.card.clear(array.address, array.nbytes, self.stream)
        return array

    def copy(self, source: DeviceArray, dtype: DType | None = None) -> DeviceArray:
        array = self.empty(source.length, dtype or source.dtype)
        self.assign(array, source)
        return array

    def assign(self, to: DeviceArray, source: DeviceArray) -> None:
        if to.dtype != source.dtype:
            self.run(routines.convert, to.length, to, source, new=to.dtype, old=source.dtype)
        elif to.length and to.address != source.address:
            self.card.copy(to.address, source.address, to.nbytes, self.stream)

    def upload(self, source: Array) -> DeviceArray:
        array = self.empty(len(source), source.dtype)
        if len(source):
            self.card.upload(array.address, source, self.stream)
        return array

    def read(self, array: DeviceArray, start: int = 0) -> Array:
        """The elements from `start` on, once the stream has got this far."""
        elements = np.empty(array.length - start, array.dtype)
        if len(elements):
            self.card.download(elements, array.address + start * array.dtype.itemsize, self.stream)
        return elements

    def run(
        self, routine: Callable[..., None], threads: int, *args: DeviceArray | int, **known: Any
    ) -> None:
        """One of `routines`, with a thread for each number below `threads`."""
        if threads:
            types = tuple([arg.dtype if isinstance(arg, DeviceArray) else None for arg in args])
            words = [arg.address if isinstance(arg, DeviceArray) else arg for arg in args]
            kernel = _loaded(self.card, routine, types, *known.items())
            self.card.launch(kernel, threads, [threads, *words], self.stream)


def words_of(scalar: Any) -> list[int]:
    """A NumPy scalar, or an array of one element, as the two words in which a kernel takes it."""
    words: list[int] = np.frombuffer(scalar.tobytes().ljust(16, b"\0"), np.int64).tolist()
    return words


@cache
def _loaded(
    card: driver.Card, routine: Any, types: tuple[DType | None, ...], *known: tuple[str, Any]
) -> Any:
    code = Builder()
    threads = code.parameter("threads", I64)
    spelled = (
        I64 if dtype is None else WORDS if dtype == INT64 else memory_type(dtype).pointer()
        for dtype in types
    )
    parameters = [code.parameter("argument", type_) for type_ in spelled]
    with code.when((thread := warp.thread(code)) < threads):
        routine(code, thread, *parameters, **dict(known))
    return card.load(code.function(routine.__name__))
