"""Rules that keep a long floating sum as accurate as a pairwise one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rarefy.compiler.schedule import sums
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.pricing import Price
from rarefy.compiler.schedule.tree import (
    Nest,
    Place,
)


def blocks(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """A fold adds up a block of terms at a time, and the blocks' totals with compensation."""
    target = setting.target
    if branches := sums.drifting_branches(nest, target):
        yield grown(nest, target, *(replace(b, block=target.longest_sum) for b in branches))


def compensate(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """Each element of the result keeps what its sum has lost, and adds that to the next term."""
    if sums.is_floating_sum(nest, nest.combine, nest.target.dtype) and not nest.over:
        yield replace(nest, compensated=True)


def flush(nest: Nest, cost: Price, setting: Setting) -> Iterator[Nest]:
    """A block of rows is added up plainly, and compensated only as it joins the result.

    That costs a pass over the result for each block, and nothing for each term.
    """
    if nest.compensated and nest.sink == Place() and not nest.split:
        first = nest.inner[0]
        if set(nest.order) - nest.target.free == {first.index} and first.lanes == 1:
            rows = sums.block_rows(nest, setting.estimates)
            yield grown(nest, setting.target, replace(first, flushes=rows))
