"""Finds the records that no app in the config claims. It costs one listing for each cluster."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from kubeplan.config.declared import stored_instance
from kubeplan.config.instance import AppInstance
from kubeplan.discovery.listed_records import ListedRecord, RecordListing, list_records, records_among
from kubeplan.discovery.ownership import has_our_key, is_from_this_config, known_records
from kubeplan.workspace.wiring import Workspace
from planner.model.app import app_id
from planner.model.errors import CancelledError, KubeplanError
from planner.model.record import Attempt, Record
from planner.model.wording import some
from planner.record.writer import ID_LABEL


class Unclaimed(Struct, frozen=True, kw_only=True):
    name: str
    environment: str | None
    record_namespace: str
    record: Record  # its head alone, which is not yet verified
    cluster: str | None  # its name under `clusters`
    context: str | None
    has_namesake: bool = False  # its name alone would mean another app

    @property
    def id(self) -> str:
        return app_id(self.name, self.environment)

    @property
    def attempt(self) -> Attempt:
        return self.record.head.release or self.record.head.attempts[-1]

    @property
    def place(self) -> str:
        cluster = self.cluster or self.context
        return f"the namespace {self.record_namespace}" + (f" on {cluster}" if cluster else "")

    @property
    def arguments(self) -> str:
        environment = f" -e {self.environment}" if self.environment else ""
        return self.name + environment + (f" --record-namespace {self.record_namespace}" if self.has_namesake else "")

    def __str__(self) -> str:
        return (
            f"{self.id} has a record in {self.place}, and no app in the config claims it."
            f" To retire it, run `kubeplan plan {self.arguments} --destroy`"
        )


class Search(Struct, frozen=True):
    found: list[Unclaimed] = []
    gaps: list[str] = []  # where it could not look


def unclaimed_records(workspace: Workspace, environment: str | None, down: Collection[str | None] = ()) -> Search:
    """Those that this config made. Another team's are none of its business. `down` are contexts not to try again."""
    search = search_records(workspace, environment, down=down)
    ours = (each for each in search.found if has_our_key(workspace, each.record))
    found = [each for each in ours if is_from_this_config(workspace, each.record, in_doubt=True)]
    names = [(each.app.name, each.app.environment) for each in workspace.config.instances]
    names += [(each.name, each.environment) for each in found]

    def has_namesake(record: Unclaimed) -> bool:
        return sum(name == record.name and record.environment in (None, other) for name, other in names) > 1

    return Search([replace(each, has_namesake=has_namesake(each)) for each in found], search.gaps)


@contextmanager
def telling_of_unclaimed(workspace: Workspace) -> Iterator[None]:
    """A config whose last app was removed is an error, which then says what is still installed."""
    try:
        yield
    except KubeplanError as error:
        if not workspace.config.instances:
            error.details = [*error.details, *map(str, unclaimed_records(workspace, None).found)]
        raise


def search_records(
    workspace: Workspace, environment: str | None, namespaces: Collection[str] = (), down: Collection[str | None] = ()
) -> Search:
    """Whoever made them. `namespaces` are further ones to look in, for credentials that may not list all."""
    config = workspace.config
    instances = [*config.instances, *(config.in_git.instances if config.in_git else ())]
    beside: dict[str | None, list[AppInstance]] = defaultdict(list)
    for instance in instances:
        beside[workspace.context_of(instance)].append(instance)
    places = _places(workspace, instances, environment)

    def listed(context: str | None) -> RecordListing | KubeplanError:
        if context in down:
            return KubeplanError("it does not answer")
        known = chain((each.app.record_namespace for each in beside[context]), namespaces, _seen_in(workspace, context))
        try:
            if (heads := workspace.record_heads(context)) is not None:
                return RecordListing(list(records_among(heads)))
            return list_records(workspace.clusters.get(context), ID_LABEL, known)
        except CancelledError:
            raise
        except KubeplanError as error:
            return error

    results = dict(zip(places, workspace.run.map(listed, places), strict=True))
    listings = {context: each for context, each in results.items() if isinstance(each, RecordListing)}
    # Two contexts may lead to one cluster, so a record is told by its uid, and the apps of an unread one may be here.
    unread = [each for context in results.keys() - listings.keys() for each in beside[context]]
    claimed: set[str] = set()
    records: dict[str, tuple[str | None, ListedRecord]] = {}
    for context, listing in listings.items():
        claims = {claim for each in (*beside[context], *unread) for claim in _claims_of(each)}
        for each in listing.records:
            if (each.name, each.environment, each.namespace) in claims or _is_an_entrys(workspace, each):
                claimed.add(each.record.uid)
            elif each.record.is_in_use and environment in (None, each.environment):
                records.setdefault(each.record.uid, (context, each))
    rest = [each for uid, each in records.items() if uid not in claimed]
    found = [
        Unclaimed(
            name=each.name,
            environment=each.environment,
            record_namespace=each.namespace,
            record=each.record,
            cluster=places[context],
            context=context,
        )
        for context, each in rest
    ]
    gaps = [_gap(places[context] or context or "the cluster", result) for context, result in results.items()]
    return Search(sorted(found, key=lambda each: (each.id, each.place)), list(filter(None, gaps)))


def _places(
    workspace: Workspace, instances: Sequence[AppInstance], environment: str | None
) -> dict[str | None, str | None]:
    """The contexts to look in, each with its cluster's name. A cluster counts even if its last app has gone."""
    clusters = workspace.config.settings.clusters
    places = {
        workspace.context_of(each): each.config.cluster
        for each in instances
        if environment in (None, each.app.environment)
    }
    is_anywhere = environment is None or not (places or environment in clusters)
    if is_anywhere:
        places = {workspace.context_of(each): each.config.cluster for each in instances}
    for name, cluster in clusters.items():
        if is_anywhere or name == environment:
            places.setdefault(workspace.chosen_context or cluster.context or name, name)
    return places or {workspace.chosen_context: None}


def _seen_in(workspace: Workspace, context: str | None) -> Iterator[str]:
    """The namespaces in which the state file has seen records."""
    for was in (record.head.configured for record in known_records(workspace)):
        if was and (workspace.chosen_context or was.context) == context:
            yield was.settings.get("record_namespace") or was.settings.get("namespace", "default")


def _claims_of(instance: AppInstance) -> list[tuple[str, str | None, str]]:
    return [(app.name, app.environment, app.record_namespace) for app in (instance.app, instance.app.former) if app]


def _is_an_entrys(workspace: Workspace, listed: ListedRecord) -> bool:
    """Whether an entry under `discover` finds the record by itself, and so plans its departure."""
    config, declared = workspace.config, listed.record.declared
    with suppress(KubeplanError):
        if declared and (entry := config.entries.get(declared.entry)):
            instance = stored_instance(config.settings, entry, listed.name, listed.environment, declared)
            return instance.app.record_namespace == listed.namespace and declared.read_for in entry.clusters
    return False


def _gap(cluster: str, result: RecordListing | KubeplanError) -> str | None:
    if isinstance(result, KubeplanError):
        return f"the records on {cluster} could not be listed: {result.message}"
    return f"on {cluster}, these credentials could list only {some(result.only_in)}" if result.only_in else None
