"""Kernels: programs that compile themselves for whichever operands they are given."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rarefy.base import limits
from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array, DType, element_type
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.algebra.problem import Guess
from rarefy.compiler.notation.parser import parse
from rarefy.core import interop, operands, repacking
from rarefy.core.interop.patterns import unchanged
from rarefy.core.operands import Taken, offset, snapshot
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling, as_format, is_dense
from rarefy.formats.storage import dense_view
from rarefy.runtime import host
from rarefy.runtime.binding import Binding, Planned
from rarefy.runtime.dispatch import Dispatcher, Settings, dispatcher
from rarefy.runtime.operand import Operand

Sizes = Mapping[str, int | Sequence[int]] | None
_ELSEWHERE = "dask.", *interop.GPU_MODULES  # whose arrays may not be in this process's memory


class Kernel:
    """A program in index notation. Call it with its operands by name."""

    def __init__(
        self, dispatcher: Dispatcher, source: str | None = None, name: str | None = None
    ) -> None:
        self._dispatcher, self._source, self._name = dispatcher, source, name
        self._program, self._request = dispatcher.program, dispatcher.request
        self._options = dispatcher.settings
        self._operands, self._offsets, self._indices, self._ranks, optional = dispatcher.names
        self._defaults = dict.fromkeys(optional, 0)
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
            elif known_operand := unchanged(value):
                key.append(known_operand.signature)
                arrays += known_operand.arrays
            else:
                return self._general(sizes, operands)
        if sizes is not None or self._offsets:
            if not all(type(operands.get(name)) is int for name in self._offsets):
                return self._general(sizes, operands)
            key += *map(operands.get, self._offsets), *self._sizes(sizes).items()
        binding = self._dispatcher.bindings.get(known := tuple(key))
        if binding is None:
            binding = self._dispatcher.add(known, *self._arguments(sizes, operands))
        elif binding.shortcut:
            return binding.shortcut(arrays)
        return _run(binding, arrays, Taken(self._operands, operands), operands)

    def bind(self, /, sizes: Sizes = None, **operands: Any) -> Kernel:
        """A kernel that takes the remaining operands. What follows from these alone is done once.

        It keeps a snapshot of them, so later changes to them are not seen.
        """
        self._sizes(sizes)
        self._check_names(dict.fromkeys((*self._operands, *self._offsets)) | operands)
        updated = syntax.updated(self._program)
        if changing := [name for name in operands if name in updated]:
            raise InvalidError(f"{changing[0]} is updated in place, so it cannot be bound")
        fixed = {
            name: offset(name, value) if name in self._offsets else snapshot(name, value)
            for name, value in operands.items()
        }
        return _BoundKernel(self, dict(sizes or {}), fixed)

    def explain(self, /, sizes: Sizes = None, **operands: Any) -> str:
        """The plan for these operands, the reasons for it, and its loops as pseudo-code."""
        from rarefy.listings.explain import explain

        if any(map(interop.is_on_gpu, operands.values())):
            self._check_names(operands := self._defaults | operands)
            return str(interop.gpu_calls().explain(self._dispatcher, self._sizes(sizes), operands))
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
            # A C compiler makes no shuffles of a tile's loops.
            alone = replace(job.options.target, threads=1, tile_code=math.inf)
            options = job.options._replace(target=alone, bound=())
            job = job._replace(
                options=options, refuted=frozenset(Guess) - {Guess.TAME, Guess.SPLIT}
            )
        binding = Binding(self._dispatcher, job, taken)
        planned = binding.planned(taken, exact=language == "c")
        return emit(planned, language, [operand.type for operand in taken], self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        # A user's pickle must open in every later release, so it names only what is public.
        if self._source is None:
            return restore, (self._program, self._request, *self._options[:4])
        options: dict[str, Any] = self._request._asdict() | dict(
            zip(Settings._fields[:4], self._options, strict=False)
        )
        return partial(kernel, **options, name=self._name), (self._source,)

    def __repr__(self) -> str:
        return f"<rarefy kernel: {self._dispatcher.title}>"

    def _general(self, sizes: Sizes, given: dict[str, Any]) -> Any:
        for value in given.values():
            if (module := type(value).__module__).startswith(_ELSEWHERE):
                if module.startswith("dask."):
                    from rarefy.dask.graph import lazy_call

                    self._check_names(given := self._defaults | given)
                    return lazy_call(self, self._sizes(sizes), given)
                if interop.is_on_gpu(value):
                    self._check_names(given := self._defaults | given)
                    return interop.gpu_calls().call(self._dispatcher, self._sizes(sizes), given)
        for value in given.values():
            if traced := getattr(type(value), "_call_kernel", None):  # under `rf.jit`
                return traced(self, sizes, given)
        taken, extents, offsets = self._arguments(sizes, given)
        arrays = [array for operand in taken for array in operand.arrays]
        return _run(self._dispatcher.bind(taken, extents, offsets), arrays, taken, given)

    def _arguments(
        self, sizes: Sizes, given: dict[str, Any]
    ) -> tuple[list[Operand], dict[str, int], list[int]]:
        extents = self._sizes(sizes)
        self._check_names(given := self._defaults | given)
        taken = [operands.take(name, given[name]) for name in self._operands]
        return taken, extents, [offset(name, given[name]) for name in self._offsets]

    def _planned(self, sizes: Sizes, given: dict[str, Any]) -> Planned:
        taken, extents, offsets = self._arguments(sizes, given)
        return self._dispatcher.bind(taken, extents, offsets).planned(taken)

    def _check_names(self, given: dict[str, Any]) -> None:
        wanted = dict.fromkeys((*self._operands, *self._offsets))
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


class _BoundKernel(Kernel):
    """A kernel with some of its operands given. Call it with the others by name."""

    def __init__(self, free: Kernel, sizes: dict[str, Any], fixed: dict[str, Any]) -> None:
        self._free, self._fixed_sizes, self._fixed = free, sizes, dict(fixed)
        self._dtypes: dict[str, DType] = {}  # of the operands that are kept in narrower types
        least = (free._options.target or host.target(1)).repacked_from
        for name in (name for name in fixed if name not in free._ranks):
            if (narrow := repacking.narrowed(fixed[name], least)) is not None:
                self._fixed[name], self._dtypes[name] = narrow, fixed[name].dtype
        program = repacking.with_casts(free._program, self._dtypes)
        settings = free._options._replace(bound=tuple(fixed))
        # A dispatcher of its own keeps what follows from these operands.
        super().__init__(dispatcher(program, free._request, settings).sibling(), name=free._name)
        # It takes every operand, so a trace or a lazy graph can call it again with those it got.
        self._whole = Kernel(self._dispatcher, name=free._name)

    def __call__(self, /, sizes: Sizes = None, **operands: Any) -> Any:
        return self._whole(self._with_sizes(sizes), **self._with_operands(operands))

    def bind(self, /, sizes: Sizes = None, **operands: Any) -> Kernel:
        return self._free.bind(self._with_sizes(sizes), **self._as_given(operands))

    def explain(self, /, sizes: Sizes = None, **operands: Any) -> str:
        return self._whole.explain(self._with_sizes(sizes), **self._with_operands(operands))

    def emit(self, /, language: str, sizes: Sizes = None, **operands: Any) -> str:
        if language == "c":  # whose caller passes every operand
            return self._free.emit(language, self._with_sizes(sizes), **self._as_given(operands))
        return self._whole.emit(language, self._with_sizes(sizes), **self._with_operands(operands))

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("bind", self._fixed_sizes, **self._as_given({})), (self._free,)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, bound to {', '.join(self._fixed) or 'nothing'}>"

    def _with_sizes(self, sizes: Sizes) -> Sizes:
        if sizes is None:
            return self._fixed_sizes or None
        self._sizes(sizes)
        return {**self._fixed_sizes, **sizes}

    def _with_operands(self, operands: dict[str, Any]) -> dict[str, Any]:
        if not self._fixed.keys().isdisjoint(operands):
            name = next(name for name in operands if name in self._fixed)
            raise KindError(f"the operand {name} is already bound")
        return self._fixed | operands

    def _as_given(self, operands: dict[str, Any]) -> dict[str, Any]:
        wide = {name: repacking.widened(self._fixed[name], to) for name, to in self._dtypes.items()}
        return self._with_operands(operands) | wide


def _run(
    binding: Binding, arrays: list[Array], taken: Sequence[Operand], given: dict[str, Any]
) -> Any:
    if binding.problem.conditions:
        binding = binding.for_scalars(arrays, taken)
    if binding.is_plain:
        return binding.array(arrays, taken)
    outputs = binding.problem.outputs
    result = outputs[-1]
    # Another library's array may yet refuse an update, and must then be as it was.
    in_place = result.updates and isinstance(given[result.name], np.ndarray | Tensor)
    storages = binding.run(arrays, taken, in_place)
    for output, storage in zip(outputs, storages, strict=True):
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
    name: str | None = None,
) -> Kernel:
    """A kernel for statements such as `y[i] = A[i,j] * x[j]`, to be called with its operands.

    `format` and `dtype` are the result's, and `prune` drops entries that equal its fill value.
    `threads`, `order`, `vector_width` and `reassociate` override the planner, and change no
    result beyond rounding. `name` is that of the function in `emit("c")`.
    """
    program = _parse(source) if isinstance(source, str) else parse(source)
    built = build(
        program,
        format=format,
        dtype=dtype,
        prune=prune,
        threads=threads,
        order=order,
        vector_width=vector_width,
        reassociate=reassociate,
    )
    if name is None:
        return built
    from rarefy.listings.c_file import checked_name

    return Kernel(built._dispatcher, source, checked_name(name))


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
