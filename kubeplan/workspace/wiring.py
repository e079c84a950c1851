"""Wires the config to the providers and the state file. Each is made when it is first needed."""

import copy
import getpass
import os
import socket
import tempfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.config.loader import Config, find_config
from kubeplan.workspace.health_rules import ConfiguredRules
from kubeplan.workspace.open_clusters import Clusters
from kubeplan.workspace.shared_reads import SharedReads
from kubeplan.workspace.side import Side
from kubeplan.workspace.state_folder import LocalState
from planner.model.errors import KubeplanError, RefusedError, UnavailableError
from planner.model.fleet import AnyPlan
from planner.model.objects import Doc
from planner.model.plan import Plan
from planner.model.run import Run
from planner.model.wording import some
from planner.ports import World
from planner.record.reader import load_record
from planner.secrets.known import KnownSecrets
from planner.secrets.pool import Pool
from providers.cluster.client import HttpCluster
from providers.cluster.fence import FencedCluster
from providers.git.snapshot import RefSnapshot
from providers.secrets.keys import Key, Keyring, new_key
from providers.secrets.references import References
from providers.system.files import private_folder
from providers.system.once import Once
from providers.system.processes import LocalProcesses
from providers.system.programs import Programs
from state.database import StateFile
from state.store import SqliteStore

T = TypeVar("T")


class Workspace:
    """What a command works with: the config, clusters, keys and state folder."""

    def __init__(
        self, config_file: Path | None, kubeconfig: Path | None, context: str | None, run: Run, *, lenient: bool = False
    ) -> None:
        self.config = Config(find_config(config_file), lenient=lenient)
        self.run = run
        self.references = References(self.config.folder)
        self.clusters = Clusters(kubeconfig, run.warn)
        self._context = context
        folder = Path(os.environ.get("KUBEPLAN_STATE_DIR") or self.config.folder / ".kubeplan").absolute()
        self._local = LocalState(folder, run.warn)
        self.keys = self._keyring()
        self.once = Once()  # what this run has fetched from upstreams
        self._shared: SharedReads | None = None
        self._secret_pool: Pool | None = None
        self.side: Side | None = None  # in a preview
        self._throwaway: LocalState | None = None  # with no key, for records that are taken on trust

    def reloaded(self) -> "Workspace":
        """A workspace with the config and the key as they are now. It shares this one's clusters and state file."""
        fresh = copy.copy(self)
        fresh.config = Config(self.config.file)
        fresh._shared = None
        fresh.keys = fresh._keyring()
        return fresh

    def fetching_anew(self) -> "Workspace":
        """The same workspace for another run, which asks the upstreams again."""
        other = copy.copy(self)
        other.once = Once()
        return other

    def reporting_to(self, run: Run) -> "Workspace":
        """The same workspace, with its events going elsewhere."""
        other = copy.copy(self)
        other.run = run
        return other

    def on_side(self, side: Side, config: Config | None = None) -> "Workspace":
        """The same workspace, with a side's files in place of those of a branch."""
        other = copy.copy(self)
        other.side, other.config = side, config or self.config
        return other

    @contextmanager
    def without_key(self) -> Iterator["Workspace"]:
        """Yields a workspace with a throwaway key and state file. What it fetches goes into the user's cache."""
        from platformdirs import user_cache_path

        other = copy.copy(self)
        cache = Path(os.environ.get("KUBEPLAN_STATE_DIR") or user_cache_path("kubeplan")).absolute() / "previews"
        with (
            tempfile.TemporaryDirectory(prefix="kubeplan-") as folder,
            closing(LocalState(cache, self.run.warn)) as other._local,
            closing(LocalState(Path(folder), self.run.warn)) as other._throwaway,
        ):
            other._local.do_without_if_unwritable()
            key = Key(new_key(), "a throwaway key")
            other.keys = Keyring(lambda: key, list, Path(folder, "key"))
            yield other

    @property
    def is_keyless(self) -> bool:
        return self._throwaway is not None

    def reading_once(self, instances: Sequence[AppInstance]) -> "Workspace":
        """The same workspace for one look at many apps, which share their fetches and their listings.

        It goes on seeing Git and the clusters as they were, so it serves to plan and not to apply.
        """
        other = copy.copy(self)
        other._shared = SharedReads(instances, self.context_of, self._shared)
        return other.pooling_secrets(instances)

    def pooling_secrets(self, instances: Sequence[AppInstance]) -> "Workspace":
        """The same workspace, in which each of these apps hides the others' secret values too."""
        return self.with_secret_pool(Pool(lambda: self._stored_secrets(instances)) if len(instances) > 1 else None)

    def with_secret_pool(self, pool: Pool | None) -> "Workspace":
        other = copy.copy(self)
        other._secret_pool = pool
        return other

    def _stored_secrets(self, instances: Sequence[AppInstance]) -> Iterator[Any]:
        unreachable = set()
        for instance in instances:
            with suppress(KubeplanError):  # the app itself reports it
                world = replace(self.world(instance), run=Run(), secret_pool=None)
                try:
                    if self.context_of(instance) not in unreachable:
                        load_record(world)  # which brings the state file up to date
                except UnavailableError:
                    unreachable.add(self.context_of(instance))
                yield from KnownSecrets(world, ()).values()

    def fix_refs(self, instances: Sequence[AppInstance]) -> None:
        """From here on, each ref stays at the commit where it is first seen. These may name refs of their own."""
        self._shared = SharedReads((), self.context_of, SharedReads(instances, self.context_of))

    def snapshot_of(self, repository: str) -> RefSnapshot | None:
        return self._shared.snapshot_of(repository) if self._shared else None

    def record_heads(self, context: str | None) -> list[Doc] | None:
        """The ConfigMaps at the head of a cluster's records, if this is a look at many apps and may list them."""
        return self._shared.listings_of(self.clusters.get(context), context).record_heads() if self._shared else None

    def for_this_look(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that the apps of one look share. Outside one it is made anew, since it may have changed."""
        return self._shared.once.get(key, make) if self._shared else make()

    def programs(self) -> Programs:
        # A warning, because a stage leaves no line behind on a terminal.
        make = partial(Programs, fetch=self.config.settings.programs.fetch, announce=self.run.warn)
        return self.for_this_look("programs", make)

    @property
    def chosen_context(self) -> str | None:
        """That of `--context`."""
        return self._context

    def context_of(self, instance: AppInstance) -> str | None:
        return self._context or instance.config.context

    def refuse_one_context_for(self, instances: Sequence[AppInstance]) -> None:
        """Raises if `--context` would send the apps of several clusters to one."""
        contexts = sorted({instance.config.context for instance in instances if instance.config.context})
        if self._context and len(contexts) > 1:
            raise KubeplanError(
                f"--context would send the apps of {some(contexts)} to one cluster",
                hint="Leave it out, or choose one cluster's apps with -e.",
            )

    def check_one_context_for(self, instances: Sequence[AppInstance]) -> None:
        """The same for a command that only looks. A config with no `clusters` may rely on it, and gets a warning."""
        try:
            self.refuse_one_context_for(instances)
        except KubeplanError:
            if any(instance.config.cluster for instance in instances):
                raise
            self.run.warn(f"these apps name several contexts, and --context looks for them all in `{self._context}`")

    def pin_clusters(self, instances: list[AppInstance]) -> None:
        """Fixes the clusters of the current context and of these apps. Each app reports its own failure."""
        for context in {None, *(instance.config.context for instance in instances)}:
            with suppress(Exception):
                self.clusters.get(self._context or context)

    def do_without_state(self, *, remembering: bool) -> None:
        """Lets a command that only looks run with no state folder, unless it has something to remember."""
        self._local.do_without(remembering=remembering)

    @property
    def state_folder(self) -> Path:
        return self._local.folder()

    @property
    def state(self) -> StateFile:
        return (self._throwaway or self._local).file()

    def _keyring(self) -> Keyring:
        secrets, references = self.config.settings.secrets, self.references
        supplied = secrets.key_ref or ("env:KUBEPLAN_KEY" if os.environ.get("KUBEPLAN_KEY") else None)

        def key(reference: str) -> Key:
            return Key(references.resolve(reference), f"`{reference}`")

        return Keyring(
            lambda: key(supplied) if supplied else None,
            lambda: list(map(key, secrets.old_key_refs)),
            self._local.usual_folder / "key",
        )

    def cluster(self, instance: AppInstance) -> HttpCluster:
        if self.side and not self._context and instance.config.context not in self.side.contexts:
            raise RefusedError(
                f"the branch sends {instance.app.id} to the context `{instance.config.context}`, which the running"
                " config does not name",
                hint="`kubeplan diff` shows its objects.",
            )
        return self.clusters.get(self.context_of(instance))

    def cluster_name(self, instance: AppInstance) -> str:
        """The name under `clusters` that has the instance's context, or else that context's own."""
        contexts = {name: cluster.context or name for name, cluster in self.config.settings.clusters.items()}
        context = self.context_of(instance)
        if context is None:
            with suppress(KubeplanError):  # planning reports it
                context = self.cluster(instance).transport.context.name
        if instance.config.cluster and contexts[instance.config.cluster] == context:
            return instance.config.cluster
        named = next((name for name, each in contexts.items() if each == context), None)
        return named or (f"context {context}" if context in contexts else context or "the current context")

    def world(self, instance: AppInstance) -> World:
        """Returns what the planner needs from outside to work on one instance."""
        app, cluster = instance.app, self.cluster(instance)
        world = World(
            app,
            self._shared.view_of(cluster, instance) if self._shared else FencedCluster(cluster),
            SqliteStore(self.state, app),
            self.keys,
            LocalProcesses(),
            self.run,
            self.for_this_look("operator", _operator),
            ConfiguredRules(self.config, instance),
            secret_pool=self._secret_pool,
            policy=self.config.policy_of(instance),
            is_keyless=self.is_keyless,
            configured=self.config.configured(instance),
            cluster_name=self.cluster_name(instance),
        )
        if account := instance.config.service_account:
            return replace(
                world, cluster=FencedCluster(self.cluster(instance), account), operator_cluster=world.cluster
            )
        return world

    def world_in_place(self, instance: AppInstance) -> World:
        """The same for an instance that is only looked at. `--context` is meant for the one that is worked on."""
        other = copy.copy(self)
        other._context = None if instance.config.context else self._context
        return other.world(instance)

    @contextmanager
    def keyless_world(self, instance: AppInstance) -> Iterator[World]:
        """Yields a world with a throwaway key and state file, so that nothing unverified reaches the real ones."""
        with (
            tempfile.TemporaryDirectory(prefix="kubeplan-") as folder,
            closing(StateFile(Path(folder, "state.db"), self.run.warn)) as state,
        ):
            yield replace(
                self.world(instance),
                store=SqliteStore(state, instance.app),
                keys=Keyring(lambda: None, list, Path(folder, "key")),
            )

    def default_plan_file(self, plan: AnyPlan) -> Path:
        # No app's id has an underscore. An undo must not overwrite the plan that it takes back.
        name = plan.id if isinstance(plan, Plan) else "fleet_undo" if plan.undoes else "fleet_plan"
        file = private_folder(self.state_folder / "plans") / f"{name}.json"
        return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file

    def close(self) -> None:
        self._local.close()


def _operator() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container may run as a uid with no name
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"
