"""A call as the arguments of the registered operator, from which any process can rebuild it.

The string is a Python literal of four parts:

    the `Recipe`
    for each operand, (name, kind, format, rank, number of index tensors)
    for each of `sizes`, (name, length of its tuple or None)
    the transforms, innermost first, each ("gradient", wanted, sparse) or ("vmap", mapped)

`values` has a tensor for each operand, and then the gradients that each transform takes.
`indices` has the sparse operands' buffers. `numbers` has their shapes and the integer operands,
then the sizes, then the length of each batch. Exported programs keep all of this, so its meaning
cannot change.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rarefy.base.errors import KindError
from rarefy.compiler.notation.stages import Shape
from rarefy.core.construct import asarray, from_buffers
from rarefy.core.tensor import Tensor
from rarefy.torch._calls import Call
from rarefy.torch._definitions import Recipe, define
from rarefy.torch._operands import NUMBERS, Entries, pattern_of, torch
from rarefy.torch._temporaries import with_stored_totals
from rarefy.torch._tracing import is_compiling, past_transforms

Arguments: TypeAlias = tuple[str, list[Any], list[Any], list[Any]]  # text, values, indices, numbers
_WEAK = {float: torch.float64, complex: torch.complex128}
_parsed = lru_cache(maxsize=1024)(ast.literal_eval)


def encoded(recipe: Recipe, sizes: Any, operands: dict[str, Any]) -> Arguments:
    """torch.compile follows this function, so it is plain Python that checks almost nothing."""
    indices: list[Any] = []
    numbers: list[Any] = []
    kinds, values = [], []
    for name, operand in operands.items():
        shape: Shape = ()
        kind, format, buffers = "tensor", "", []
        operand = past_transforms(operand)
        if isinstance(operand, torch.Tensor):
            values.append(operand)
        elif isinstance(operand, Entries):
            kind, format, shape = "entries", operand.format, operand.shape
            values.append(operand.values)
            buffers = list(operand.indices)
        elif type(operand) is int:  # which may be a count, and so is needed while tracing
            kind, shape = "integer", (operand,)
            values.append(torch.tensor(0))
        elif type(operand) in NUMBERS:
            kind = "number"
            values.append(torch.tensor(operand, dtype=_WEAK[type(operand)]))
        elif isinstance(operand, (np.ndarray, np.generic)):
            values.append(_copy(operand))
        else:
            tensor = operand if isinstance(operand, Tensor) else asarray(operand)
            storage = tensor._unchecked if is_compiling() else tensor._storage
            kind, format, shape = "constant", str(storage.format), storage.shape
            *arrays, stored = storage.arrays()
            values.append(_copy(stored))
            buffers = [_copy(array) for array in (*arrays, storage.fill)]
        kinds.append((name, kind, format, len(shape), len(buffers)))
        indices += buffers
        numbers += shape
    stated = []
    for name, size in (sizes or {}).items():
        is_shape = isinstance(size, (tuple, list))
        stated.append((name, len(size) if is_shape else None))
        numbers += size if is_shape else [size]
    return repr((tuple(recipe), tuple(kinds), tuple(stated), ())), values, indices, numbers


def _copy(array: Any) -> Any:
    """An exported program hands out its constants, which must not be a `Tensor`'s own buffers."""
    if is_compiling():
        return torch.as_tensor(array)
    return asarray(np.array(array)).to_torch()


def transformed(text: str, *transform: Any) -> str:
    *parts, transforms = _parsed(text)
    return repr((*parts, (*transforms, transform)))


class Operand(NamedTuple):
    kind: str  # "tensor", "entries", "number", "integer", or "constant" for a `Tensor`
    format: str
    shape: Shape  # without batches
    value: Any
    buffers: tuple[Any, ...]
    number: Any

    @property
    def is_dense(self) -> bool:
        return self.kind == "tensor" and self.value.layout is torch.strided

    def constant(self) -> Any:
        if self.kind == "integer":
            return self.number
        if self.kind == "number":
            return self.value.item()
        *arrays, fill, stored = (asarray(b).to_numpy() for b in (*self.buffers, self.value))
        return from_buffers(self.format, self.shape, arrays, stored, fill_value=fill)


class Decoded:
    """The reverse of `encoded`. It reads no element and hashes no length, so both may be fake."""

    def __init__(
        self, text: str, values: list[Any], indices: list[Any], numbers: list[Any]
    ) -> None:
        recipe, kinds, stated, self.transforms = _parsed(text)
        buffers, lengths = iter(indices), iter(numbers)
        self.values, self.operands = values, dict[str, Operand]()
        for position, (name, kind, format, rank, count) in enumerate(kinds):
            shape = tuple(islice(lengths, rank))
            if kind == "tensor":
                shape = tuple(values[position].shape)[batches(self.transforms, position) :]
            number, shape = (shape[0], ()) if kind == "integer" else (None, shape)
            own = tuple(islice(buffers, count))
            self.operands[name] = Operand(kind, format, shape, values[position], own, number)
        self.sizes = {
            name: next(lengths) if count is None else tuple(islice(lengths, count))
            for name, count in stated
        }
        self.batch_sizes = list(lengths)
        shapes = {name: operand.shape for name, operand in self.operands.items()}
        self.definition = define(Recipe(*recipe), shapes.values())
        self.definition.plain._check_names(self.definition.plain._defaults | self.operands)
        self.offsets = {n: self.operands[n].number for n in self.definition.plain._offsets}
        for name, number in self.offsets.items():
            if number is None:
                raise KindError(f"under a trace or a transform, {name} must be a Python integer")
            self.offsets[name] = int(number)
        self.shapes = tuple(shapes.get(name, ()) for name in self.definition.operands)

    @property
    def is_plain_loop(self) -> bool:
        """Loops make no `Program`, so only the plain kernel can run them."""
        return self.definition.has_loops and self.definition.is_one_kernel and not self.transforms

    def call(self) -> tuple[Call, list[Any]]:
        """The call, and the tensors that it takes."""
        constants, patterns = {}, {}
        for name, operand in self.operands.items():
            kind, format, shape, value, buffers, _ = operand
            if kind == "entries":
                patterns[name] = pattern_of(Entries(value, format, shape, buffers))
            elif kind != "tensor":
                constants[name] = operand.constant()
        program, extents = self.definition.program(self.shapes, self.sizes, self.offsets)
        names = tuple(name for name in self.operands if name not in constants)
        if any(kind == "gradient" for kind, *_ in self.transforms):
            dense = (name for name in names if self.operands[name].is_dense)
            program = with_stored_totals(program, tuple(dense))
        call, sizes = Call(program, extents, names, constants, patterns), iter(self.batch_sizes)
        varies = [name in names for name in self.operands]
        varies += [True] * (len(self.values) - len(varies))
        tensors = list(compress(self.values, varies))
        for kind, which, *sparse in self.transforms:
            flags = list(compress(which, varies))
            if kind == "gradient":
                call = call.gradient(tensors, flags, *sparse)
            else:
                call = call.batched(flags, next(sizes))
        return call, tensors


def batches(transforms: Sequence[Any], position: int) -> int:
    """How many leading dimensions these transforms have given to one of the values."""
    return sum(kind == "vmap" and which[position] for kind, which, *_ in transforms)
