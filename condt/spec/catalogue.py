"""The suites, methods and tasks that exist: the project's own, and those in ./config."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import Field

from condt.spec.environments import ENVIRONMENTS, Domain
from condt.spec.errors import InputError, unknown
from condt.spec.schema import Record, Whole, parse, read_yaml
from condt.spec.settings import Conditioning, Loss, Schedule
from condt.spec.tasks import Task

BUILT_IN = Path(__file__).parents[2] / "config"
NAME = re.compile(r"[a-z0-9][a-z0-9_.-]*")

Layer = dict[str, Any]  # some settings, nested as in Settings


class Layered(Record):
    """Settings for all runs, then overrides for some.

    An override's key is a scope, such as `gym` or `pong`, or several that must all hold, such
    as `qbert+product`. Later overrides win.
    """

    settings: Layer = Field(default_factory=dict)
    overrides: dict[str, Layer] = Field(default_factory=dict)

    def layers(self, scopes: set[str]) -> list[Layer]:
        matching = (layer for key, layer in self.overrides.items() if scopes >= set(key.split("+")))
        return [self.settings, *matching]


class Method(Layered):
    label: str
    conditioning: Conditioning = "token"
    loss: Loss | None = None
    only: list[str] = Field(default_factory=list)  # scopes of the tasks it is for; by default all


class Suite(Layered):
    description: str = ""
    extends: str | None = None  # a suite whose settings come first, and whose lists are defaults
    tasks: list[str] | None = None
    methods: list[str] | None = None
    seeds: Annotated[list[Whole], Field(min_length=1)] | None = None


@dataclass(frozen=True)
class Catalogue:
    suites: dict[str, Suite]
    methods: dict[str, Method]
    tasks: dict[str, Task]

    @classmethod
    def load(cls) -> Self:
        """A user's entry replaces a built-in one of the same name."""
        catalogue = cls({}, {}, {})
        layered: dict[Path, Layered] = {}
        for folder in dict.fromkeys([BUILT_IN, Path("config").resolve()]):
            for path in _files(folder / "suites"):
                suite = parse(Suite, read_yaml(path), path)
                catalogue.suites[_name(path.stem, path)] = layered[path] = suite
            for path in _files(folder / "methods"):
                method = parse(Method, read_yaml(path), path)
                catalogue.methods[_name(path.stem, path)] = layered[path] = method
            catalogue.tasks.update(_tasks_in(folder / "tasks"))
        for path, entry in layered.items():
            catalogue._check_scopes(entry, path)
        return catalogue

    def _check_scopes(self, entry: Layered, path: Path) -> None:
        """A scope that can never hold would be ignored in silence."""
        of_tasks = {*get_args(Domain), *ENVIRONMENTS, *self.tasks}
        of_runs = {*of_tasks, *self.methods, *get_args(Conditioning)}
        uses = []
        if isinstance(entry, Method):
            of_runs |= set(get_args(Schedule))  # which the suite has by then decided
            uses += [(word, of_tasks) for word in entry.only]
        uses += [(word, of_runs) for key in entry.overrides for word in key.split("+")]
        for word, valid in uses:
            if word not in valid:
                raise InputError(f"In {path}: {unknown('scope', word, valid)}")

    def lineage(self, name: str) -> list[Suite]:
        """The suite, after every suite that it extends."""
        chain: dict[str, Suite] = {}
        link: str | None = name
        while link is not None:
            if link not in self.suites:
                raise InputError(unknown("suite", link, self.suites))
            if link in chain:
                raise InputError(f"Suite '{link}' extends itself. Remove one 'extends'.")
            chain[link] = self.suites[link]
            link = chain[link].extends
        return list(reversed(chain.values()))


def _files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("[!.]*.yaml"), *folder.glob("[!.]*.yml")])


def _name(name: object, path: Path) -> str:
    # Names become paths and command arguments.
    if not NAME.fullmatch(str(name).lower()):
        raise InputError(
            f"In {path}: rename '{name}'. A name holds only a-z, digits, '-', '_' and '.'."
        )
    return str(name).lower()


def _tasks_in(folder: Path) -> dict[str, Task]:
    tasks = {}
    for path in _files(folder):
        for key, entry in read_yaml(path).items():
            name = _name(key, path)
            if name in tasks:
                raise InputError(f"In {path}: task '{name}' is already defined. Rename one.")
            tasks[name] = parse(Task, entry, f"{path}, task '{name}'")
    return tasks
