"""What an app's loop may write: the release that it is handed, or a repair."""

from msgspec import Struct
from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.drift.survey import Survey
from kubeplan.plans.app import plan_repair
from kubeplan.plans.storage import save_plan
from kubeplan.views.plan.overview import summary_of
from kubeplan.watch.automation import why_not_pruned
from kubeplan.watch.declared_settings import as_planned
from kubeplan.watch.fights import Fights
from kubeplan.watch.report import Report, log
from kubeplan.watch.saved_plans import plan_file
from kubeplan.workspace.wiring import Workspace
from planner.apply.eligibility import check_policy
from planner.apply.pipeline import Applier, ApplyOptions, apply_plan
from planner.model.errors import CancelledError, KubeplanError, StalePlanError
from planner.model.holds import hold_on
from planner.model.objects import ObjectKey
from planner.model.plan import Plan
from planner.model.run import Event
from planner.model.wording import some
from planner.planfile.codec import encode_plan
from planner.ports import World
from planner.record.reader import load_record


class Release(Struct, kw_only=True):
    """A plan that has nothing left to wait for."""

    plan: Plan
    declared: str  # as `Candidate.declared`, or empty if that is not known
    ahead: list[ObjectKey] = []  # only these, which an app that comes earlier needs
    is_superseded: bool = False  # a newer commit changes the app, so this one's health is not worth the wait


class Sync(Struct, frozen=True):
    workspace: Workspace
    instance: AppInstance
    report: Report
    timeout: float

    def release(self, release: Release) -> None:
        name, plan = self.instance.app.id, release.plan
        instance = as_planned(self.workspace.config, self.instance, plan)
        world = self.workspace.world(instance)
        approvers = self.workspace.config.approval_policy(instance, plan)
        options = ApplyOptions(timeout=self.timeout, approvers=approvers)
        if release.ahead:  # it is not saved, since the rest must not be resumed out of turn
            check_policy(world, plan)
            Applier(world, plan, options, options.approvers(plan)).run(only=release.ahead)
            log(f"{name}: created {some([str(key) for key in release.ahead])} ahead of its turn")
            return
        gave_way = False
        if not plan.is_empty:
            log(f"{name}: applying {summary_of(plan)}")

        def observe(event: Event) -> None:
            nonlocal gave_way
            world.run.observer(event)
            if event.kind == "waiting" and release.is_superseded and not _runs_a_job(world):
                gave_way = True
                raise CancelledError

        try:
            self._apply(replace(world, run=replace(world.run, observer=observe)), plan, options)
        except KubeplanError as error:
            if gave_way or isinstance(error, StalePlanError):  # it is not to be resumed
                plan_file(self.workspace, name, "applied").unlink(missing_ok=True)
            if not gave_way:
                raise
            why = "a newer commit changes it" if release.declared else "there is a newer commit"
            log(f"{name}: stopped waiting for health, since {why}")

    def heal(self, found: Survey, fights: Fights) -> None:
        """Restores the release in service, but for the objects that are fought over."""
        if found.record.is_unconfirmed:
            raise KubeplanError(
                "not healed: `recover` found the cluster unlike its commit, and healing would apply that commit"
                " unreviewed; review a plan and apply it"
            )
        unfinished = found.record.unfinished
        if unfinished and unfinished.operation != "repair":
            return
        fought = {change.key: fight for change in found.changes if (fight := fights.describe(change))}
        self.report.fight = next(iter(fought.values()), None)
        pending = self.report.pending.plan
        if pending and _kept_back_by_holds(pending) & {change.key for change in found.changes}:
            # Git may now have the hotfix, which must not give way to the old release for a moment.
            raise StalePlanError("a hold has ended since the last look at Git")
        # What Git has moved may already be with the other app, and is not to be taken back.
        moved = {change.key for change in found.changes if change.action == "adopt"}
        leaving = fought.keys() | moved.intersection(pending.record.drop if pending else ())
        if len(leaving) == len(found.changes):
            return
        plan = plan_repair(self.workspace, self.instance, leaving=leaving)
        if why := why_not_pruned(self.instance.config, plan):
            raise KubeplanError(f"not healed: {why}")
        if plan.serial != found.record.serial:  # what was checked above is no longer the record
            raise StalePlanError("the record changed")
        if plan.changes and plan.operation == "repair":
            fights.note(plan.changes)
            self._apply(self.workspace.world(self.instance), plan, ApplyOptions())

    def _apply(self, world: World, plan: Plan, options: ApplyOptions) -> None:
        """Saves a plan to a file and applies it, like any other apply.

        A repair restores what was approved, and so needs no approval.
        """
        name, repairing = self.instance.app.id, plan.operation == "repair"
        save_plan(encode_plan(plan), plan_file(self.workspace, name, "applied"))
        outcome = apply_plan(world, plan, ApplyOptions(wait=False, timeout=self.timeout) if repairing else options)
        self.report.counts["healed" if repairing else "synced"] += 1
        log(f"{name}: {plan.operation} {outcome.attempt.serial} succeeded: {summary_of(plan)}")


def _kept_back_by_holds(plan: Plan) -> set[ObjectKey]:
    return {each.key for each in plan.pending if hold_on(each.key, plan.holds or ())}


def _runs_a_job(world: World) -> bool:
    """A Job that is under way, such as a migration, is left to end."""
    return any(not run.outcome for run in load_record(world).head.runs.values())
