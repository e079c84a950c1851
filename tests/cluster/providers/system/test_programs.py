"""Where helm, kustomize and sops come from, and what a plan records of them."""

import shutil

import pytest
from platformdirs import user_cache_path

from planner.model.errors import UnavailableError
from providers.system import conda, programs
from providers.system.conda import fetched
from tests.support.charts import hold_the_api_list, template
from tests.support.objects import chart, config_map, secret
from tests.support.project import as_yaml

CHART = chart(a=template("ConfigMap", "settings", helm=".Capabilities.HelmVersion.Version"))


def forbid_programs():
    hold_the_api_list()
    programs.subprocess.run = None


@pytest.fixture
def bare(project):
    """The environment of a machine with none of the programs. It cannot fetch them, so it shares the run's cache."""
    return {"PATH": str(project.folder / "bin"), "XDG_CACHE_HOME": str(user_cache_path("kubeplan").parent)}


def test_pinned_versions_are_used_where_the_path_has_none(project, bare, encrypt):
    project.commit(CHART)
    plan = project.plan(environment=bare)
    assert plan.json["programs"] == {"helm": "4.2.0"}
    for form in ("text", "markdown", "html"):
        assert "helm 4.2.0" in project.run("show", plan.file, "--format", form).out

    files = {"app/a.yaml": encrypt(as_yaml(secret(password="hunter2")), "--encrypted-regex=^(data|stringData)$")}
    project.commit({"app": None} | files)
    assert project.plan(environment=bare).json["programs"] == {"sops": "3.13.1"}

    project.commit({"app/kustomization.yaml": {"resources": ["a.yaml"]}})
    for prepare in (hold_the_api_list, forbid_programs):
        assert project.plan(environment=bare, prepare=prepare).json["programs"] == {
            "kustomize": "5.8.1",
            "sops": "3.13.1",
        }

    project.commit({"app": None, "app/a.yaml": config_map()})
    assert project.plan(environment=bare).json["programs"] == {}


@pytest.mark.parametrize("through_a_script", [False, True])
def test_a_cached_render_is_not_used_under_another_version(project, bare, through_a_script):
    project.commit(CHART)
    (project.folder / "bin").mkdir()
    link = project.folder / ("chosen" if through_a_script else "bin/helm")
    if through_a_script:
        (project.folder / "bin/helm").write_text(f'#!/bin/sh\nexec {link} "$@"\n')
        (project.folder / "bin/helm").chmod(0o755)

    for major in "34":
        link.unlink(missing_ok=True)
        link.symlink_to(fetched([f"kubernetes-helm={major}"]) / "helm")
        for prepare in (hold_the_api_list, hold_the_api_list if through_a_script else forbid_programs):
            plan = project.plan(environment=bare, prepare=prepare)
            assert plan.json["programs"]["helm"].startswith(f"{major}.")
            assert f"v{major}." in project.run("show", plan.file, "--full").out


def test_a_compiled_shim_is_asked_for_its_version(tmp_path, monkeypatch):
    shutil.copy(shutil.which("echo"), tmp_path / "kustomize")  # it answers with its arguments
    monkeypatch.setenv("PATH", str(tmp_path))

    assert programs.Programs(fetch=False, announce=print).stamp("kustomize") == "version"


def forbid_asking_for_a_version():
    programs.Programs._says_of_itself = None


def test_helm_is_asked_for_its_version_once_unless_the_memory_is_damaged_or_not_wanted(project):
    def version(number, *options, **how):
        project.commit(CHART | {"app/values.yaml": {"edition": number}})
        return project.plan(*options, **how).json["programs"]["helm"]

    real = version(1)
    assert version(2, prepare=forbid_asking_for_a_version) == real

    (memory,) = (project.state / "versions").iterdir()
    memory.write_text("v0.0.1")
    assert version(3, "--refresh") == real
    memory.write_bytes(b"\xff\0")
    assert version(4) == real


def test_a_failed_fetch_says_what_to_install(offline):
    offline.commit(CHART)
    environment = {"PATH": str(offline.folder)}

    result = offline.run("render", code=75, environment=environment, prepare=cut_off_conda_forge)

    for words in ("Fetching kubernetes-helm==", "could not be fetched", "no route", "Install Helm"):
        assert words in result.err

    shutil.rmtree(offline.folder / "home")
    (offline.folder / "home").touch()
    assert "cannot write to" in offline.run("render", code=1, environment=environment).err


def cut_off_conda_forge():
    async def install(*arguments):
        raise UnavailableError("no route")

    conda._install = install
