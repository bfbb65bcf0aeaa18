"""The worker threads, and the runner that shares a phase with them while the GIL is released.

Workers spin briefly after a job and then sleep on a lock. A phase never depends on them: the
caller takes chunks too, and runs them all if another Python thread has the pool.

PyTorch's own threads spin for milliseconds after each of its operators, on the cores that the
workers need. So `borrow` lets a phase run on those threads instead.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rarefy.base import limits
from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines.memory import header
from rarefy.compiler.lower.routines.streams import waiting
from rarefy.loops.builder import Builder, atomic_load, routine
from rarefy.loops.types import BYTES, I32, I64, WORDS, Type
from rarefy.loops.values import Symbol, Value, cast, const, least
from rarefy.runtime import host, jit, linker
from rarefy.runtime.system import OS
from rarefy.runtime.system.interface import ACTION_WORDS

_EPOCH, _JOB, _WANTED = range(3)  # what workers watch, on a cache line of its own
_ACTIVE, _BUSY, _STARTED, _MAIN_THREAD, _HANDLER, _OLD_HANDLER = range(8, 14)
_INTERRUPTED_FRAME, _HANDLING = range(14, 16)
_PARALLEL, _TEAM_SIZE, _MEMBER, _SEATS, _HAS_BORROWED = range(16, 21)  # of a borrowed team
_WORKERS = 24  # for each, its lock and whether it is asleep
_SPINS = 300_000  # about 100 microseconds
_SOFT_PAUSE = 1  # OpenMP's omp_pause_soft: the threads end, and the settings stay
_THREAD = Type("uint", 8 * ctypes.sizeof(ctypes.c_ulong))  # how Python identifies one

_state = (ctypes.c_int64 * (_WORKERS + 2 * limits.THREADS))()
_POOL = Symbol(WORDS, "rarefy_pool")
linker.define(_POOL.name, ctypes.addressof(_state))
# Workers outlive the interpreter's teardown, so their memory must too.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_state))


def _work(code: Builder, frame: Value) -> None:
    code.call(cast(header(frame)[slots.FUNCTION], BYTES), frame)


@routine(number=I64)
def _worker(code: Builder, number: Value) -> None:
    own, seen = code.let("own", _POOL + (number * 2 + _WORKERS)), code.variable("seen", 0)
    with code.repeat():
        spins = code.variable("spins", 0)
        with code.repeat(atomic_load(_POOL + _EPOCH).eq(seen)):
            code.set(spins, spins + 1)
            with code.when(spins > _SPINS):
                code.atomic("exchange", own + 1, 1)
                # If a job came in between, whoever clears the flag first decides on the wake-up.
                asleep = code.variable("asleep", 1)
                with code.when(atomic_load(_POOL + _EPOCH).ne(seen)):
                    code.set(asleep, code.atomic("exchange", own + 1, 0) ^ 1)
                with code.when(asleep.ne(0)):
                    code.call("PyThread_acquire_lock", own[0], const(I32, 1), returns=I32)
        code.set(seen, atomic_load(_POOL + _EPOCH))
        with code.when(number < atomic_load(_POOL + _WANTED)):
            code.atomic("add", _POOL + _ACTIVE, 1)
            job = code.let("job", atomic_load(_POOL + _JOB))
            with code.when(job.ne(0)):
                _work(code, cast(job, WORDS))
            code.atomic("add", _POOL + _ACTIVE, -1)


@routine(number=I32, details=BYTES, context=BYTES)
def _on_interrupt(code: Builder, number: Value, details: Value, context: Value) -> None:
    """Passes the signal on to Python's handler, and stops the main thread's kernel.

    In that order, because this may run on any thread: a kernel that stopped before Python knew
    of the signal would be started again. A handler that takes one argument ignores the others.
    """
    code.call(cast(_POOL[_OLD_HANDLER], BYTES), number, details, context)
    code.atomic("add", _POOL + _HANDLING, 1)
    frame = code.let("frame", atomic_load(_POOL + _INTERRUPTED_FRAME))
    with code.when(frame.ne(0)):
        code.atomic("exchange", cast(frame, WORDS) + slots.STATUS, slots.INTERRUPTED)
    code.atomic("add", _POOL + _HANDLING, -1)


@contextmanager
def _interruptible(code: Builder, frame: Value) -> Iterator[None]:
    """Within this, Ctrl-C stops the phase. Only the handler is changed, not its flags or mask."""
    action = code.array("action", I64, ACTION_WORDS, zeroed=False)
    hooked = code.variable("hooked", 0)
    with code.when(header(frame)[slots.INTERRUPTIBLE].ne(0)):
        with code.when(_is_main(code)):
            OS.get_interrupt_action(code, action)
            code.set(hooked, action[0])
    with code.when(hooked > 1):  # 0 and 1 are SIG_DFL and SIG_IGN
        # Ours is still in place in a child that another thread forked during a phase.
        with code.when(hooked.ne(_POOL[_HANDLER])):
            code.store(_POOL, _OLD_HANDLER, hooked)
        code.atomic("exchange", _POOL + _INTERRUPTED_FRAME, cast(frame, I64))
        code.store(action, 0, _POOL[_HANDLER])
        OS.set_interrupt_action(code, action)
    yield
    with code.when(hooked > 1):
        code.store(action, 0, hooked)
        OS.set_interrupt_action(code, action)
        code.atomic("exchange", _POOL + _INTERRUPTED_FRAME, 0)
        with waiting(code, atomic_load(_POOL + _HANDLING).ne(0)):
            pass


@routine(frame=WORDS)
def _run(code: Builder, frame: Value) -> None:
    with _interruptible(code, frame):
        threads, borrows = header(frame)[slots.THREADS], code.variable("borrows", 0)
        with code.when((threads > 1) & _POOL[_PARALLEL].ne(0)), code.when(_is_main(code)):
            size = cast(code.call(cast(_POOL[_TEAM_SIZE], BYTES), returns=I32), I64)
            code.set(borrows, cast(size >= threads, I64))
        with code.when(borrows.ne(0)):
            code.store(_POOL, _SEATS, threads)
            code.store(_POOL, _HAS_BORROWED, 1)
            # Always the whole team, since a smaller one would make the others exit.
            whole = const(I32, 0)
            code.call(cast(_POOL[_PARALLEL], BYTES), _POOL[_MEMBER], frame, whole, whole)
        with code.when(borrows.eq(0)):
            _share(code, frame)


@routine(frame=WORDS)
def _member(code: Builder, frame: Value) -> None:
    with code.when(code.atomic("add", _POOL + _SEATS, -1) > 0):
        _work(code, frame)


def _is_main(code: Builder) -> Value:
    thread = code.call("PyThread_get_thread_ident", returns=_THREAD)
    return cast(thread, I64).eq(_POOL[_MAIN_THREAD])


def _share(code: Builder, frame: Value) -> None:
    helpers = code.variable("helpers", least(header(frame)[slots.THREADS] - 1, _POOL[_STARTED]))
    with code.when(helpers > 0), code.when(code.atomic("exchange", _POOL + _BUSY, 1).ne(0)):
        code.set(helpers, 0)
    with code.when(helpers > 0):
        code.atomic("exchange", _POOL + _WANTED, helpers)
        code.atomic("exchange", _POOL + _JOB, cast(frame, I64))
        code.atomic("add", _POOL + _EPOCH, 1)
        with code.loop("number", 0, helpers) as number:
            own = code.let("own", _POOL + (number * 2 + _WORKERS))
            with code.when(code.atomic("exchange", own + 1, 0).ne(0)):
                code.call("PyThread_release_lock", own[0])
    _work(code, frame)
    with code.when(helpers > 0):
        code.atomic("exchange", _POOL + _JOB, 0)
        with waiting(code, atomic_load(_POOL + _ACTIVE).ne(0)):
            pass
        code.atomic("exchange", _POOL + _BUSY, 0)


ROUTINES = jit.Routines(_run, _on_interrupt, _member, _worker)


def runner() -> int:
    """The address of the function that runs a phase on the pool."""
    address, _state[_HANDLER], _state[_MEMBER], _ = ROUTINES.addresses()
    _state[_MAIN_THREAD] = threading.main_thread().ident or 0
    return address


def start(threads: int) -> None:
    """Have workers for a job on this many threads, as far as the system allows."""
    if _state[_STARTED] + 1 >= threads:
        return
    word = ctypes.c_ssize_t
    with host.LOCK:
        while (number := _state[_STARTED]) + 1 < threads:
            lock = ctypes.PYFUNCTYPE(word)(("PyThread_allocate_lock", ctypes.pythonapi))()
            ctypes.PYFUNCTYPE(ctypes.c_int, word, word)(
                ("PyThread_acquire_lock", ctypes.pythonapi)
            )(lock, 0)
            _state[_WORKERS + 2 * number] = lock
            spawn = ctypes.PYFUNCTYPE(ctypes.c_long, word, word)(
                ("PyThread_start_new_thread", ctypes.pythonapi)
            )
            if spawn(ROUTINES.addresses()[-1], number) == -1:
                return
            _state[_STARTED] = number + 1


def borrow(library: ctypes.CDLL) -> None:
    """Run the main thread's phases on the OpenMP team of a loaded library, if it has one."""
    names = "GOMP_parallel", "omp_get_max_threads", "omp_pause_resource_all"
    if not all(hasattr(library, name) for name in names):
        return
    parallel, size, pause = (getattr(library, name) for name in names)
    _state[_TEAM_SIZE], _state[_PARALLEL] = (
        ctypes.cast(function, ctypes.c_void_p).value or 0 for function in (size, parallel)
    )

    def release() -> None:
        # A forked child would wait for ever for a team that a phase had started in its parent.
        if _state[_HAS_BORROWED] and threading.get_ident() == _state[_MAIN_THREAD]:
            pause(_SOFT_PAUSE)

    OS.at_fork(before=release)


def _forget_workers() -> None:
    """A forked child has none of its parent's threads."""
    handlers = _state[_HANDLER], _state[_OLD_HANDLER]
    ctypes.memset(_state, 0, ctypes.sizeof(_state))
    _state[_HANDLER], _state[_OLD_HANDLER] = handlers
    _state[_MAIN_THREAD] = threading.get_ident()


OS.at_fork(after_in_child=_forget_workers)
