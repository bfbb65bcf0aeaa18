"""An operand, and what a plan may know of it."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array
from rarefy.compiler.algebra.problem import is_notable
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.cells import Segments, rounded
from rarefy.formats.storage import Storage
from rarefy.runtime import sampling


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
    def kind(self) -> tuple[Any, ...]:
        """Operands that agree on this share a template, if their shapes meet its conditions."""
        storage, arrays = self.storage, self.arrays
        fill = storage.fill.tobytes() if arrays[-1] is storage.values else None
        types = "".join([array.dtype.char for array in arrays])
        return storage.format._spelling, len(storage.shape), types, fill, storage.raw, self.weak

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(map(rounded, self.storage.counts()))

    @cached_property
    def signature(self) -> str:
        """Operands that agree on this share a binding. It is a string, which keeps its hash."""
        return f"{self.kind}{self.storage.shape}{self.counts}"

    @cached_property
    def heaviest(self) -> tuple[Segments, ...]:
        return sampling.heaviest(self.storage)

    @cached_property
    def segments(self) -> tuple[Segments, ...]:
        return sampling.segments(self.storage, self.heaviest)
