"""What a plan may know of the data. Calls in one cell share a plan, which depends on nothing else.

So equal operands always get the same plan and the same bits, whatever has run before.
"""

from __future__ import annotations

from typing import NamedTuple

from rarefy.compiler.algebra.elaborate import operand_tensor
from rarefy.compiler.algebra.expr import Access, accesses
from rarefy.compiler.templates import Template


class Nominal(NamedTuple):
    """The sizes that a job is planned for, whatever its own are."""

    side: int
    width: int
    rows: int  # of a first sparse level; the rest are for each parent
    fibres: int
    entries: int
    vector: int


ORDINARY = Nominal(1 << 14, 32, 1 << 13, 4, 16, 256)
TOY = Nominal(8, 8, 4, 2, 2, 4)  # for which no second step pays, so that there is least to compile

STENCIL = 8  # entries in a row, at most


class Segments(NamedTuple):
    """What a sample shows of a level."""

    typical: int = 0  # the length of the segment around a typical entry; 0 if unknown
    regular: bool = False  # most segments are as long as the one before
    crossing: int = 0  # the entries with a typical entry's coordinate, if they are enough to show
    heaviest: int = 0  # the most entries with one coordinate, likewise
    longest: int = 0  # of the segments, if it would keep many threads waiting


class Cell(NamedTuple):
    sizes: tuple[int, ...]  # for each of a template's `sized`
    counts: tuple[tuple[int, ...], ...]  # for each operand, the positions in each level
    multiples: tuple[tuple[str, int], ...] = ()  # the symbols that each block's side divides
    twins: tuple[tuple[str, str], ...] = ()
    segments: tuple[tuple[Segments, ...], ...] = ()  # for each operand, if samples were taken
    widths: tuple[tuple[str, int], ...] = ()  # that are compiled in
    stencils: tuple[bool, ...] = ()  # for each operand, whether its rows are short and regular


def rounded(count: int) -> int:
    """To the middle of its range between powers of two: 5 to 8 give 6."""
    return 3 << (count - 1).bit_length() - 2 if count > 2 else count


def nominal(template: Template, cell: Cell, scale: Nominal) -> Cell:
    """Nominal sizes in place of the cell's own. A plan for them serves every small job."""
    sizes = {s: scale.width if s in template.widths else scale.side for s in template.sized}
    read = [access for _, body in template.problem.assignments for access in accesses(body)]
    counts, segments = [], []
    for position, levels in enumerate(cell.counts):
        tensor = operand_tensor(position)
        own = (a for a in read if a.tensor == tensor and len(a.axes) >= len(levels))
        access = next(own, None)
        stencil = any(cell.stencils[position : position + 1])
        like = scale._replace(entries=rounded(STENCIL)) if stencil else scale
        counts.append(_counts(access, sizes, like)[: len(levels)] if access else (1,) * len(levels))
        segments.append((Segments(), Segments(STENCIL, regular=True)) if stencil else ())
    return Cell(tuple(sizes.values()), tuple(counts), cell.multiples, cell.twins, tuple(segments))


def _counts(access: Access, sizes: dict[str, int], scale: Nominal) -> tuple[int, ...]:
    counts, last = [1], access.sparse_depth - 1
    for depth, axis in enumerate(access.axes):
        kind, side = axis.level.kind, axis.size.value(sizes)
        if kind.full or kind.fanout:
            each = kind.fanout or side
        elif access.repeats(depth):  # a list has a position for each entry in all its levels
            each = scale.entries * (min(side, scale.rows) if counts[-1] == 1 else 1)
        elif counts[-1] == 1:
            each = min(side, scale.vector if depth == last else scale.rows)
        else:
            each = min(side, scale.entries if depth == last else scale.fibres)
        counts.append(counts[-1] * each)
    return tuple(counts[1:])
