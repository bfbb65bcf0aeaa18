"""Which rows of a dense operand each chunk of a sparse one reads, so that no others are sent."""

from __future__ import annotations

import itertools
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefy.core.tensor import Tensor
from rarefy.dask._chunks import Block, Cuts, cuts_of, stem
from rarefy.dask._regions import Span, overlaps

Footprints = dict[Block, list[Span]]


def touched(array: Any, box: tuple[Span, ...], dim: int, cuts: Cuts) -> list[Span] | None:
    """For each part between two `cuts`, the span of `dim` that has this box's entries, if any.

    None unless the chunks exist already, since building a graph must not compute any.
    """
    known = vars(array).setdefault("_rarefy_footprints", {})  # so they live as long as it does
    if (key := (stem(array), dim, cuts)) not in known:
        if (found := _footprints(array, dim, cuts)) is None:
            return None
        known[key] = found
    sides = (
        [n for n, _ in overlaps(cuts_of(s), span)]
        for s, span in zip(array.chunks, box, strict=True)
    )
    spans = sorted(span for block in itertools.product(*sides) for span in known[key][block])
    parts = itertools.groupby(spans, lambda span: np.searchsorted(cuts, span[0], "right"))
    return [(own[0][0], max(stop for _, stop in own)) for own in (list(part) for _, part in parts)]


def _footprints(array: Any, dim: int, cuts: Cuts) -> Footprints | None:
    graph, origins = dict(array.__dask_graph__()), cuts_of(array.chunks[dim])
    chunks: dict[Block, Any] = {
        block: graph.get((stem(array), *block)) for block in np.ndindex(array.numblocks)
    }
    tasks = {block: _Spans(dim, origins[block[dim]], cuts) for block in chunks}
    if all(isinstance(chunk, Tensor) for chunk in chunks.values()):
        return {block: tasks[block](chunk) for block, chunk in chunks.items()}
    future = getattr(sys.modules.get("distributed"), "Future", ())
    if not all(isinstance(c, future) and c.status == "finished" for c in chunks.values()):
        return None
    asked = {block: chunk.client.submit(tasks[block], chunk) for block, chunk in chunks.items()}
    return {block: answer.result() for block, answer in asked.items()}


@dataclass(frozen=True, slots=True)
class _Spans:
    dim: int
    origin: int
    cuts: Cuts

    def __call__(self, chunk: Tensor) -> list[Span]:
        met = np.unique(chunk.to_coords()[0][self.dim]) + self.origin
        edges = itertools.pairwise(met.searchsorted(self.cuts))
        return [(int(met[first]), int(met[last - 1]) + 1) for first, last in edges if first < last]
