"""The check for plain numbers as machine code, which takes 64 characters a round."""

from __future__ import annotations

import ctypes
from functools import cache, reduce
from typing import Any

from rarefy.io.entries import Body, Field
from rarefy.io.grammar import CLASSES, strays
from rarefy.loops.builder import Builder
from rarefy.loops.statements import Function
from rarefy.loops.types import BYTES, I64, U8, U64
from rarefy.loops.values import Value, const, index, packed, ramp, select
from rarefy.runtime import jit


def is_plain(data: bytes, body: Body) -> bool:
    """The verdict of `screen.is_plain`, reached without the GIL."""
    return bool(_compiled(len(body.bounds), body.field)(data, len(data)))


@cache
def _compiled(rank: int, field: Field) -> Any:
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64)
    code = jit.load(_screen(rank, field))
    call: Any = signature(code.address)
    call.code = code  # which keeps it mapped
    return call


def _screen(rank: int, field: Field) -> Function:
    code = Builder()
    text, size = code.parameter("text", BYTES), code.parameter("size", I64)
    before_loop = code.at_start()

    def carried(out: Value, first: int = 0) -> Value:
        """What `out` was in the round before."""
        with before_loop:
            carry = code.variable("carry", const(U64, first))
        previous = code.let("previous", carry)
        code.set(carry, out)
        return previous

    def step(cursors: Value, first: int = 0) -> Value:
        cursors = code.let("cursors", cursors)
        return code.let("moved", cursors << 1 | carried(cursors >> 63, first))

    def skip(cursors: Value, run: Value) -> Value:
        total = code.let("total", (cursors & run) + run)
        carry = carried(select(total < run, const(U64, 1), 0))
        return code.let("moved", (total + carry | cursors) & ~run)

    # The last round reads a copy that is filled up with empty lines, so no load passes the end.
    whole, tail = code.let("whole", size & -64), code.array("tail", U8, 64, zeroed=False)
    code.store(tail, ramp(index(0), 1, 64), ord("\n"))
    with code.loop("n", whole, size) as n:
        code.store(tail, n - whole, text[n])

    with code.loop("start", 0, size, 64) as start:
        word = code.let("word", select(start < whole, text + start, tail)[ramp(index(0), 1, 64)])
        flags = [word - ord("0") < 10, *(reduce(Value.__or__, map(word.eq, c)) for c in CLASSES)]
        digit, blank, newline, *_ = classes = [code.let("places", packed(f)) for f in flags]
        stray = strays(step(newline, first=1), classes, rank, field, step, skip)
        # `skip` carries into the next word and no further, so a run may not fill one.
        with code.when(stray.ne(0) | (~digit).eq(0) | (~blank).eq(0), rare=True):
            code.ret(index(0))
    code.ret(index(1))
    return code.function(f"rarefy_screen_{rank}_{field.name.replace('-', '_')}", I64)
