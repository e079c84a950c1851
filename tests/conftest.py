import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from providers.sandbox import lifecycle
from providers.sandbox.versions import control_plane
from providers.system.conda import fetched
from providers.system.programs import _KNOWN
from tests.support import daemons
from tests.support.cluster import HELM, KUBERNETES, SANDBOX, SECOND_SANDBOX
from tests.support.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

RENDERERS = (f"kubernetes-helm={HELM}", "kustomize=5", "go-sops=3")
SINGLE_RENDERERS = (
    "kubernetes-helm=3",
    "kubernetes-helm=4",
    *(_KNOWN[name].package for name in ("helm", "kustomize", "sops")),
)
CORPUS = Path(__file__).parents[2] / "shared" / "corpus"


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        for name in (SANDBOX, SECOND_SANDBOX):
            os.environ[name] = tempfile.mkdtemp(prefix="kubeplan-tests-")
        os.environ.setdefault("GOGC", "500")  # the control plane takes more memory and less time


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        for folder in (Path(os.environ[name]) for name in (SANDBOX, SECOND_SANDBOX)):
            lifecycle.stop(folder)
            if folder.exists():
                folder.rmdir()


@pytest.fixture(scope="session")
def programs():
    """A PATH with the real helm, kustomize and kubectl."""
    # Fetching a build again links to its file. That changes its stamp, and would void another test's cached renders.
    for package in SINGLE_RENDERERS:
        fetched([package])
    return os.pathsep.join([str(fetched(RENDERERS)), str(fetched(control_plane(KUBERNETES))), os.environ["PATH"]])


@pytest.fixture
def corpus():
    if not CORPUS.is_dir():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the corpus of real manifests is not beside this checkout, in ../shared/corpus")
    return CORPUS


@pytest.fixture
def offline(tmp_path, programs):
    """A project with no cluster."""
    return Project(tmp_path, programs, None, "shop")


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    with daemons.vault(tmp_path_factory.mktemp("vault")) as running:
        yield running
