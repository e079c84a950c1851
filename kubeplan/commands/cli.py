"""The command tree, and the mapping of every failure to an exit code."""

import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from kubeplan.commands.options import Globals
from planner.model.errors import CancelledError, KubeplanError

_TYPER_INTERRUPTED = 130  # what it makes of a Ctrl-C that comes before a command's own handler is set
# Each command's module in this package, and its name there.
_COMMANDS = {
    "init": "init.init",
    "diff": "diff.diff",
    "plan": "plan.plan",
    "show": "show.show",
    "comment": "comment.comment",
    "approve": "approvals.approve",
    "verify": "approvals.verify",
    "merge": "approvals.merge",
    "apply": "apply.apply",
    "drift": "drift.drift",
    "watch": "watch.watch",
    "rollback": "plan.rollback",
    "restore": "restore.restore",
    "promote": "plan.promote",
    "hold": "hold.hold",
    "unhold": "hold.unhold",
    "apps": "apps.apps",
    "status": "status.status",
    "health": "health.health",
    "history": "history.history",
    "inventory": "history.inventory",
    "render": "render.render",
    "recover": "recover.recover",
    "schema": "schema.schema",
    "import": "argocd_import.import_applications",
    "key": "key.key",
    "sandbox": "sandbox.sandbox",
}


def command_tree(arguments: Sequence[str] = ()) -> typer.Typer:
    """Builds the Typer app.

    Typer is slow to read a command's options, so when the first argument names one, the rest are left out.
    """
    app = typer.Typer(
        name="kubeplan",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(kubeplan)
    named = _COMMANDS.keys() & arguments[:1]
    for name in named or _COMMANDS:
        module_name, _, function = _COMMANDS[name].partition(".")
        module = import_module(f"kubeplan.commands.{module_name}")
        command = getattr(module, function)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=module.PlanCommand if name == "plan" else None)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kubeplan {version('kubeplan')}")
        raise typer.Exit


def kubeplan(
    context: typer.Context,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="Default: kubeplan.yaml, here or in a parent folder."),
    ] = None,
    kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: KUBECONFIG, or else ~/.kube/config.")
    ] = None,
    kube_context: Annotated[
        str | None,
        typer.Option("--context", metavar="NAME", help="The kubeconfig context. It overrides the app's own."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Terraform-style plan and apply for Kubernetes.

    \b
      kubeplan init                write a kubeplan.yaml
      kubeplan plan -o plan.json   compare Git with the cluster, and save the difference
      kubeplan apply plan.json     do exactly that, or nothing

    Exit codes: 0 done, 1 error, 2 differences, 3 stale plan, 4 refused by policy, 75 try again later.
    """
    context.obj = Globals(config, kubeconfig, kube_context)


def run(arguments: list[str]) -> int:
    """Runs one command line, and returns its exit code."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = command_tree(arguments)(arguments, prog_name="kubeplan", standalone_mode=False) or 0
        return _report(CancelledError()) if code == _TYPER_INTERRUPTED else code
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        return 1  # Click's 2 means differences here
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KeyboardInterrupt, typer.Abort):
        return _report(CancelledError())
    except OSError as error:
        return _report(KubeplanError(f"{error.filename}: {error.strerror}" if error.filename else str(error)))
    except KubeplanError as error:
        return _report(error)
    except Exception as error:
        if os.environ.get("KUBEPLAN_DEBUG"):
            raise
        # Its message could quote a secret, so only its kind and its place are told.
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = f"a fault in kubeplan itself: {type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
        return _report(
            KubeplanError(message, hint="Please report it. KUBEPLAN_DEBUG=1 shows more, which may include secrets.")
        )


def _report(error: KubeplanError) -> int:
    from kubeplan.views.errors import error_lines
    from kubeplan.views.terminal import print_lines

    print_lines(error_lines(error), error=True)
    return error.exit_code
