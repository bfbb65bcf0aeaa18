"""A growing list of records, each some words of key and then the number of its slot.

It is the workspace for sides that are too long for an array: its size follows the entries.
"""

from __future__ import annotations

from functools import cache, reduce

from rarefy.compiler.lower.routines.memory import claim, resize
from rarefy.loops.builder import Builder, routine
from rarefy.loops.statements import Function
from rarefy.loops.types import BYTES, I32, I64, U64, WORDS
from rarefy.loops.values import ZERO, Value, cast, const, greatest, index, least, select

# The state. BUCKETS is how much of the table is in use: it shrinks again with each batch.
RECORDS, VALUES, TABLE, COUNT, CAPACITY, BUCKETS, RECORD_BYTES, VALUE_BYTES, STATE_WORDS = range(9)


@routine(I64, frame=WORDS, state=WORDS)
def grow(code: Builder, frame: Value, state: Value) -> None:
    """Double the capacity. Gives 0 on failure."""
    capacity = code.let(
        "capacity", greatest(state[CAPACITY] * 2, select(state[VALUE_BYTES] < 256, 64, 1))
    )
    # The records take twice the room, because the sort merges from one half into the other.
    widths = {RECORDS: state[RECORD_BYTES] * 2, VALUES: state[VALUE_BYTES], TABLE: index(16)}
    growth = (capacity - state[CAPACITY]) * reduce(Value.__add__, widths.values())
    with code.when(~claim(code, frame, growth)):
        code.ret(ZERO)
    for field, width in widths.items():
        address = code.call(resize(), frame, state[field], capacity * width)
        with code.when(address.eq(0)):
            code.ret(ZERO)
        code.store(state, field, address)
    code.store(state, CAPACITY, capacity)
    code.ret(capacity)


def append(code: Builder, state: Value, key: list[Value]) -> Value:
    """Add a record, for which there must be room. Gives its slot."""
    slot = code.let("slot", state[COUNT])
    record = code.let("record", cast(state[RECORDS], WORDS) + slot * (len(key) + 1))
    for at, word in enumerate([*key, slot]):
        code.store(record, at, word)
    code.store(state, COUNT, slot + 1)
    return slot


def _bucket(key: list[Value], mask: Value) -> Value:
    mixed: Value = const(U64, 0)
    for word in key:
        mixed = (mixed ^ cast(word, U64)) * 0x9E3779B97F4A7C15
        mixed = mixed ^ mixed >> 32
    return index(mixed * 0x9E3779B97F4A7C15 >> 24) & mask


@cache
def find(words: int) -> Function:
    """Gives the key's slot, adding a record if it is new. There must be room for one."""
    code = Builder()
    state = code.parameter("state", WORDS)
    key: list[Value] = [code.parameter("key", I64) for _ in range(words)]
    table, records = (
        code.let(n, cast(state[f], WORDS)) for n, f in (("table", TABLE), ("records", RECORDS))
    )
    with code.when(state[COUNT] * 2 >= state[BUCKETS]):
        code.store(state, BUCKETS, least(greatest(state[BUCKETS] * 4, 64), state[CAPACITY] * 2))
        code.call("memset", cast(table, BYTES), const(I32, 0), state[BUCKETS] * 8, returns=BYTES)
        mask = code.let("mask", state[BUCKETS] - 1)
        with code.loop("old", 0, state[COUNT]) as old:
            at = code.variable(
                "at", _bucket([records[old * (words + 1) + n] for n in range(words)], mask)
            )
            with code.repeat(table[at].ne(0)):
                code.set(at, at + 1 & mask)
            code.store(table, at, old + 1)
    mask = code.let("mask", state[BUCKETS] - 1)
    at = code.variable("at", _bucket(key, mask))
    with code.repeat(table[at].ne(0)):
        slot = code.let("slot", table[at] - 1)
        same = [records[slot * (words + 1) + n].eq(word) for n, word in enumerate(key)]
        with code.when(reduce(Value.__and__, same)):
            code.ret(slot)
        code.set(at, at + 1 & mask)
    slot = append(code, state, key)
    code.store(table, at, slot + 1)
    code.ret(slot)
    return code.function(f"rarefy_find_{words}", I64)
