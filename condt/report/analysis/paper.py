"""How far a run departs from the paper's data, size and settings."""

from collections.abc import Iterable, Iterator

from condt.report import pins
from condt.report.analysis.grid import Grid, Scored, cap
from condt.runs.run import Run

TASKS = {
    "gym": [
        f"{robot}-{data}"
        for robot in ("hopper", "halfcheetah", "walker2d")
        for data in ("medium", "medium-replay", "medium-expert")
    ],
    "adroit": ["pen-mixture", "hammer-mixture", "relocate-mixture"],
    "atari": ["breakout-dqn", "qbert-dqn", "pong-dqn", "seaquest-dqn"],
}
# Layers, heads, width, context, millions of windows trained on, and final episodes.
SIZES = {
    "gym": (3, 1, 128, 20, 6.4, 100),
    "adroit": (3, 1, 128, 5, 3.2, 100),
    "atari": (6, 8, 128, 30, 5.0, 30),
}
REPLAY_STEPS = 500_000
REPLICAS = "replicas of the paper's data, not the original"
MIXTURES = "an approximation of the paper's Adroit mixtures"
MODEL = "{} layer{}, width {}, context {}"
# Data, training and seeds. Our sources state no seeds, so Gym's are from the authors' code.
DESCRIBED = {
    "gym": ("9 tasks of D4RL", "100,000 steps, batch 64", "1 seed in its code"),
    "adroit": ("3 tasks; 5,000 episodes each", "50,000 steps, batch 64", "seeds unknown"),
    "atari": ("4 games; 500,000 steps each", "10 epochs, batch 128–512", "seeds unknown"),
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


class Paper:
    def __init__(self) -> None:
        self._pins = pins.Pins.load()
        # Any other method has no settings of the paper's to depart from.
        self._methods = {method for methods in self._pins.settings.values() for method in methods}

    def departures(self, grid: Grid, results: Iterable[Scored]) -> list[str]:
        """A phrase for each way in which any of these runs is not the paper's."""
        # Seeds share their data and settings.
        cells = {(result.run.task, result.run.method): result for result in results}.values()
        return list(dict.fromkeys(way for one in cells for way in self._departures(grid, one)))

    def _departures(self, grid: Grid, result: Scored) -> Iterator[str]:
        run, domain = result.run, result.run.environment.domain
        name, kind = stands_for(grid, run.task), run.dataset.kind
        pinned = pins.of_data(grid.plan.tasks[run.task]) in self._pins.data.get(name, ())
        whole = domain != "atari" or abs(result.data.steps / REPLAY_STEPS - 1) < 0.1
        if changes := grid.plan.tasks[run.task].changes():
            yield f"changed data ({', '.join(changes)}), not the paper's"
        elif not (pinned and whole):
            yield f"{OTHER_DATA[kind]}, not the paper's"
        elif kind == "mixture":
            yield MIXTURES
        elif kind == "replica":
            yield REPLICAS
        if run.outside:
            yield "an outside baseline"
        elif domain == "custom":
            yield "other environments than the paper's"
        elif _size(run) != SIZES[domain]:
            yield "not the paper's size"
        elif run.method in self._methods and not self._has_settings(name, run):
            yield "not the paper's settings"
        if run.settings.training.held_out:
            yield "some episodes held out"
        if cap(run):
            yield "capped episodes"

    def _has_settings(self, task: str, run: Run) -> bool:
        return pins.of_settings(run.settings) == self._pins.settings.get(task, {}).get(run.method)


def described(domain: str) -> list[str]:
    """The paper's data, model, training and seeds, if it has this domain."""
    if domain not in DESCRIBED:
        return []
    (data, training, seeds), (layers, _, width, context, *_) = DESCRIBED[domain], SIZES[domain]
    return [data, MODEL.format(layers, "s", width, context), training, seeds]


def stands_for(grid: Grid, name: str) -> str:
    """A replica's original, or else the task itself: a small sample stands for nothing."""
    return (grid.kinds([name]) == ["replica"] and grid.plan.tasks[name].original) or name


def _size(run: Run) -> tuple[float, ...]:
    model, training = run.settings.model, run.settings.training
    windows = round(training.steps * training.batch / 1e6, 1)
    episodes = run.settings.evaluation.episodes
    return model.layers, model.heads, model.width, model.context, windows, episodes
