"""The files of a commit or a folder. No path and no symlink leads out of them."""

import hashlib
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal

from planner.model import limits
from planner.model.errors import KubeplanError, RefusedError

Kind = Literal["file", "folder", "link", "submodule"]
_MOST_LINKS = 40


class Tree(ABC):
    """A read-only tree of files.

    Paths use `/` and start at the root, which is the empty path.
    """

    identity: str | None = None  # names the content, if that cannot change
    commit: str | None = None
    answers: dict[str, dict[str, str]] | None = None  # if it cannot change: what it told the checks of cached renders

    def origin_of(self, path: str) -> str:
        """Where people edit a file: in a tree of copies, the path that it was copied from."""
        return path

    @abstractmethod
    def entries(self, folder: str) -> dict[str, Kind]: ...

    @abstractmethod
    def content(self, path: str) -> bytes:
        """A file's bytes or a link's target. The path has no link in its folders."""

    def id_of(self, path: str) -> str:
        """Names a file's content without reading it, where the tree can."""
        return ""

    def locate(self, path: str) -> tuple[str, Kind] | None:
        """Where a path leads once links are followed."""
        pending, at, links = path.split("/")[::-1], "", 0
        kind: Kind | None = "folder"
        if path.startswith("/"):
            raise RefusedError(f"the path {path} leaves the repository")
        while pending:
            name = pending.pop()
            if kind != "folder":
                return None
            if name == ".." and not at:
                raise RefusedError(f"the {'symlink' if links else 'path'} {path} leaves the repository")
            if name in ("", ".", ".."):
                at = posixpath.dirname(at) if name == ".." else at
                continue
            kind = self.entries(at).get(name)
            below = posixpath.join(at, name)
            if kind == "submodule":
                raise RefusedError(f"{below} is a Git submodule, whose files are not part of the commit")
            if kind == "link":
                target = self.content(below).decode(errors="replace")
                links += 1
                if target.startswith("/") or links > _MOST_LINKS:
                    raise RefusedError(
                        f"the symlink {below}"
                        f" {'leaves the repository' if target.startswith('/') else 'leads in a circle'}"
                    )
                pending += target.split("/")[::-1]
                kind, below = "folder", at
            at = below
        return (at, kind) if kind else None

    def kind(self, path: str) -> Kind | None:
        found = self.locate(path)
        return found[1] if found else None

    def read(self, path: str) -> bytes:
        found = self.locate(path)
        if found is None or found[1] != "file":
            raise RefusedError(f"there is no file {path} at this revision")
        data = self.content(found[0])
        if len(data) > limits.FILE_BYTES:
            raise too_large(path)
        return data

    def files(self, path: str) -> list[str]:
        """The file at this path, or every file below it."""
        found = []
        for count, file in enumerate(self._walk(path, ())):
            if count > limits.SOURCE_FILES:
                raise KubeplanError(
                    f"{path or 'the repository'} holds more than {limits.SOURCE_FILES:,} files, which is the limit"
                )
            if file is not None:
                found.append(file)
        return found

    def _walk(self, path: str, above: tuple[str, ...]) -> Iterator[str | None]:
        """Yields each file below a path, and None for each folder.

        That way links which multiply folders count against the limit.
        """
        found = self.locate(path)
        if found is None:
            raise KubeplanError(f"the symlink {path} leads to nothing")
        if found[1] == "file":
            yield path
        elif found[0] in above or len(above) > limits.NESTING:
            raise RefusedError(f"{path} leads in a circle, or more than {limits.NESTING} folders deep")
        else:
            yield None
            for name in sorted(self.entries(found[0])):
                yield from self._walk(posixpath.join(path, name), (*above, found[0]))


def too_large(path: str) -> KubeplanError:
    return KubeplanError(f"{path} is over the limit of {limits.in_mib(limits.FILE_BYTES)} for one file")


def within(folder: str, relative: str) -> str:
    """Joins a relative path to a folder, and refuses one that leaves the repository."""
    path = posixpath.normpath(posixpath.join(folder, relative))
    if path.startswith("/") or path.split("/")[0] == "..":
        raise RefusedError(f"the path {relative} leaves the repository")
    return "" if path == "." else path


class Reader:
    """Reads from a tree up to the limit for one source."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._bytes = 0
        self.files: dict[str, tuple[str, str]] = {}

    def read(self, path: str) -> bytes:
        data = self.tree.read(path)
        self._bytes += len(data)
        if self._bytes > limits.SOURCE_BYTES:
            raise KubeplanError(f"the app's files are over the limit of {limits.in_mib(limits.SOURCE_BYTES)}")
        self.files[path] = self.tree.id_of(path), hashlib.sha256(data).hexdigest()
        return data
