import base64
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.objects import chart, config_map, deployment, secret, service
from tests.support.project import KEY, OTHER_KEY, as_yaml


def colour(project, name="settings"):
    return project.get(f"configmaps/{name}")["data"]["colour"]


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


def test_a_record_too_large_for_one_config_map_is_split_and_read_back(project):
    noise = random.Random(1)
    objects = [secret(f"s{number}", blob=base64.b64encode(noise.randbytes(400_000)).decode()) for number in range(2)]
    project.sync(*objects)

    assert sum(".part-" in item["metadata"]["name"] for item in project.get("configmaps")["items"]) > 3
    project.run("plan", "--detailed-exitcode", "--refresh", **project.elsewhere())


def edit_head(project, old):
    project.patch(
        "configmaps/kubeplan-shop",
        {"data": {"head": project.get("configmaps/kubeplan-shop")["data"]["head"].replace("succeeded", "failed")}},
    )


def put_back_old_head(project, old):
    project.patch("configmaps/kubeplan-shop", {"data": old})


def copy_record(project, old):
    data = project.get("configmaps/kubeplan-shop")["data"]
    project.delete("configmaps/kubeplan-shop")
    project.post("configmaps", {"metadata": {"name": "kubeplan-shop"}, "data": data})


def delete_record(project, old):
    project.delete("configmaps/kubeplan-shop")


def edit_parts(project, old):
    shutil.rmtree(project.state)
    for item in project.get("configmaps")["items"]:
        if "binaryData" in item:
            project.patch(f"configmaps/{item['metadata']['name']}", {"binaryData": {"gzip": "AAAA"}})


@pytest.mark.parametrize("meddle", [edit_head, put_back_old_head, copy_record, delete_record, edit_parts])
def test_a_record_that_was_meddled_with_is_refused_until_recovered(project, meddle):
    project.sync(config_map())
    old = project.get("configmaps/kubeplan-shop")["data"]
    project.sync(config_map(), service(), deployment(resources={"limits": {"cpu": "1000m"}}))
    project.declare(config_map(colour="red"), deployment(resources={"limits": {"cpu": "1000m"}}))
    meddle(project, old)

    assert "kubeplan recover shop" in project.run("plan", code=4).err
    project.run("recover")

    plan = project.sync()
    assert plan.actions == {"ConfigMap/settings": "update", "Service/web": "delete"}
    assert plan.causes == {"data.colour": ("git", None)}


def test_apply_writes_nothing_when_the_record_was_edited(project):
    project.sync(config_map())
    project.declare(config_map(colour="red"))
    plan = project.plan()
    edit_head(project, None)

    project.apply(plan, code=4)

    assert colour(project) == "blue"


def test_recover_survives_a_lost_key_and_keeps_generated_values(project):
    random_secret = (
        "apiVersion: v1\nkind: Secret\nmetadata: {name: credentials}\nstringData: {password: '{{ randAlphaNum 9 }}'}\n"
    )
    project.commit(chart(secret=random_secret, settings=as_yaml(config_map())))
    project.sync()
    labels = project.get("configmaps/settings")["metadata"]["labels"]
    project.post("configmaps", {"metadata": {"name": "lookalike", "labels": labels}})
    project.environment["KUBEPLAN_KEY"] = OTHER_KEY
    project.run("plan", code=4)

    project.run("recover")

    project.assert_settled()
    assert {item["name"] for item in project.run("inventory", "--format", "json").json} == {"credentials", "settings"}


def test_a_key_rotates_through_old_key_refs(project):
    project.sync(secret(a="1"), secret("untouched", a="1"))
    project.declare(secret(a="2"), secret("untouched", a="1"))
    made_before = project.plan()
    project.environment |= {"KUBEPLAN_KEY": OTHER_KEY, "OLD_KEY": KEY}
    project.config["secrets"] = {"old_key_refs": ["env:OLD_KEY"]}
    project.configure()

    project.apply(made_before)

    project.assert_settled()
    assert list(project.plan(command="rollback").fields) == ["data.a"]

    del project.config["secrets"]
    project.configure()
    project.run("plan", "--detailed-exitcode", "--refresh", **project.elsewhere())


def test_rollback_goes_to_the_previous_or_a_named_release_with_no_git(project):
    first = project.declare(config_map(colour="one"), secret(a="1"))
    project.sync()
    project.sync(config_map(colour="two"), service())
    project.sync(config_map(colour="three"), service())
    project.sync()
    shutil.rmtree(project.repository)
    shutil.rmtree(project.state / "git")

    project.apply(project.plan(command="rollback"))
    assert colour(project) == "two"
    project.apply(project.plan("--to", "1", command="rollback"))

    assert (colour(project), project.names("services"), project.get("secrets/credentials")["data"]) == (
        "one",
        set(),
        {"a": "MQ=="},
    )
    assert (
        project.history()[0].items()
        >= {"serial": 6, "operation": "rollback", "revision": first, "returns_to": 1}.items()
    )
    assert "has no release 9" in project.run("rollback", "--to", "9", code=1).err


def test_rollback_after_a_failure_restores_the_release_in_service_on_any_machine(project):
    project.sync(deployment(), config_map())
    project.declare(deployment(image="web:2", outcome="image-pull"), config_map(colour="red"), service())
    project.apply(project.plan(), "--timeout", "0.2s", code=1)

    plan = project.plan(command="rollback", **project.elsewhere())
    project.apply(plan, **project.elsewhere())

    assert plan.actions == {"ConfigMap/settings": "update", "Deployment/web": "update", "Service/web": "delete"}
    assert (colour(project), project.names("services")) == ("blue", set())
    assert [row["status"] for row in project.history()] == ["succeeded", "failed", "succeeded"]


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
    ]
    project.apply(project.plan(command="rollback"))
    assert colour(project) == "c5"
