"""Kernels: programs that compile themselves for whichever operands they are given."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.base import limits
from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array, element_type
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.notation.parser import parse
from rarefy.compiler.schedule.steps import Options
from rarefy.core import operands
from rarefy.core.bindings import Binding, Job
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling, as_format, identity
from rarefy.runtime import host
from rarefy.runtime.program import Planned

Sizes = Mapping[str, int] | None
_BINDINGS = 64  # that one kernel remembers


class Kernel:
    """A program in index notation. Call it with its operands by name."""

    def __init__(self, program: syntax.Program, request: Request, options: Options) -> None:
        self._program, self._request, self._options = program, request, options
        self._operands, self._offsets, self._indices = _names(program)
        self._bindings: dict[tuple[Any, ...], Binding] = {}
        for index in options.order or ():
            self._check_index(index, "order")

    def __call__(self, /, sizes: Sizes = None, **operands: Any) -> Any:
        """Compute the result. `sizes` gives extents to indices that no operand decides."""
        # This is the hot path of small problems, so the usual kinds of operand are inline.
        key: list[Any] = [len(operands)]
        arrays: list[Array] = []
        for name in self._operands:
            value = operands.get(name)
            if type(value) is Tensor:
                key.append(value._signature)
                arrays += value._arrays
            elif type(value) is np.ndarray and value.flags.carray and value.dtype.isnative:
                key += value.dtype, value.shape
                arrays.append(value)
            elif type(value) is float:
                key.append(float)
                arrays.append(np.array(value))
            else:
                return self._general(sizes, operands)
        if sizes is not None or self._offsets:
            key += self._numbers(sizes, operands)
        binding = self._bindings.get(known := tuple(key)) or self._bind(known, sizes, operands)
        return binding.shortcut(arrays) if binding.shortcut else binding.run(arrays, operands)

    def explain(self, /, sizes: Sizes = None, **operands: Any) -> str:
        """The plan for these operands, the reasons for it, and its loops as pseudo-code."""
        from rarefy.listings.explain import explain

        return explain(self._planned(sizes, operands))

    def emit(self, /, language: str, sizes: Sizes = None, **operands: Any) -> str:
        """The generated code as "llvm", "asm", or "c" for one self-contained file."""
        from rarefy.listings.emit import LANGUAGES, emit

        if language not in LANGUAGES:
            raise InvalidError(
                f"cannot emit {language!r}: the languages are {', '.join(LANGUAGES)}"
            )
        job = self._job(sizes, operands)
        if language == "c":
            # The file is for any operands of these formats and shapes, twins or not.
            scalar = job.options._replace(threads=1, vector_width=1)
            job = job._replace(options=scalar, compares=False)
        return emit(job.plan(operands), language)

    def __reduce__(self) -> tuple[Any, ...]:
        options = self._options
        return _restore, (
            self._program,
            self._request,
            options.threads,
            options.order,
            options.vector_width,
            options.reassociate,
        )

    def __repr__(self) -> str:
        return f"<rarefy kernel: {self._program[-1].name}({', '.join(self._operands)})>"

    def _general(self, sizes: Sizes, given: dict[str, Any]) -> Any:
        numbers = self._numbers(sizes, given)
        self._check_names(given)
        if any(type(value).__module__.startswith("dask.") for value in given.values()):
            from rarefy.dask.graph import lazy_call

            return lazy_call(self, self._sizes(sizes), given)
        taken = {name: operands.take(name, given[name]) for name in self._operands}
        key = (None, *(each.signature for each in taken.values()), *numbers)
        binding = self._bindings.get(key)
        if binding is None:
            binding = self._bind(key, sizes, given | {n: each.source for n, each in taken.items()})
        return binding.run([array for each in taken.values() for array in each.arrays], given)

    def _numbers(self, sizes: Sizes, given: dict[str, Any]) -> list[Any]:
        return [*(given.get(name) for name in self._offsets), *self._sizes(sizes).items()]

    def _bind(self, key: tuple[Any, ...], sizes: Sizes, given: dict[str, Any]) -> Binding:
        if len(self._bindings) >= _BINDINGS:
            self._bindings.clear()
        binding = self._bindings[key] = Binding(self._job(sizes, given), given)
        return binding

    def _job(self, sizes: Sizes, given: dict[str, Any]) -> Job:
        self._check_names(given)
        offsets = {name: operator.index(given[name]) for name in self._offsets}
        return Job(
            self._program, self._operands, self._sizes(sizes), offsets, self._request, self._options
        )

    def _planned(self, sizes: Sizes, given: dict[str, Any]) -> Planned:
        return self._job(sizes, given).plan(given)

    def _check_names(self, given: dict[str, Any]) -> None:
        wanted = (*self._operands, *self._offsets)
        if missing := [name for name in wanted if name not in given]:
            raise KindError(
                f"the operand {missing[0]} is missing; this kernel takes {', '.join(wanted)}"
            )
        if len(given) > len(wanted):
            extra = next(name for name in given if name not in wanted)
            raise KindError(
                f"this kernel has no operand {extra}; it takes {', '.join(wanted) or 'none'}"
            )

    def _check_index(self, index: object, option: str) -> None:
        if index not in self._indices:
            indices = ", ".join(self._indices) or "none"
            raise InvalidError(f"{option} names {index!r}, but the indices are {indices}")

    def _sizes(self, sizes: Sizes) -> dict[str, int]:
        if sizes is None:
            return {}
        if not isinstance(sizes, Mapping):
            raise KindError('operands are passed by name, and sizes is a mapping such as {"p": 3}')
        for index in sizes:
            self._check_index(index, "sizes")
        return {
            index: _count(size, f"the size of {index}", 0, limits.SIDE)
            for index, size in sizes.items()
        }


def _count(value: Any, what: str, least: int, most: int) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool):
        raise KindError(f"{what} is an integer, not {value!r}")
    if not least <= value <= most:
        raise InvalidError(f"{what} is {value}, but must be from {least} to {most}")
    return int(value)


def _names(program: syntax.Program) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The operands, the offsets and the indices, each in order of first use."""
    inputs: list[str] = []
    offsets: list[str] = []
    indices: list[str] = []
    defined: set[str] = set()
    for statement in program:
        nodes = list(syntax.walk(statement.body))
        read = [statement.name] * bool(statement.update) + [
            n.name for n in nodes if isinstance(n, syntax.Ref)
        ]
        inputs += [name for name in read if name not in defined]
        offsets += [i for i in syntax.free_indices(statement.body) if i not in statement.indices]
        indices += [
            *statement.indices,
            *(i for n in nodes if isinstance(n, syntax.Reduction) for i in n.indices),
        ]
        defined.add(statement.name)
    if "sizes" in inputs:
        raise InvalidError("an operand cannot be called sizes, which is the argument for extents")
    return (
        tuple(dict.fromkeys(inputs)),
        tuple(dict.fromkeys(offsets)),
        tuple(dict.fromkeys(indices)),
    )


def build(
    program: syntax.Program,
    *,
    format: Spelling | None = None,
    dtype: Any = None,
    prune: bool = False,
    threads: int | None = None,
    order: Sequence[str] | None = None,
    vector_width: int | None = None,
    reassociate: bool = True,
) -> Kernel:
    """The kernel for a syntax tree. This is how front ends reach the compiler."""
    count = (
        host.default_threads() if threads is None else _count(threads, "threads", 1, limits.THREADS)
    )
    if vector_width is not None and _count(vector_width, "vector_width", 1, 256).bit_count() != 1:
        raise InvalidError(f"vector_width is a power of two, not {vector_width}")
    if order is not None and not (
        isinstance(order, Sequence)
        and all(isinstance(i, str) for i in order)
        and len(set(order)) == len(order)
    ):
        raise InvalidError(f'order lists distinct indices, as in ("i", "k", "j"), not {order!r}')
    chosen = None if format is None else as_format(format)
    request = Request(chosen, None if dtype is None else element_type(dtype), bool(prune))
    loops = None if order is None else tuple(order)
    return _kernel(
        program,
        request,
        chosen and identity(chosen),
        count,
        loops,
        vector_width and int(vector_width),
        bool(reassociate),
    )


@lru_cache(maxsize=512)
def _kernel(
    program: syntax.Program,
    request: Request,
    format_key: object,
    threads: int,
    order: tuple[str, ...] | None,
    vector_width: int | None,
    reassociate: bool,
) -> Kernel:
    return Kernel(
        program,
        request,
        Options(threads, host.cpu().vector_bytes, vector_width, order, reassociate),
    )


def _restore(program: syntax.Program, request: Request, *options: Any) -> Kernel:
    return _kernel(program, request, request.format and identity(request.format), *options)


class _Parsed(tuple[syntax.Statement, ...]):
    """A program that keeps its hash, since `compute` looks it up on every call."""

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)  # hashes differ between processes


@lru_cache(maxsize=512)
def _parse(source: str) -> syntax.Program:
    return _Parsed(parse(source))


def kernel(
    source: str,
    *,
    format: Spelling | None = None,
    dtype: Any = None,
    prune: bool = False,
    threads: int | None = None,
    order: Sequence[str] | None = None,
    vector_width: int | None = None,
    reassociate: bool = True,
) -> Kernel:
    """A kernel for statements such as `y[i] = A[i,j] * x[j]`, to be called with its operands.

    `format` and `dtype` are the result's, and `prune` drops entries that equal its fill value.
    `threads`, `order`, `vector_width` and `reassociate` override the planner, and change no
    result beyond rounding.
    """
    program = _parse(source) if isinstance(source, str) else parse(source)
    return build(
        program,
        format=format,
        dtype=dtype,
        prune=prune,
        threads=threads,
        order=order,
        vector_width=vector_width,
        reassociate=reassociate,
    )


def compute(
    source: str,
    /,
    *,
    format: Spelling | None = None,
    dtype: Any = None,
    prune: bool = False,
    threads: int | None = None,
    order: Sequence[str] | None = None,
    vector_width: int | None = None,
    reassociate: bool = True,
    sizes: Sizes = None,
    **operands: Any,
) -> Any:
    """Make a `kernel` and call it. Repeated calls reuse its machine code."""
    compiled = kernel(
        source,
        format=format,
        dtype=dtype,
        prune=prune,
        threads=threads,
        order=order,
        vector_width=vector_width,
        reassociate=reassociate,
    )
    return compiled(sizes, **operands)
