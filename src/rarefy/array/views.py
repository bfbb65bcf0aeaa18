"""Which traced values NumPy would give as views, through which a write reaches another array."""

from __future__ import annotations

from rarefy.array.formula import Formula
from rarefy.array.graph import Value
from rarefy.array.reshaping import merged_view
from rarefy.compiler.algebra.syntax import Ref


def bases(value: Value) -> list[Value]:
    """The dense arrays that it is a view of. What index arrays pick is a copy."""
    source = value.source
    reads = isinstance(source, Formula) and isinstance(source.body, Ref) and len(value.args) == 1
    if not (reads or getattr(source, "func", None) is merged_view):
        return []
    base = value.args[0]
    return [base] * base.dense + bases(base)
