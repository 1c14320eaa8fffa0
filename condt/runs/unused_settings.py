"""Refusing settings that are valid, but would not do what they say."""

from typing import get_args

from condt.config.catalogue import Catalogue
from condt.config.entries import Layered, Suite
from condt.config.layers import MethodSettings, layers_of
from condt.config.settings import Schedule
from condt.config.tasks import Task
from condt.config.values import Layer
from condt.envs.environment import ENVIRONMENTS
from condt.errors import InputError
from condt.runs.run import Run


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
    values_of = {key: _flat(layer) for key, layer in entry.overrides.items()}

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
                    f"In {where}, the override '{key}' never sets {setting}, because "
                    f"'{winner(setting, reached[0])}' replaces it. Later overrides win, so put the "
                    "narrower one last, or remove the setting."
                )


def check_named_overrides(source: MethodSettings, name: str, task: Task, chosen: list[str]) -> None:
    """Refuse what a suite gives a method by name, if the method's own file replaces it.

    `chosen` has the settings that a tuning or the command line decides anyway.
    """
    family = source.family
    scopes = task.scopes(name) | {*family, source.method.conditioning}
    _, layers = layers_of(source.suites, family, scopes, {})
    own = {key: value for layer in layers for key, value in _flat(layer).items()}
    named = (layer for s in source.suites for layer in s.overriding(scopes, naming=source.name))
    for key, value in {k: v for layer in named for k, v in _flat(layer).items()}.items():
        if key not in chosen and own.get(key, value) != value:
            raise InputError(
                f"Suite '{source.suite}' sets {key} to {value} for {source.name}, but {own[key]} "
                f"from {source.file} wins. Remove one of them, or choose it with 'tune'."
            )


def check_tuned_overrides(name: str, suites: list[Suite], tuned: list[str]) -> None:
    """A tuning replaces what its suite inherits, but an override beside it would be lost."""
    for suite in reversed(suites) if tuned else ():
        for key, layer in suite.overrides.items():
            if lost := _flat(layer).keys() & tuned:
                raise InputError(
                    f"Suite '{name}' tunes {min(lost)}, so its override '{key}' never sets it. "
                    "Remove one of them."
                )
        if suite.tune:
            return


def check_held_out(runs: list[Run]) -> None:
    holding_out = {run.task for run in runs if run.settings.training.held_out}
    for run in runs:
        if run.is_external and run.task in holding_out:
            raise InputError(
                f"{run.base_method} is a rule, so it would train on all of {run.task}, while "
                "training.held_out keeps some episodes from the other methods. Remove that "
                f"setting, or leave {run.base_method} out with methods=."
            )


def _flat(layer: Layer) -> dict[str, object]:
    groups = ((group, keys) for group, keys in layer.items() if isinstance(keys, dict))
    return {f"{group}.{key}": value for group, keys in groups for key, value in keys.items()}
