"""Digests of the paper's data and settings, kept apart from `config/`, which a user may edit.

To update them after correcting the project's own config: python -m condt.report.pins
"""

from collections.abc import Iterator
from typing import Any, Self

from condt.config.settings import Settings
from condt.config.tasks import Task
from condt.identity import identity
from condt.report.layout import SOURCE
from condt.runs.plan import make_plan
from condt.schema import Record

FILE = SOURCE / "pins.json"
# Settings that do not change the distribution of the final score.
INCIDENTAL = {
    "training": {"snapshots", "threads", "precision"},
    "evaluation": {"curve_episodes", "sweep", "sweep_episodes"},
}
# Data is the same with another sampling seed, or with its file found, checked or stored otherwise.
SAME_DATA = (".seed", ".path", ".folder", ".file", ".bytes", ".expected_sha256", ".early_rewards")
# The baseline rules that have published scores, and the suites and tasks for which they do.
RULES = ["mlp-bc", "mlp-bc-10", "td3-bc", "cql", "iql"]
ROBOTS, HANDS = ("hopper", "halfcheetah", "walker2d"), ("pen", "door", "hammer", "relocate")
RULE_GRIDS = [
    ("baselines", ["gym"]),
    ("baselines", [f"{robot}-medium-replica" for robot in ROBOTS]),
    ("d4rl", [f"{hand}-{data}" for hand in HANDS for data in ("human", "cloned", "expert")]),
]


class Pins(Record):
    """By the name of the paper's task."""

    data: dict[str, list[str]]  # its own recipe, and its replica's
    settings: dict[str, dict[str, str]]  # of each method
    rules: dict[str, list[str]]  # by baseline rule, the `protocol` of each run at full length

    @classmethod
    def load(cls) -> Self:
        return cls.model_validate_json(FILE.read_bytes())

    @classmethod
    def from_config(cls) -> Self:
        pins = cls(data={}, settings={}, rules={})
        for suite in ("paper", "replica"):
            for name, task in make_plan({"suite": suite, "methods": "dt"}).tasks.items():
                pins.data.setdefault(task.original or name, []).append(data_digest(task))
        for suite in ("paper", "audit"):
            for run in make_plan({"suite": suite, "seeds": 1}).runs:
                pins.settings.setdefault(run.task, {})[run.method] = settings_digest(run.settings)
        for suite, tasks in RULE_GRIDS:
            plan = make_plan({"suite": suite, "tasks": tasks, "methods": RULES, "seeds": 1})
            for run in plan.runs:
                digest = protocol(plan.tasks[run.task], run.settings)
                pins.rules.setdefault(run.method, []).append(digest)
        return pins


def protocol(task: Task, settings: Settings) -> str:
    """A digest of the data's recipe and the settings, since a user may edit either."""
    return identity(data_digest(task), settings_digest(settings))


def data_digest(task: Task) -> str:
    recipe = task.model_dump(mode="json", exclude_defaults=True)
    return identity(sorted(leaf for leaf in _leaves(recipe) if not leaf[0].endswith(SAME_DATA)))


def settings_digest(settings: Settings) -> str:
    """Without defaults, as in a run's identity, so that a new setting changes no digest."""
    values = settings.model_dump(mode="json", exclude=INCIDENTAL, exclude_defaults=True)
    return identity(sorted(_leaves(values)))


def _leaves(tree: Any, path: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(tree, list):
        tree = dict(enumerate(tree))
    if isinstance(tree, dict):
        for key, branch in tree.items():
            yield from _leaves(branch, f"{path}.{key}")
    else:
        yield path, tree


if __name__ == "__main__":
    FILE.write_text(Pins.from_config().model_dump_json(indent=1) + "\n", encoding="utf-8")
