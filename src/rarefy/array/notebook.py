"""How a notebook shows a tensor."""

from __future__ import annotations

import base64
import html

from rarefy.array.picture import pattern_png
from rarefy.formats.storage import Storage

_SIDE = 160
_MOST_ENTRIES = 20_000_000  # beyond which a picture would hold up the notebook


def as_html(storage: Storage, summary: str) -> str:
    text = f"<code>{html.escape(summary)}</code>"
    if not storage.shape or len(storage.values) > _MOST_ENTRIES:
        return text
    picture = base64.b64encode(pattern_png(storage, _SIDE)).decode()
    return f'{text}<br><img alt="the stored entries" src="data:image/png;base64,{picture}">'
