"""The command that looks at a dataset. Heavy imports wait until it is called."""

import json
from pathlib import Path
from typing import Annotated

import typer


def inspect(
    file: Annotated[
        Path,
        typer.Argument(
            help="A D4RL-layout HDF5 file, or the folder of a Minari dataset or a store."
        ),
    ],
    env: Annotated[
        str | None,
        typer.Option(help="An environment or a task. Needed if the file has no timeouts."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count a dataset's episodes and steps, and give its range of returns."""
    from condt.data.sources.inspect import summarise

    summary = summarise(file, env)
    found = summary.model_dump(exclude={"digest", "longest", "return_p90"})
    lines = "\n".join(f"{key}: {round(value, 2)}" for key, value in found.items())
    typer.echo(json.dumps(found) if as_json else lines)
