"""Finds out which operands have the same pattern, among those that would be merged."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from rarefy.base.dtypes import Array
from rarefy.compiler.algebra.problem import buffer_name, tensor_of
from rarefy.compiler.rewrite.twins import Pair
from rarefy.runtime.system import OS

_memcmp = OS.function("memcmp", ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class Twins:
    def __init__(self, pairs: Sequence[Pair], inputs: Sequence[str]) -> None:
        def index_buffers(tensor: str) -> list[int]:
            own = [n for n, name in enumerate(inputs) if tensor_of(name) == tensor]
            return own[: own.index(inputs.index(buffer_name(tensor, "values")))]

        self.pairs = {pair: list(zip(*map(index_buffers, pair), strict=True)) for pair in pairs}

    def among(self, arrays: Sequence[Array]) -> tuple[Pair, ...]:
        """By contents, not by identity, so that equal operands always give the same bits."""
        return tuple(
            pair
            for pair, buffers in self.pairs.items()
            if all(len(arrays[a]) == len(arrays[b]) for a, b in buffers)
            and all(same_buffer(arrays[a], arrays[b]) for a, b in buffers)
        )


def same_buffer(a: Array, b: Array) -> bool:
    # Unlike NumPy's comparison, this stops at the first difference.
    return a is b or (a.dtype == b.dtype and not _memcmp(a.ctypes.data, b.ctypes.data, a.nbytes))
