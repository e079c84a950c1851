"""The setting in which `plan --preview` and `plan --worktree` run: the merge, and the key only if it is at hand."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.config.loader import Config
from kubeplan.config.source_list import reads_git
from kubeplan.discovery.lookup import add_from_git, needs_discovery
from kubeplan.previews.renders import PREVIEW, Renders, render
from kubeplan.previews.sides import Sides, sides_of
from kubeplan.previews.subject import find_subject, merge_in
from kubeplan.sources.choice import Choice
from kubeplan.workspace.wiring import Workspace
from planner.generated.steady import Place, changing_places, differing_by_chance, with_changes_shown
from planner.model.errors import KubeplanError, MissingKeyError
from planner.model.objects import Rendering
from planner.model.run import Run
from planner.record.reader import load_record
from providers.system.once import Once


@contextmanager
def previewing(
    running: Workspace, choice: Choice, names: Sequence[str], environment: str | None, repository: str | None
) -> Iterator[tuple[Workspace, Choice]]:
    """Yields the workspace and the choice to plan with."""
    written = [
        each
        for each in running.config.written
        if (not names or each.app.name in names) and environment in (None, each.app.environment)
    ]
    with ExitStack() as cleanup:
        workspace = running if _has_the_key(running, written) else cleanup.enter_context(running.without_key())
        if workspace.is_keyless:
            running.run.warn("the key is not at hand, so the records are taken on trust")
        home, ref = _followed(running.config, written, names, environment)
        subject = find_subject(workspace, cleanup, repository or home)
        merge = merge_in(
            workspace, cleanup, subject, ref if subject.name == home else None, choice.preview, planning=True
        )
        sides = sides_of(workspace, merge)
        merged = sides.after.side
        assert merged
        finish = partial(_with_the_branchs_changes, sides, Once())
        side = replace(merged, warnings=sides.warnings, finish=finish)
        yield sides.after.on_side(side), replace(PREVIEW, config_ref=choice.config_ref)


def _has_the_key(workspace: Workspace, instances: Sequence[AppInstance]) -> bool:
    """Whether a key is at hand, and is the one that the first record names."""
    try:
        if workspace.keys.at_hand() is None:
            return False
    except KubeplanError:
        return False
    quiet = workspace.reporting_to(Run(cancellation=workspace.run.cancellation))
    try:
        return not instances or load_record(quiet.world(instances[0])) is not None
    except KubeplanError as error:  # planning reports any other
        return not isinstance(error, MissingKeyError)


def _followed(
    config: Config, written: Sequence[AppInstance], names: Sequence[str], environment: str | None
) -> tuple[str | None, str | None]:
    """The repository and the ref that all these apps follow, each if there is only one."""
    places = set()
    for each in written:
        refs = [source.ref for source in each.sources if reads_git(source)]
        places.add((each.repository, each.config.ref if each.config.ref in refs or not refs else refs[0]))
    for entry in config.entries.values() if needs_discovery(config, names, environment) else ():
        places.add((entry.repository, entry.defaults_for(entry.name, environment).get("ref")))
    homes = {home for home, _ in places if home}
    return homes.pop() if len(homes) == 1 else None, places.pop()[1] if len(places) == 1 else None


def _with_the_branchs_changes(sides: Sides, once: Once, instance: AppInstance, rendering: Rendering) -> Rendering:
    """A value that a preview cannot work out stays as it is, unless the branch changes what it is made from."""
    is_keyless, places = sides.after.is_keyless, set[Place]()
    if any(path not in each.shapes or is_keyless for each in rendering.manifests for path in each.generated):
        with suppress(KubeplanError):  # the values then stay, and are listed as unknown
            places = _changing(*once.get("renders", lambda: _offline(sides)), instance.app.id)
    manifests = [with_changes_shown(each, places, knows_the_past=not is_keyless) for each in rendering.manifests]
    return replace(rendering, manifests=manifests)


def _offline(sides: Sides) -> tuple[Sides, Renders]:
    quiet = Run(cancellation=sides.after.run.cancellation)
    sides = sides._replace(before=sides.before.reporting_to(quiet), after=sides.after.reporting_to(quiet))
    for side in (sides.before, sides.after):
        add_from_git(side, (), None, PREVIEW, offline=True)
    return sides, Renders(sides)


def _changing(sides: Sides, renders: Renders, app: str) -> set[Place]:
    old, new = ({each.app.id: each for each in side.config.instances}.get(app) for side in (sides.before, sides.after))
    if not (old and new) or renders.is_untouched(app):
        return set()
    before, after = renders.before(old)[1].manifests, renders.after(new)[1].manifests
    by_chance = differing_by_chance(before, after, lambda: render(sides.after, new)[1].manifests)
    return changing_places(before, after, by_chance)
