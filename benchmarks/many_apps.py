"""A fleet of small Helm apps, against a loop over helm and kubectl."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from benchmarks.meter import Meter, metered
from benchmarks.timing import Cost, median, report, until_quiet
from benchmarks.watching import watching
from tests.conftest import CORPUS
from tests.support.project import as_yaml

NAMESPACES = 10
CHART = CORPUS / "podinfo-chart"


class Apps:
    """Each tool has its own copy in its own namespaces, so that neither meets the other's field manager."""

    def __init__(self, meter: Meter, size: int) -> None:
        self.meter, self.size, self._versions = meter, size, count(2)
        project = meter.project
        project.config["defaults"] = {"path": "chart", "create_namespace": True}
        project.config["apps"] = {
            f"a{number}": {
                "namespace": f"apps-{number % NAMESPACES}",
                "helm": {"values_files": [f"../values/a{number}.yaml"]},
            }
            for number in range(size)
        }
        project.configure("a0")
        project.write({f"chart/{file.relative_to(CHART)}": file.read_bytes() for file in CHART.rglob("*.*")})
        project.commit({f"values/a{number}.yaml": self._values(number, 1) for number in range(size)})

    @staticmethod
    def _values(number: int, version: int) -> dict:
        return {"replicaCount": 0, "ui": {"message": f"app {number}, version {version}"}}

    def change_one(self) -> None:
        self.meter.project.commit({"values/a0.yaml": self._values(0, next(self._versions))})

    def plan(self, *, changes: bool, **environment: str) -> Cost:
        arguments = ("plan", "--all", "-o", "plan.json", "--detailed-exitcode")
        return self.meter.kubeplan(*arguments, codes=(2 if changes else 0,), **environment)

    def apply(self) -> Cost:
        return self.meter.kubeplan("apply", "plan.json")

    def install(self) -> None:
        self.plan(changes=True)
        self.apply()
        until_quiet()

    def loop(self, then: str, *, codes: tuple[int, ...] = (0,)) -> Cost:
        """Renders every app with helm, two at a time, and pipes each into kubectl with these arguments, if any."""
        kubectl = f"| {self.meter.project.cluster.sandbox.kubectl} {then} --namespace $n --filename -" if then else ""
        one = f"n=peer-$(($0 % {NAMESPACES})); helm template a$0 chart -n $n -f values/a$0.yaml --skip-tests {kubectl}"
        script = f"cd repository && seq 0 {self.size - 1} | xargs -n 1 -P 2 sh -c {shlex.quote(one)}"
        return self.meter.run(["sh", "-c", script], codes, {})


def against_a_loop(meter: Meter, rounds: int = 5) -> None:
    apps, diff = Apps(meter, 100), "diff --server-side --concurrency=8"
    for number in range(NAMESPACES):
        meter.project.cluster.create_namespace(f"peer-{number}")
    apps.loop("apply --server-side")
    apps.install()
    rows: dict[str, list[tuple[Cost, Cost]]] = {}

    def note(name: str, ours: Cost, theirs: Cost) -> None:
        rows.setdefault(name, []).append((ours, theirs))

    for number in range(rounds):
        theirs = apps.loop(diff)
        until_quiet()
        note("`plan --all`, nothing changed", apps.plan(changes=False), theirs)
        note("`drift`, every app", meter.kubeplan("drift"), theirs)
        note("no caches and no state file", apps.plan(changes=False, KUBEPLAN_STATE_DIR=f"empty-{number}"), theirs)
        meter.project.commit({"README.md": f"Edition {number}"})
        note("`plan --all` after an unrelated commit", apps.plan(changes=False), theirs)
        meter.kubeplan("diff", "HEAD~1", "HEAD")  # warms the cache
        apps.change_one()
        # xargs gives 123 when one of its commands, here kubectl with a difference, does not give 0.
        note("one app's values changed", apps.plan(changes=True), apps.loop(diff, codes=(123,)))
        ours = meter.kubeplan("diff", "HEAD~1", "HEAD", "--detailed-exitcode", codes=(2,))
        note("`diff` of that commit, against `helm template` of both sides", ours, apps.loop("") + apps.loop(""))
        apps.apply()
        apps.loop("apply --server-side")
        until_quiet()
    report("100 apps", rows)


def growth() -> None:
    print("\n| apps | `plan --all` | `drift` | no caches and no state file | `watch` |\n" + "| --- " * 5 + "|")
    for size in (100, 1000):
        with metered() as meter:
            apps = Apps(meter, size)
            apps.install()
            warm = median([apps.plan(changes=False) for _ in range(3)])
            drift = median([meter.kubeplan("drift") for _ in range(3)])
            cold = apps.plan(changes=False, KUBEPLAN_STATE_DIR="empty")
            with watching(meter.project, size) as (process, _):
                watcher = f"{process.num_threads()} threads, {process.memory_info().rss / 2**20:.0f} MB"
            print(f"| {size:,} | {warm} | {drift} | {cold} | {watcher} |", flush=True)


@contextmanager
def _distant_clusters(number: int) -> Iterator[Sequence[Meter]]:
    """One project whose kubeconfig has a context for each of these control planes, each 50 ms away."""
    with ExitStack() as stack:
        meters = [stack.enter_context(metered(0.05)) for _ in range(number)]
        merged: dict[str, list[dict]] = {"clusters": [], "users": [], "contexts": []}
        for position, meter in enumerate(meters):
            name = f"c{position}"
            merged["clusters"].append({"name": name, "cluster": meter.address})
            merged["users"].append({"name": name, "user": meter.user})
            merged["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        Path(meters[0].project.environment["KUBECONFIG"]).write_text(as_yaml(merged))
        yield meters


def clusters(number: int = 10) -> None:
    with _distant_clusters(number) as meters:
        project = meters[0].project
        apps = Apps(meters[0], 10)
        project.config["clusters"] = {f"c{position}": {} for position in range(number)}
        project.config["defaults"]["clusters"] = ["*"]
        project.configure("a0")
        apps.install()
        print("\n| ten apps on each cluster, 50 ms away | `plan --all`, nothing changed |\n| --- | --- |")
        for name, narrowed in (("one cluster", ("-e", "c0")), (f"{number} clusters", ())):
            cost = median([meters[0].kubeplan("plan", "--all", "--detailed-exitcode", *narrowed) for _ in range(5)])
            print(f"| {name} | {cost} to the first cluster |", flush=True)
