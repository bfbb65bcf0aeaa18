"""`rarefy::kernel`, the registered operator that runs a kernel under any trace or transform."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rarefy.base.errors import InvalidError, KindError
from rarefy.torch._arguments import Arguments, Decoded, transformed
from rarefy.torch._fakes import fake_results
from rarefy.torch._operands import given, taken, torch
from rarefy.torch._tracing import untraced

NO_FORWARD_MODE = "kernels have no forward-mode derivative; use torch.func.grad or jacrev"

# torch.library.custom_op would import the whole of torch.compile at the first call.
_library = torch.library.Library("rarefy", "DEF")
_library.define("kernel(str call, Tensor[] values, Tensor[] indices, SymInt[] numbers) -> Tensor[]")
operator = torch.ops.rarefy.kernel.default


@untraced
def _run(*arguments: Any) -> list[Any]:
    if (decoded := Decoded(*arguments)).is_plain_loop:
        known = {
            name: taken(name, operand.value) if operand.kind == "tensor" else operand.constant()
            for name, operand in decoded.operands.items()
        }
        results = [given(decoded.definition.name, decoded.definition.plain(decoded.sizes, **known))]
    else:
        call, tensors = decoded.call()
        results = call.run(tensors, call.read(tensors))
    # The shape function has promised these strides.
    return [r.contiguous() if r.layout is torch.strided else r for r in results]


def gradients(
    arguments: Arguments, wanted: Sequence[bool], sparse: tuple[bool, ...], incoming: Sequence[Any]
) -> list[Any]:
    """A gradient or None for each of the values. Temporaries are computed again if needed."""
    text, values, indices, numbers = arguments
    text = transformed(text, "gradient", tuple(wanted), sparse)
    found = iter(operator(text, [*values, *incoming], indices, numbers))
    return [next(found) if needed else None for needed in wanted]


def _save(ctx: Any, inputs: Arguments, output: Sequence[Any]) -> None:
    text, values, indices, numbers = inputs
    ctx.save_for_backward(*values, *indices)
    ctx.call = text, len(values), numbers, tuple(r.layout is not torch.strided for r in output)


def _saved_backward(context: Any, wanted: Sequence[bool], incoming: Sequence[Any]) -> list[Any]:
    (text, count, numbers, sparse), saved = context.call, context.saved_tensors
    return gradients((text, [*saved[:count]], [*saved[count:]], numbers), wanted, sparse, incoming)


def _autograd(context: Any, incoming: list[Any]) -> tuple[Any, ...]:
    _, wanted, indices, numbers = context.needs_input_grad
    found = _saved_backward(context, wanted, incoming)
    return None, found, [None] * len(indices), None if numbers is False else []


class _Transformed(torch.autograd.Function):  # type: ignore[misc, name-defined]
    """The operator under `torch.func`, whose transforms cannot use a registered gradient."""

    @staticmethod
    def forward(text: str, count: int, numbers: Any, *tensors: Any) -> tuple[Any, ...]:
        return tuple(operator(text, list(tensors[:count]), list(tensors[count:]), numbers))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], results: Any) -> None:
        text, count, numbers, *tensors = inputs
        _save(context, (text, tensors[:count], tensors[count:], numbers), results)

    @staticmethod
    def backward(context: Any, *incoming: Any) -> tuple[Any, ...]:
        wanted, count = context.needs_input_grad[3:], context.call[1]
        found = _saved_backward(context, wanted[:count], incoming)
        return None, None, None, *found, *[None] * (len(wanted) - count)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        raise KindError(NO_FORWARD_MODE)

    @staticmethod
    def vmap(
        info: Any, dims: tuple[Any, ...], text: str, count: int, numbers: Any, *tensors: Any
    ) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        dims, values, indices = dims[3:], tensors[:count], list(tensors[count:])
        if any(dim is not None for dim in dims[count:]):
            raise InvalidError("the members of a batch must share one pattern")
        moved = [v if d is None else v.movedim(d, 0) for v, d in zip(values, dims, strict=False)]
        text = transformed(text, "vmap", tuple(dim is not None for dim in dims[:count]))
        results = operator(text, moved, indices, [*numbers, info.batch_size])
        if any(result.layout is not torch.strided for result in results):
            raise InvalidError('vmap cannot give a sparse tensor; pass format="dense"')
        return tuple(results), (0,) * len(results)


def _transform(text: str, values: list[Any], indices: list[Any], numbers: list[Any]) -> list[Any]:
    return list(_Transformed.apply(text, len(values), numbers, *values, *indices))


_library.impl("kernel", _run, "CompositeExplicitAutograd")
_library.impl("kernel", _transform, "FuncTorchDynamicLayerFrontMode")
torch.library.register_fake(
    operator, lambda *arguments: fake_results(Decoded(*arguments)), lib=_library
)
torch.library.register_autograd(operator, _autograd, setup_context=_save, lib=_library)
