"""A production app of apps, from one entry to a cluster of its own."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kubeplan.discovery.lookup import add_from_git
from kubeplan.discovery.surroundings import all_objects
from kubeplan.sources.origin import Choice
from kubeplan.workspace.wiring import Workspace
from planner.model.objects import is_built_in
from planner.model.run import Run
from providers.documents.reader import read_documents
from providers.sandbox import lifecycle
from tests.support.argocd import discover
from tests.support.cluster import Cluster
from tests.support.project import Project, as_yaml

UPSTREAM = ["cluster-autoscaler", "reloader", "kube-prometheus-stack", "*-oauth2-proxy", "fastly-exporter"]
UPSTREAM += ["prometheus-adapter", "prometheus-pushgateway", "tempo"]


@pytest.fixture
def govuk(tmp_path, programs, corpus):
    """Its stand-in definitions would clash with the real ones that other tests install."""
    try:
        # Always the default version: its pods sleep before they stop, which 1.29 does not allow.
        cluster = Cluster(lifecycle.start(tmp_path / "sandbox", Run()))
        project = Project(tmp_path / "project", programs, cluster, "apps")
        shutil.copytree(corpus / "govuk/charts", project.repository / "charts")
        project.commit()
        yield project
    finally:
        lifecycle.stop(tmp_path / "sandbox")


def objects_in(text):
    return [document.value for document in read_documents(text, "output")]


def helm_template(project, name, path, namespace, *flags, values=""):
    command = ["helm", "template", name, path, f"--namespace={namespace}", "--include-crds", *flags, "--values=-"]
    options = {"cwd": project.repository, "env": project.environment, "capture_output": True, "check": True}
    return objects_in(subprocess.run(command, input=values.encode(), **options).stdout)


def stand_in(api_version, kind):
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Cluster" if kind.startswith("Cluster") else "Namespaced"}
    spec["names"] = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
    metadata = {"name": f"{kind.lower()}s.{group}"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }


def by_name(objects):
    return {(each["kind"], each["metadata"]["name"]): each for each in objects if each["kind"] != "Application"}


def test_its_apps_render_as_with_helm_and_install_from_one_plan(govuk, monkeypatch):
    monkeypatch.setenv("PATH", govuk.environment["PATH"])
    entry = {"argocd": "charts/app-config", "helm": {"values_files": ["values-production.yaml"]}, "exclude": UPSTREAM}
    unbound = {"rules": [{"kind": "PersistentVolumeClaim", "skip": True}]}  # a sandbox provisions no volumes
    entry["defaults"] = {"namespace": "apps", "create_namespace": True, "health": unbound}
    discover(govuk, entry, aliases=["https://github.com/alphagov/govuk-helm-charts"])
    root = helm_template(govuk, "argo", entry["argocd"], "apps", "--values=charts/app-config/values-production.yaml")
    specs = {each["metadata"]["name"]: each["spec"] for each in root if each["kind"] == "Application"}

    def by_helm(name):
        source, namespace = specs[name]["source"], specs[name]["destination"]["namespace"]
        values = source.get("helm", {}).get("values", "")
        return by_name(helm_template(govuk, name, source["path"], namespace, values=values))

    local = [name for name, spec in specs.items() if "path" in spec["source"]]
    with ThreadPoolExecutor(2) as pool:
        expected = dict(zip(local, pool.map(by_helm, local), strict=True))
    kinds = {(each["apiVersion"], each["kind"]) for objects in expected.values() for each in objects.values()}
    definitions = [stand_in(*kind) for kind in kinds if not is_built_in(kind[0].rpartition("/")[0])]
    govuk.cluster.kubectl("create", "-f", "-", stdin=as_yaml(*definitions))

    listed = govuk.run("apps", "--format", "json").json["apps"]
    with closing(Workspace(govuk.folder / "kubeplan.yaml", None, None, Run())) as workspace:
        add_from_git(workspace, (), None, Choice())
        apps = [each for each in workspace.config.instances if each.app.name in local]
        renders = workspace.run.map(lambda app: all_objects(workspace, app, Choice(), cached=False), apps)
    rendered = {app.app.name: by_name(each.body for each in render) for app, render in zip(apps, renders, strict=True)}

    assert (len(specs), len(local)) == (68, 66)
    assert {each["app"] for each in listed if each["origin"].startswith("charts/app-config/")} == set(specs)
    for name, objects in expected.items():
        assert rendered[name] == objects, name

    govuk.run("plan", "--all", "-o", "plan.json")
    govuk.run("apply", "plan.json", "--timeout", "60s")

    deployments = govuk.cluster.request("GET", "/apis/apps/v1/deployments")["items"]
    declared = [name for objects in expected.values() for kind, name in objects if kind == "Deployment"]
    assert sorted(each["metadata"]["name"] for each in deployments) == sorted(declared)
