"""Packs the columns that one vector reads of a dense operand into a panel of their own.

In the operand they lie a whole row apart. The CPU does not fetch ahead across such steps, and a
step that is a power of two sends them all to the same few sets of the cache.
"""

from __future__ import annotations

from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.scope import Scope
from rarefy.compiler.schedule.tree import Loop
from rarefy.loops import numbers
from rarefy.loops.types import I64, U8
from rarefy.loops.values import Value, cast, ramp

_LINE = 64  # bytes


def with_panels(phase: Phase, scope: Scope, loop: Loop) -> Scope:
    """The scope of a trip of this vector loop, in which its panels stand for the operands."""
    panels = {access: _packed(phase, scope, loop, access) for access in loop.packs}
    return scope._replace(panels=panels)


def _packed(phase: Phase, scope: Scope, loop: Loop, access: Access) -> Value:
    code, dtype, source = phase.code, access.dtype, phase.values(access)
    columns, rows = scope.coords[loop.index], phase.volume(access, 0, -1)
    lanes = columns.type.lanes  # the last trip may have fewer
    memory = phase.scratch("memory", U8, rows * (loop.lanes * dtype.itemsize) + _LINE, zeroed=False)
    panel = code.let("panel", cast((cast(memory, I64) + (_LINE - 1)) & -_LINE, source.type))
    with code.loop("row", 0, rows) as row:
        at = row * phase.size(access.axes[-1].size) + columns
        value = numbers.read(source, dtype, at, scope.readable)
        numbers.write(code, panel, dtype, ramp(row * lanes, 1, lanes), value)
    return panel
