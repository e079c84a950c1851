"""The files of a commit, and those of a working copy."""

import os
import posixpath
import stat
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from dulwich.ignore import IgnoreFilterManager
from dulwich.objects import S_ISGITLINK, ShaFile
from dulwich.objects import Tree as GitTree
from dulwich.repo import Repo

from planner.model.errors import RefusedError
from planner.model.limits import MIB
from providers.source_files.tree import Kind, Tree
from providers.system.files import read_limited

_MOST_BYTES_KEPT, _MOST_FILES_KEPT = 2 * MIB, 256


def _kind(mode: int) -> Kind:
    if S_ISGITLINK(mode):
        return "submodule"
    if stat.S_ISDIR(mode):
        return "folder"
    return "link" if stat.S_ISLNK(mode) else "file"


class Objects(Protocol):
    def read(self, object_id: str) -> ShaFile: ...


class _Explored(NamedTuple):
    """What has been read of one commit's tree."""

    ids: dict[str, str]
    folders: dict[str, dict[str, Kind]]
    places: dict[str, tuple[str, Kind] | None]
    small_files: dict[str, bytes]
    answers: dict[str, dict[str, str]]


@lru_cache(maxsize=8)  # the apps of a fleet go through the same folders
def _explored(root: str) -> _Explored:
    return _Explored({"": root}, {}, {}, {}, {})


class CommitTree(Tree):
    def __init__(self, objects: Objects, root: str, commit: str) -> None:
        self.identity, self.commit = root, commit
        self._objects = objects
        self._ids, self._folders, self._places, self._small_files, self.answers = _explored(root)

    def locate(self, path: str) -> tuple[str, Kind] | None:
        if path not in self._places:
            self._places[path] = super().locate(path)
        return self._places[path]

    def entries(self, folder: str) -> dict[str, Kind]:
        if folder not in self._folders:
            tree = self._objects.read(self._ids[folder])
            assert isinstance(tree, GitTree)
            kinds = {}
            for raw_name, mode, object_id in tree.iteritems():
                name = raw_name.decode(errors="replace")
                if name in ("", ".", "..") or "/" in name:  # Git never writes these
                    raise RefusedError(f"the commit holds a file named `{name}`")
                kinds[name] = _kind(mode)
                self._ids[posixpath.join(folder, name)] = object_id.decode()
            self._folders[folder] = kinds
        return self._folders[folder]

    def id_of(self, path: str) -> str:
        found = self.locate(path)
        return self._ids[found[0]] if found else ""

    def content(self, path: str) -> bytes:
        if path in self._small_files:
            return self._small_files[path]
        data = self._objects.read(self._ids[path]).as_raw_string()
        kept = list(self._small_files.values())
        if len(kept) < _MOST_FILES_KEPT and len(data) + sum(map(len, kept)) <= _MOST_BYTES_KEPT:
            self._small_files[path] = data
        return data


class WorkTree(Tree):
    """What `git add --all` would commit."""

    def __init__(self, repository: Repo) -> None:
        self._root = Path(repository.path)
        self._ignored = IgnoreFilterManager.from_repo(repository)
        tracked = [path.decode(errors="replace") for path in repository.open_index()]
        self._tracked = {
            path[:end] for path in tracked for end in range(len(path) + 1) if path[end : end + 1] in ("/", "")
        }
        self._folders: dict[str, dict[str, Kind]] = {}

    def entries(self, folder: str) -> dict[str, Kind]:
        if folder not in self._folders:
            found = (
                (file.name, self._kind_of(file)) for file in (self._root / folder).iterdir() if file.name != ".git"
            )
            self._folders[folder] = {
                name: kind for name, kind in found if kind and self._is_included(posixpath.join(folder, name), kind)
            }
        return self._folders[folder]

    @staticmethod
    def _kind_of(file: Path) -> Kind | None:
        if file.is_symlink():
            return "link"
        if file.is_dir():
            return "submodule" if (file / ".git").exists() else "folder"
        return "file" if file.is_file() else None

    def _is_included(self, path: str, kind: Kind) -> bool:
        return path in self._tracked or not self._ignored.is_ignored(f"{path}/" if kind == "folder" else path)

    def content(self, path: str) -> bytes:
        file = self._root / path
        return os.fsencode(file.readlink()) if file.is_symlink() else read_limited(file)
