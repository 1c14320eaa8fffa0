"""The commands. Heavy imports wait until one is called."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from condt.check.planned import cases
from condt.spec.errors import InputError
from condt.spec.files import atomic
from condt.spec.plan import make_plan


def check(
    method: Annotated[str, typer.Argument(help="A method; see `condt list`.")],
    suite: Annotated[str | None, typer.Option(help="The suite whose settings apply.")] = None,
) -> None:
    """Hold a method to the contract that the built-in ones keep. Needs no data."""
    from condt.check.contract import check_method

    _hide_training_progress()
    failed = False
    for subject, check, fault in check_method(method, suite):
        typer.echo(f"{'FAIL' if fault else 'ok':<4}  {subject}: {check}")
        if fault:
            typer.echo(f"      {fault}")
            failed = True
    if failed:
        raise typer.Exit(1)


def admit(method: str, request: str, receipt: Path) -> None:
    """Check a method as the workflow will run it. `request` is the workflow's config, as JSON."""
    from condt.check.contract import check_runs
    from condt.check.subject import shrunk

    _hide_training_progress()
    plan = make_plan(json.loads(request))
    for run in cases(plan, method).values():
        found = check_runs({run.task: shrunk(run)})
        if faults := [f"  FAIL {check}: {fault}\n" for _, check, fault in found if fault]:
            raise InputError(
                f"{method} breaks the contract on {run.task}, so it will not run:\n"
                f"{''.join(faults)}If only the check's made-up episodes are at fault, add "
                "'check: false' to its file."
            )
    with atomic(receipt) as partial:
        partial.touch()


def _hide_training_progress() -> None:
    logging.getLogger("condt").setLevel(logging.WARNING)
