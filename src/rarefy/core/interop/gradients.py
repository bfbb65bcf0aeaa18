"""Warns when a PyTorch tensor that needs a gradient goes where autograd cannot follow."""

from __future__ import annotations

import sys
import traceback
import warnings
from typing import Any


def warn_if_learned(instead: str, *operands: Any) -> bool:
    """`instead` names what keeps the gradient, in `rf.torch`. True if it warned."""
    learned = any(getattr(operand, "requires_grad", None) is True for operand in operands)
    if not (learned and "torch" in sys.modules and sys.modules["torch"].is_grad_enabled()):
        return False
    frames = traceback.walk_stack(sys._getframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    depth = next((n for n, name in enumerate(modules) if not name.startswith("rarefy.")), 0)
    warnings.warn(
        "a PyTorch tensor that requires a gradient gets none from this; "
        f"use rf.torch.{instead}, or detach() it",
        stacklevel=depth + 1,
    )
    return True
