"""The kinds of input that the layers take, and the kinds of result that they give for them."""

from __future__ import annotations

from typing import Any

from rarefy.compiler.notation.stages import Shape
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling, at_rank, is_dense
from rarefy.torch._kernels import compute
from rarefy.torch._operands import densified, torch
from rarefy.torch._points import Points, as_tensor
from rarefy.torch._tracing import untraced


def as_image(x: Any, name: str = "x") -> Any:
    return x if isinstance(x, Points) else as_weights(x, name)


def as_weights(w: Any, name: str = "w") -> Any:
    return as_tensor(w.to_torch() if isinstance(w, Tensor) else w, name)


def shape_of(x: Any) -> Shape:
    """(batch, *spatial, channels)."""
    return (*x.shape, x.features.shape[1]) if isinstance(x, Points) else tuple(x.shape)


def as_points(x: Any, every_site: bool = False) -> Points | None:
    """None for a dense tensor, unless `every_site` is asked for."""
    if isinstance(x, Points):
        return x
    return None if x.layout is torch.strided and not every_site else _from_tensor(x)


@untraced
def _from_tensor(x: Any) -> Points:
    coords, values = listed(x, x.ndim - 1)
    if coords.shape[1] < x.ndim:
        return Points(coords, values, x.shape[:-1])
    sites, places = torch.unique_consecutive(coords[:, :-1], dim=0, return_inverse=True)
    zeros = values.new_zeros(len(sites), x.shape[-1])
    return Points(sites, zeros.index_put((places, coords[:, -1]), values), x.shape[:-1])


def listed(x: Any, depth: int) -> tuple[Any, Any]:
    """A tensor's sorted coordinates in at least `depth` dimensions, and the values at each."""
    if x.layout is torch.strided:
        coords, values = torch.empty(1, 0, dtype=torch.int64), x[None]
    else:
        entries = x.to_sparse().coalesce()
        coords, values = entries.indices().T, entries.values()
    while coords.shape[1] < depth:
        side = values.shape[1]
        more = torch.arange(side).repeat(len(coords))[:, None]
        coords, values = (
            torch.cat([coords.repeat_interleave(side, 0), more], 1),
            values.flatten(0, 1),
        )
    return coords, values


def as_result(result: Any, x: Any, format: Spelling | None) -> Any:
    """`Points` for `Points` and a tensor for a tensor. A `format` always gives a tensor."""
    if format is None:
        unwraps = isinstance(result, Points) and not isinstance(x, Points)
        return result.to_sparse() if unwraps else result
    rank = len(shape_of(result))
    if is_dense(at_rank(format, rank)):
        return result.to_dense() if isinstance(result, Points) else densified(result)
    tensor = result.to_sparse() if isinstance(result, Points) else result
    indices = ",".join([f"d{dim}" for dim in range(rank)])
    return compute(f"y[{indices}] = x[{indices}]", format=format, x=tensor)
