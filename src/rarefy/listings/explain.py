"""A plan in words: each step, the reasons for it, and its loops."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rarefy.compiler.algebra.expr import (
    Access,
    Beside,
    accesses,
    walk,
)
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.backends.pseudo import print_pseudo
from rarefy.compiler.lower.step import lower
from rarefy.compiler.printing import name_of, spell, spell_statement, spell_tree, subscripts_of
from rarefy.compiler.schedule.steps import Step
from rarefy.compiler.schedule.tree import (
    Assemble,
    Bucket,
    InOrder,
    Memory,
    Nest,
    Place,
    Reused,
    Workspace,
)
from rarefy.loops import statements as s
from rarefy.loops.dead_code import without_dead_code
from rarefy.runtime.binding import Planned

_GENERATED = re.compile(r"\b([tirs]\d+)(?=[hlcp]?(?:_\w+)?\b)([hlcp]?)")


def explain(planned: Planned) -> str:
    problem, steps = planned.problem, planned.steps
    lines = []
    for number, step in enumerate(steps, 1):
        nest = step.nest
        lines.append(f"Step {number}: {spell_statement(nest)}")
        if guess := problem.guards.get(buffer_name(nest.target.tensor, "values")):
            lines.append(f"  why: checks that {guess.value}")
        if check := problem.checks.get(buffer_name(nest.target.tensor, "values")):
            lines.append(f"  why: checks that a subscript stays within {check.subject}")
        lines += [f"  {topic}: {text}" for topic, text in _facts(step)]
        if loops := list(spell_tree(nest)):
            lines += ["  tree:", *(f"    {line}" for line in loops)]
        functions = lower(nest).phases
        lines += [
            "",
            *(
                print_pseudo(body, 1) + "\n"
                for f in functions
                for body in _loops(without_dead_code(f.body))
            ),
        ]
    result = problem.outputs[-1]
    facts = f"shape {result.shape}, type {result.fill.dtype} and format {result.format}"
    lines.append(f"Result: {result.tensor} has {facts}")

    def relabel(name: re.Match[str]) -> str:
        return (
            problem.labels.get(name[1], name[1])
            + {"h": "_block", "l": "_within", "c": "_stored", "p": "_copies", "": ""}[name[2]]
        )

    return _GENERATED.sub(relabel, "\n".join(lines))


def _facts(step: Step) -> Iterator[tuple[str, str]]:
    nest = step.nest
    if step.reason:
        yield "why", step.reason
    if loops := nest.all_loops():
        order = ", ".join(map(name_of, dict.fromkeys(loop.index for loop in loops)))
        yield "loop order", f"{order}; estimated at {step.cost:.2g} cycles"
    for access in accesses(nest.body):
        yield "reads", f"{spell(access)} as {_kinds(access)}"
    for twin in (node for node in walk(nest.body) if isinstance(node, Beside)):
        yield "reads", f"{spell(twin)} with no merge, as it has the pattern of {spell(twin.leader)}"
    if nest.epilogue:
        yield "then", f"each finished sum becomes {spell(nest.epilogue.body, True)}"
    yield "writes", f"{_kinds(nest.result) or 'a scalar'}; {_sink(nest)}"
    if step.rules:
        yield "rules", ", ".join(rule.replace("_", " ") for rule in dict.fromkeys(step.rules))
    if step.threads > 1 and nest.split is not None:
        yield "threads", f"{step.threads}, on {step.chunks} chunks of {name_of(nest.split)}"
    elif step.threads > 1:
        yield "threads", f"{step.threads}, each a little behind another, if the pattern allows"
    else:
        yield "threads", "the calling thread alone"


def _sink(nest: Nest) -> str:
    match nest.sink:
        case InOrder():
            return f"over the values of {nest.over}" if nest.over else "one trip after another"
        case Place(memory=Reused(tensor=old)):
            return f"over the values of {old}"
        case Place(pattern=Access() as pattern):
            return f"it shares the pattern of {pattern.tensor}"
        case Place(memory=Memory.PRIVATE | Memory.CARRIED as memory):
            return str(memory.value)
        case Assemble(prefix=prefix, workspace=workspace) if workspace is not Workspace.NONE:
            inner = ", ".join(subscripts_of(nest.target)[prefix : nest.target.sparse_depth])
            return f"{inner} comes out of order, and is {workspace.value}"
        case Assemble():
            return "entries are appended in order"
        case Bucket(ranges=ranges):
            twice = f", first in {ranges} ranges" * bool(ranges)
            return f"entries are counted by their first coordinate, then placed{twice}"
    return "values are added where they belong" if nest.combine else "each value is stored once"


def _kinds(access: Access) -> str:
    return ", ".join(
        f"{name}: {axis.level.kind}"
        for name, axis in zip(subscripts_of(access), access.axes, strict=True)
    )


def _loops(body: list[s.Statement]) -> Iterator[list[s.Statement]]:
    """The loop nest proper, without the code that hands out chunks and memory."""
    for statement in body:
        if isinstance(statement, s.Block) and statement.label == "loops":
            yield statement.body
        elif isinstance(statement, s.Block | s.While):
            yield from _loops(statement.body)
