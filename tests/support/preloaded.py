"""What the fork server loads and warms once, so that no command that a test runs has to."""

import gc
import importlib
import ssl

import msgspec
import typer.main

from kubeplan.commands.cli import command_tree
from kubeplan.views.json_reports import REPORTS
from planner.model.objects import Rendering
from planner.model.plan import Plan
from planner.model.record import Head, Index
from providers.git.mirror import Listing
from providers.secrets.keys import Key, new_key

for name in (
    "pytest",
    "dulwich.commit_graph",
    "dulwich.worktree",
    "encodings.ascii",
    "encodings.idna",
    "kubeplan.config.descriptor",
    "kubeplan.drift.look",
    "kubeplan.drift.unclaimed",
    "kubeplan.plans.app",
    "kubeplan.plans.applying",
    "kubeplan.plans.fleet",
    "kubeplan.plans.promotion_health",
    "kubeplan.plans.storage",
    "kubeplan.previews.diff",
    "kubeplan.sources.masked_fleet",
    "kubeplan.views.drift",
    "kubeplan.views.drift_report",
    "kubeplan.views.errors",
    "kubeplan.views.fleet.outcome",
    "kubeplan.views.fleet.receipt",
    "kubeplan.views.fleet.text",
    "kubeplan.views.history",
    "kubeplan.views.html",
    "kubeplan.views.outcome",
    "kubeplan.views.plan.formats",
    "kubeplan.views.plan.text",
    "kubeplan.views.progress",
    "kubeplan.views.receipt",
    "kubeplan.views.status",
    "planner.fleet.denials",
    "platformdirs",
    "providers.cluster.connection",
    "providers.git.commit_signer",
    "providers.helm.chart",
    "providers.source_files.archive",
    "state.migrations",
    "tests.support.crashes",
    "tests.support.process",
):
    importlib.import_module(name)
for command in typer.main.get_command(command_tree()).commands.values():
    for parameter in command.params:
        parameter.get_runtime_param()
for shape in (Head, Index, Listing, Plan, Rendering, *REPORTS.values()):
    msgspec.json.Decoder(shape)
ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
Key(new_key(), "a key").encrypt(b"", b"")
gc.collect()
gc.freeze()
