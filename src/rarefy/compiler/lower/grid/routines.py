"""The kernels around a step's own: filling, scanning, sorting, and building levels from a list.

Each is the code of thread `n`, and takes its buffers and numbers as parameters. Keyword arguments
are known when it is compiled. Those that work by warps are started with whole warps.
"""

from __future__ import annotations

import numpy as np

from rarefy.base.dtypes import INT64, DType
from rarefy.compiler.algebra.operators import ADD, OPERATORS, Operator
from rarefy.compiler.algebra.support import identity
from rarefy.compiler.lower.arithmetic import apply, compensated
from rarefy.compiler.lower.grid import warp
from rarefy.compiler.lower.routines.search import bisect
from rarefy.compiler.schedule.grid.tree import WARP
from rarefy.loops import numbers
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import Number, by_parts
from rarefy.loops.types import F64, I64, U32
from rarefy.loops.values import ZERO, Value, cast, const, index, intrinsic, least, load, select

TILE = 1024  # elements that one warp takes
RADIX = 256
ROWS = 64  # that one thread measures


def fill(code: Builder, n: Value, to: Value, low: Value, high: Value, *, dtype: DType) -> None:
    """`low` and `high` are the words of the value."""
    words = code.array("words", I64, 2, zeroed=False)
    code.store(words, 0, low)
    code.store(words, 1, high)
    numbers.write(code, to, dtype, n, numbers.read(cast(words, to.type), dtype, ZERO))


def convert(code: Builder, n: Value, to: Value, source: Value, *, new: DType, old: DType) -> None:
    numbers.write(code, to, new, n, numbers.convert(numbers.read(source, old, n), new))


def gather(code: Builder, n: Value, to: Value, source: Value, order: Value) -> None:
    code.store(to, n, source[order[n]])


def count_up(code: Builder, n: Value, to: Value) -> None:
    code.store(to, n, n)


def differ(code: Builder, n: Value, flag: Value, first: Value, second: Value) -> None:
    with code.when(index(first[n]).ne(index(second[n]))):
        code.store(flag, 0, 1)


def _tile(code: Builder, n: Value, count: Value) -> tuple[Value, Value, Value, Value]:
    """The warp's number, the thread's lane, and the range of elements that the warp takes."""
    tile, lane = code.let("tile", n / WARP), code.let("lane", n & WARP - 1)
    return tile, lane, tile * TILE, code.let("stop", least((tile + 1) * TILE, count))


def combine_parts(
    code: Builder,
    n: Value,
    to: Value,
    parts: Value,
    count: Value,
    size: Value,
    *,
    op: Operator,
    dtype: DType,
) -> None:
    """Of `count` arrays of `size` elements, each TILE become one. A warp takes one element."""
    at, lane = code.let("at", n / WARP), code.let("lane", n & WARP - 1)
    start, element = code.let("start", at / size * TILE), code.let("element", at % size)
    total = _variable(code, numbers.constant(dtype, identity(op, dtype).value))
    with code.loop("part", start + lane, least(start + TILE, count), WARP) as part:
        term = numbers.read(parts, dtype, part * size + element)
        numbers.assign(code, total, apply(op, dtype, total, term))
    whole = warp.across(code, op, dtype, total, lane, WARP - 1)
    with code.when(lane.eq(0)):
        numbers.write(code, to, dtype, at, whole)


def _variable(code: Builder, initial: Number) -> Number:
    return by_parts(lambda part: code.variable("total", part), initial)


def scan_tiles(code: Builder, n: Value, counts: Value, totals: Value, count: Value) -> None:
    """Each count becomes the sum of those before it in its tile."""
    tile, lane, start, stop = _tile(code, n, count)
    before = code.variable("before", 0)
    with code.loop("first", start, stop, WARP) as first:
        at = code.let("at", first + lane)
        own = upto = code.let("own", index(load(counts, at, at < stop)))
        for distance in (1, 2, 4, 8, 16):
            lower = warp.shuffle(code, warp.EVERY_LANE, upto, lane - distance & WARP - 1)
            upto = code.let("upto", upto + select(lane >= distance, lower, 0))
        with code.when(at < stop):
            code.store(counts, at, before + upto - own)
        code.set(before, before + warp.shuffle(code, warp.EVERY_LANE, upto, index(WARP - 1)))
    with code.when(lane.eq(0)):
        code.store(totals, tile, before)


def add_earlier_tiles(code: Builder, n: Value, counts: Value, totals: Value) -> None:
    code.store(counts, n, counts[n] + totals[n / TILE])


def count_digits(
    code: Builder, n: Value, tallies: Value, keys: Value, shift: Value, tiles: Value
) -> None:
    digit = index(keys[n]) >> shift & RADIX - 1
    warp.atomic_add(code, tallies + (digit * tiles + n / TILE), index(1))


def place_digits(
    code: Builder,
    n: Value,
    sorted_keys: Value,
    sorted_order: Value,
    tallies: Value,
    keys: Value,
    order: Value,
    shift: Value,
    tiles: Value,
    count: Value,
) -> None:
    """One pass of a stable radix sort. `tallies` says where each tile's keys of each digit go."""
    tile, lane, start, stop = _tile(code, n, count)
    with code.loop("first", start, stop, WARP) as first:
        at = code.let("at", first + lane)
        key = code.let("key", index(load(keys, at, at < stop)))
        digit = code.let("digit", select(at < stop, key >> shift & RADIX - 1, RADIX))
        same, base = warp.alike(code, digit), code.variable("base", 0)
        earlier = same & (const(U32, 1) << cast(lane, U32)) - 1
        rank = code.let("rank", index(intrinsic("popcount", earlier)))
        with code.when(rank.eq(0) & (at < stop)):
            tally = tallies + (digit * tiles + tile)
            code.set(base, warp.atomic_add(code, tally, intrinsic("popcount", same)))
        to = code.let(
            "to", warp.shuffle(code, warp.EVERY_LANE, base, intrinsic("ctz", same)) + rank
        )
        with code.when(at < stop):
            code.store(sorted_keys, to, key)
            code.store(sorted_order, to, order[at])


def step_down(code: Builder, n: Value, places: Value, keys: Value, size: Value) -> None:
    """From positions in one level to those in the dense level below it."""
    code.store(places, n, places[n] * size + keys[n])


def mark_changes(code: Builder, n: Value, marks: Value, *columns: Value) -> None:
    """1 where a column differs from the entry before."""
    changed, before = n.eq(0), n - index(n > 0)
    for column in columns:
        changed |= column[n].ne(column[before])
    code.store(marks, n, changed)


def mark_long(code: Builder, n: Value, marks: Value, edges: Value, length: Value) -> None:
    code.store(marks, n, index(edges[n + 1]) - index(edges[n]) > length)


def take_marked(code: Builder, n: Value, to: Value, ranks: Value, source: Value) -> None:
    """`ranks` are scanned marks."""
    with code.when(ranks[n] < ranks[n + 1]):
        code.store(to, ranks[n], source[n])


def list_marked(code: Builder, n: Value, to: Value, ranks: Value) -> None:
    with code.when(ranks[n] < ranks[n + 1]):
        code.store(to, ranks[n], n)


def find_starts(
    code: Builder, n: Value, positions: Value, ranks: Value, parents: Value, count: Value
) -> None:
    """Where segment `n` starts, given the parent of each listed entry."""
    code.store(positions, n, ranks[bisect(parents, ZERO, count, n)])


def renumber(code: Builder, n: Value, places: Value, ranks: Value) -> None:
    code.store(places, n, ranks[n + 1] - 1)


def pair_up(code: Builder, n: Value, pairs: Value, positions: Value) -> None:
    """The positions of a loose level, which has two for each segment."""
    code.store(pairs, n, positions[n + 1 >> 1])


def find_parent(code: Builder, n: Value, parents: Value, positions: Value, edges: Value) -> None:
    code.store(parents, n, bisect(positions, ZERO, edges, n + 1) - 1)


def combine_runs(
    code: Builder,
    n: Value,
    to: Value,
    places: Value,
    terms: Value,
    order: Value,
    count: Value,
    *,
    op: Operator | None,
    dtype: DType,
    drifts: bool,
) -> None:
    """The first of the listed entries that have one place combines them all, in their order."""
    place = code.let("place", places[n])
    with code.when(n.eq(0) | places[n - index(n > 0)].ne(place)):
        total = _variable(code, numbers.read(terms, dtype, index(order[n])))
        if op is not None:
            at, lost = code.variable("at", n + 1), _variable(code, numbers.constant(dtype, 0))
            with code.repeat((at < count) & load(places, at, at < count).eq(place)):
                term = numbers.read(terms, dtype, index(order[at]))
                if drifts:
                    new, error = compensated(code, term, total, lost)
                    numbers.assign(code, lost, error)
                numbers.assign(code, total, new if drifts else apply(op, dtype, total, term))
                code.set(at, at + 1)
        numbers.write(code, to, dtype, index(place), total)


def measure_rows(
    code: Builder, n: Value, longest: Value, squares: Value, edges: Value, rows: Value
) -> None:
    most, total = code.variable("most", 0), code.variable("total", const(F64, 0))
    with code.loop("row", n * ROWS, least((n + 1) * ROWS, rows)) as row:
        length = code.let("length", index(edges[row + 1]) - index(edges[row]))
        code.set(most, select(length > most, length, most))
        code.set(total, total + cast(length, F64) * cast(length, F64))
    _raise_to(code, longest, most)
    warp.atomic_combine(code, ADD, np.dtype(float), squares, total)


def find_largest(code: Builder, n: Value, largest: Value, source: Value) -> None:
    _raise_to(code, largest, index(source[n]))


def _raise_to(code: Builder, largest: Value, number: Value) -> None:
    with code.when(number > index(largest[0])):
        term = cast(number, numbers.register_type(INT64))
        warp.atomic_combine(code, OPERATORS["maximum"], INT64, largest, term)


def check_positions(
    code: Builder, n: Value, fault: Value, positions: Value, last: Value, count: Value
) -> None:
    own, before = index(positions[n]), index(positions[n - index(n > 0)])
    with code.when((own < before) | (n.eq(0) & own.ne(0)) | (n.eq(last) & own.ne(count))):
        code.store(fault, 0, 1)


def check_coordinates(
    code: Builder, n: Value, fault: Value, positions: Value, edges: Value, *levels: Value
) -> None:
    """`levels` are the coordinates and the size of a compressed level, then of its singletons."""
    start = code.let("start", bisect(positions, ZERO, edges, n))
    later = (start < edges) & index(load(positions, start, start < edges)).eq(n)
    outside, tied = n.ne(n), n.eq(n)
    for coordinates, size in zip(levels[::2], levels[1::2], strict=True):
        own, before = index(coordinates[n]), index(coordinates[n - index(n > 0)])
        outside |= (own < 0) | (own >= size)
        later, tied = later | tied & (own > before), tied & own.eq(before)
    for at, found in enumerate((outside, ~later)):
        with code.when(found):
            code.store(fault, at, 1)
