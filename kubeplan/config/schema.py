"""The keys of kubeplan.yaml."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from kubeplan.durations import parse_duration
from planner.model.paths import Path, parse_path
from providers.secrets.references import REFERENCE

_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_KEYS_WITH_DOTS = re.compile(r"((?:.*\.)?(?:annotations|labels|matchLabels)|data|stringData|binaryData)\.([^\[\]]+)")


def _name(text: str) -> str:
    if not _LABEL.fullmatch(text):
        raise ValueError("must be at most 63 lowercase letters, digits and hyphens, with no hyphen at either end")
    return text


def _reference(text: str) -> str:
    if not REFERENCE.fullmatch(text):
        raise ValueError("must be a reference, not the value itself: `env:NAME`, `file:PATH` or `vault:PATH#KEY`")
    return text


def field_path(text: str) -> Path:
    """Besides the plan's own spelling, accepts a JSON pointer, and an annotation or data key with bare dots."""
    if text.startswith("/"):
        parts = (part.replace("~1", "/").replace("~0", "~") for part in text[1:].split("/"))
        return tuple(int(part) if part.isdecimal() else part for part in parts)
    match = _KEYS_WITH_DOTS.fullmatch(text)
    path = (*parse_path(match[1]), match[2].strip("\"'")) if match and match[2] != "*" else parse_path(text)
    if path in (
        (),
        ("apiVersion",),
        ("kind",),
        ("metadata",),
        ("metadata", "name"),
        ("metadata", "namespace"),
    ) or not isinstance(path[0], str):
        raise ValueError("names the object itself, which cannot be ignored")
    return ("data", *path[1:]) if path[0] == "stringData" else path


def _checked_path(text: str) -> str:
    field_path(text)
    return text


Name = Annotated[str, AfterValidator(_name)]
Reference = Annotated[str, AfterValidator(_reference)]
Duration = Annotated[timedelta, BeforeValidator(parse_duration), WithJsonSchema({"type": ["string", "integer"]})]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, data: Any) -> Any:
        """`key:` with nothing after it, as when its lines are commented out."""
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None or name not in cls.model_fields}
        return {} if data is None else data


class RepositoryConfig(Section):
    url: str = Field(min_length=1, description="A local path.")
    ref: str | None = Field(
        default=None, description="The default ref, which is always allowed. Default: the repository's HEAD."
    )
    allowed_refs: list[str] = Field(default=[], description="Patterns over full ref names, such as `refs/tags/v*`.")
    ref_override: Literal["none", "ref", "sha"] = Field(
        default="none", description="What a flag may choose. `sha` includes `ref`."
    )
    max_age: Duration = Field(default=timedelta(), description="Refuses older commits. 0 sets no limit.")
    ref_ttl: Duration = Field(default=timedelta(), description="How long a ref resolves with no fetch.")
    cache_dir: str | None = Field(default=None, description="Where the bare copy lives. Default: in the state folder.")


class HelmConfig(Section):
    release: str | None = Field(
        default=None, description="The release name that the chart sees. Default: the app's name."
    )
    values_files: list[str] = Field(default=[], description="Files in the commit, relative to `path`. Later ones win.")
    values: dict[str, Any] = Field(default={}, description="Values that win over the files.")
    lookup: bool = Field(default=False, description="Lets the chart read the cluster. Such a render is never cached.")


class ScopeConfig(Section):
    namespaces: list[str] | None = Field(
        default=None, description="Patterns for the namespaces that the app may touch. Default: any."
    )
    cluster_kinds: list[str] | None = Field(
        default=None, description="The cluster-wide kinds that it may touch. Default: any."
    )


class IgnoreConfig(Section):
    kind: str = Field(default="*", description="A kind, `Kind.group` or a pattern.")
    name: str = Field(default="*", description="A name or a pattern.")
    namespace: str = Field(default="*", description="A namespace or a pattern.")
    fields: list[Annotated[str, AfterValidator(_checked_path)]] = Field(
        description="Paths as a plan prints them. `*` matches any key or item."
    )


class ManagersConfig(Section):
    people: list[str] = Field(default=[], description="Field managers whose additions are drift, and are removed.")
    controllers: list[str] = Field(default=[], description="Those whose additions are passed over in silence.")
    others: list[str] = Field(default=[], description="Those whose additions are reported and left alone.")


class HistoryConfig(Section):
    keep: int = Field(
        default=100, ge=1, description="How many applies the state file keeps. The release in service always stays."
    )


class AppConfig(Section):
    repository: str | None = Field(
        default=None, description="A name under `repositories`. May be left out if there is one."
    )
    path: str = Field(default=".", description="A chart, a kustomization, a folder (read recursively) or one file.")
    ref: str | None = Field(default=None, description="Takes the place of the repository's default ref.")
    namespace: Name = Field(default="default", description="For objects that name none.")
    create_namespace: bool = Field(
        default=False, description="Creates the namespace if it is missing. It is never deleted."
    )
    context: str | None = Field(default=None, description="The kubeconfig context. Default: the current one.")
    helm: HelmConfig = Field(default_factory=HelmConfig)
    scope: ScopeConfig = Field(default_factory=ScopeConfig)
    record_namespace: Name | None = Field(
        default=None, description="Where the record and the lock live. Default: `namespace`."
    )
    prune: bool = Field(default=True, description="Deletes what leaves Git.")
    ignore: list[IgnoreConfig] = Field(default=[], description="Fields that keep their live values.")
    managers: ManagersConfig = Field(default_factory=ManagersConfig)
    plan_ttl: Duration = Field(
        default=timedelta(days=7), description="How long a plan may be applied. 0 sets no limit."
    )
    history: HistoryConfig = Field(default_factory=HistoryConfig)


class AppWithEnvironments(AppConfig):
    environments: dict[Name, AppConfig] = Field(
        default={}, description="Each overrides any key above. Maps merge; lists replace."
    )


class SecretsConfig(Section):
    key_ref: Reference | None = Field(
        default=None, description="The key. Default: KUBEPLAN_KEY, or else a generated one."
    )
    old_key_refs: list[Reference] = Field(default=[], description="Earlier keys: still read, never written with.")


class ConfigFile(Section):
    repositories: dict[str, RepositoryConfig] = {}
    apps: dict[Name, AppWithEnvironments] = {}
    secrets: SecretsConfig = Field(default_factory=SecretsConfig)
