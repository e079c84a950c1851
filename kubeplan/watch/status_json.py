"""What `watch` serves at `/api/status`."""

from typing import Any

from kubeplan.views.json_reports import WatchReport, shaped
from kubeplan.views.provenance import attempt_json
from kubeplan.views.status import status_json
from kubeplan.views.terminal import json_text
from kubeplan.watch.diagnoser import Diagnoser
from kubeplan.watch.loop import Watcher
from kubeplan.watch.report import Report
from kubeplan.watch.under_way import survey_now


def _app_json(report: Report, diagnoser: Diagnoser) -> dict[str, Any]:
    survey, pending = survey_now(report, diagnoser), report.pending
    return status_json(survey) | {
        "state": report.sync,
        "messages": report.messages,
        "checked_at": report.checked_at,
        "plan_file": pending.file and str(pending.file),
        "waits_for": pending.waits_for,
        "drift": survey.changes,
        "pending": pending.plan.changes if pending.plan else [],
        "history": [attempt_json(survey.app, attempt) for attempt in reversed(survey.record.head.attempts)],
    }


def watch_json(watcher: Watcher, diagnoser: Diagnoser) -> str:
    file, apps = watcher.fleet_file, [_app_json(report, diagnoser) for report in watcher.reports]
    report = {"config_error": watcher.config_error, "fleet_plan_file": file and str(file), "apps": apps}
    return json_text(shaped(WatchReport, report))
