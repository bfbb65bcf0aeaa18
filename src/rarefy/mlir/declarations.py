"""Functions and globals that are written in the generic form."""

from __future__ import annotations

from typing import Any

from rarefy.base.errors import InvalidError
from rarefy.mlir import tree
from rarefy.mlir.literals import Elements
from rarefy.mlir.source import require
from rarefy.mlir.types import Shaped, expect_all


def declared(written: tree.Generic) -> tree.Function | tree.Variable:
    if written.name == "func.func":
        return _function(written)
    require(written.name == "memref.global", f"the operation {written.name} is not supported here")
    contents = written.attributes.get("initial_value")
    return tree.Variable(
        _attribute(written, "sym_name", str),
        _attribute(written, "type", Shaped),
        contents if isinstance(contents, Elements) else None,
        written.place,
    )


def _attribute(written: tree.Generic, key: str, kind: type) -> Any:
    if not isinstance(found := written.attributes.get(key), kind):
        raise InvalidError(f"{written.name} needs the attribute {key}")
    return found


def _function(written: tree.Generic) -> tree.Function:
    name = _attribute(written, "sym_name", str)
    signature: tree.Signature = _attribute(written, "function_type", tree.Signature)
    require(len(written.regions) == 1, "a function has one region")
    (region,), types = written.regions, list(signature.parameters)
    if not region.statements:
        unnamed = tuple(tree.Parameter(None, found, {}) for found in types)
        return tree.Function(name, unnamed, signature.results, None, written.place)
    expect_all([parameter.type for parameter in region.parameters], types, "block arguments")
    marks = written.attributes.get("arg_attrs", [{}] * len(types))
    valid = isinstance(marks, list) and [*map(type, marks)] == [dict] * len(types)
    require(valid, "arg_attrs must have a dictionary for each parameter")
    parameters = tuple(
        tree.Parameter(parameter.name, parameter.type, found)
        for parameter, found in zip(region.parameters, marks, strict=True)
    )
    body = tree.Region((), region.statements)
    return tree.Function(name, parameters, signature.results, body, written.place)
