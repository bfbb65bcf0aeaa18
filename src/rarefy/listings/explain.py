"""A plan in words: each step, the reasons for it, and its loops."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    Access,
    Beside,
    Call,
    Const,
    Coordinate,
    Expr,
    Extent,
    Fold,
    Gate,
    Index,
    Present,
    Scalar,
    accesses,
    walk,
)
from rarefy.compiler.algebra.operators import CAST
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.algebra.translate import REDUCTIONS
from rarefy.compiler.backends.pseudo import print_pseudo
from rarefy.compiler.lower.step import lower
from rarefy.compiler.schedule.steps import Assemble, Bucket, Nest, Step, Store, Workspace
from rarefy.loops import statements as s
from rarefy.loops.dead_code import without_dead_code
from rarefy.runtime.program import Planned

_REDUCTION_NAMES = {op: name for name, op in REDUCTIONS.items()}
_GENERATED = re.compile(r"\b([tirs]\d+)(?=[hlc]?(?:_\w+)?\b)([hlc]?)")


def explain(planned: Planned) -> str:
    problem, steps = planned.problem, planned.steps
    lines = []
    for number, step in enumerate(steps, 1):
        nest = step.nest
        assign = f"{nest.combine.symbol or nest.combine.name}=" if nest.combine else "="
        lines.append(f"Step {number}: {_spell(nest.target)} {assign} {_spell(nest.body, True)}")
        if buffer_name(nest.target.tensor, "values") in problem.guards:
            lines.append(
                "  why: rules out a nan, an infinity or a cancellation that would spoil a shortcut"
            )
        lines += [f"  {topic}: {text}" for topic, text in _facts(step)]
        functions = [function for function, _ in lower(nest).phases]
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
            + {"h": "_block", "l": "_within", "c": "_stored", "": ""}[name[2]]
        )

    return _GENERATED.sub(relabel, "\n".join(lines))


def _facts(step: Step) -> Iterator[tuple[str, str]]:
    nest = step.nest
    yield from (("why", reason) for reason in step.reasons)
    loops = [
        *nest.order,
        *(i for node in walk(nest.body) if isinstance(node, Fold) for i in node.indices),
    ]
    if loops:
        order = ", ".join(map(_name, dict.fromkeys(loops)))
        yield "loop order", f"{order}; estimated at {step.cost:.2g} cycles"
    for access in accesses(nest.body):
        yield "reads", f"{_spell(access)} as {_kinds(access)}"
    for twin in (node for node in walk(nest.body) if isinstance(node, Beside)):
        yield (
            "reads",
            f"{_spell(twin)} with no merge, as it has the pattern of {_spell(twin.leader)}",
        )
    yield "writes", f"{_kinds(nest.result) or 'a scalar'}; {_sink(nest)}"
    for access, depth in nest.tables:
        yield (
            "lookup",
            f"level {depth} of {_spell(access)} meets many others, so it is spread into a table",
        )
    for index, lanes in nest.lanes:
        yield "vectors", f"{lanes} lanes over {_name(index)}"
    for index, trips in nest.peeled:
        yield "unrolled", f"{trips} trips over {_name(index)}, whose segments are short and alike"
    if step.threads > 1 and nest.split is not None:
        yield "threads", f"{step.threads}, on {step.chunks} chunks of {_name(nest.split)}"
    else:
        yield "threads", "the calling thread alone"


def _sink(nest: Nest) -> str:
    match nest.sink:
        case Store(over=str() as old):
            return f"over the values of {old}"
        case Store(pattern=Access() as pattern):
            return f"it shares the pattern of {pattern.tensor}"
        case Store(partial=True):
            return "each chunk reduces into a copy of its own"
        case Assemble(prefix=prefix, workspace=workspace) if workspace is not Workspace.NONE:
            inner = ", ".join(_subscripts(nest.target)[prefix : nest.target.sparse_depth])
            return f"{inner} comes out of order, and is {workspace.value}"
        case Assemble():
            return "entries are appended in order"
        case Bucket():
            return "entries are counted by their first coordinate, then placed"
    return "values are added where they belong" if nest.combine else "each value is stored once"


def _kinds(access: Access) -> str:
    return ", ".join(
        f"{name}: {axis.level.kind}"
        for name, axis in zip(_subscripts(access), access.axes, strict=True)
    )


def _name(index: Index) -> str:
    return index.name if index.name[0] == "i" else index.label


def _subscripts(access: Access) -> list[str]:
    return [str(a.subscript.substitute(lambda i: Affine.of(_name(i)))) for a in access.axes]


def _spell(expr: Expr, outermost: bool = False) -> str:
    match expr:
        case Const():
            return str(expr.value)
        case Scalar(buffer=name):
            return name.removesuffix("_values")
        case Extent():
            return "extent"
        case Coordinate(subscript=subscript):
            return f"({subscript})"
        case Access(tensor=tensor, axes=axes):
            by_dim = sorted(
                zip(axes, _subscripts(expr), strict=True), key=lambda pair: pair[0].level.dim
            )
            return f"{tensor}[{','.join(text for _, text in by_dim)}]" if axes else tensor
        case Beside(leader=Access() as leader, tensor=tensor):
            return tensor + _spell(leader).removeprefix(leader.tensor)
        case Fold(op=op, indices=indices, body=body):
            arguments = ", ".join([_spell(body, True), *map(_name, indices)])
            return f"{_REDUCTION_NAMES.get(op.name, op.name)}({arguments})"
        case Present(body=body):
            return f"stored({_spell(body, True)})"
        case Gate(condition=condition, body=body):
            return (
                _spell(body, outermost)
                if isinstance(condition, Const)
                else f"({_spell(body)} if {_spell(condition)})"
            )
    assert isinstance(expr, Call)
    if expr.op.symbol and len(expr.args) == 2:
        text = f" {expr.op.symbol} ".join(map(_spell, expr.args))
        return text if outermost else f"({text})"
    arguments = ", ".join(_spell(arg, True) for arg in expr.args)
    return f"{expr.dtype if expr.op is CAST else expr.op.name}({arguments})"


def _loops(body: list[s.Statement]) -> Iterator[list[s.Statement]]:
    """The loop nest proper, without the code that hands out chunks and memory."""
    for statement in body:
        if isinstance(statement, s.Block) and statement.label == "loops":
            yield statement.body
        elif isinstance(statement, s.Block | s.While):
            yield from _loops(statement.body)
