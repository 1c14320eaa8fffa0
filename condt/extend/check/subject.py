"""What every check uses: the method at a small size on synthetic episodes, and assertions."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from condt.config.catalogue import Catalogue
from condt.config.layers import merge
from condt.config.settings import Settings
from condt.config.tasks import Dataset
from condt.config.values import Layer
from condt.data.steps import Batch, Steps, StepTable
from condt.data.store import Episode, Store, write_store
from condt.envs.environment import environment
from condt.errors import InputError
from condt.evaluation.agent import Agent
from condt.extend.guards import guard
from condt.models.model import DecisionTransformer
from condt.models.parts import build, seeded
from condt.runs.parents import spaces_may_match
from condt.runs.planner import Planner
from condt.runs.run import Folders, Run
from condt.training.checkpoint import Checkpoint
from condt.training.trainer import Trainer

TOLERANCE = 1e-4
EPISODES, LENGTH, CONTEXT = 6, 7, 4  # the last two are minimums
# The depth and the context are not reduced, because a leak may need either.
SMALL: Layer = {
    "model": {"dropout": 0, "convolutions": [[2, 12, 12]]},
    "contrast": {"pretrain_steps": 2},
    "training": {
        "steps": 2,
        "batch": 5,
        "warmup_steps": 1,
        "snapshots": 1,
        "precision": "fp32",
        "held_out": 0,
    },
}
EXAMPLE_ENVS = {"vectors": "hopper", "frames": "pong"}


class CheckFailed(Exception):
    """A check failed. The message says what to fix."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise CheckFailed(fault)


def close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, atol=TOLERANCE, rtol=TOLERANCE)


def require_tensor(name: str, given: object, shape: tuple[int, ...], dtype: torch.dtype) -> None:
    wanted = f"{dtype} {tuple(shape)}"
    if not isinstance(given, Tensor):
        raise CheckFailed(f"{name} gives {type(given)}, not {wanted}.")
    if (given.dtype, given.shape) != (dtype, shape):
        raise CheckFailed(f"{name} gives {given.dtype} {tuple(given.shape)}, not {wanted}.")


class Subject:
    """The method under test."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.settings, self.folder = run, run.settings, folder
        self.context = run.settings.model.context
        self.length = self.context + LENGTH - CONTEXT
        write_store(folder / "store", _episodes(run, self.length))
        self.store = Store(folder / "store")
        self.table = StepTable(self.store, torch.device("cpu"))

    def steps(self, count: int | None = None, other: bool = False) -> Steps:
        """(3, count): the starts of three episodes, or later steps of three others."""
        return self.table[self._rows(count or self.context, other)]

    def batch(self, other: bool = False) -> Batch:
        """The same windows as `steps`."""
        return self.table.batch(self._rows(self.context, other))

    def _rows(self, count: int, other: bool) -> Tensor:
        first = self.length * torch.arange(3)
        if other:
            first += 3 * self.length + 1
        return first[:, None] + torch.arange(count)

    def model(self) -> DecisionTransformer:
        """With noise added to its weights, so that a zero-initialised layer hides no fault."""
        model = DecisionTransformer.untrained(self.run, self.store)
        guard(model)
        generator = torch.Generator().manual_seed(0)
        with torch.no_grad():
            for weights in model.parameters():
                inputs = weights[0].numel() if weights.ndim else 1
                std = min(0.3, 1.5 * inputs**-0.5)
                weights.add_(torch.randn(weights.shape, generator=generator), alpha=std)
        if model.relabel is not None:
            model.relabel.requires_grad_(False)  # as it is in training
        return model

    def rollout(
        self, new_agent: Callable[[int], Agent], episodes: list[int], first_ends: int | None = None
    ) -> Tensor:
        """The last episode's actions."""
        history = self.steps(self.length)
        seen = (
            history.observations[:, :, -1] if self.run.environment.frames else history.observations
        )
        agent = new_agent(len(episodes))
        actions = []
        for time in range(self.length):
            if time == first_ends:
                agent.keep(np.arange(len(episodes)) > 0)
                episodes = episodes[1:]
            returns = history.returns[episodes, time]
            observations = seen[episodes, time]
            taken = agent.act(returns.numpy(), observations.numpy(), np.full(len(episodes), 0.3))
            require(len(taken) == len(episodes), "The inference must give a row for each episode.")
            actions.append(taken[-1])
        return torch.tensor(np.stack(actions))

    def sampler(self) -> nn.Module:
        with seeded("sampler"):
            return build("sampler", self.settings, self.table)

    @cached_property
    def parent(self) -> Checkpoint | None:
        parent = self.run.parent
        return Subject(parent, self.folder / "parent").trained[1] if parent else None

    def trainer(self, state: Path | None = None, kind: type[Trainer] = Trainer) -> Trainer:
        trainer = kind(self.run, self.store, torch.device("cpu"), state, parent=self.parent)
        guard(trainer.model)
        return trainer

    def train(self) -> tuple[DecisionTransformer, Checkpoint]:
        trainer = self.trainer()
        return trainer.model, trainer.train()

    @cached_property
    def trained(self) -> tuple[DecisionTransformer, Checkpoint]:
        return self.train()


def runs_to_check(name: str, suite: str) -> dict[str, Run]:
    """A run for each kind of observation that the method is for."""
    catalogue = Catalogue.load()
    planner = Planner(catalogue, suite, Folders(), {})
    runs = {}
    if planner.source(name).external:
        raise InputError(
            f"{name} is a rule, which has no class to check. Try it with "
            f"--config suite=smoke methods={name}."
        )
    planner.dataset = cache(lambda task: Dataset(id=task, kind="local", description="synthetic"))
    tasks = {key: task.env for key, task in catalogue.tasks.items() if planner.applies(key, name)}
    init = catalogue.init_of(name)
    if init and init.task:  # a suite may use only the tasks that fit
        source = catalogue.tasks[init.task].env
        fitting = [t for t in tasks if spaces_may_match(*map(environment, (tasks[t], source)))]
        if fitting:
            same_env = [task for task in fitting if tasks[task] == source]
            other_envs = [task for task in fitting if tasks[task] != source]
            tasks = {task: tasks[task] for task in same_env + other_envs}
    for task, env in tasks.items():
        kind = "frames" if environment(env).frames else "vectors"
        if kind not in runs:
            [run] = planner.runs(task, name, [0], planner.settings(task, name, {}))
            if isinstance(env, str) and not run.parent:
                run = run.model_copy(update={"task": kind, "env": EXAMPLE_ENVS[kind]})
            runs[kind] = shrunk(run.model_copy(update={"trained_as": None}))
    return runs


def shrunk(run: Run) -> Run:
    """A planned run, reduced to the size of a check."""
    context = {"model": {"context": max(CONTEXT, run.settings.model.context)}}
    settings = Settings.model_validate(merge(merge(run.settings.model_dump(), SMALL), context))
    parent = run.parent and shrunk(run.parent)
    return run.model_copy(update={"settings": settings, "parent": parent})


def _episodes(run: Run, length: int) -> Iterator[Episode]:
    """Scaled returns-to-go are of either sign, around 1, and 0 at each episode's end."""
    rng = np.random.default_rng(0)
    env = run.environment
    shape = (length, *env.observation_shape)
    for index in range(EPISODES):
        rewards = rng.uniform(0, 3.5 / length, length) * run.settings.model.return_scale
        rewards[-1] = 0
        if index == 1:
            rewards = -rewards
        observations = (
            rng.integers(256, size=shape, dtype=np.uint8) if env.frames else rng.normal(size=shape)
        )
        actions: np.ndarray
        if env.discrete:
            # Drawn at random, an action could equal the one that a check swaps it for.
            actions = (np.arange(length) + index % 3) % env.actions
        else:
            actions = rng.uniform(-1, 1, (length, env.actions))
        yield Episode(observations, actions, rewards, terminated=index % 2 == 0)
