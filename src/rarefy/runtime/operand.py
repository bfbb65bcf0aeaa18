"""An operand, and what a plan may know of it."""

from __future__ import annotations

import itertools
import operator
import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array, DType, element_type
from rarefy.compiler.algebra.problem import is_notable
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.cells import Segments, rounded
from rarefy.formats.checks import checked_shape
from rarefy.formats.format import Format
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, dense_storage
from rarefy.runtime import sampling

Samples = tuple[Segments, ...]
_REMEMBERED_FROM = 1 << 18  # entries
_samples: dict[Any, Samples] = {}


class Seal:
    """Whole until the values are handed to something that could write to them."""

    whole = True


class Operand:
    """A `weak` one is a Python number, which takes the type of its neighbour."""

    def __init__(self, storage: Storage, weak: bool = False, seal: Seal | None = None) -> None:
        self.storage, self.weak, self.seal = storage, weak, seal

    def verdicts(self) -> dict[Any, dict[str, Array]] | None:
        """What guards have found of this operand alone, or None if its values may have changed."""
        return self._verdicts if self.seal and self.seal.whole else None

    @cached_property
    def _verdicts(self) -> dict[Any, dict[str, Array]]:
        return {}

    @property
    def type(self) -> TensorType:
        return TensorType.of(self.storage, self.weak)

    @cached_property
    def arrays(self) -> tuple[Array, ...]:
        """Positions, coordinates and values, and last a fill value that is not compiled in."""
        arrays, fill = self.storage.arrays(), self.storage.fill
        return arrays if is_notable(fill) else (*arrays, np.array([fill]))

    @cached_property
    def signature(self) -> str:
        """Operands that agree on this share a binding. It is a string, which keeps its hash."""
        return f"{self.kind}{self.storage.shape}{self.counts}{self.is_stencil}"

    @cached_property
    def kind(self) -> str:
        """Operands that agree on this share a template, if their shapes meet its conditions."""
        storage, arrays = self.storage, self.arrays
        fill = storage.fill.tobytes().hex() if arrays[-1] is storage.values else None
        types = "".join([array.dtype.char for array in arrays])
        layout = f"{storage.format._spelling} {len(storage.shape)} {storage.raw}"
        return f"{layout} {types} {fill} {self.weak}"

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(map(rounded, self.storage.counts()))

    @cached_property
    def is_stencil(self) -> bool:
        return sampling.is_stencil(self.storage)

    @cached_property
    def heaviest(self) -> tuple[Segments, ...]:
        return self._learned(sampling.heaviest)

    @cached_property
    def segments(self) -> tuple[Segments, ...]:
        return self._learned(sampling.segments, self.heaviest)

    def _learned(self, sample: Callable[..., Samples], *known: Samples) -> Samples:
        """A large pattern is sampled once, for all the tensors that share it."""
        storage = self.storage
        *pattern, values = storage.arrays()
        if len(values) < _REMEMBERED_FROM or not pattern:
            return sample(storage, *known)
        kinds = tuple((level.kind, level.size(storage.shape)) for level in storage.format.levels)
        if (key := (sample, kinds, storage.raw, *map(id, pattern))) not in _samples:
            _samples[key] = sample(storage, *known)
            for buffer in pattern:  # whose id may then be given to another
                weakref.finalize(buffer, _samples.pop, key, None).atexit = False
        return _samples[key]


def of_array(array: Array) -> Operand:
    """The operand of a NumPy array in C order. A new shape would notice the general way."""
    format, levels, fill, kind = _dense_facts(array.dtype, array.ndim)
    values = array.reshape(-1)
    operand = Operand(Storage(format, array.shape, levels, values, fill))
    counts = tuple(map(rounded, itertools.accumulate(array.shape, operator.mul)))
    operand.__dict__.update(
        arrays=(values,), kind=kind, counts=counts, is_stencil=False, heaviest=(), segments=()
    )
    return operand


@lru_cache(maxsize=256)
def _dense_facts(dtype: DType, rank: int) -> tuple[Format, tuple[Buffers, ...], Any, str]:
    storage = dense_storage(
        np.zeros(checked_shape((1,) * rank), element_type(dtype)), dtype.type(0)
    )
    return storage.format, storage.levels, storage.fill, Operand(storage).kind
