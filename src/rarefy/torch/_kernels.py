"""The public functions of `rarefy.torch`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.base.errors import InvalidError, KindError, RarefyError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.notation.einsum import einsum_operands, einsum_program
from rarefy.compiler.notation.stages import Shape, Stage, staged
from rarefy.core import kernels
from rarefy.core.construct import asarray
from rarefy.formats.format import Spelling
from rarefy.torch._autograd import Settings, run
from rarefy.torch._gradients import with_exact_extremes
from rarefy.torch._layouts import packed, unpacked
from rarefy.torch._variables import numpy_type, torch


class Kernel:
    """A program in index notation. Call it with PyTorch tensors by name."""

    def __init__(self, plain: kernels.Kernel) -> None:
        self._plain = plain

    def __call__(self, /, sizes: kernels.Sizes = None, **operands: Any) -> Any:
        """Compute the result. `sizes` gives extents to indices that no operand decides."""
        plain = self._plain
        plain._check_names(operands)
        known = {name: _taken(name, operands[name]) for name in plain._operands}
        shapes = tuple((name, getattr(value, "shape", ())) for name, value in known.items())
        *temporaries, last = _stages(plain, shapes, tuple(plain._sizes(sizes).items()))
        format, dtype, prune = plain._request
        options = plain._options
        settings = Settings(
            None, None, False, options.threads, options.order, options.vector_width,
            options.reassociate,
        )  # fmt: skip
        for stage in temporaries:
            known[stage.name] = run(stage, known, settings)
        result = run(last, known, replace(settings, format=format, dtype=dtype, prune=prune))
        if result.pattern and result.pattern.fill != 0:
            raise InvalidError(
                f"the gaps of {last.name} hold {result.pattern.fill}, but those of a PyTorch "
                'tensor are 0; pass format="dense", or keep to the entries with '
                "where(stored(...), ..., 0)"
            )
        return packed(result)

    def __repr__(self) -> str:
        return repr(self._plain).replace("rarefy", "rarefy.torch", 1)


def _taken(name: str, value: Any) -> Any:
    if type(value) in (int, float, complex):
        return value
    if isinstance(value, torch.Tensor) and value.device.type != "cpu":
        raise KindError(
            f"operand {name} is on {value.device}, but kernels run on the CPU; call cpu()"
        )
    try:
        return unpacked(value) if isinstance(value, torch.Tensor) else asarray(value)
    except RarefyError as error:
        raise type(error)(f"operand {name}: {error}") from None


@lru_cache(maxsize=512)
def _stages(
    plain: kernels.Kernel,
    shapes: tuple[tuple[str, Shape], ...],
    sizes: tuple[tuple[str, int], ...],
) -> tuple[Stage, ...]:
    *temporaries, last = staged(plain._program, dict(shapes), dict(sizes), {})
    if plain._request.dtype is not None:
        # Gradients read the result in place of the expression, so the two must be equal.
        last = replace(last, body=syntax.apply(plain._request.dtype.name, last.body))
    return with_exact_extremes((*temporaries, last), dict(shapes))


def kernel(
    source: str,
    *,
    format: Spelling | None = None,
    dtype: Any = None,
    prune: bool = False,
    threads: int | None = None,
    order: Sequence[str] | None = None,
    vector_width: int | None = None,
    reassociate: bool = True,
) -> Kernel:
    """`rarefy.kernel` for CPU tensors of PyTorch, dense or sparse, with gradients.

    The gradient of a sparse operand has that operand's pattern. Any other kind of operand is
    a constant.
    """
    return Kernel(
        kernels.kernel(
            source,
            format=format,
            dtype=None if dtype is None else numpy_type(dtype),
            prune=prune,
            threads=threads,
            order=order,
            vector_width=vector_width,
            reassociate=reassociate,
        )
    )


def compute(
    source: str,
    /,
    *,
    format: Spelling | None = None,
    dtype: Any = None,
    prune: bool = False,
    threads: int | None = None,
    order: Sequence[str] | None = None,
    vector_width: int | None = None,
    reassociate: bool = True,
    sizes: kernels.Sizes = None,
    **operands: Any,
) -> Any:
    """Make a `kernel` and call it. Repeated calls reuse its machine code."""
    compiled = kernel(
        source,
        format=format,
        dtype=dtype,
        prune=prune,
        threads=threads,
        order=order,
        vector_width=vector_width,
        reassociate=reassociate,
    )
    return compiled(sizes, **operands)


def einsum(subscripts: str, *operands: Any, format: Spelling | None = None) -> Any:
    """`rarefy.einsum` for CPU tensors of PyTorch, dense or sparse, with gradients."""
    shapes = tuple(tuple(v.shape if hasattr(v, "shape") else np.shape(v)) for v in operands)
    plain = kernels.build(einsum_program(subscripts, shapes), format=format)
    return Kernel(plain)(**einsum_operands(operands))
