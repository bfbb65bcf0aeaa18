"""`rf.jit`: traces NumPy-style code once for each kind of arguments, and compiles it whole."""

from __future__ import annotations

import functools
import inspect
import itertools
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rarefy.array.graph import Value, ancestors
from rarefy.array.reshaping import merged_view, without_blocks
from rarefy.array.schedule import Schedule, schedule
from rarefy.array.tracing import TRACING, Traced, argument, as_operand, direct, value_of
from rarefy.base.errors import KindError
from rarefy.core import interop
from rarefy.core.construct import asarray
from rarefy.core.operands import update
from rarefy.core.tensor import Tensor

_TRACES = 256  # that one function remembers


class _Trace(NamedTuple):
    schedule: Schedule
    returned: Any  # what the function gave, with a `_Hole` for each traced array
    assigned: tuple[int, ...]  # the arguments that it assigns to; their new contents come last


class _Hole:
    pass


class Jitted:
    """A function under `rf.jit`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._traces: dict[Hashable, _Trace] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the compiled function, tracing it first if these arguments are of a new kind."""
        arrays: list[Any] = []
        trace = self._trace(args, kwargs, arrays)
        if trace is None:
            return self._function(*args, **kwargs)
        results = trace.schedule.run(arrays)
        if trace.assigned:
            _write_back(trace.assigned, results, (args, kwargs))
        if trace.returned is _Hole:
            return results[0]
        pending = iter(results)
        return _mapped(lambda leaf: next(pending) if leaf is _Hole else leaf, trace.returned)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The plan of each kernel for these arguments. All but the last are run to find it."""
        arrays: list[Any] = []
        trace = self._trace(args, kwargs, arrays)
        if trace is None:
            raise KindError("explain needs arrays, and cannot be called under rf.jit")
        return trace.schedule.explain(arrays)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        # A decorated function has taken the name under which pickle would look for the plain one.
        name = getattr(self._function, "__qualname__", "")
        module = inspect.getmodule(self._function)
        return name if getattr(module, name, None) is self else (jit, (self._function,))

    def _trace(self, args: Any, kwargs: dict[str, Any], arrays: list[Any]) -> _Trace | None:
        """None inside another traced function, of which this one then becomes a part."""
        key = _signature(args, arrays), (kwargs and _signature(kwargs, arrays)) or None
        if Traced in map(type, arrays):
            return None
        if (trace := self._traces.get(key)) is None:
            if len(self._traces) >= _TRACES:
                self._traces.clear()
            trace = self._traces[key] = _record(self._function, args, kwargs, iter(arrays))
        return trace


def jit(function: Callable[..., Any]) -> Jitted:
    """Compile a function of arrays whole, so that its operations fuse.

    It is traced once for each combination of shapes, types and formats. Arrays and floats may
    change from call to call. Integers and other arguments are fixed in a trace.
    """
    if not callable(function):
        raise KindError(f"rf.jit takes a function, not {type(function).__name__}")
    return Jitted(function)


jit.__module__ = "rarefy"  # pickles name it


def _is_traced(value: Any) -> bool:
    kinds = Tensor, Traced, np.ndarray, np.inexact, float, complex
    return isinstance(value, kinds) or interop.is_foreign(value)


def _signature(values: Any, arrays: list[Any]) -> Hashable:
    """All that a trace depends on, of a tuple, list or dict. Its arrays are added to `arrays`."""
    key: list[Any] = [type(values)]
    if type(values) is dict:
        key += values
        values = values.values()
    for value in values:
        if isinstance(value, Tensor):
            key.append(value._operand.signature)  # which refuses one on a GPU
        elif type(value) is np.ndarray:
            key.append((value.dtype, value.shape))
        elif type(value) in (float, complex, Traced) or isinstance(value, np.inexact):
            key.append(type(value))
        elif _is_traced(value):
            array = as_operand(value)
            key.append(_signature([array if array.ndim else np.asarray(array)], arrays))
            continue
        else:
            key.append(_signature(value, arrays) if _is_container(value) else _fixed(value))
            continue
        arrays.append(value)
    return tuple(key)


def _fixed(value: Any) -> tuple[type, Any]:
    try:
        hash(value)
    except TypeError:
        raise KindError(
            "an argument under rf.jit is an array, a number, something hashable, or a tuple, "
            f"list or dict of those, not a {type(value).__name__}"
        ) from None
    return type(value), value


def _is_container(value: Any) -> bool:
    return type(value) in (tuple, list, dict) or (
        isinstance(value, tuple) and hasattr(value, "_make")
    )


def _mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    if not _is_container(tree):
        return change(tree)
    if type(tree) is dict:
        return {key: _mapped(change, value) for key, value in tree.items()}
    return getattr(tree, "_make", type(tree))([_mapped(change, value) for value in tree])


def _write_back(assigned: tuple[int, ...], results: list[Any], given: Any) -> None:
    leaves: list[Any] = []
    _mapped(leaves.append, given)
    arrays = list(filter(_is_traced, leaves))
    for n, contents in zip(assigned, results[-len(assigned) :], strict=True):
        update(arrays[n], asarray(contents)._storage)


def _record(
    function: Callable[..., Any], args: Any, kwargs: dict[str, Any], arrays: Iterator[Any]
) -> _Trace:
    arguments: dict[Value, Traced] = {}
    results: list[Value] = []

    def stand_in(name: str, given: Any) -> Any:
        def traced(leaf: Any) -> Any:
            if not _is_traced(leaf):
                return leaf
            array = argument(name if leaf is given else "value", next(arrays))
            arguments[value_of(array)] = array
            return array

        return _mapped(traced, given)

    def hole(leaf: Any) -> Any:
        if type(leaf) is not Traced:
            return leaf
        # Kernels read a reshaped operand in place, through blocks that a result should not have.
        sources = (getattr(value.source, "func", None) for value in ancestors([value_of(leaf)]))
        if merged_view in sources and not value_of(leaf).dense:
            leaf = direct(without_blocks, leaf)
        results.append(value_of(leaf))
        return _Hole

    positional = list(map(stand_in, _parameter_names(function), args))
    named = {name: stand_in(name, value) for name, value in kwargs.items()}
    outside = TRACING.set(True)
    try:
        returned = _mapped(hole, function(*positional, **named))
    finally:
        TRACING.reset(outside)
    now = [(n, value_of(array)) for n, array in enumerate(arguments.values())]
    assigned = {n: value for n, value in now if value not in arguments}
    steps = schedule([*results, *assigned.values()], list(arguments))
    return _Trace(steps, returned, tuple(assigned))


def _parameter_names(function: Callable[..., Any]) -> Iterator[str]:
    """What `explain` calls the positional arguments."""
    code = getattr(function, "__code__", None) if inspect.isfunction(function) else None
    known = code.co_varnames[: code.co_argcount] if code else ()
    return itertools.chain(known, itertools.repeat("value"))
