"""The command. Heavy imports wait until it is called."""

from typing import Annotated

import typer


def check(
    method: Annotated[str, typer.Argument(help="A method; see `condt list`.")],
    suite: Annotated[str | None, typer.Option(help="The suite whose settings apply.")] = None,
) -> None:
    """Hold a method to the contract that the built-in ones keep. Needs no data."""
    from condt.check.contract import check_method

    failed = False
    for subject, check, fault in check_method(method, suite):
        typer.echo(f"{'FAIL' if fault else 'ok':<4}  {subject}: {check}")
        if fault:
            typer.echo(f"      {fault}")
            failed = True
    if failed:
        raise typer.Exit(1)
