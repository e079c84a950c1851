"""Keeps what this version leaves with a user, for `tests/stored`. Run it once for each release."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from benchmarks.fleet import bench_project
from tests.support.daemons import ssh_key
from tests.support.objects import config_map, deployment, hook, secret, service
from tests.support.project import Project

VERSION = version("kubeplan")
FOLDER = Path(__file__).parents[1] / "tests" / "stored" / VERSION
PLURALS = ("configmaps", "secrets", "services", "deployments")


def anonymous() -> None:
    socket.gethostname = lambda: "example"


def objects(number: int) -> list[dict]:
    return [
        config_map(release=str(number)),
        config_map(f"only-in-{number}"),
        config_map("announcement", hook("PostSync")),
        secret(password=f"password-{number}"),
        service(clusterIP="None"),
        deployment(spec={"replicas": 0}, image=f"web:{number}"),
    ]


def store(project: Project) -> None:
    """Two releases, a change by hand, and an approved plan for a third release."""
    namespace = project.namespace = f"stored-{VERSION.replace('.', '-')}"
    project.cluster.create_namespace(namespace)
    project.environment["USER"] = "operator"
    project.configure_repository(url="repository")
    project.configure(namespace=namespace, plan_ttl=0)
    for number in (1, 2):
        project.declare(*objects(number))
        project.apply(project.plan(prepare=anonymous), "--ticket", f"CHG-{number}", prepare=anonymous)
    project.patch("configmaps/settings", {"data": {"debug": "true"}})
    project.declare(*objects(3))
    plan, key = project.plan(prepare=anonymous), ssh_key(project.folder, "approver")

    FOLDER.mkdir()
    project.run("approve", plan.file, "--key", key.file, "-o", FOLDER / "plan.json")
    (FOLDER / "approvers").write_text(f"approver@example.com {key.public}\n")
    (FOLDER / "history.json").write_text(project.run("history", "--format", "json").out)
    shutil.copy(project.folder / "kubeplan.yaml", FOLDER)
    shutil.copy(project.repository / "app" / "objects.yaml", FOLDER)
    with closing(sqlite3.connect(project.state / "state.db")) as db:
        db.execute("VACUUM INTO ?", [str(FOLDER / "state.db")])
    names = {plural: [item["metadata"]["name"] for item in project.get(plural)["items"]] for plural in PLURALS}
    held = {f"namespaces/{namespace}": project.get(f"namespaces/{namespace}")} | {
        f"{plural}/{name}": project.get(f"{plural}/{name}")
        for plural in PLURALS
        for name in names[plural]
        if name != "kube-root-ca.crt"
    }
    (FOLDER / "cluster.json").write_text(json.dumps(held, indent=1) + "\n")


if __name__ == "__main__":
    if FOLDER.exists():
        raise SystemExit(f"version {VERSION} is stored already, and must never change")
    with bench_project() as bench:
        store(bench)
