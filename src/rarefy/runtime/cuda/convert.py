"""Changes of format and of element type on a card. Each is a generated kernel like any other."""

from __future__ import annotations

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.elaborate import Request
from rarefy.formats.format import Format, is_dense
from rarefy.formats.storage import Storage
from rarefy.runtime import convert
from rarefy.runtime.cuda.binding import on_grids
from rarefy.runtime.cuda.operand import DeviceOperand
from rarefy.runtime.cuda.queue import Queue
from rarefy.runtime.dispatch import Settings, dispatcher


def copied(
    queue: Queue, storage: Storage, format: Format, dtype: DType | None = None, prune: bool = False
) -> Storage:
    program = convert.copy_program(len(storage.shape))
    call = on_grids(dispatcher(program, Request(format, dtype, prune), Settings(1)))
    operands = [DeviceOperand(storage)]
    result = call.bind(queue, operands, {}, ()).run(queue, operands)[-1]
    if is_dense(format):  # which has no gaps to take its fill value from
        return result._replace(fill=dtypes.convert(storage.fill, result.values.dtype))
    return result


def reformat(queue: Queue, storage: Storage, format: Format) -> Storage:
    """It is the same object if it has that format already."""
    if format == storage.format and not storage.raw:
        return storage
    dense = all(level.kind.full for level in storage.format.levels)
    return copied(queue, storage, format, prune=dense and not is_dense(format))
