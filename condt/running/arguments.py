"""What a user gives Snakemake, in the cases where Snakemake would misread it or stumble."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from condt.spec.errors import InputError
from condt.spec.loading.yaml_files import read_yaml
from condt.spec.run import Folders

if TYPE_CHECKING:
    from snakemake.settings.types import ConfigSettings

WILDCARD = re.compile(r"\{\s*[.\w]+\s*(,.*)?\}")


def config_as_typed(config: Mapping[str, Any], given: "ConfigSettings") -> dict[str, Any]:
    """Snakemake's config, with the values of --configfile and --config read again.

    Snakemake takes whatever it can for a number, and so makes 1.1 of a folder named 1.10.
    """
    typed: dict[str, Any] = {}
    for layer in map(read_yaml, given.configfiles):
        if "__use_yte__" not in layer:  # a template, which only Snakemake can fill in
            typed |= layer
    for argument in given.config_args:
        key, _, value = argument.partition("=")
        typed[key] = value.strip("'\"")
    return {key: typed.get(key, value) for key, value in config.items() if value is not None}


def check_folders(folders: Folders) -> None:
    """Of those that hold the rules' outputs."""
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
