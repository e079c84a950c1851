"""Applies a plan, or resumes it."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace as changed

from planner.apply.admission import check_cluster, check_digest, check_policy, check_turn, check_unused, is_resume
from planner.apply.attempt import AttemptLog, finished_steps
from planner.apply.execution import Execution
from planner.apply.preflight import preflight
from planner.apply.record_namespace import create_record_namespace, delete_record_namespace, left_to_delete
from planner.apply.standing import Judge
from planner.apply.waiting import UnhealthyError, Waiter
from planner.apply.writer import OutcomeUnknownError, Writer
from planner.model.errors import CancelledError, KubeplanError, StalePlanError, StateUnwritableError, UnavailableError
from planner.model.plan import Plan
from planner.model.record import Attempt, Status
from planner.model.steps import Step, steps_of
from planner.ports import World
from planner.record.lock import Lock, LockLostError, locked
from planner.record.reading import load_record


class ApplyOptions(Struct, frozen=True):
    wait: bool = True
    timeout: float = 300
    digest: str | None = None
    ticket: str | None = None
    approvers: Callable[[Plan], list[str]] = lambda plan: []  # says who approved, or refuses


class Outcome(Struct, frozen=True):
    attempt: Attempt
    resumed: bool
    done: list[Step]
    not_done: list[Step]
    surprises: list[str]


class ApplyFailedError(KubeplanError):
    """Anything that goes wrong after the first write."""

    def __init__(self, cause: KubeplanError, outcome: Outcome, *, can_roll_back: bool) -> None:
        super().__init__(cause.message, details=cause.details)
        self.outcome = outcome
        self.can_roll_back = can_roll_back
        self.can_resume = not (
            isinstance(cause, StalePlanError | OutcomeUnknownError)
            or (isinstance(cause, UnhealthyError) and cause.final)
        )


def apply_plan(world: World, plan: Plan, options: ApplyOptions) -> Outcome:
    check_digest(plan, options.digest)
    check_policy(world, plan)
    approvers = options.approvers(plan)
    steps = steps_of(plan)
    # The record and the lock go with their namespace, so that delete comes after the apply has ended.
    last = [step for step in steps if step.does_to_namespace("delete", world.app.record_namespace)]
    if last and left_to_delete(world, plan, last[0]):
        outcome = Outcome(load_record(world).head.attempts[-1], True, steps, [], [])
    else:
        check_unused(world, plan)
        check_cluster(world, plan)
        world.store.check_writable()
        create_record_namespace(world, plan, steps)
        with locked(world) as lock:
            outcome = _apply_under_lock(world, plan, steps, last, options, approvers, lock)
    for step in last:
        try:
            delete_record_namespace(world, step, options.timeout if options.wait else None)
        except KubeplanError as error:
            raise ApplyFailedError(
                error, Outcome(outcome.attempt, outcome.resumed, steps[:-1], last, []), can_roll_back=False
            ) from None
    return outcome


def _bodies_to_keep(plan: Plan) -> set[str]:
    entries = [*plan.record.restate, *plan.record.hooks]
    names = {name for entry in entries for name in (entry.body, entry.result)} | {hook.body for hook in plan.hooks}
    return (names | {change.sides.body or "" for change in plan.changes}) & plan.bodies.keys()


def _apply_under_lock(
    world: World,
    plan: Plan,
    steps: list[Step],
    last: list[Step],
    options: ApplyOptions,
    approvers: list[str],
    lock: Lock,
) -> Outcome:
    record, judge = load_record(world), Judge(world, plan)
    resuming = is_resume(plan, record)
    if not resuming:
        check_turn(world, plan, record)
    finished = finished_steps(world, record, steps) if resuming else {}
    live = preflight(world, judge, steps, finished, resuming=resuming)

    world.store.put_bodies({name: plan.bodies[name] for name in _bodies_to_keep(plan)})
    log = AttemptLog(world, plan, record, lock)
    if resuming:
        log.resume(steps, finished, options.ticket)
    else:
        log.begin(options.ticket, approvers)
    writer = Writer(world, judge, log, Waiter(world, lock, options.timeout))
    execution = Execution(plan, writer, live, resuming=resuming, wait=options.wait)
    expected = [step for step in steps if step.work.phase != "sync-fail" and step.verb != "await"]
    try:
        execution.run([step for step in steps if step not in last])
        for step in last:
            log.own(step.key, log.kept(step.key))
        log.end("succeeded")
    except KubeplanError as error:
        attempt = _record_failure(log, execution, steps, error)
        done, not_done = ([step for step in expected if (step.id in log.done) is state] for state in (True, False))
        raise ApplyFailedError(
            error, Outcome(attempt, resuming, done, not_done, execution.surprises), can_roll_back=record.installed
        ) from None
    return Outcome(log.attempt, resuming, expected, [], execution.surprises)


def _record_failure(log: AttemptLog, execution: Execution, steps: list[Step], error: KubeplanError) -> Attempt:
    """If even this cannot be written, the record still says `running`, which the next run reads as interrupted."""
    interrupted = isinstance(error, CancelledError | UnavailableError | LockLostError | StateUnwritableError)
    if not interrupted:
        execution.after_failure(steps)
    status: Status = "interrupted" if interrupted else "failed"
    with suppress(KubeplanError):
        log.end(status, error.message)
    return changed(log.attempt, status=status, error=error.message)
