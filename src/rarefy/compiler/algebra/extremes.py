"""Where the largest elements are: `argmax`, `argmin` and `topk`.

`argmax` is a fold whose state is a pair: a value's rank, and its coordinate. The pair travels as
the bits of a complex number, so every loop order, vector and workspace can carry it as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rarefy.base import dtypes, limits
from rarefy.base.dtypes import BOOL, INT64
from rarefy.base.errors import KindError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.default_format import is_spread, sparse_accesses, sparse_levels
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Coordinate,
    Expr,
    Fold,
    Gate,
    Index,
    Present,
    cast,
    constant,
    extent,
    substitute,
)
from rarefy.compiler.algebra.guards import negated
from rarefy.compiler.algebra.operators import OPERATORS, OR, WHERE, Operator
from rarefy.compiler.algebra.problem import whole_access
from rarefy.compiler.algebra.reductions import everywhere, pattern_within, presence, reduction
from rarefy.compiler.algebra.support import fill, has_gaps, identity
from rarefy.formats.kinds import COMPRESSED, Largest
from rarefy.loops import real_math
from rarefy.loops.numbers import Complex, Number
from rarefy.loops.types import F64, I64
from rarefy.loops.values import Value, bitcast, select

_PAIR = np.dtype("complex128")


def _rank(value: Any) -> Any:
    """What `real_math.rank` gives, for a constant."""
    if value.dtype.kind != "f":
        return np.int64(int(value) - (2**63 if value.dtype == np.uint64 else 0))
    bits = (value + 0).view(f"i{value.itemsize}")
    largest = np.iinfo(bits.dtype).max
    return np.int64(largest if np.isnan(value) else bits ^ largest if bits < 0 else bits)


def _packed(rank: Any, at: Any) -> Any:
    return np.array([rank, at], INT64).view(_PAIR)[0]


def _unpacked(pair: Any) -> tuple[int, int]:
    rank, at = np.array([pair]).view(INT64).tolist()
    return rank, at


def _first_largest(a: Complex, b: Complex) -> Number:
    (ours, here), (theirs, there) = ([bitcast(part, I64) for part in pair] for pair in (a, b))
    wins = (theirs > ours) | (theirs.eq(ours) & (there < here))
    return _pair(select(wins, theirs, ours), select(wins, there, here))


def _pair(rank: Value, at: Value) -> Number:
    return Complex(bitcast(rank, F64), bitcast(at, F64))


def _place(pair: Complex) -> Value:
    return bitcast(pair.im, I64)


RANK = Operator("rank", real_math.rank, fold=_rank)
PAIR = Operator("pair", _pair, fold=_packed)
PLACE = Operator("place", _place, _place, lambda pair: _unpacked(pair)[1])
FIRST_LARGEST = Operator(
    "first_largest",
    _first_largest,
    _first_largest,
    lambda *pairs: min(pairs, key=lambda pair: (-_unpacked(pair)[0], _unpacked(pair)[1])),
    identity=lambda dtype: _packed(-(2**63), limits.SIDE),
    idempotent=True,
)
# The least of terms that rise with the loops, which may therefore stop at the first.
FIRST = replace(
    OPERATORS["minimum"], name="first", fold=np.minimum, identity=lambda dtype: limits.SIDE
)


def place_of(greatest: bool, index: Index, body: Expr, context: Context) -> Expr:
    """As in NumPy: a nan wins, the first of equals wins, and gaps count."""
    if body.dtype.kind == "c":  # its rank would need a pair to itself
        inner = context.index(index.label, index.extent)  # as it lies inside a loop over `index`
        line = substitute(body, {index: Affine.of(inner)})
        best = reduction(OPERATORS["maximum" if greatest else "minimum"], (inner,), line)
        equal = call(BOOL, OPERATORS["equal"], body, everywhere(best))
        wins = call(BOOL, OR, equal, call(BOOL, OPERATORS["isnan"], body))
        return place_of(True, index, wins, context)

    def pair(value: Expr, at: Expr) -> Expr:
        value = cast(value, dtypes.accumulator(value.dtype))
        if not greatest:
            flip = OPERATORS["negative" if value.dtype.kind == "f" else "invert"]
            value = call(value.dtype, flip, value)
        return call(_PAIR, PAIR, call(INT64, RANK, value), at)

    def over(op: Operator, condition: Expr, term: Expr) -> Fold:
        return Fold(
            term.dtype, op, (index,), Gate(term.dtype, condition, term, identity(op, term.dtype))
        )

    here, gap = Coordinate(INT64, Affine.of(index)), fill(body)
    pattern = pattern_within((index,), body)
    if pattern is None and gap is not None and has_gaps(body):
        pattern = presence(body), gap
    if pattern is None:
        return call(INT64, PLACE, Fold(_PAIR, FIRST_LARGEST, (index,), pair(body, here)))
    there, elsewhere = pattern
    stored = over(FIRST_LARGEST, there, pair(body, here))
    # This loop soon ends. With an index of its own, it leaves the other free to be a vector.
    other = context.index(index.label, index.extent)
    first_gap = substitute(over(FIRST, negated(there), here), {index: Affine.of(other)})
    some = call(BOOL, OPERATORS["less"], first_gap, extent(index.extent))
    of_gaps = call(_PAIR, WHERE, some, pair(elsewhere, first_gap), identity(FIRST_LARGEST, _PAIR))
    place = everywhere(call(INT64, PLACE, call(_PAIR, FIRST_LARGEST, stored, of_gaps)))
    # With no entries all are equal, and the first wins.
    return Gate(INT64, Present(BOOL, stored), place, constant(INT64, 0))


def selects(target: Access) -> bool:
    """True for the temporary of a `topk`."""
    return any(isinstance(axis.level.kind, Largest) for axis in target.axes)


def largest(
    body: Expr, indices: Sequence[Index], along: Index, count: str, context: Context
) -> Access:
    """A temporary whose last level is `along`, and keeps only the largest of each segment.

    `count` is the symbol for their number.
    """
    if body.dtype.kind == "c":
        raise KindError(f"topk needs numbers that have an order, not {body.dtype}")
    gap = fill(body) or constant(body.dtype, 0)
    body = body if has_gaps(body) else everywhere(body)
    order = [*(index for index in indices if index != along), along]
    carriers = [] if is_spread(body) else sparse_accesses(body)
    *outer, last = sparse_levels(carriers, order, [indices.index(index) for index in order])
    tensor = context.fresh("r")
    written, read = (
        whole_access(tensor, [*outer, last._replace(kind=kind)], indices, gap)
        for kind in (Largest(count), COMPRESSED)
    )
    context.assignments.append(Assignment(written, body))
    return read
