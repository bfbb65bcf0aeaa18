"""A kernel's call, when some of its operands are on a GPU."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from functools import cache
from typing import Any

from rarefy.base.errors import InvalidError, KindError, RarefyError
from rarefy.core import operands
from rarefy.core.cuda.tensor import DeviceTensor, dense_result
from rarefy.formats.format import is_dense
from rarefy.formats.storage import same_gaps
from rarefy.runtime.cuda import driver, patterns
from rarefy.runtime.cuda.binding import Binding, on_grids
from rarefy.runtime.cuda.operand import DenseOperand, DeviceOperand
from rarefy.runtime.cuda.queue import Queue
from rarefy.runtime.dispatch import Dispatcher
from rarefy.runtime.operand import Operand


def call(plain: Dispatcher, sizes: dict[str, int], given: Mapping[str, Any]) -> Any:
    queue, places, foreign = _queue_for(plain.names.operands, given)
    with queue:
        binding, taken = _bind(queue, places, plain, sizes, given)
        outputs = binding.problem.outputs
        if binding.is_plain and foreign:
            return queue.result(binding.array(queue, taken), outputs[-1].shape)
        targets = {o.name: taken[plain.names.operands.index(o.name)] for o in outputs if o.updates}
        for name, target in targets.items():
            _check_target(name, given[name], target)
        storages = binding.run(queue, taken, in_place=True)
        for output, storage in zip(outputs, storages, strict=True):
            if output.updates:
                _update(queue, given[output.name], targets[output.name], storage)
        if output.updates:
            return given[output.name]
        if not is_dense(storage.format):
            return DeviceTensor._wrap(storage)
        # It reads as 0 out of range, like the NumPy array that a CPU would give.
        storage = storage._replace(fill=storage.values.dtype.type(0))
        return dense_result(queue, storage) if foreign else DeviceTensor._wrap(storage)


def explain(plain: Dispatcher, sizes: dict[str, int], given: Mapping[str, Any]) -> str:
    from rarefy.listings.grids import explain

    queue, places, _ = _queue_for(plain.names.operands, given)
    with queue:
        binding, taken = _bind(queue, places, plain, sizes, given)
        return explain(binding.problem, binding.steps(queue, taken))


def as_tensor(source: Any) -> DeviceTensor:
    """Over the values of another library's array."""
    module = _module(type(source).__module__)
    with module.Library(driver.card(module.number_of(source))) as queue:
        tensor = DeviceTensor._wrap((operand := queue.take(source)).storage)
    tensor.__dict__["_on_device"] = operand
    return tensor


@cache
def _module(origin: str) -> Any:
    """The one for arrays whose class is from this module, if they can be on a GPU."""
    library = next((name for name in ("torch", "cupy") if origin.startswith(name)), None)
    return library and importlib.import_module(f"rarefy.core.cuda.{library}")


def _queue_for(
    names: tuple[str, ...], given: Mapping[str, Any]
) -> tuple[Queue, dict[str, type[Queue]], bool]:
    """That of the first array of another library, or failing that, of the first wrapped one.

    Also the library of each operand on a GPU, and whether any is not a `Tensor`.
    """
    places: dict[str, type[Queue]] = {}
    chosen, foreign, card = Queue, False, 0
    for name in names:
        if type(value := given[name]) is DeviceTensor:
            values = value._on_device.values
            library, number = values.library, values.card.number
            chosen = library if chosen is Queue else chosen
        elif (module := _module(type(value).__module__)) and (
            number := module.number_of(value)
        ) >= 0:
            library = module.Library
            chosen, foreign = chosen if foreign else library, True
        else:
            continue
        if places and number != card:
            raise _mixed(name, f"cuda:{number}", next(iter(places)), card)
        places[name], card = library, number
    if not places:
        raise KindError("an offset is a Python integer, and not an array on a GPU")
    return chosen(driver.card(card)), places, foreign


def _mixed(name: str, device: str, other: str, card: int) -> InvalidError:
    return InvalidError(
        f"operand {name} is on {device}, but {other} is on cuda:{card}; "
        "a kernel's operands must all be on one device, so move one, as with to_device"
    )


def _bind(
    queue: Queue,
    places: dict[str, type[Queue]],
    plain: Dispatcher,
    sizes: dict[str, int],
    given: Mapping[str, Any],
) -> tuple[Binding, list[Operand]]:
    taken: list[Operand] = []
    for name in plain.names.operands:
        value = given[name]
        if type(value) is DeviceTensor:
            taken.append(value._on_device)
        elif (library := places.get(name)) is None:
            taken.append(operands.take(name, value))
            if taken[-1].storage.shape:  # a number is passed with the launch
                raise _mixed(name, "the CPU", next(iter(places)), queue.card.number)
        else:
            try:
                taken.append((queue if type(queue) is library else library(queue.card)).take(value))
            except RarefyError as error:
                raise type(error)(f"operand {name}: {error}") from None
    offsets = [operands.offset(name, given[name]) for name in plain.names.offsets]
    return on_grids(plain).bind(queue, taken, sizes, offsets), taken


def _check_target(name: str, target: Any, operand: Operand) -> None:
    if not isinstance(operand, DeviceOperand):
        raise InvalidError(f"{name} is on the CPU, so a kernel on a GPU cannot update it")
    own = isinstance(operand, DenseOperand) and operand.values.owner is target
    if not own and type(target) is not DeviceTensor:
        raise KindError(
            f"{name} cannot be updated in place; pass a Tensor, or a dense array with no gaps "
            "between its elements"
        )


def _update(queue: Queue, target: Any, operand: Any, new: Any) -> None:
    """Give `target` the new contents, in its own buffers if its pattern has not changed."""
    old = operand.storage
    pairs = zip(old.arrays()[:-1], new.arrays(), strict=False)
    # Views share the values. They follow the whole of an update, or none of it.
    if same_gaps(old, new.fill) and all(patterns.same_buffer(queue, *pair) for pair in pairs):
        queue.assign(old.values, new.values)
        old.values.library(queue.card).changed(old.values.owner)
    else:
        target._become(new)
