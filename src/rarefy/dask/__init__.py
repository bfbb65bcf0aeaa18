"""Dask arrays whose chunks are Tensors. A kernel that is given one returns a lazy Dask array."""

from rarefy.dask._chunks import from_tensor
from rarefy.dask._reading import read

__all__ = ["from_tensor", "read"]
