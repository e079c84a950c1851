import os
import pty
import subprocess
import sys

import pytest
import yaml

from kubeplan.config.loader import Config
from planner.model import limits
from tests.support.objects import config_map, deployment


def test_bad_usage_exits_1_and_names_the_nearest(offline):
    assert "Did you mean `shop`?" in offline.run("plan", "shpo", code=1).err
    assert "--refresh" in offline.run("plan", "--refersh", code=1).err
    assert "cannot read nowhere.json" in offline.run("show", "nowhere.json", code=1).err


def press_ctrl_c_while_the_config_is_read():
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    Config.__init__ = interrupt


def test_an_early_ctrl_c_ends_as_a_later_one_does(offline):
    assert "Error: interrupted" in offline.run("plan", code=1, prepare=press_ctrl_c_while_the_config_is_read).err


def test_an_oversized_plan_is_refused_unread(offline):
    with (offline.folder / "huge.json").open("wb") as file:
        file.truncate(limits.PLAN_BYTES + 1)

    assert "over the limit of 512 MiB" in offline.run("show", "huge.json", code=1).err


def test_init_finds_each_app_and_overwrites_nothing(offline):
    overlay = {"resources": ["../../base"], "namespace": "store"}
    offline.commit(
        {
            "charts/web/Chart.yaml": "name: web\n",
            "k8s/a.yaml": config_map(namespace="tools"),
            "k8s/more/b.yaml": deployment(),
        }
        | {"shop/base/kustomization.yaml": {"resources": []}, "shop/overlays/prod/kustomization.yaml": overlay}
    )

    offline.run("init", folder=offline.repository)

    apps = yaml.safe_load((offline.repository / "kubeplan.yaml").read_text())["apps"]
    assert {name: (app["path"], app["namespace"]) for name, app in apps.items()} == {
        "web": ("charts/web", "web"), "repository": ("k8s", "tools"), "shop-prod": ("shop/overlays/prod", "store"),
    }  # fmt: skip
    assert (
        len(offline.run("render", "repository", "--format", "json", folder=offline.repository / "k8s").json["items"])
        == 2
    )
    assert "already exists" in offline.run("init", code=1, folder=offline.repository).err


def test_version_help_completion_and_keys(offline):
    completing = {"_KUBEPLAN_COMPLETE": "complete_bash", "COMP_WORDS": "kubeplan plan sh", "COMP_CWORD": "2"}

    assert offline.run("--version").out.startswith("kubeplan 0.")
    assert "kubeplan apply shop.plan.json" in offline.run("apply", "--help").out
    assert offline.run(environment=completing).out.split() == ["shop"]
    assert offline.run("key", "generate").out != offline.run("key", "generate").out


@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_asks_for_none(offline, environment, coloured):
    ours, theirs = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "kubeplan", "show", "nowhere"], stderr=theirs, env=offline.environment | environment
    )

    assert (b"\x1b[31m" in os.read(ours, 1000)) == coloured
    assert "\x1b" not in offline.run("show", "nowhere", code=1).err
