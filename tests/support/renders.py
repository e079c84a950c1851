"""Renders in this process, from files in memory."""

import subprocess

from kubeplan.config.sources import SourceConfig
from kubeplan.sources.render_options import render_options
from planner.model.errors import RefusedError
from planner.model.objects import PinnedChart, content_hash
from planner.model.paths import get, parse_path
from providers.helm.settings import Capabilities, ChartContext, HelmSettings
from providers.render.cache import RenderCache
from providers.render.dispatch import Recipe, render_source
from providers.secrets.content import ContentSecrets
from providers.secrets.keys import Key
from providers.secrets.references import References
from providers.source_files.memory import MemoryTree
from providers.system.conda import fetched
from providers.system.programs import Programs
from tests.support.project import KEY, as_yaml


class Files(MemoryTree):
    """A value is text, bytes, an object or a list of objects."""

    def __init__(self, files):
        texts = {
            name: each if isinstance(each, str | bytes) else as_yaml(*(each if isinstance(each, list) else [each]))
            for name, each in files.items()
        }
        self.data = {name: text.encode() if isinstance(text, str) else text for name, text in texts.items()}
        super().__init__(content_hash(self.data))
        for name, data in self.data.items():
            self.put(name, data)

    def id_of(self, path):
        return content_hash(self.data[path])

    def write(self, folder):
        for name, data in self.data.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return folder


class Elsewhere:
    """What is outside the commit: `has` holds it by address, or by kind and name."""

    def __init__(self):
        self.has = {}

    def _found(self, address):
        if address not in self.has:
            raise RefusedError(f"{address} is not allowed")
        return self.has[address]

    def repository(self, url, ref):
        tree = Files(self._found(f"{url} {ref}"))
        return tree, PinnedChart(url, "", ref or "", tree.identity)

    def chart(self, repo, name, version):
        archive = self._found(f"{repo} {name} {version}")
        return archive, PinnedChart(repo, name, "1.0.0", content_hash(archive))

    def file(self, url):
        data = Files({"file": self._found(url)}).data["file"]
        return data, PinnedChart(url, "", "", content_hash(data))

    def data(self, kind, namespace, name, declared_by):
        return self.has.get(f"{kind} {namespace}/{name}")


class Watched(Programs):
    """Keeps all that kustomize was given, and counts the renders of charts."""

    def __init__(self):
        super().__init__(fetch=False, announce=print)
        self.builds, self.templates = [], 0

    def run(self, name, arguments, folder, **options):
        self.templates += arguments[0] == "template"
        if name == "kustomize" and arguments[0] == "build":
            self.builds.append(b"\n".join(file.read_bytes() for file in folder.rglob("*") if file.is_file()).decode())
        return super().run(name, arguments, folder, **options)


class Renderer:
    def __init__(self, folder):
        self.folder, self.outside, self.programs = folder, Elsewhere(), Watched()

    def __call__(
        self, files, *, preview=False, is_from_git=False, values=None, environment=None, fresh=False, **settings
    ):
        source = SourceConfig.model_validate({"path": "app"} | settings)
        recipe = Recipe(
            path=source.path,
            helm=HelmSettings("shop", "shop", tuple(source.helm.values_files), values or {}),
            environment=environment,
            context=ChartContext(capabilities=Capabilities, archive=None),
            content=ContentSecrets(None if preview else References(self.folder), ["env:SHOP_*"], self.programs),
            cache=RenderCache(self.folder / "cache", Key(KEY, "the test"), self.programs),
            options=render_options(source, "shop", is_from_git=is_from_git),
            outside=self.outside,
            fresh=fresh,
        )
        return render_source(Files(files), recipe)


def bodies(rendering):
    assert not rendering.problems
    return by_name(manifest.body for manifest in rendering.manifests)


def by_name(objects):
    return {f"{body['kind']}/{body['metadata']['name']}": body for body in objects if body}


def marked(manifest, mark):
    """The values of the fields that have a mark."""
    return [get(manifest.body, parse_path(path)) for path in getattr(manifest, mark)]


def flux(*arguments, **options):
    return subprocess.run([fetched(["flux=2.8"]) / "flux", *arguments], capture_output=True, text=True, **options)
