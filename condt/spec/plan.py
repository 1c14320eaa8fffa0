"""From a user's request to the list of runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from condt.spec.catalogue import BUILT_IN, Catalogue, Layer, Method, Suite
from condt.spec.environments import environment
from condt.spec.errors import InputError, unknown
from condt.spec.run import Dataset, Folders, Run
from condt.spec.schema import Whole, parse, read_yaml
from condt.spec.settings import Settings
from condt.spec.tasks import Task


def _words(value: object) -> object:
    if isinstance(value, str):
        return value.strip("[] ").replace(",", " ").split()
    return value


def _seeds(value: object) -> object:
    """A lone number counts seeds from 0; a list names them."""
    if str(value).isdecimal():
        return list(range(int(str(value))))
    return _words(value)


Name = Annotated[str, AfterValidator(str.lower)]
Names = Annotated[list[Name], Field(min_length=1), BeforeValidator(_words)]
Folder = Annotated[Path, BeforeValidator(str), AfterValidator(Path.expanduser)]


class Request(Folders):
    """The workflow's config: a suite, a part of it, and where files go."""

    suite: Name = "quick"
    tasks: Names | None = None
    methods: Names | None = None
    seeds: Annotated[list[Whole], Field(min_length=1), BeforeValidator(_seeds)] | None = None
    data_dir: Folder = Path("data")
    results_dir: Folder = Path("results")
    reports_dir: Folder = Path("reports")


@dataclass(frozen=True)
class Plan:
    request: Request
    description: str
    tasks: dict[str, Task]
    methods: dict[str, Method]
    seeds: list[int]
    runs: list[Run]

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if not self.request.result(run.result_key).exists()]

    @property
    def report_dir(self) -> Path:
        return self.request.reports_dir / self.request.suite


def read_request(config: Mapping[str, Any]) -> Request:
    """`config`, over what config/config.yaml says."""
    given = {key: value for key, value in config.items() if value is not None}
    return parse(Request, read_yaml(BUILT_IN / "config.yaml") | given, "the workflow's config")


def make_plan(config: Mapping[str, Any]) -> Plan:
    """Resolve and validate every run. Reads no data, unless a local file has no pinned checksum."""
    request, catalogue = read_request(config), Catalogue.load()
    suites = catalogue.lineage(request.suite)

    def listed(key: str) -> list[Any]:
        for suite in reversed(suites):
            if values := getattr(suite, key):
                return values
        raise InputError(f"Suite '{request.suite}' lists no {key}. Add '{key}:' or 'extends:'.")

    tasks = _look_up("task", listed("tasks"), catalogue.tasks)
    if request.tasks:
        tasks = _select_tasks(request.tasks, tasks, catalogue)
    methods = _look_up("method", request.methods or listed("methods"), catalogue.methods)
    seeds = sorted(set(request.seeds or listed("seeds")))

    runs = []
    for task_name, task in tasks.items():
        kind, description = task.source.describe()
        dataset = Dataset(id=task.identity(request.data_dir), kind=kind, description=description)
        for method_name, method in methods.items():
            scopes = task.scopes(task_name)
            if method.only and scopes.isdisjoint(method.only):
                continue
            where = f"the settings that suite '{request.suite}' gives {method_name} on {task_name}"
            settings = parse(Settings, _resolve(suites, method, scopes | {method_name}), where)
            settings = settings.without_unused(frames=environment(task.env).domain == "atari")
            shared = {"task": task_name, "method": method_name, "env": task.env}
            runs += [Run(**shared, seed=seed, dataset=dataset, settings=settings) for seed in seeds]
    if not runs:
        limits = "; ".join(f"{name} is for {', '.join(m.only)}" for name, m in methods.items())
        raise InputError(f"No chosen method applies to a chosen task: {limits}.")
    tasks = {run.task: tasks[run.task] for run in runs}
    methods = {name: methods[name] for name in methods if any(run.method == name for run in runs)}
    return Plan(request, suites[-1].description, tasks, methods, seeds, runs)


def _look_up(kind: str, names: Iterable[str], known: Mapping[str, Any]) -> dict[str, Any]:
    for name in names:
        if name.lower() not in known:
            raise InputError(unknown(kind, name, known))
    return {name.lower(): known[name.lower()] for name in names}


def _select_tasks(words: list[str], own: dict[str, Task], catalogue: Catalogue) -> dict[str, Task]:
    """A word picks the suite's tasks in that scope, or else any task of that name."""
    chosen: dict[str, Task] = {}
    for word in words:
        matches = {name: task for name, task in own.items() if word in task.scopes(name)}
        if not matches and word not in catalogue.tasks:
            scopes = {scope for name, task in own.items() for scope in task.scopes(name)}
            raise InputError(unknown("task", word, scopes | set(catalogue.tasks)))
        chosen |= matches or {word: catalogue.tasks[word]}
    return chosen


def _resolve(suites: list[Suite], method: Method, scopes: set[str]) -> Layer:
    """The suite's layers, then the method's, which may depend on the suite's schedule."""
    scopes = scopes | {method.conditioning}
    parts: Layer = {"conditioning": method.conditioning, "loss": method.loss}
    merged = reduce(_merge, [layer for suite in suites for layer in suite.layers(scopes)], parts)
    contrast = merged.get("contrast")
    schedule = contrast.get("schedule", "joint") if isinstance(contrast, dict) else "joint"
    return reduce(_merge, method.layers(scopes | {str(schedule)}), merged)


def _merge(base: Layer, layer: Layer) -> Layer:
    merged = dict(base)
    for key, value in layer.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_nested else value
    return merged
