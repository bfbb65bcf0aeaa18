"""Sorts a list of records by their keys, keeping equal ones in order."""

from __future__ import annotations

from functools import cache

from rarefy.compiler.lower.routines.records import COUNT, RECORDS, TABLE
from rarefy.loops.builder import Builder
from rarefy.loops.statements import Function
from rarefy.loops.types import BYTES, I32, I64, U64, WORDS
from rarefy.loops.values import (
    FALSE,
    Value,
    cast,
    const,
    greatest,
    index,
    intrinsic,
    least,
    select,
)

_RUN = 8  # records that are sorted by insertion
_SPREAD_FROM = 64  # records


@cache
def sort(words: int) -> Function:
    """Gives the address of the sorted records.

    One counting pass spreads them by their leading bits, into buckets of a few records each if
    the keys are even. A merge sort of each bucket then bounds the time when they are not.
    """
    code, width = Builder(), words + 1
    state = code.parameter("state", WORDS)
    count, records = (
        code.let("count", state[COUNT]),
        code.let("records", cast(state[RECORDS], WORDS)),
    )
    spare = code.let("spare", records + count * width)
    with code.when(count < _SPREAD_FROM):
        code.call(_merge_sort(words), records, spare, count)
        code.ret(records)
    low, high = (code.variable(name, records[0]) for name in ("low", "high"))
    with code.loop("at", 1, count) as at:
        code.set(low, least(low, records[at * width]))
        code.set(high, greatest(high, records[at * width]))
    shift = code.let("shift", greatest(_bit_length(high - low) - _bit_length(count >> 1), 0))
    buckets = code.let("buckets", ((high - low) >> shift) + 1)
    # The hash table is idle now, and has two words for each record.
    edges = code.let("edges", cast(state[TABLE], WORDS))
    code.call("memset", cast(edges, BYTES), const(I32, 0), (buckets + 1) * 8, returns=BYTES)
    with code.loop("at", 0, count) as at:
        above = code.let("above", ((records[at * width] - low) >> shift) + 1)
        code.store(edges, above, edges[above] + 1)
    with code.loop("bucket", 1, buckets) as bucket:
        code.store(edges, bucket, edges[bucket] + edges[bucket - 1])
    with code.loop("at", 0, count) as at:
        bucket = code.let("bucket", (records[at * width] - low) >> shift)
        place = code.let("place", edges[bucket])
        code.store(edges, bucket, place + 1)
        for n in range(width):
            code.store(spare, place * width + n, records[at * width + n])
    start = code.variable("start", 0)
    with code.loop("bucket", 0, buckets) as bucket:
        with code.when(edges[bucket] - start > 1):
            code.call(_merge_sort(words), spare + start * width, records, edges[bucket] - start)
        code.set(start, edges[bucket])
    code.ret(spare)
    return code.function(f"rarefy_sort_{words}", WORDS)


def _bit_length(number: Value) -> Value:
    return 64 - index(intrinsic("clz", cast(number | 1, U64)))


@cache
def _merge_sort(words: int) -> Function:
    code, width = Builder(), words + 1
    records, room = code.parameter("records", WORDS), code.parameter("room", WORDS)
    count = code.parameter("count", I64)
    source, spare = code.variable("source", records), code.variable("spare", room)

    def read(at: Value) -> list[Value]:
        return [code.let("word", source[at * width + n]) for n in range(width)]

    def write(to: Value, at: Value, record: list[Value]) -> None:
        for n, word in enumerate(record):
            code.store(to, at * width + n, word)

    def before(a: list[Value], b: list[Value]) -> Value:
        less: Value = FALSE
        for x, y in reversed(list(zip(a[:words], b, strict=False))):
            less = (x < y) | x.eq(y) & less
        return less

    with code.loop("taken", 1, count) as taken:
        record, at = read(taken), code.variable("at", taken)
        with code.repeat((at & _RUN - 1).ne(0)) as placed:
            previous = read(at - 1)
            with code.when(~before(record, previous)):
                code.leave(placed)
            write(source, at, previous)
            code.set(at, at - 1)
        write(source, at, record)
    run = code.variable("run", _RUN)
    with code.repeat(run < count):
        out = code.variable("out", 0)
        with code.repeat(out < count):
            middle, end = (
                code.let("middle", least(out + run, count)),
                code.let("end", least(out + run * 2, count)),
            )
            left, right = code.variable("left", out), code.variable("right", middle)
            with code.repeat((left < middle) & (right < end)):
                a, b = read(left), read(right)
                swap = code.let("swap", before(b, a))
                write(spare, out, [select(swap, y, x) for x, y in zip(a, b, strict=True)])
                code.set(left, left + index(~swap))
                code.set(right, right + index(swap))
                code.set(out, out + 1)
            shift = code.let("shift", select(left < middle, left, right) - out)
            with code.loop("at", out, end) as rest:
                write(spare, rest, read(rest + shift))
            code.set(out, end)
        merged = code.let("merged", spare)
        code.set(spare, source)
        code.set(source, merged)
        code.set(run, run * 2)
    with code.when(cast(source, I64).ne(cast(records, I64))), code.loop("at", 0, count) as copied:
        write(records, copied, read(copied))
    return code.function(f"rarefy_merge_sort_{words}")
