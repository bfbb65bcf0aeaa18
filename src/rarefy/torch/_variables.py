"""Tensors as autograd sees them: a sparse one is a fixed pattern and a vector of values.

So the gradient of a sparse tensor is a vector on the same pattern, and a temporary may have any
format and any fill value, though PyTorch has no such layout.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefy.base.dtypes import element_type
from rarefy.base.errors import import_extra
from rarefy.core.construct import asarray
from rarefy.core.tensor import Tensor
from rarefy.formats.format import is_dense
from rarefy.formats.storage import Storage

torch = import_extra("torch", "torch")


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    data: Any  # a strided PyTorch tensor: the elements, or the stored values
    pattern: Storage | None = None  # its values are left out
    origin: Any = None  # the sparse PyTorch tensor that it was taken from

    @staticmethod
    def of(result: Any) -> Variable:
        """Wrap what a kernel gave."""
        tensor = asarray(result)
        if is_dense(tensor.format):
            return Variable(tensor.to_torch())
        pattern = tensor._storage._replace(values=np.empty(0, tensor.dtype))
        return Variable(asarray(tensor.values).to_torch(), pattern)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape) if self.pattern is None else self.pattern.shape

    def tensor(self) -> Tensor:
        """The same buffers, for a kernel to read."""
        dense = asarray(self.data)
        if self.pattern is None:
            return dense
        return Tensor._wrap(self.pattern._replace(values=dense.values))


def without_fill(pattern: Storage | None) -> Storage | None:
    """The pattern of a gradient, whose gaps are zero."""
    return pattern and pattern._replace(fill=pattern.values.dtype.type(0))


def numpy_type(dtype: Any) -> Any:
    """The element type for a PyTorch or NumPy spelling."""
    return element_type(str(dtype).removeprefix("torch.") if type(dtype) is torch.dtype else dtype)
