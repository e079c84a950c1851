"""Stops a chart from taking an API that is down for one that the cluster does not have."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from planner.model.errors import KubeplanError, UnavailableError
from planner.model.objects import Doc, Rendering, canonical_json, group_of
from providers.helm.program_runner import Helm
from providers.helm.settings import Capabilities
from providers.helm.varying_fields import output_digest

_POSSIBLE_KIND = re.compile(rb"""(?:/|"|kind: *)([A-Z][A-Za-z0-9]*)(?=["'`\n])""")


def render_unless_unanswered(
    render: Callable[[Capabilities], Rendering], capabilities: Capabilities, *, helm: Helm, values: Doc
) -> Rendering:
    """Renders the chart, unless the result depends on an API that does not answer.

    Raises UnavailableError if the chart would come out otherwise with those APIs served.
    """
    if not capabilities.unanswered:
        return render(capabilities)
    text = helm.templates + canonical_json(values)
    if b"APIVersions" not in text:
        return render(capabilities)
    named = [version for version in capabilities.unanswered if group_of(version).encode() in text]
    if named and helm.reads_cluster:  # helm may then ask the cluster itself, and ignore what it is told
        raise _unavailable(named)
    # The kinds of such an API are unknown too, so it is given every word that the chart could ask for.
    kinds = sorted({kind.decode() for kind in _POSSIBLE_KIND.findall(text)})
    possible = [name for version in capabilities.unanswered for name in (version, *(f"{version}/{k}" for k in kinds))]
    served = _outcome(render, replace(capabilities, api_versions=(*capabilities.api_versions, *possible)))
    absent = _outcome(render, capabilities)
    if isinstance(served, KubeplanError) and isinstance(absent, KubeplanError):
        raise absent
    if (
        isinstance(served, KubeplanError)
        or isinstance(absent, KubeplanError)
        or output_digest(served.manifests) != output_digest(absent.manifests)
    ):
        raise _unavailable(named or list(capabilities.unanswered))
    return absent


def _outcome(render: Callable[[Capabilities], Rendering], capabilities: Capabilities) -> Rendering | KubeplanError:
    try:
        return render(capabilities)
    except KubeplanError as error:
        return error


def _unavailable(versions: list[str]) -> UnavailableError:
    return UnavailableError(
        f"the API {' or '.join(versions)} does not answer, and what the chart declares depends on whether it is served",
        hint="See why with `kubectl get apiservices`.",
    )
