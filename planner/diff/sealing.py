"""Secret values, replaced by tokens wherever a document is stored or shown."""

import base64
import binascii
import json
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import msgspec

from planner.model.app import App
from planner.model.lists import SEALED_PREFIX, is_sealed, leaves
from planner.model.objects import SECRET, Doc, annotations_of, canonical_json, key_of
from planner.model.paths import MISSING, Path, get, has, put
from planner.ports import Keys

_SECRET_FIELDS = {"apiVersion", "kind", "metadata", "type", "immutable", "data"}
_SHORTEST_COPY = 8
MASK = "(sensitive)"
_SHORTEST_UNMISTAKABLE = 4


def secret_paths(doc: Doc) -> list[Path]:
    """The fields that are secret because of what the object is."""
    if doc["kind"] != "Secret" or key_of(doc).group_kind != SECRET:
        return []
    # Deployment tools keep a JSON copy of the whole object in an annotation.
    copies = [name for name, value in annotations_of(doc).items() if str(value).lstrip().startswith("{")]
    mistyped = [(name,) for name in doc if name not in _SECRET_FIELDS]
    return [
        *mistyped,
        *(("data", name) for name in doc.get("data") or ()),
        *(("metadata", "annotations", name) for name in copies),
    ]


def unmoving(path: Path) -> Path:
    """An item that has only a position may stand elsewhere in the live list, so its whole list is sealed."""
    return tuple(takewhile(lambda segment: not isinstance(segment, int), path))


def copies_of_secrets(live: Doc, body: Doc, paths: Iterable[Path]) -> list[Path]:
    """Fields that somebody added to the live object, and that repeat one of its secret values."""
    values = (leaf for path in paths for doc in (live, body) for _, leaf in leaves(get(doc, path)))
    secrets = {value for value in values if isinstance(value, str) and len(value) >= _SHORTEST_COPY}
    return [
        unmoving(path)
        for path, leaf in (leaves(live) if secrets else ())
        if isinstance(leaf, str)
        and not has(body, path)
        and path[-1] != "name"
        and any(secret in leaf for secret in secrets)
    ]


def holds_sealed(value: Any) -> bool:
    return value is not MISSING and SEALED_PREFIX.encode() in msgspec.json.encode(value)


def sealed_paths(doc: Doc | None) -> list[Path]:
    return [path for path, value in leaves(doc) if is_sealed(value)] if holds_sealed(doc) else []


def masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: masked(child) for key, child in value.items()}
    if isinstance(value, list):
        return [masked(child) for child in value]
    return MASK if is_sealed(value) else value


class Sealer:
    def __init__(self, app: App, keys: Keys) -> None:
        self.app = app
        self._keys = keys

    def seal(self, doc: Doc, paths: Iterable[Path] = ()) -> Doc:
        """Seals what is secret by nature, and these fields too."""
        sealed = doc
        for path in sorted(dict.fromkeys([*secret_paths(doc), *paths]), key=len):  # a list before its items
            value = get(sealed, path)
            if value is not MISSING and not is_sealed(value):
                sealed = put(sealed, path, self._keys.seal(canonical_json(value), self._context(doc, path)))
        return sealed

    def unseal(self, doc: Doc, paths: Iterable[Path] | None = None) -> Doc:
        """`paths` are its `sealed_paths`, if the caller has found them already."""
        opened = doc
        for path in sealed_paths(doc) if paths is None else paths:
            opened = put(opened, path, json.loads(self._keys.unseal(get(doc, path), self._context(doc, path))))
        return opened

    def reseal(self, doc: Doc) -> Doc:
        """The same document under the current key."""
        return self.seal(self.unseal(doc), sealed_paths(doc))

    def _context(self, doc: Doc, path: Path) -> bytes:
        # List items go unnamed, so that a value compares equal wherever its item stands.
        field = [segment if isinstance(segment, str) else None for segment in path]
        return canonical_json([self.app.id, key_of(doc), field])


def scrub(message: str, docs: Iterable[Doc | None], paths: Iterable[Path] = ()) -> str:
    """A server's message without the secret values of these open documents, in the forms that it may echo them."""
    extra = list(paths)
    forms: set[str] = set()
    for doc in filter(None, docs):
        for path in (*secret_paths(doc), *extra):
            if (value := get(doc, path)) is not MISSING:
                forms |= {form for _, leaf in leaves(value) for form in _forms(str(leaf))}
    for form in sorted(forms, key=len, reverse=True):
        # Hiding a short value wherever it happens to occur would give it away.
        quoted_only = len(form) < _SHORTEST_UNMISTAKABLE
        message = message.replace(f'"{form}"' if quoted_only else form, MASK)
    return message


def _forms(text: str) -> set[str]:
    texts = {text}
    try:
        decoded = base64.b64decode(text, validate=True)
        texts |= {decoded.decode(errors="replace"), " ".join(map(str, decoded))}
    except (binascii.Error, ValueError):
        pass
    texts |= {json.dumps(form, ensure_ascii=False)[1:-1] for form in texts}
    return {form.strip() for form in texts} - {""}
