"""The rules that improve a tree once its loop order is known.

A rule only proposes trees that give the same result. The price decides, unless a test forces it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.pricing import Price, price
from rarefy.compiler.schedule.rules import accuracy, loops, memory, orders, threads
from rarefy.compiler.schedule.steps import Step
from rarefy.compiler.schedule.tree import InOrder, Nest, map_statements


@dataclass(frozen=True)
class Rule:
    """A proposal is a tree, or a tree and then further steps that finish its work."""

    propose: Callable[[Nest, Price, Setting], Iterable[Nest | tuple[Nest, ...]]]
    exact: bool = False  # it changes no bit of the result
    gain: float = 1  # by which it must divide the price; at 0 it is taken at any
    in_loops: bool = False  # it also suits a statement inside loops that run in order

    @property
    def name(self) -> str:
        return self.propose.__name__


# Those that depend on the formats more than on the sizes. They are applied once to each plan.
SHAPING = (
    Rule(orders.strips),
    Rule(orders.taps_inside),
    Rule(loops.tiles, exact=True, in_loops=True),
    Rule(loops.groups_at_once),
    Rule(loops.peel, in_loops=True),
    Rule(loops.whole_segments, exact=True),
    Rule(loops.accumulators, in_loops=True),
    Rule(accuracy.blocks, in_loops=True),
    Rule(loops.unroll, exact=True, in_loops=True),
    Rule(loops.prefetch, exact=True, in_loops=True),
    Rule(loops.fetch_rows, exact=True),
    Rule(memory.workspace, exact=True),
)
# Those that depend on how much work there is. They are applied for each size of the operands.
SIZING = (
    Rule(orders.flat_list),
    Rule(memory.workspace, gain=2),  # as other code has to be compiled for it
    Rule(memory.in_place),
    Rule(loops.rows_at_once, exact=True),
    Rule(accuracy.compensate),
    Rule(accuracy.flush),
    Rule(memory.no_flags),
    Rule(threads.own_rows),
    Rule(threads.histograms),
    Rule(threads.ranges_first, gain=1.1),
    Rule(threads.private_copies),
    Rule(memory.clear_by_chunk),
    Rule(threads.long_rows, gain=1.1),
    Rule(orders.panels, gain=1.05),
    Rule(loops.poll, gain=0),
)
RULES = SHAPING + SIZING


def improved(step: Step, rules: Sequence[Rule], setting: Setting) -> list[Step]:
    """The step after each rule in turn, and then any steps that the rules added."""
    if isinstance(sink := step.nest.sink, InOrder):
        setting.estimates.made(step.nest, 0)
        inner = [rule for rule in rules if rule.in_loops]
        body = map_statements(sink.body, lambda nest: improved(Step(nest), inner, setting)[0].nest)
        step = step._replace(nest=replace(step.nest, sink=replace(sink, body=body)))
        rules = [rule for rule in rules if rule.propose is memory.in_place]
    nest, cost, used = step.nest, price(step.nest, setting), step.rules
    later: list[Step] = []
    for rule in rules:
        options = []
        for proposal in rule.propose(nest, cost, setting):
            first, *rest = proposal if isinstance(proposal, tuple) else (proposal,)
            if first != nest:
                own = price(first, setting)
                time = own.time + sum(price(other, setting).time for other in rest)
                options.append(((own.faults, time), own, first, rest))
        if not options:
            continue
        total, own, first, rest = min(options, key=lambda option: option[0])
        if (own.faults, total[1] * rule.gain) <= (
            cost.faults,
            cost.time,
        ) or rule.name in setting.options.forced:
            nest, cost, used = first, own, (*used, rule.name)
            others = [other for other in RULES if other is not rule]
            for more in rest:
                later += improved(Step(more, "finishes the work of the chunks"), others, setting)
    return [
        Step(nest, step.reason, used, cost.work, cost.threads, cost.chunks, cost.entries),
        *later,
    ]
