"""Bad and oversized input, which needs no cluster."""

import os
import pty
import subprocess
import sys

import pytest
import yaml

from planner.model import limits
from tests.support.objects import chart, config_map, deployment, secret

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
BOMB = (
    HEAD
    + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
    + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (HEAD + "data:\n  a: '1'\n  b: '2'\n  a: '3'\n", "app/a.yaml:7: the key `a` is here and also on line 5"),
        ('{"kind": "A",\n "kind": "B"}', "app/a.yaml:2: the key `kind` is here and also on line 1"),
        (HEAD + "data:\n\ta: b\n", "indent with spaces"),
        (HEAD + "data:\n<<<<<<< HEAD\n  a: b\n=======\n", "merge conflict"),
        (HEAD + "data: {a: {{ .Values.a }} }\n", "only a Helm chart may"),
        (HEAD.encode() + b"data: {a: caf\xe9}\n", "app/a.yaml:4: is not UTF-8"),
        (HEAD.replace("{name: a}", "{name: a, labels: {version: 1.10}}"), "metadata.labels.version: must be text"),
        (f"```yaml\n{HEAD}```\n", "Markdown fence"),
        (HEAD.replace("kind: ", "kind:\xa0"), "app/a.yaml:2: holds a no-break space"),
        (BOMB, "aliases expand to more than 1,000,000 values"),
        (HEAD + "a: " + "[" * 100_000, "nested more than 100 levels"),
        ('{"a":' * 100_000, "nested more than 100 levels"),
        (b"#" * (limits.FILE_BYTES + 1), "app/a.yaml is over the limit of 32 MiB"),
        ("apiVersion: v1\nkind: List\nitems:\n" + "- {}\n" * (limits.OBJECTS + 1), "more than 50,000 objects"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_bad_manifest_is_refused_by_name(offline, content, complaint):
    offline.commit({"app/a.yaml": content})

    assert complaint in offline.run("render", code=1).err


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
@pytest.mark.parametrize("target", ["../../kubeplan.yaml", "/etc/hostname", "link.yaml", "."])
def test_a_symlink_that_leaves_the_repository_or_loops_is_refused(offline, target, flags):
    offline.write({"app/a.yaml": config_map()})
    (offline.repository / "app" / "link.yaml").symlink_to(target)
    offline.commit()

    assert "app/link.yaml" in offline.run("render", *flags, code=4).err


def test_a_symlink_within_the_repository_is_followed(offline):
    offline.write({"common/a.yaml": config_map(), "app/b.yaml": secret(password="hunter2")})
    (offline.repository / "app" / "common").symlink_to("../common")
    offline.commit()

    rendered = list(yaml.safe_load_all(offline.run("render").out))

    assert [(item["metadata"], item["data"]) for item in rendered] == [
        ({"name": "credentials", "namespace": "shop"}, {"password": "(sensitive)"}),
        ({"name": "settings", "namespace": "shop"}, {"colour": "blue"}),
    ]


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({}, {"path": "../outside"}),
        (chart(), {"helm": {"values_files": ["../../kubeplan.yaml"]}}),
        ({"app/kustomization.yaml": {"resources": ["../../outside"]}}, {}),
        ({"app/kustomization.yaml": {"configMapGenerator": [{"name": "a", "files": ["/etc/hostname"]}]}}, {}),
    ],
)
def test_a_path_that_leaves_the_repository_is_refused(offline, files, settings):
    offline.configure(**settings)
    offline.commit(files)

    assert "leaves the repository" in offline.run("render", code=4).err


@pytest.mark.parametrize(
    ("files", "program"), [(chart(), "helm"), ({"app/kustomization.yaml": {"resources": []}}, "kustomize")]
)
def test_a_missing_renderer_says_how_to_get_it(offline, files, program):
    offline.commit(files)

    error = offline.run("render", code=1, environment={"PATH": str(offline.folder)}).err

    assert f"needs `{program}`" in error
    assert "https://" in error


def test_every_fault_of_the_config_comes_with_its_line(offline):
    (offline.folder / "kubeplan.yaml").write_text(
        "repositories:\n  platform: {url: ., ref_overide: ref}\napps:\n  shop:\n    namespace: 2024\n   "
        " prune: 'no'\n    plan_ttl: soon\n"
        "    ignore:\n      - {kind: Deployment, field: [a]}\n    environments:\n      prod: {helm: {value: {}}}\n"
    )

    error = offline.run("plan", code=1).err

    for line in (
        "kubeplan.yaml:2: repositories.platform.ref_overide: is not a known key. Did you mean `ref_override`?",
        "kubeplan.yaml:5: apps.shop.namespace: must be text, but YAML reads it as a number",
        "kubeplan.yaml:6: apps.shop.prune: must be true or false",
        "kubeplan.yaml:7: apps.shop.plan_ttl: must be a duration",
        "kubeplan.yaml:9: apps.shop.ignore[0].field: is not a known key. Did you mean `fields`?",
        "kubeplan.yaml:11: apps.shop.environments.prod.helm.value: is not a known key. Did you mean `values`?",
    ):
        assert line in error


def test_bad_usage_exits_1_and_names_the_nearest(offline):
    assert "Did you mean `shop`?" in offline.run("plan", "shpo", code=1).err
    assert "--refresh" in offline.run("plan", "--refersh", code=1).err
    assert "cannot read nowhere.json" in offline.run("show", "nowhere.json", code=1).err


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
