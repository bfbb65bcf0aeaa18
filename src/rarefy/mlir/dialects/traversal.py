"""`sparse_tensor`: loops over stored entries, by `foreach` or level by level with iterators."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.loops import values as v
from rarefy.mlir.dialects.control import with_regions
from rarefy.mlir.insertions import finished
from rarefy.mlir.ir import Block, Frame, Meaning, Value
from rarefy.mlir.maps import AffineMap
from rarefy.mlir.native import memory
from rarefy.mlir.native.cursors import Cursor, below, positions_of
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.flow import Carried, counted, first_of
from rarefy.mlir.native.items import Item, Positions, Sparse, word
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.spaces import END, Span, children, entries_in, merged
from rarefy.mlir.storage import check_subscripts
from rarefy.mlir.tree import Region
from rarefy.mlir.types import INDEX, Shaped, Traversal, Type, expect, expect_all, ranked, sparse

DIALECT = Dialect()

_NAMES = "<< at ( some(coordinates) ) >> << iter_args ( bind(carried) ) >>"


@DIALECT.operation(
    "sparse_tensor.foreach",
    "in %source << init ( %carried* ) >> : type(source) << , types(carried) >> "
    "<< -> types(result) >> do {body}",
)
def foreach(op: Reading) -> Meaning:
    source, carried = op.operand("source"), op.operands("carried")
    found, types = ranked(source.type, "tensor"), [value.type for value in carried]
    expect_all(op.types(), types, "results")
    body = op.block("body", [*[INDEX] * found.rank, found.element, *types], types)
    order, listed = _visiting_order(op.get("order"), found), source.meaning.entries

    def entries(tensor: Any) -> tuple[Array, Array]:
        if isinstance(tensor, Tensor):
            coordinates, values = tensor.to_coords()
        elif listed:
            coordinates, values = listed.coordinates, listed.values
        else:
            coordinates = np.indices(tensor.shape).reshape(tensor.ndim, tensor.size)
            values = tensor.ravel()
        visited = np.lexsort(coordinates[order[::-1]]) if order else slice(None)
        return coordinates[:, visited].astype(np.int64, copy=False), values[visited]

    def run(frame: Frame) -> list[Any]:
        coordinates, values = entries(finished(frame[source]))
        results = [frame[value] for value in carried]
        for place, value in zip(coordinates.T, values, strict=True):
            results = body.run(frame, [*place, value, *results])
        return results

    def emit(e: Emitter) -> list[Item]:
        pair = e.boundary.keep(e.derived(e[source], entries))
        coordinates = e.boundary.array(lambda call: call.objects[pair][0])
        values = e.boundary.array(lambda call: call.objects[pair][1])
        results = Carried(e, list(map(e.take, carried)))
        with counted(e, word(0), values.shape[0], word(1)) as n:
            place = [memory.load_index(e, coordinates, word(d), n) for d in range(found.rank)]
            value = memory.load(e, values, [n], found.element.dtype)
            results.set(e.outcome(body, [*place, value, *results.get()]))
        return results.get()

    return with_regions(types, run, emit=emit, repeats=True)


def _visiting_order(written: Any, tensor: Shaped) -> list[int]:
    if written is None:
        return []
    require(isinstance(written, AffineMap), "order must be an affine map")
    order = [subscript.bare for subscript in written.subscripts()]
    valid = len(order) == tensor.rank and set(order) == set(range(tensor.rank))
    require(valid, "order must permute the dimensions")
    return order


def _traversal(value: Value, name: str) -> Traversal:
    if not isinstance(value.type, Traversal) or value.type.name != name:
        raise InvalidError(f"expected a !sparse_tensor.{name}, found {value.type}")
    return value.type


@DIALECT.operation(
    "sparse_tensor.extract_iteration_space",
    "%source << at %parent >> lvls = $first << to $stop >> : "
    "type(source) << , type(parent) >> -> type(result)",
)
def extract_space(op: Reading) -> Meaning:
    source, parents = op.operand("source"), op.operands("parent")
    _, encoding = sparse(source.type)
    first = op.number(len(encoding.levels), "first")
    stop = op.number(len(encoding.levels) + 1, "stop") if op.has("stop") else first + 1
    expect(op.type(), Traversal("iter_space", encoding, range(first, stop)))
    above = [_traversal(parent, "iterator") for parent in parents]
    fits = [(found.encoding, found.levels.stop) for found in above] == [(encoding, first)]
    require(fits if first else not above, "a space below level 0 needs an iterator just above it")

    def run(frame: Frame) -> Span:
        _, start, stop = frame[parents[0]] if parents else (None, 0, 1)
        return children(Span(frame[source], start, stop), encoding, first)

    def emit(e: Emitter) -> list[Item]:
        tensor = e[source]
        assert isinstance(tensor, Sparse)
        parent = positions_of(e, parents[0]) if parents else Positions(tensor, word(0), word(1))
        return [below(e, Positions(tensor, parent.start, parent.stop), encoding, first)]

    return Meaning([op.type()], run, emit=emit, pure=True)


@DIALECT.operation(
    "sparse_tensor.extract_value", "%source at %iterator : type(source) , type(iterator)"
)
def extract_value(op: Reading) -> Meaning:
    source, iterator = op.operand("source"), op.operand("iterator")
    (found, encoding), given = sparse(source.type), _traversal(iterator, "iterator")
    fits = (given.encoding, given.levels.stop) == (encoding, len(encoding.levels))
    require(fits, "expected an iterator in the tensor's last level")

    def run(frame: Frame) -> Any:
        values = frame[source].values
        return values[check_subscripts((frame[iterator].start,), values.shape)]

    def emit(e: Emitter) -> list[Item]:
        values = e.boundary.array(e.derived(e[source], lambda tensor: tensor.values))
        return [memory.load(e, values, [positions_of(e, iterator).start], found.element.dtype)]

    return Meaning([found.element], run, emit=emit, pure=True)


def _chosen(op: Reading, written: Sequence[Any], count: int) -> list[int]:
    """Which of `count` things have a name: those not written `_`, or a number's bits."""
    if op.is_generic:
        valid = type(written[0]) is int and 0 <= written[0] < 1 << count
        require(valid, f"expected a set of at most {count} bits")
        return [n for n in range(count) if written[0] >> n & 1]
    valid = all(name == "_" or str(name).startswith("%") for name in written)
    require(valid and len(written) in (0, count), f"expected {count} names, any of which may be _")
    return [n for n, name in enumerate(written) if name != "_"]


def _used_coordinates(op: Reading, count: int) -> list[int]:
    return _chosen(op, [op.get("used")] if op.is_generic else op.get("coordinates", []), count)


def _body(
    op: Reading, region: Region, used: list[int], spaces: Sequence[Traversal], names: Sequence[str]
) -> Block:
    """A region that takes the carried values, the used coordinates and then the iterators."""
    types: list[Type] = [value.type for value in op.operands("carried")]
    expect_all(op.types(), types, "results")
    iterators = [Traversal("iterator", space.encoding, space.levels) for space in spaces]
    names = [*op.get("carried_names", []), *op.get("coordinates", []), *names]
    arguments = [*types, *[INDEX] * len(used), *iterators]
    return op.block(region, arguments, types, [name for name in names if name != "_"])


@DIALECT.operation(
    "sparse_tensor.iterate",
    f"new(iterator) in %space {_NAMES} : type(space) << -> types(result) >> {{body}}",
)
def iterate(op: Reading) -> Meaning:
    space, carried = op.operand("space"), op.operands("carried")
    found = _traversal(space, "iter_space")
    encoding, levels, used = found.encoding, found.levels, _used_coordinates(op, len(found.levels))
    body = _body(op, op.get("body"), used, [found], op.get("iterator", []))

    def run(frame: Frame) -> list[Any]:
        results = [frame[value] for value in carried]
        for place, iterator in entries_in(frame[space], encoding, levels):
            results = body.run(frame, [*results, *(np.int64(place[n]) for n in used), iterator])
        return results

    def emit(e: Emitter) -> list[Item]:
        results = Carried(e, list(map(e.take, carried)))

        def descend(positions: Positions, place: list[v.Value]) -> None:
            level = levels.start + len(place)
            cursor = Cursor(e, positions, encoding, level)
            with e.code.repeat(cursor.has_more), e.round():
                iterator = cursor.advance(coordinate := cursor.coordinate())
                if level + 1 < levels.stop:
                    descend(below(e, iterator, encoding, level + 1), [*place, coordinate])
                else:
                    named = [[*place, coordinate][n] for n in used]
                    results.set(e.outcome(body, [*results.get(), *named, iterator]))

        descend(positions_of(e, space), [])
        return results.get()

    return with_regions(op.types(), run, emit=emit, repeats=True)


@DIALECT.operation(
    "sparse_tensor.coiterate",
    f"( %spaces* ) {_NAMES} : types(spaces) << -> types(result) >> cases(cases)",
)
def coiterate(op: Reading) -> Meaning:
    """At each coordinate this runs the largest case whose spaces all have it."""
    spaces, carried, used = op.operands("spaces"), op.operands("carried"), _used_coordinates(op, 1)
    types = [_traversal(space, "iter_space") for space in spaces]
    require(all(len(t.levels) == 1 for t in types), "only spaces of one level are supported")
    cases = []
    for names, region in op.get("cases"):
        require(members := _chosen(op, names, len(spaces)), "a case needs an iterator")
        cases.append((members, _body(op, region, used, [types[n] for n in members], names)))
    require(cases, "expected a case")
    cases.sort(key=lambda case: -len(case[0]))
    wanted = list(map(itemgetter(0), cases))

    def run(frame: Frame) -> list[Any]:
        results = [frame[value] for value in carried]
        for coordinate, number, iterators in merged([frame[s] for s in spaces], types, wanted):
            named = [np.int64(coordinate)] * len(used)
            results = cases[number][1].run(frame, [*results, *named, *iterators])
        return results

    def emit(e: Emitter) -> list[Item]:
        code, results = e.code, Carried(e, list(map(e.take, carried)))
        cursors = [
            Cursor(e, positions_of(e, space), found.encoding, found.levels.start)
            for space, found in zip(spaces, types, strict=True)
        ]
        with code.repeat() as done, e.round():
            heads = [cursor.head() for cursor in cursors]
            earliest = (v.greatest(*(heads[n] for n in members)) for members in wanted)
            coordinate = code.let("coordinate", v.least(*earliest))
            with code.when(coordinate.eq(END)):
                code.leave(done)
            iterators = [cursor.pass_over(coordinate) for cursor in cursors]
            given = [*results.get(), *[coordinate] * len(used)]

            def case(members: list[int], body: Block) -> Any:
                lengths = (iterators[n].stop - iterators[n].start for n in members)
                own = [iterators[n] for n in members]
                return v.least(*lengths) > 0, lambda: e.outcome(body, [*given, *own])

            skipped = v.TRUE, lambda: given[: len(carried)]
            results.set(first_of(e, [*(case(*found) for found in cases), skipped]))
        return results.get()

    return with_regions(op.types(), run, emit=emit, repeats=True)
