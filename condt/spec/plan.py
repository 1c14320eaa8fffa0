"""From a user's request to the list of runs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from condt.spec.errors import InputError, unknown
from condt.spec.loading.catalogue import Catalogue, config_folders
from condt.spec.loading.entries import Method, Rule, Suite
from condt.spec.loading.layers import MethodSettings, check_options, spelt
from condt.spec.loading.reporting import Reporting
from condt.spec.loading.typed import MAX_RUNS, Name, Names, Seeds
from condt.spec.loading.yaml_files import read_yaml
from condt.spec.run import VARIANT, Folders, Run
from condt.spec.schema import parse
from condt.spec.settings import Scalar
from condt.spec.tasks import Task

Folder = Annotated[Path, BeforeValidator(str), AfterValidator(Path.expanduser)]


class Request(Folders):
    """The workflow's config: a suite, a part of it, and where files go."""

    suite: Name = "quick"
    tasks: Names | None = None
    methods: Names | None = None
    seeds: Seeds | None = None
    data_dir: Folder = Path("data")
    results_dir: Folder = Path("results")
    reports_dir: Folder = Path("reports")


class Point(NamedTuple):
    """One run of a sweep. At the suite's own value, that is the method's ordinary run."""

    setting: str
    value: Scalar
    run: Run


@dataclass(frozen=True)
class Plan:
    request: Request
    description: str
    tasks: dict[str, Task]
    methods: dict[str, Method]  # without a sweep's variants
    seeds: list[int]
    runs: list[Run]  # with them
    points: list[Point] = field(default_factory=list)
    rules: dict[str, Path] = field(default_factory=dict)  # the outside baselines' files
    reporting: Reporting = field(default_factory=Reporting)

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if not self.request.result(run.result_key).exists()]

    @property
    def report_dir(self) -> Path:
        return self.request.reports_dir / self.request.suite


def read_request(config: Mapping[str, Any]) -> Request:
    """`config`, over what the working folder's config/config.yaml says, over the project's."""
    paths = (folder / "config.yaml" for folder in config_folders())
    layers: dict[object, Mapping[str, Any]] = {p: read_yaml(p) for p in paths if p.exists()}
    merged: dict[str, Any] = {}
    for where, layer in (layers | {"the workflow's config": config}).items():
        given = {key: value for key, value in layer.items() if value is not None}
        merged |= parse(Request, given, where).model_dump(exclude_unset=True)
    return Request(**merged)


def make_plan(config: Mapping[str, Any]) -> Plan:
    """Resolve and validate every run. Reads no data, unless a local file has no pinned checksum."""
    request, catalogue = read_request(config), Catalogue.load()
    suites = catalogue.lineage(request.suite)

    def listed(key: str) -> list[Any]:
        if values := _inherited(suites, key):
            return values
        raise InputError(f"Suite '{request.suite}' lists no {key}. Add '{key}:' or 'extends:'.")

    tasks = _look_up("task", listed("tasks"), catalogue.tasks)
    if request.tasks:
        tasks = _select_tasks(request.tasks, tasks, catalogue)
    names = request.methods or [*listed("methods"), *catalogue.joining(request.suite)]
    methods = _look_up("method", [name.partition(VARIANT)[0] for name in names], catalogue.methods)
    seeds = sorted(set(request.seeds or listed("seeds")))
    vary: dict[str, list[Scalar]] = _inherited(suites, "vary") or {}
    _check_size(len(tasks), len(methods), len(seeds), 1 + sum(map(len, vary.values())))
    check_options(catalogue, request.suite, vary)

    sources = {name: MethodSettings(catalogue, request.suite, name) for name in methods}
    runs: list[Run] = []
    points: list[Point] = []
    for task_name, task in tasks.items():
        dataset = task.dataset(request.data_dir)
        shared: dict[str, Any] = {"task": task_name, "env": task.env, "dataset": dataset}
        for name, method in methods.items():
            if not method.is_for(task.scopes(task_name)):
                continue
            settings = sources[name].on(task_name, task)
            ordinary = [Run(**shared, method=name, seed=seed, settings=settings) for seed in seeds]
            runs += ordinary
            for setting, values in vary.items():
                for value, varied in sources[name].swept(task_name, task, setting, values):
                    variant, cell = f"{name}{VARIANT}{setting}={spelt(value)}", ordinary
                    if name not in names and variant not in names:
                        continue
                    if varied != settings:
                        cell = [
                            Run(**shared, method=variant, seed=s, settings=varied) for s in seeds
                        ]
                        runs += cell
                    points += [Point(setting, value, run) for run in cell]
    if not runs:
        limits = "; ".join(f"{name} is for {', '.join(m.only)}" for name, m in methods.items())
        raise InputError(f"No chosen method applies to a chosen task: {limits}.")
    planned = {run.method for run in runs}
    for name in names:
        if VARIANT in name and name not in planned:
            raise InputError(f"In suite '{request.suite}': {unknown('variant', name, planned)}")
    idle = {*vary} - {point.setting for point in points}
    if idle and not request.methods and not request.tasks:  # a part may lack what a sweep is for
        raise InputError(
            f"Suite '{request.suite}' varies {min(idle)}, which changes none of its runs. Check "
            "its values, and that a method uses it: pre-training, for one, has no contrast.beta."
        )
    tasks = {run.task: tasks[run.task] for run in runs}
    methods = {name: method for name, method in methods.items() if name in planned}
    rules = {name: catalogue.files[name] for name in methods if isinstance(methods[name], Rule)}
    description, reporting = suites[-1].description, _reporting(suites, request.suite, catalogue)
    return Plan(request, description, tasks, methods, seeds, runs, points, rules, reporting)


def plan_run(config: Mapping[str, Any], task: str, method: str, seed: int) -> tuple[Plan, Run]:
    """The one run that a stage's command names."""
    plan = make_plan({**config, "tasks": [task], "methods": [method], "seeds": [seed]})
    runs = [run for run in plan.runs if run.method == method.lower()]
    run, *others = [run for run in runs if run.task == task.lower()] or runs
    if others:
        raise InputError(f"'{task}' names several tasks. Choose one: {', '.join(plan.tasks)}.")
    return plan, run


def results_of_any_suite(plan: Plan) -> set[Path]:
    """The files that the suites, which share one folder, give this plan's tasks and methods."""
    config = plan.request.model_dump()
    config |= {"tasks": [*plan.tasks], "methods": [*plan.methods], "seeds": plan.seeds}
    runs = []
    for suite in Catalogue.load().suites:
        with suppress(InputError):  # one that cannot run them has no result of theirs
            runs += make_plan(config | {"suite": suite}).runs
    return {plan.request.result(run.result_key) for run in runs}


def _inherited(suites: list[Suite], key: str) -> Any:
    values = (getattr(suite, key) for suite in reversed(suites))
    return next((value for value in values if value is not None), None)


def _reporting(suites: list[Suite], name: str, catalogue: Catalogue) -> Reporting:
    keys = Reporting.model_fields.keys()
    given = {key: getattr(s, key) for s in suites for key in keys & s.model_fields_set}
    reporting = Reporting(**given)
    scopes = {scope for key, task in catalogue.tasks.items() for scope in task.scopes(key)}
    reporting.check(name, catalogue.methods, scopes)
    return reporting


def _check_size(tasks: int, methods: int, seeds: int, variants: int) -> None:
    if (size := tasks * methods * seeds * variants) > MAX_RUNS:
        sweep = f" × {variants} variants" if variants > 1 else ""
        raise InputError(
            f"{tasks} tasks × {methods} methods × {seeds:,} seeds{sweep} make {size:,} runs, above "
            f"the limit of {MAX_RUNS:,}. Run it in parts, with tasks=, methods= or seeds=."
        )


def _look_up(kind: str, names: Iterable[str], known: Mapping[str, Any]) -> dict[str, Any]:
    for name in names:
        if name not in known:
            raise InputError(unknown(kind, name, known))
    return {name: known[name] for name in names}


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
