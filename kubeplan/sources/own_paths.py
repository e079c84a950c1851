"""The files and folders whose history is an app's."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from kubeplan.config.instance import AppInstance
from kubeplan.sources.source_files import OpenSource
from planner.model.errors import RefusedError
from planner.model.objects import Rendering
from planner.model.record import Source
from providers.source_files.tree import Tree

_POSITION = re.compile(r"^\d+:")  # with several sources, each file has that of its source in front


def own_paths(
    instance: AppInstance, sources: list[OpenSource], rendering: Rendering, environment_file: Source | None
) -> Iterator[str]:
    """Its folders, all that its render read, its environment file and the file in Git that declares it.

    A path from another repository does no harm. The empty path is the whole repository.
    """
    read = [_POSITION.sub("", path) for path in rendering.files]
    for source in sources:
        helm = source.config.helm
        names = [*helm.values_files, *(item.partition("=")[2] for item in helm.set_file)]
        yield from (_normal(name.partition("/")[2]) for name in names if name.startswith(("$", "/")))
        if source.config.copies:  # its files have other names in the render
            yield ""
        elif source.at and not source.config.files_only:
            beside = (posixpath.join(source.path, name) for name in names)
            paths = list(map(_normal, (source.path, *beside, *read)))
            yield from paths
            yield from (_followed(source.tree, path) for path in paths)
    if environment_file:
        yield environment_file.source.rpartition("//")[2]
    if instance.is_from_git:
        yield re.sub(r":\d+$", "", instance.origin)


def _followed(tree: Tree, path: str) -> str:
    """Where its symlinks lead."""
    try:
        found = tree.locate(path)
    except RefusedError:
        return path
    return found[0] if found else path


@lru_cache(maxsize=4096)  # the apps of a fleet read the same files
def _normal(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}")[1:]
