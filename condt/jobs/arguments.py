"""What a user gives Snakemake, in the cases where Snakemake would misread it or stumble."""

import json
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from condt.config.layers import merge
from condt.config.yaml_files import read_yaml
from condt.errors import InputError
from condt.jobs.graph import JobGraph
from condt.runs.request import gather_settings
from condt.runs.run import Folders

if TYPE_CHECKING:
    from snakemake.settings.types import ConfigSettings, DAGSettings

WILDCARD = re.compile(r"\{\s*[.\w]+\s*(,.*)?\}")


def config_as_typed(config: Mapping[str, Any], given: "ConfigSettings") -> dict[str, Any]:
    """Snakemake's config, with the values of --configfile and --config read again.

    Snakemake takes whatever it can for a number, and so makes 1.1 of a folder named 1.10.
    """
    refuse_repeats(sys.argv, "--config", "-C")
    refuse_repeats(sys.argv, "--configfile", "--configfiles")
    # A template is left to Snakemake, which alone can fill it in.
    files = [file for file in map(read_yaml, given.configfiles) if "__use_yte__" not in file]
    layers = [*(list(file.items()) for file in files), _pairs(given.config_args)]
    # A workflow that imports this one may give it other values than the command line's.
    unchanged = {key for key in config if str(config[key]) == str(given.overwrite_config.get(key))}
    layers = [[(key, value) for key, value in layer if key in unchanged] for layer in layers]
    read_again = {key for layer in layers for key, _ in layer}
    typed = gather_settings((key, config[key]) for key in config if key not in read_again)
    for layer in layers:
        typed = merge(typed, gather_settings(layer))
    return typed


def refuse_repeats(arguments: list[str], *spellings: str) -> None:
    """Of an option that is given twice, Snakemake and Typer silently keep the last."""
    if sum(word.partition("=")[0] in spellings for word in arguments) > 1:
        raise InputError(
            f"{spellings[0]} is given twice, and only the last would count. Give it once, with "
            "all of its values."
        )


def for_snakemake(arguments: list[str]) -> list[str]:
    """`condt run`'s arguments, with one --config, and keys such as `model.width` in `settings`.

    Snakemake refuses a key with a dot, before it reads any workflow.
    """
    end = arguments.index("--") if "--" in arguments else len(arguments)
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    found, others = parser.parse_known_args(arguments[:end])
    entries = found.config
    for entry in entries:
        if not re.match(r"[a-zA-Z_][\w.-]*\w=", entry):
            raise InputError(
                f"--config takes KEY=VALUE, not '{entry}'. Put targets before --config, and quote "
                "a value that has spaces."
            )
    pairs = _pairs(entries)
    if any("." in key for key, _ in pairs):
        config = gather_settings(pairs)
        config["settings"] = json.dumps(config["settings"], ensure_ascii=False, default=str)
        entries = [f"{key}={value}" for key, value in config.items()]
    return [*others, *(["--config", *entries] if entries else []), *arguments[end:]]


def _pairs(entries: Iterable[str]) -> list[tuple[str, str]]:
    parts = (entry.partition("=") for entry in entries)
    return [(key, value.strip("'\"")) for key, _, value in parts]


def forced_files(graph: JobGraph, given: "DAGSettings", stages: Mapping[str, str]) -> set[Path]:
    """The outputs that the user asks to have made again. `stages` has the stage of each rule."""
    names = set(given.forcerun)  # of rules and of files
    if given.forcetargets:
        names.update(given.targets)
    if given.forceall:
        names.update(stages)
    forced_stages = {stages[name] for name in names if name in stages}
    return graph.downstream(forced_stages, files=names - stages.keys())


def check_folders(folders: Folders) -> None:
    """Refuse an output folder whose name Snakemake would take for a wildcard."""
    for key in ("results_dir", "reports_dir"):
        folder = getattr(folders, key)
        found = WILDCARD.search(str(folder))
        if found:
            raise InputError(
                f"{key} is {folder}, but Snakemake takes {found[0]} for a wildcard. Name a folder "
                "without braces; a relative path or a symbolic link to this one will do."
            )


def snakemake_variables() -> dict[str, str]:
    """Snakemake stops if it cannot write a cache in the home folder, as in many containers."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    try:
        (cache / "snakemake").mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=cache / "snakemake").close()
    except OSError:
        here = Path(".snakemake/cache").absolute()
        fonts = os.environ.get("MPLCONFIGDIR", str(here / "matplotlib"))
        return os.environ | {"XDG_CACHE_HOME": str(here), "MPLCONFIGDIR": fonts}
    return dict(os.environ)
