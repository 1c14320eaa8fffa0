"""The command that looks at a dataset. Heavy imports wait until it is called."""

import json
from pathlib import Path
from typing import Annotated

import typer


def inspect(
    file: Annotated[
        Path,
        typer.Argument(help="An HDF5 or .npz file, or the folder of a Minari dataset or a store."),
    ],
    env: Annotated[
        str | None,
        typer.Option(help="An environment or a task. Needed if the file shows no timeouts."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    keys: Annotated[
        str | None, typer.Option(help="The file's own names, as in observations=obs,actions=acts.")
    ] = None,
    ends: Annotated[
        str | None, typer.Option(help="The keys that end an episode, separated by commas.")
    ] = None,
) -> None:
    """Count a dataset's episodes and steps, give its range of returns, and say how it was split."""
    from condt.data.sources.inspect import summarise

    summary = summarise(file, env, keys, ends)
    found = summary.model_dump(exclude={"digest", "longest", "return_p90"}, exclude_none=True)
    shown = {key: round(x, 2) if isinstance(x, float) else x for key, x in found.items()}
    lines = "\n".join(f"{key}: {value}" for key, value in shown.items())
    typer.echo(json.dumps(found) if as_json else lines)
