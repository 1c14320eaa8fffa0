"""How far a run departs from the paper's data, size and settings."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from condt.report.grid import Scored, cap
from condt.spec.catalogue import Catalogue
from condt.spec.plan import make_plan
from condt.spec.run import Run

TASKS = {
    "gym": [
        f"{robot}-{data}"
        for robot in ("hopper", "halfcheetah", "walker2d")
        for data in ("medium", "medium-replay", "medium-expert")
    ],
    "adroit": ["pen-mixture", "hammer-mixture", "relocate-mixture"],
    "atari": ["breakout-dqn", "qbert-dqn", "pong-dqn", "seaquest-dqn"],
}
# The size is stated here as well as in the suite, because a user may shrink the suite's file:
# layers, heads, width, context, millions of windows trained on, and final episodes.
SIZES = {
    "gym": (3, 1, 128, 20, 6.4, 100),
    "adroit": (3, 1, 128, 5, 3.2, 100),
    "atari": (6, 8, 128, 30, 5.0, 30),
}
REPLAY_STEPS = 500_000
# Settings that leave the headline score's distribution alone.
INCIDENTAL = {
    "training": {"snapshots", "threads", "precision"},
    "evaluation": {"curve_episodes", "sweep", "sweep_episodes"},
}
OTHER_DATA = {
    "collected": "collected data",
    "sample": "small samples of data",
    "local": "local data",
    "minari": "Minari's data",
    "official": "other official data",
    "mixture": "other mixtures",
}


class Paper:
    @cached_property
    def _runs(self) -> dict[tuple[str, str], Run]:
        catalogue = Catalogue.load()
        methods = [m for name in ("paper", "audit") for m in catalogue.suites[name].methods or []]
        plan = make_plan({"suite": "paper", "methods": methods, "seeds": 1})
        return {(run.task, run.method): run for run in plan.runs}

    def departures(self, results: Iterable[Scored]) -> list[str]:
        """A phrase for each way in which any of these runs is not the paper's."""
        return list(dict.fromkeys(way for result in results for way in self._departures(result)))

    def _departures(self, result: Scored) -> Iterator[str]:
        run, domain = result.run, result.run.environment.domain
        listed = run.task in TASKS.get(domain, ()) and run.dataset.kind in ("official", "mixture")
        theirs = self._runs.get((run.task, run.method)) if listed else None
        whole = domain != "atari" or abs(result.data.steps / REPLAY_STEPS - 1) < 0.1
        if not (listed and whole):
            yield f"{OTHER_DATA[run.dataset.kind]}, not the paper's"
        elif run.dataset.kind == "mixture":
            yield "an approximation of the paper's Adroit mixtures"
        if run.outside:
            yield "an outside baseline"
        elif domain == "custom":
            yield "other environments than the paper's"
        elif _size(run) != SIZES[domain]:
            yield "not the paper's size"
        elif not theirs or _essential(run) != _essential(theirs):
            yield "not the paper's settings"
        if cap(run):
            yield "capped episodes"


def _size(run: Run) -> tuple[float, ...]:
    model, training = run.settings.model, run.settings.training
    windows = round(training.steps * training.batch / 1e6, 1)
    episodes = run.settings.evaluation.episodes
    return model.layers, model.heads, model.width, model.context, windows, episodes


def _essential(run: Run) -> object:
    return run.settings.model_dump(exclude=INCIDENTAL)
