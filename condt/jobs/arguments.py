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
from condt.runs.plan import Plan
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
    typed = {key: present[key] for key in present if not any(key in layer for layer in layers)}
    for layer in layers:
        typed = merge(typed, gather_settings({key: layer[key] for key in layer if key in present}))
    return typed


def refuse_forcing(plan: Plan, given: "DAGSettings", rules: set[str]) -> None:
    """Finished work has no rule, so forcing it would do nothing. `rules` are those that train."""
    folders, runs = plan.request, plan.all_runs
    forced = {*given.forcerun, *(given.targets if given.forcetargets else ())}
    if given.forceall and set(given.targets) != {"figures"}:
        forced |= {"dataset"} if set(given.targets) == {"datasets"} else rules
    files = {Path(name).absolute() for name in forced}
    for run in runs if forced else ():
        for path, makers in (
            (folders.result(run.result_key), rules | {"evaluate"}),
            (folders.trained(run), rules),
            (folders.store(run.store_key), {"dataset"}),
        ):
            if (forced & makers or path.absolute() in files) and path.exists():
                raise InputError(
                    f"condt never redoes finished work, such as {path}, even when forced. To "
                    "repeat the runs, leave out the forcing option and add `results_dir=rerun "
                    "reports_dir=rerun` after --config. Then `condt compare "
                    f"{folders.results_dir} rerun` says whether the results agree."
                )


def check_folders(folders: Folders) -> None:
    """Refuse an output folder whose name Snakemake would take for a wildcard."""
    for key in ("results_dir", "reports_dir"):
        if found := WILDCARD.search(str(folder := getattr(folders, key))):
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
