"""The functions of MLIR's runner libraries that programs declare and call."""

from __future__ import annotations

import os
import random
import re
import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.mlir import printing
from rarefy.mlir.ir import Function
from rarefy.mlir.source import require
from rarefy.mlir.storage import writable
from rarefy.mlir.types import Pointer, Scalar, Shaped, Type, shaped

External: TypeAlias = Callable[..., Any]

PUNCTUATION = {"open": "( ", "close": " )", "comma": ", ", "newline": "\n"}

_PRINT_MEMREF = re.compile(r"print_?memref_?(\dd)?(shape)?([a-z]+\d*)", re.IGNORECASE)
_PRINT_SCALAR = re.compile(r"print(I64|U64|F16|BF16|F32|F64)")


def write(text: str) -> None:
    sys.stdout.write(text)


def resolve(function: Function) -> External:
    """The code for a function that has no body, once its declared types are found to fit."""
    name, parameters = function.name.removeprefix("_mlir_ciface_"), function.parameters
    signature = f"{' '.join(map(_sort, parameters))} -> {' '.join(map(_sort, function.results))}"
    if parts := _PRINT_MEMREF.fullmatch(name):
        wanted, code = "array ->", _memref_printer(parameters, bool(parts[1]), bool(parts[2]))
    elif parts := _PRINT_SCALAR.fullmatch(name):
        element = Scalar.named(parts[1].lower().replace("u64", "index"))
        wanted, code = f"{element.family} ->", lambda value: write(printing.scalar(value, element))
    elif name.startswith("print") and (mark := PUNCTUATION.get(name[5:].lower())):
        wanted, code = "->", lambda: write(mark)
    elif name in _FUNCTIONS:
        wanted, code = _FUNCTIONS[name]
    else:
        raise InvalidError(f"@{function.name} has no body, and is no function that rarefy provides")
    require(signature.strip() == wanted, f"@{function.name} must be declared as {wanted}")
    if not function.results or not isinstance(result := function.results[0], Scalar):
        return code
    return lambda *arguments: np.asarray(code(*arguments)).astype(result.dtype)[()]


def _sort(found: Type) -> str:
    if isinstance(found, Scalar):
        return found.family
    if isinstance(found, Shaped):
        return "sparse" if found.encoding else "array"
    return "pointer" if isinstance(found, Pointer) else found.name


def _memref_printer(parameters: list[Type], ranked: bool, shape_only: bool) -> External:
    require(len(parameters) == 1, "expected one tensor or memref to print")
    element = shaped(parameters[0], "tensor", "memref").element
    if shape_only:
        return lambda array: write(printing.memref_header(array, ranked) + "\n")
    return lambda array: write(printing.memref(array, element, ranked))


def _tensor_filename(number: int) -> str:
    variable = f"TENSOR{number}"
    require(variable in os.environ, f"set the environment variable {variable} to a file's name")
    return os.environ[variable]


def _generator(handle: Any) -> random.Random:
    if not isinstance(handle, random.Random):
        raise InvalidError("expected a generator from @rtsrand")
    return handle


def _draw(handle: Any, highest: int) -> int:
    return _generator(handle).randint(0, int(highest) % 2**64)


def _shuffle(array: Array, handle: Any) -> None:
    order = _generator(handle).sample(range(array.size), array.size)
    writable(array)[...] = np.reshape(order, array.shape)


def _print_flops(flops: float) -> None:
    print(f"{flops / 1e9:f} GFLOPS", file=sys.stderr)


_FUNCTIONS: dict[str, tuple[str, External]] = {
    "getTensorFilename": ("integer -> pointer", _tensor_filename),
    "rtclock": ("-> float", time.time),
    "nanoTime": ("-> integer", time.perf_counter_ns),
    "printFlops": ("float ->", _print_flops),
    "rtsrand": ("integer -> pointer", lambda seed: random.Random(int(seed))),
    "rtrand": ("pointer integer -> integer", _draw),
    "rtdrand": ("pointer ->", lambda handle: None),
    "shuffle": ("array pointer ->", _shuffle),
}
