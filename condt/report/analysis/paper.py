"""The paper's experiments, and the ways in which a run departs from them."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from condt.config.yaml_files import read_yaml
from condt.envs.environment import normalized_score
from condt.report import pins
from condt.report.analysis.grid import Grid, step_cap
from condt.runs.comparable import Scored
from condt.runs.run import Run


class Size(NamedTuple):
    layers: int
    heads: int
    width: int
    context: int
    million_windows: float  # trained on
    episodes: int  # in the final evaluation


class Experiment(NamedTuple):
    """The paper's runs in one domain."""

    tasks: list[str]
    size: Size
    data: str
    training: str
    seeds: str  # our sources state none, so Gym's are from the authors' code
    data_steps: int | None = None  # of each dataset, where its recipe leaves that open
    expert: str = "an expert"  # whose return is normalized to 100
    notes: tuple[str, ...] = ()  # for the table of published scores


EXPERIMENTS = {
    "gym": Experiment(
        [
            f"{robot}-{data}"
            for robot in ("hopper", "halfcheetah", "walker2d")
            for data in ("medium", "medium-replay", "medium-expert")
        ],
        Size(3, 1, 128, 20, 6.4, 100),
        "9 tasks of D4RL",
        "100,000 steps, batch 64",
        "1 seed in its code",
    ),
    "adroit": Experiment(
        ["pen-mixture", "hammer-mixture", "relocate-mixture"],
        Size(3, 1, 128, 5, 3.2, 100),
        "3 tasks; 5,000 episodes each",
        "50,000 steps, batch 64",
        "seeds unknown",
    ),
    "atari": Experiment(
        ["breakout-dqn", "qbert-dqn", "pong-dqn", "seaquest-dqn"],
        Size(6, 8, 128, 30, 5.0, 30),
        "4 games; 500,000 steps each",
        "10 epochs, batch 128–512",
        "seeds unknown",
        data_steps=500_000,
        expert="a human",
        notes=("Each study draws its own 1% of DQN replay.",),
    ),
}
OTHER_DATA = {
    "collected": "collected data",
    "sample": "small samples of data",
    "local": "local data",
    "minari": "Minari's data",
    "official": "other official data",
    "mixture": "other mixtures",
    "replica": "replicas of another size or source",
}


class Departure(NamedTuple):
    text: str
    short: str | None = None  # for a sentence that has already named the contrast with the paper
    stand_in: str | None = None  # the kind of data, if it is our stand-in for the paper's


STAND_INS = {
    "replica": Departure(
        "replicas of the paper's data, not the original",
        short="replicas of the paper's data",
        stand_in="replica",
    ),
    "mixture": Departure("an approximation of the paper's Adroit mixtures", stand_in="mixture"),
}


def departures(grid: Grid, results: Iterable[Scored]) -> list[Departure]:
    """Each way in which any of these runs differs from the paper's."""
    # Seeds share their data and settings.
    one_seed = {(result.run.task, result.run.method): result for result in results}.values()
    return list(dict.fromkeys(way for result in one_seed for way in _departures(grid, result)))


def only_replicas(ways: list[Departure]) -> bool:
    """Whether the runs are the paper's, except that their data may be a replica."""
    return all(way.stand_in == "replica" for way in ways)


def original_task(grid: Grid, name: str) -> str:
    """A replica's original, or else the task itself. A small sample does not stand in for one."""
    original = grid.plan.tasks[name].original
    return original if original and grid.data_kinds([name]) == ["replica"] else name


@cache
def _poster() -> dict[str, dict[str, list[str]]]:
    """Its raw returns, by environment and method."""
    scores = read_yaml(Path(__file__).parents[1] / "topics/published.yaml")["poster"]["scores"]
    return {task.partition("-")[0]: returns for task, returns in scores.items()}


def poster_gain(grid: Grid, method: str, rival: str, tasks: list[str]) -> float | None:
    """The mean gain in normalized points, if the authors' poster has all these environments."""
    gains = []
    for env in (str(grid.plan.tasks[task].env) for task in tasks):
        returns = _poster().get(env, {})
        if method not in returns or rival not in returns:
            return None
        ours, theirs = (normalized_score(env, float(returns[m][0])) for m in (method, rival))
        gains.append(ours - theirs)
    return fmean(gains)


@cache
def _pins() -> pins.Pins:
    return pins.Pins.load()


def _departures(grid: Grid, result: Scored) -> Iterator[Departure]:
    run = result.run
    task = grid.plan.tasks[result.run.task]
    name = original_task(grid, run.task)
    experiment = EXPERIMENTS.get(run.environment.domain)
    same_recipe = pins.data_digest(task) in _pins().data.get(name, ())
    steps = experiment.data_steps if experiment else None
    same_steps = steps is None or abs(result.data.steps / steps - 1) < 0.1
    changes = task.changes()
    if changes:
        yield _other_data(f"changed data ({', '.join(changes)})")
    elif not (same_recipe and same_steps):
        yield _other_data(OTHER_DATA[run.dataset.kind])
    elif run.dataset.kind in STAND_INS:
        yield STAND_INS[run.dataset.kind]
    if run.is_external:
        yield Departure("an external baseline")
    elif not experiment:
        yield Departure("other environments than the paper's")
    elif _size(run) != experiment.size:
        yield Departure("not the paper's size", short="another size")
    elif _has_other_settings(name, run):
        yield Departure("not the paper's settings", short="other settings")
    if run.revisions.edited:
        yield Departure("edited source")
    if run.settings.training.held_out:
        yield Departure("some episodes held out")
    if step_cap(run):
        yield Departure("capped episodes")


def _other_data(ours: str) -> Departure:
    return Departure(f"{ours}, not the paper's", short=ours)


def _has_other_settings(task: str, run: Run) -> bool:
    """A method that the paper lacks has no settings to depart from."""
    settings = _pins().settings
    if not any(run.method in methods for methods in settings.values()):
        return False
    return pins.settings_digest(run.settings) != settings.get(task, {}).get(run.method)


def _size(run: Run) -> Size:
    model, training = run.settings.model, run.settings.training
    windows = round(training.steps * training.batch / 1e6, 1)
    episodes = run.settings.evaluation.episodes
    return Size(model.layers, model.heads, model.width, model.context, windows, episodes)
