"""From a user's request to the list of runs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any

from condt.config.catalogue import SHIPPED, Catalogue
from condt.config.claims import Reporting
from condt.config.entries import Method, Rule, Suite, Tune
from condt.config.layers import check_options
from condt.config.settings import Scalar
from condt.config.tasks import Task
from condt.config.values import MAX_RUNS, canonical, nested, rename_variant, usual_name
from condt.errors import InputError, unknown
from condt.identity import identity
from condt.runs.planner import Planner, Point
from condt.runs.request import Request, read_request
from condt.runs.run import VARIANT, Run
from condt.runs.tuning import Tuning
from condt.runs.unused_settings import (
    check_changed,
    check_held_out,
    check_named_overrides,
    check_overrides,
    check_tuned_overrides,
    idle_cap,
    idle_settings,
)
from condt.version import revisions


@dataclass(frozen=True)
class Plan:
    """A report shows `runs`. A workflow is asked for `all_runs`, and has `unfinished` still to do.

    While a tuning is unfinished, `runs` has placeholders, and `possible_runs` has every run that
    they may become. A warm start's parent is trained, but is in none of these lists.
    """

    request: Request
    catalogue: Catalogue  # the config files, as they were when the plan was made
    description: str
    tasks: dict[str, Task]
    methods: dict[str, Method]  # without a sweep's variants
    seeds: list[int]
    runs: list[Run]  # with them
    points: list[Point] = field(default_factory=list)
    rules: dict[str, Path] = field(default_factory=dict)  # the external baselines' files
    reporting: Reporting = field(default_factory=Reporting)
    tuning: Tuning | None = None
    possible_runs: list[Run] = field(default_factory=list)  # with the tuning's, in every shard
    all_tasks: dict[str, Task] = field(default_factory=dict)  # with the tuning's and the parents'
    shard: frozenset[tuple[str, int]] | None = None  # its tasks and seeds, if it is one shard
    idle: list[str] = field(default_factory=list)  # warnings of settings that change no run

    @property
    def all_runs(self) -> list[Run]:
        """The tuning's runs, and then `runs`. A shard has only its own."""
        runs = [*self.tuning.runs, *self.runs] if self.tuning else self.runs
        return [run for run in runs if self.shard is None or (run.task, run.seed) in self.shard]

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.all_runs if not self.request.result(run.result_key).exists()]

    @property
    def untrained_parents(self) -> list[Run]:
        """The parents that the unfinished warm starts wait for."""
        parents = (parent for run in self.unfinished for parent in self.request.awaited(run))
        return list({parent.training_key: parent for parent in parents}.values())

    @property
    def warnings(self) -> list[str]:
        tuning = [*self.tuning.warnings(), *self._untuned_parents()] if self.tuning else ()
        return [*self._edited_source(), *dict.fromkeys(tuning), *self._left_out(), *self.idle]

    def _edited_source(self) -> Iterator[str]:
        stages = revisions().edited
        if stages:
            yield (
                f"condt's source is edited ({', '.join(stages)}), so these runs and their report "
                "are kept apart. Undo the edit to get the earlier results back."
            )

    def _untuned_parents(self) -> Iterator[str]:
        for run in self.runs:
            if run.parent:
                yield (
                    f"{run.base_method} starts from {run.parent.method} at the suite's untuned "
                    "settings. To start from a tuned one, name a method that has those settings."
                )

    def _left_out(self) -> Iterator[str]:
        """A user's method leaves every other suite once one suite lists it."""
        if self.request.methods:
            return
        suite, catalogue = self.request.suite, self.catalogue
        scopes = {scope for name, task in self.tasks.items() for scope in task.scopes(name)}
        for name, method in catalogue.methods.items():
            listing = catalogue.listing_suites(name)
            if listing and name not in self.methods and method.is_for(scopes):
                header = "#| " if isinstance(method, Rule) else ""
                yield (
                    f"{name} is left out of suite '{suite}', because suite '{listing[0]}' lists "
                    f"it. To run it here too, add '{header}suites: [{suite}]' to "
                    f"{catalogue.files[name]}. 'suites: []' leaves it out without this warning."
                )

    @property
    def awaits_tuning(self) -> bool:
        return self.tuning is not None and self.tuning.pending

    @property
    def report_dir(self) -> Path:
        """Changed settings or source get a folder of their own, and replace no suite's report."""
        name = self.request.suite
        changed = self.request.changed_settings
        if changed:
            words = re.sub(r"[^\w.=-]+", "_", "-".join(self.request.changes).replace(" = ", "="))
            name += f"-{words[:60]}-{identity(changed)[:6]}"
        if revisions().edited:
            name += f"-edited-{identity(dict(revisions()))[:6]}"
        return self.request.reports_dir / name

    def after_tuning(self) -> "Plan":
        """With the settings that the tuning has since chosen. A forced tuning may choose anew."""
        if not self.tuning:
            return self
        tuned = _plan(self.request, self.catalogue)
        expected = {run.result_key for run in self.possible_runs}
        for run in tuned.possible_runs:
            if run.result_key not in expected:
                raise InputError(
                    f"The code, data or tuned settings of {run} changed while the workflow ran. "
                    "Run it again."
                )
        return tuned


def with_parents(runs: list[Run]) -> list[Run]:
    return [*runs, *(parent for run in runs for parent in run.parents)]


def make_plan(config: Mapping[str, Any]) -> Plan:
    """Resolve and validate every run. Reads no data, unless a local file has no pinned checksum."""
    return _plan(read_request(config), Catalogue.load())


def _plan(request: Request, catalogue: Catalogue) -> Plan:
    suites = catalogue.lineage(request.suite)

    def listed(key: str) -> list[Any]:
        if values := _inherited(suites, key):
            return values
        raise InputError(f"Suite '{request.suite}' lists no {key}. Add '{key}:' or 'extends:'.")

    own = {name: catalogue.tasks[name] for name in listed("tasks")}
    tasks = _select_tasks(request.tasks, own, catalogue) if request.tasks else own
    names = request.methods or [*listed("methods"), *catalogue.joining(request.suite)]
    bases = [name.partition(VARIANT)[0] for name in names]
    methods = {name: catalogue.methods[name] for name in bases}
    seeds = sorted(set(request.seeds or listed("seeds")))
    vary: dict[str, list[Scalar]] = _inherited(suites, "vary") or {}
    tune: Tune | None = _given(suites).get("tune")
    grid = tune.grid if tune else {}
    variants = (1 + sum(map(len, vary.values()))) * prod(map(len, grid.values()))
    _check_size(len(tasks), len(methods), len(seeds) + len(tune.seeds if tune else ()), variants)
    changed = request.changed_settings
    if fixed := changed.keys() & {*vary, *grid}:
        raise InputError(
            f"Suite '{request.suite}' tunes or varies {usual_name(min(fixed))}, so the value "
            "that you give would not be used. Leave it out, or choose another suite."
        )

    check_tuned_overrides(request.suite, suites, [*grid])

    planner, tuning = Planner(catalogue, request.suite, request, request.settings), None
    for name in methods:
        planner.source(name)  # so that a fault of its own shows before the suite's options
    check_options(catalogue, request.suite, [*vary, *grid, *changed])
    if tune:
        _check_seeds(request.suite, tune, seeds)
        on = [*_select_tasks(tune.tasks or [], own, catalogue)]
        choices = [one for name in methods for one in planner.choices(tune, on, [*tasks], name)]
        tuning = Tuning(tune.grid, sorted(set(tune.seeds)), choices)

    def cell(task: str, method: str, tuned: dict[str, Scalar]) -> tuple[list[Run], list[Point]]:
        runs, swept = planner.cell(task, method, seeds, vary, nested(tuned))
        points = [point for name, point in swept if method in names or name in names]
        return runs + [point.run for point in points if point.run.is_variant], points

    runs: list[Run] = []
    points: list[Point] = []
    possible: list[Run] = []
    check_overrides(catalogue, request.suite, [*methods])
    for task, method in (pair for pair in product(tasks, methods) if planner.applies(*pair)):
        check_named_overrides(planner.source(method), task, tasks[task], [*grid, *changed])
        choice = tuning.choice(method, task) if tuning else None
        if choice and choice.pending:
            cells = [cell(task, method, one.values)[0] for one in choice.candidates]
            possible += chain(*cells)
            runs += [run.model_copy(update={"provisional": True}) for run in cells[0]]
        else:
            found = cell(task, method, choice.winner.values if choice and choice.winner else {})
            runs += found[0]
            points += found[1]
    if not runs:
        limits = "; ".join(f"{name} is for {', '.join(m.only)}" for name, m in methods.items())
        raise InputError(f"No chosen method applies to a chosen task: {limits}.")
    planned = {run.method for run in (*runs, *possible)}
    # Choosing fewer tasks may leave out an inherited method, but never one that is asked for.
    last = next(suite for suite in reversed(suites) if suite.tasks or suite.methods)
    asked_for = request.methods
    if not asked_for and not request.tasks:
        asked_for = last.methods
    for name in asked_for or ():
        base = name.partition(VARIANT)[0]
        if not any(planner.applies(task, base) for task in tasks):
            raise InputError(
                f"{base} is only for {', '.join(methods[base].only)}, so it applies to none of the "
                "chosen tasks. Leave it out, or add such a task."
            )
    check_held_out(runs)
    for name in names:
        if VARIANT in name and name not in planned:
            raise InputError(f"In suite '{request.suite}': {_unknown_variant(name, planned)}")
    if not (request.methods or request.tasks):  # a part may lack what a setting is for
        if not possible:
            _check_used(request.suite, "varies", {*vary} - {point.setting for point in points})
        if tuning:
            used = {key for c in tuning.choices for one in c.candidates for key in one.values}
            _check_used(request.suite, "tunes", {*grid} - used)
    methods = {name: method for name, method in methods.items() if name in planned}
    tuning_runs = tuning.runs if tuning else []
    every_run = [*tuning_runs, *runs, *possible]
    check_changed(planner, changed, with_parents(every_run))
    idle = [*idle_cap(runs)]
    if not (request.methods or request.tasks):
        idle += idle_settings(
            planner, f"Suite '{request.suite}'", suites[-1], with_parents(every_run)
        )
    for name in [name for name in methods if name not in SHIPPED]:
        its_runs = [run for run in every_run if run.base_method == name]
        idle += idle_settings(planner, str(catalogue.files[name]), methods[name], its_runs)
    return Plan(
        request,
        catalogue,
        description=_describe(suites[-1], request.changes),
        tasks={run.task: planner.task(run.task) for run in runs},
        methods=methods,
        seeds=seeds,
        runs=runs,
        points=points,
        rules={name: catalogue.files[name] for name in methods if isinstance(methods[name], Rule)},
        reporting=_reporting(suites, request.suite, catalogue),
        tuning=tuning,
        possible_runs=[run for run in every_run if not run.provisional],
        all_tasks={run.task: planner.task(run.task) for run in with_parents(runs + tuning_runs)},
        idle=idle,
    )


def _unknown_variant(name: str, known: set[str]) -> str:
    shown = (rename_variant(one, usual_name) for one in known)
    return unknown("variant", rename_variant(name, usual_name), shown)


def _describe(suite: Suite, changes: list[str]) -> str:
    parts = [suite.description] if suite.description else []
    if changes:
        parts.append("changed to " + ", ".join(changes))
    return "; ".join(parts)


def plan_run(config: Mapping[str, Any], task: str, method: str, seed: int) -> tuple[Plan, Run]:
    """The one run that a stage's command names."""
    catalogue = Catalogue.load()
    tune = _given(catalogue.lineage(read_request(config).suite)).get("tune")
    method = rename_variant(method.lower(), canonical)
    part = {"tasks": [task], "methods": [method], "seeds": [seed]}
    is_tuning_seed = False
    if tune and seed in tune.seeds:
        is_tuning_seed = True
        part |= {"methods": [method.partition(VARIANT)[0]], "seeds": [max(tune.seeds) + 1]}
    plan = _plan(read_request({**config, **part}), catalogue)
    known = plan.tuning.runs if plan.tuning and is_tuning_seed else plan.runs
    runs = [run for run in known if (run.method, run.seed) == (method, seed)]
    if not runs:
        choices = _unknown_variant(method, {run.method for run in known})
        raise InputError(
            f"Seed {seed} is for the tuning of suite '{plan.request.suite}'. {choices}"
        )
    run, *others = [run for run in runs if run.task == task.lower()] or runs
    if others or run.task not in plan.tasks:
        choices = ", ".join(dict.fromkeys(run.task for run in runs))
        raise InputError(f"'{task}' names several tasks. Choose one: {choices}.")
    if run.provisional:
        raise InputError(f"The settings of {run} await its tuning. Run the workflow.")
    return plan, run


def require_results(plan: Plan) -> None:
    """Refuse a report of no runs, and name the suites that have some."""

    def has_results(one: Plan) -> bool:
        return any(one.request.result(run.result_key).exists() for run in one.all_runs)

    if has_results(plan):
        return
    whole = _each_suite(plan, dict.fromkeys(("tasks", "methods", "seeds")))
    others = ", ".join(one.request.suite for one in whole if has_results(one))
    raise InputError(
        f"{plan.request.results_dir} has no result of the chosen runs of suite "
        f"'{plan.request.suite}'. The target `all` runs them. "
        + (f"These suites have results: {others}." if others else "No other suite has any.")
        + "".join(f"\n{warning}" for warning in plan.warnings)
    )


def _each_suite(plan: Plan, part: Mapping[str, Any]) -> Iterator[Plan]:
    for suite in plan.catalogue.suites:
        request = plan.request.model_copy(update={"suite": suite, "settings": {}, **part})
        with suppress(InputError):  # a suite that cannot be planned has no results
            yield _plan(request, plan.catalogue)


def _inherited(suites: list[Suite], key: str) -> Any:
    """For the keys whose null means the extended suite's value."""
    values = (getattr(suite, key) for suite in reversed(suites))
    return next((value for value in values if value is not None), None)


def _given(suites: list[Suite]) -> dict[str, Any]:
    """Each key's last stated value, even a null: `tune: null` ends an inherited tuning."""
    return {key: getattr(suite, key) for suite in suites for key in suite.model_fields_set}


def _check_seeds(suite: str, tune: Tune, seeds: list[int]) -> None:
    if shared := {*tune.seeds} & {*seeds}:
        raise InputError(
            f"Suite '{suite}' tunes on seed {min(shared)}, which is also a seed of its final runs, "
            "so the choice would flatter them. List other seeds under 'tune', such as "
            "[1000, 1001]; a lone number is a count."
        )


def _check_used(suite: str, verb: str, idle: set[str]) -> None:
    if idle:
        raise InputError(
            f"Suite '{suite}' {verb} {usual_name(min(idle))}, which changes none of its runs. "
            "Check its values, and that a method uses it: pre-training, for one, has no "
            "contrast.beta."
        )


def _reporting(suites: list[Suite], name: str, catalogue: Catalogue) -> Reporting:
    given = _given(suites)
    reporting = Reporting(**{key: given[key] for key in Reporting.model_fields if key in given})
    scopes = {scope for key, task in catalogue.tasks.items() for scope in task.scopes(key)}
    reporting.check(name, catalogue.methods.names, scopes | {*catalogue.tasks.names})
    return reporting


def _check_size(tasks: int, methods: int, seeds: int, variants: int) -> None:
    size = tasks * methods * seeds * variants
    if size > MAX_RUNS:
        sweep = f" × {variants} variants" if variants > 1 else ""
        raise InputError(
            f"{tasks} tasks × {methods} methods × {seeds:,} seeds{sweep} make {size:,} runs, above "
            f"the limit of {MAX_RUNS:,}. Run it in parts, with tasks=, methods= or seeds=."
        )


def _select_tasks(words: list[str], own: dict[str, Task], catalogue: Catalogue) -> dict[str, Task]:
    """A word picks the suite's tasks in that scope, or else any task of that name."""
    chosen: dict[str, Task] = {}
    for word in words:
        matches = {name: task for name, task in own.items() if word in task.scopes(name)}
        if not matches and word not in catalogue.tasks.names:
            scopes = {scope for name, task in own.items() for scope in task.scopes(name)}
            unread = catalogue.tasks.faults.get("", "")  # a file that may define it
            raise InputError(
                f"{unknown('task', word, scopes | {*catalogue.tasks})} {unread}".strip()
            )
        chosen |= matches or {word: catalogue.tasks[word]}
    return chosen
