"""The shapes of the operands that the command line makes up, as in `x=ones`."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.extents import infer_extents, reach
from rarefy.compiler.algebra.syntax import Gather, IndexValue, InOrder, Program, Ref, Statement

Shape = tuple[int, ...]


def references(statement: Statement) -> list[Ref | Gather]:
    """What a statement reads, which includes the target of `+=` and `*=`."""
    read = syntax.reads(statement.body)
    return [*read, syntax.ref(statement.name, *statement.indices)] if statement.update else read


def infer_shapes(
    program: Program, wanted: Collection[str], given: Mapping[str, Shape], sizes: Mapping[str, int]
) -> dict[str, Shape]:
    """For each wanted operand, the smallest shape that holds every element that is read."""
    shapes, before = dict(given), -1
    while len(shapes) > before and not shapes.keys() >= set(wanted):
        before = len(shapes)
        for statement in program:
            shapes = _implied(statement, shapes, sizes) | shapes
    for statement in program:
        for ref in references(statement):
            if ref.name in wanted and ref.name not in shapes:
                if isinstance(ref, Gather):
                    raise InvalidError(
                        f"nothing decides the shape of {ref.name}; give it as a file"
                    )
                known = _extents(statement, shapes, sizes)
                index = next(i for i in syntax.free_indices(ref) if i not in known)
                raise InvalidError(
                    f"nothing decides the extent of {index} in {ref}; give --size {index}=N"
                )
    return {name: shapes.get(name, ()) for name in wanted}  # an offset has no shape


def _implied(
    statement: Statement, shapes: Mapping[str, Shape], sizes: Mapping[str, int]
) -> dict[str, Shape]:
    extents = _extents(statement, shapes, sizes)
    found: dict[str, Shape] = {}
    for ref in [*references(statement), syntax.ref(statement.name, *statement.indices)]:
        if isinstance(ref, Ref) and all(index in extents for index in syntax.free_indices(ref)):
            shape = tuple(max(reach(s, extents)[1] + 1, 0) for s in ref.subscripts)
            found[ref.name] = tuple(map(max, shape, found.get(ref.name, shape)))
    return found


def _extents(
    statement: Statement, shapes: Mapping[str, Shape], sizes: Mapping[str, int]
) -> dict[str, int]:
    refs = references(statement)
    alone = set(syntax.free_indices(statement.body)) <= set(statement.indices)
    plain = alone and not statement.update and not isinstance(statement.body, InOrder)
    if plain and all(ref.name in shapes for ref in refs):
        return infer_extents(statement, shapes, sizes, {})
    extents = {}
    for ref in refs:
        for part, length in zip(ref.subscripts, shapes.get(ref.name, ()), strict=False):
            subscript = part.subscript if isinstance(part, IndexValue) else part
            if isinstance(subscript, Affine) and subscript.bare:
                extents[subscript.bare] = length
    return extents | dict(sizes)
