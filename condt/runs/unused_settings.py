"""Refusing settings that are valid, but would not do what they say."""

from collections.abc import Iterable, Iterator
from typing import get_args

from condt.config.catalogue import Catalogue
from condt.config.entries import Layered, Suite
from condt.config.layers import MethodSettings, layers_of
from condt.config.settings import Schedule
from condt.config.tasks import Task
from condt.config.values import flat, usual_name
from condt.envs.environment import ENVIRONMENTS
from condt.errors import InputError
from condt.runs.planner import Planner
from condt.runs.run import Run

NEEDS = {
    "contrast": "It needs a contrastive loss whose kind, schedule and positives use it.",
    "rotation": "It needs a method with conditioning: rotation.",
    "model": "Some settings are only for Atari, or not for it, and a baseline rule gets none.",
    "training": "Of the training settings, a baseline rule gets only steps and threads.",
    "evaluation": "Some settings are only for Atari, and a baseline rule has no curve or sweep.",
    "options": "It needs a method whose class or rule takes that option.",
}


def check_overrides(catalogue: Catalogue, suite: str, methods: list[str]) -> None:
    """Refuse an override of the suite or these methods that no run can ever get."""
    tasks = [task.scopes(name) for name, task in catalogue.tasks.items()]
    tasks += [{name, facts.domain} for name, facts in ENVIRONMENTS.items()] + [{"custom"}]

    def runs_of(names: list[str]) -> list[set[str]]:
        return [
            task | {name, method.conditioning, *catalogue.ancestors(name)}
            for name, method in ((name, catalogue.methods[name]) for name in names)
            for task in tasks
            if method.is_for(task)
        ]

    every = runs_of([*catalogue.methods])
    faulty = {*catalogue.methods.faults, *catalogue.tasks.faults}
    depths = {name: len(catalogue.ancestors(name)) for name in catalogue.methods}
    for one in catalogue.lineage(suite):
        _check_entry(f"suite '{suite}'", one, every, faulty, depths)
    for name in methods:
        children = [other for other in catalogue.methods if name in catalogue.ancestors(other)]
        runs = [run | {when} for run in runs_of([name, *children]) for when in get_args(Schedule)]
        _check_entry(str(catalogue.files[name]), catalogue.methods[name], runs, faulty, {})


def _check_entry(
    where: str, entry: Layered, runs: list[set[str]], faulty: set[str], depths: dict[str, int]
) -> None:
    """`runs` has the scopes of every possible run, but for those of the `faulty` entries.

    `depths` counts each method's ancestors, for in a suite its override beats its parent's.
    """
    scopes_of = {key: {*key.split("+")} for key in entry.overrides}
    values_of = {key: flat(layer) for key, layer in entry.overrides.items()}

    def winner(setting: str, run: set[str]) -> str:
        """As in `layers_of`, where options that name any method also come later."""
        extra = setting.startswith("options.")
        ranks = {
            key: max((depths[word] + extra for word in scopes & depths.keys()), default=0)
            for key, scopes in scopes_of.items()
            if scopes <= run and setting in values_of[key]
        }
        return max(reversed(ranks), key=ranks.__getitem__)

    for key, scopes in scopes_of.items():
        if scopes & faulty:
            continue
        if not (reached := [run for run in runs if scopes <= run]):
            raise InputError(
                f"In {where}, the override '{key}' can never apply: no run has all of these "
                "scopes. '+' means 'and', so for 'or' write an override for each."
            )
        for setting, value in values_of[key].items():
            if all(values_of[winner(setting, run)][setting] != value for run in reached):
                raise InputError(
                    f"In {where}, the override '{key}' never sets {usual_name(setting)}, "
                    f"because '{winner(setting, reached[0])}' replaces it. Later overrides win, so "
                    "put the narrower one last, or remove the setting."
                )


def check_named_overrides(source: MethodSettings, name: str, task: Task, chosen: list[str]) -> None:
    """Refuse what a suite gives a method by name, if the method's own file replaces it.

    `chosen` has the settings that a tuning or the command line decides anyway.
    """
    family = source.family
    scopes = task.scopes(name) | {*family, source.method.conditioning}
    _, layers = layers_of(source.suites, family, scopes, {})
    own = {key: value for layer in layers for key, value in flat(layer).items()}
    named = (layer for s in source.suites for layer in s.overriding(scopes, naming=source.name))
    for key, value in {k: v for layer in named for k, v in flat(layer).items()}.items():
        if key not in chosen and own.get(key, value) != value:
            raise InputError(
                f"Suite '{source.suite}' sets {usual_name(key)} to {value} for {source.name}, but "
                f"{own[key]} from {source.file} wins. Remove one of them, or choose it with 'tune'."
            )


def check_tuned_overrides(name: str, suites: list[Suite], tuned: list[str]) -> None:
    """A tuning replaces what its suite inherits, but an override beside it would be lost."""
    for suite in reversed(suites) if tuned else ():
        for key, layer in suite.overrides.items():
            if lost := flat(layer).keys() & tuned:
                raise InputError(
                    f"Suite '{name}' tunes {usual_name(min(lost))}, so its override '{key}' never "
                    "sets it. Remove one of them."
                )
        if suite.tune:
            return


def _reaches(planner: Planner, setting: str, runs: list[Run]) -> bool:
    sources = ((planner.source(run.base_method), run) for run in runs)
    return any(source.uses(setting, run.settings, run.environment) for source, run in sources)


def check_changed(planner: Planner, changed: Iterable[str], runs: list[Run]) -> None:
    """Refuse a setting of the workflow's config that none of the runs uses."""
    for setting in changed:
        if not _reaches(planner, setting, runs):
            raise InputError(
                f"{usual_name(setting)} changes none of the chosen runs. {_needs(setting)} Leave "
                "it out of the settings, or choose a task and a method that use it."
            )


def idle_settings(planner: Planner, where: str, entry: Layered, runs: list[Run]) -> Iterator[str]:
    """A warning for each setting in a file that none of the runs in its scope uses.

    It is no error, since the same file may serve other tasks and methods.
    """
    one_seed = {(run.task, run.method): run for run in runs}.values()
    for key, layer in ({"": entry.settings} | entry.overrides).items():
        scopes = {*key.split("+")} - {""}
        chosen = [run for run in one_seed if scopes <= _scopes(planner, run)]
        for setting in flat(layer):
            if chosen and not _reaches(planner, setting, chosen):
                yield (
                    f"{where} sets {usual_name(setting)}, which changes none of the chosen runs. "
                    + _needs(setting)
                )


def idle_cap(runs: list[Run]) -> Iterator[str]:
    caps = [(run.settings.evaluation.step_limit or 0, run.step_limit) for run in runs]
    if all(cap > limit for cap, limit in caps):
        yield (
            "evaluation.step_limit is above every chosen environment's own limit, which still ends "
            "the episodes."
        )


def _scopes(planner: Planner, run: Run) -> set[str]:
    source = planner.source(run.base_method)
    task = planner.catalogue.tasks[run.task]
    return task.scopes(run.task) | {*source.family, source.method.conditioning}


def _needs(setting: str) -> str:
    """What a run must have to use a setting."""
    if setting == "contrast.beta":
        return "It needs a contrastive loss, with contrast.schedule: joint or contrast.keep_loss."
    return NEEDS[setting.partition(".")[0]]


def check_held_out(runs: list[Run]) -> None:
    holding_out = {run.task for run in runs if run.settings.training.held_out}
    for run in runs:
        if run.is_external and run.task in holding_out:
            raise InputError(
                f"{run.base_method} is a rule, so it would train on all of {run.task}, while "
                "training.held_out keeps some episodes from the other methods. Remove that "
                f"setting, or leave {run.base_method} out with methods=."
            )
