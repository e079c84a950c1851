"""A field's text, whether or not a Secret holds it in base64."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from planner.model.objects import Doc
from planner.model.paths import Path

_SHORTEST_RANDOM_TEXT = 6


def _is_encoded(doc: Doc, path: Path) -> bool:
    return doc.get("kind") == "Secret" and path[0] == "data"


def text_of(doc: Doc, path: Path, value: Any) -> str:
    with suppress(ValueError, TypeError):
        return base64.b64decode(value).decode() if _is_encoded(doc, path) else str(value)
    return str(value)


def as_stored(doc: Doc, path: Path, text: str) -> str:
    return base64.b64encode(text.encode()).decode() if _is_encoded(doc, path) else text


def with_parts_replaced(text: str, replacements: Mapping[str, str]) -> str:
    for old, new in replacements.items():
        if _SHORTEST_RANDOM_TEXT <= len(old) < len(text):
            text = text.replace(old, new)
    return text
