"""A loaded program, and calls into it from Python."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, kind
from rarefy.base.errors import InvalidError, KindError, RarefyError
from rarefy.core.construct import asarray
from rarefy.core.tensor import Tensor
from rarefy.mlir import ir, literals, tree
from rarefy.mlir.dialects import DEFINITIONS
from rarefy.mlir.insertions import finished
from rarefy.mlir.options import Options
from rarefy.mlir.parser import parse
from rarefy.mlir.reading import TERMINATORS, Program, read_block
from rarefy.mlir.schedule import schedule
from rarefy.mlir.source import Source, require
from rarefy.mlir.storage import as_type, check_shape, uniform
from rarefy.mlir.types import Pointer, Scalar, Shaped, Traversal, Type, expect_all, ranked

_KNOWN = {*DEFINITIONS, *TERMINATORS, "builtin.module", "func.func", "memref.global"}
_KINDS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}  # an argument is cast within its kind, or upwards


class UnknownFunctionError(InvalidError, AttributeError):
    """The program has no function of that name."""


class Module:
    """A program's functions, as attributes and by subscript: `module.spmv`, `module["spmv"]`."""

    def __init__(self, source: Source, options: Options) -> None:
        self._name = source.name
        functions = _read_program(source, options).functions.values()
        self._functions = {f.name: _callable(f) for f in functions if f.defined}
        vars(self).update((n, f) for n, f in self._functions.items() if not n.startswith("_"))

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            defined = ", ".join(f"@{found}" for found in self._functions) or "none"
            raise UnknownFunctionError(f"{self._name} has no function @{name}; it has {defined}")
        return self._functions[name]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __repr__(self) -> str:
        return f"<MLIR module {self._name} with {', '.join(self._functions) or 'no functions'}>"


def _read_program(source: Source, options: Options) -> Program:
    program = Program(DEFINITIONS, options, {}, {})
    declarations = parse(source, _KNOWN)
    for declared in declarations:
        with declared.place.blamed():
            taken = declared.name in program.functions or declared.name in program.variables
            require(not taken, f"@{declared.name} is defined twice")
            if isinstance(declared, tree.Variable):
                program.variables[declared.name] = _variable(declared)
            else:
                program.functions[declared.name] = _signature(declared)
    for declared in declarations:
        if isinstance(declared, tree.Function) and declared.body:
            with declared.place.blamed(f"@{declared.name}"):
                require(all(p.name for p in declared.parameters), "each parameter needs a name")
                arguments = [ir.Value(p.name or "", p.type) for p in declared.parameters]
                body = read_block(program, declared.body, arguments, ChainMap())
                returned = [value.type for value in body.yielded]
                expect_all(returned, list(declared.results), "a return")
                schedule(body, options, set())
                program.functions[declared.name].body = body
    return program


def _signature(declared: tree.Function) -> ir.Function:
    parameters = declared.parameters
    return ir.Function(
        declared.name,
        [parameter.type for parameter in parameters],
        list(declared.results),
        defined=declared.body is not None,
        in_place=[
            n for n, p in enumerate(parameters) if p.attributes.get("linalg.inplaceable") == "true"
        ],
    )


def _variable(declared: tree.Variable) -> tuple[Shaped, Array]:
    memref = ranked(declared.type, "memref")
    literals.check_size(memref.static_shape)
    array = uniform(memref, memref.static_shape)
    if declared.contents:
        array[...] = literals.dense_constant(declared.contents, memref)
    return memref, array


def _callable(function: ir.Function) -> Callable[..., Any]:
    admitters = [_admitter(found) for found in function.parameters]
    name, body = function.name, function.body

    def call(*arguments: Any) -> Any:
        if len(arguments) != len(admitters):
            raise KindError(f"@{name} takes {len(admitters)} arguments, not {len(arguments)}")
        admitted: list[Any] = []
        try:
            for argument in arguments:
                admitted.append(admitters[len(admitted)](argument))
        except RarefyError as error:
            raise type(error)(f"argument {len(admitted) + 1} of @{name}: {error}") from None
        try:
            results = body.run({}, admitted)
        except RecursionError:
            raise InvalidError(f"calls from @{name} nest past Python's recursion limit") from None
        if len(results) == 1:
            return _released(results[0])
        return tuple(map(_released, results)) or None

    call.__name__ = call.__qualname__ = name
    call.__doc__ = (
        f"({', '.join(map(str, function.parameters))}) -> ({', '.join(map(str, function.results))})"
    )
    return call


def _released(result: Any) -> Any:
    """A result that the caller may change without changing a constant of the program."""
    result = finished(result)
    if type(result) is not np.ndarray:
        return result
    if not result.ndim:
        return result[()]
    return result if result.flags.writeable else result.copy()


def _admitter(wanted: Type) -> Callable[[Any], Any]:
    """What checks and converts a Python argument for a parameter of this type."""
    if isinstance(wanted, Pointer):
        return _file_name
    if isinstance(wanted, Scalar):
        return lambda given: _number(given, wanted)
    if isinstance(wanted, Traversal):
        return _no_traversal
    if wanted.encoding:
        return _sparse_admitter(wanted, wanted.encoding.format.levels)
    return _dense_admitter(wanted)


def _dense_admitter(wanted: Shaped) -> Callable[[Any], Any]:
    dtype, fitting = wanted.element.dtype, None

    def admit(given: Any) -> Any:
        nonlocal fitting
        if type(given) is not np.ndarray or given.dtype != dtype:
            return _converted(given, wanted)
        if given.shape != fitting:
            check_shape(given.shape, wanted)
            fitting = given.shape
        return given

    return admit


def _sparse_admitter(wanted: Shaped, levels: object) -> Callable[[Any], Any]:
    fitting = ""  # the signature last found to fit, so that a repeated call checks nothing

    def admit(given: Any) -> Any:
        nonlocal fitting
        if type(given) is not Tensor:
            return _converted(given, wanted)
        if given._operand.signature != fitting:
            # Index widths change no result, so a tensor with other widths is taken as it is.
            if (given.dtype, given.format.levels, given.fill_value) != (
                wanted.element.dtype,
                levels,
                0,
            ):
                return _converted(given, wanted)
            check_shape(given.shape, wanted)
            fitting = given._operand.signature
        return given

    return admit


def _number(given: Any, wanted: Scalar) -> Any:
    if type(given) is int and wanted.family == "integer":
        return literals.scalar_constant(given, wanted)
    return _converted(given, Shaped("tensor", (), wanted))[()]


def _file_name(given: Any) -> str:
    if not isinstance(given, str | os.PathLike):
        raise KindError(f"expected a file's name, not {type(given).__name__}")
    return os.fsdecode(given)


def _no_traversal(given: Any) -> None:
    raise KindError("an iterator or an iteration space cannot come from Python")


def _converted(given: Any, wanted: Shaped) -> Any:
    if wanted.container == "memref":
        raise KindError(f"a {wanted} is shared, so it must be an array of {wanted.element.dtype}")
    tensor = asarray(given)
    require(not tensor.fill_value, f"MLIR's gaps are zero, not {tensor.fill_value}")
    if _KINDS[kind(tensor.dtype)] > _KINDS[kind(wanted.element.dtype)]:
        raise KindError(f"expected {wanted.element}, found {tensor.dtype}; cast it first")
    return as_type(tensor if wanted.encoding else tensor.to_numpy(), wanted)
