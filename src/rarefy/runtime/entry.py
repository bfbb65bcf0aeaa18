"""The call from Python: a generated built-in that takes buffers and runs one phase.

`call(header, *buffers)` gives the phase's status. It costs a tenth of what ctypes would.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines.memory import header, release
from rarefy.loops.builder import Builder, routine
from rarefy.loops.types import BYTES, I32, I64, WORDS
from rarefy.loops.values import ZERO, Value, cast, const
from rarefy.runtime import jit

_ON_THE_STACK = 256  # buffers; a thread's stack may be small
_METH_FASTCALL = 0x80
_PY_BUFFER_WORDS = 10


@routine(I64, module=BYTES, arguments=WORDS, count=I64)
def _entry(code: Builder, module: Value, arguments: Value, count: Value) -> None:
    local = code.array("local", I64, slots.HEADER + _ON_THE_STACK, zeroed=False)
    frame, large = code.variable("frame", local), code.let("large", count > _ON_THE_STACK)
    with code.when(large, rare=True):
        code.set(frame, cast(code.call("calloc", count + slots.HEADER, 8, returns=BYTES), WORDS))
        with code.when(cast(frame, I64).eq(0)):
            code.ret(code.call("PyErr_NoMemory", returns=I64))

    def finish(result: Value) -> None:
        with code.when(large, rare=True):
            release(code, frame)
        code.ret(result)

    view = code.array("view", I64, _PY_BUFFER_WORDS, zeroed=False)
    code.store(frame, slots.STATUS, slots.RUNNING)
    code.store(frame, slots.NEXT_CHUNK, 0)
    with code.loop("n", 0, count) as n:
        with code.when(
            code.call("PyObject_GetBuffer", arguments[n], view, const(I32, 0), returns=I32).ne(0)
        ):
            finish(ZERO)
        code.store(frame, n + slots.HEADER, view[0])
        code.call("PyBuffer_Release", view)  # the caller's references keep the memory in place
    brief, lengthy = code.branches(header(frame)[slots.RUNNER].eq(0))
    with brief:
        code.call(cast(header(frame)[slots.FUNCTION], BYTES), frame)
    with lengthy:
        thread = code.call("PyEval_SaveThread", returns=BYTES)
        code.call(cast(header(frame)[slots.RUNNER], BYTES), frame)
        code.call("PyEval_RestoreThread", thread)
    finish(code.call("PyLong_FromLongLong", frame[slots.STATUS], returns=I64))


ENTRY = jit.Routines(_entry)


class _Method(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def native_call() -> Callable[..., int]:
    method = _Method(b"call", *ENTRY.addresses(), _METH_FASTCALL, None)
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    create = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    # The built-in keeps its definition alive by having it as `self`.
    call: Callable[..., int] = create(ctypes.addressof(method), method, None)
    return call
