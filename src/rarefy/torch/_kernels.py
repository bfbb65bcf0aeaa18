"""`kernel`, `compute` and `einsum`. torch.compile follows them as far as the operator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from rarefy.base.caching import cached_property
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.notation.parser import spell
from rarefy.core import kernels
from rarefy.formats.format import Format, Spelling
from rarefy.torch._arguments import encoded
from rarefy.torch._autograd import run
from rarefy.torch._definitions import Definition, Recipe, define
from rarefy.torch._operands import torch
from rarefy.torch._operators import operator
from rarefy.torch._tracing import in_compiled_code, is_compiling, is_watched, untraced


class Kernel:
    """A program in index notation. Call it with PyTorch tensors by name."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    @cached_property
    def _definition(self) -> Definition:
        return define(self._recipe)

    def __call__(self, /, sizes: kernels.Sizes = None, **operands: Any) -> Any:
        """Compute the result. `sizes` gives extents to indices that no operand decides."""
        if not is_watched():
            return run(self._definition, sizes, operands)
        if self._recipe.sparse_grad and torch.is_grad_enabled() and in_compiled_code():
            return self._outside_graph(sizes, operands)
        return operator(*encoded(self._recipe, sizes, operands))[0]

    @untraced
    def _outside_graph(self, sizes: kernels.Sizes, operands: dict[str, Any]) -> Any:
        """A compiled graph cannot give a sparse gradient."""
        return self(sizes, **operands)

    def __reduce__(self) -> tuple[Any, ...]:
        options = self._recipe._asdict()
        del options["einsum"]
        return partial(kernel, **options), ()

    def __setstate__(self, state: dict[str, kernels.Kernel]) -> None:
        """A pickle from version 0.1 holds a plain kernel, and that holds a tree and no text."""
        plain = state["_plain"]
        source = "\n".join(map(_spelled, plain._program))
        options = plain._request._asdict() | plain._options._asdict()
        known = {name: options[name] for name in Recipe._fields if name in options}
        self._recipe = kernel(source, **known)._recipe

    def __repr__(self) -> str:
        return repr(self._definition.plain).replace("rarefy", "rarefy.torch", 1)


def _spelled(statement: syntax.Statement) -> str:
    def visit(node: syntax.Node) -> syntax.Node:
        if isinstance(node, syntax.Reduction) and node.function == "einsum":
            return visit(node.body)  # the parser will sum it again
        if isinstance(node, syntax.Literal) and repr(node.value).startswith("-"):
            return syntax.apply("negative", syntax.Literal(-node.value))  # for its brackets
        return syntax.map_children(node, visit)

    sign = {None: "=", "add": "+=", "multiply": "*="}[statement.update]
    target = syntax.ref(statement.name, *statement.indices)
    return f"{target} {sign} {spell(visit(statement.body))}"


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
    sparse_grad: Sequence[str] = (),
) -> Kernel:
    """`rarefy.kernel` for tensors of PyTorch, dense or sparse, with gradients.

    The gradient of a sparse operand has that operand's pattern. Any other kind of operand is
    a constant. A gathered operand that `sparse_grad` names gets a sparse gradient, as the weight
    of `Embedding(sparse=True)` does.
    """
    if isinstance(dtype, torch.dtype):
        dtype = str(dtype).removeprefix("torch.")
    options = {"threads": threads, "order": order, "vector_width": vector_width}
    if not is_compiling():
        _check(source, sparse_grad, format=format, dtype=dtype, **options)
    return Kernel(
        Recipe(
            source,
            False,
            _literal(format),
            dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name,
            bool(prune),
            threads and int(threads),
            None if order is None else tuple(order),
            vector_width and int(vector_width),
            bool(reassociate),
            tuple(sparse_grad),
        )
    )


@untraced
def _check(source: str, sparse_grad: Sequence[str], **options: Any) -> None:
    operands = kernels.kernel(source, **options)._operands
    if isinstance(sparse_grad, str) or not isinstance(sparse_grad, Iterable):
        raise KindError(f'sparse_grad is a list of names such as ["E"], not {sparse_grad!r}')
    for name in sparse_grad:
        if name not in operands:
            raise InvalidError(
                f"sparse_grad names {name!r}, but the operands are {', '.join(operands)}"
            )


def _literal(format: Spelling | None) -> Any:
    if isinstance(format, Format):
        return str(format)
    return tuple(format) if isinstance(format, list) else format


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
    sparse_grad: Sequence[str] = (),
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
        sparse_grad=sparse_grad,
    )
    return compiled(sizes, **operands)


def einsum(subscripts: str, *operands: Any, format: Spelling | None = None) -> Any:
    """`rarefy.einsum` for tensors of PyTorch, dense or sparse, with gradients."""
    recipe = Recipe(subscripts, True, _literal(format))
    arrays = (v if hasattr(v, "shape") else np.asarray(v) for v in operands)
    named = {f"operand{number}": operand for number, operand in enumerate(arrays)}
    if is_watched():
        return operator(*encoded(recipe, None, named))[0]
    return run(define(recipe, (operand.shape for operand in named.values())), None, named)
