"""`condt check`, and the same checks as a job of the workflow. Planning imports this module."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from condt.config.roles import ROLES
from condt.errors import InputError
from condt.files import atomic
from condt.identity import identity
from condt.runs.plan import Plan
from condt.runs.run import Run


def check(
    method: Annotated[str, typer.Argument(help="A method; see `condt list`.")],
    suite: Annotated[str | None, typer.Option(help="The suite whose settings apply.")] = None,
) -> None:
    """Test a method against the contract that the built-in methods meet. Needs no data."""
    from condt.extend.check.contract import check_method

    _configure()
    failed = set()
    for kind, check, fault in check_method(method, suite):
        typer.echo(f"{'FAIL' if fault else 'ok':<4}  {kind}: {check}")
        if fault:
            typer.echo(f"      {fault}")
            failed.add(kind)
    if failed == {"frames"}:
        typer.echo("If it is not meant for Atari, add 'only: [gym, adroit, custom]' to its file.")
    if failed:
        raise typer.Exit(1)


def check_marker(run: Run, plan: Plan) -> Path | None:
    """The file that marks a passed check, or None if the run needs none. Equal models share it."""
    method = plan.catalogue.methods[run.base_method]
    if not (method.check and (run.settings.user_parts or run.parent)):
        return None
    digest = identity(*_checked(run), *map(_checked, run.parents))
    return plan.request.cache / "checked" / f"{run.base_method}-{digest}"


def _checked(run: Run) -> tuple[object, ...]:
    parts = run.settings.model_dump(include={*ROLES, "options"})
    model = run.settings.model.model_dump(exclude={"dropout"})
    return str(run.env), parts, model, run.settings.evaluation.options


def check_before_training(run: Run, marker: Path) -> None:
    """Check a method as the workflow will run it, and write `marker` if it passes."""
    from condt.extend.check.contract import check_runs
    from condt.extend.check.subject import shrunk

    _configure()
    found = check_runs({run.task: shrunk(run)})
    faults = [f"  FAIL {check}: {fault}\n" for _, check, fault in found if fault]
    if faults:
        raise InputError(
            f"{run.base_method} breaks the contract on {run.task}, so it will not run:\n"
            f"{''.join(faults)}If only the check's synthetic episodes are at fault, add "
            "'check: false' to its file."
        )
    with atomic(marker) as partial:
        partial.touch()


def _configure() -> None:
    """One thread suits such small batches, and their training logs would be noise."""
    import torch

    torch.set_num_threads(1)
    logging.getLogger("condt").setLevel(logging.WARNING)
