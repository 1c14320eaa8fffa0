"""The commands that read results. They import pandas and SciPy only when called."""

from pathlib import Path
from typing import Annotated

import typer


def compare(
    first: Annotated[Path, typer.Argument(help="A folder of results, or one result.")],
    second: Annotated[Path, typer.Argument(help="The results to compare with.")],
    exact: Annotated[bool, typer.Option("--exact", help="Fail on any difference.")] = False,
) -> None:
    """Say whether two sets of results agree: exactly, or within seed noise."""
    from condt.report.analysis.agreement import Outcome, agreement

    outcome, lines = agreement(first, second)
    typer.echo("\n".join(lines))
    if outcome > (Outcome.EXACT if exact else Outcome.WITHIN_NOISE):
        raise typer.Exit(1)
