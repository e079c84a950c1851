"""How fast `watch` heals and syncs, and what it costs when idle."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import urllib3

from benchmarks.fleet import bench_project, service_objects
from benchmarks.timing import KUBEPLAN, until_quiet
from tests.support.cluster import eventually
from tests.support.project import Project

APPS, SERVICES = 100, 20
SYNC = {"automated": True, "self_heal": True}


@contextmanager
def watching(project: Project, apps: int, *options: str) -> Iterator[tuple[psutil.Process, str]]:
    log = project.folder / "watch.log"
    command = [KUBEPLAN, "watch", "--listen", "0", *options]
    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=project.folder, env=project.environment, stderr=file) as process,
    ):
        try:
            url = eventually(lambda: re.search(r"serving (\S+)", log.read_text()))[1]

            def synced() -> bool:
                time.sleep(1)
                return urllib3.request("GET", f"{url}/metrics", timeout=120).data.count(b'status="synced"} 1') == apps

            eventually(synced, 900)
            yield psutil.Process(process.pid), url
        finally:
            process.terminate()


def timed(act: Callable[[], object], done: Callable[[], object]) -> float:
    time.sleep(1)
    started = time.perf_counter()
    act()
    eventually(done, 120)
    return time.perf_counter() - started


def heal(project: Project, name: str) -> float:
    what, project.namespace = f"configmaps/{name}", name.partition("-")[0]
    return timed(
        lambda: project.patch(what, {"data": {"level": "debug"}}), lambda: project.get(what)["data"]["level"] == "info"
    )


def services(app: str, version: int = 1) -> dict[str, list[dict]]:
    return {f"{app}/{n}.yaml": service_objects(f"{app}-{n}", app, version if n == 0 else 1) for n in range(SERVICES)}


def add_app(project: Project, name: str) -> None:
    project.configure(name, path=name, namespace=name, create_namespace=True, sync=SYNC)


def latency(project: Project) -> None:
    add_app(project, "shop")
    project.commit(services("shop"))
    with watching(project, 1) as (_, url):
        print(f"a change by hand is healed in {statistics.median(heal(project, f'shop-{n}') for n in range(9)):.2f} s")

        def push(version: int) -> float:
            project.commit(services("shop", version))
            hint = {"X-Gitlab-Token": "secret"}
            return timed(
                lambda: urllib3.request("POST", f"{url}/webhook", headers=hint),
                lambda: project.get("configmaps/shop-0")["data"]["version"] == str(version),
            )

        print(f"a push with a webhook is applied in {statistics.median(map(push, range(2, 11))):.2f} s", flush=True)


def at_scale(project: Project, minutes: int) -> None:
    for app in range(1, APPS):
        add_app(project, f"a{app}")
        project.write(services(f"a{app}"))
    project.commit()
    started = time.monotonic()
    with watching(project, APPS) as (process, _):
        print(f"{APPS} new apps are in sync after {time.monotonic() - started:.0f} s", flush=True)
        process.cpu_percent()
        for minute in range(minutes):
            ends, numbers = time.monotonic() + 60, range(minute * 20, minute * 20 + 20)
            heals = [heal(project, f"a{number % (APPS - 1) + 1}-{number % SERVICES}") for number in numbers]
            time.sleep(max(0, ends - time.monotonic()))
            print(
                f"minute {minute + 1}: {process.memory_info().rss / 2**20:.0f} MB,"
                f" {process.cpu_percent():.0f}% of a core;"
                f" {len(heals)} changes healed, in {statistics.median(heals):.2f} s",
                flush=True,
            )
    # The apps' intervals are staggered, so only a long one leaves a stretch with no reconciliation to measure.
    with watching(project, APPS, "--interval", "1h") as (process, _):
        until_quiet()
        print(f"between reconciliations, over 90 s: {process.cpu_percent(90):.1f}% of a core")


if __name__ == "__main__":
    with bench_project() as bench:
        bench.config["watch"], bench.environment["SECRET"] = {"webhook_secret_ref": "env:SECRET"}, "secret"
        latency(bench)
        at_scale(bench, int(sys.argv[1]) if sys.argv[1:] else 10)
