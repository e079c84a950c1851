"""Decides, for each object that Git declares, whether and how it changes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace as changed

from planner.diff import fieldsets
from planner.diff.causes import ThreeWay, derive_fields, overall_cause
from planner.diff.compare import differences
from planner.diff.merge import with_known_defaults
from planner.diff.projection import Projection
from planner.diff.sealing import copies_of_secrets, scrub
from planner.diff.surprises import describe, surprises
from planner.diff.takeover import added_by_hand, fields_to_take
from planner.model.errors import ApiError, UnavailableError
from planner.model.objects import Doc, ObjectKey, deletes_itself, holds_data, is_terminating
from planner.model.paths import format_path
from planner.model.plan import Action, Cause, Change, Sides, naming
from planner.model.record import Entry
from planner.plan import remarks
from planner.plan.baseline import Baseline, Past, kubectl_last_applied
from planner.plan.draft import Draft, Options
from planner.plan.prediction import Prediction, Predictor
from planner.plan.recall import stamp_of
from planner.plan.rejections import explain, in_one_line
from planner.plan.target import Wanted
from planner.ports import World


class Examiner:
    def __init__(
        self,
        world: World,
        baseline: Baseline,
        live: Mapping[ObjectKey, Doc],
        predictor: Predictor,
        options: Options,
        draft: Draft,
    ) -> None:
        self._world = world
        self._baseline = baseline
        self._live = live
        self._predictor = predictor
        self._options = options
        self._draft = draft

    def is_settled(self, wanted: Wanted) -> bool:
        """Both Git and the cluster are as the last apply left them, so the server need not be asked."""
        entry, live = self._baseline.entries.get(wanted.key), self._live.get(wanted.key)
        if entry is None or entry.body != wanted.hash or wanted.key in self._baseline.intents:
            return False
        if live is None:
            settled = deletes_itself(wanted.body) and entry.uid in self._baseline.uids_in_service
        else:
            is_original = entry.uid == live["metadata"]["uid"]
            settled = is_original and not self._options.refresh and self._is_as_left(wanted, entry, live)
        if settled:
            self._draft.unchanged.append(wanted.key)
            file, declared = wanted.manifest.file, wanted.declared or entry.declared
            if (entry.file, entry.role, entry.declared) != (file, "object", declared):
                self._draft.restate.append(changed(entry, file=file, role="object", declared=declared))
        return settled

    def _is_as_left(self, wanted: Wanted, entry: Entry, live: Doc) -> bool:
        if entry.stamp == stamp_of(self._world.app, live):
            return True
        projection = Projection(self._world.app, live, wanted.body)
        if (
            not projection.ownership.is_ours
            or is_terminating(live)
            or entry.fingerprint != projection.fingerprint(self._world.keys)
            or added_by_hand(projection)
        ):
            return False
        self._note_additions(wanted, projection)
        return True

    def examine(self, wanted: Wanted) -> None:
        live = self._live.get(wanted.key)
        without_secrets = partial(scrub, docs=[wanted.body, live], paths=wanted.to_seal)
        try:
            if live is None:
                self._creation(wanted, without_secrets)
            elif is_terminating(live):
                self._draft.problems.append(
                    wanted.problem(f"is being deleted{remarks.held_by(live)}; plan again once it is gone")
                )
            else:
                self._existing(wanted, live, without_secrets)
        except ApiError as error:
            for each in self._predictor.with_further_faults(wanted, error):
                self._draft.problems.extend(
                    wanted.problem(message, field) for field, message in explain(each, without_secrets)
                )
        except UnavailableError as error:
            raise UnavailableError(f"{wanted.key}: {without_secrets(error.message)}", hint=error.hint) from None

    def _creation(self, wanted: Wanted, without_secrets: Callable[[str], str]) -> None:
        prediction = self._predictor.of_creation(wanted)
        projection = Projection(self._world.app, prediction.doc, wanted.body)
        predicted = wanted.sealer.seal(projection.seen, wanted.to_seal)
        admitted = [
            f"the server will change {describe(found)}"
            for found in surprises(projection.of(wanted.sealed), predicted, exact=False)
        ]
        entry = self._baseline.entries.get(wanted.key)
        cause: Cause = "git"
        if wanted.key in self._baseline.intents:
            cause = "leftover" if self._baseline.intents[wanted.key].body else "git"
        elif entry and entry.role == "object" and not deletes_itself(wanted.body):
            cause = "drift" if entry.body == wanted.hash else "conflict"
        sides = Sides(self._draft.store(wanted.sealed), self._draft.store(predicted))
        notes = [*remarks.about_prediction(prediction, without_secrets), *admitted]
        self._add(wanted, "create", prediction, projection, cause=cause, sides=sides, notes=notes)

    def _existing(self, wanted: Wanted, live: Doc, without_secrets: Callable[[str], str]) -> None:
        world, draft = self._world, self._draft
        projection = Projection(world.app, live, wanted.body)
        ownership = projection.ownership
        if ownership.other_app and not self._options.take_over:
            draft.refusals.append(
                f"{wanted.key} belongs to {ownership.other_app}; pass --take-over to move it to this app"
            )
            return
        past = self._past(wanted, projection)
        prediction = self._predictor.of_update(wanted, projection, fields_to_take(projection, past.body), past.body)
        is_ours = ownership.is_ours and not ownership.other_app
        action: Action = "replace" if prediction.immutable else "update" if is_ours else "adopt"
        sides = _three_way(wanted, projection, prediction, past)
        owners = {
            format_path(difference.path): owner
            for difference in differences(sides.live, sides.predicted)
            if (owner := ownership.owner(difference.path))
        }
        fields = derive_fields(action, sides, owners)
        self._note_additions(wanted, projection, prediction.taken)
        if scaled := remarks.about_scale(world, projection, past.result):
            draft.note(wanted.key, live["apiVersion"], scaled)
        if stuck := projection.additions(prediction.stuck):
            draft.note(
                wanted.key,
                live["apiVersion"],
                f"the server refuses to remove what was added by hand: {remarks.fields_named(stuck)}",
            )
        fingerprint, uid = projection.fingerprint(world.keys), live["metadata"]["uid"]
        if action == "update" and not fields:
            draft.unchanged.append(wanted.key)
            draft.store(wanted.sealed)
            result = draft.store(wanted.sealer.seal(projection.seen, wanted.to_seal))
            earlier = self._baseline.entries.get(wanted.key)
            stamp = earlier.stamp if earlier and earlier.uid == uid else ""
            draft.restate.append(changed(wanted.entry(), uid=uid, result=result, fingerprint=fingerprint, stamp=stamp))
            return
        if action == "replace" and holds_data(live) and not self._options.allow_data_loss:
            draft.refusals.append(
                f"{wanted.key} can only be replaced, which loses its data; pass --allow-data-loss to accept that"
            )
        documents = (sides.body, sides.predicted, sides.live, sides.last_body, sides.last_result, sides.unfinished_body)
        self._add(
            wanted,
            action,
            prediction,
            projection,
            cause=overall_cause(fields),
            fields=fields,
            reason=prediction.immutable and in_one_line(prediction.immutable, without_secrets),
            notes=[
                *remarks.about_prediction(prediction, without_secrets),
                *remarks.about_update(world, projection, action, fields),
            ],
            uid=uid,
            fingerprint=fingerprint,
            takes=fieldsets.to_fields(prediction.taken),
            owners=owners,
            sides=Sides(*(draft.store(doc) if doc else None for doc in documents)),
        )

    def _past(self, wanted: Wanted, projection: Projection) -> Past:
        past = self._baseline.past(wanted.key)
        if past.body is None or projection.ownership.other_app:
            return changed(past, body=kubectl_last_applied(projection.live), result=None)
        # What was stored under another API version has other field paths.
        return past if past.body["apiVersion"] == wanted.body["apiVersion"] else changed(past, result=None)

    def _add(
        self, wanted: Wanted, action: Action, prediction: Prediction, projection: Projection, **fields: Any
    ) -> None:
        entry = wanted.entry()
        self._draft.changes.append(
            Change(
                **naming(wanted.key, wanted.resource.api_version),
                action=action,
                validated=prediction.unvalidated is None,
                exact=prediction.exact,
                file=wanted.manifest.file,
                line=wanted.manifest.line,
                generated=entry.generated,
                declared=entry.declared,
                ignored=projection.ignore_rules,
                **fields,
            )
        )

    def _note_additions(
        self, wanted: Wanted, projection: Projection, taken: set[fieldsets.Member] | None = None
    ) -> None:
        for message in remarks.about_additions(projection, taken or set()):
            self._draft.note(wanted.key, wanted.resource.api_version, message)


def _three_way(wanted: Wanted, projection: Projection, prediction: Prediction, past: Past) -> ThreeWay:
    secret = [*wanted.to_seal, *past.sealed]
    secret += copies_of_secrets(projection.seen, wanted.body, secret)

    def seal(doc: Doc) -> Doc:
        return wanted.sealer.seal(doc, secret)

    predicted = projection.of(prediction.doc)
    last_result = past.result and projection.of(past.result)
    if not prediction.exact:
        predicted = with_known_defaults(predicted, projection, past.body, last_result)
    earlier = (doc and seal(doc) for doc in (past.body, last_result, past.unfinished))
    return ThreeWay(wanted.sealed, seal(predicted), seal(projection.seen), *earlier)
