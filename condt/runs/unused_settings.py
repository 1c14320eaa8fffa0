"""Warnings for settings that are valid but have no effect."""

from collections.abc import Iterator
from typing import get_args

from condt.config.catalogue import Catalogue
from condt.config.entries import Layered
from condt.config.layers import MethodSettings, layers_of
from condt.config.settings import Schedule
from condt.config.tasks import Task
from condt.config.values import Layer
from condt.envs.environment import ENVIRONMENTS
from condt.runs.run import Run


def impossible_overrides(catalogue: Catalogue, suite: str, methods: list[str]) -> Iterator[str]:
    """Those of the suite and these methods whose scopes no run can have together."""
    tasks = [task.scopes(name) for name, task in catalogue.tasks.items()]
    tasks += [{name, facts.domain} for name, facts in ENVIRONMENTS.items()] + [{"custom"}]

    def runs_of(names: list[str]) -> list[set[str]]:
        return [
            task | {name, method.conditioning, *catalogue.ancestors(name)}
            for name, method in ((name, catalogue.methods[name]) for name in names)
            for task in tasks
            if method.is_for(task)
        ]

    def unmet(entry: Layered, runs: list[set[str]]) -> list[str]:
        return [key for key in entry.overrides if not any(map({*key.split("+")}.issubset, runs))]

    every = runs_of([*catalogue.methods])
    found = [(f"suite '{suite}'", k) for one in catalogue.lineage(suite) for k in unmet(one, every)]
    for name in methods:
        children = [other for other in catalogue.methods if name in catalogue.ancestors(other)]
        runs = [run | {when} for run in runs_of([name, *children]) for when in get_args(Schedule)]
        found += [(str(catalogue.files[name]), k) for k in unmet(catalogue.methods[name], runs)]
    for where, key in found:
        yield (
            f"In {where}, the override '{key}' can never apply: no run has all of these scopes. "
            "'+' means 'and', so for 'or' write an override for each."
        )


def beaten_overrides(
    source: MethodSettings, name: str, task: Task, tuned: list[str]
) -> Iterator[str]:
    """What a suite gives a method by name, but the method's own file or the tuning replaces."""
    family = source.family
    scopes = task.scopes(name) | {*family, source.method.conditioning}
    _, layers = layers_of(source.suites, family, scopes, {})
    own = {key: value for layer in layers for key, value in _flat(layer).items()}
    named = (layer for s in source.suites for layer in s.overriding(scopes, naming=source.name))
    for key, value in {k: v for layer in named for k, v in _flat(layer).items()}.items():
        if key not in tuned and own.get(key, value) != value:
            yield (
                f"Suite '{source.suite}' sets {key} to {value} for {source.name}, but {own[key]} "
                f"from {source.file} wins. Remove it there, or choose it with 'tune'."
            )


def unequal_data(runs: list[Run]) -> Iterator[str]:
    holding_out = {run.task for run in runs if run.settings.training.held_out}
    for run in (run for run in runs if run.is_external and run.task in holding_out):
        yield (
            f"{run.base_method} is a rule, so it trains on all of {run.task}, though "
            "training.held_out keeps some episodes from other methods, so they are not comparable."
        )


def _flat(layer: Layer) -> dict[str, object]:
    groups = ((group, keys) for group, keys in layer.items() if isinstance(keys, dict))
    return {f"{group}.{key}": value for group, keys in groups for key, value in keys.items()}
