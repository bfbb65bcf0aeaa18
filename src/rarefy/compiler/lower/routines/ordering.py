"""Puts the distinct keys of a dense workspace in order, with no comparison sort."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, reduce

from rarefy.loops.builder import Builder
from rarefy.loops.statements import Function
from rarefy.loops.types import BYTES, I32, I64, U64
from rarefy.loops.values import (
    ZERO,
    Value,
    Var,
    any_lane,
    cast,
    const,
    index,
    intrinsic,
    least,
    packed,
    ramp,
    select,
)

PADDING = 64  # elements past the last key that may be read or written


_AT_ONCE = 6  # keys that a scan writes between two tests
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
        for lanes in (8, 16):
            with code.when(count <= lanes):
                _few_by_rank(code, keys, ordered, count, lanes)
                code.ret()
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


def _few_by_rank(code: Builder, keys: Value, ordered: Value, count: Value, lanes: int) -> None:
    """As `_by_rank`, but with no loop whose end could be mispredicted."""
    live = ramp(cast(ZERO, I32), 1, lanes) < cast(count, I32)
    block = code.let("block", select(live, keys[ramp(ZERO, 1, lanes)], 2**31 - 1))
    held, ranks = (code.array(name, I32, lanes, zeroed=False) for name in ("held", "ranks"))
    code.store(held, ramp(ZERO, 1, lanes), block)
    below = reduce(Value.__add__, (cast(held[n] < block, I32) for n in range(lanes)))
    code.store(ranks, ramp(ZERO, 1, lanes), below)
    for n in range(lanes):
        code.store(ordered, ranks[n], keys[n])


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


@cache
def scan_flags(grouped: bool) -> Function:
    """Lists and clears the flags that are set. If `grouped`, `groups` has a flag for each 64."""
    code = Builder()
    flags, groups = code.parameter("flags", BYTES), code.parameter("groups", BYTES)
    ordered, side = code.parameter("ordered", I32.pointer()), code.parameter("side", I64)

    def take(source: Value, start: Value) -> Var:
        at = ramp(start, 1, 64)
        bits = code.variable("bits", packed(source[at].ne(0)))
        code.store(source, at, 0)
        return bits

    out, count = code.variable("out", 0), code.let("count", (side + 63) >> 6)
    with code.loop("start", 0, count, 64) as start:
        marked = take(groups, start) if grouped else code.variable("bits", const(U64, 0))
        if not grouped:
            with code.loop("group", 0, least(count - start, 64)) as group:
                used = any_lane(flags[ramp((start + group) * 64, 1, 64)].ne(0))
                code.set(marked, marked | cast(used, U64) << cast(group, U64))
        with code.repeat(marked.ne(0)):
            first = code.let("first", (start + index(intrinsic("ctz", marked))) * 64)
            code.set(marked, marked & marked - 1)
            bits, at = take(flags, first), code.variable("at", out)
            code.set(out, out + index(intrinsic("popcount", bits)))
            # Writing too many is cheaper than mispredicting how many there are.
            with code.repeat() as done:
                for n in range(_AT_ONCE):
                    code.store(ordered, at + n, first + index(intrinsic("ctz", bits | 1 << 63)))
                    code.set(bits, bits & bits - 1)
                code.set(at, at + _AT_ONCE)
                with code.when(at >= out):
                    code.leave(done)
    code.ret(out)
    return code.function(f"rarefy_scan_{'groups' if grouped else 'flags'}", I64)


@contextmanager
def _each_bit(code: Builder, layer: Value, word: Value) -> Iterator[Value]:
    """Visit and clear the bits of one word."""
    bits = code.variable("bits", layer[word])
    code.store(layer, word, 0)
    with code.repeat(bits.ne(0)):
        yield code.let("bit", word * 64 + index(intrinsic("ctz", bits)))
        code.set(bits, bits & bits - 1)
