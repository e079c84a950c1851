"""Finds or fetches helm, kustomize, sops and git, and runs them.

By default they get a bare environment, so that a commit cannot read the runner's.
"""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planner.model import limits
from planner.model.errors import KubeplanError
from providers.system.files import private_folder, write_whole


class _Known(NamedTuple):
    package: str  # on conda-forge
    version_arguments: tuple[str, ...]
    how_to_install: str


_KNOWN = {
    "helm": _Known(
        "kubernetes-helm==4.2.0",
        ("version", "--short"),
        "Install Helm 3 or 4 (https://helm.sh/docs/intro/install/) and put it on your PATH.",
    ),
    "kustomize": _Known(
        "kustomize==5.8.1",
        ("version",),
        "Install kustomize (https://kubectl.docs.kubernetes.io/installation/kustomize/) and put it on your PATH.",
    ),
    "git": _Known("git==2.56.0", ("--version",), "Install Git 2.38 or later and put it on your PATH."),
    "sops": _Known(
        "go-sops==3.13.1",
        ("--version",),
        "Install sops (https://getsops.io) and put it on your PATH.",
    ),
}
_SHIM_HINT = (
    "It gets an empty home folder and none of your variables. If it is a version manager's shim, put the folder of"
    " the real program first on the PATH."
)
_SMALLEST_PROGRAM = 10 * 2**20  # helm, kustomize and sops are larger; a shim, even a compiled one, is smaller
_VERSION = re.compile(r"\d+\.\d+\.\d+(?:-[\w.]+)?")
_SAID: dict[str, str] = {}  # by stamp, so that a process asks each program for its version once
_ASKING = {name: threading.Lock() for name in _KNOWN}
# A proxy that cannot be dialled, so that a renderer fetches nothing by itself.
OFFLINE = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:0")


class ProgramFailedError(KubeplanError):
    pass


class ProgramTimeoutError(KubeplanError):
    pass


class Programs:
    """The programs of one render or one fleet. One on the PATH wins; any other is fetched, if that is allowed."""

    def __init__(self, *, fetch: bool, announce: Callable[[str], None]) -> None:
        self._fetch, self._announce = fetch, announce
        self._paths: dict[str, Path] = {}
        self._said: dict[str, str] = {}
        self._stamps: dict[str, str] = {}

    def run(
        self,
        name: str,
        arguments: Sequence[str],
        folder: Path,
        *,
        environment: Mapping[str, str] = OFFLINE,
        stdin: bytes = b"",
        seconds: float | None = None,
        accept: Collection[int] = (0,),
    ) -> bytes:
        seconds = limits.RENDER_SECONDS if seconds is None else seconds
        return _run(name, [str(self._path(name)), *arguments], folder, environment, stdin, seconds, accept)

    def version(self, name: str, memory: Path | None = None) -> str:
        """Asking takes helm as long as a render does, so the answer may be kept in a `memory` folder."""
        stamp = self.stamp(name)
        with _ASKING[name]:
            if stamp not in _SAID:
                _SAID[stamp] = self._remembered(name, memory) if memory else self._says_of_itself(name)
        said = _SAID[stamp]
        number = _VERSION.search(said)
        return number[0] if number else said.partition("\n")[0]

    def _remembered(self, name: str, memory: Path) -> str:
        file = memory / f"{name}-{hashlib.sha256(os.fsencode(self.stamp(name))).hexdigest()[:32]}"
        with suppress(OSError):
            if _VERSION.search(said := file.read_text(encoding="utf-8", errors="replace")):
                return said
        said = self._says_of_itself(name)
        with suppress(OSError):
            write_whole(private_folder(memory) / file.name, said.encode(), 0o600)
        return said

    def stamp(self, name: str) -> str:
        """A text that changes whenever the program's version does. For the program's own file it costs no process."""
        if name not in self._stamps:
            self._stamps[name] = self._stamp(name)
        return self._stamps[name]

    def stamps(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.stamp(name) for name in names}

    def _stamp(self, name: str) -> str:
        file = self._path(name).resolve()
        status = file.stat()
        # A shim, or a link to a version manager, stays the same while what it starts changes.
        if not file.name.startswith(name) or status.st_size < _SMALLEST_PROGRAM:
            return self._says_of_itself(name)
        return f"{file} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _says_of_itself(self, name: str) -> str:
        if name not in self._said:
            environment = OFFLINE | {"SOPS_DISABLE_VERSION_CHECK": "true"}
            with tempfile.TemporaryDirectory(prefix="kubeplan-") as folder:
                try:
                    output = self.run(name, _KNOWN[name].version_arguments, Path(folder), environment=environment)
                except ProgramFailedError as error:
                    raise KubeplanError(
                        f"{self._path(name)} does not run", details=error.details, hint=_SHIM_HINT
                    ) from None
            self._said[name] = output.decode(errors="replace").strip()
        return self._said[name]

    def _path(self, name: str) -> Path:
        if name not in self._paths:
            on_path = shutil.which(name)
            self._paths[name] = Path(on_path).absolute() if on_path else self._fetched(name)
        return self._paths[name]

    def _fetched(self, name: str) -> Path:
        known, missing = _KNOWN[name], f"this app needs `{name}`, which is not on the PATH"
        if not self._fetch:
            raise KubeplanError(f"{missing}, and `programs.fetch` is false", hint=known.how_to_install)
        from providers.system.conda import fetched

        try:
            return fetched([known.package], lambda line: self._announce(f"`{name}` is not on the PATH. {line}")) / name
        except KubeplanError as error:
            raise type(error)(
                f"{missing} and could not be fetched",
                details=[error.message, *error.details],
                hint=known.how_to_install,
            ) from None


def _run(
    name: str,
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    stdin: bytes,
    seconds: float,
    accept: Collection[int],
) -> bytes:
    bare = {"PATH": os.environ.get("PATH", ""), "HOME": str(folder / ".home"), "TZ": "UTC", **environment}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=bare,
            input=stdin,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise ProgramTimeoutError(f"{name} ran for more than {seconds:.0f} seconds, which is the limit") from None
    except OSError as error:
        raise KubeplanError(f"cannot run {name}: {error.strerror}", hint=_KNOWN[name].how_to_install) from None
    if done.returncode not in accept:
        lines = (
            done.stderr.decode(errors="replace").replace(f"{folder}/source/", "").replace(f"{folder}/", "").splitlines()
        )
        details = [
            line.removeprefix("Error: ") for line in lines if line.strip() and not line.startswith("Use --debug")
        ]
        raise ProgramFailedError(f"{name} could not render the app", details=details)
    if len(done.stdout) > limits.SOURCE_BYTES:
        raise KubeplanError(f"{name} made more than the limit of {limits.in_mib(limits.SOURCE_BYTES)}")
    return done.stdout
