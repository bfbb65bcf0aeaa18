"""Puts the distinct keys of a dense workspace in order, with no comparison sort."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rarefy.loops.builder import Builder
from rarefy.loops.statements import Function
from rarefy.loops.types import I32, I64, U64
from rarefy.loops.values import ZERO, Value, cast, const, index, intrinsic, ramp

PADDING = 64  # elements past the last key that may be read or written
_RANKED = 48  # up to this many keys, comparing all pairs in vectors beats the bitmap


def bitmap_words(side: Value) -> Value:
    return (side >> 6) + (side >> 12) + (side >> 18) + 3


@cache
def order_keys(vector_bytes: int) -> Function:
    code = Builder()
    keys, ordered = (code.parameter(name, I32.pointer()) for name in ("keys", "ordered"))
    count, side = code.parameter("count", I64), code.parameter("side", I64)
    leaves = code.parameter("leaves", U64.pointer())
    if vector_bytes:
        with code.when(count <= _RANKED):
            _by_rank(code, keys, ordered, count, 16)
            code.ret()
    # Three layers of bits, each marking the words of the one below that are not zero.
    middles = code.let("middles", leaves + ((side >> 6) + 1))
    tops = code.let("tops", middles + ((side >> 12) + 1))
    with code.loop("at", 0, count) as at:
        key = code.let("key", index(keys[at]))
        for layer, shift in ((leaves, 0), (middles, 6), (tops, 12)):
            word = key >> shift + 6
            code.store(layer, word, layer[word] | const(U64, 1) << cast(key >> shift & 63, U64))
    out = code.variable("out", 0)
    with code.loop("top", 0, (side >> 18) + 1) as top:
        with _each_bit(code, tops, top) as middle, _each_bit(code, middles, middle) as leaf:
            with _each_bit(code, leaves, leaf) as key:
                code.store(ordered, out, key)
                code.set(out, out + 1)
    return code.function(f"rarefy_order_keys_{vector_bytes}")


def _by_rank(code: Builder, keys: Value, ordered: Value, count: Value, lanes: int) -> None:
    """A key's place is the number of keys below it."""
    ranks = code.array("ranks", I32, _RANKED + lanes, zeroed=False)
    with code.loop("start", 0, count, lanes) as start:
        block = code.let("block", keys[ramp(start, 1, lanes)])
        below = code.variable("below", const(block.type, 0))
        with code.loop("at", 0, count) as at:
            code.set(below, below + cast(keys[at] < block, I32))
        code.store(ranks, ramp(start, 1, lanes), below)
    with code.loop("at", ZERO, count) as at:
        code.store(ordered, ranks[at], keys[at])


@contextmanager
def _each_bit(code: Builder, layer: Value, word: Value) -> Iterator[Value]:
    """Visit and clear the bits of one word."""
    bits = code.variable("bits", layer[word])
    code.store(layer, word, 0)
    with code.repeat(bits.ne(0)):
        yield code.let("bit", word * 64 + index(intrinsic("ctz", bits)))
        code.set(bits, bits & bits - 1)
