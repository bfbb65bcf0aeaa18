"""Cuts a traced graph into kernels and the calls between them, and runs those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rarefy.array.formula import Formula
from rarefy.array.fusion import Fused, fuse, is_repeated
from rarefy.array.graph import Argument, Constant, Value, ancestors
from rarefy.base.errors import KindError


class Step(NamedTuple):
    function: Callable[..., Any]
    reads: tuple[int, ...]
    frees: tuple[int, ...]  # slots that nothing later reads


@dataclass(frozen=True)
class Schedule:
    """Slots hold the arguments, then the constants, then each step's result."""

    constants: list[Any]
    steps: tuple[Step, ...]
    results: tuple[int, ...]

    def run(self, arguments: list[Any]) -> list[Any]:
        slots = arguments + self.constants
        for function, reads, frees in self.steps:
            slots.append(function(*[slots[n] for n in reads]))
            for n in frees:
                slots[n] = None
        return [slots[n] for n in self.results]

    def explain(self, arguments: list[Any]) -> str:
        slots, parts = arguments + self.constants, []
        for number, (function, reads, _) in enumerate(self.steps, 1):
            operands = [slots[n] for n in reads]
            if isinstance(function, Fused):
                parts.append(function.explain(*operands))
            else:
                name = getattr(function, "func", function).__name__.strip("_")
                parts.append(f"Outside the fused kernels: {name.replace('_', ' ')}")
            if number < len(self.steps):  # the next plan depends on this result
                slots.append(function(*operands))
        return "\n\n".join(parts)


def schedule(results: Sequence[Value], arguments: Sequence[Value]) -> Schedule:
    given = set(arguments)
    needed = [value for value in ancestors(results, given) if value not in given]
    if any(isinstance(value.source, Argument) for value in needed):
        raise KindError("a value that rf.jit traced was used outside its own function")
    stored = given | _stored(needed, results)
    constants = [value for value in needed if isinstance(value.source, Constant)]
    slots = {value: n for n, value in enumerate([*arguments, *constants])}
    calls: list[tuple[Callable[..., Any], tuple[int, ...]]] = []
    for value in needed:
        if value in stored and callable(value.source):
            function, args = (
                fuse(value, stored)
                if isinstance(value.source, Formula)
                else (value.source, value.args)
            )
            calls.append((function, tuple(slots[arg] for arg in args)))
            slots[value] = len(slots)
    kept = tuple(slots[value] for value in results)
    last_read = {slot: n for n, (_, reads) in enumerate(calls) for slot in reads}
    made = set(range(len(arguments) + len(constants), len(slots))).difference(kept)
    steps = (
        Step(function, reads, tuple(s for s in reads if s in made and last_read[s] == n))
        for n, (function, reads) in enumerate(calls)
    )
    return Schedule([value.example for value in constants], tuple(steps), kept)


def _stored(needed: list[Value], results: Sequence[Value]) -> set[Value]:
    """The values that exist between kernels. Any other is part of the kernels that read it."""
    stored = set(results)
    readers: dict[Value, set[Value]] = defaultdict(set)
    for value in reversed(needed):
        if not value.fusable or (len(readers[value]) > 1 and not is_repeated(value)):
            stored.add(value)
        if not isinstance(value.source, Formula):
            stored.update(value.args)
        for arg in value.args:
            readers[arg] |= {value} if value in stored else readers[value]
    return stored


def examples(values: Sequence[Value]) -> list[Any]:
    """What these values are in the call that is being traced."""
    known = [value for value in ancestors(values) if not value.fusable]
    return schedule(values, known).run([value.example for value in known])
