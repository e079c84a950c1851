"""Loading modules is most of a small command's time, so a command loads only those that it needs."""

import subprocess
import sys

from tests.support.objects import chart, config_map

GIT, CHART_RENDERER = "dulwich", "providers.helm.chart"


def modules_loaded(project, *arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kubeplan", *arguments],
        cwd=project.folder,
        env=project.environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time:")}


def test_only_a_plan_that_renders_a_chart_loads_the_renderer_and_an_apply_loads_no_git_code(project):
    project.commit(chart(settings=config_map()))
    costly = {GIT, CHART_RENDERER}

    assert modules_loaded(project, "plan", "-o", "plan.json") & costly == costly
    assert modules_loaded(project, "apply", "plan.json") & costly == set()
    assert modules_loaded(project, "plan") & costly == {GIT}
