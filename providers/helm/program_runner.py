"""Runs `helm template` on a chart that lies ready in a folder, and reads what it prints."""

import gzip
import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from planner.model import limits
from planner.model.errors import InvalidInputError
from planner.model.objects import Doc, Manifest, Rendering, dig
from providers.documents.manifests import collect
from providers.documents.reader import escape_for_yaml, read_documents
from providers.documents.repeats import repeat_warnings
from providers.helm.repeated_items import drop_repeated_items
from providers.helm.settings import Capabilities, ClusterAccess
from providers.helm.substitutes import SERVED_MARK
from providers.system.programs import OFFLINE, ProgramFailedError, Programs

_SOURCE = re.compile(rb"^---\n# Source: [^/\n]*/(.*)\n", re.MULTILINE)
_SEPARATOR = re.compile(r"^(?=---)", re.MULTILINE)
_ACTION = re.compile(r"\{\{.*?\}\}")
_NAME = re.compile(r"""^metadata:.*?\bname: *["']?((?:\{\{.*?\}\}|[\w.:-])*)""", re.MULTILINE | re.DOTALL)
# By default helm spends a fifth of a small render collecting garbage. Near the limit, it collects as often as it must.
_LESS_COLLECTING = {"GOGC": "400", "GOMEMLIMIT": "512MiB"}
_UNKNOWN_KIND = "ensure CRDs are installed first"
_SCHEMA_FAULT = "the specifications of the schema"
SKIP_SCHEMA_HINT = "To render without checking the values, set `helm.skip_schema_validation: true` for this app."


class Helm:
    def __init__(
        self,
        programs: Programs,
        chart: Path,
        *,
        label: str,
        release: str,
        namespace: str,
        flags: Sequence[str],
        access: ClusterAccess | None,
    ) -> None:
        """Prepares helm's arguments for one chart.

        `label` is the folder that messages name for the chart.
        """
        self._programs, self._chart, self._label = programs, chart, label
        self._arguments = [
            f"--namespace={namespace}",
            "--skip-tests",
            "--values=-",
            *flags,
            "--",
            release,
        ]
        self._access = access(chart.parent) if access else None
        self._lookup_flags = ["--dry-run=server"]
        if access and not programs.version("helm").startswith("3."):
            # Helm 4 cannot look things up without also judging the result, which is the plan's job.
            self._lookup_flags += ["--take-ownership", "--disable-openapi-validation"]

    @cached_property
    def templates(self) -> bytes:
        """The text of every template, and of every packed chart."""
        texts = []
        for file in (self._chart, *self._chart.rglob("*")):
            if file.is_file() and (file.suffix == ".tgz" or "templates" in file.relative_to(self._chart).parts):
                with (
                    suppress(OSError, EOFError),
                    gzip.open(file) if file.suffix == ".tgz" else file.open("rb") as stream,
                ):
                    texts.append(stream.read(limits.FILE_BYTES))
        return b"\n".join(texts)

    @property
    def reads_cluster(self) -> bool:
        return self._access is not None

    def calls(self, function: str) -> bool:
        """Whether any template seems to call this function."""
        return bool(re.search(rb"\{\{[^}]*\b" + function.encode() + rb"\b", self.templates))

    def template(self, values: Doc, capabilities: Capabilities, copy: Path | None = None) -> Rendering:
        """Renders the chart once.

        `copy` is a changed copy of the chart, beside it, to render in its place.
        """
        chart = copy or self._chart
        try:
            return self._run(chart, values, capabilities, self._access)
        except ProgramFailedError as error:
            if self._access and _UNKNOWN_KIND in error.details:
                if not capabilities.is_upgrade:  # not even its own kinds exist, so it has nothing of its own to look up
                    return self._run(chart, values, capabilities, None)
                error.hint = "With `lookup`, Helm 4 needs each kind to exist. Add the definition in a commit before."
            elif any(_SCHEMA_FAULT in line for line in error.details):
                error.hint = SKIP_SCHEMA_HINT
            elif not self._access and self.calls("lookup"):
                error.hint = (
                    "The chart calls `lookup`. If it needs to read the cluster, set `helm.lookup: true` for this app."
                )
            raise

    def _run(self, chart: Path, values: Doc, capabilities: Capabilities, access: Mapping[str, str] | None) -> Rendering:
        served = (SERVED_MARK, *capabilities.api_versions) if capabilities.api_versions else ()
        flags = [f"--api-versions={name}" for name in served]
        if capabilities.kube_version:
            flags.append(f"--kube-version={capabilities.kube_version}")
        if capabilities.is_upgrade:
            flags.append("--is-upgrade")
        if access:
            flags += self._lookup_flags
        # As YAML, the strings `y` and `1e3` would change type.
        stdin = escape_for_yaml(json.dumps(values, ensure_ascii=False)).encode()
        return self._parse(
            self._programs.run(
                "helm",
                ["template", *flags, *self._arguments, f"./{chart.name}"],
                self._chart.parent,
                environment={**_LESS_COLLECTING, **(access or OFFLINE)},
                stdin=stdin,
            )
        )

    def _parse(self, output: bytes) -> Rendering:
        rendering, problems = Rendering([], []), []
        parts = _SOURCE.split(output)[1:]
        for source, text in zip(parts[::2], parts[1::2], strict=True):
            template = source.decode(errors="replace")
            file = posixpath.join(self._label, template)
            found = Rendering([], rendering.skipped)
            try:
                documents = read_documents(text, f"{file} (as rendered)")
                rendering.warnings.extend(repeat_warnings(documents, f"{file} (as rendered)", self._spells_key))
                collect(documents, file, found)
            except InvalidInputError as error:
                problems += error.problems
            for item in found.manifests:
                for name in drop_repeated_items(item.body):
                    rendering.warnings.append(f"{file} (as rendered): `{name}` has an item twice; the last wins")
            rendering.manifests.extend(
                Manifest(item.body, file, self._line_of(template, item.body)) for item in found.manifests
            )
        if problems:
            raise InvalidInputError(problems)
        return rendering

    def _spells_key(self, key: str) -> bool:
        """Whether the chart itself writes this key. Any other may be made from a secret."""
        return bool(re.search(rb"""[\s{"']""" + re.escape(key.encode()) + rb"""["']?:""", self.templates))

    def _line_of(self, template: str, body: Doc) -> int:
        """Where the template names the object's kind; the nearest that a rendered object has to a line.

        Of several documents of that kind, it is the one that spells out most of the object's name.
        """
        file = self._chart / template
        text = file.read_bytes().decode(errors="replace") if file.is_file() else ""
        kind = re.compile(rf"^kind: *[\"']?{re.escape(str(body.get('kind')))}\b", re.MULTILINE)
        line, found = 1, []
        for document in _SEPARATOR.split(text):
            if match := kind.search(document):
                likeness = _spelled_out(str(dig(body, "metadata", "name")), document)
                found.append((-likeness, line + document.count("\n", 0, match.start())))
            line += document.count("\n")
        return min(found)[1] if found else 1


def _spelled_out(name: str, document: str) -> int:
    """How many characters of the name a document of a template has, or -1 if it makes another name."""
    written = _NAME.search(document)
    texts = _ACTION.split(written[1]) if written else ["", ""]
    return len("".join(texts)) if fnmatchcase(name, "*".join(texts)) else -1
