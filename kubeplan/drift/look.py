"""One look at many apps: side by side, with one fetch, and one discovery and shared listings for each cluster."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kubeplan.config.instance import AppInstance
from kubeplan.workspace.wiring import Workspace

T = TypeVar("T")


def look_at(
    workspace: Workspace, instances: Sequence[AppInstance], work: Callable[[Workspace, AppInstance], T]
) -> list[T]:
    """Does the work for each instance, and returns the results in their order."""
    return look_through(workspace.reading_once(instances), instances, work)


def look_through(
    shared: Workspace, instances: Sequence[AppInstance], work: Callable[[Workspace, AppInstance], T]
) -> list[T]:
    """The same, with a workspace that is already `reading_once` for them."""
    shared.check_one_context_for(instances)
    run = shared.run
    if len(instances) == 1:
        return [work(shared, instances[0])]
    run.stage("Reading the clusters", total=len(instances))
    quiet = shared.reporting_to(run.only_warnings())
    return run.map(lambda instance: work(quiet, instance), instances, counted=True)
