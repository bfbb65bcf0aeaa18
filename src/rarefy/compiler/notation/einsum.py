"""NumPy's `einsum` subscripts, as a front end."""

from __future__ import annotations

import string
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from rarefy.base import limits
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax


def einsum_operands(operands: Sequence[Any]) -> dict[str, Any]:
    # To np.einsum, a Python number is an array like any other.
    arrays = (np.asarray(v) if isinstance(v, int | float | complex) else v for v in operands)
    return {f"operand{n}": operand for n, operand in enumerate(arrays)}


def einsum_program(subscripts: str, shapes: tuple[tuple[int, ...], ...]) -> syntax.Program:
    if not isinstance(subscripts, str):
        raise KindError(
            f'einsum\'s subscripts are a string such as "ij,j->i", not {type(subscripts).__name__}'
        )
    if len(subscripts) > limits.SOURCE_LENGTH or not 0 < len(shapes) <= limits.NESTING:
        raise InvalidError(
            f"einsum takes from 1 to {limits.NESTING} operands, and short subscripts"
        )
    return _program(subscripts.replace(" ", ""), shapes)


@lru_cache(maxsize=256)
def _program(subscripts: str, shapes: tuple[tuple[int, ...], ...]) -> syntax.Program:
    left, arrow, right = subscripts.partition("->")
    if len(terms := left.split(",")) != len(shapes):
        raise InvalidError(
            f"{subscripts!r} names {len(terms)} operands, but {len(shapes)} were given"
        )
    inputs = [_indices(term, len(shape)) for term, shape in zip(terms, shapes, strict=True)]
    used = [index for indices in inputs for index in indices]
    dots = sorted({index for index in used if index[0] == "."}, key=lambda index: -int(index[3:]))
    if arrow:
        if dots and "..." not in right:
            raise InvalidError(
                f"the result of {subscripts!r} needs an ellipsis for its operands' other dimensions"
            )
        output = _indices(right, len(right.replace("...", "")) + len(dots))
    else:
        output = dots + sorted(
            index for index in used if index[0] != "." and used.count(index) == 1
        )
    for index in output:
        if index not in used or output.count(index) > 1:
            raise InvalidError(
                f"the result of {subscripts!r} must name {index} once, and an operand must have it"
            )
    # A side of 1 is broadcast against another operand's longer one.
    long = {
        i
        for indices, shape in zip(inputs, shapes, strict=True)
        for i, n in zip(indices, shape, strict=True)
        if n != 1
    }
    factors: list[syntax.Node] = [
        syntax.ref(
            f"operand{number}",
            *(
                0 if n == 1 and i in long and indices.count(i) == 1 else i
                for i, n in zip(indices, shape, strict=True)
            ),
        )
        for number, (indices, shape) in enumerate(zip(inputs, shapes, strict=True))
    ]
    product = reduce(lambda a, b: syntax.apply("multiply", a, b), factors)
    summed = tuple(dict.fromkeys(index for index in used if index not in output))
    return (syntax.Statement("result", tuple(output), syntax.Reduction("einsum", summed, product)),)


def _indices(term: str, rank: int) -> list[str]:
    before, dots, after = term.partition("...")
    if wrong := [letter for letter in before + after if letter not in string.ascii_letters]:
        raise InvalidError(
            f"einsum's subscripts are letters and one ellipsis, but {term!r} has {wrong[0]!r}"
        )
    spare = rank - len(before) - len(after)
    if spare < 0 or (spare and not dots):
        raise InvalidError(f"the subscripts {term!r} do not fit an operand with {rank} dimensions")
    return [*before, *(f"...{n}" for n in range(spare, 0, -1)), *after]
