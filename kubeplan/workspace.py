"""Wires the config to the providers and the state file. Each is made when it is first needed."""

import getpass
import os
import socket
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace as changed

from kubeplan.config.loading import Config, Deployment, find_config
from planner.model.app import app_id
from planner.model.errors import StateUnwritableError
from planner.model.run import Run
from planner.ports import World
from providers.cluster.client import HttpCluster
from providers.cluster.kubeconfig import choose_context
from providers.cluster.transport import Transport
from providers.files import private_folder
from providers.processes import LocalProcesses
from providers.secrets.keys import Key, Keyring
from providers.secrets.references import References
from state.database import StateFile
from state.store import SqliteStore


class Workspace:
    def __init__(self, config_file: Path | None, kubeconfig: Path | None, context: str | None, run: Run) -> None:
        self.config = Config(find_config(config_file))
        self.run = run
        self.references = References(self.config.folder)
        self._kubeconfig = kubeconfig
        self._context = context
        self._clusters: dict[str | None, HttpCluster] = {}
        self._turn = threading.Lock()
        self._cleanup = ExitStack()

    def reloaded(self) -> "Workspace":
        return Workspace(self.config.file, self._kubeconfig, self._context, self.run)

    @property
    def _usual_state_folder(self) -> Path:
        return Path(os.environ.get("KUBEPLAN_STATE_DIR") or self.config.folder / ".kubeplan").absolute()

    def _scratch_folder(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kubeplan-")))

    def do_without_state(self, *, remembering: bool) -> None:
        """For a command that only looks: it makes a state folder only if it has something to remember."""
        with suppress(StateUnwritableError):
            if (remembering or self._usual_state_folder.exists()) and self.state:
                return
        self.__dict__["state_folder"] = self._scratch_folder()

    @cached_property
    def state_folder(self) -> Path:
        folder = self._usual_state_folder
        try:
            # A folder that already holds other things is somebody else's to arrange.
            if not any(private_folder(folder).iterdir()) and folder.stat().st_uid == os.getuid():
                folder.chmod(0o700)
                (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise StateUnwritableError(
                f"cannot use the state folder {folder}: {error.strerror}", hint="Point KUBEPLAN_STATE_DIR at another."
            ) from None
        return folder

    @cached_property
    def state(self) -> StateFile:
        return self._cleanup.enter_context(closing(StateFile(self.state_folder / "state.db", self.run.warn)))

    @cached_property
    def keys(self) -> Keyring:
        secrets = self.config.settings.secrets
        supplied = secrets.key_ref or ("env:KUBEPLAN_KEY" if os.environ.get("KUBEPLAN_KEY") else None)

        def key(reference: str) -> Key:
            return Key(self.references.resolve(reference), f"`{reference}`")

        return Keyring(
            lambda: key(supplied) if supplied else None,
            lambda: list(map(key, secrets.old_key_refs)),
            self._usual_state_folder / "key",
        )

    def cluster(self, deployment: Deployment) -> HttpCluster:
        context = self._context or deployment.config.context
        with self._turn:
            if context not in self._clusters:
                self._clusters[context] = HttpCluster(Transport(choose_context(self._kubeconfig, context)))
            return self._clusters[context]

    def world(self, deployment: Deployment) -> World:
        app = deployment.app
        return World(
            app,
            self.cluster(deployment),
            SqliteStore(self.state, app),
            self.keys,
            LocalProcesses(),
            self.run,
            _operator(),
        )

    def keyless_world(self, deployment: Deployment) -> World:
        """With a throwaway key and state file, so that nothing unverified reaches the real ones."""
        folder = self._scratch_folder()
        state = self._cleanup.enter_context(closing(StateFile(folder / "state.db", self.run.warn)))
        return changed(
            self.world(deployment),
            store=SqliteStore(state, deployment.app),
            keys=Keyring(lambda: None, list, folder / "key"),
        )

    def default_plan_file(self, app: str, environment: str | None) -> Path:
        file = private_folder(self.state_folder / "plans") / f"{app_id(app, environment)}.json"
        return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file

    def close(self) -> None:
        self._cleanup.close()


def _operator() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container may run as a uid with no name
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"
