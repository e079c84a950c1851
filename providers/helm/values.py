"""A chart's values, merged here so that they reach helm through a pipe and no secret touches the disk."""

import posixpath
from functools import lru_cache

from planner.model.errors import InvalidInputError, Problem
from planner.model.objects import Doc, overlaid
from providers.documents.builder import Document
from providers.documents.reader import read_documents
from providers.documents.repeats import repeat_warnings
from providers.secrets.content import ContentSecrets
from providers.secrets.sops import is_encrypted, opened_documents, read_opened
from providers.source_files.tree import Reader, Tree, within


def beside(tree: Tree, path: str, name: str) -> str:
    """The path of a file that a source names: from its own folder or, with a slash in front, from the top."""
    if name.startswith("/"):
        return within("", name.lstrip("/"))
    return within(posixpath.dirname(path) if tree.kind(path) == "file" else path, name)


def read_values(reader: Reader, file: str, content: ContentSecrets, warnings: list[str]) -> Doc:
    return parse_values(reader.read(file), file, content, warnings)


def parse_values(data: bytes, file: str, content: ContentSecrets, warnings: list[str]) -> Doc:
    return _merged(read_opened(data, file, content), file, warnings)


def _merged(documents: list[Document], file: str, warnings: list[str]) -> Doc:
    merged: Doc = {}
    warnings += repeat_warnings(documents, file)
    for document in documents:
        if not isinstance(document.value, dict):
            raise InvalidInputError([Problem(f"{file}:{document.line}", "must hold keys and values")])
        merged = overlaid(merged, document.value)
    return merged


def secret_defaults(reader: Reader, chart: str, content: ContentSecrets, warnings: list[str]) -> Doc:
    """The parts of a chart's own values.yaml that helm could not use as they stand, with tokens for their secrets."""
    file = posixpath.join(chart, "values.yaml")
    if reader.tree.kind(file) != "file":
        return {}
    data = reader.read(file)
    values = _merged(opened_documents(_parsed_defaults(data, file), data, file, content), file, warnings)
    tokenised = tokenised_defaults(values, file, content, warnings)
    return tokenised if is_encrypted(data) else _changed(values, tokenised)


@lru_cache(maxsize=8)  # many apps share a chart
def _parsed_defaults(data: bytes, file: str) -> list[Document]:
    return read_documents(data, file)


def tokenised_defaults(values: Doc, file: str, content: ContentSecrets, warnings: list[str]) -> Doc:
    """Returns a chart's own values with a token for each reference that is meant for kubeplan."""
    tokenised: Doc = content.tokenise(values, file, lambda written: content.is_meant(written, file, warnings))
    return tokenised


def _changed(before: Doc, after: Doc) -> Doc:
    return {
        key: _changed(before[key], value) if isinstance(value, dict) else value
        for key, value in after.items()
        if value != before[key]
    }
