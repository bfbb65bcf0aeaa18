"""Matrix products and other contractions."""

from __future__ import annotations

import string
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.array.axes import Shape, broadcast_shape, integer, integers, some_axes
from rarefy.array.elementwise import cast, conj, pointwise
from rarefy.array.formula import Formula, names, read, read_broadcast
from rarefy.array.rearranging import moveaxis
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import Traced, as_array, is_array_like, perform
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.syntax import Reduction, apply
from rarefy.compiler.notation.einsum import einsum_operands, einsum_program
from rarefy.core.interop import dask_array_among, is_on_gpu
from rarefy.core.kernels import build
from rarefy.core.tensor import Tensor
from rarefy.formats import checks
from rarefy.formats.format import Spelling, at_rank, is_dense

_CONCRETE = {Tensor, np.ndarray}


def matmul_operator(left: Any, right: Any) -> Any:
    if type(left) in _CONCRETE and type(right) in _CONCRETE:  # the hot path of iterative solvers
        return _matmul(left.shape, right.shape)(left, right)
    if is_on_gpu(left) and is_on_gpu(right):  # the result is then an array of their library
        return _matmul(tuple(left.shape), tuple(right.shape))(left, right)
    if is_array_like(left) and is_array_like(right):
        return matmul(left, right)
    if dask_array_among((left, right)) is not None:  # a kernel's result is then lazy
        return _matmul(left.shape, right.shape)(left, right)
    return NotImplemented


def matmul(x1: Any, x2: Any, *, axes: Any = None, dtype: Any = None) -> Any:
    left, right = (as_array(x) if dtype is None else cast(as_array(x), dtype) for x in (x1, x2))
    if axes is not None:  # NumPy spells `D @= A` with these
        ours, theirs, placed = (integers(each, "an axis") for each in axes)
        if (len(ours), len(theirs)) != (min(left.ndim, 2), min(right.ndim, 2)):
            raise InvalidError(f"the axes {axes} do not fit the shapes {left.shape}, {right.shape}")
        left = moveaxis(left, ours, range(-len(ours), 0))
        right = moveaxis(right, theirs, range(-len(theirs), 0))
        return moveaxis(matmul(left, right), range(-len(placed), 0), placed)
    return perform(_matmul(left.shape, right.shape), left, right)


@lru_cache(maxsize=1024)
def _matmul(left: Shape, right: Shape) -> Formula:
    if not left or not right:
        raise InvalidError("@ needs operands with at least one dimension; use * for a scalar")
    _check_lengths(left, [len(left) - 1], right, [max(len(right) - 2, 0)])
    batch = broadcast_shape([left[:-2], right[:-2]])
    outer = names(len(batch), "b")
    rows, columns = ("i",) * (len(left) > 1), ("j",) * (len(right) > 1)
    first = read(0, *read_broadcast(0, left[:-2], outer, batch).subscripts, *rows, "k")
    second = read(1, *read_broadcast(1, right[:-2], outer, batch).subscripts, "k", *columns)
    body = Reduction("einsum", ("k",), apply("multiply", first, second))
    return Formula((*outer, *rows, *columns), body)


def _check_lengths(left: Shape, ours: Sequence[int], right: Shape, theirs: Sequence[int]) -> None:
    if len(ours) != len(theirs):
        raise InvalidError(f"cannot pair {len(ours)} axes with {len(theirs)}")
    for a, b in zip(ours, theirs, strict=True):
        if left[a] != right[b]:
            raise InvalidError(
                f"cannot multiply the shapes {left} and {right}: axis {a} of the first has "
                f"length {left[a]}, but axis {b} of the second has length {right[b]}"
            )


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    left, right = as_array(a), as_array(b)
    if not np.iterable(axes):
        count = integer(axes, "axes")
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise InvalidError(f"axes is a number or a pair of lists of axes, not {axes!r}")
    ours, theirs = some_axes(axes[0], left.ndim), some_axes(axes[1], right.ndim)
    _check_lengths(left.shape, ours, right.shape, theirs)
    summed = names(len(ours), "k")
    first, second = (
        [summed[paired.index(dim)] if dim in paired else f"{letter}{dim}" for dim in range(rank)]
        for letter, paired, rank in (("i", ours, left.ndim), ("j", theirs, right.ndim))
    )
    body = Reduction("einsum", summed, apply("multiply", read(0, *first), read(1, *second)))
    return perform(Formula(tuple(i for i in first + second if i not in summed), body), left, right)


def dot(a: Any, b: Any) -> Any:
    left, right = as_array(a), as_array(b)
    if not left.ndim or not right.ndim:
        return pointwise("multiply", left, right)
    return matmul(left, right) if right.ndim <= 2 else tensordot(left, right, (-1, -2))


def inner(a: Any, b: Any) -> Any:
    left, right = as_array(a), as_array(b)
    return tensordot(left, right, (-1, -1) if left.ndim and right.ndim else 0)


def outer(a: Any, b: Any) -> Any:
    return tensordot(reshape(a, -1), reshape(b, -1), 0)


def vdot(a: Any, b: Any) -> Any:
    left, right = as_array(a), as_array(b)
    if left.shape != right.shape:
        left, right = reshape(left, -1), reshape(right, -1)
    return tensordot(_conjugated(left), right, left.ndim)


def vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    left, right = (moveaxis(as_array(x), axis, -1) for x in (x1, x2))
    _check_lengths(left.shape, [left.ndim - 1], right.shape, [right.ndim - 1])
    return einsum("...k,...k->...", _conjugated(left), right)


def _conjugated(array: Any) -> Any:
    return conj(array) if array.dtype.kind == "c" else array


def einsum(subscripts: str, *operands: Any, format: Spelling | None = None) -> Any:
    """`np.einsum` for sparse and dense operands, ellipsis and broadcasting included."""
    if Traced not in map(type, operands):
        shapes = tuple(
            tuple((v if hasattr(v, "shape") else checks.as_array(v, f"operand {n}")).shape)
            for n, v in enumerate(operands)
        )
        program = einsum_program(subscripts, shapes)
        return build(program, format=format)(**einsum_operands(operands))
    arrays = list(map(as_array, operands))
    (statement,) = einsum_program(subscripts, tuple(array.shape for array in arrays))
    result = perform(Formula(statement.indices, statement.body), *arrays)
    if format is None:
        return result
    return result.to_numpy() if is_dense(at_rank(format, result.ndim)) else result.asformat(format)


def numpy_einsum(*operands: Any, optimize: Any = False, dtype: Any = None) -> Any:
    """With NumPy's signature. The planner always optimises."""
    if isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        pairs = len(operands) // 2 * 2
        subscripts, arrays = ",".join(map(_letters, operands[1::2])), operands[:pairs:2]
        subscripts += "".join(f"->{_letters(result)}" for result in operands[pairs:])
    if dtype is not None:
        arrays = tuple(as_array(array).astype(dtype) for array in arrays)
    return einsum(subscripts, *arrays)


def _letters(numbers: Sequence[Any]) -> str:
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    if any(n is not ... and not 0 <= integer(n, "a subscript") < len(alphabet) for n in numbers):
        raise InvalidError(f"einsum's subscripts lie between 0 and 51, unlike in {numbers}")
    return "".join("..." if n is ... else alphabet[n] for n in numbers)


def kron(a: Any, b: Any) -> Any:
    """The Kronecker product, as `np.kron` gives it."""
    left, right = as_array(a), as_array(b)
    rank = max(left.ndim, right.ndim)
    left, right = (reshape(x, (1,) * (rank - x.ndim) + x.shape) for x in (left, right))
    coarse, fine = names(rank), names(rank, "j")
    indices = tuple(index for pair in zip(coarse, fine, strict=True) for index in pair)
    blocks = Formula(indices, apply("multiply", read(0, *coarse), read(1, *fine)))
    shape = [m * n for m, n in zip(left.shape, right.shape, strict=True)]
    return reshape(perform(blocks, left, right), shape)
