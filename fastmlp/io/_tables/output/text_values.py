"""How values of every type are written where only text or JSON can go."""

import base64
import json
from decimal import Decimal
from typing import Any


def _spelled(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


as_json = json.JSONEncoder(ensure_ascii=False, default=_spelled).encode


def as_text(value: Any) -> str:
    """Return a string as it is, bytes in Base64, and numbers, lists and objects as JSON."""
    if isinstance(value, str):
        return value
    return _spelled(value) if isinstance(value, bytes | Decimal) else as_json(value)


def encodable(text: str) -> str:
    """Return text with an escape for each lone surrogate, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
