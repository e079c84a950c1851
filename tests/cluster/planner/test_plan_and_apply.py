import hashlib
import json
import shutil
import stat
import time

import pytest

from tests.support.cluster import eventually
from tests.support.objects import config_map, definition, deployment, namespace, secret, service, widget
from tests.support.project import OTHER_KEY

IMAGE = "spec.template.spec.containers[name=app].image"


def test_the_plan_file_has_the_contracted_shape(project):
    project.sync(deployment(), config_map())
    project.kubectl("set", "image", "deployment/web", "app=web:hotfix")
    revision = project.declare(deployment(image="web:2"), config_map())

    plan = project.plan()

    assert project.run("show", plan.file, "--format", "json").json == plan.json
    assert list(plan.json)[:2] == ["format", "digest"]
    assert list(plan.json)[-1] == "bodies"
    assert plan.json["format"] == "kubeplan.plan/v1"
    assert (plan.json["app"], plan.json["environment"], plan.json["config"]) == ("shop", None, None)
    assert (
        plan.json["source"].items()
        >= {"source": f"git:{project.repository}//app", "ref": "refs/heads/main", "revision": revision}.items()
    )
    assert plan.json["summary"] == {"create": 0, "adopt": 0, "update": 1, "replace": 0, "delete": 0, "unchanged": 1}
    [change] = plan.changes
    assert (
        change.items()
        >= {
            "action": "update",
            "api_version": "apps/v1",
            "kind": "Deployment",
            "namespace": project.namespace,
            "name": "web",
        }.items()
    )
    [field] = change["fields"]
    assert field.pop("changed_at")
    assert field == {
        "path": IMAGE,
        "cause": "conflict",
        "changed_by": "kubectl-set",
        "last_applied": "web:1",
        "live": "web:hotfix",
        "target": "web:2",
    }


def test_apply_needs_no_repository_and_show_needs_nothing(project, tmp_path_factory):
    project.declare(config_map(text="caf\u00e9 \U0001f680 \x85 \u2028"))
    plan = project.plan()
    shutil.rmtree(project.repository)
    shutil.rmtree(project.state)

    shown = project.run(
        "show",
        plan.file,
        folder=tmp_path_factory.mktemp("bare"),
        environment={"KUBEPLAN_KEY": None, "KUBECONFIG": None},
    )
    project.apply(plan)

    assert plan.text.startswith(shown.out)
    assert project.get("configmaps/settings")["data"] == {"text": "caf\u00e9 \U0001f680 \x85 \u2028"}


def test_a_namespace_a_definition_and_their_users_take_one_apply(project):
    group, fresh = f"{project.namespace}.example.com", f"{project.namespace}-new"
    project.configure(namespace=fresh)

    plan = project.sync(widget(group), config_map(), definition(group), namespace(fresh))

    assert [change["kind"] for change in plan.changes] == [
        "CustomResourceDefinition",
        "Namespace",
        "ConfigMap",
        "Widget",
    ]
    assert [change["validated"] for change in plan.changes] == [True, True, False, False]


def test_a_definition_and_its_object_gain_a_field_together(project):
    group = f"{project.namespace}.example.com"
    project.sync(definition(group), widget(group, size=2))

    project.sync(
        definition(group, {"size": {"type": "integer"}, "colour": {"type": "string"}}),
        widget(group, size=2, colour="red"),
    )

    assert project.get(f"widgets.{group}/first")["spec"] == {"size": 2, "colour": "red"}


@pytest.mark.parametrize("written_as", ["an update", "a new object", "a hook"])
def test_an_object_waits_for_a_server_that_is_slow_to_go_by_its_changed_definition(project, proxy, written_as):
    group = f"{project.namespace}.example.com"
    project.sync(definition(group), *([widget(group, size=2)] if written_as == "an update" else []))
    coloured = widget(group, size=2, colour="red")
    if written_as == "a hook":
        coloured["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PostSync"}
    project.declare(definition(group, {"size": {"type": "integer"}, "colour": {"type": "string"}}), coloured)
    plan = project.plan()
    held_back = []

    def refusals():
        return [seen for seen in proxy.seen if seen.is_write and b"field not declared" in seen.reply]

    def change_the_definition_late(request):
        if request.is_write and "/customresourcedefinitions/" in request.path:
            held_back.append((request.path, json.loads(request.body)))
            request.path += "&dryRun=All"
        elif held_back and len(refusals()) == 2:
            project.cluster.request("PATCH", *held_back.pop(), "application/apply-patch+yaml")

    proxy.fault = change_the_definition_late
    project.apply(plan)

    assert len(refusals()) >= 2
    assert project.get(f"widgets.{group}/first")["spec"] == {"size": 2, "colour": "red"}


def test_an_object_that_breaks_a_tightened_definition_is_flagged_and_then_refused(project, proxy):
    group = f"{project.namespace}.example.com"
    loose, tight = (definition(group, {"size": {"type": "integer", "maximum": most}}) for most in (50, 5))
    project.sync(loose, widget(group, size=1))
    loose["metadata"]["labels"] = {"team": "web"}
    project.declare(loose, widget(group, size=20))
    assert "old schema" not in project.plan().text

    project.declare(tight, widget(group, size=20))
    plan = project.plan()
    assert "validated only against the old schema of its CustomResourceDefinition" in plan.text
    cluster, sent_at = project.cluster, []
    trial = cluster.server + cluster.path(project.namespace, f"widgets.{group}") + "?dryRun=All"

    def is_refused():
        too_large = widget(group, size=20) | {"metadata": {"name": "trial"}}
        headers = {"Authorization": f"Bearer {cluster.token}"}
        return cluster.pool.request("POST", trial, json=too_large, headers=headers).status == 422

    def wait_for_the_new_schema(request):  # on a busy machine, the server may take longer than apply's pause
        if request.is_write and request.target == "widgets/first":
            sent_at.append(request.at)
            eventually(is_refused)

    proxy.fault = wait_for_the_new_schema
    failed = project.apply(plan, code=1)

    assert "To plan anew: kubeplan plan shop" in failed.err
    assert project.get(f"widgets.{group}/first")["spec"] == {"size": 1}
    assert proxy.writes()[-1].target == f"customresourcedefinitions/widgets.{group}"
    assert sent_at[0] - proxy.writes()[-1].at >= 0.5


def test_a_namespace_or_kind_that_nothing_creates_is_an_error(project):
    project.declare(config_map(namespace="nowhere"), widget("nothing.example.com") | {"kind": "Gadget"})

    error = project.run("plan", code=1).err

    assert "the namespace nowhere does not exist and nothing creates it" in error
    assert "no kind Gadget in nothing.example.com" in error


def test_create_namespace_makes_one_that_the_app_never_deletes(project):
    fresh = f"{project.namespace}-new"
    project.configure(namespace=fresh, create_namespace=True)

    assert project.sync(config_map()).actions == {f"Namespace/{fresh}": "create", "ConfigMap/settings": "create"}
    assert project.plan("--destroy").actions == {"ConfigMap/settings": "delete"}


@pytest.mark.parametrize(
    ("meddle", "complaint"),
    [
        (
            lambda project: project.patch("configmaps/a", {"data": {"colour": "green"}}),
            'data.colour: "blue" -> "green" (by kubectl-edit)',
        ),
        (lambda project: project.patch("configmaps/a", {"metadata": {"labels": {"x": "y"}}}), "metadata.labels.x"),
        (lambda project: project.delete("configmaps/a"), "/a: it was deleted"),
        (lambda project: project.post("configmaps", config_map("new")), "/new: someone else has created it"),
        (lambda project: project.patch("configmaps/old", {"data": {"more": "x"}}), "/old: data.more"),
    ],
)
def test_a_stale_plan_is_refused_before_the_first_write(project, proxy, meddle, complaint):
    project.sync(config_map("a"), config_map("old"))
    project.declare(config_map("a", colour="red"), config_map("new"), service())
    plan = project.plan()
    meddle(project)
    proxy.seen.clear()

    assert complaint in project.apply(plan, code=3).err
    assert all("/leases" in request.path for request in proxy.seen if request.is_write)


def test_status_churn_and_untouched_objects_leave_a_plan_fresh(project):
    project.declare(deployment(spec={"replicas": 2}), config_map())
    project.apply(project.plan(), "--no-wait")
    project.declare(deployment(spec={"replicas": 2}, image="web:2"), config_map())
    plan = project.plan()
    project.kubectl("rollout", "restart", "deployment/web")
    project.patch("configmaps/settings", {"data": {"colour": "green"}})
    eventually(
        lambda: project.get("deployments/web")["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "2"
    )

    project.apply(plan)

    assert (
        "kubectl.kubernetes.io/restartedAt"
        in project.get("deployments/web")["spec"]["template"]["metadata"]["annotations"]
    )
    assert project.get("configmaps/settings")["data"] == {"colour": "green"}


def test_a_plan_applies_once_and_only_one_plan_of_a_serial_does(project):
    project.sync(config_map())
    project.declare(config_map(colour="red"))
    first, second = project.plan(), project.plan("--refresh", "--take-over", **project.elsewhere())
    project.run("status")

    project.apply(first)

    assert "already applied" in project.apply(first, code=3).err
    project.apply(first, code=3, **project.elsewhere("third"))
    project.apply(second, code=3, **project.elsewhere())


def test_an_altered_plan_is_refused(project):
    project.declare(config_map())
    plan = project.plan()
    forged = json.loads(plan.file.read_text().replace("blue", "evil"))
    plan.file.write_text(json.dumps(forged))
    assert "does not match its digest" in project.apply(plan, code=4).err
    project.run("show", plan.file, code=4)

    covered = {name: value for name, value in forged.items() if name not in ("digest", "mac", "approvals")}
    forged["digest"] = (
        "sha256:"
        + hashlib.sha256(
            json.dumps(covered, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
        ).hexdigest()
    )
    plan.file.write_text(json.dumps(forged))

    assert "its MAC does not match" in project.apply(plan, code=4).err
    assert not project.names("configmaps")


def test_a_plan_needs_its_key_and_none_is_generated_in_its_place(project):
    project.declare(config_map())
    plan = project.plan()

    assert "needs the key" in project.apply(plan, code=4, environment={"KUBEPLAN_KEY": OTHER_KEY}).err
    project.apply(plan)
    assert "KUBEPLAN_KEY" in project.run("plan", code=4, environment={"KUBEPLAN_KEY": None}).err
    assert not (project.state / "key").exists()


def test_the_state_folder_is_private_and_holds_a_generated_key(project):
    del project.environment["KUBEPLAN_KEY"]

    project.sync(secret(password="hunter2"))

    assert stat.S_IMODE(project.state.stat().st_mode) == 0o700
    assert stat.S_IMODE((project.state / "key").stat().st_mode) == 0o600
    assert (project.state / ".gitignore").read_text() == "*\n"


def test_a_plan_expires_and_a_digest_pins_it(project):
    project.configure(plan_ttl="1s")
    project.declare(config_map())
    plan = project.plan()
    time.sleep(1.1)

    assert "not the one that --digest names" in project.apply(plan, "--digest", "sha256:00", code=4).err
    assert "expired" in project.apply(plan, "--digest", plan.json["digest"], code=3).err


def test_a_worktree_preview_sees_uncommitted_files_and_cannot_be_applied(project):
    project.sync(config_map())
    project.write(
        {"app/new.yaml": config_map("new"), "app/local.yaml": config_map("local"), ".gitignore": "local.yaml\n"}
    )

    preview = project.plan("--worktree")

    assert preview.actions == {"ConfigMap/new": "create"}
    assert "preview" in project.apply(preview, code=4).err
    project.assert_settled()


def test_an_empty_plan_advances_the_release_and_writes_no_object(project, proxy):
    project.sync(config_map(), deployment(resources={"limits": {"cpu": "1"}}))
    revision = project.declare(config_map(), deployment(resources={"limits": {"cpu": "1000m"}}))
    proxy.seen.clear()

    project.apply(project.plan())

    assert not proxy.writes()
    assert project.history()[0].items() >= {"serial": 2, "revision": revision}.items()


def test_a_plan_of_unchanged_objects_lists_each_kind_and_asks_about_none(project, proxy):
    project.sync(*(make(f"n{number}") for number in range(30) for make in (config_map, service)))
    proxy.seen.clear()

    project.plan()

    assert {request.method for request in proxy.seen} == {"GET"}
    assert len(proxy.seen) <= 6  # the record and its namespace, two for discovery, and one for each kind


def test_environments_have_their_own_settings_and_history(project):
    other = f"{project.namespace}-prod"
    project.configure(environments={"test": None, "prod": {"namespace": other, "create_namespace": True}})
    project.declare(config_map())

    assert "say which environment" in project.run("plan", code=1).err
    assert "Did you mean `prod`?" in project.run("plan", "-e", "prd", code=1).err
    project.apply(project.plan("-e", "prod"))

    assert [row["environment"] for row in project.history()] == ["prod"]
    assert project.plan("-e", "test").actions == {"ConfigMap/settings": "create"}


def test_status_inventory_and_history_report_what_runs(project):
    revision = project.declare(deployment(), config_map())
    plan = project.plan()
    project.apply(plan, "--ticket", "CHG-1")
    project.patch("configmaps/settings", {"data": {"colour": "green"}})
    newer = project.commit({"app/more.yaml": config_map("more")})

    [status] = project.run("status", "--format", "json").json["apps"]
    inventory = project.run("inventory", "--format", "json").json
    [row] = project.history()

    assert (
        status.items()
        >= {"revision": revision, "pending_revision": newer, "sync": "drifted", "health": "healthy"}.items()
    )
    assert {item["kind"]: (item["sync"], item["health"]) for item in status["objects"]} == {
        "ConfigMap": ("drifted", None),
        "Deployment": ("synced", "healthy"),
    }
    assert {item["name"]: item["uid"] for item in inventory} == {
        "settings": project.uid("configmaps/settings"),
        "web": project.uid("deployments/web"),
    }
    expected = {
        "serial": 1,
        "operation": "apply",
        "status": "succeeded",
        "plan_digest": plan.json["digest"],
        "ticket": "CHG-1",
        "cluster_user": "admin",
    }
    assert row.items() >= expected.items()
    for command in ("status", "inventory", "history"):
        assert revision[:12] in project.run(command).out
