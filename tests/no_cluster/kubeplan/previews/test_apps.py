import os
import shutil

from providers.system.conda import fetched
from tests.support import flux
from tests.support.argocd import URL, application
from tests.support.canary import forms
from tests.support.charts import template
from tests.support.objects import chart, config_map, deployment, secret
from tests.support.previews import changes_in
from tests.support.project import as_yaml
from tests.support.sops import encryptor

HIDDEN = "(sensitive)"


def test_apps_that_appear_go_move_or_fail_in_every_form(repo):
    repo.config |= {"apps": {}, "discover": {"argo": {"argocd": "argo"}}}
    repo.configure_repository(aliases=[URL])

    def declared(*names):
        return {
            "argo/apps.yaml": [application(name, source={"path": name, "targetRevision": "main"}) for name in names]
        }

    names = ("a", "b", "same", "old", "broken", "mended")
    files = {f"{name}/web.yaml": deployment(name) for name in names}
    repo.commit(declared(*names) | files | {"a/moving.yaml": config_map(), "mended/bad.yaml": "a: ["})
    repo.branch()
    repo.commit(
        declared("new", *(name for name in names if name != "old"))
        | {f"{name}/web.yaml": deployment(name, image="web:2") for name in ("a", "b", "new")}
        | {"a/moving.yaml": None, "b/moving.yaml": config_map(), "mended/bad.yaml": None, "broken/bad.yaml": "a: ["}
    )

    report = repo.diff(code=1)

    statuses = {app["app"]: app["status"] for app in report["apps"]}
    assert statuses == {"a": "changed", "b": "changed", "new": "added", "old": "removed"} | dict.fromkeys(
        ("broken", "mended"), "failed"
    )
    assert [changes_in(report)[name] for name in ("new", "old")] == [
        {"Deployment/new": "create"},
        {"Deployment/old": "delete"},
    ]
    assert [(move["name"], move["from_app"], move["to_app"]) for move in report["moves"]] == [("settings", "a", "b")]
    for form in ("text", "markdown", "html"):
        shown = repo.run("diff", "--format", form, code=1).out
        assert shown.count("containers[name=app].image") == 1
        assert all(text in shown for text in ("broken/bad.yaml", "Apps that appear", "Apps that go", "Pods restart"))
    assert len(repo.run("diff", "--format", "markdown", "--max-size", "2000", code=1).out.encode()) <= 2000
    assert "fails before the merge" in repo.run("diff", "--app", "mended").out

    repo.write({"argo/apps.yaml": "a: ["})
    assert changes_in(repo.diff(code=1)) == {"argo": {}, "mended": {}}


def test_random_values_are_no_change_and_a_secret_shows_only_its_key(repo):
    encrypt = encryptor(repo)
    repo.configure("shop", helm={"values_files": ["secret.yaml"]})
    repo.configure("plain")
    made = {"random": "randAlphaNum 20", "id": "uuidv4", "ca": '(genCA "ca" 1).Cert', "at": "now"}
    given = {"password": ".Values.password", "token": ".Values.token", "kept": ".Values.kept"}
    templates = chart(
        secret=template("Secret", "made", **made, **given, mixed="print .Values.kept (randAlphaNum 9)"),
        copy=template("ConfigMap", "copy", url='print "db://" .Values.password', colour=".Values.colour"),
        hook=template("ConfigMap", "run-{{ randAlpha 5 | lower }}", annotations="{helm.sh/hook: pre-install}", a="1"),
    )
    kept = encrypt("kept: canary-kept\n")

    def declare(word, colour):
        sealed = encrypt(as_yaml(secret("sealed", a=f"canary-{word}-1")), "--encrypted-regex=^stringData$")
        return {
            "app/values.yaml": f"password: canary-{word}-2\ncolour: {colour}\n",
            "app/secret.yaml": encrypt(f"token: canary-{word}-3\n").split(b"sops:")[0] + kept,
            "plain/sealed.yaml": sealed,
            "plain/clear.yaml": secret(a=f"canary-{word}-4", same="same"),
        }

    repo.commit(templates | declare("old", "blue"))
    del repo.environment["SOPS_AGE_KEY_FILE"]
    repo.write(declare("new", "red"))

    shown = [repo.run("diff", "--format", form, "--full") for form in ("json", "html")]

    assert changes_in(shown[0].json) == {
        "plain": {"Secret/credentials": {"data.a": HIDDEN}, "Secret/sealed": {"data.a": HIDDEN}},
        "shop": {
            "ConfigMap/copy": {"data.colour": "red", "data.url": HIDDEN},
            "Secret/made": {"data.password": HIDDEN, "data.token": HIDDEN},
        },
    }
    cached = [file.read_bytes() for file in (repo.folder / "home").rglob("*") if file.is_file()]
    places = [*cached, *(each.text.encode() for each in shown)]
    assert not [form for word in ("canary-old", "canary-new") for form in forms(word) for at in places if form in at]


def test_an_untouched_app_is_rendered_once_and_then_not_at_all(repo):
    calls, shim = repo.folder / "calls", repo.folder / "bin" / "helm"
    shim.parent.mkdir()
    real = shutil.which("helm", path=repo.environment["PATH"])
    shim.write_text(f'#!/bin/sh\necho "$1" >> {calls}\nexec {real} "$@"\n')
    shim.chmod(0o755)
    repo.environment["PATH"] = f"{shim.parent}{os.pathsep}{repo.environment['PATH']}"
    repo.configure("site")
    base = {"site/kustomization.yaml": {"resources": ["../base"]}, "base/kustomization.yaml": {"resources": ["a.yaml"]}}
    repo.commit(chart(a=template("ConfigMap", "a", colour='.Values.colour | default "blue"')) | base)
    repo.commit({"base/a.yaml": config_map()})

    def renders_of_the_chart(files, expected):
        calls.write_text("")
        repo.write(files)
        assert changes_in(repo.diff()) == expected
        return calls.read_text().count("template")

    once = renders_of_the_chart({"README.md": "Hello"}, {})
    site = {"site": {"ConfigMap/settings": {"data.colour": "red"}}}
    assert renders_of_the_chart({"base/a.yaml": config_map(colour="red")}, site) == 0
    shop = {"shop": {"ConfigMap/a": {"data.colour": "red"}}}
    assert renders_of_the_chart({"app/values.yaml": "colour: red"}, site | shop) == 2 * once > 0


def test_an_untouched_app_is_rendered_again_by_another_helm(repo):
    link = repo.folder / "bin" / "helm"
    link.parent.mkdir()
    repo.environment["PATH"] = f"{link.parent}{os.pathsep}{repo.environment['PATH']}"
    needs_4 = '{{ if hasPrefix "v3" .Capabilities.HelmVersion.Version }}{{ fail "needs helm 4" }}{{ end }}'
    repo.commit(chart(a=template("ConfigMap", "a", colour='"blue"') + needs_4))
    repo.write({"README.md": "Hello"})

    link.symlink_to(fetched(["kubernetes-helm=4"]) / "helm")
    assert changes_in(repo.diff()) == {}

    link.unlink()
    link.symlink_to(fetched(["kubernetes-helm=3"]) / "helm")
    assert "needs helm 4" in repo.run("diff", code=1).text


def test_a_variable_that_another_flux_app_declares_reaches_those_that_use_it(repo):
    repo.config |= {"apps": {}, "discover": {"flux": {"flux": "cluster"}}}
    repo.configure()
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "variables"}]}
    apps = [flux.kustomization("shared"), flux.kustomization("web", postBuild=variables)]

    def shared(colour):
        return {"shared/a.yaml": config_map("variables", namespace=flux.HOME, colour=colour)}

    repo.commit({"cluster/apps.yaml": apps, "web/a.yaml": config_map(colour="${colour}")} | shared("blue"))
    assert repo.diff()["apps"] == []
    repo.write(shared("red"))

    assert changes_in(repo.diff("--app", "web")) == {"web": {"ConfigMap/settings": {"data.colour": "red"}}}


def test_a_secret_with_a_slip_in_it_is_not_shown_and_a_renamed_app_is_not_unchanged(repo):
    repo.commit({"app/a.yaml": config_map()})
    repo.config["apps"]["store"] = repo.config["apps"].pop("shop")
    repo.configure()
    assert "2 apps unchanged" not in repo.run("diff").out

    slips = [
        "{apiVersion: v1, kind: secret, metadata: {name: a}, stringData: {a: canary-1}}",
        "{apiVersion: core/v1, kind: Secret, metadata: {name: b}, data: {a: canary-2}}",
        "{apiVersion: v1, kind: Secert, metadata: {name: c}, date: {a: canary-3}}",
        "{apiVersion: v1, kind: Secret, metadata: {name: d, stringData: {a: canary-4}}}",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: e}, stringdata: {a: canary-5}}",
        "{apiVersion: vault.example.com/v1, kind: Secret, metadata: {name: f}, spec: {region: readable}}",
    ]
    repo.write({"app/b.yaml": "\n---\n".join(slips)})
    for command in (["diff", "--full"], ["render", "--worktree"]):
        shown = repo.run(*command).text
        assert "canary" not in shown
        assert "readable" in shown


def test_an_object_that_the_branch_gives_to_a_second_app_is_warned_of(repo):
    repo.configure("blog")
    repo.configure("wiki", namespace="wiki")
    repo.commit(
        {"app/a.yaml": config_map("shared"), "blog/a.yaml": config_map("own"), "wiki/a.yaml": config_map("own")}
    )
    repo.write({"blog/b.yaml": config_map("shared"), "wiki/b.yaml": config_map("shared")})

    for _ in ("rendered", "remembered"):
        (warning,) = repo.diff()["warnings"]
        assert "blog, shop each declare ConfigMap shop/shared" in warning

    repo.write({"app/a.yaml": config_map("other")})
    assert repo.diff()["warnings"] == []
