"""A suite's runs for one task and method: the ordinary ones, a sweep's, and a tuning's."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from condt.config.catalogue import Catalogue
from condt.config.entries import Tune
from condt.config.layers import MethodSettings, merge, value_text
from condt.config.settings import Scalar, Settings
from condt.config.tasks import Task
from condt.config.values import Layer, nested
from condt.envs.environment import environment
from condt.errors import InputError
from condt.runs.parents import conflicts
from condt.runs.run import VARIANT, Folders, Run, store_key
from condt.runs.tuning import Candidate, Choice
from condt.version import revisions


class Point(NamedTuple):
    """One run of a sweep. At the suite's own value, that is the method's ordinary run."""

    setting: str
    value: Scalar
    run: Run


def variant(method: str, values: dict[str, Scalar]) -> str:
    return VARIANT.join([method, *(f"{key}={value_text(value)}" for key, value in values.items())])


def as_stored(name: str, task: Task, folders: Folders) -> Task:
    """The task, with `reread` set if its stored work has that identity.

    Commit b1c1c00 set it by itself, and those runs keep their identity. Results decide, and a
    store does only where there are none.
    """
    if not task.is_local or getattr(task.source, "reread", False):
        return task
    results = list(folders.results_dir.glob(f"{name}/*/*.json"))
    stores = [store.name for store in folders.store(name).parent.glob(f"{name}-*")]
    if not (results or stores):
        return task
    reread = task.model_copy(update={"source": task.source.model_copy(update={"reread": True})})
    found = reread.identity(folders.data_dir)
    if results:
        return reread if any(found.encode() in path.read_bytes() for path in results) else task
    return reread if store_key(name, found) in stores else task


class Planner:
    def __init__(self, catalogue: Catalogue, suite: str, folders: Folders, changed: Layer) -> None:
        self.catalogue = catalogue
        self.suite = suite
        self.folders = folders
        self.source = cache(lambda method: MethodSettings(catalogue, suite, method, changed))
        self.task = cache(lambda name: as_stored(name, catalogue.tasks[name], folders))
        self.dataset = cache(lambda name: self.task(name).dataset(folders.data_dir))

    def applies(self, task: str, method: str) -> bool:
        return self.catalogue.methods[method].is_for(self.catalogue.tasks[task].scopes(task))

    def settings(self, task: str, method: str, layer: Layer) -> Settings:
        return self.source(method).on(task, self.catalogue.tasks[task], layer)

    def runs(self, task: str, name: str, seeds: list[int], settings: Settings) -> list[Run]:
        """`name` is a method's, or a variant's."""
        run = Run(
            task=task,
            method=name,
            seed=0,
            env=self.catalogue.tasks[task].env,
            dataset=self.dataset(task),
            settings=settings,
            revisions=revisions(),
            trained_as=self.catalogue.trained_as(name.partition(VARIANT)[0]),
        )
        run = run.model_copy(update={"parent": self._parent(run)})
        return [run.with_seed(seed) for seed in seeds]

    def _parent(self, run: Run) -> Run | None:
        """Never a point of a sweep or a tuning, so that all of a method's points start alike."""
        init = self.catalogue.init_of(run.base_method)
        if not init:
            return None
        task = init.task or run.task
        method = init.method
        refusal = (
            f"In {self.catalogue.files[run.base_method]}: {run.shown_method} on {run.task} cannot "
            f"start from {method} on {task}"
        )
        if not self.applies(task, method):
            only = ", ".join(self.catalogue.methods[method].only)
            fix = "Name another task." if init.task else f"Add 'only: [{only}]' here too."
            raise InputError(f"{refusal}: {method} is only for {only}. {fix}")
        [parent] = self.runs(task, method, [run.seed], self.settings(task, method, {}))
        conflict = next(conflicts(run, parent), None)
        if conflict:
            raise InputError(f"{refusal}: {conflict}")
        return parent.as_trained

    def cell(
        self, task: str, method: str, seeds: list[int], vary: dict[str, list[Scalar]], tuned: Layer
    ) -> tuple[list[Run], list[tuple[str, Point]]]:
        """The ordinary runs, and the points of the sweeps, each with its variant's name."""
        settings = self.settings(task, method, tuned)
        ordinary = self.runs(task, method, seeds, settings)
        points = []
        for setting, values in vary.items():
            swept = self.source(method).swept(
                task, self.catalogue.tasks[task], setting, values, tuned
            )
            for value, varied in swept:
                name = variant(method, {setting: value})
                runs = ordinary if varied == settings else self.runs(task, name, seeds, varied)
                points += [(name, Point(setting, value, run)) for run in runs]
        return ordinary, points

    def choices(self, tune: Tune, on: list[str], tasks: list[str], method: str) -> Iterator[Choice]:
        """The method's choices for `tasks`. `on` lists tasks to tune on for their whole domain."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for task in tasks:
            if not self.applies(task, method):
                continue
            tried_on = [t for t in on if self._domain(t) == self._domain(task)] if on else [task]
            tried_on = [t for t in tried_on if self.applies(t, method)]
            self._check_comparable(tried_on, task, method)
            groups.setdefault(tuple(tried_on), []).append(task)
        for tried, group in groups.items():
            candidates = self._candidates(tune, [*tried], method)
            chosen = candidates[0].values if candidates else {}
            missed = [
                setting
                for setting, values in tune.grid.items()
                if setting not in chosen
                and any(self._matters(task, method, setting, values) for task in group)
            ]
            yield Choice(method, group, [*tried], candidates, missed)

    def _matters(self, task: str, method: str, setting: str, values: list[Scalar]) -> bool:
        return any(self.source(method).swept(task, self.catalogue.tasks[task], setting, values, {}))

    def _domain(self, task: str) -> str:
        return environment(self.catalogue.tasks[task].env).domain

    def _check_comparable(self, tried_on: list[str], task: str, method: str) -> None:
        fix = "or remove 'tasks' there, so that each task chooses for itself."
        if not tried_on:
            raise InputError(
                f"Suite '{self.suite}' has no task under 'tune' to choose for {method} on {task}. "
                f"Add a {self._domain(task)} task that the method is for, {fix}"
            )
        if len(tried_on) == 1:
            return
        for name in tried_on:
            if not environment(self.catalogue.tasks[name].env).has_references:
                raise InputError(
                    f"Suite '{self.suite}' cannot average {name} with its other tasks under "
                    f"'tune'. Give it a random_return and an expert_return, {fix}"
                )

    def _candidates(self, tune: Tune, tasks: list[str], method: str) -> list[Candidate]:
        for setting, values in tune.grid.items():
            self.source(method).check_setting(setting, values)
        # Points that give this method the same settings count once.
        points: dict[tuple[Scalar, ...], list[Settings]] = {}
        for typed in product(*tune.grid.values()):
            layer = merge(tune.settings, nested(dict(zip(tune.grid, typed, strict=True))))
            settings = [self.settings(task, method, layer) for task in tasks]
            if settings not in points.values():
                points[typed] = settings
        if len(points) == 1:
            return []
        seeds = sorted(set(tune.seeds))
        differing = [len(set(column)) > 1 for column in zip(*points, strict=True)]
        candidates = []
        for typed, settings in points.items():
            triples = zip(tune.grid, typed, differing, strict=True)
            point = {key: value for key, value, differs in triples if differs}
            name = variant(method, point).lower()
            pairs = zip(tasks, settings, strict=True)
            runs = [run for task, one in pairs for run in self.runs(task, name, seeds, one)]
            candidates.append(Candidate(point, runs, self.folders))
        return candidates
