"""Lowers one step to its kernels. The sink is all that differs between them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from rarefy.base.dtypes import INT64, DType
from rarefy.compiler.algebra.expr import Access, Size
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.elements import element_at, target_coords
from rarefy.compiler.lower.grid import warp
from rarefy.compiler.lower.grid.phase import Argument, Derived, GridPhase
from rarefy.compiler.lower.grid.writer import GridWriter, digits
from rarefy.compiler.lower.scope import Item, Scope
from rarefy.compiler.lower.stores import Storer
from rarefy.compiler.schedule.grid.tree import WARP, Grid
from rarefy.compiler.schedule.tree import Place
from rarefy.loops import numbers
from rarefy.loops.statements import Function
from rarefy.loops.values import ZERO, ceil_divide, index


class Kernel(NamedTuple):
    function: Function
    arguments: tuple[Argument, ...]


class Teams(NamedTuple):
    counts: tuple[Size, ...]  # whose product is their number
    size: int


class Lowered(NamedTuple):
    """A result that is assembled has two kernels: one counts its entries, and one lists them."""

    kernels: tuple[Kernel, ...]
    teams: tuple[Teams, ...]  # each tier starts on a new warp
    derived: dict[str, Derived]
    covered: bool = False  # the loops set every element


def slot_type(dtype: DType) -> DType:
    """What an element is while threads combine into it. A float32 sum would drift."""
    if dtype.kind in "biu":
        return INT64
    return np.dtype(np.complex128 if dtype.kind == "c" else np.float64)


def starts_name(target: Access) -> str:
    """The number of each team's entries, and once scanned, where the team lists them."""
    return buffer_name(target.tensor, "starts")


def keys_name(target: Access, level: int) -> str:
    """The listed entries' coordinates in this level."""
    return buffer_name(target.tensor, "keys", level)


def lower(grid: Grid, on_host: frozenset[str]) -> Lowered:
    nest, derived = grid.tier.nest, dict[str, Derived]()
    tiers = [(grid.long.tier, True)] if grid.long else []  # first, because they take longest
    tiers.append((grid.tier, False))
    teams = [Teams(tuple(d.base for d in digits(grid, *each)), each[0].team) for each in tiers]

    def build(write: Callable[[GridWriter, Callable[[_Use], None]], None]) -> Kernel:
        phase = GridPhase(grid, on_host)
        code = phase.code
        thread = warp.thread(code)
        for (tier, long), (counts, size) in zip(tiers, teams, strict=True):
            threads = index(size)
            for count in counts:
                threads *= phase.size(count)
            threads = code.let("threads", threads)
            with code.when((thread >= 0) & (thread < threads)):
                phase.nest, writer = tier.nest, GridWriter(phase, tier, thread)
                write(writer, partial(_each_point, writer, grid, long))
            thread = code.let("thread", thread - ceil_divide(threads, WARP) * WARP)
        derived.update(phase.derived)
        return Kernel(code.function("step"), tuple(phase.arguments))

    if not isinstance(nest.sink, Place):
        return Lowered((build(_count), build(_list)), tuple(teams), derived)
    if grid.atomic:
        kernel = build(lambda writer, each: each(partial(_combine, writer)))
        return Lowered((kernel,), tuple(teams), derived)
    storer = Storer(nest, nest.sink)

    def store(writer: GridWriter, scope: Scope, item: Item) -> None:
        with writer.code.when(writer.leads):
            storer.write(writer, writer.part if grid.parted else ZERO, scope)

    kernel = build(lambda writer, each: each(partial(store, writer)))
    return Lowered((kernel,), tuple(teams), derived, storer.covered)


_Use = Callable[[Scope, Item], None]


def _each_point(writer: GridWriter, grid: Grid, long: bool, use: _Use) -> None:
    body = writer.phase.nest.body

    def visit(scope: Scope) -> None:
        # Every lane takes part in the folds, though only some will write.
        item = writer.evaluate(scope, body)
        use(scope._replace(known=scope.known | {body: item}), item)

    writer.run_team(grid, long, visit)


def _combine(writer: GridWriter, scope: Scope, item: Item) -> None:
    phase, nest = writer.phase, writer.phase.nest
    target = nest.target
    assert isinstance(nest.sink, Place) and nest.combine is not None
    pattern = nest.sink.pattern if target.sparse_depth else None
    slots = phase.buffer(buffer_name(target.tensor, "values"), slot_type(target.dtype))
    with writer.code.when(item.present & writer.leads):
        at = element_at(phase, scope, scope.place(pattern).anchor if pattern else ZERO)
        parts = numbers.parts(item.entry)
        for n, part in enumerate(parts):
            slot = slots + (at * len(parts) + n)
            warp.atomic_combine(writer.code, nest.combine, target.dtype, slot, part)


def _count(writer: GridWriter, each: Callable[[_Use], None]) -> None:
    phase, code = writer.phase, writer.code
    count = code.variable("count", 0)
    each(lambda scope, item: code.set(count, count + index(item.present)))
    with code.when(writer.leads):
        starts = phase.buffer(starts_name(phase.nest.target), INT64)
        code.store(starts, writer.team, count)


def _list(writer: GridWriter, each: Callable[[_Use], None]) -> None:
    phase, code, target = writer.phase, writer.code, writer.phase.nest.target
    starts = phase.buffer(starts_name(target), INT64)
    at = code.variable("at", index(starts[writer.team]))

    def use(scope: Scope, item: Item) -> None:
        with code.when(item.present & writer.leads):
            for level, coordinate in enumerate(target_coords(phase, scope)):
                code.store(phase.buffer(keys_name(target, level), INT64), at, coordinate)
            numbers.write(code, phase.values(target), target.dtype, at, item.entry)
            code.set(at, at + 1)

    each(use)
