"""One run of a program: all that it takes besides the PyTorch tensors, which autograd keeps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.core.construct import asarray
from rarefy.core.interop import is_on_gpu
from rarefy.core.operands import take
from rarefy.torch import _transforms
from rarefy.torch._gradients import Numbers
from rarefy.torch._operands import Pattern, given, given_like, taken, torch
from rarefy.torch._programs import Extents, Program, Step, is_sparse
from rarefy.torch._scatter import long_slots


class Call(NamedTuple):
    program: Program
    extents: Extents
    names: tuple[str, ...]  # of the inputs that are PyTorch tensors
    constants: dict[str, Any]  # the others
    patterns: dict[str, Pattern]  # of the tensors that are the values of `Entries`

    def read(self, tensors: Sequence[Any]) -> dict[str, Any]:
        known, patterns = dict(self.constants), self.patterns
        for name, tensor in zip(self.names, tensors, strict=True):
            known[name] = patterns[name].over(tensor) if name in patterns else taken(name, tensor)
        return known

    def run(self, tensors: Sequence[Any], known: dict[str, Any]) -> list[Any]:
        """`known` has the inputs and any steps' results that were kept, and gets the rest."""
        program, results = self.program, []
        program.run(known, self.extents)
        for name in program.outputs:
            if (like := program.by_name[name].like) is None:
                results.append(given(name, known[name]))
            elif like in self.patterns:
                results.append(self.patterns[like].values_of(known[name]))
            else:
                results.append(given_like(tensors[self.names.index(like)], name, known[name]))
        return results

    def gradient(
        self, tensors: Sequence[Any], wanted: Sequence[bool], sparse: tuple[bool, ...]
    ) -> Call:
        """The call that takes these tensors and then the gradients of this one's results."""
        forward = self.program
        has_complex = (
            _makes_complex(forward)
            or any(tensor.is_complex() for tensor in tensors)
            or any(map(np.iscomplexobj, self.constants.values()))
        )
        is_double = any(tensor.dtype in (torch.float64, torch.complex128) for tensor in tensors)
        program = _transforms.gradient(
            forward,
            tuple(name for name, needed in zip(self.names, wanted, strict=True) if needed),
            sparse,
            Numbers(has_complex, "float64" if is_double else "float32"),
            long_slots(self.extents if forward.has_windows else ()),
        )
        incoming, patterns = program.inputs[len(forward.inputs) :], dict(self.patterns)
        for name, output in zip(incoming, forward.outputs, strict=True):
            if (like := forward.by_name[output].like) in self.patterns:
                patterns[name] = self.patterns[like]
        return Call(program, self.extents, (*self.names, *incoming), self.constants, patterns)

    def batched(self, which: Sequence[bool], size: int) -> Call:
        names = frozenset(name for name, mapped in zip(self.names, which, strict=True) if mapped)
        program = _transforms.batched(self.program, names)
        return self._replace(program=program, extents=(*self.extents, size))

    def check_gaps(self, known: dict[str, Any], wanted: Sequence[bool]) -> None:
        """Only stored values carry a gradient, so no fill value may need one."""
        for step, name in _learned_scalars(self.program, self.names, tuple(wanted)):
            if is_sparse(known.get(step.stage.name)):
                types = tuple((n, _type(n, known[n])) for n in step.stage.operands)
                if _has_computed_fill(self.program, step, types):
                    raise InvalidError(
                        f"the gaps of the sparse {step.stage.name} hold a value that depends on "
                        f"{name}, and a gap has no gradient; keep to the entries with "
                        "where(stored(...), ..., 0)"
                    )


def _type(name: str, value: Any) -> TensorType:
    own = TensorType.of(asarray(value)._own) if is_on_gpu(value) else take(name, value).type
    return own._replace(shape=())


@lru_cache(maxsize=1024)
def _has_computed_fill(
    program: Program, step: Step, types: tuple[tuple[str, TensorType], ...]
) -> bool:
    return step.describe(dict(types), program.shapes).fill is None


@lru_cache(maxsize=1024)
def _learned_scalars(
    program: Program, names: tuple[str, ...], wanted: tuple[bool, ...]
) -> list[tuple[Step, str]]:
    """The steps in which a part with no index reads something that needs a gradient."""
    learned, found = {name for name, needed in zip(names, wanted, strict=True) if needed}, []
    for step in program.steps:
        parts = (node for node in syntax.walk(step.stage.body) if not syntax.free_indices(node))
        scalars = (r.name for part in parts for r in syntax.reads(part) if r.name in learned)
        if step.like is None and (name := next(scalars, None)):
            found.append((step, name))
        if not learned.isdisjoint(step.stage.operands):
            learned.add(step.stage.name)
    return found


@lru_cache(maxsize=1024)
def _makes_complex(program: Program) -> bool:
    return any(
        isinstance(getattr(node, "value", None), complex)
        or getattr(node, "function", "").startswith("complex")
        for step in program.steps
        for node in syntax.walk(step.stage.body)
    )
