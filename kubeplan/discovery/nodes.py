"""From what declares an app to its instance, which there is even for an app that cannot be planned."""

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from kubeplan.config.declared import carried, declared_instance, stand_in
from kubeplan.config.entries import Entry
from kubeplan.config.instance import AppInstance
from kubeplan.config.schema import ConfigFile
from kubeplan.config.sources import SourceConfig
from kubeplan.discovery.declarations import Declaration
from kubeplan.discovery.names import app_name
from planner.model.app import app_id
from planner.model.declared import Declared
from planner.model.errors import KubeplanError, RefusedError
from planner.model.objects import Doc, content_hash


class Node(Struct, frozen=True, dict=True):
    """An app, with its place among those that declare one another."""

    declaration: Declaration
    instance: AppInstance
    parent: "Node | None" = None

    @property
    def id(self) -> str:
        return self.instance.app.id

    @property
    def lineage(self) -> list["Node"]:
        """From the root down to this one."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def sources(self) -> Sequence[SourceConfig]:
        return self.instance.sources

    @cached_property
    def place(self) -> str:
        """Names the files that it is rendered from, whatever their ref and its values."""
        config = self.instance.config
        return content_hash(
            [
                (each.repository or config.repository, each.path.strip("/").removeprefix("./") or ".", repr(each.oci))
                + ((each.helm.chart.repo, each.helm.chart.name) if each.helm.chart else ())
                for each in self.sources
            ]
        )


def node_of(settings: ConfigFile, entry: Entry, declaration: Declaration, parent: Node | None) -> Node:
    name, cluster = app_name(declaration.name), declaration.cluster
    above = parent.instance.app.declared if parent else None
    given, problems = _with_plain_names(declaration, settings), list(declaration.problems)
    if parent and (account := parent.instance.config.service_account):
        given = {"service_account": account} | {key: value for key, value in given.items() if value is not None}
        problems += _borrowed_account(entry, parent, declaration)
    freed = parent.declaration.limits if parent and not parent.declaration.limits_bind_children else None
    inherited = [each for each in (above.limits if above else ()) if each is not freed]
    declared = Declared(
        entry=entry.name,
        origin=declaration.origin,
        parents=(*above.parents, parent.id) if parent and above else (),
        settings=carried(given),
        limits=tuple(dict.fromkeys((*inherited, *filter(None, [declaration.limits])))),
        windows=declaration.windows,
        deletes_objects=declaration.deletes_objects,
    )
    try:
        instance = declared_instance(settings, entry, name, cluster, declared, given)
    except KubeplanError as error:
        instance = stand_in(settings, entry, name, cluster, declared)
        problems = problems or [error]
    instance = replace(instance, is_from_git=parent is not None)
    if entry.excludes(name, cluster) or entry.excludes_any(declared.parents[1:]):
        instance = replace(instance, state="excluded", is_unread=bool(problems))
    elif declaration.is_suspended:
        instance = replace(instance, state="suspended", is_unread=bool(problems))
    else:
        instance = replace(instance, problems=tuple(problems), ignored=tuple(declaration.ignored))
    return Node(declaration, instance, parent)


def _with_plain_names(declaration: Declaration, settings: ConfigFile) -> Doc:
    """Its settings, with each app that they depend on under the name that it gets."""

    def plain(written: str) -> str:
        name, _, cluster = written.rpartition(".")
        return app_id(app_name(name), cluster) if name and cluster in settings.clusters else app_name(written)

    names = declaration.settings.get("depends_on")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return declaration.settings
    return declaration.settings | {"depends_on": list(map(plain, names))}


def _borrowed_account(entry: Entry, parent: Node, child: Declaration) -> list[KubeplanError]:
    """A tenant's own repository may name only the accounts beside the one that the tenant was given."""
    config, named = parent.instance.config, child.settings.get("service_account")
    is_a_tenants = any(
        source.oci or source.helm.chart or (source.repository or node.instance.repository) != entry.repository
        for node in parent.lineage
        for source in node.sources
    )
    namespace = str(config.service_account).partition("/")[0]
    if not is_a_tenants or named is None or str(named).partition("/")[0] == namespace:
        return []
    if "service_account" in entry.overrides_for(app_name(child.name), child.cluster):
        return []
    message = (
        f"{child.origin}: {child.name} names the account {named}, and {parent.id}, which declares it, acts as"
        f" {config.service_account}"
    )
    return [RefusedError(message, hint="To allow that, give it a `service_account` under `overrides`.")]


def with_problem(instance: AppInstance, problem: KubeplanError, *, is_unread: bool = False) -> AppInstance:
    """An app that is left alone has no problems."""
    if instance.state in ("excluded", "suspended"):
        return instance
    return replace(instance, problems=(*instance.problems, problem), is_unread=instance.is_unread or is_unread)
