"""Opens the pickles of format version 1, which name modules that have since moved."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.elaborate import Request
from rarefy.core import construct, kernels, tensor

_NODES = "Ref Literal IndexValue Apply Reduction Stored Keep Sampled Statement"


class _Record:
    """The fields of a syntax node, in the order that they had in version 1."""

    kind: Any

    def __setstate__(self, fields: list[Any]) -> None:
        self.fields = fields


def _current(old: Any) -> Any:
    if isinstance(old, _Record):
        return old.kind(*map(_current, old.fields))
    return tuple(map(_current, old)) if isinstance(old, tuple) else old


def _restore(program: Any, request: Request, *settings: Any) -> kernels.Kernel:
    return kernels.restore(_current(program), request, *settings)


def register() -> None:
    def records(*kinds: type) -> dict[str, Any]:
        return {k.__name__: type(k.__name__, (_Record,), {"kind": k}) for k in kinds}

    modules = {
        "algebra": {},
        "algebra.affine": records(Affine),
        "algebra.syntax": records(*(getattr(syntax, name) for name in _NODES.split())),
        "algebra.elaborate": {"Request": Request},
        "kernels": {"_restore": _restore, "kernel": kernels.kernel, "compute": kernels.compute},
        "construct": {name: getattr(construct, name) for name in construct.__all__},
        "tensor": {"Tensor": tensor.Tensor},
    }
    for name, contents in modules.items():
        module = sys.modules[f"rarefy.{name}"] = ModuleType(f"rarefy.{name}")
        vars(module).update(contents)
