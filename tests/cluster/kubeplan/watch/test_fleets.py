"""`watch` over several apps and clusters: order, isolation, moves and the pending fleet plan."""

import json
import time
from pathlib import Path

import jsonschema

from kubeplan.views.json_schemas import schema_text
from kubeplan.watch import wakeups
from tests.support.cluster import eventually
from tests.support.daemons import ssh_key
from tests.support.objects import config_map, definition, deployment, namespace, widget
from tests.support.watching import Watch

OFTEN = ("--interval", "1s")
EVERYTHING = {"automated": True, "prune": True, "self_heal": True, "max_delete_percent": 100}


def automate(fleet, **defaults):
    fleet.config["defaults"] |= {"sync": EVERYTHING, **defaults}
    fleet.save()


def colour(fleet, cluster):
    return (fleet.read(cluster, "configmaps/settings") or {}).get("data", {}).get("colour")


def written_at(fleet, cluster, target):
    return [request.at for request in fleet.proxies[cluster].writes() if request.target == target]


def test_empty_clusters_come_up_in_order_and_a_newer_commit_mends_a_stuck_stage(fleet):
    automate(fleet)
    fleet.declare(operator=[definition(fleet.group), deployment("operator", outcome="hang")], app=[widget(fleet.group)])
    with Watch(fleet, *OFTEN) as watch:
        eventually(lambda: fleet.read("staging", "deployments/operator"), 45)
        # The definition is served by now, so only the operator's record says that it is still on its way.
        unrelated = fleet.commit({"README.md": "hello"})
        status = watch.until(lambda status: status["pending_revision"] == unrelated, "app.staging")
        assert (status["waits_for"], status["pending"][0]["kind"]) == (["operator.staging"], "Widget")
        told = "waits for the stage staging, where app.staging does not have the commit yet"
        watch.until_told(told, "operator.prod")
        assert told.encode() in watch.request("/").data
        eventually(lambda: told in watch.running.so_far())
        jsonschema.validate(watch.request("/api/status").json(), json.loads(schema_text("watch")))
        assert fleet.is_untouched("prod")
        assert "widgets/first" not in fleet.writes("staging")

        mended = fleet.declare(operator=[definition(fleet.group), deployment("operator")])
        watch.until_synced(mended, "app.prod")
    assert written_at(fleet, "staging", "widgets/first")[-1] < fleet.proxies["prod"].writes()[0].at
    assert fleet.writes("prod").index("deployments/operator") < fleet.writes("prod").index("widgets/first")


def rest_for_an_hour():
    wakeups._REST_FOR_EACH_SECOND, wakeups._LONGEST_REST = 1_000_000, 3600


def test_a_stuck_rollout_shows_in_the_json_and_the_metrics_and_puts_off_no_other_app(fleet):
    fleet.sync(slow=[deployment()], db=[config_map("db")], web=[config_map("web")])
    fleet.configure("web", depends_on=["db"])
    automate(fleet)
    revision = fleet.declare(
        slow=[deployment(outcome="image-pull")],
        db=[config_map("db", colour="green")],
        web=[config_map("web", colour="green")],
    )
    with Watch(fleet, "-e", "staging", "--interval", "1h", prepare=rest_for_an_hour) as watch:
        watch.until_synced(revision, "web.staging")

        status = watch.until(lambda status: status["objects"][0]["health"] == "progressing", "slow.staging")
        assert (status["health"], status["latest"]["status"]) == ("progressing", "running")
        assert status["latest"]["revision"] == revision != status["revision"]
        metric = 'kubeplan_app_health{app="slow",environment="staging",health="progressing"} 1.0'
        assert metric in watch.request("/metrics").data.decode()


def test_a_soak_outlasts_a_restart_and_a_split_and_holds_up_no_healing(fleet):
    fleet.sync(shop=[config_map(colour="blue")])
    fleet.config["rollout"][0]["soak"] = "1h"
    fleet.config["rollout"][1]["require_previous"] = True
    automate(fleet)
    revision = fleet.declare(shop=[config_map(colour="green")])
    with Watch(fleet, "-l", "tier=prod", *OFTEN, **fleet.elsewhere()) as prod:
        assert prod.until_told("shop.staging does not have the commit yet")["waits_for"] == ["shop.staging"]
        assert (list(prod.apps()), fleet.is_untouched("staging")) == (["shop.prod"], True)
        with Watch(fleet, "-e", "staging"):
            prod.until_told("waits for the stage staging to soak for 3600s")
        fleet.edit("prod", "configmaps/settings", {"data": {"colour": "red"}})
        eventually(lambda: colour(fleet, "prod") == "blue")

    fleet.config["rollout"][0]["soak"] = "3s"
    fleet.save()
    restarted = time.monotonic()
    with Watch(fleet) as watch:
        watch.until_synced(revision, "shop.prod")
    assert written_at(fleet, "prod", "configmaps/settings")[-1] > restarted + 3

    fleet.config["rollout"][0]["soak"] = "1h"
    fleet.save()
    with Watch(fleet) as watch:  # the record says that staging has soaked, and this commit does not change it
        watch.until_synced(fleet.commit({"README.md": "hello"}), "shop.prod")


def test_an_object_moves_in_place_and_a_broken_app_or_cluster_stalls_no_other(fleet):
    del fleet.config["rollout"]
    fleet.sync(blog=[config_map("blog")], shop=[config_map("shop"), config_map("data"), config_map("old")])
    uid = fleet.uid("configmaps/data")
    automate(fleet)
    fleet.proxies["prod"].fault = lambda request: 503
    fleet.write({"blog/kustomization.yaml": "resources: [absent.yaml]"})
    broken = fleet.declare(blog=[config_map("blog"), config_map("data")], shop=[config_map("shop", colour="red")])
    with Watch(fleet, *OFTEN) as watch:
        watch.until_synced(broken, "shop.staging")
        watch.until_told("is kept: it may have moved to blog.staging, which cannot be planned", "shop.staging")
        assert fleet.names("configmaps") == {"blog", "shop", "data", "old"}

        mended = fleet.commit({"blog/kustomization.yaml": "resources: [objects.yaml]"})
        for app in ("blog.staging", "shop.staging"):
            watch.until_synced(mended, app)
        eventually(lambda: fleet.names("configmaps") == {"blog", "shop", "data"})

        fleet.declare(shop=[config_map("shop", colour="red"), config_map("data")])
        watch.until_told("is also declared by blog.staging", "shop.staging")
        assert watch.apps()["shop.prod"]["state"] == "unknown"
    assert fleet.uid("configmaps/data") == uid
    assert [each.target for each in fleet.proxies["staging"].writes() if each.method == "DELETE"] == ["configmaps/old"]


def test_apps_that_need_each_other_come_up(fleet):
    automate(fleet, clusters=["staging"])
    del fleet.config["rollout"]
    other = f"{fleet.namespace}-other"
    revision = fleet.declare(
        base=[namespace(other), widget(fleet.group)],
        operator=[definition(fleet.group), config_map(namespace=other)],
    )
    with Watch(fleet) as watch:
        for app in ("base.staging", "operator.staging"):
            watch.until_synced(revision, app)
    assert "failed" not in {row["status"] for row in fleet.history()}


def test_what_needs_approvals_waits_in_one_fleet_plan_with_all_that_goes_with_it(fleet):
    fleet.configure("mail", depends_on=["shop"])
    fleet.sync(shop=[config_map(colour="blue"), config_map("data")], mail=[config_map("mail")], blog=[config_map("b")])
    alice = ssh_key(fleet.folder / "private", "alice", "ed25519")
    (fleet.folder / "approvers").write_text(f"alice {alice.public}\n")
    fleet.config["rollout"][1]["require_previous"] = True
    fleet.configure("shop", environments={"prod": {"approvals": {"required": 1, "allowed_signers": "approvers"}}})
    automate(fleet)
    revision = fleet.declare(
        shop=[config_map(colour="green")],
        mail=[config_map("mail", to="all")],
        blog=[config_map("b"), config_map("data")],
    )
    with Watch(fleet, *OFTEN) as watch:
        file = Path(watch.until(lambda status: status["plan_file"], "shop.prod")["plan_file"])
        assert (colour(fleet, "staging"), fleet.is_untouched("prod")) == ("green", True)
        assert [each.name for each in file.parent.iterdir()] == [file.name]
        assert watch.request("/api/status").json()["fleet_plan_file"] == str(file)
        plan = json.loads(file.read_text())
        assert [f"{each['app']}.{each['environment']}" for each in plan["plans"]] == [
            "blog.prod",
            "shop.prod",
            "mail.prod",
        ]
        assert "--take-over" not in watch.running.so_far()
        assert f"{file}, with the digest {plan['digest']}" in watch.running.so_far()
    fleet.run("apply", file, code=4)
    fleet.run("approve", file, "--key", alice.file)
    signed = file.read_bytes()

    with Watch(fleet) as watch:
        watch.until(lambda status: status["plan_file"] == str(file), "mail.prod")
        assert file.read_bytes() == signed
        fleet.run("apply", file)
        for app in ("shop.prod", "mail.prod", "blog.prod"):
            watch.until_synced(revision, app)
        eventually(lambda: not file.exists())
    assert not [each for each in fleet.proxies["prod"].writes() if each.method == "DELETE"]


def test_a_config_with_no_fleet_keys_keeps_a_pending_file_for_each_app(project):
    (project.folder / "approvers").touch()
    for name in ("shop", "blog"):
        project.configure(name, path=name, approvals={"required": 1, "allowed_signers": "approvers"})
    project.commit({"shop/a.yaml": config_map(), "blog/a.yaml": config_map("blog")})
    with Watch(project) as watch:
        files = [Path(watch.until_told("it is in the fleet plan", app)["plan_file"]) for app in ("shop", "blog")]
    assert [json.loads(file.read_text())["app"] for file in files] == ["shop", "blog"]
    assert {each.name for each in files[0].parent.iterdir()} == {"shop.json", "blog.json", "fleet_plan.json"}
