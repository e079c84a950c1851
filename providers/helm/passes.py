"""Renders a chart as often as it takes to learn which fields are generated, and from what."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from planner.model.catalog import api_versions_of, defined_by
from planner.model.errors import KubeplanError
from planner.model.objects import CRD, Doc, Manifest, Rendering, content_hash
from providers.helm.program_runner import Helm
from providers.helm.rewritten_charts import ChartCopies
from providers.helm.settings import Capabilities
from providers.helm.steadiness import template_name
from providers.helm.substitutes import CORRECTED, RANDOM, UNORDERED, Mode
from providers.helm.template_calls import API_VERSIONS
from providers.helm.varying_fields import mark_looked_up, mark_traced, mark_unordered, mark_untraced


class ChartRenderer(Struct, frozen=True):
    helm: Helm
    copies: ChartCopies
    input_digest: str
    takes_shortcuts: bool

    def unmarked(self, values: Doc, capabilities: Capabilities) -> tuple[Rendering, Capabilities]:
        """One render, and the capabilities that it was made with."""
        rendering = self._real(values, capabilities)
        wider = _with_own_kinds(capabilities, rendering)
        return (rendering, capabilities) if wider is capabilities else self.unmarked(values, wider)

    def marked(self, values: Doc, capabilities: Capabilities, *, again: Doc) -> Rendering:
        """Renders the chart, and marks its generated and unordered fields.

        `again` differs from `values` only in a preview, where a field made from a secret counts as generated.
        """
        recipe = content_hash([self.input_digest, values]) if again == values else None
        rendering = self._steady(values, capabilities) if self.takes_shortcuts and again == values else None
        if not rendering and not self.copies.functions.isdisjoint(RANDOM):
            with suppress(KubeplanError):  # a chart need not accept the substitutes; its own faults show below
                rendering = self._traced(values, capabilities, again=again, recipe=recipe)
        rendering = rendering or self._untraced(values, capabilities, again=again, recipe=recipe)
        if (wider := _with_own_kinds(capabilities, rendering)) is not capabilities:
            return self.marked(values, wider, again=again)
        if not self.copies.functions.isdisjoint(UNORDERED):
            with suppress(KubeplanError):
                backwards = self.helm.template(values, capabilities, self.copies.path(Mode.REVERSED))
                return replace(rendering, manifests=mark_unordered(rendering.manifests, backwards.manifests))
        return rendering

    def with_lookups_marked(self, rendering: Rendering, values: Doc, capabilities: Capabilities) -> Rendering:
        """Marks as sensitive each field that depends on what `lookup` read from a Secret."""
        if not self.helm.reads_cluster or "lookup" not in self.copies.functions:
            return rendering
        capabilities = _with_own_kinds(capabilities, rendering)
        blind: list[Manifest] = []  # if the chart accepts neither, any field may hold a secret
        for mode in (Mode.BLIND, Mode.NO_SECRETS):
            with suppress(KubeplanError):
                blind = self.helm.template(values, capabilities, self.copies.path(mode)).manifests
                break
        return replace(rendering, manifests=mark_looked_up(rendering.manifests, blind))

    def _real(self, values: Doc, capabilities: Capabilities) -> Rendering:
        if self.copies.functions.isdisjoint(CORRECTED):
            return self.helm.template(values, capabilities)
        try:
            return self.helm.template(values, capabilities, self.copies.path(Mode.SORTED))
        except KubeplanError:
            as_written = self.helm.template(values, capabilities)  # an error should quote the chart as it is written
            if API_VERSIONS in self.copies.functions:  # it passed only by seeing APIs that the cluster lacks
                raise
            return as_written

    def _steady(self, values: Doc, capabilities: Capabilities) -> Rendering | None:
        """The one render that is enough, if no template that may vary makes an object. A chart's tests make none."""
        varying = self.copies.varying_templates
        # Any other template most likely makes an object, and this render would be wasted.
        if varying is None or not all(name.startswith("test") or name == "NOTES.txt" for name in varying):
            return None
        rendering = self._real(values, capabilities)
        return None if any(template_name(each.file) in varying for each in rendering.manifests) else rendering

    def _traced(self, values: Doc, capabilities: Capabilities, *, again: Doc, recipe: str | None) -> Rendering:
        fixed_copy = self.copies.path(Mode.FIXED)
        with ThreadPoolExecutor(1) as pool:
            pending = pool.submit(self.helm.template, values, capabilities, fixed_copy)
            real, fixed = self._real(values, capabilities), pending.result()
            # Only a random number can equal its substitute by chance.
            if real.manifests == fixed.manifests and again == values and "randInt" not in self.copies.functions:
                return real
            pending = pool.submit(self.helm.template, again, capabilities, fixed_copy)
            traced = self.helm.template(values, capabilities, self.copies.path(Mode.TRACED))
        manifests = mark_traced(
            real.manifests,
            fixed=fixed.manifests,
            again=pending.result().manifests,
            traced=traced.manifests,
            recipe=recipe,
        )
        return replace(real, manifests=manifests)

    def _untraced(self, values: Doc, capabilities: Capabilities, *, again: Doc, recipe: str | None) -> Rendering:
        if self.helm.calls("now") or self.helm.calls("ago"):  # two renders within one second would agree on the time
            first = self._real(values, capabilities)
            time.sleep(1.01 - time.time() % 1)
            second = self._real(again, capabilities)
        else:
            self.copies.path(Mode.SORTED)  # once, before two threads want it
            with ThreadPoolExecutor(2) as pool:
                first, second = pool.map(self._real, (values, again), [capabilities] * 2)
        return replace(first, manifests=mark_untraced(first.manifests, second.manifests, recipe))


def _with_own_kinds(capabilities: Capabilities, rendering: Rendering) -> Capabilities:
    """Adds the kinds that the chart defines to the capabilities.

    The chart's own definitions will be served once it is applied, and it must render the same then.
    """
    crds = (manifest.body for manifest in rendering.manifests if manifest.body.get("kind") == CRD[1])
    own = api_versions_of((resource.api_version, resource.kind) for crd in crds for resource in defined_by(crd))
    if own.issubset(capabilities.api_versions):
        return capabilities
    return replace(capabilities, api_versions=tuple(sorted(own.union(capabilities.api_versions))))
