"""Reads YAML and JSON as kubectl does, within the limits, and remembers lines. Errors never quote a value."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml import events

from planner.model import limits
from planner.model.errors import InvalidInputError, Problem
from providers.scalars import as_key, as_value, resolve

_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS: dict[str, type | tuple[type, ...]] = {
    f"{_TAG}int": int, f"{_TAG}float": (int, float), f"{_TAG}bool": bool, f"{_TAG}null": type(None),
}  # fmt: skip
_JSON_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|.)|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\t]")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"(?:\s+(?=:))?|\t')
_TOO_DEEP = f"is nested more than {limits.NESTING} levels deep, which is the limit"
_UNSAFE_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_NO_BREAK_SPACE = re.compile(r"^[ -]*(?:[\w./-]+:)?\xa0", re.MULTILINE)
_SPACE = re.compile(r"\s*")

Lines = dict[tuple[str | int, ...], int]


class Document(NamedTuple):
    value: Any
    line: int
    lines: Lines  # of keys and items, down to the depth that was asked for


class _FaultError(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line = line
        self.message = message


def read_documents(data: bytes, file: str, *, line_depth: int = 2) -> list[Document]:
    """Empty documents are left out."""
    try:
        text = data.decode(json.detect_encoding(data))
        return [
            document for offset, part in _parts(text) for document in _Builder(part, offset, line_depth).documents()
        ]
    except UnicodeDecodeError as error:
        fault = _FaultError(data.count(b"\n", 0, error.start) + 1, "is not UTF-8 text; save the file as UTF-8")
    except yaml.reader.ReaderError as error:
        fault = _FaultError(
            text.encode().count(b"\n", 0, error.position) + 1, "holds a control character, which YAML forbids"
        )
    except yaml.MarkedYAMLError as error:
        fault = _syntax_fault(error, text)
    except _FaultError as error:
        fault = error
    raise InvalidInputError([Problem(f"{file}:{fault.line}", fault.message)])


def read_one_map(data: bytes, file: str) -> Document:
    """For a file of settings. An empty one is an empty map."""
    if space := _NO_BREAK_SPACE.search(text := data.decode(errors="replace")):
        fault = _no_break_fault(text, space)
        raise InvalidInputError([Problem(f"{file}:{fault.line}", fault.message)])
    documents = read_documents(data, file, line_depth=limits.NESTING) or [Document({}, 1, {})]
    if len(documents) > 1 or not isinstance(documents[0].value, dict):
        raise InvalidInputError(
            [Problem(f"{file}:{documents[-1].line}", "must be one YAML document, with keys at its top")]
        )
    return documents[0]


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> _FaultError:
    lines = text.split("\n")
    number = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    message = f"is not valid YAML: {error.problem}"
    if "nesting depth" in message:
        return _FaultError(number + 1, _TOO_DEEP)
    if error.context_mark and error.context_mark.line != number:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    if re.match(r" *\t", lines[number]):
        message += "; indent with spaces, not tabs"
    elif re.search(r"^<<<<<<< ", text, re.MULTILINE):
        message += "; the file holds an unresolved merge conflict"
    elif lines[number].startswith("```"):
        message += "; remove the Markdown fence"
    elif space := _NO_BREAK_SPACE.search(text):
        return _no_break_fault(text, space)
    return _FaultError(number + 1, message)


def _no_break_fault(text: str, space: re.Match[str]) -> _FaultError:
    return _FaultError(
        text.count("\n", 0, space.start()) + 1, "holds a no-break space, as pasted text may; type a plain one"
    )


def _parts(text: str) -> Iterator[tuple[int, str]]:
    """A stream of JSON objects is cut up, with the line that each starts on. Anything else is one YAML stream."""
    if not text.lstrip().startswith("{"):
        # Files that were joined end to end carry their byte order marks along.
        yield 0, text.replace("\n\ufeff", "\n")
        return
    parts, position, line = [], 0, 0
    try:
        while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            end = json.JSONDecoder().raw_decode(text, start)[1]
            line += text.count("\n", position, start)
            parts.append((line, _JSON_TOKEN.sub(_as_yaml, text[start:end])))
            line, position = line + text.count("\n", start, end), end
    except (ValueError, RecursionError):
        parts = [(0, text)]
    yield from parts


def _as_yaml(token: re.Match[str]) -> str:
    """JSON is YAML, but for tabs, surrogate pairs, a few raw characters and a line break after a key."""
    return " " if token[0] == "\t" else _JSON_ESCAPE.sub(_yaml_escape, token[0].rstrip())


def escape_for_yaml(json_text: str) -> str:
    """For JSON that will be read as YAML, which drops or refuses these characters unless they are escaped."""
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json_text)


def _yaml_escape(match: re.Match[str]) -> str:
    if len(match[0]) == 2:
        return match[0]
    character = json.loads(f'"{match[0]}"') if len(match[0]) > 1 else match[0]
    return f"\\U{ord(character):08x}"


class _Anchor(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    def __init__(self, text: str, offset: int, line_depth: int) -> None:
        self._next = yaml.CBaseLoader(text).get_event
        self._first_line = offset + 1
        self._line_depth = line_depth
        self._anchors: dict[str, _Anchor] = {}
        self._lines: Lines = {}
        self._values = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[Document]:
        while not isinstance(event := self._next(), events.StreamEndEvent):
            if isinstance(event, events.DocumentStartEvent):
                self._anchors, self._lines, self._values = {}, {}, 0
                first = self._next()
                if (value := self._value(first, ())) is not None:
                    yield Document(value, self._line(first), self._lines)

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line + self._first_line)

    def _value(self, event: Any, path: tuple[str | int, ...]) -> Any:
        value = self._node(event, path)
        if type(value) is str:
            return value
        try:
            return as_value(value)
        except ValueError as error:
            raise _FaultError(self._line(event), str(error)) from None

    def _node(self, event: Any, path: tuple[str | int, ...]) -> Any:
        kind, before = type(event), self._values
        self._values += 1
        if before > limits.DOCUMENT_VALUES:
            raise _FaultError(
                self._line(event), f"the document has more than {limits.DOCUMENT_VALUES:,} values, which is the limit"
            )
        if kind is events.AliasEvent:
            return self._alias(event, len(path))
        if kind is events.ScalarEvent:
            value = self._tagged(event) if event.tag else event.value if event.style else resolve(event.value)
            height = 0
        else:
            outer, self._deepest = self._deepest, 0
            self._descend(event, len(path) + 1)
            value = self._map(path) if kind is events.MappingStartEvent else self._list(path)
            height, self._deepest = self._deepest - len(path), max(outer, self._deepest)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(value, self._values - before, height)
        return value

    def _descend(self, event: Any, depth: int) -> None:
        if depth > limits.NESTING:
            raise _FaultError(self._line(event), _TOO_DEEP)
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise _FaultError(
                self._line(event), "uses an alias with no anchor before it; text that starts with * needs quotes"
            )
        self._descend(event, depth + anchor.height)
        self._values += anchor.size
        self._aliased += anchor.size
        if self._aliased > limits.ALIASED_VALUES:
            raise _FaultError(
                self._line(event),
                f"its aliases expand to more than {limits.ALIASED_VALUES:,} values, which is the limit",
            )
        return anchor.value

    def _tagged(self, event: Any) -> Any:
        try:
            if event.tag == f"{_TAG}binary":
                return base64.b64decode("".join(event.value.split("\n")), validate=True).decode(errors="replace")
            if event.tag in _TYPED_TAGS and not isinstance(resolve(event.value), _TYPED_TAGS[event.tag]):
                raise ValueError
        except ValueError:
            raise _FaultError(
                self._line(event), f"the value does not fit its tag !!{event.tag.removeprefix(_TAG)}"
            ) from None
        return resolve(event.value) if event.tag in _TYPED_TAGS else event.value

    def _list(self, path: tuple[str | int, ...]) -> list[Any]:
        items: list[Any] = []
        while type(event := self._next()) is not events.SequenceEndEvent:
            below = (*path, len(items))
            if len(path) < self._line_depth:
                self._lines[below] = self._line(event)
            items.append(self._value(event, below))
        return items

    def _map(self, path: tuple[str | int, ...]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written: dict[str, Any] = {}
        while type(event := self._next()) is not events.MappingEndEvent:
            if type(event) is events.ScalarEvent and event.value == "<<" and not event.style:
                mapping |= self._merged(self._next(), path)
                continue
            key = self._key(event, path)
            if key in written:
                raise _FaultError(
                    self._line(event), f"the key `{key}` is here and also on line {self._line(written[key])}"
                )
            written[key] = event
            below = (*path, key)
            if len(path) < self._line_depth:
                self._lines[below] = self._line(event)
            mapping[key] = self._value(self._next(), below)
        return mapping

    def _key(self, event: Any, path: tuple[str | int, ...]) -> str:
        key = self._node(event, (*path, ""))
        try:
            return as_key(key)
        except ValueError as error:
            message = "holds `{{ }}`, which only a Helm chart may" if isinstance(key, dict) else str(error)
            raise _FaultError(self._line(event), message) from None

    def _merged(self, event: Any, path: tuple[str | int, ...]) -> dict[str, Any]:
        """Unlike the YAML standard, kubectl lets a merge overwrite the keys before it."""
        value = self._node(event, (*path, "<<"))
        maps = value if isinstance(value, list) else [value]
        if not all(isinstance(item, dict) for item in maps):
            raise _FaultError(self._line(event), "`<<` merges only maps")
        return {key: child for item in reversed(maps) for key, child in item.items()}
