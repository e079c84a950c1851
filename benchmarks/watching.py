"""How fast `watch` heals and syncs, and what it costs when idle. Linux only, as it reads /proc."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import urllib3

from benchmarks.fleet import bench_project, service_objects
from benchmarks.timing import KUBEPLAN
from tests.support.cluster import eventually
from tests.support.project import Project

APPS, SERVICES = 100, 20
SYNC = {"automated": True, "self_heal": True}


@contextmanager
def watching(project: Project, apps: int) -> Iterator[tuple[int, str]]:
    log = project.folder / "watch.log"
    command = [KUBEPLAN, "watch", "--listen", "0"]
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
            yield process.pid, url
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


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds so far, and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf(
        "SC_PAGE_SIZE"
    ) / 2**20


def at_scale(project: Project, minutes: int) -> None:
    for app in range(1, APPS):
        add_app(project, f"a{app}")
        project.write(services(f"a{app}"))
    project.commit()
    with watching(project, APPS) as (pid, _):
        shares = []
        for minute in range(minutes):
            for number in range(minute * 10, minute * 10 + 10):
                heal(project, f"a{number % (APPS - 1) + 1}-{number % SERVICES}")
            time.sleep(15)
            before = usage(pid)[0]
            time.sleep(30)
            seconds, megabytes = usage(pid)
            shares.append((seconds - before) / 30)
            print(
                f"minute {minute + 1}: {megabytes:.0f} MB; {shares[-1]:.1%} of a core in 30 s with no change",
                flush=True,
            )
        print(f"idle, at the median: {statistics.median(shares):.1%} of a core")


if __name__ == "__main__":
    with bench_project() as bench:
        bench.config["watch"], bench.environment["SECRET"] = {"webhook_secret_ref": "env:SECRET"}, "secret"
        latency(bench)
        at_scale(bench, int(sys.argv[1]) if sys.argv[1:] else 10)
