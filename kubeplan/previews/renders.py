"""Renders each app on the sides of a merge, and no more often than it must."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version

import msgspec
from msgspec import Struct

from kubeplan.config.instance import AppInstance
from kubeplan.previews.sides import Sides
from kubeplan.sources.origin import Build, Choice
from kubeplan.sources.reads import lenders_of, settings_digest, watching
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import InvalidInputError, KubeplanError
from planner.model.objects import Manifest, ObjectKey, Rendering, content_hash, key_of
from planner.model.record import Record, Source
from planner.target.validation import faults
from providers.render.recipe import RENDER_VERSION
from providers.source_files.watched import Reads, answers_alike
from providers.system.files import private_folder, write_whole
from providers.system.once import Once

PREVIEW = Choice(unreviewed=True)


def render(workspace: Workspace, instance: AppInstance) -> tuple[Source, Rendering]:
    origin, rendering = Build(workspace, instance, PREVIEW, None, Record(), for_display=True).run()
    if rendering.problems:
        raise InvalidInputError(rendering.problems)
    return origin.source, rendering


class _Outline(Struct, frozen=True):
    reads: Reads
    keys: list[ObjectKey]  # as the manifests give them, so perhaps with no namespace


class _StoredOutline(Struct, frozen=True):
    outline: _Outline
    stamps: dict[str, str]  # of the programs that rendered it; another version may read other files, or fail


def _outline(reads: Reads, manifests: Iterable[Manifest]) -> _Outline:
    return _Outline(reads, [key_of(each.body) for each in manifests if not any(faults(each.body))])


class Renders:
    """The names of an app's files and objects are kept from run to run. The objects are not: they may hold secrets."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._once = Once()
        self._old, self._new = (
            {each.app.id: each for each in side.config.instances} for side in (sides.before, sides.after)
        )
        self.keys_before: dict[str, list[ObjectKey]] = {}  # at least of each app that was found untouched
        self._folder = sides.after.state_folder / "reads"
        self._edition = [RENDER_VERSION, version("kubeplan")]
        self._programs = sides.before.programs()

    def before(self, instance: AppInstance) -> tuple[Source, Rendering]:
        return self._watched(self._sides.before, instance)[1]

    def after(self, instance: AppInstance) -> tuple[Source, Rendering]:
        return self._watched(self._sides.after, instance)[1]

    def is_untouched(self, app: str) -> bool:
        """Whether the merge leaves alone its settings, all that it reads, and the same of the apps that it reads."""
        pending, seen = [app], set()
        while pending:
            name = pending.pop()
            old, new = self._old.get(name), self._new.get(name)
            if not (old and new and self._reads_the_same(old, new)):
                return False
            seen.add(name)
            pending += lenders_of(new) - seen
        return True

    def _reads_the_same(self, old: AppInstance, new: AppInstance) -> bool:
        base, merged = self._sides.before.side, self._sides.after.side
        assert base and merged
        key = settings_digest(old)
        if key != settings_digest(new) or old.problems or new.problems:
            return False
        outline = _outline(*base.renders[key]) if key in base.renders else self._stored(old)
        if outline is None or not answers_alike(base.tree, outline.reads):
            try:
                reads, (_, rendering) = self._watched(self._sides.before, old)
            except KubeplanError:
                return False
            outline = _outline(reads, rendering.manifests)
        self.keys_before[old.app.id] = outline.keys
        return answers_alike(merged.tree, outline.reads)

    def _watched(self, workspace: Workspace, instance: AppInstance) -> tuple[Reads, tuple[Source, Rendering]]:
        def work() -> tuple[Reads, tuple[Source, Rendering]]:
            watcher, reads = watching(workspace)
            rendered = render(watcher, instance)
            if workspace is self._sides.before:
                self._store(instance, reads, rendered[1])
            return reads, rendered

        # An app that is the same on many clusters is rendered once.
        own = instance.app.id if lenders_of(instance) else None
        return self._once.get((workspace is self._sides.before, settings_digest(instance), own), work)

    def _store(self, instance: AppInstance, reads: Reads, rendering: Rendering) -> None:
        with suppress(OSError):
            stored = _StoredOutline(_outline(reads, rendering.manifests), self._programs.stamps(rendering.programs))
            write_whole(private_folder(self._folder) / self._name(instance), msgspec.json.encode(stored), 0o600)

    def _stored(self, instance: AppInstance) -> _Outline | None:
        with suppress(OSError, msgspec.DecodeError, KubeplanError):  # the render reports a program that is gone
            stored = msgspec.json.decode((self._folder / self._name(instance)).read_bytes(), type=_StoredOutline)
            if self._programs.stamps(stored.stamps) == stored.stamps:
                return stored.outline
        return None

    def _name(self, instance: AppInstance) -> str:
        side, settings = self._sides.before.side, self._sides.before.config.settings
        assert side
        where = [
            side.repository,
            sorted(map(str, side.refs)),
            settings.model_dump_json(include={"repositories", "upstream"}),
        ]
        return content_hash([self._edition, where, settings_digest(instance)])
