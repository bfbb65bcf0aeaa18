"""What passes between Python and a compiled loop.

The loop is the function `loop(given, mail, host)`. `given` holds its inputs, which are packed
before each call. To ask something of Python, it writes a request's number and values to `mail`
and calls the Python function `host`, which answers there. It holds the GIL throughout, so an
exception in `host`, Ctrl-C's too, stays pending while the loop returns, and is raised then.
"""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rarefy.base.dtypes import INT64, DType
from rarefy.base.errors import RarefyError
from rarefy.loops import numbers
from rarefy.loops.builder import Builder, routine
from rarefy.loops.numbers import Number
from rarefy.loops.types import BOOL, BYTES, I64, WORDS
from rarefy.loops.values import ZERO, Value, cast, const, index
from rarefy.mlir.ir import Frame, Operation
from rarefy.mlir.native.items import Buffer, NotCompilableError, word
from rarefy.runtime import jit

_CELL = 16  # bytes for one value, enough for any scalar
# From NumPy's C interface: the words that follow an array's object header, and its flags.
# Reading an array's address in Python would cost more than all the rest of a call.
_DATA, _SHAPE, _STRIDES = 0, 2, 3
_CONTIGUOUS, _ALIGNED, _WRITABLE = 0x1, 0x100, 0x400
_ASSUMED = _CONTIGUOUS | _ALIGNED | _WRITABLE
_LOOP = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.py_object)


@dataclass(slots=True)
class Call:
    frame: Frame
    objects: list[Any]
    results: list[Any]


Read: TypeAlias = Callable[[Call], Any]
Handler: TypeAlias = Callable[..., Any]  # of the call and the values sent; gives those wanted
Sent: TypeAlias = Value | tuple[Number, DType]  # an index, or a scalar with its type


class _Request(NamedTuple):
    operation: Operation
    handle: Handler
    sent: Sequence[DType | None]
    wanted: Sequence[DType]


Pack: TypeAlias = Callable[[Call, list[int]], bool | None]  # adds words; true if it cannot


class Compiled(NamedTuple):
    native: jit.Linked
    function: Callable[..., None]
    inputs: Sequence[Pack]
    requests: Sequence[_Request]
    blank: array[int]  # as long as the mail must be

    def run(self, frame: Frame) -> list[Any] | None:
        """The results, or None if an array is laid out otherwise than the code assumes."""
        call, words = Call(frame, [], []), list[int]()
        for pack in self.inputs:
            if pack(call, words):
                return None
        given, mail = array("q", words), self.blank[:]

        def host() -> None:
            _answer(self.requests[mail[0]], call, mail)

        self.function(given.buffer_info()[0], mail.buffer_info()[0], host)
        return call.results


def _answer(request: _Request, call: Call, mail: array[int]) -> None:
    values = [
        mail[2 * n] if dtype is None else np.frombuffer(mail, dtype, 1, _CELL * n)[0]
        for n, dtype in enumerate(request.sent, 1)
    ]
    try:
        answers = request.handle(call, *values)
    except RarefyError as error:
        raise request.operation.place.blame(error, request.operation.name) from None
    for n, dtype in enumerate(request.wanted):
        np.frombuffer(mail, dtype, 1, _CELL * (n + 1))[0] = answers[n]


@routine(I64, host=BYTES)
def _host_raises(code: Builder, host: Value) -> None:
    """Calls `host`. As a support function it saves the registers, so the loop need not."""
    nothing = code.call("PyObject_CallNoArgs", host, returns=BYTES)
    code.call("Py_DecRef", nothing)  # which passes over a null pointer
    code.ret(index(cast(nothing, I64).eq(0)))


class Boundary:
    """Writes the loop's side of the boundary, and gathers Python's."""

    def __init__(self, code: Builder, frame: Frame) -> None:
        self._code, self._sample = (
            code,
            Call(frame, [], []),
        )  # the first call, which shows the layouts
        self._given = code.parameter("given", WORDS)
        self._mail = code.parameter("mail", BYTES)
        self._host = code.parameter("host", BYTES)
        self.start = code.at_start()
        self._inputs: list[Pack] = []
        self._requests: list[_Request] = []
        self._words, self._cells = 0, 1

    def compiled(self) -> Compiled:
        native = jit.load(self._code.function("rarefy_driver_loop"))
        blank = array("q", bytes(_CELL * self._cells))
        return Compiled(native, _LOOP(native.address), self._inputs, self._requests, blank)

    def keep(self, read: Read) -> int:
        """Put an object in the list of each call, and give its place there."""
        self._input(lambda call, _: call.objects.append(read(call)), 0)
        self._sample.objects.append(read(self._sample))
        return len(self._sample.objects) - 1

    def scalar(self, read: Read, dtype: DType) -> Number:
        if dtype == INT64:
            return self.words(lambda call: (read(call),), 1)[0]

        def pack(call: Call, words: list[int]) -> None:
            words += array("q", np.asarray(read(call), dtype).tobytes().ljust(_CELL, b"\0"))

        at = self._input(pack, _CELL // 8)
        with self.start:
            return _read(self._code, at, dtype)

    def words(self, read: Callable[[Call], Sequence[int]], count: int) -> list[Value]:
        at = self._input(lambda call, words: words.extend(read(call)), count)
        with self.start:
            return [self._code.let("given", word(at[n])) for n in range(count)]

    def array(self, read: Read) -> Buffer:
        self._sample.objects.append(sample := read(self._sample))
        dtype, flags, let = sample.dtype, sample.flags.num & _ASSUMED, self._code.let
        if type(sample) is not np.ndarray or not flags & _ALIGNED or _splits_elements(sample):
            raise NotCompilableError

        def pack(call: Call, words: list[int]) -> bool:
            call.objects.append(found := read(call))
            words.append(id(found))
            if type(found) is not np.ndarray or found.flags.num & _ASSUMED != flags:
                return True
            return found.dtype != dtype or (not flags & _CONTIGUOUS and _splits_elements(found))

        fields = cast(self._input(pack, 1)[0] + object.__basicsize__, WORDS)
        with self.start:
            pointer = let("array", _typed(fields[_DATA], dtype))
            shape = [let("side", word(cast(fields[_SHAPE], WORDS)[n])) for n in range(sample.ndim)]
            steps = (cast(fields[_STRIDES], WORDS)[n] for n in range(sample.ndim))
            strides = [let("stride", word(step / dtype.itemsize)) for step in steps]
        if flags & _CONTIGUOUS and strides:
            strides[-1] = word(1)
        origin, writable = word(len(self._sample.objects) - 1), const(BOOL, flags & _WRITABLE)
        return Buffer(origin, pointer, writable, tuple(shape), tuple(strides), dtype)

    def request(
        self, operation: Operation, handle: Handler, sent: Sequence[Sent], wanted: Sequence[DType]
    ) -> list[Number]:
        code = self._code
        code.store(cast(self._mail, WORDS), 0, len(self._requests))
        for n, found in enumerate(sent, 1):
            number, dtype = (word(found), INT64) if isinstance(found, Value) else found
            numbers.write(code, _typed(self._mail + _CELL * n, dtype), dtype, ZERO, number)
        dtypes = [None if isinstance(found, Value) else found[1] for found in sent]
        self._requests.append(_Request(operation, handle, dtypes, wanted))
        self._cells = max(self._cells, 1 + len(sent), 1 + len(wanted))
        with code.when(code.call(_host_raises(), self._host).ne(0), rare=True):
            code.ret()
        return [_read(code, self._mail + _CELL * n, dtype) for n, dtype in enumerate(wanted, 1)]

    def _input(self, pack: Pack, count: int) -> Value:
        self._inputs.append(pack)
        self._words += count
        return self._given + (self._words - count)


def _splits_elements(found: Any) -> bool:
    return any(step % found.itemsize for step in found.strides)


def _typed(pointer: Value, dtype: DType) -> Value:
    return cast(pointer, numbers.memory_type(dtype).pointer())


def _read(code: Builder, pointer: Value, dtype: DType) -> Number:
    return numbers.named(code, "given", numbers.read(_typed(pointer, dtype), dtype, ZERO))
