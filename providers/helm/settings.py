"""What a chart is rendered with. It is apart from the renderer, which a plan that renders no chart never loads."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from planner.model.objects import Doc, PinnedChart

# Writes what helm needs to reach the cluster into a folder, and returns the environment that points at it.
ClusterAccess = Callable[[Path], Mapping[str, str]]


class Capabilities(Struct, frozen=True):
    """What a chart may know of the cluster without reading it."""

    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()
    is_upgrade: bool = False
    unanswered: tuple[str, ...] = ()  # API versions whose backend is down: neither served nor absent


class HelmSettings(Struct, frozen=True):
    release: str
    namespace: str
    values_files: tuple[str, ...] = ()
    values: Doc = field(default_factory=dict)
    chart: PinnedChart | None = None
    dependencies: tuple[PinnedChart, ...] = ()
    # A values file cannot say all that `--set` can: its numbers are floats, and it replaces a list whole.
    set_flags: tuple[str, ...] = ()


class ChartExtras(Struct, frozen=True, omit_defaults=True):
    """What else shapes a chart's render. It is apart from HelmSettings, whose digest is in old records."""

    skip_default_values: bool = False
    skip_crds: bool = False
    skip_hooks: bool = False
    build: str = ""  # takes the place of what follows `+` in the chart's version
    literal_files: bool = False  # the values files hold no references
    api_versions: tuple[str, ...] = ()  # besides the cluster's or, with no cluster, those that helm knows
    # Values files from outside the chart's own files, by the name that `values_files` gives them.
    files: dict[str, bytes] = {}
    set_files: tuple[tuple[str, bytes], ...] = ()  # the name of a value, and its content
    # From ConfigMaps and Secrets, with a token for each secret.
    values_from: tuple[Doc, ...] = ()
    assigned: tuple[tuple[str, Any], ...] = ()  # the name of one value, as for `--set`, and that value


class ChartContext(Struct, frozen=True):
    """What a chart needs from outside the commit."""

    capabilities: Callable[[], Capabilities]
    archive: Callable[[PinnedChart], bytes]
    access: ClusterAccess | None = None  # only for a chart that may look things up
    skip_schema_validation: bool = False
    extras: ChartExtras = ChartExtras()
    takes_shortcuts: bool = True  # a chart whose text shows that it cannot vary is rendered once
