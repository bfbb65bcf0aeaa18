"""A `Tensor` whose buffers are in a GPU's memory."""

from __future__ import annotations

import operator
import re
from typing import Any, NoReturn, Self

from rarefy.base import dtypes
from rarefy.base.caching import cached_property
from rarefy.base.errors import InvalidError, KindError
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling, at_rank
from rarefy.formats.storage import Storage, map_pattern
from rarefy.runtime.cuda import convert, driver
from rarefy.runtime.cuda.operand import DenseOperand, DeviceOperand
from rarefy.runtime.cuda.queue import DeviceArray, Queue

_NAME = re.compile(r"cuda(?::(\d{1,4}))?")


def card_named(device: Any) -> driver.Card:
    """For "cuda", "cuda:1", or a device of PyTorch's, which prints as one of those."""
    if not (match := _NAME.fullmatch(str(device))):
        raise InvalidError(f'a device is "cpu", "cuda" or such as "cuda:1", not {device!r}')
    return driver.card(int(match[1] or 0))


def uploaded(storage: Storage, card: driver.Card) -> DeviceTensor:
    with Queue(card) as queue:
        return DeviceTensor._wrap(_mapped(storage, queue.upload))


def _mapped(storage: Storage, change: Any) -> Storage:
    return map_pattern(storage, change)._replace(values=change(storage.values), borrowed=False)


class DeviceTensor(Tensor):
    """Its pattern is never shared with another library. Views share its values."""

    @cached_property
    def _on_device(self) -> DeviceOperand:
        return DeviceOperand(self._own)

    def _queue(self) -> Queue:
        """That of the library whose memory it is in."""
        values = self._on_device.values
        return values.library(values.card)

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise KindError(
            f"this tensor is on {self.device}, but this operation does not run on a GPU; "
            'move it with to_device("cpu")'
        )

    # All that works on the CPU's memory gets there through one of these.
    _operand = property(_refuse)
    _share = __setitem__ = to_numpy = _refuse

    def _view(self, **changes: Any) -> Self:
        return self._wrap(self._own._replace(**changes))

    @property
    def device(self) -> str:
        return self._on_device.values.card.name

    def to_device(self, device: Any) -> Tensor:
        if str(device) == "cpu":
            return Tensor._result(_mapped(self._own, DeviceArray.to_host))
        if (card := card_named(device)) is self._on_device.values.card:
            return self
        return uploaded(_mapped(self._own, DeviceArray.to_host), card)

    @property
    def values(self) -> Any:
        with self._queue() as queue:
            return _vector(queue, self._on_device.values)

    def _index_buffer(self, level: int, part: str) -> Any:
        buffer: Any = self._level_buffer(self._own, level, part)
        with self._queue() as queue:  # a copy, as no library has read-only arrays on a GPU
            return _vector(queue, queue.copy(buffer))

    def asformat(self, format: Spelling) -> Tensor:
        with self._queue() as queue:
            storage = convert.reformat(queue, self._own, at_rank(format, self.ndim))
        return self if storage is self._own else self._wrap(storage)

    def astype(self, dtype: Any, *, copy: bool = True) -> Tensor:
        if (wanted := dtypes.element_type(dtype)) == self.dtype:
            return self.copy() if copy else self
        with self._queue() as queue:
            return self._wrap(convert.copied(queue, self._own, self.format, wanted))

    def copy(self) -> Tensor:
        with self._queue() as queue:  # the pattern never changes
            values: Any = queue.copy(self._on_device.values)
        return self._view(values=values)

    def prune(self) -> Tensor:
        with self._queue() as queue:
            return self._wrap(convert.copied(queue, self._own, self.format, prune=True))

    def item(self) -> Any:
        return self.to_device("cpu").item() if self.size == 1 else super().item()

    def to_torch(self) -> Any:
        from rarefy.core.cuda.torch import to_torch

        return to_torch(self._own, self._on_device.values.card)

    def to_cupy(self) -> Any:
        from rarefy.core.cuda.cupy import to_cupy

        return to_cupy(self._own, self._on_device.values.card)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("to_device", self.device), (self.to_device("cpu"),)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, on {self.device}>"

    _repr_html_ = None  # type: ignore[assignment]


def dense_result(queue: Queue, storage: Storage) -> Any:
    """An array of the queue's library, or with none, a `Tensor`."""
    values: Any = storage.values
    order = tuple(level.dim for level in storage.format.levels)
    view = queue.view(values, storage.shape, order)
    return DeviceTensor._wrap(storage) if view is None else view


def _vector(queue: Queue, array: Any) -> Any:
    return dense_result(queue, DenseOperand(array, (len(array),), (0,)).storage)
