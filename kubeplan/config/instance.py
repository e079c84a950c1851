"""One app in one environment, as the rest of the command sees it."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

from msgspec import Struct

from kubeplan.config.schema import AppConfig, ConfigFile, ScopeConfig
from kubeplan.config.source_list import main_repository, sources_of
from kubeplan.config.sources import ListedSourceConfig
from kubeplan.config.value_types import field_path
from planner.model.app import App, IgnoreRule, ManagerRules, Scope
from planner.model.configured import Configured
from planner.model.errors import KubeplanError
from planner.model.limits import MIB
from planner.model.objects import Doc

# Only a `present` app is planned from Git. An `empty` one declares apps, and has no objects of its own.
State = Literal["present", "empty", "excluded", "suspended", "left"]


class EnvironmentFile(Struct, frozen=True):
    """Where an instance's environment file is, and the rules for it."""

    repository: str
    path: str
    required: bool
    exempt_keys: list[str]


class AppInstance(Struct, frozen=True, dict=True):
    app: App
    config: AppConfig
    repository: str
    artifact: str
    allowed_references: list[str]
    environment_file: EnvironmentFile | None
    origin: str  # the file and line that declare it
    labels: dict[str, str]  # its cluster's, and over those its own
    entry: str | None = None  # its name under `discover`
    is_from_git: bool = False  # Git chose its sources, so their refs and upstreams must be allowed ones
    leaves_out: Callable[[Doc], bool] | None = None  # the rendered objects that are read, and never applied
    is_searched: bool = True  # whether its objects were read for the apps that they declare
    state: State = "present"
    problems: tuple[KubeplanError, ...] = ()  # why a discovered app cannot be planned
    is_stored: bool = False  # it comes from a plan or a record, which lack the settings to render it with
    is_unread: bool = False  # it may declare apps, and its objects could not be read
    ignored: tuple[str, ...] = ()  # its settings in Git that have no counterpart
    retired: Configured | None = None  # the rules of one that has left the config

    @cached_property
    def sources(self) -> list[ListedSourceConfig]:
        return sources_of(self.config)

    @property
    def parents(self) -> tuple[str, ...]:
        """The ids of the apps that declare this one, from its entry's root down."""
        return self.app.declared.parents if self.app.declared else ()

    @property
    def is_left_alone(self) -> bool:
        return self.state in ("empty", "excluded", "suspended")


def instance_of(
    settings: ConfigFile, name: str, environment: str | None, config: AppConfig, origin: str
) -> AppInstance:
    envconfig = settings.envconfig
    repository = main_repository(config, settings.repositories)
    words = {
        "tenant": config.tenant,
        "application": name,
        "artifact": config.artifact or name,
        "environment": environment,
    }
    file = None
    if envconfig and all(value or f"{{{word}}}" not in envconfig.path for word, value in words.items()):
        file = EnvironmentFile(
            repository=envconfig.repository or repository,
            path=envconfig.path.format_map(words),
            required=envconfig.required,
            exempt_keys=envconfig.exempt_keys,
        )
    cluster = settings.clusters.get(config.cluster or "")
    return AppInstance(
        app=_app(name, environment, config),
        config=config,
        repository=repository,
        artifact=config.artifact or name,
        allowed_references=settings.secrets.allow if config.secrets.allow is None else config.secrets.allow,
        environment_file=file,
        origin=origin,
        labels=(cluster.labels if cluster else {}) | config.labels,
    )


def scope_of(config: ScopeConfig) -> Scope:
    namespaces, kinds = config.namespaces, config.cluster_kinds
    return Scope(None if namespaces is None else tuple(namespaces), None if kinds is None else tuple(kinds))


def _app(name: str, environment: str | None, config: AppConfig) -> App:
    managers, previously = config.managers, config.previously
    return App(
        name=name,
        environment=environment,
        namespace=config.namespace,
        record_namespace=config.record_namespace or config.namespace,
        create_namespace=config.create_namespace,
        prune=config.prune,
        scope=scope_of(config.scope),
        ignore=tuple(
            IgnoreRule(tuple(map(field_path, rule.fields)), rule.kind, rule.name, rule.namespace, tuple(rule.managers))
            for rule in config.ignore
        ),
        managers=ManagerRules(tuple(managers.people), tuple(managers.controllers), tuple(managers.others)),
        plan_ttl=config.plan_ttl,
        previously=previously.former(name, environment, config.namespace, config.record_namespace)
        if previously
        else None,
        keep_history=config.history.keep,
        keep_releases=config.history.releases_kept,
        history_bytes=config.history.max_mib * MIB,
    )
