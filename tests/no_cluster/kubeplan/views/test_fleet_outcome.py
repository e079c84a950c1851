"""What the end of a fleet's apply says."""

from pathlib import Path

import pytest

from kubeplan.commands.options import Globals
from kubeplan.views.fleet.next_steps import Invocation, failure_of
from kubeplan.views.fleet.outcome import outcome_lines
from kubeplan.views.terminal import as_text
from planner.apply.outcome import ApplyFailedError, Outcome
from planner.apply.writer import WriteRefusedError
from planner.fleet.apply.outcome import AppOutcome, FleetOutcome
from planner.model.app import App
from planner.model.errors import ApiError, KubeplanError, StalePlanError
from planner.model.steps import steps_of
from tests.support.fleet_plans import fleet_of, plan_of, update

CONFIGURED = [App(name, env, name, name) for name in ("shop", "blog") for env in ("staging", "prod")]
EVERY = [app.id for app in CONFIGURED]
CALLED = Invocation(Globals(None, None, None).command, Path("f.json"), None)


def fleet_with(ids, **settings):
    return fleet_of([plan_of(*name.split("."), update("x", "a")) for name in ids], **settings)


@pytest.mark.parametrize(
    ("ids", "settings", "anew", "back"),
    [
        (EVERY, {}, ["plan --all -o f.new.json"], "rollback --undo f.json -o f.undo.json"),
        (EVERY[:2], {}, ["plan shop --all -o f.new.json"], "rollback --undo f.json"),
        (
            EVERY[:3],
            {"operation": "destroy"},
            ["plan -e staging --all --destroy -o f.new-1.json", "plan shop -e prod --all --destroy -o f.new-2.json"],
            "rollback --undo f.json",
        ),
        (EVERY, {"operation": "repair"}, ["drift -o f.new.json"], "no release to go back from"),
        (
            EVERY,
            {"operation": "rollback", "undoes": "sha256:abc"},
            ["rollback --undo FILE -o f.new.json  # FILE is the plan sha256:abc"],
            "rollback --undo f.json",
        ),
    ],
)
def test_a_failure_that_cannot_be_resumed_names_the_plan_to_make(ids, settings, anew, back):
    failed = AppOutcome(id=ids[0], stage="staging", state="failed", error=StalePlanError("edited", details=["by Bo"]))
    outcome = FleetOutcome([failed], KubeplanError("interrupted"))
    failure = failure_of(fleet_with(ids, **settings), outcome, CALLED, CONFIGURED)
    hints = failure.hint.splitlines()
    assert (failure.message, failure.details) == ("interrupted", ["shop.staging: edited\n  by Bo"])
    assert "until the cause is mended" in failure.hint
    assert "To carry on:  kubeplan apply f.json" in hints
    assert [line.removeprefix("To plan anew: kubeplan ") for line in hints if "anew" in line] == anew
    assert back in hints[-1]


@pytest.mark.parametrize("was_refused", [True, False])
def test_a_refused_write_may_be_carried_on_or_planned_anew(was_refused):
    fleet = fleet_with(EVERY)
    steps = steps_of(fleet.plans[0])
    cause = WriteRefusedError(steps[0], ApiError(422, "too large")) if was_refused else KubeplanError("timed out")
    error = ApplyFailedError(cause, Outcome(None, False, [], steps, []), can_roll_back=True)
    outcome = FleetOutcome([AppOutcome(id=EVERY[0], stage="staging", state="failed", error=error)])

    hint = failure_of(fleet, outcome, CALLED, CONFIGURED).hint

    assert ("To carry on:" in hint, "To plan anew:" in hint) == (True, was_refused)


def test_a_long_table_folds_all_but_failures_and_keeps_each_apps_surprises():
    fleet = fleet_with([f"app{number}.prod" for number in range(200)])
    steps = steps_of(fleet.plans[0])
    odd = Outcome(None, resumed=False, done=steps, not_done=[], surprises=["a sidecar came"], not_assessed=steps)
    states = [{"state": "done", "outcome": odd}, *[{"state": "failed", "error": KubeplanError("no")}] * 10]
    states += [{"state": "not started", "why": "app1.prod failed"}] * 189
    apps = [AppOutcome(id=name, stage="all", **state) for name, state in zip(fleet.members, states, strict=True)]
    lines = [
        " ".join(line.split())
        for line in as_text(outcome_lines(fleet, FleetOutcome(apps), None, waited=True)).splitlines()
    ]
    assert len(lines) < 20
    assert {
        "app0.prod: a sidecar came",
        "all app10.prod failed no",
        "all app11.prod and 188 more not started app1.prod failed",
        "app0.prod: Health not assessed: ConfigMap x/a.",
    } <= set(lines)
