"""What a reviewer should look at first. Like the fields, this is derived from the stored documents and checked."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import get_args

from planner.diff.privileges import exposures, new_rights, privileges
from planner.diff.sealing import holds_sealed, masked
from planner.model.objects import Doc, dig, holds_data
from planner.model.plan import Change, Hook, Risk, RiskType, naming
from planner.model.wording import some

_ROLLING = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet")}


def derive_risks(changes: Sequence[Change], hooks: Sequence[Hook], bodies: Mapping[str, Doc]) -> list[Risk]:
    def stored(name: str | None) -> Doc:
        doc: Doc = bodies[name] if name else {}
        return masked(doc) if holds_sealed(doc) else doc

    found: list[tuple[Change | Hook, RiskType, str]] = []
    for change in changes:
        before, after = stored(change.sides.live), stored(change.sides.predicted)
        found += ((change, *risk) for risk in (*_of_change(change, before, after), *_of_content(before, after)))
    for hook in {hook.key: hook for hook in hooks}.values():
        found += ((hook, *risk) for risk in _of_content({}, stored(hook.body)))
    everything: list[Change | Hook] = [*changes, *hooks]
    found += (
        (work, "unvalidated", "the server could not be asked about it") for work in everything if not work.validated
    )
    found.sort(key=lambda risk: get_args(RiskType).index(risk[1]))
    return [Risk(**naming(work.key, work.api_version), type=kind, message=message) for work, kind, message in found]


def _of_change(change: Change, before: Doc, after: Doc) -> Iterator[tuple[RiskType, str]]:
    kind, replicas = change.key.group_kind, dig(before, "spec", "replicas")
    if change.action in ("delete", "replace") and holds_data(before):
        yield (
            "data-loss",
            "it is deleted with what it holds" + (f", including {some(change.contents)}" if change.contents else ""),
        )
    if change.action == "replace":
        yield "replacement", "it is deleted and created again"
    new_template = any(field.path.startswith("spec.template.") for field in change.fields)
    rolls = new_template and dig(after, "spec", "updateStrategy", "type") != "OnDelete"
    if kind in _ROLLING and replicas != 0 and (rolls or change.action == "replace"):
        at_once = change.action == "replace" or dig(after, "spec", "strategy", "type") == "Recreate"
        yield "restart", "its pods restart" + (", all at once" if at_once else "")
    if reverted := [field for field in change.fields if field.cause in ("drift", "conflict")]:
        yield (
            "reverted-fix",
            some([field.path + (f" (by {field.changed_by})" if field.changed_by else "") for field in reverted]),
        )
    elif change.action == "create" and change.cause in ("drift", "conflict"):
        yield "reverted-fix", "it was deleted by hand, and comes back"
    if replicas and dig(after, "spec", "replicas") == 0:
        yield "scale-to-zero", f"from {replicas} replicas"
    if change.action == "delete" and kind == ("networking.k8s.io", "NetworkPolicy"):
        yield "exposure", "the traffic that it restricts is opened"


def _of_content(before: Doc, after: Doc) -> Iterator[tuple[RiskType, str]]:
    def gained(statements: Callable[[Doc], Iterable[str]]) -> list[str]:
        return sorted(set(statements(after)) - set(statements(before)))

    kinds: dict[RiskType, list[str]] = (
        {"rbac": new_rights(before, after), "privileges": gained(privileges), "exposure": gained(exposures)}
        if after
        else {}
    )
    yield from ((kind, some(statements)) for kind, statements in kinds.items() if statements)
