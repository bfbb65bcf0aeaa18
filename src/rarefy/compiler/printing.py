"""Expressions and trees as text, under the compiler's own names."""

from __future__ import annotations

from collections.abc import Iterator

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Beside,
    Call,
    Const,
    Coordinate,
    Expr,
    Extent,
    Fold,
    Gate,
    Index,
    Position,
    Present,
    Scalar,
)
from rarefy.compiler.algebra.operators import CAST
from rarefy.compiler.algebra.translate import REDUCTIONS
from rarefy.compiler.schedule import tree
from rarefy.compiler.schedule.tree import Branch, Loop, Nest

_REDUCTION_NAMES = {op: name for name, op in REDUCTIONS.items()}


def spell_assignment(assignment: Assignment) -> str:
    return f"{spell(assignment.target)} = {spell(assignment.body, True)}"


def spell_statement(nest: Nest) -> str:
    if isinstance(nest.sink, tree.InOrder):
        if nest.sink.inspects:
            return f"{nest.target.tensor} = chunks of {name_of(nest.sink.inspects.index)}"
        return f"{', '.join(state.tensor for state, _ in nest.patterns)} by loops in order"
    assign = f"{nest.combine.symbol or nest.combine.name}=" if nest.combine else "="
    return f"{spell(nest.target)} {assign} {spell(nest.body, True)}"


def spell_tree(nest: Nest) -> Iterator[str]:
    """One line for each loop and each fold, indented by its depth."""
    if isinstance(nest.sink, tree.InOrder):
        return _in_order(nest.sink.body, "")
    return _chain(nest.branches, nest.loops, "")


def _in_order(parts: tuple[tree.Ordered | Nest, ...], indent: str) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Nest):
            yield indent + spell_statement(part)
            yield from _chain(part.branches, part.loops, indent + "  ")
        else:
            notes = ["in order", *["pipelined"] * bool(part.pipeline), *_notes(part.loop)]
            yield f"{indent}{name_of(part.loop.index)}: {', '.join(notes)}"
            yield from _in_order(part.body, indent + "  ")


def _chain(branches: tuple[Branch, ...], loops: tuple[Loop, ...], indent: str) -> Iterator[str]:
    for branch in branches:
        notes = [_REDUCTION_NAMES.get(name := branch.fold.op.name, name)]
        notes += [f"in {branch.accumulators} totals"] * (branch.accumulators > 1)
        notes += [f"by blocks of {branch.block}"] * bool(branch.block)
        yield indent + " ".join(notes)
        yield from _chain((), branch.loops, indent + "  ")
    if loops:
        yield f"{indent}{name_of(loops[0].index)}: {', '.join(_notes(loops[0]))}"
        yield from _chain(loops[0].branches, loops[1:], indent + "  ")


def _notes(loop: Loop) -> Iterator[str]:
    if isinstance(loop.run, tree.Parallel):
        of = f" of the entries of {loop.run.entries.tensor}" if loop.run.entries else ""
        yield f"chunks{of}, in parallel"
        return
    levels = " and ".join(map(spell, loop.find.levels))
    if isinstance(loop.find, tree.Table):
        levels = levels.replace(" and ", " looked up in a spread segment of ")
    yield f"{type(loop.find).__name__.lower()} {levels}".rstrip()
    match loop.run:
        case tree.Vector(lanes, unrolled):
            yield f"{lanes} lanes over {name_of(loop.index)}" + ", unrolled" * unrolled
        case tree.Tiled(rows):
            yield f"{rows} rows at once"
        case tree.Unrolled(trips):
            yield f"{trips} trips unrolled"
    if isinstance(loop.find, tree.Walk) and loop.find.ahead:
        yield f"fetching {loop.find.ahead} ahead"
    yield from (f"fetching rows of {f.rows.tensor} {f.ahead} ahead" for f in loop.fetches)
    yield from (f"packing a panel of {access.tensor}" for access in loop.packs)
    if loop.flushes:
        yield f"flushing every {loop.flushes}"
    if loop.polls:
        yield "polling"


def name_of(index: Index) -> str:
    if index.value is not None:
        return spell(index.value).removeprefix("int64")
    return index.name if index.name[0] == "i" else index.label


def subscripts_of(access: Access) -> list[str]:
    return [str(a.subscript.substitute(lambda i: Affine.of(name_of(i)))) for a in access.axes]


def spell(expr: Expr, outermost: bool = False) -> str:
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
                zip(axes, subscripts_of(expr), strict=True), key=lambda pair: pair[0].level.dim
            )
            return f"{tensor}[{','.join(text for _, text in by_dim)}]" if axes else tensor
        case Beside(leader=Access() as leader, tensor=tensor):
            return tensor + spell(leader).removeprefix(leader.tensor)
        case Fold(op=op, indices=indices, body=body):
            arguments = ", ".join([spell(body, True), *map(name_of, indices)])
            return f"{_REDUCTION_NAMES.get(op.name, op.name)}({arguments})"
        case Position(leader=leader):
            return f"position({spell(leader)})"
        case Present(body=body):
            return f"stored({spell(body, True)})"
        case Gate(condition=condition, body=body):
            return (
                spell(body, outermost)
                if isinstance(condition, Const)
                else f"({spell(body)} if {spell(condition)})"
            )
    assert isinstance(expr, Call)
    if expr.op.symbol and len(expr.args) == 2:
        text = f" {expr.op.symbol} ".join(map(spell, expr.args))
        return text if outermost else f"({text})"
    arguments = ", ".join(spell(arg, True) for arg in expr.args)
    return f"{expr.dtype if expr.op is CAST else expr.op.name}({arguments})"
