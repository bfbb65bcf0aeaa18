"""Turns "add into x[2*i + p]" into a statement whose left side has plain indices.

Each subscript is set equal to a target index and solved for one of its own:

    x.grad[2*i + p] += g[i] * f[p]      is      x.grad[d] = sum(g[i] * f[d - 2*i], i)

What is left is to keep the solved index, here `d - 2*i`, inside its extent.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import Ref, Subscript
from rarefy.compiler.notation.stages import new_index
from rarefy.torch._programs import ONE, Extents, Slot

# Up to this extent, an index is kept in range by reading a vector of that length, since loops
# skip what an operand does not have. A longer one is compared, which takes no memory.
_WINDOW = 4096


@dataclass(frozen=True, slots=True)
class Solution:
    values: dict[str, Subscript]  # of the solved indices
    summed: tuple[str, ...]  # the others
    bounded: tuple[tuple[Subscript, Slot], ...]  # the values that may leave their extents


def long_slots(extents: Extents) -> frozenset[Slot]:
    return frozenset(slot for slot, extent in enumerate(extents) if extent > _WINDOW)


def solve(
    ref: Ref,
    targets: tuple[str, ...],
    indices: tuple[str, ...],
    guarded: Collection[str],
    extents: dict[str, Slot],
    long: Collection[Slot],
) -> Solution:
    """Solve `ref.subscripts == targets`. The `guarded` indices are already kept in range."""
    values: dict[str, Subscript] = {}

    def known(subscript: Subscript) -> Subscript:
        return subscript.substitute(lambda index: values.get(index, Affine.of(index)))

    pairs = zip(ref.subscripts, targets, strict=True)
    for original, target in sorted(pairs, key=lambda pair: len(pair[0].terms)):
        subscript = known(original)
        units = [index for index, step in subscript.terms if abs(step) == 1 and index in indices]
        if not units:
            # x[2*i] is x[2*i + u], where u is always 0.
            units = [new_index("u", ONE, extents)]
            subscript += Affine.of(units[0])
        index = max(units, key=lambda unit: (extents[unit] in long, unit in guarded))
        step = subscript.coefficient(index)
        values[index] = Affine.of(index) + (Affine.of(target) + subscript * -1) * step
        values = {solved: known(value) for solved, value in values.items()}
    bounded = tuple(
        (value, extents[index])
        for index, value in values.items()
        if index not in guarded and extents.get(value.bare or "") != extents[index]
    )
    return Solution(values, tuple(index for index in indices if index not in values), bounded)
