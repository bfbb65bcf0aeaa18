"""Gives each loop an index that rises from 0, and states the loop's variable in terms of it.

`for i in reversed(range(1, n))` has `i = (n - 1) - t`, for `t` below `n - 1`. Subscripts stay
affine, so a loop in any direction can walk a sparse level.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from rarefy.base import limits
from rarefy.base.errors import InvalidError, RangeError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.extents import reach, resolved
from rarefy.compiler.algebra.syntax import Gather, Loop, Node, Ref, Subscript, Write


@dataclass(frozen=True, slots=True)
class Rising:
    """The index runs from `start` for as long as `step` times it is below `stop`."""

    index: str
    extent: int  # a bound on it, whatever the outer loops' indices are
    start: Subscript
    stop: Subscript
    step: int
    body: tuple[Rising | Write, ...]


def rising(
    loop: Loop, values: Mapping[str, Subscript], extents: Mapping[str, int], offsets: dict[str, int]
) -> Rising:
    """`values` are the outer loops' variables. Numbers that it works out are added to `offsets`."""

    def ends(bound: Subscript) -> tuple[int, int]:
        low, high = reach(resolved(bound, offsets), extents)
        if max(abs(low), abs(high)) > limits.SIDE:
            raise RangeError(f"the bounds of the loop over {loop.index} reach past 2**62")
        return low, high

    def offset(number: int) -> Subscript:
        if number == 0:
            return Affine()
        offsets[name := f"{loop.index}'{len(offsets)}"] = number
        return Affine.of(name)

    start, stop = (_changed(bound, values) for bound in (loop.start, loop.stop))
    index, step, reverse = Affine.of(loop.index), loop.step, loop.reverse
    if step == -1:
        start, stop, step, reverse = stop + 1, start + 1, 1, not reverse
    if step == 1:
        low, high = ends(start)[0], ends(stop)[1]
        count, origin = max(high - low, 0), offset(high - 1 if reverse else low)
        value = origin + index * (-1 if reverse else 1)
        first, last = start + origin * -1, stop + origin * -1
        first, last = (last * -1 + 1, first * -1 + 1) if reverse else (first, last)
    else:
        first, last = Affine(), (stop + start * -1) * (1 if step > 0 else -1)
        count, value = max(-(-ends(last)[1] // abs(step)), 0), start + index * step
        if reverse and not extents.keys().isdisjoint(last.indices):
            raise InvalidError(
                f"the length of the loop over {loop.index} depends on an outer loop, so it cannot "
                "be both reversed and have a step; give range a negative step"
            )
        if reverse:
            value = start + offset((count - 1) * step) + index * -step
    inner, within = {**values, loop.index: value}, {**extents, loop.index: count}
    body = tuple(
        rising(part, inner, within, offsets) if isinstance(part, Loop) else _moved(part, inner)
        for part in loop.body
    )
    return Rising(loop.index, count, first, last, abs(step), body)


def _changed(subscript: Subscript, values: Mapping[str, Subscript]) -> Subscript:
    return subscript.substitute(lambda name: values.get(name, Affine.of(name)))


def _moved(write: Write, values: Mapping[str, Subscript]) -> Write:
    def visit(node: Node) -> Node:
        return syntax.map_children(
            syntax.map_subscripts(node, lambda s: _changed(s, values)), visit
        )

    target = visit(write.target)
    assert isinstance(target, Ref | Gather)
    return replace(write, target=target, body=visit(write.body))
