import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.colours import colour
from tests.support.objects import config_map, deployment, secret, service


@pytest.mark.parametrize("state", ["missing", "outdated", "damaged"])
def test_the_state_file_catches_up_with_causes_and_deletes_still_right(project, state):
    project.sync(config_map(), config_map("first"))
    project.declare(config_map(colour="red", size="1"), config_map("second"), secret(a="1"))
    project.apply(project.plan(**project.elsewhere()), **project.elsewhere())
    if state == "missing":
        shutil.rmtree(project.state)
    elif state == "damaged":
        (project.state / "state.db").write_bytes(b"not a database" * 1000)
    project.patch("configmaps/settings", {"data": {"colour": "green"}})

    plan = project.sync(config_map(colour="red", size="2"), secret(a="1"))

    assert plan.actions == {"ConfigMap/settings": "update", "ConfigMap/second": "delete"}
    assert plan.causes == {"data.colour": ("drift", "kubectl-edit"), "data.size": ("git", None)}
    assert [file.read_bytes()[:14] for file in project.state.glob("state.db.damaged-*")] == [b"not a database"] * (
        state == "damaged"
    )


def test_damage_deep_in_the_state_file_is_mended_in_the_same_run(project):
    project.sync(config_map())
    data = (project.state / "state.db").read_bytes()
    (project.state / "state.db").write_bytes(data[:20480] + b"\xff" * (len(data) - 20480))

    assert "was damaged" in project.run("plan", "--detailed-exitcode").err


def test_a_state_file_of_a_newer_version_is_left_alone(project):
    project.sync(config_map())
    with closing(sqlite3.connect(project.state / "state.db")) as db, db:
        db.execute("PRAGMA user_version = 999")

    assert "written by a newer kubeplan" in project.run("plan", code=1).err


def test_history_tells_what_changed_in_a_release_and_in_one_object(project):
    project.sync(config_map(), service())
    project.sync(config_map(), service(type="NodePort"))
    project.sync(config_map(colour="red"), service(type="NodePort"))

    rows = project.history("--object", "configmap/settings")

    assert [(row["serial"], [change["action"] for change in row["changes"]]) for row in rows] == [
        (3, ["update"]),
        (1, ["create"]),
    ]
    assert 'data.colour: "blue" -> "red"' in project.run("history", "--serial", "3").out


def test_commits_that_change_nothing_push_no_change_out_of_the_history(project):
    project.configure(history={"keep": 2, "releases": 1})
    for each in ("blue", "green"):
        project.declare(config_map(colour=each))
        project.apply(project.plan())
    for number in range(3):
        project.commit({"README.md": str(number)})
        project.apply(project.plan())

    assert [row["serial"] for row in project.history()] == [5, 4, 2, 1]
    assert 'data.colour: "blue" -> "green"' in project.run("history", "--serial", "2").out


def test_retention_bounds_the_state_and_spares_the_release_in_service(project):
    project.configure(history={"keep": 2})

    def bodies():
        with closing(sqlite3.connect(project.state / "state.db")) as db:
            return db.execute("SELECT count(*) FROM bodies").fetchone()[0]

    counts = []
    for number in range(6):
        project.declare(config_map(colour=f"c{number}"), service())
        project.apply(project.plan())
        counts.append(bodies())
    for number in range(3):
        project.declare(deployment(image=f"web:{number}", outcome="hang"))
        project.apply(project.plan(), "--timeout", "0.1s", code=1)

    assert counts[-1] == counts[2]
    assert [(row["serial"], row["status"]) for row in project.history()] == [
        (9, "failed"),
        (8, "failed"),
        (6, "succeeded"),
        (5, "succeeded"),  # the record keeps it for rollback
    ]
    project.apply(project.plan(command="rollback"))
    assert colour(project) == "c5"
