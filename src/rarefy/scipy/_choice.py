"""Whether a kernel or SciPy's own method serves a call.

An operation is a function that takes the arguments of SciPy's method. It covers the regular cases,
and raises for all others before it has changed anything. SciPy's method then runs, so that odd
arguments get SciPy's result or SciPy's error.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from rarefy.base.errors import InvalidError
from rarefy.runtime import host

_LEAST_SIZE = 100_000  # of the operands' stored numbers, below which even an estimate would show
# In nanoseconds, as are the estimates that the operations give.
_CALL = 60_000  # to wrap the buffers, find the kernel and wrap its result
_LARGE = 1_000_000  # a program with such a job in it can afford to compile a kernel
_COMPILING = 30_000_000
_LEAST_GAIN = 0.15  # of SciPy's time, since the estimates are rough

DECLINED = object()


class Declined(ValueError):
    """The call is left to SciPy."""


class DamagedError(InvalidError):
    """An array's indices are out of range. SciPy's method would write outside its buffers."""


class Policy:
    def __init__(self, setting: str) -> None:
        self.choose(setting)
        self.rarefy = self.scipy = 0  # the calls that each has served
        self.forgone: defaultdict[str, float] = defaultdict(float)  # by the kind of job

    def choose(self, setting: str) -> None:
        if setting not in ("", "always"):
            raise InvalidError(f'RAREFY_SCIPY is {setting!r}, but must be "always" or not set')
        self.always = setting == "always"
        self.least_size = 0 if self.always else _LEAST_SIZE


policy = Policy(os.environ.get("RAREFY_SCIPY", "").strip())


def counts() -> dict[str, int]:
    """How many calls in this process rarefy's kernels have served, and how many SciPy has."""
    return {"rarefy": policy.rarefy, "scipy": policy.scipy}


def attempt(operation: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """The operation's result, or `DECLINED`."""
    try:
        result = operation(*args, **options)
    except DamagedError:
        raise
    except (TypeError, ValueError, IndexError, OverflowError):
        return DECLINED
    policy.rarefy += 1
    return result


def require(condition: Any) -> None:
    if not condition:
        raise Declined


def require_gain(job: str, *, scipy: float, kernel: float, serial: float = 0) -> None:
    """Decline unless the job repays a kernel. Of rarefy's time, threads share only `kernel`.

    A job of middling size is taken once its repeats have cost as much as compiling would have.
    """
    if policy.always:
        return
    gain = scipy - kernel / _speed_up() - serial - _CALL
    if gain < _LEAST_GAIN * scipy:
        raise Declined
    if scipy < _LARGE and policy.forgone[job] < _COMPILING:
        policy.forgone[job] += gain
        raise Declined


@cache
def _speed_up() -> float:
    # Most of these kernels wait on memory, which a few threads keep busy.
    return min((1 + host.default_threads()) / 2, 3)
