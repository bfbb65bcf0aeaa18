"""How a notebook shows a tensor."""

from __future__ import annotations

import base64
import html

from rarefy.array.picture import pattern_png
from rarefy.core.tensor import Tensor

_SIDE = 160
_MOST_ENTRIES = 20_000_000  # beyond which a picture would hold up the notebook


def as_html(tensor: Tensor) -> str:
    text = f"<code>{html.escape(repr(tensor))}</code>"
    if not tensor.ndim or tensor.nnz > _MOST_ENTRIES:
        return text
    picture = base64.b64encode(pattern_png(tensor, _SIDE)).decode()
    return f'{text}<br><img alt="the stored entries" src="data:image/png;base64,{picture}">'
