"""From the words of a command line to a kernel and its operands."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefy.base import limits
from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError, KindError, NoMemoryError
from rarefy.cli.paths import read_with_progress
from rarefy.cli.shapes import Shape, infer_shapes, references
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.syntax import Program
from rarefy.compiler.notation.parser import parse
from rarefy.core.construct import asarray, from_coords
from rarefy.core.kernels import Kernel, kernel
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, is_dense
from rarefy.io.contents import Request

_MADE_UP = ("ones", "random")


@dataclass(frozen=True, slots=True)
class Job:
    kernel: Kernel
    result: str
    sizes: dict[str, int]
    operands: dict[str, Any]


def prepare(
    source: str,
    operands: Sequence[str],
    formats: Sequence[str],
    sizes: Sequence[str],
    types: Sequence[str],
    keys: Sequence[str],
    function: str | None = None,
) -> Job:
    """Every word is checked before the first file is read, since reading may be slow."""
    program = parse(source)
    spellings = _pairs(operands, "an operand as NAME=VALUE, such as A=web.mtx or x=ones")
    ranks, result = _operand_ranks(program, spellings), program[-1].name
    layouts = _pairs(formats, "-f NAME=FORMAT, such as -f A=csr")
    extents = _pairs(sizes, "--size INDEX=N, such as --size p=3")
    file_types = _pairs(types, "--type NAME=TYPE, such as --type A=edges")
    arrays = _pairs(keys, "--key NAME=KEY, such as --key A=raw/X")
    for given in (spellings, file_types, arrays):
        _refuse_strangers(given, ranks, "operand")
    _refuse_strangers(layouts, [*ranks, result], "operand or result")
    if missing := [name for name in ranks if name not in spellings]:
        example = f"{missing[0]}=FILE or {missing[0]}=ones" if ranks[missing[0]] else "a number"
        raise KindError(f"operand {missing[0]} is missing; give it as {example}")
    if "sizes" in ranks:
        raise InvalidError("an operand cannot be named sizes")
    chosen = {name: Format(spelling) for name, spelling in layouts.items()}
    stated = {index: _extent(index, text) for index, text in extents.items()}
    compiled = kernel(
        source, format=None if program[-1].update else chosen.get(result), name=function
    )

    values = {
        name: _given(
            name,
            spellings[name],
            rank,
            Request(chosen.get(name), key=arrays.get(name)),
            file_types.get(name),
        )
        for name, rank in ranks.items()
        if spellings[name] not in _MADE_UP
    }
    shapes = {name: getattr(value, "shape", ()) for name, value in values.items()}
    made_up = [name for name in ranks if name not in values]
    rng = np.random.default_rng(0)  # so that a command gives the same result each time
    for name, shape in infer_shapes(program, made_up, shapes, stated).items():
        array = _made_up(name, shape, rng if spellings[name] == "random" else None)
        values[name] = asarray(array, chosen.get(name))
    return Job(compiled, result, stated, values)


def _operand_ranks(program: Program, given: Collection[str]) -> dict[str, int]:
    """An offset, such as a loop's bound, is a number like a scalar."""
    names = syntax.names(program)
    reads = [read for statement in program for read in references(statement)]
    ranks = names.ranks | {read.name: len(read.subscripts) for read in reversed(reads)}
    needed = (name for name in names.operands if name in given or name not in names.optional)
    return {name: ranks[name] for name in needed} | dict.fromkeys(names.offsets, 0)


def _pairs(words: Sequence[str], expected: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words:
        name, _, value = word.partition("=")
        if not (name.isidentifier() and value):
            raise InvalidError(f"expected {expected}, not {word!r}")
        if name in pairs:
            raise InvalidError(f"{name} is given twice: as {pairs[name]} and as {value}")
        pairs[name] = value
    return pairs


def _refuse_strangers(given: Mapping[str, str], known: Collection[str], what: str) -> None:
    for name in given:
        if name not in known:
            names = ", ".join(dict.fromkeys(known)) or "none"
            raise InvalidError(f"the statement has no {what} named {name}; it has {names}")


def _extent(index: str, text: str) -> int:
    with suppress(ValueError):
        if 0 <= (extent := int(text)) <= limits.SIDE:
            return extent
    raise InvalidError(f"--size {index} takes a whole number from 0 to 2**62, not {text!r}")


def _given(name: str, spelling: str, rank: int, request: Request, type: str | None) -> Any:
    for number in (int, float, complex):
        try:
            value = number(spelling)
        except ValueError:
            continue
        if rank:
            raise KindError(f"{name} has subscripts, so it is a file, ones or random, not a number")
        return value
    if not rank and "." not in spelling:
        raise InvalidError(f"{name}={spelling} is neither a number, such as 0.5, nor a file")
    try:
        if rank != 1:
            return read_with_progress(spelling, request, type)
        whole = read_with_progress(spelling, Request(key=request.key), type)
    except InvalidError as error:
        # The options that the advice leads to take the operand's name.
        raise InvalidError(re.sub(r'\b(type|key)="', rf'\1="{name}=', str(error))) from error
    return asarray(_as_vector(whole), request.format)


def _as_vector(tensor: Tensor) -> Tensor:
    """Matrix Market has no standard vectors, so people save one as a single column or row."""
    if tensor.ndim != 2 or 1 not in tensor.shape:
        return tensor
    if is_dense(tensor.format):
        return asarray(tensor.to_numpy().ravel())
    coords, values = tensor.to_coords()
    shape = (math.prod(tensor.shape),)
    return from_coords([coords.sum(axis=0)], values, shape, "csf", fill_value=tensor.fill_value)


def _made_up(name: str, shape: Shape, rng: np.random.Generator | None) -> Array:
    try:
        return np.ones(shape) if rng is None else rng.random(shape)
    except (MemoryError, ValueError):
        raise NoMemoryError(f"a dense {name} of shape {shape} does not fit in memory") from None
