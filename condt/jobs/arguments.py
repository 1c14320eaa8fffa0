"""What a user gives Snakemake, in the cases where Snakemake would misread it or stumble."""

import os
import re
from collections.abc import Mapping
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
    # A template is left to Snakemake, which alone can fill it in.
    layers = [layer for layer in map(read_yaml, given.configfiles) if "__use_yte__" not in layer]
    arguments = (argument.partition("=") for argument in given.config_args)
    layers.append({key: value.strip("'\"") for key, _, value in arguments})
    present = {key: value for key, value in config.items() if value is not None}
    # A workflow that imports this one may give it other values than the command line's.
    unchanged = {
        key for key in present if str(present[key]) == str(given.overwrite_config.get(key))
    }
    layers = [{key: layer[key] for key in layer if key in unchanged} for layer in layers]
    typed = {key: present[key] for key in present if not any(key in layer for layer in layers)}
    for layer in layers:
        typed = merge(typed, gather_settings(layer))
    return typed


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
