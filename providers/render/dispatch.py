"""Renders an app's path with the renderer that the path calls for, through a cache, and then edits the result."""

import posixpath
import tempfile
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from planner.model.errors import KubeplanError, RefusedError, did_you_mean
from planner.model.objects import Rendering
from providers.render.completion import completed
from providers.render.directory import is_chosen
from providers.render.kustomize_paths import kustomization_in
from providers.render.plain import render_plain
from providers.render.recipe import RENDER_VERSION, Recipe
from providers.source_files.tree import Reader, Tree, within
from providers.source_files.watched import WatchedTree

__all__ = ["Recipe", "render_source", "renderer_for"]

Renderer = Literal["helm", "kustomize", "plain"]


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


def render_source(tree: Tree, recipe: Recipe) -> Rendering:
    path, options = within("", recipe.path), recipe.options
    renderer = _chosen_renderer(tree, path, recipe)
    if renderer == "helm":
        rendering = _chart(tree, path, recipe)
    elif renderer == "kustomize":
        from providers.render.kustomize import render_kustomization

        rendering = render_kustomization(tree, path, recipe, _chart)
    else:
        rendering = _plain(tree, path, recipe)
    for step in options.post_render:
        from providers.render.post_render import post_rendered

        rendering = post_rendered(rendering, step, tree, recipe, is_chart=renderer == "helm")
    return completed(rendering, recipe, is_chart=renderer == "helm")


def _chosen_renderer(tree: Tree, path: str, recipe: Recipe) -> Renderer:
    """The renderer that the path calls for, unless the settings call for another."""
    renderer, kustomize = renderer_for(tree, path), recipe.options.kustomize
    kustomization = kustomization_in(tree, path)
    if recipe.helm.chart:
        renderer = "helm"
    elif kustomize.generate or (kustomize.edits and kustomization):
        renderer = "kustomize"
    elif renderer != "plain":
        telling = "Chart.yaml" if renderer == "helm" else posixpath.basename(kustomization or "")
        renderer = renderer if is_chosen(telling, recipe.options.directory) else "plain"
    if renderer != "helm" and (recipe.helm.values or recipe.helm.values_files or recipe.helm.set_flags):
        raise KubeplanError(f"the app has Helm values, but {path or 'its path'} holds no Chart.yaml")
    if renderer != "kustomize" and kustomize.edits:
        raise KubeplanError(
            f"the app edits a kustomization, but {path or 'its path'} holds none",
            hint="Use `post_render` instead." if renderer == "helm" else "Set `kustomize.generate: true` to make one.",
        )
    return renderer


def _plain(tree: Tree, path: str, recipe: Recipe) -> Rendering:
    """Renders plain manifests, through the cache.

    The last render serves any commit, for the files that are the same in it.
    """
    cache = recipe.cache if tree.identity else None
    inputs = [RENDER_VERSION, path, recipe.content.resolves, recipe.options.directory]
    earlier = cache.get(inputs) if cache and not recipe.fresh else None
    if earlier and earlier.tree == tree.identity:
        return earlier
    reader = Reader(tree)
    rendering = render_plain(reader, path, recipe.options.directory, recipe.content, earlier)
    rendering = replace(rendering, files=reader.files, tree=tree.identity)
    if recipe.content.resolves and any(manifest.sensitive for manifest in rendering.manifests):
        # Only SOPS makes a field sensitive this early, whether in this render or in the one reused.
        rendering = replace(rendering, programs={"sops": recipe.content.programs.version("sops")})
    if cache and not rendering.problems:
        cache.put(inputs, rendering)
    return rendering


def _chart(tree: Tree, path: str, recipe: Recipe) -> Rendering:
    content, context = recipe.content, recipe.context
    cache = recipe.cache if tree.identity and not context.access else None
    inputs: list[object] = [RENDER_VERSION, "chart", path, content.resolves]
    inputs += [recipe.helm, recipe.environment, context.capabilities(), context.skip_schema_validation]
    inputs.append(context.extras)
    inputs.append(content.allow)  # it decides which of the chart's references are text
    if cache and not recipe.fresh and (cached := cache.get(inputs, tree)):
        return cached

    from providers.helm.chart import render_chart

    versions = {"helm": content.programs.version("helm", recipe.versions)}
    watched = WatchedTree(tree)
    reader, already_decrypted = Reader(watched), len(content.decrypted)
    with tempfile.TemporaryDirectory(prefix="kubeplan-") as folder:
        workspace = Path(folder).resolve()
        context = replace(context, takes_shortcuts=not recipe.fresh)
        rendering = render_chart(reader, path, recipe.helm, recipe.environment, context, content, workspace)
    if len(content.decrypted) > already_decrypted:
        versions["sops"] = content.programs.version("sops")
    rendering = replace(rendering, files=reader.files, programs=versions)
    # A secret from outside the commit is read anew for every plan.
    if cache and not content.values:
        cache.put(inputs, rendering, watched.reads)
    return rendering
