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
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rarefy.base.dtypes import INT64, DType
from rarefy.base.errors import RarefyError
from rarefy.loops import numbers
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import Number
from rarefy.loops.types import BOOL, BYTES, I64, WORDS
from rarefy.loops.values import ZERO, Value, cast, const
from rarefy.mlir.ir import Frame, Operation
from rarefy.mlir.native.items import Buffer, NotCompilableError, word
from rarefy.runtime import jit

_CELL = 16  # bytes for one value, enough for any scalar
_LOOP = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p, ctypes.py_object)


@dataclass(slots=True)
class Call:
    frame: Frame
    objects: list[Any] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)


Read: TypeAlias = Callable[[Call], Any]
Handler: TypeAlias = Callable[..., Any]  # of the call and the values sent; gives those wanted
Sent: TypeAlias = Value | tuple[Number, DType]  # an index, or a scalar with its type


class _Request(NamedTuple):
    operation: Operation
    handle: Handler
    sent: Sequence[DType | None]
    wanted: Sequence[DType]


class _Layout(NamedTuple):
    """What the code assumes of an array."""

    dtype: DType
    writable: bool
    contiguous: bool  # in its last dimension


class Compiled(NamedTuple):
    native: jit.Native
    function: Callable[..., None]
    inputs: Sequence[Callable[[Call], bytes | None]]
    requests: Sequence[_Request]
    cells: int

    def run(self, frame: Frame) -> list[Any] | None:
        """The results, or None if an array is laid out otherwise than the code assumes."""
        call, given = Call(frame), []
        for pack in self.inputs:
            if (packed := pack(call)) is None:
                return None
            given.append(packed)
        mail = array("q", bytes(_CELL * self.cells))

        def host() -> None:
            _answer(self.requests[mail[0]], call, mail)

        self.function(b"".join(given), mail.buffer_info()[0], host)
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


class Boundary:
    """Writes the loop's side of the boundary, and gathers Python's."""

    def __init__(self, code: Builder, frame: Frame) -> None:
        self._code, self._sample = code, Call(frame)  # the first call, which shows the layouts
        self._given = code.parameter("given", BYTES)
        self._mail = code.parameter("mail", BYTES)
        self._host = code.parameter("host", BYTES)
        self.start = code.at_start()
        self._inputs: list[Callable[[Call], bytes | None]] = []
        self._requests: list[_Request] = []
        self._bytes, self._cells = 0, 1

    def compiled(self) -> Compiled:
        native = jit.load(self._code.function("rarefy_driver_loop"))
        return Compiled(native, _LOOP(native.address), self._inputs, self._requests, self._cells)

    def keep(self, read: Read) -> int:
        """Put an object in the list of each call, and give its place there."""

        def pack(call: Call) -> bytes:
            call.objects.append(read(call))
            return b""

        pack(self._sample)
        self._inputs.append(pack)
        return len(self._sample.objects) - 1

    def scalar(self, read: Read, dtype: DType) -> Number:
        at = self._input(
            lambda call: np.asarray(read(call), dtype).tobytes().ljust(_CELL, b"\0"), _CELL
        )
        with self.start:
            return _read(self._code, at, dtype)

    def words(self, read: Callable[[Call], Sequence[int] | None], count: int) -> list[Value]:
        def pack(call: Call) -> bytes | None:
            found = read(call)
            return None if found is None else array("q", found).tobytes()

        at = cast(self._input(pack, 8 * count), WORDS)
        with self.start:
            return [self._code.let("given", word(at[n])) for n in range(count)]

    def array(self, read: Read) -> Buffer:
        origin = self.keep(read)
        sample = self._sample.objects[origin]
        layout, rank, size = _layout(sample), sample.ndim, sample.itemsize
        if layout is None:
            raise NotCompilableError

        def describe(call: Call) -> list[int] | None:
            found = call.objects[origin]
            if _layout(found) != layout:
                return None
            return [found.ctypes.data, *found.shape, *[step // size for step in found.strides]]

        address, *rest = self.words(describe, 1 + 2 * rank)
        strides = [*rest[rank:-1], word(1)] if layout.contiguous else rest[rank:]
        pointer = cast(address, numbers.memory_type(layout.dtype).pointer())
        writable = const(BOOL, layout.writable)
        return Buffer(word(origin), pointer, writable, (*rest[:rank],), (*strides,), layout.dtype)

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
        nothing = code.call("PyObject_CallNoArgs", self._host, returns=BYTES)
        with code.when(cast(nothing, I64).eq(0), rare=True):
            code.ret()
        code.call("Py_DecRef", nothing)
        return [_read(code, self._mail + _CELL * n, dtype) for n, dtype in enumerate(wanted, 1)]

    def _input(self, pack: Callable[[Call], bytes | None], size: int) -> Value:
        self._inputs.append(pack)
        self._bytes += size
        return self._given + (self._bytes - size)


def _layout(found: Any) -> _Layout | None:
    size, strides, flags = found.itemsize, found.strides, found.flags
    if not flags.aligned or (not flags.forc and any(step % size for step in strides)):
        return None
    return _Layout(found.dtype, flags.writeable, strides[-1:] == (size,))


def _typed(pointer: Value, dtype: DType) -> Value:
    return cast(pointer, numbers.memory_type(dtype).pointer())


def _read(code: Builder, pointer: Value, dtype: DType) -> Number:
    return numbers.named(code, "given", numbers.read(_typed(pointer, dtype), dtype, ZERO))
