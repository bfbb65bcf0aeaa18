"""One stage as tasks: a kernel for each block of its indices, and a tree for its reduction."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.extents import reach
from rarefy.compiler.algebra.syntax import (
    Gather,
    IndexValue,
    Node,
    Reduction,
    Ref,
    Scatter,
    Statement,
    Subscript,
)
from rarefy.compiler.algebra.translate import REDUCTIONS
from rarefy.compiler.describe import Description
from rarefy.compiler.notation.stages import Stage, factors
from rarefy.core.tensor import Tensor
from rarefy.dask._chunks import Cuts, as_array, blocks_of, cuts_of
from rarefy.dask._footprints import touched
from rarefy.dask._outcome import meta
from rarefy.dask._regions import Key, Regions, Span, overlaps
from rarefy.dask._tasks import Combine, Compute, Spread, Zeros

_FAN_IN = 4  # partial results that one task of a tree holds at once

Read = Ref | Gather


@dataclass(slots=True)
class _Local:
    """The statement in a block's own coordinates, in which each index starts at 0.

    Each distinct read has an operand of its own: the box of the array that the block reads.
    Where that box does not start with the block, an offset given at each call makes up for it,
    so that all blocks share their machine code. A computed subscript may go anywhere in its
    dimension, so the box has all of that.
    """

    arrays: Mapping[str, Any]
    reads: dict[Read, str] = field(default_factory=dict)
    offsets: dict[tuple[Read | None, int, Subscript], str] = field(default_factory=dict)

    def rewrite(self, node: Node) -> Node:
        if isinstance(node, IndexValue):
            return IndexValue(self._shifted(None, 0, node.subscript))
        if isinstance(node, Ref | Gather) and node.name in self.arrays:
            name = self.reads.setdefault(node, f"{node.name}.{len(self.reads)}")
            parts = enumerate(syntax.places(node))
            return syntax.element(name, *(self._place(node, dim, part) for dim, part in parts))
        return syntax.map_children(node, self.rewrite)

    def _place(self, read: Read, dim: int, part: Node) -> Node:
        if not isinstance(part, IndexValue):
            return self.rewrite(part)
        return part if part.subscript.bare else IndexValue(self._shifted(read, dim, part.subscript))

    def _shifted(self, ref: Read | None, dim: int, subscript: Subscript) -> Subscript:
        name = self.offsets.setdefault((ref, dim, subscript), f"offset.{len(self.offsets)}")
        return Affine(subscript.terms) + Affine.of(name)

    def place(
        self, origins: Mapping[str, int], sizes: Mapping[str, int]
    ) -> tuple[dict[Read, tuple[Span, ...]], dict[str, int]]:
        """For one block, the box that each read takes, and the offsets."""

        def first(subscript: Subscript) -> int:
            return subscript.constant + sum(step * origins[i] for i, step in subscript.terms)

        def span(subscript: Subscript | None, side: int) -> Span:
            if subscript is None:
                return 0, side
            low, high = reach(Affine(subscript.terms, first(subscript)), sizes)
            start = min(max(low, 0), side)
            return start, min(max(high + 1, start), side)

        boxes = {
            r: tuple(map(span, syntax.affine(r), self.arrays[r.name].shape)) for r in self.reads
        }
        return boxes, {
            name: first(subscript) - (boxes[ref][dim][0] if ref else 0)
            for (ref, dim, subscript), name in self.offsets.items()
        }


def blockwise(
    name: str,
    stage: Stage,
    cuts: Mapping[str, Cuts],
    arrays: Mapping[str, Any],
    scalars: Mapping[str, Any],
    result: Description,
    compile: Callable[..., Any],
) -> Any:
    """`cuts` has the result's indices, then any of the top reduction's that span chunks."""
    local = _Local(arrays)
    body = local.rewrite(stage.body)
    kernel = compile((Statement(stage.name, stage.indices, body),))
    names, whole = tuple(local.reads.values()), stage.sizes
    layer: dict[Any, Any] = {}
    regions = {n: Regions(array, f"{n}-{name}", layer) for n, array in arrays.items()}
    rank = len(stage.indices)
    tree = _Tree.of(name, stage, result, compile) if len(cuts) > rank else None
    deciding = _summed_factors(body).intersection(names) if tree else frozenset()

    def task(block: tuple[int, ...]) -> tuple[Any, ...]:
        spans = {i: side[n : n + 2] for (i, side), n in zip(cuts.items(), block, strict=True)}
        sizes = whole | {index: stop - start for index, (start, stop) in spans.items()}
        origins = dict.fromkeys(whole, 0) | {index: start for index, (start, _) in spans.items()}
        boxes, offsets = local.place(origins, sizes)
        fill = None if tree else result.fill
        corners = tuple(tuple(start for start, _ in box) for box in boxes.values())
        compute = Compute(kernel, names, corners, {**scalars, **offsets}, sizes, deciding, fill)
        return compute, *(operand(ref, boxes) for ref in boxes)

    def operand(read: Read, boxes: dict[Read, tuple[Span, ...]]) -> Any:
        """Its key, or a task inside the kernel's that puts the rows which are read together."""
        array, region, box = arrays[read.name], regions[read.name], boxes[read]
        spans = _rows_read(read, stage.body, arrays, boxes)
        if spans is None or 2 * sum(stop - start for start, stop in spans) > box[0][1] - box[0][0]:
            return region.key(box)
        shape, starts = tuple(b - a for a, b in box), tuple(start - box[0][0] for start, _ in spans)
        return Spread(shape, array.dtype, starts), *(region.key((s, *box[1:])) for s in spans)

    sides = list(cuts.values())
    chunks = tuple(tuple(b - a for a, b in itertools.pairwise(side)) for side in sides[:rank])
    for block in blocks_of(sides):
        layer[(f"partial-{name}" if tree else name, *block)] = task(block)
    if tree:
        for block in blocks_of(sides[:rank]):
            leaves = [(f"partial-{name}", *block, *rest) for rest in blocks_of(sides[rank:])]
            shape = tuple(lengths[n] for lengths, n in zip(chunks, block, strict=True))
            layer |= tree.tasks(block, leaves, Zeros(shape, result.format, result.dtype))
    return as_array(name, layer, chunks, meta(result), list(arrays.values()))


def _rows_read(
    read: Read, body: Node, arrays: Mapping[str, Any], boxes: Mapping[Read, tuple[Span, ...]]
) -> list[Span] | None:
    """The rows of a dense operand that meet the entries of a sparse factor, if those are known."""
    dense, (row, *_) = arrays[read.name], (*syntax.affine(read), None)
    if not isinstance(dense._meta, np.ndarray) or row is None or not row.bare:
        return None
    cuts, (low, high) = cuts_of(dense.chunks[0]), boxes[read][0]
    summed = isinstance(body, Reduction) and body.function in ("sum", "einsum")
    for mask in factors(syntax.children(body)[0] if summed else body):
        if len(overlaps(cuts, (low, high))) < 2 or not isinstance(mask, Ref) or mask not in boxes:
            continue
        sparse, subscripts = arrays[mask.name], syntax.affine(mask)
        if isinstance(sparse._meta, Tensor) and sparse._meta.fill_value == 0 and row in subscripts:
            spans = touched(sparse, boxes[mask], subscripts.index(row), cuts)
            clipped = ((max(start, low), min(stop, high)) for start, stop in spans or ())
            return None if spans is None else [(a, b) for a, b in clipped if a < b]
    return None


def _summed_factors(body: Node) -> frozenset[str]:
    if isinstance(body, Reduction) and body.function in ("sum", "einsum"):
        return frozenset(part.name for part in factors(body.body) if isinstance(part, Ref))
    return frozenset()


@dataclass(frozen=True, slots=True)
class _Tree:
    name: str
    kernel: Callable[..., Any]

    @staticmethod
    def of(name: str, stage: Stage, result: Description, compile: Callable[..., Any]) -> _Tree:
        assert isinstance(stage.body, Reduction | Scatter)
        function = stage.body.function
        operator = "add" if function == "einsum" else REDUCTIONS.get(function, function)
        indices = tuple(f"d{dim}" for dim in range(len(stage.indices)))
        body = syntax.apply(operator, syntax.ref("left", *indices), syntax.ref("right", *indices))
        program = (Statement("both", indices, body),)
        return _Tree(name, compile(program, format=result.format, order=None))

    def tasks(self, block: tuple[int, ...], keys: list[Key], zeros: Zeros) -> dict[Key, Any]:
        tasks: dict[Key, Any] = {}
        while len(keys) > _FAN_IN:
            groups = [keys[n : n + _FAN_IN] for n in range(0, len(keys), _FAN_IN)]
            keys = []
            for group in groups:
                keys.append(key := (f"combine-{self.name}", *block, len(tasks)))
                tasks[key] = (Combine(self.kernel, None), *group)
        tasks[(self.name, *block)] = (Combine(self.kernel, zeros), *keys)
        return tasks
