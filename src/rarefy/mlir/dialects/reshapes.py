"""Reshapes, slices and concatenation. Their kernels depend on sizes, so they are built late."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import Node, Statement, Subscript, apply, ref
from rarefy.core.construct import from_coords
from rarefy.core.kernels import build
from rarefy.core.tensor import Tensor
from rarefy.mlir import limits
from rarefy.mlir.dialects.constants import known
from rarefy.mlir.dialects.tensor import checked_extents
from rarefy.mlir.ir import Extent, Frame, Meaning, Value, measure_all
from rarefy.mlir.nests import Reshape
from rarefy.mlir.provenance import Window, note_window, window_of
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.storage import as_type, check_shape, window
from rarefy.mlir.terms import Term, nonzeros
from rarefy.mlir.types import INDEX, Shaped, dense, expect, ranked, sparse

DIALECT = Dialect()

_WINDOW = "[offsets] [sizes] [strides]"


def _source_and_result(op: Reading) -> tuple[Value, Shaped, Shaped]:
    source, container = op.operand("source"), op.name.partition(".")[0]
    given, result = ranked(source.type, container), ranked(op.type(), container)
    expect(result.element, given.element)
    return source, given, result


def _compute(
    body: Callable[[list[Subscript]], Node], shape: Sequence[int], result: Shaped, **operands: Any
) -> Any:
    """A tensor of this shape, from the expression for one element."""
    indices = tuple(f"i{axis}" for axis in range(len(shape)))
    program = (Statement("t", indices, body(list(map(Affine.of, indices)))),)
    kernel = build(program, format=result.encoding.format if result.encoding else "dense")
    return as_type(kernel(sizes=dict(zip(indices, shape, strict=True)), **operands), result)


def _reshaped(value: Any, shape: tuple[int, ...], result: Shaped) -> Any:
    same = math.prod(shape) == math.prod(value.shape) and min(shape, default=0) >= 0
    require(same, f"the shape {list(value.shape)} cannot become {list(shape)}")
    check_shape(shape, result)
    if not isinstance(value, Tensor) or not result.encoding:
        array = value.to_numpy() if isinstance(value, Tensor) else value
        return as_type(array.reshape(shape), result)
    require(math.prod(shape) < 2**63, "a reshaped tensor must have fewer than 2^63 elements")
    coordinates, values = value.to_coords()
    flat = _renumber(value.ndim)(
        c=coordinates, s=_strides(value.shape), d=_strides(shape), m=_sides(shape)
    )
    return from_coords(flat, values, shape, result.encoding.format)


def _renumber(rank: int) -> Callable[..., Any]:
    """The kernel from coordinates `c` under strides `s` to those under strides `d`, sides `m`."""
    position = _sum(apply("multiply", ref("c", axis, "n"), ref("s", axis)) for axis in range(rank))
    digit = apply("remainder", apply("floor_divide", position, ref("d", "k")), ref("m", "k"))
    return build((Statement("t", ("k", "n"), digit),), format="dense")


def _sum(terms: Iterable[Node]) -> Node:
    return reduce(lambda a, b: apply("add", a, b), terms)


def _sides(shape: Sequence[int]) -> Any:
    return np.array(shape, np.int64)


def _strides(shape: Sequence[int]) -> Any:
    return _sides(
        [math.prod(shape[axis + 1 :]) if 0 not in shape else 0 for axis in range(len(shape))]
    )


@DIALECT.operation(
    "tensor.collapse_shape tensor.expand_shape memref.collapse_shape memref.expand_shape",
    "%source [groups] << output_shape [sizes] >> : type(source) into type(result)",
)
def regroup(op: Reading) -> Meaning:
    source, given, result = _source_and_result(op)
    merges, groups = "collapse" in op.name, op.groups("groups")
    fine, coarse = (given, result) if merges else (result, given)
    listed = [dimension for group in groups for dimension in group]
    valid = len(groups) == coarse.rank and all(groups)
    require(
        valid and listed == list(range(fine.rank if groups else 0)),
        "the groups do not fit the ranks",
    )
    products = [_product([fine.shape[d] for d in group]) for group in groups]
    require(coarse.admits(tuple(products)), f"{given} cannot become {result}")
    if op.has("sizes"):
        sizes = measure_all(checked_extents(result, op.extents("sizes", result.rank)))

    def shape(frame: Frame) -> tuple[int, ...]:
        found = frame[source].shape
        if merges:
            return tuple(math.prod(found[d] for d in group) for group in groups)
        return sizes(frame) if op.has("sizes") else _split(found, groups, result)

    meaning = Meaning([result], lambda f: _reshaped(f[source], shape(f), result), pure=True)
    if not (given.encoding and groups) or None in fine.shape + coarse.shape or 0 in fine.shape:
        return meaning
    reshape = Reshape(source, tuple(map(tuple, groups)), fine.static_shape, merges)
    return replace(meaning, reshape=reshape)


def _product(sides: Sequence[int | None]) -> int | None:
    return None if None in sides else math.prod(side or 0 for side in sides)


def _split(shape: Sequence[int], groups: list[list[int]], result: Shaped) -> tuple[int, ...]:
    """Without `output_shape`, a group's one dynamic side takes what the others leave."""
    found = [1 if side is None else side for side in result.shape]
    for side, group in zip(shape, groups, strict=True):
        for dimension in group:
            if result.shape[dimension] is None:
                found[dimension] = side // max(math.prod(found[d] for d in group), 1)
    return tuple(found)


@DIALECT.operation(
    "tensor.reshape memref.reshape",
    "%source ( %shape ) : ( type(source) , type(shape) ) -> type(result)",
)
def reshape(op: Reading) -> Meaning:
    (source, _, result), shape = _source_and_result(op), op.operand("shape")
    sides = ranked(shape.type, "tensor", "memref")
    require(sides.rank == 1 and sides.element.family == "integer", "expected a list of sides")
    require(sides.admits((result.rank,)), f"expected {result.rank} sides, found {sides}")
    listed = Shaped("tensor", (result.rank,), INDEX)

    def run(frame: Frame) -> Any:
        return _reshaped(frame[source], tuple(as_type(frame[shape], listed).tolist()), result)

    return Meaning([result], run, pure=True)


def _window_extents(op: Reading, rank: int) -> list[list[Extent]]:
    return [op.extents(name, rank) for name in ("offsets", "sizes", "strides")]


def _kept_axes(sizes: Sequence[Extent], piece: Shaped) -> list[int]:
    """A slice's type may leave out axes of size 1."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        side = piece.shape[len(kept)] if len(kept) < piece.rank else 0
        must_keep = len(sizes) - axis == piece.rank - len(kept)
        if must_keep or size != Affine((), 1) or side == 1:
            kept.append(axis)
    checked_extents(piece, [sizes[axis] for axis in kept])
    return kept


@DIALECT.operation(
    "tensor.extract_slice memref.subview", f"%source {_WINDOW} : type(source) to type(result)"
)
def extract_slice(op: Reading) -> Meaning:
    source, given, result = _source_and_result(op)
    extents = _window_extents(op, given.rank)
    kept, readers = _kept_axes(extents[1], result), list(map(measure_all, extents))

    def run(frame: Frame) -> Any:
        value, (offsets, sizes, strides) = frame[source], (read(frame) for read in readers)
        ranges, shape = window(value.shape, offsets, sizes, strides), [sizes[axis] for axis in kept]
        if not given.encoding:
            return as_type(value[(*ranges, ...)].reshape(shape), result)
        starts = {f"n{axis}": offset for axis, offset in enumerate(offsets)}

        def element(indices: list[Subscript]) -> Node:
            subscripts = list(map(Affine.of, starts))
            for axis, index in zip(kept, indices, strict=True):
                subscripts[axis] += index * strides[axis]
            return ref("x", *subscripts)

        piece = _compute(element, shape, result, x=value, **starts)
        if result.encoding and result.encoding.slices and result.rank == given.rank:
            note_window(piece, Window(value, offsets, strides))
        return piece

    return Meaning([result], run, pure=True)


@DIALECT.operation(
    "sparse_tensor.slice.offset sparse_tensor.slice.stride", "%source at $axis : type(source)"
)
def slice_part(op: Reading) -> Meaning:
    source, is_stride = op.operand("source"), op.name.endswith("stride")
    _, encoding = sparse(source.type)
    require(encoding.slices, "expected a slice")
    axis = op.number(encoding.rank, "axis")
    if (stated := encoding.slices[axis][2 * is_stride]) is not None:
        return known(np.int64(stated), INDEX)

    def read(piece: Tensor) -> Any:
        made = window_of(piece)
        return np.int64((made.strides if is_stride else made.offsets)[axis])

    return Meaning(
        [INDEX],
        run=lambda frame: read(frame[source]),
        emit=lambda e: [e.boundary.scalar(e.derived(e[source], read), INDEX.dtype)],
        pure=True,
    )


@DIALECT.operation(
    "tensor.insert_slice", f"%source into %target {_WINDOW} : type(source) into type(target)"
)
def insert_slice(op: Reading) -> Meaning:
    source, target = op.operand("source"), op.operand("target")
    piece, result = ranked(source.type, "tensor"), dense(target.type, "tensor")
    expect(piece.element, result.element)
    extents = _window_extents(op, result.rank)
    kept, readers = _kept_axes(extents[1], piece), list(map(measure_all, extents))

    def run(frame: Frame) -> Any:
        changed, (offsets, sizes, strides) = frame[target].copy(), (read(frame) for read in readers)
        part = as_type(
            frame[source], Shaped("tensor", tuple(sizes[axis] for axis in kept), piece.element)
        )
        changed[window(changed.shape, offsets, sizes, strides)] = part.reshape(sizes)
        return changed

    return Meaning([result], run, pure=True)


@DIALECT.operation("sparse_tensor.concatenate", "%parts* : types(parts) to type(result)")
@DIALECT.operation("tensor.concat", "dim ( $dimension ) %parts* : types(parts) -> type(result)")
def concatenate(op: Reading) -> Meaning:
    parts, result = op.operands("parts"), ranked(op.type(), "tensor")
    axis, types = op.number(result.rank, "dimension"), [ranked(p.type, "tensor") for p in parts]
    require(parts and all(t.element == result.element for t in types), "the element types differ")
    static = _joined_shape([found.shape for found in types], axis, result.rank)
    require(result.admits(static), f"the shape {list(static)} does not fit {result}")

    def run(frame: Frame) -> Any:
        values = [frame[part] for part in parts]
        shape = [side or 0 for side in _joined_shape([v.shape for v in values], axis, result.rank)]
        starts = accumulate((value.shape[axis] for value in values[:-1]), initial=0)
        operands = {f"x{n}": value for n, value in enumerate(values)}
        operands |= {f"n{n}": start for n, start in enumerate(starts)}
        return _compute(element, shape, result, **operands)

    def element(indices: list[Subscript]) -> Node:
        # An access out of range reads zero, so at most one term is not zero.
        before, index, after = indices[:axis], indices[axis], indices[axis + 1 :]
        terms = (
            ref(f"x{n}", *before, index + Affine.of(f"n{n}") * -1, *after)
            for n in range(len(parts))
        )
        total = _sum(terms)
        return (
            nonzeros(Term(total, result.element, sparse=True), indices).node
            if result.has_gaps
            else total
        )

    require(
        len(parts) <= limits.EXPRESSION_DEPTH,
        f"at most {limits.EXPRESSION_DEPTH} tensors can be joined",
    )
    return Meaning([result], run, pure=True)


def _joined_shape(
    shapes: Sequence[Sequence[int | None]], axis: int, rank: int
) -> tuple[int | None, ...]:
    require(all(len(shape) == rank for shape in shapes), f"every operand must have rank {rank}")
    found: list[int | None] = []
    for dimension, sides in enumerate(zip(*shapes, strict=True)):
        known = [side for side in sides if side is not None]
        if dimension == axis:
            found.append(sum(known) if len(known) == len(sides) else None)
        else:
            require(len(set(known)) <= 1, f"the operands differ in dimension {dimension}: {known}")
            found.append(known[0] if known else None)
    return tuple(found)
