"""Kernels: programs that compile themselves for whichever operands they are given."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rarefy.base import limits
from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array, element_type
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.algebra.problem import Guess
from rarefy.compiler.notation.parser import parse
from rarefy.core import operands
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling, as_format, is_dense
from rarefy.formats.storage import dense_view
from rarefy.runtime import host
from rarefy.runtime.dispatch import Binding, Dispatcher, Settings, dispatcher
from rarefy.runtime.operand import Operand
from rarefy.runtime.program import Planned

Sizes = Mapping[str, int] | None


class Kernel:
    """A program in index notation. Call it with its operands by name."""

    def __init__(self, dispatcher: Dispatcher, source: str | None = None) -> None:
        self._dispatcher, self._source = dispatcher, source
        self._program, self._request = dispatcher.program, dispatcher.request
        self._options = dispatcher.settings
        self._operands, self._offsets, self._indices, self._ranks = dispatcher.names
        for index in self._options.order or ():
            self._check_index(index, "order")

    def __call__(self, /, sizes: Sizes = None, **operands: Any) -> Any:
        """Compute the result. `sizes` gives extents to indices that no operand decides."""
        # This is the hot path of small problems, so the usual kinds of operand are inline.
        key: list[Any] = [len(operands)]
        arrays: list[Array] = []
        for name in self._operands:
            value = operands.get(name)
            if type(value) is Tensor:
                operand = value._operand
                key.append(operand.signature)
                arrays += operand.arrays
            elif type(value) is np.ndarray and value.flags.carray and value.dtype.isnative:
                key += value.dtype, value.shape
                arrays.append(value)
            elif type(value) is float:
                key.append(float)
                arrays.append(np.array(value))
            else:
                return self._general(sizes, operands)
        if sizes is not None or self._offsets:
            key += *map(operands.get, self._offsets), *self._sizes(sizes).items()
        binding = self._dispatcher.bindings.get(known := tuple(key))
        if binding is not None and binding.shortcut:
            return binding.shortcut(arrays)
        taken, extents, offsets = self._arguments(sizes, operands)
        if binding is None:
            binding = self._dispatcher.bind(taken, extents, offsets)
            self._dispatcher.remember(known, binding)
        return _run(binding, taken, operands)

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
        taken, extents, offsets = self._arguments(sizes, operands)
        job = self._dispatcher.job(extents, offsets)
        if language == "c":
            # The file is for any operands of these formats and shapes, twins or not, and has no
            # second plan to fall back on.
            refuted = frozenset(Guess) - {Guess.TAME, Guess.SPLIT}
            scalar = job.options._replace(
                target=replace(job.options.target, threads=1), vector_width=1
            )
            job = job._replace(options=scalar, refuted=refuted, compares=False)
        return emit(job.plan(taken), language)

    def __reduce__(self) -> tuple[Any, ...]:
        # A user's pickle must open in every later release, so it names only what is public.
        if self._source is None:
            return restore, (self._program, self._request, *self._options[:4])
        options: dict[str, Any] = self._request._asdict() | dict(
            zip(Settings._fields[:4], self._options, strict=False)
        )
        return partial(kernel, **options), (self._source,)

    def __repr__(self) -> str:
        return f"<rarefy kernel: {self._program[-1].name}({', '.join(self._operands)})>"

    def _general(self, sizes: Sizes, given: dict[str, Any]) -> Any:
        if any(type(value).__module__.startswith("dask.") for value in given.values()):
            from rarefy.dask.graph import lazy_call

            self._check_names(given)
            return lazy_call(self, self._sizes(sizes), given)
        taken, extents, offsets = self._arguments(sizes, given)
        return _run(self._dispatcher.bind(taken, extents, offsets), taken, given)

    def _arguments(
        self, sizes: Sizes, given: dict[str, Any]
    ) -> tuple[list[Operand], dict[str, int], list[int]]:
        extents = self._sizes(sizes)
        self._check_names(given)
        taken = [operands.take(name, given[name]) for name in self._operands]
        return taken, extents, [operator.index(given[name]) for name in self._offsets]

    def _planned(self, sizes: Sizes, given: dict[str, Any]) -> Planned:
        taken, extents, offsets = self._arguments(sizes, given)
        return self._dispatcher.job(extents, offsets).plan(taken)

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
        extents: dict[str, int] = {}
        for name, size in sizes.items():
            if name in self._indices or name not in self._ranks:
                self._check_index(name, "sizes")
                extents[name] = _count(size, f"the size of {name}", 0, limits.SIDE)
                continue
            shape = tuple(size) if isinstance(size, Sequence | np.ndarray) else (size,)
            if len(shape) != self._ranks[name]:
                rank = self._ranks[name]
                raise InvalidError(
                    f"sizes gives {name} the shape {shape}, but it has {rank} dimensions"
                )
            for dim, side in enumerate(shape):
                extents[syntax.side(name, dim)] = _count(side, f"a side of {name}", 0, limits.SIDE)
        return extents


def _run(binding: Binding, taken: list[Operand], given: dict[str, Any]) -> Any:
    result = binding.outputs[-1]
    # Another library's array may yet refuse an update, and must then be as it was.
    in_place = result.updates and isinstance(given[result.name], np.ndarray | Tensor)
    storages = binding.run(taken, in_place)
    for output, storage in zip(binding.outputs, storages, strict=True):
        if output.updates:
            operands.update(given[output.name], storage)
    if result.updates:
        return given[result.name]
    return dense_view(storage)[()] if is_dense(storage.format) else Tensor._result(storage)


def _count(value: Any, what: str, least: int, most: int) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool):
        raise KindError(f"{what} is an integer, not {value!r}")
    if not least <= value <= most:
        raise InvalidError(f"{what} is {value}, but must be from {least} to {most}")
    return int(value)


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
    settings = Settings(count, loops, vector_width and int(vector_width), bool(reassociate))
    source = program.source if isinstance(program, _Parsed) else None
    return _kernel(dispatcher(program, request, settings), source)


_kernel = lru_cache(maxsize=512)(Kernel)


def restore(program: syntax.Program, request: Request, *settings: Any) -> Kernel:
    """A kernel that has no source text, as one that Dask sends to its workers."""
    return _kernel(dispatcher(program, request, Settings(*settings)), None)


class _Parsed(tuple[syntax.Statement, ...]):
    """A program that keeps its text, and its hash, since `compute` looks it up on every call."""

    source: str

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)  # hashes differ between processes


@lru_cache(maxsize=512)
def _parse(source: str) -> syntax.Program:
    program = _Parsed(parse(source))
    program.source = source
    return program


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
