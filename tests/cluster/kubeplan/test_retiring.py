"""Apps that have left the config."""

import copy

from tests.cluster.planner.policy.test_enforcement import signers
from tests.support.objects import config_map
from tests.support.project import OTHER_KEY, Project

NO_DELETES = {"name": "stays", "kinds": ["ConfigMap"], "rule": "change.action != 'delete' || old.metadata.name != 'b'"}


def unclaimed(project, command="status", **options):
    report = project.run(command, "--format", "json", **options).json
    return [(each["app"], each["environment"], each["cluster"]) for each in report["unclaimed"]]


def remove(project, name):
    settings = project.config["apps"].pop(name)
    project.configure(next(iter(project.config["apps"])))
    return settings


def test_a_removed_app_is_reported_and_is_destroyed_under_the_rules_that_it_had(project):
    sign = signers(project, "ann")
    project.configure("b", path="b", approvals={"required": 1, "allowed_signers": "allowed_signers"})
    project.configure("b", policies=[NO_DELETES], windows=[{"allow": "* * * * *", "duration": "1h"}], plan_ttl="1d")
    project.configure("db", path="db")
    project.config["apps"].pop("shop")
    project.configure("db")
    project.commit({"b/objects.yaml": [config_map("b"), config_map("spare")], "db/objects.yaml": config_map("db")})
    project.run("plan", "--all", "-o", "all.json")
    project.run("approve", "all.json", "--key", project.folder / "keys" / "ann")
    project.run("apply", "all.json")
    settings = remove(project, "b")

    elsewhere = project.elsewhere()
    assert unclaimed(project, "drift", **elsewhere) == [("b", None, None)]
    for command in (["drift", "--format", "markdown"], ["status"], ["plan", "--all", "--detailed-exitcode"]):
        assert "b has a record in the namespace" in project.run(*command).out
    assert "have left the config" in project.run("rollback", "b", code=1).err
    missing = project.run("plan", "d-b", "--destroy", code=1).err  # no other test on this cluster has that name
    assert "no record of that name" in missing
    assert "db" not in missing.replace(str(project.folder), "")

    assert "stays: delete ConfigMap" in project.run("plan", "b", "--destroy", code=4, **elsewhere).err
    mistyped = project.run("plan", "b", "--destroy", "--forget", "ConfigMap/spar", code=1).err
    assert ("is not among" in mistyped, "spare" in mistyped) == (True, False)
    plan = project.plan("b", "--destroy", "--forget", "ConfigMap/b", **elsewhere)
    assert plan.actions == {"ConfigMap/spare": "delete"}
    project.run("verify", plan.file, code=4)
    project.apply(plan, code=4)
    sign(plan, "ann")
    project.configure("b", **settings)
    assert "the config now has it" in project.apply(plan, code=3).err
    remove(project, "b")
    project.config["defaults"] = {"scope": {"namespaces": ["another"]}}
    project.configure("db")
    assert "outside the scope" in project.apply(plan, code=4).err
    del project.config["defaults"]
    project.configure("db")
    project.apply(plan)

    assert project.names("configmaps") == {"b", "db"}
    assert "labels" not in project.get("configmaps/b")["metadata"]
    assert unclaimed(project) == []


def test_other_teams_records_are_left_out_and_limited_credentials_see_what_they_may(project, tmp_path):
    project.configure("blog", path="blog")
    project.commit({"app/a.yaml": config_map(), "blog/a.yaml": config_map("blog")})
    project.run("plan", "--all", "-o", "all.json")
    project.run("apply", "all.json")
    team = Project(tmp_path / "team", project.environment["PATH"], project.cluster, project.namespace)
    team.config["apps"] = {"wiki": team.config["apps"]["shop"]}
    team.configure("wiki")
    team.declare(config_map("wiki"))
    team.apply(team.plan())
    remove(project, "blog")
    project.use_account({"apiGroups": ["", "coordination.k8s.io"], "resources": ["*"], "verbs": ["*"]})

    report = project.run("status", "--format", "json").json
    assert [each["app"] for each in report["unclaimed"]] == ["blog"]
    assert f"could list only {project.namespace}" in report["unclaimed_gaps"][0]
    other_key = {"environment": {"KUBEPLAN_KEY": OTHER_KEY, "KUBEPLAN_STATE_DIR": str(tmp_path / "other")}}
    assert unclaimed(project, "drift", **other_key) == []
    assert "needs the key" in project.run("plan", "blog", "--destroy", code=4, **other_key).err
    assert "another config's" in project.run("plan", "wiki", "--destroy", code=4).err

    plan = project.plan("blog", "--destroy", "--forget")
    assert (plan.actions, [each["name"] for each in plan.json["forgotten"]]) == ({}, ["blog"])
    assert "1 forgotten and left running" in project.apply(plan).out
    assert project.names("configmaps") == {"settings", "blog", "wiki"}


def test_an_app_is_retired_from_one_cluster_of_a_fleet_and_then_from_all(fleet):
    fleet.sync(shop=[config_map()], blog=[config_map("blog")])
    before = copy.deepcopy(fleet.config)
    fleet.configure("blog", clusters=["staging"])
    assert unclaimed(fleet) == [("blog", "prod", "prod")]
    assert fleet.plan("blog", "-e", "prod", "--destroy").json["environment"] == "prod"

    fleet.config = before
    remove(fleet, "blog")
    plan = fleet.plan("blog", "--all", "--destroy")
    assert plan.actions == {name: {"ConfigMap/blog": "delete"} for name in ("blog.staging", "blog.prod")}
    fleet.apply(plan)
    assert unclaimed(fleet) == []
    assert fleet.read("prod", "configmaps/settings")["data"] == {"colour": "blue"}
