"""What a thread of a grid can do that one of a CPU cannot. Each is a call that a back end knows.

A `mask` names lanes of the thread's warp. All of them must make the same call.
"""

from __future__ import annotations

from functools import partial

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.operators import ADD, Operator
from rarefy.compiler.lower.arithmetic import apply
from rarefy.compiler.schedule.grid.tree import WARP
from rarefy.loops import numbers
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import Number, by_parts, choose
from rarefy.loops.types import BOOL, F64, I64, U32, U64
from rarefy.loops.values import Value, bitcast, cast, const, from_lanes, index, lanes_of

EVERY_LANE: Value = const(U32, 2**WARP - 1)


def thread(code: Builder) -> Value:
    """This thread's number in the whole grid."""
    return code.call("rarefy_thread", returns=I64)


def peers(lane: Value, bits: int) -> Value:
    """The mask of the lanes whose numbers differ from this one's only in these bits."""
    if bits == WARP - 1:
        return EVERY_LANE
    pattern = sum(1 << other for other in range(WARP) if not other & ~bits)
    return const(U32, pattern) << cast(lane & ~bits, U32)


def shuffle(code: Builder, mask: Value, value: Value, lane: Value) -> Value:
    """What that lane has for `value`."""
    type_ = value.type
    if type_.lanes > 1:
        each = (shuffle(code, mask, lanes_of(value, n, 1), lane) for n in range(type_.lanes))
        return from_lanes(each)
    word = U64 if type_.bits == 64 else U32
    bits = code.let("bits", (bitcast if type_.kind == "float" else cast)(value, word))
    got: Value = const(word, 0)
    for shift in range(0, word.bits, 32):
        half = cast(bits >> shift, U32)
        got |= (
            cast(code.call("rarefy_shuffle", mask, half, cast(lane, U32), returns=U32), word)
            << shift
        )
    return (bitcast if type_.kind == "float" else cast)(got, type_)


def vote(code: Builder, mask: Value, condition: Value) -> Value:
    """True if the condition holds in any of the lanes."""
    if condition.type.lanes > 1:
        each = (lanes_of(condition, n, 1) for n in range(condition.type.lanes))
        return code.let("found", from_lanes([vote(code, mask, one) for one in each]))
    return cast(code.call("rarefy_ballot", mask, cast(condition, U32), returns=U32) & mask, BOOL)


def alike(code: Builder, value: Value) -> Value:
    """The mask of the warp's lanes that have the same value as this one."""
    return code.call("rarefy_match", EVERY_LANE, cast(value, U32), returns=U32)


def across(
    code: Builder, op: Operator, dtype: DType, total: Number, lane: Value, bits: int
) -> Number:
    """Combines the totals of the lanes that differ in these bits. All get the very same result."""
    mask = code.let("peers", peers(lane, bits))
    for bit in (1 << n for n in range(WARP.bit_length()) if bits >> n & 1):
        ours = numbers.named(code, "total", total)
        theirs = by_parts(partial(shuffle, code, mask, lane=lane ^ bit), ours)
        if op is not ADD:  # the larger of two zeros, say, depends on their order
            first = (lane & bit).eq(0)
            ours, theirs = choose(first, ours, theirs), choose(first, theirs, ours)
        total = apply(op, dtype, ours, theirs)
    return numbers.named(code, "total", total)


def atomic_add(code: Builder, pointer: Value, term: Value) -> Value:
    """For a word of 64 bits. Gives what it held."""
    if term.type.kind == "float":
        return code.call("rarefy_add_real", pointer, cast(term, F64), returns=F64)
    return code.call("rarefy_add_whole", pointer, index(term), returns=I64)


def atomic_combine(code: Builder, op: Operator, dtype: DType, slot: Value, term: Value) -> None:
    """`slot` points to 64 bits: a float64 if `dtype` is floating, and otherwise an integer."""
    real = term.type.kind == "float"
    if op is ADD:
        atomic_add(code, slot, term)
        return
    word = cast(slot, I64.pointer())
    seen = code.variable("seen", word[0])
    with code.repeat() as done:
        before = code.let("before", seen)
        old = bitcast(before, F64) if real else before
        (new,) = numbers.parts(apply(op, dtype, cast(old, term.type), term))
        after = code.let("after", bitcast(cast(new, F64), I64) if real else index(new))
        code.set(seen, code.call("rarefy_swap", word, before, after, returns=I64))
        with code.when(seen.eq(before)):
            code.leave(done)
