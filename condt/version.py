"""Which code is running: the revision of each stage, and the commit.

A revision is the number that revisions.json gives to a digest of a stage's source. Any other
digest takes the number's place in a run's identity, so edited source makes runs of its own.
`python -m condt.version` pins the present digests.
"""

import json
import shutil
import subprocess
from functools import cache
from pathlib import Path

import yaml

from condt.errors import InputError
from condt.identity import identity, python_digest
from condt.schema import Record

PACKAGE = Path(__file__).parent
PINS = PACKAGE / "revisions.json"
COPIED_FROM = ".copied-from-commit"  # a file beside a workflow's copy of the package
# The source that decides results, by the longest matching path. The rest plans and reports.
STAGE_OF = {
    "behaviour/": "data",
    "config/sources.py": "data",
    "config/tasks.py": "data",
    "data/": "data",
    "envs/": "data",
    "identity.py": "data",
    "config/roles.py": "training",
    "config/settings.py": "training",
    "data/samplers.py": "training",
    "data/steps.py": "training",
    "extend/export.py": "training",
    "models/": "training",
    "runs/run.py": "training",
    "training/": "training",
    "evaluation/": "evaluation",
    "extend/external.py": "evaluation",
}


class Revisions(Record):
    """Each is a number, or the digest of edited source. Files that record none have these."""

    data: int | str = 1
    training: int | str = 1
    evaluation: int | str = 1

    @property
    def edited(self) -> list[str]:
        return [stage for stage, revision in self if isinstance(revision, str)]


@cache
def revisions() -> Revisions:
    pins = json.loads(PINS.read_bytes())
    return Revisions(
        **{
            stage: pins[stage]["revision"] if digest == pins[stage]["digest"] else digest
            for stage, digest in source_digests().items()
        }
    )


@cache
def source_digests(package: Path = PACKAGE) -> dict[str, str]:
    """For each stage, without comments, docstrings or hidden files."""
    stages: dict[str, dict[str, object]] = {stage: {} for stage in Revisions.model_fields}
    for path in (*package.rglob("*.py"), *package.rglob("*.yaml")):
        name = path.relative_to(package).as_posix()
        places = [place for place in STAGE_OF if name.startswith(place)]
        if places and "/." not in name:
            stages[STAGE_OF[max(places, key=len)]][name] = _content(path)
    return {stage: identity(files) for stage, files in stages.items()}


def _content(path: Path) -> object:
    try:
        return python_digest(path) if path.suffix == ".py" else yaml.safe_load(path.read_bytes())
    except (SyntaxError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def code_digest() -> str:
    """Tells apart the pinned versions of one revision."""
    return identity(source_digests())


@cache
def commit(checkout: Path = PACKAGE.parent) -> str | None:
    """None for an installed copy, even one that lies inside somebody's repository."""
    note = checkout / COPIED_FROM
    if note.is_file():
        return note.read_text("utf-8") or None
    if not ((checkout / ".git").exists() and shutil.which("git")):
        return None
    command = ["git", "-C", str(checkout), "rev-parse", "--verify", "--short=12", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def pin() -> None:
    pins = json.loads(PINS.read_bytes())
    for stage, digest in source_digests().items():
        pins[stage]["digest"] = digest
    PINS.write_text(json.dumps(pins, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    pin()
