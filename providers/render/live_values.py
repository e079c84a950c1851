"""Seals what a chart makes from the values of the cluster's ConfigMaps. Unlike a secret, one may decide a name."""

from collections.abc import Sequence

from msgspec.structs import replace

from planner.model.errors import CancelledError, KubeplanError
from planner.model.objects import Manifest, Rendering
from providers.helm.settings import ChartExtras
from providers.helm.varying_fields import mark_looked_up
from providers.render.dispatch import render_source
from providers.render.recipe import Recipe
from providers.source_files.tree import Tree


def with_live_values_marked(
    rendering: Rendering, tree: Tree, recipe: Recipe, blind: Sequence[ChartExtras]
) -> Rendering:
    """Marks each field that is different with the first of `blind` that the chart accepts, or else every field."""
    if not blind:
        return rendering
    return replace(rendering, manifests=mark_looked_up(rendering.manifests, _first_render(tree, recipe, blind)))


def _first_render(tree: Tree, recipe: Recipe, blind: Sequence[ChartExtras]) -> list[Manifest]:
    for extras in blind:
        try:
            return render_source(tree, replace(recipe, context=replace(recipe.context, extras=extras))).manifests
        except CancelledError:
            raise
        except KubeplanError:
            continue
    return []
