"""Decides when a plan's first code is replaced by the best, which gives the same bits sooner."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rarefy.compiler.target import Target
from rarefy.runtime.codegen import Tier
from rarefy.runtime.executable import Compilation, Executable


@dataclass
class Work:
    """What better code would have saved a template with one set of widths, in all its cells."""

    lost: float = 0
    calls: int = 0
    compiling: Compilation | None = None  # one at a time, as its cells mostly need the same code


class Best(NamedTuple):
    """The ways to a plan's best code."""

    stored: Callable[[], Executable | None]
    start: Callable[[], Compilation]
    narrowest: float  # of the widths that it compiles in, or infinite if it only has a better tier


class Plan:
    """The machine code for one cell and one set of widths."""

    def __init__(self, executable: Executable, best: Best, work: Work, target: Target) -> None:
        self.executable, self._best, self._work, self._calls = executable, best, work, 0
        quick = [step.cost for step in executable.record if step.phases[0].tier is Tier.QUICK]
        # Code for any width wastes most of its lanes on a narrow one, and few on a wide one.
        gain = max(target.width_gain * min(target.narrow / best.narrowest, 1), target.tier_gain)
        self._each = max(executable.cost, target.least_call) * gain  # that a call would save
        self._each += max(sum(quick), target.least_call * bool(quick)) * target.quick_gain
        self._due = target.specialise_from * math.sqrt(len(executable.steps))
        self._least_calls = target.least_calls
        # Slow code that keeps every core busy would only delay its own replacement.
        busy = max(step.threads for step in executable.record) >= target.threads
        crowded = busy and best.narrowest < math.inf
        self._waits = crowded or self._each >= target.waits_from
        self._compiling: Compilation | None = None
        # A brief job's time is mostly Python's.
        self.final = not quick and all(step.brief for step in executable.steps)

    def repeat(self) -> Executable:
        """Count one more call, and give the best code that is at hand."""
        work = self._work
        work.lost, work.calls, self._calls = work.lost + self._each, work.calls + 1, self._calls + 1
        if not self.final and (best := self._better()):
            self.executable, self.final = best, True
        return self.executable

    def _better(self) -> Executable | None:
        """It is looked for at the second call, and made once it is due."""
        work = self._work
        if (compiling := self._compiling) is None:
            due = work.lost >= self._due and min(work.calls, self._calls + 1) >= self._least_calls
            due = due and (self._waits or not work.compiling or work.compiling.is_ready())
            if (due or self._calls == 2) and (stored := self._best.stored()):
                return stored
            if not due:
                return None
            compiling = self._compiling = work.compiling = self._best.start()
        if not (self._waits or compiling.is_ready()):
            return None
        self._compiling = None  # if the wait is interrupted, a later call starts again
        return compiling.result()
