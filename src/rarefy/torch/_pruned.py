"""Layers whose weights are sparse and whose activations are dense."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from rarefy.base.errors import InvalidError
from rarefy.nn._windows import each_side
from rarefy.torch._kernels import Kernel, kernel
from rarefy.torch._operands import Entries, given, taken, torch
from rarefy.torch._points import as_tensor
from rarefy.torch._tracing import in_forward_mode, is_watched

_FEW = 16  # tokens, which would not fill the usual vectors
# The blocks that are worth a format, best first. Their elements share one coordinate.
_BLOCKS = (16, 16), (4, 4), (1, 16), (1, 4)
_BUFFERS = "positions", "coordinates"
_views: WeakKeyDictionary[Any, tuple[Any, dict[str, Any] | None, Any]] = (
    WeakKeyDictionary()
)  # by layer


def _product(biased: bool, few: bool, reads: str = "t,i", writes: str = "t,o") -> Kernel:
    source = f"y[{writes}] = w[o,i] * x[{reads}]" + " + b[o]" * biased
    return kernel(source, format="dense", vector_width=_FEW if few else None)


_kept_product = cache(_product)  # torch.compile does not follow a cache


class Pruned(torch.nn.Module):  # type: ignore[misc, name-defined]
    """A weight as a matrix with a row for each output, in block sparse rows.

    The shape of `values` is (entries, *block), so a state dict says which format it is in.
    """

    shape: tuple[int, ...]  # of the dense weight

    def _take(self, weight: Any, mask: Any, bias: Any) -> None:
        self.shape = tuple(weight.shape)
        if (mask := as_tensor(mask, "mask")).shape != weight.shape:
            raise InvalidError(f"mask has shape {tuple(mask.shape)}, but weight has {self.shape}")
        entries = _entries(weight.detach(), mask)
        self.values = torch.nn.Parameter(entries.pop("values"), weight.requires_grad)
        for name, buffer in entries.items():
            self.register_buffer(name, buffer)
        is_plain = bias is not None and not isinstance(bias, torch.nn.Parameter)
        self.register_parameter("bias", torch.nn.Parameter(bias.detach()) if is_plain else bias)

    def _matrix(self) -> Entries:
        values, columns = self.values, math.prod(self.shape[1:])
        rows, width = values.shape[1:]
        format = (
            f"(i, j) -> (i floordiv {rows}: dense, j floordiv {width}: compressed, "
            f"i mod {rows}: dense, j mod {width}: dense)"
            if rows * width > 1
            else "csr"
        )
        indices = self.positions, self.coordinates
        return Entries(values.flatten(), format, (self.shape[0], columns), indices)

    @property
    def weight(self) -> Any:
        """A dense copy, for code that reads it. Its gradient reaches `values`."""
        block, count = self.values.shape[1:], len(self.positions) - 1
        rows = torch.arange(count).repeat_interleave(
            self.positions.diff(), output_size=len(self.values)
        )
        zeros = self.values.new_zeros(count, math.prod(self.shape[1:]) // block[1], *block)
        blocks = zeros.index_put((rows, self.coordinates.long()), self.values)
        return blocks.transpose(1, 2).reshape(self.shape)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """The state may have another pattern, or be that of a dense layer with zeros or a mask."""
        for names in ("weight",), ("weight_orig", "weight_mask"):
            if all(getattr(state.get(prefix + name), "shape", ()) == self.shape for name in names):
                parts = [state.pop(prefix + name) for name in names]
                entries = _entries(math.prod(parts), parts[-1] != 0)
                state.update({prefix + name: entry for name, entry in entries.items()})
        loaded: list[Any] = [state.get(prefix + name) for name in ("values", *_BUFFERS)]
        if all(isinstance(tensor, torch.Tensor) for tensor in loaded):
            _check_fit(self.shape, *loaded)
            if self.values.shape != loaded[0].shape:
                _resize(self.values, loaded[0].shape)
            for name, buffer in zip(_BUFFERS, loaded[1:], strict=True):
                setattr(self, name, torch.empty_like(buffer))
        super()._load_from_state_dict(state, prefix, *rest)

    def extra_repr(self) -> str:
        """The weight's shape, density and blocks, as `print` shows them."""
        density = self.values.numel() / math.prod(self.shape)
        block = "x".join(map(str, self.values.shape[1:]))
        return f"{self.shape}, density={density:.3g}, block={block}, bias={self.bias is not None}"


def _entries(weight: Any, mask: Any) -> dict[str, Any]:
    """In the largest blocks that the mask fills, so that no pruned weight can grow again."""

    def tiled(tensor: Any, rows: int, width: int) -> Any:
        return tensor.reshape(len(tensor) // rows, rows, -1, width).transpose(1, 2)

    def is_made_of(rows: int, width: int) -> bool:
        if len(mask) % rows or mask.shape[1] % width:
            return False
        # The first rows settle it for nearly every pattern that has no blocks.
        parts = (tiled(part, rows, width) for part in (mask[: 4 * rows], mask))
        return all((blocks == blocks[..., :1, :1]).all() for blocks in parts)

    mask = mask.flatten(1).bool()
    block = next((block for block in _BLOCKS if is_made_of(*block)), (1, 1))
    rows, columns = mask[:: block[0], :: block[1]].nonzero().T
    positions = torch.searchsorted(rows.contiguous(), torch.arange(len(mask) // block[0] + 1))
    width = torch.int32 if mask.numel() < 2**31 else torch.int64
    return {
        "values": tiled(weight, *block)[rows, columns],
        "positions": positions.to(width),
        "coordinates": columns.to(width).contiguous(),
    }


def _resize(parameter: Any, shape: tuple[int, ...]) -> None:
    """In place, since an optimiser may hold the parameter.

    While an earlier loss lives, autograd expects the old shape until the type changes.
    """
    empty, parameter.grad = parameter.new_empty(shape), None
    other = torch.float32 if empty.dtype is torch.float64 else torch.float64
    parameter.data = empty.new_empty(0, dtype=other)
    parameter.data = empty


def _check_fit(shape: tuple[int, ...], values: Any, positions: Any, coordinates: Any) -> None:
    """Before anything is overwritten. The order of the coordinates is checked at the first call."""
    fits = (
        values.ndim == 3
        and (len(positions) - 1) * values.shape[1] == shape[0]
        and coordinates.shape == values.shape[:1]
        and bool((coordinates * values.shape[2] < math.prod(shape[1:])).all())
    )
    if not fits:
        raise InvalidError(
            f"this state is not that of a sparse layer with weights of shape {shape}"
        )


class Linear(Pruned):
    """`torch.nn.Linear` with a fixed, sparse pattern of weights, on which it trains.

    The pattern is drawn at random. `from_dense` and `sparsify` take it from a pruned weight.
    """

    _feeds_sparse_layer = False  # if so, its result need not be contiguous

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, *, density: float = 0.1
    ) -> None:
        super().__init__()
        shape = each_side((out_features, in_features), 2, "(out_features, in_features)", 1)
        if not isinstance(density, int | float) or not 0 < density <= 1:
            raise InvalidError(f"a density is above 0 and at most 1, unlike {density!r}")
        bound = max(density * in_features, 1) ** -0.5
        weight = torch.empty(shape).uniform_(-bound, bound).requires_grad_()
        drawn = torch.empty(out_features).uniform_(-bound, bound) if bias else None
        self._take(weight, torch.rand(shape) < density, drawn)

    @classmethod
    def from_dense(cls, weight: Any, bias: Any = None, mask: Any = None) -> Self:
        """The layer with the elements of `weight`, (out, in), that are in `mask` or are not 0."""
        weight = as_tensor(weight, "weight").to_dense()
        mask = weight != 0 if mask is None else as_tensor(mask, "mask")
        bias = None if bias is None else as_tensor(bias, "bias")
        if weight.ndim != 2 or not weight.numel() or mask.shape != weight.shape:
            shapes = f"{tuple(weight.shape)} and {tuple(mask.shape)}"
            raise InvalidError(f"weight and mask are both (out, in), not {shapes}")
        if bias is not None and bias.shape != weight.shape[:1]:
            raise InvalidError(f"bias has shape {tuple(bias.shape)} for {len(weight)} outputs")
        layer = cls.__new__(cls)
        Pruned.__init__(layer)
        layer._take(weight, mask, bias)
        return layer

    @property
    def in_features(self) -> int:
        """The length of the input's last dimension."""
        return self.shape[1]

    @property
    def out_features(self) -> int:
        """The length of the result's last dimension."""
        return self.shape[0]

    def forward(self, input: Any) -> Any:
        """`input` is (..., in_features)."""
        (outputs, inputs), shape = self.shape, input.shape
        if shape[-1:] != (inputs,):
            raise InvalidError(f"the layer takes {inputs} features, not shape {tuple(shape)}")
        if is_watched():
            product = _product(self.bias is not None, False)
        elif weights := self._for_inference(input):
            x = taken("input", input).reshape(-1, inputs)
            return given("y", self._infer(x, weights).reshape(*shape[:-1], outputs))
        else:
            product = _kept_product(self.bias is not None, input.numel() <= _FEW * inputs)
        x = input if len(shape) == 2 else input.reshape(-1, inputs)  # which a sparse one lacks
        return product(x=x, **self._weights()).view(*shape[:-1], outputs)

    def _infer(self, x: Any, weights: dict[str, Any]) -> Any:
        """Vectors run over the tokens, so each side that has its tokens last spares a transpose."""
        if (tokens := len(x)) == 1:
            return _kept_product("b" in weights, False, "i", "o")._definition.plain(
                x=x[0], **weights
            )
        takes, gives = type(x) is np.ndarray and x.flags.f_contiguous, self._feeds_sparse_layer
        reads, writes = "i,t" if takes else "t,i", "o,t" if gives else "t,o"
        product = _kept_product("b" in weights, tokens <= _FEW, reads, writes)._definition.plain
        y = product(x=x.T if takes else x, **weights)
        return y.T if gives else y

    def _weights(self) -> dict[str, Any]:
        return {"w": self._matrix(), **({} if self.bias is None else {"b": self.bias})}

    def _for_inference(self, input: Any) -> dict[str, Any] | None:
        """Views of the weights for a plain kernel, or None if the call must go the long way.

        For one token, that way takes longer than the product.
        """
        learned, indices = [p for p in self._parameters.values() if p is not None], self._buffers
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (input, *learned)):
            return None
        # A mask or a parametrization takes a parameter's name, and computes it for each call.
        if "values" not in self._parameters or "bias" not in self._parameters or in_forward_mode():
            return None
        try:
            state = [p.data_ptr() for p in learned] + [
                (id(b), b._version) for b in indices.values()
            ]
        except RuntimeError:  # a tensor from inference mode does not count its changes
            return None
        seen, weights, _ = _views.get(self, (None, None, None))
        if seen != state:
            is_view = all(p.is_contiguous() for p in learned)
            weights = (
                {name: taken(name, w) for name, w in self._weights().items()} if is_view else None
            )
            _views[self] = state, weights, list(indices.values())  # whose ids must stay taken
        return weights
