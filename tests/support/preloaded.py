"""What the fork server loads once, so that no command that a test runs has to."""

import gc
import importlib

from kubeplan.config.schema import ConfigFile

for name in (
    "pytest", "dulwich.worktree", "encodings.idna",
    "typer._adapters", "kubeplan.main", "kubeplan.planning", "kubeplan.plan_files", "kubeplan.views.drift",
    "kubeplan.views.outcome", "kubeplan.views.plans", "kubeplan.views.progress", "kubeplan.views.receipt",
    "kubeplan.views.status", "state.migrations", "tests.support.process",
):  # fmt: skip
    importlib.import_module(name)
ConfigFile.model_rebuild()
gc.freeze()
