"""Joins the chunks of an assembled result, in one pass.

A result is a few streams: positions, coordinates and values. A thread appends a chunk to
private buffers that are small enough to stay in its cache, and publishes their lengths on a
shared board. Once all earlier chunks have done so, it knows where its own belong, and copies
them there. It has a ring of such buffers, so that it can go on while an earlier chunk is late.
A sole chunk's coordinates and values need no copy: its buffers become the result's.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines.memory import claim, fail, header, left, release, resize
from rarefy.loops.builder import Builder, atomic_load, routine
from rarefy.loops.types import BYTES, F64, I32, I64, WORDS
from rarefy.loops.values import ZERO, Operand, Value, cast, greatest, index, least, select

# The board: a lock, the number of threads that are copying, a record for each stream of the
# result, and then for each chunk a flag and its streams' lengths.
_LOCK, _COPYING, _RESULTS = range(3)
ADDRESS, CAPACITY, LENGTH, EXPECTED, RESULT_WORDS = range(5)  # CAPACITY and EXPECTED are bytes

# A thread's staging: these words, then a record for each stream.
_RING = 32  # sets of buffers. All but the first get memory only when a chunk has to wait in them
_RING_SHARE = 16  # all rings take about one such part of the memory that is left, at most
# _HELD is the bytes of all sets. From _WAITING on stands each set's chunk.
STREAMS, BOARD, _SCANNED, _OLDEST, _SET, _HELD, _WAITING = range(7)
_RECORDS = _WAITING + _RING
# For a stream of positions, COUNTS is 1 + the stream that they point into.
WIDTH, COUNTS, _OFFSET, _BUFFERS = range(4)
_RECORD_WORDS = _BUFFERS + 2 * _RING


def staging_words(streams: int) -> int:
    return _RECORDS + streams * _RECORD_WORDS


def board_words(streams: int) -> int:
    """Enough for each chunk, the first included."""
    return _RESULTS + streams * RESULT_WORDS + 1 + streams


def result_at(stream: int) -> int:
    return _RESULTS + stream * RESULT_WORDS


def record(staging: Value, stream: Operand) -> Value:
    return staging + (index(stream) * _RECORD_WORDS + _RECORDS)


def private_buffer(staging: Value, stream: Operand, which: Value | None = None) -> Value:
    """The address and the capacity, in elements, of the buffer that is being filled."""
    return record(staging, stream) + ((staging[_SET] if which is None else which) * 2 + _BUFFERS)


def lengths(board: Value, streams: Operand, chunk: Value) -> Value:
    """The chunk's lengths. Its flag is the word before them."""
    count = index(streams)
    return board + (count * RESULT_WORDS + chunk * (count + 1) + (_RESULTS + 1))


def _is_sole(frame: Value, stream_record: Value) -> Value:
    return header(frame)[slots.CHUNKS].eq(1) & stream_record[COUNTS].eq(0)


@routine(I64, frame=WORDS, staging=WORDS, stream=I64, needed=I64)
def reserve(code: Builder, frame: Value, staging: Value, stream: Value, needed: Value) -> None:
    """Make room for `needed` elements. Gives the capacity, or -1."""
    buffer = code.let("buffer", private_buffer(staging, stream))
    width = code.let("width", greatest(record(staging, stream)[WIDTH], 1))
    result = code.let("result", cast(staging[BOARD], WORDS) + (stream * RESULT_WORDS + _RESULTS))
    sole = code.let("sole", _is_sole(frame, record(staging, stream)))
    with code.when(sole & buffer[0].eq(0)):
        code.store(buffer, 0, result[ADDRESS])
        # The caller's block, sized for the last result, is used as far as the budget allows.
        code.store(buffer, 1, least(result[CAPACITY], left(frame) / 2) / width)
        claim(code, frame, buffer[1] * width)
        code.store(result, ADDRESS, 0)
    with code.when(buffer[1] < needed):
        room = code.let("room", left(frame) / width)
        with code.when(needed - buffer[1] > room):
            fail(code, frame, slots.NO_MEMORY)
            code.ret(index(-1))
        # Double, but leave most of what memory remains to the other streams and threads.
        wanted = greatest(needed * 2, greatest(select(sole, result[EXPECTED], 0), 16384) / width)
        capacity = code.let("capacity", greatest(least(wanted, buffer[1] + room / 4), needed))
        with code.when(~claim(code, frame, (capacity - buffer[1]) * width)):
            code.ret(index(-1))
        address = code.call(resize(), frame, buffer[0], capacity * width)
        with code.when(address.eq(0)):
            code.ret(index(-1))
        code.store(staging, _HELD, staging[_HELD] + (capacity - buffer[1]) * width)
        code.store(buffer, 0, address)
        code.store(buffer, 1, capacity)
    code.ret(buffer[1])


@contextmanager
def waiting(code: Builder, condition: Value) -> Iterator[None]:
    spins = code.variable("spins", 0)
    with code.repeat(condition):
        yield
        code.set(spins, spins + 1)
        with code.when(spins > 2000):
            code.call("sched_yield", returns=I32)


@routine(I64, frame=WORDS, board=WORDS, staging=WORDS, chunk=I64, which=I64, patient=I64)
def _deliver(
    code: Builder,
    frame: Value,
    board: Value,
    staging: Value,
    chunk: Value,
    which: Value,
    patient: Value,
) -> None:
    """Copy a chunk into the result. Gives 0 if an earlier one is late and we are not `patient`."""
    streams = code.let("streams", staging[STREAMS])
    with code.repeat(staging[_SCANNED] < chunk):
        earlier = code.let("earlier", lengths(board, streams, staging[_SCANNED]))
        with waiting(code, atomic_load(earlier + -1).eq(0)):
            with code.when(patient.eq(0) | atomic_load(frame + slots.STATUS).ne(slots.RUNNING)):
                code.ret(ZERO)
        with code.loop("stream", 0, streams) as stream:
            code.store(
                record(staging, stream), _OFFSET, record(staging, stream)[_OFFSET] + earlier[stream]
            )
        code.store(staging, _SCANNED, staging[_SCANNED] + 1)
    own = code.let("own", lengths(board, streams, chunk))
    held = code.variable("held", code.atomic("exchange", board + _LOCK, 1))
    with waiting(code, held.ne(0)):
        code.set(held, code.atomic("exchange", board + _LOCK, 1))
    _grow(code, frame, board, staging, chunk, own, which)
    code.atomic("add", board + _COPYING, 1)
    code.atomic("exchange", board + _LOCK, 0)
    with code.when(atomic_load(frame + slots.STATUS).eq(slots.RUNNING)):
        with code.loop("stream", 0, streams) as stream:
            _copy(
                code, frame, board, staging, stream, own, private_buffer(staging, stream, which)[0]
            )
    code.atomic("add", board + _COPYING, -1)
    code.ret(index(1))


def _grow(
    code: Builder,
    frame: Value,
    board: Value,
    staging: Value,
    chunk: Value,
    own: Value,
    which: Value,
) -> None:
    chunks = header(frame)[slots.CHUNKS]
    with code.block("grown") as grown, code.loop("stream", 0, staging[STREAMS]) as stream:
        ours = code.let("ours", record(staging, stream))
        result = code.let("result", board + (stream * RESULT_WORDS + _RESULTS))
        length = code.let("length", ours[_OFFSET] + own[stream] + index(ours[COUNTS] > 0))
        needed = code.let("needed", length * ours[WIDTH])
        code.store(result, LENGTH, greatest(result[LENGTH], length))
        sole, copied = code.branches(_is_sole(frame, ours))
        with sole:
            buffer = code.let("buffer", private_buffer(staging, stream, which))
            code.store(result, ADDRESS, buffer[0])
            code.store(result, CAPACITY, buffer[1] * ours[WIDTH])
            code.store(buffer, 0, 0)
        with copied, code.when(~claim(code, frame, own[stream] * ours[WIDTH])):
            code.leave(grown)
        with code.when((needed > result[CAPACITY]) | result[ADDRESS].eq(0)):
            # Guess the whole from the chunks so far. Pages that stay untouched cost nothing.
            projected = cast(needed, F64) * cast(chunks, F64) / cast(chunk + 1, F64) * 1.25
            limit = code.let("limit", cast(needed + left(frame), F64))
            guess = cast(select(projected < limit, projected, limit), I64)
            guess = select(
                result[EXPECTED] >= needed, result[EXPECTED], least(guess, needed * 64 + (1 << 26))
            )
            size = code.let("size", select((chunk + 1).eq(chunks), needed, greatest(guess, needed)))
            with waiting(code, atomic_load(board + _COPYING).ne(0)):
                pass
            address = code.call(resize(), frame, result[ADDRESS], size)
            with code.when(address.ne(0)):
                code.store(result, ADDRESS, address)
                code.store(result, CAPACITY, size)


def _copy(
    code: Builder,
    frame: Value,
    board: Value,
    staging: Value,
    stream: Value,
    own: Value,
    source: Value,
) -> None:
    ours = code.let("ours", record(staging, stream))
    result = code.let("result", board[stream * RESULT_WORDS + (_RESULTS + ADDRESS)])
    count, offset, width = (
        code.let(n, v)
        for n, v in (("count", own[stream]), ("offset", ours[_OFFSET]), ("width", ours[WIDTH]))
    )
    plain, positions = code.branches(ours[COUNTS].eq(0))
    with plain, code.when((count > 0) & source.ne(0)):
        code.call(
            "memcpy",
            cast(result + offset * width, BYTES),
            cast(source, BYTES),
            count * width,
            returns=BYTES,
        )
    with positions:
        base = code.let("base", record(staging, ours[COUNTS] - 1)[_OFFSET])
        with code.when(width.eq(4) & (base + own[ours[COUNTS] - 1] >= 2**31)):
            fail(code, frame, slots.TOO_MANY_ENTRIES)
        for type_ in (I32, I64):
            with code.when(width.eq(type_.size)):
                to, ends = (
                    code.let(n, cast(a, type_.pointer()))
                    for n, a in (("to", result), ("ends", source))
                )
                with code.when(offset.eq(0)):
                    code.store(to, 0, 0)
                with code.loop("at", 0, count) as at:
                    code.store(to, offset + at + 1, index(ends[at]) + base)


@routine(frame=WORDS, board=WORDS, staging=WORDS, chunk=I64)
def post(code: Builder, frame: Value, board: Value, staging: Value, chunk: Value) -> None:
    """Hand over a finished chunk. A chunk of -1 delivers what is left and frees the buffers."""
    with code.when(chunk >= 0):
        code.atomic("exchange", lengths(board, staging[STREAMS], chunk) + -1, 1)
        code.store(staging, staging[_SET] + _WAITING, chunk)
        code.store(staging, _SET, (staging[_SET] + 1) % _RING)
    with code.repeat(staging[_OLDEST].ne(staging[_SET])) as late:
        oldest = code.let("oldest", staging[_OLDEST])
        # Running ahead must not take the memory that the result itself will need.
        short = staging[_HELD] * header(frame)[slots.THREADS] * _RING_SHARE > left(frame)
        patient = index((chunk < 0) | short | ((staging[_SET] + 1) % _RING).eq(oldest))
        arguments = frame, board, staging, staging[oldest + _WAITING], oldest, patient
        with code.when(code.call(_deliver(), *arguments).eq(0) & patient.eq(0)):
            code.leave(late)
        code.store(staging, _OLDEST, (oldest + 1) % _RING)
    with code.when(staging[_OLDEST].eq(staging[_SET])):  # the first set is the one in the cache
        code.store(staging, _OLDEST, 0)
        code.store(staging, _SET, 0)
    with code.when(chunk < 0), code.loop("stream", 0, staging[STREAMS]) as stream:
        with code.loop("which", 0, _RING) as which:
            release(code, private_buffer(staging, stream, which)[0])
