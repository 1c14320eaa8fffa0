"""The paper's experiments, and the ways in which a run departs from them."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from condt.config.yaml_files import read_yaml
from condt.report import pins
from condt.report.analysis.grid import Grid, step_cap
from condt.report.analysis.wording import listed
from condt.runs.comparable import Scored
from condt.runs.run import Run
from condt.schema import Record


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
    ),
    "adroit": Experiment(
        ["pen-mixture", "hammer-mixture", "relocate-mixture"], Size(3, 1, 128, 5, 3.2, 100)
    ),
    "atari": Experiment(
        ["breakout-dqn", "qbert-dqn", "pong-dqn", "seaquest-dqn"],
        Size(6, 8, 128, 30, 5.0, 30),
        data_steps=500_000,
        expert="a human",
        notes=(
            "Each study draws its own 1% of DQN replay.",
            "In Qbert, the poster's bar for ConDT is the paper's ConDT w/o Prod. Its bar of 1360 "
            "in Seaquest probably is too, so we leave that out.",
        ),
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


class Source(Record):
    name: str
    paper: Literal["condt", "dt"] | None = None  # if the scores are that paper's own
    caveat: Literal["approximate", "second-hand"] | None = None
    unit: Literal["raw", "normalized"]
    url: str
    note: str
    scores: dict[str, dict[str, list[float]]]  # by task and method
    # For tasks outside the paper: the `protocol` of each of our runs that may stand beside them.
    protocols: dict[str, str] = Field(default_factory=dict)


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


def likeness(grid: Grid, results: list[Scored]) -> str:
    """One sentence on how near these runs are to the paper's."""
    ways = departures(grid, results)
    if not ways:
        return "These runs have the paper's data, size and settings."
    if all(way.stand_in for way in ways):
        data = listed([way.text for way in ways])
        return f"These runs have the paper's size and settings, but {data}."
    ours = listed([way.short or way.text for way in ways])
    return f"These runs cannot confirm or refute the paper's numbers: they use {ours}."


def tasks_in(scopes: tuple[str, ...]) -> list[str]:
    """The paper's tasks in these domains or environments, or else all of them."""
    return [
        task
        for domain, experiment in EXPERIMENTS.items()
        for task in experiment.tasks
        if not scopes or domain in scopes or task.partition("-")[0] in scopes
    ]


@cache
def sources() -> dict[str, Source]:
    entries = read_yaml(Path(__file__).parents[1] / "topics/published.yaml").values()
    return {entry["name"]: Source(**entry) for entry in entries}


def authors_returns(task: str, *methods: str) -> list[float]:
    """From the first of the ConDT authors' sources that has all of these methods, if any does."""
    for source in sources().values():
        scores = source.scores.get(task, {})
        if source.paper == "condt" and all(method in scores for method in methods):
            return [scores[method][0] for method in methods]
    return []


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
        ours = f"{run.settings.training.steps:,} steps at width {run.settings.model.width}"
        yield Departure("not the paper's size", short=f"another size ({ours})")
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
