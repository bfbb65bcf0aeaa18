"""`Points`: a sparse image or a point cloud, as sites and a row of features for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.notation.stages import Shape
from rarefy.formats.checks import check_range, checked_shape
from rarefy.torch._operands import torch
from rarefy.torch._sites import Sites, distinct
from rarefy.torch._tracing import elements, untraced


class Points:
    """Features at some sites of a grid, with 0 at all the others.

    `coords` is (n, 1 + d) with the batch first, `features` is (n, channels), and `shape` is
    (batch, *spatial). The sites are sorted by coordinate, and duplicates add up.
    """

    @untraced
    def __init__(self, coords: Any, features: Any, shape: Sequence[int]) -> None:
        shape, listed = checked_shape(shape), as_tensor(coords, "coords")
        if not 2 <= len(shape) <= 4:
            raise InvalidError(
                f"shape is (batch, *spatial) with 1 to 3 spatial dimensions, not {shape}"
            )
        if listed.ndim != 2 or listed.shape[1] != len(shape):
            raise InvalidError(
                f"coords is (n, {len(shape)}) for the shape {shape}, with the batch first, "
                f"not {tuple(listed.shape)}"
            )
        if listed.is_floating_point() or listed.is_complex() or listed.dtype is torch.bool:
            raise KindError(f"coords holds integers, not {listed.dtype}")
        features = _checked(features, len(listed))
        rows = np.array(elements(listed).T, np.int64, order="C")
        for dim, (row, side) in enumerate(zip(rows, shape, strict=True)):
            check_range(row, side, f"column {dim} of coords")
        self._sites, places = distinct(rows, shape)
        if places is not None:
            empty = features.new_zeros(len(self._sites), features.shape[1])
            features = empty.index_add(0, torch.from_numpy(places), features)
        self._features = features

    @classmethod
    def _at(cls, sites: Sites, features: Any) -> Points:
        points = cls.__new__(cls)
        points._sites, points._features = sites, features
        return points

    @property
    def coords(self) -> Any:
        """A copy of the sites' coordinates, sorted, as (n, 1 + d)."""
        return torch.from_numpy(self._sites.coords.T.copy())

    @property
    def features(self) -> Any:
        """A row for each site, in the order of `coords`."""
        return self._features

    @property
    def shape(self) -> Shape:
        """(batch, *spatial)."""
        return self._sites.shape

    def with_features(self, features: Any) -> Points:
        """The same sites, and whatever has been worked out about them, with other features."""
        return Points._at(self._sites, _checked(features, len(self._sites)))

    def to_sparse(self) -> Any:
        """A COO tensor of shape (batch, *spatial, channels), with dense channels."""
        return torch.sparse_coo_tensor(
            torch.from_numpy(self._sites.coords.copy()),
            self._features,
            (*self.shape, self._features.shape[1]),
            is_coalesced=True,
            check_invariants=False,
        )

    def to_dense(self) -> Any:
        """A dense tensor of shape (batch, *spatial, channels)."""
        zeros = self._features.new_zeros(*self.shape, self._features.shape[1])
        return zeros.index_put(self.coords.unbind(1), self._features)

    def __reduce__(self) -> tuple[Any, ...]:
        return Points, (self.coords, self._features, self.shape)

    def __repr__(self) -> str:
        count, channels = self._features.shape
        return f"<Points of shape {self.shape}, {count:,} sites, {channels} channels>"


def as_tensor(value: Any, name: str) -> Any:
    try:
        tensor = value if isinstance(value, torch.Tensor) else torch.tensor(value)
    except (TypeError, ValueError, RuntimeError):
        raise KindError(f"{name} is a tensor of numbers, not this {type(value).__name__}") from None
    if not tensor.is_cpu:
        raise KindError(f"{name} is on {tensor.device}, but kernels run on the CPU; call cpu()")
    return tensor


def _checked(features: Any, count: int) -> Any:
    tensor = as_tensor(features, "features")
    if tensor.ndim != 2 or len(tensor) != count or tensor.layout is not torch.strided:
        raise InvalidError(
            f"features is a dense tensor of shape ({count}, channels), with a row for each site, "
            f"not {tensor.layout} of shape {tuple(tensor.shape)}"
        )
    return tensor
