"""The commands. Heavy imports wait until one is called."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from condt.errors import InputError
from condt.files import atomic
from condt.runs.run import Run


def check(
    method: Annotated[str, typer.Argument(help="A method; see `condt list`.")],
    suite: Annotated[str | None, typer.Option(help="The suite whose settings apply.")] = None,
) -> None:
    """Hold a method to the contract that the built-in ones keep. Needs no data."""
    from condt.extend.check.contract import check_method

    _prepare()
    failed = set()
    for subject, check, fault in check_method(method, suite):
        typer.echo(f"{'FAIL' if fault else 'ok':<4}  {subject}: {check}")
        if fault:
            typer.echo(f"      {fault}")
            failed.add(subject)
    if failed == {"frames"}:
        typer.echo("If it is not meant for Atari, add 'only: [gym, adroit, custom]' to its file.")
    if failed:
        raise typer.Exit(1)


def check_before_training(run: Run, marker: Path) -> None:
    """Check a method as the workflow will run it, and write `marker` if it passes."""
    from condt.extend.check.contract import check_runs
    from condt.extend.check.subject import shrunk

    _prepare()
    found = check_runs({run.task: shrunk(run)})
    if faults := [f"  FAIL {check}: {fault}\n" for _, check, fault in found if fault]:
        raise InputError(
            f"{run.base_method} breaks the contract on {run.task}, so it will not run:\n"
            f"{''.join(faults)}If only the check's made-up episodes are at fault, add "
            "'check: false' to its file."
        )
    with atomic(marker) as partial:
        partial.touch()


def _prepare() -> None:
    """One thread suits such small batches, and their training's progress is of no interest."""
    import torch

    torch.set_num_threads(1)
    logging.getLogger("condt").setLevel(logging.WARNING)
