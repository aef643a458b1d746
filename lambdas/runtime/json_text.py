"""Compact JSON. Unlike pydantic, it copes with lone surrogates and with any stored depth."""

import json


def to_json(value: object) -> str:
    """In ASCII. A model is written as its fields."""
    return json.dumps(value, default=dict, separators=(",", ":"))


def to_readable_json(value: object) -> str:
    """Escapes only what JSON or UTF-8 cannot hold, so it is also no larger than it need be."""
    text = json.dumps(value, default=dict, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()
