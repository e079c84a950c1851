"""Everything that a render needs besides the files."""

from pathlib import Path

from msgspec import Struct, field

from planner.model.objects import Doc
from providers.helm.settings import ChartContext, HelmSettings
from providers.render.cache import RenderCache
from providers.render.options import RenderOptions
from providers.render.outside import Outside
from providers.secrets.content import ContentSecrets

# Raise it whenever this package would make something else of the same files.
RENDER_VERSION = 5


class Recipe(Struct, frozen=True):
    path: str
    helm: HelmSettings
    environment: Doc | None  # the environment file's values
    context: ChartContext
    content: ContentSecrets
    cache: RenderCache | None = None
    fresh: bool = False
    versions: Path | None = None  # the folder that remembers the version of each program
    options: RenderOptions = field(default_factory=RenderOptions)
    outside: Outside | None = None  # with none, whatever is outside the files is refused
