"""Copies of operands in other storage orders, and the formats of temporaries."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Assignment, Axis, Expr, Index, accesses
from rarefy.compiler.algebra.problem import level_size
from rarefy.compiler.rewrite.blocks import without_unit_loops
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.formats.kinds import COMPRESSED, DENSE, SINGLETON, Kind
from rarefy.formats.levels import Level, stacked

Permutation = tuple[int, ...]


class Arrangement(NamedTuple):
    copies: dict[Access, Permutation]
    suits: list[tuple[Index, ...]]


def with_kinds(access: Access, tensor: str, axes: Sequence[Axis], kinds: Sequence[Kind]) -> Access:
    levels = stacked([Level(kind, dim) for dim, kind in enumerate(kinds)])
    placed = (axis._replace(level=level) for axis, level in zip(axes, levels, strict=True))
    return Access(access.dtype, tensor, tuple(placed), access.gap)


def _whole(access: Access, name: str) -> Access:
    """An access to every element, with fresh indices that follow the storage order."""
    axes, blocked = [], any(axis.level.block for axis in access.axes)
    for n, axis in enumerate(access.axes):
        label = f"d{axis.level.dim}" if blocked else f"d{n}"
        side = axis.side if axis.level.block else axis.size
        index = Index(name + label, label, side)
        axes.append(Axis(axis.level, Affine.of(index), level_size(axis.level, side), False, side))
    return replace(access, axes=tuple(axes))


def relaid(
    access: Access, order: Permutation, name: str, estimates: Estimates
) -> tuple[Assignment, Access]:
    """The copy of these levels in this order, and the access that reads it in place of `access`."""
    source = _whole(access, name)

    def plain(axes: Sequence[Axis]) -> list[Axis]:
        return [
            axes[n]._replace(size=axes[n].side) if axes[n].level.block else axes[n] for n in order
        ]

    depth = access.sparse_depth
    blocked = any(axis.level.block for axis in access.axes)
    sparse = (
        max((at + 1 for at, n in enumerate(order) if n < depth or blocked), default=0)
        if depth
        else 0
    )
    kinds: list[Kind] = [COMPRESSED] * sparse + [DENSE] * (len(order) - sparse)
    first = plain(source.axes)[0]
    if sparse > 1 and estimates.target.affordable(
        estimates.size(first.size), 2 * estimates.entries(access)
    ):
        # This is what one counting pass can build.
        kinds[:sparse] = [DENSE, COMPRESSED, *[SINGLETON] * (sparse - 2)]
    target = with_kinds(access, name, plain(source.axes), kinds)
    return Assignment(target, source), with_kinds(access, name, plain(access.axes), kinds)


def between(source: Access, target: Access) -> Assignment:
    """The copy of one tensor into another that has the same levels, but of other kinds."""
    whole = _whole(source, source.tensor)
    axes = (
        ours._replace(subscript=theirs.subscript)
        for ours, theirs in zip(target.axes, whole.axes, strict=True)
    )
    return without_unit_loops(Assignment(replace(target, axes=tuple(axes)), whole))


def unblocked_order(access: Access) -> Permutation:
    """One level for each dimension, in the order in which the dimensions first appear."""
    dims = [axis.level.dim for axis in access.axes]
    return tuple(dims.index(dim) for dim in dict.fromkeys(dims))


def arrangements(target: Access, body: Expr) -> list[Arrangement]:
    """Sets of sparse operands to transpose, each with the loop orders that it suits."""
    # A computed subscript needs its level to stay where it is.
    movable = (a for a in accesses(body) if not a.raw and not a.children)
    sparse = [a for a in movable if a.sparse_depth and len(a.free) > 1]
    found: dict[frozenset[object], Arrangement] = {}
    for order in _orders(target, sparse):
        wanted = {access: _concordant(access, order) for access in sparse}
        moved = {a: p for a, p in wanted.items() if p != tuple(range(len(p)))}
        singly = [{a: p} for a, p in moved.items()] if len(moved) <= 3 else []
        # A copy in the same order also helps, by giving a first level that needs no search.
        first = {
            a: p
            for a, p in wanted.items()
            if not a.axes[0].level.kind.full and order[0] not in a.loops[0] and a.loops[0]
        }
        for choice in filter(None, (moved, moved | first, *singly)):
            suited = found.setdefault(frozenset(choice.items()), Arrangement(choice, [])).suits
            suited += [tuple(order)] * (choice is moved or not suited)
    return list(found.values())


def _concordant(access: Access, order: Sequence[Index]) -> Permutation:
    # The dense levels at the bottom can be reached in any order, so they stay.
    depth = access.sparse_depth
    ranks = [min(map(order.index, loops), default=-1) for loops in access.loops[:depth]]
    if ranks == sorted(ranks) or [r for r in ranks if r >= 0] == sorted(r for r in ranks if r >= 0):
        return tuple(range(len(access.axes)))
    return (*sorted(range(depth), key=ranks.__getitem__), *range(depth, len(access.axes)))


def _in_storage_order(access: Access) -> list[Index]:
    return [i for axis in access.axes for i in axis.subscript.indices if i.size is not None]


def _orders(target: Access, sparse: list[Access]) -> Iterator[list[Index]]:
    indices = list(dict.fromkeys(i for a in sparse for i in _in_storage_order(a)))
    if len(indices) <= 4:
        yield from map(list, itertools.permutations(indices))
        return
    # Too many to try all: start from the result, or from one index, and follow the operands.
    leaders = [_in_storage_order(a) for a in (target, *sparse[:6])]
    for start in (*leaders, *(leader[:1] for leader in leaders), *([i] for i in indices[:8])):
        order, waiting = list(start), list(sparse)
        while waiting:
            touched = next((a for a in waiting if not a.free.isdisjoint(order)), waiting[0])
            waiting.remove(touched)
            order += [index for index in _in_storage_order(touched) if index not in order]
        yield order
