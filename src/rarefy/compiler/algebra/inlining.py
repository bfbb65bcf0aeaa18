"""Which temporaries are read as their expressions, so that the planner can fuse them.

A fused value keeps its gaps where a stored one may not, so every front end asks here.
"""

from __future__ import annotations

from collections import Counter

from rarefy.base import limits
from rarefy.compiler.algebra import syntax

_LONG = 16  # statements
_TRIVIAL = 8  # nodes


def read_once(program: syntax.Program) -> list[bool]:
    """For each statement, whether it is a candidate for fusing with the one that reads it."""
    flags, uses = [], Counter[str]()
    for statement in reversed(program):
        once = uses.pop(statement.name, 0) == 1
        # Storing such a value costs less than reading its operand. Fused, a long chain of them
        # would be one deep expression, which the planner could only take apart again.
        flags.append(once and not (len(program) > _LONG and _shrinks(statement)))
        uses.update(read.name for read in syntax.reads(statement.body))
        uses[statement.name] += bool(statement.update)
    return flags[::-1]


def worth_inlining(once: bool, nodes: int, scalar: bool) -> bool:
    return (once and nodes < limits.NESTING) or (scalar and nodes < _TRIVIAL)


def _shrinks(statement: syntax.Statement) -> bool:
    """True if it reduces an operand that has all of its indices."""
    return any(
        set(statement.indices) < set(syntax.free_indices(read))
        for node in syntax.walk(statement.body)
        if isinstance(node, syntax.Reduction)
        for read in syntax.reads(node)
    )
