"""PyTorch's tensors as a kernel's operands, and its results as PyTorch's tensors."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.errors import InvalidError, KindError, RarefyError, import_extra
from rarefy.compiler.notation.stages import Shape
from rarefy.core.construct import adopted, asarray
from rarefy.core.tensor import Tensor
from rarefy.formats.format import at_rank
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage
from rarefy.torch._programs import with_batches
from rarefy.torch._recall import read, recall

torch = import_extra("torch", "torch")
NUMBERS = int, float, complex


class Entries(NamedTuple):
    """A sparse operand in any format, held in dense tensors, which all of PyTorch can handle.

    Its gradient goes to `values`.
    """

    values: Any
    format: str
    shape: Shape
    indices: tuple[Any, ...]  # as `from_buffers` takes them


class Pattern:
    """The checked copy of the indices of `Entries`."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._last: tuple[Any, Any] = None, None

    def over(self, values: Any) -> Tensor:
        """The tensor with these values. Dimensions before their last are batches."""
        where, tensor = self._last
        if where == (now := (values.data_ptr(), values.dtype, values.shape, values.stride())):
            return tensor  # type: ignore[no-any-return]
        storage, (*batches, count) = self._storage, values.shape
        if count != len(storage.values):
            raise InvalidError(f"there are {count} values for {len(storage.values)} entries")
        flat = asarray(values.detach().movedim(-1, 0).reshape(-1)).values
        tensor = Tensor._wrap(
            storage._replace(
                format=with_batches(storage.format, 0, len(batches)),
                shape=(*batches, *storage.shape),
                levels=storage.levels + (Buffers(),) * len(batches),
                values=flat,
                fill=flat.dtype.type(0),
            )
        )
        if flat.ctypes.data == values.data_ptr():  # a view, which follows an optimiser's steps
            self._last = now, tensor
        return tensor

    def values_of(self, tensor: Tensor) -> Any:
        """The reverse of `over`."""
        batches = tensor.shape[: tensor.ndim - len(self._storage.shape)]
        ordered = tensor.asformat(with_batches(self._storage.format, 0, len(batches)))
        values = asarray(ordered.values).to_torch()
        return values.view(len(self._storage.values), *batches).movedim(0, -1).contiguous()

    def holds(self, indices: tuple[Any, ...]) -> bool:
        return all(map(np.array_equal, self._storage.arrays(), (b.numpy() for b in indices)))


# By the identity of the last index tensor, and for as long as that lives.
_patterns: dict[int, tuple[Any, Pattern, Any]] = {}


def pattern_of(entries: Entries) -> Pattern:
    values, format, shape, indices = entries
    try:
        state: Any = format, shape, [(b.data_ptr(), b._version) for b in indices]
    except RuntimeError:  # a tensor from inference mode does not count its changes
        state = format, shape, None
    seen, pattern, _ = _patterns.get(key := id(indices[-1]), (None, None, None))
    if pattern and seen == state and (state[2] or pattern.holds(indices)):
        return pattern
    copies, nothing = [b.numpy().copy() for b in indices], np.zeros(values.shape[-1], bool)
    pattern = Pattern(adopted(at_rank(format, len(shape)), shape, copies, nothing)._storage)
    if not pattern.holds(indices):
        raise InvalidError("the stored coordinates are not sorted and unique")
    forget = _patterns.pop
    _patterns[key] = state, pattern, weakref.ref(indices[-1], lambda _: forget(key, None))
    return pattern


def taken(name: str, value: Any) -> Any:
    """What a kernel can read: an array, a `Tensor` or a number, over the same memory."""
    if isinstance(value, torch.Tensor):
        if value.is_cuda:
            return value.detach() if value.layout is torch.strided else asarray(value)
        if value.layout is torch.strided:
            try:
                learns = value.requires_grad and torch.is_grad_enabled()
                return (value.detach() if learns else value).numpy()
            except (TypeError, RuntimeError):  # bfloat16, a lazy conjugate, another device
                pass
        elif (seen := recall(value)) is not None:
            return seen
        if not value.is_cpu:
            raise KindError(
                f"operand {name} is on {value.device}, but kernels run on the CPU or with CUDA"
            )
    elif isinstance(value, Tensor) or type(value) in NUMBERS:
        return value
    elif type(value) is Entries:
        if not value.values.is_cpu:
            raise KindError(f"a pruned layer does not run on {value.values.device}; call cpu()")
        return pattern_of(value).over(value.values)
    try:
        return read(value)
    except RarefyError as error:
        raise type(error)(f"operand {name}: {error}") from None


def densified(tensor: Any) -> Any:
    """Under torch.func, some releases of PyTorch fail on `to_dense` of a dense tensor."""
    return tensor if tensor.layout is torch.strided else tensor.to_dense()


def given(name: str, result: Any) -> Any:
    """A kernel's result, in the same layout if PyTorch has it, and otherwise in COO."""
    if type(result) is np.ndarray and result.dtype.kind != "V":
        return torch.from_numpy(result)
    if isinstance(result, torch.Tensor):  # on a GPU
        return result
    if (tensor := asarray(result)).fill_value != 0:
        raise InvalidError(
            f"the gaps of {name} hold {tensor.fill_value}, but those of a PyTorch "
            'tensor are 0; pass format="dense", or keep to the entries with '
            "where(stored(...), ..., 0)"
        )
    return tensor.to_torch()


def given_like(operand: Any, name: str, gradient: Any) -> Any:
    """The gradient of a PyTorch tensor, in that tensor's layout."""
    compressed = operand.layout not in (torch.strided, torch.sparse_coo)
    if not compressed or operand.ndim == 2 + operand.dense_dim():
        return given(name, gradient)
    # A batch of compressed matrices, which would otherwise come back as COO.
    if operand.layout in (torch.sparse_csr, torch.sparse_bsr):
        indices = operand.crow_indices(), operand.col_indices()
    else:
        indices = operand.ccol_indices(), operand.row_indices()
    values = asarray(gradient.values).to_torch().reshape(operand.values().shape)
    return torch.sparse_compressed_tensor(
        *indices, values, operand.shape, layout=operand.layout, check_invariants=True
    )
