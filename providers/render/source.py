"""Renders an app's path with the renderer that the path calls for, through a cache."""

import posixpath
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from planner.model.errors import KubeplanError, RefusedError, did_you_mean
from planner.model.objects import PinnedChart, Rendering, content_hash
from providers.files import private_folder, write_whole
from providers.render.helm import Capabilities, Chart, ClusterAccess, HelmSettings
from providers.render.kustomize import kustomization_in, render_kustomization
from providers.render.plain import render_plain
from providers.render.programs import run_program
from providers.render.tree import Reader, Tree, within
from providers.secrets.keys import Key

Renderer = Literal["helm", "kustomize", "plain"]

# Raise it whenever this package would make something else of the same files.
_RENDER_VERSION = 1
_CACHED_RENDERS = 8


@dataclass(frozen=True)
class Recipe:
    path: str
    helm: HelmSettings
    capabilities: Callable[[], Capabilities]
    archive: Callable[[PinnedChart], bytes]
    access: ClusterAccess | None = None  # only for a chart that may look things up


@dataclass(frozen=True)
class RenderCache:
    """A render holds secrets, so each file is encrypted whole. Nor can anyone without the key plant one."""

    folder: Path
    key: Key

    def get(self, name: str) -> Rendering | None:
        with suppress(OSError):
            if (data := self.key.decrypt((self.folder / name).read_bytes(), name.encode())) is not None:
                return msgspec.msgpack.decode(zlib.decompress(data), type=Rendering)
        return None

    def put(self, name: str, rendering: Rendering) -> None:
        with suppress(OSError):
            data = zlib.compress(msgspec.msgpack.encode(rendering), 1)
            write_whole(private_folder(self.folder) / name, self.key.encrypt(data, name.encode()), 0o600)
            for old in sorted(self.folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_CACHED_RENDERS]:
                old.unlink()


def renderer_for(tree: Tree, path: str) -> Renderer:
    kind = tree.kind(path)
    if kind is None:
        parent = tree.locate(posixpath.dirname(path))
        nearest = did_you_mean(
            posixpath.basename(path), tree.entries(parent[0]) if parent and parent[1] == "folder" else ()
        )
        raise RefusedError(
            f"there is no {path} at this revision.{nearest}",
            hint="Commit it, or preview uncommitted files with --worktree. To empty the app, plan with --destroy.",
        )
    if kind == "folder" and tree.kind(posixpath.join(path, "Chart.yaml")):
        return "helm"
    return "kustomize" if kind == "folder" and kustomization_in(tree, path) else "plain"


def render_source(tree: Tree, recipe: Recipe, cache: RenderCache | None, *, fresh: bool = False) -> Rendering:
    path = within("", recipe.path)
    renderer = renderer_for(tree, path)
    renderer = "helm" if recipe.helm.chart else renderer
    if renderer != "helm" and (recipe.helm.values or recipe.helm.values_files):
        raise KubeplanError(f"the app has Helm values, but {path or 'its path'} holds no Chart.yaml")
    capabilities = recipe.capabilities() if renderer == "helm" else None
    with tempfile.TemporaryDirectory(prefix="kubeplan-") as folder:
        workspace = Path(folder).resolve()
        name = None
        if cache and tree.identity and not (renderer == "helm" and recipe.access):
            version = (
                "" if renderer == "plain" else run_program(renderer, ["version"], workspace).decode(errors="replace")
            )
            inputs = content_hash([_RENDER_VERSION, tree.identity, path, recipe.helm, capabilities, version])
            name = cache.key.mac("cache", inputs.encode()).hex()
            if not fresh and (cached := cache.get(name)):
                return cached
        reader = Reader(tree)
        if capabilities:
            rendering = Chart(reader, path, recipe.helm, workspace, recipe.access, recipe.archive).render(capabilities)
        else:
            rendering = (
                render_plain(reader, path) if renderer == "plain" else render_kustomization(reader, path, workspace)
            )
    if cache and name:
        cache.put(name, rendering)
    return rendering
