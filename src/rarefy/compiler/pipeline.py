"""The compiler's path: parse > elaborate > search > shape > size > verify > lower > emit.

`notation.parse` and `templates.template` are the first two, which a program needs only once for
each set of operand types. The rest is here. With the logger `rarefy.stages` at DEBUG, each stage
prints what it gives.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rarefy.base.dtypes import DType
from rarefy.compiler import printing
from rarefy.compiler.backends.pseudo import print_pseudo
from rarefy.compiler.cells import Cell
from rarefy.compiler.lower.interface import Lowered
from rarefy.compiler.lower.step import lower
from rarefy.compiler.schedule.estimates import estimates_of
from rarefy.compiler.schedule.rules import RULES, SHAPING, SIZING
from rarefy.compiler.schedule.schedule import improve, search, with_index_types
from rarefy.compiler.schedule.steps import Options, Step
from rarefy.compiler.schedule.tree import Nest
from rarefy.compiler.schedule.verify import verify
from rarefy.compiler.templates import Template, with_constants

if TYPE_CHECKING:
    from rarefy.compiler.schedule.grid.tree import GridStep

T = TypeVar("T")
_log = logging.getLogger("rarefy.stages")


def plan(
    template: Template,
    inputs: dict[str, DType],
    guess: Cell,
    cell: Cell,
    options: Options,
    recall: Callable[[Cell, Callable[[], Any]], Any] = lambda guess, find: find(),
) -> tuple[Step, ...]:
    """Loops for the sizes in `guess`, fitted to those in `cell`. `recall` may spare the search."""

    def searched() -> tuple[Sequence[Step], Any]:
        assignments = with_constants(template.problem.assignments, dict(guess.widths))
        _shown("elaborate", assignments, printing.spell_assignment)
        estimates = estimates_of(template, guess, options)
        share = 1 if guess is cell else options.target.nominal_effort
        steps = _shown("search", search(assignments, estimates, options, share), _spell)
        steps = _shown("shape", improve(steps, SHAPING, estimates, options), _spell)
        return steps, estimates.segments

    steps, segments = recall(guess, searched)
    estimates = estimates_of(template, cell, options, segments)
    steps = _shown("size", improve(steps, SIZING, estimates, options), _spell)
    typed = with_index_types(steps, inputs, estimates, options)
    return tuple(step._replace(nest=verify(step.nest)) for step in typed)


def plan_grids(
    template: Template, inputs: dict[str, DType], cell: Cell, options: Options
) -> tuple[GridStep, ...]:
    """For a GPU: the same search, and then the grid's rules in place of those for a CPU."""
    from rarefy.compiler.schedule.grid.mapping import check_runs, for_grids, on_grid

    check_runs(template.problem.assignments)
    assignments = with_constants(template.problem.assignments, dict(cell.widths))
    estimates = estimates_of(template, cell, options)
    steps = _shown("search", search(assignments, estimates, options, 1), _spell)
    typed = with_index_types(for_grids(steps, estimates, options), inputs, estimates, options)
    return tuple(on_grid(step, estimates, options) for step in typed)


def specialised(
    template: Template, steps: Sequence[Step], cell: Cell, options: Options
) -> tuple[Step, ...]:
    """The same plan with the cell's widths compiled in. It gives the same bits, sooner."""
    exact, estimates = [r for r in RULES if r.exact], estimates_of(template, cell, options)
    fixed = (step._replace(nest=_with_widths(step.nest, cell.widths)) for step in steps)
    better = improve(fixed, exact, estimates, options)
    return tuple(
        # The order of a sum may follow the chunks.
        new._replace(nest=verify(new.nest), threads=old.threads, chunks=old.chunks)
        for old, new in zip(steps, _shown("specialise", better, _spell), strict=True)
    )


@lru_cache(maxsize=256)  # many cells have one tree
def _with_widths(nest: Nest, widths: tuple[tuple[str, int], ...]) -> Nest:
    return with_constants(nest, dict(widths))


def lowered(steps: Iterable[Step]) -> Iterator[Lowered]:
    """One at a time, so that a step can be compiled while the next is lowered."""
    for step in steps:
        functions = (each := lower(step.nest)).phases
        _shown("lower", functions, lambda phase: print_pseudo(phase.body, 0))
        yield each


@dataclass(frozen=True)
class Shown(Generic[T]):
    """What a stage gave, as a log record holds it. It is spelled only if the record is printed."""

    items: Sequence[T]
    spell: Callable[[T], str]

    def __str__(self) -> str:
        return "\n".join(map(self.spell, self.items))


def _shown(stage: str, items: Sequence[T], spell: Callable[[T], str]) -> Sequence[T]:
    _log.debug("after %s:\n%s", stage, Shown(items, spell))
    return items


def _spell(step: Step) -> str:
    return "\n  ".join([printing.spell_statement(step.nest), *printing.spell_tree(step.nest)])
