"""Archives that descriptors name. Each is verified, and then kept by its hash, sealed, for promotions and rebuilds."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from kubeplan.workspace.wiring import Workspace
from planner.model import limits
from planner.model.errors import KubeplanError, RefusedError
from providers.system.files import private_folder, read_limited, write_whole

if TYPE_CHECKING:
    from providers.source_files.archive import ArchiveTree


class Archive(Struct, frozen=True):
    """An archive's hash, and its file if one was supplied."""

    sha256: str
    file: Path | None = None


def open_archive(workspace: Workspace, archive: Archive) -> "ArchiveTree":
    """Verifies and keeps a supplied archive, or opens the kept one with that hash."""
    from providers.source_files.archive import ArchiveTree

    kept = private_folder(workspace.state_folder / "artifacts") / archive.sha256
    context = archive.sha256.encode()
    if archive.file:
        data = read_limited(archive.file, limits.ARCHIVE_BYTES)
        if hashlib.sha256(data).hexdigest() != archive.sha256:
            raise RefusedError(f"{archive.file} does not have the sha256 {archive.sha256}")
        tree = ArchiveTree(data)
        write_whole(kept, workspace.keys.current.encrypt(data, context), 0o600)
        return tree
    for key in workspace.keys.every() if kept.exists() else ():
        if (opened := key.decrypt(kept.read_bytes(), context)) is not None:
            return ArchiveTree(opened)
    raise KubeplanError(
        f"this state folder does not hold the archive {archive.sha256}", hint="Supply it with --artifact FILE."
    )
