"""The installed program on real stacks. It has a sandbox of its own: one stack breaks an API for the whole cluster."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.objects import config_map
from tests.support.project import Project

CHECKOUT = Path(__file__).parents[2]


def shell(*command, code=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == code, done.stdout[-2000:] + done.stderr
    return done


@pytest.fixture
def installed(tmp_path):
    """The built wheel, in an environment that borrows only the dependencies from this one."""
    shell(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "dist", CHECKOUT)
    shell(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    shell(
        sys.executable,
        "-m",
        "pip",
        "--python",
        tmp_path / "venv/bin/python",
        "install",
        "--no-deps",
        "--no-index",
        *(tmp_path / "dist").iterdir(),
    )
    next(tmp_path.glob("venv/lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return tmp_path / "venv/bin/kubeplan"


def test_real_stacks_go_from_an_empty_cluster_in_one_plan_and_one_apply(installed, tmp_path, programs, corpus, project):
    user = Project(tmp_path / "user", programs, None, "unused")
    (user.folder / "kubeplan.yaml").unlink()
    environment = os.environ | {
        "PATH": programs,
        "KUBECONFIG": str(tmp_path / "users-own"),
        "KUBEPLAN_KEY": user.environment["KUBEPLAN_KEY"],
    }
    for name, source in (("monitoring", "kube-prometheus/manifests"), ("boutique", "online-boutique/kustomize")):
        shutil.copytree(corpus / source, user.repository / name, copy_function=shutil.copyfile)
    shell("helm", "create", "web", cwd=user.repository, env=environment)
    user.commit()

    def kubeplan(*arguments, code=0):
        return shell(installed, *arguments, code=code, cwd=user.repository, env=environment)

    sandbox = json.loads(kubeplan("sandbox", "up", "--dir", tmp_path / "sandbox", "--format", "json").stdout)
    try:
        assert not (tmp_path / "users-own").exists()
        environment["KUBECONFIG"] = sandbox["kubeconfig"]
        kubeplan("init")
        for app, objects in (("monitoring", 131), ("boutique", 35), ("web", 3)):
            kubeplan("plan", app, "-o", tmp_path / f"{app}.json")
            assert "differs" not in kubeplan("apply", tmp_path / f"{app}.json", "--timeout", "60s").stderr
            second = json.loads(kubeplan("plan", app, "--detailed-exitcode", "--refresh", "--format", "json").stdout)
            assert second["summary"]["unchanged"] == objects
        assert any("metrics.k8s.io/v1beta1 does not answer" in warning for warning in second["warnings"])

        user.commit(
            {
                "web/templates/metrics.yaml": config_map()
                | {"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics"}
            }
        )
        assert "metrics.k8s.io/v1beta1 does not answer" in kubeplan("plan", "web", code=75).stderr

        project.declare(config_map())
        elsewhere = {"KUBECONFIG": sandbox["kubeconfig"]}
        first = project.plan()
        assert "for another cluster" in project.apply(first, code=3, environment=elsewhere).err
        project.apply(first)
        assert "for another cluster" in project.apply(project.plan(), code=3, environment=elsewhere).err
    finally:
        kubeplan("sandbox", "down", "--dir", tmp_path / "sandbox")
    assert (
        "connection refused"
        in shell(
            sandbox["kubectl"],
            "--kubeconfig=/dev/null",
            "--token=none",
            "--server",
            sandbox["server"],
            "--cache-dir",
            tmp_path,
            "get",
            "pods",
            code=1,
        ).stderr
    )
