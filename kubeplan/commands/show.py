"""The commands that print a plan or a target."""

import sys

import typer

from kubeplan.commands.common import AppName, Environment, Format, FormatOption, Full, PlanFile, Ref, Worktree, working


def show(file: PlanFile, output_format: FormatOption = Format.TEXT, full: Full = False) -> None:
    """Print a saved plan.

    It needs no config, cluster, state or key, and refuses a file that does not match its digest.

    \b
      kubeplan show shop.plan.json --format json | jq .summary
    """
    from kubeplan.plan_files import load_plan
    from kubeplan.views.plan_text import plan_lines
    from kubeplan.views.terminal import print_json_text, print_lines
    from planner.plan.file import encode_plan, with_inner_fields

    plan = load_plan(file)
    if output_format is Format.JSON:
        print_json_text(encode_plan(plan))
    else:
        print_lines(plan_lines(with_inner_fields(plan), full=full))


def render(
    context: typer.Context,
    app: AppName = None,
    environment: Environment = None,
    ref: Ref = None,
    worktree: Worktree = False,
    output_format: FormatOption = Format.TEXT,
) -> None:
    """Print the objects that Git declares, as YAML, with secrets masked.

    It works with no cluster too; a chart then sees Helm's default version and API list.

    \b
      kubeplan render shop --worktree
    """
    from kubeplan.rendering import masked_target
    from kubeplan.sources import Choice
    from kubeplan.views.terminal import print_json, visible
    from kubeplan.views.yaml_text import to_yaml

    with working(context) as workspace:
        manifests = masked_target(workspace, workspace.config.one(app, environment), Choice(ref, worktree))
    if output_format is Format.JSON:
        print_json({"apiVersion": "v1", "kind": "List", "items": [manifest.body for manifest in manifests]})
    else:
        sys.stdout.writelines(f"---\n# {visible(manifest.where)}\n{to_yaml(manifest.body)}" for manifest in manifests)
