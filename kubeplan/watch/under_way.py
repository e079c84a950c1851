"""How an app is doing while the watcher applies it. Its survey is from before the apply, since one loop does both."""

from collections.abc import Mapping

from msgspec.structs import replace

from kubeplan.drift.survey import Survey
from kubeplan.watch.diagnoser import Diagnoser
from kubeplan.watch.report import Report
from planner.drift.troubles import Trouble
from planner.model.objects import ObjectKey


def health_now(report: Report, troubles: Mapping[ObjectKey, Trouble]) -> str:
    states = {trouble.health.state for trouble in troubles.values()}
    if "degraded" in states:
        return "degraded"
    is_moving = report.applying or "progressing" in states
    return "progressing" if is_moving and report.survey.health in ("healthy", "unknown") else report.survey.health


def survey_now(report: Report, diagnoser: Diagnoser) -> Survey:
    """The survey, with the health and the attempts that have been seen since."""
    survey = report.shown_survey
    if not report.applying:
        return survey
    diagnosis = diagnoser.of(survey.app.id)
    troubles, head = diagnosis.troubles, survey.record.head
    objects = survey.objects and [
        replace(item, health=troubles[item.entry.key].health) if item.entry.key in troubles else item
        for item in survey.objects
    ]
    record = replace(survey.record, head=replace(head, attempts=diagnosis.attempts or head.attempts))
    return replace(survey, record=record, objects=objects, health_under_way=health_now(report, troubles))
