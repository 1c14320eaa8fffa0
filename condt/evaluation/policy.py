"""A trained policy, for the user's own loop."""

import secrets
from collections.abc import Callable
from functools import partial
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
from gymnasium import Env

from condt.envs.environment import CustomEnvironment
from condt.envs.make import FittingSeeds
from condt.errors import InputError
from condt.evaluation.agent import NotFinite, agent_factory
from condt.evaluation.evaluate import env_maker, plan_trials
from condt.evaluation.onnx_policy import OnnxActor, OnnxPolicy
from condt.evaluation.rollout import Actor, ReturnTracker, check_observation
from condt.runs.result import DataSummary, Result
from condt.runs.run import Folders, Run
from condt.training.checkpoint import Checkpoint


class Policy:
    """Acts in one episode at a time, as the evaluator does."""

    def __init__(self, run: Run, data: DataSummary, actor: Callable[[int], Actor]) -> None:
        self.run, self._new_actor = run, actor
        self.headline, _, _ = plan_trials(run, data)
        self.reset()

    def make_env(self, **kwargs: Any) -> Env:
        """The evaluation's environment, made with `kwargs` such as `render_mode`."""
        kwargs.setdefault("max_episode_steps", self.run.step_limit)
        if isinstance(self.run.env, CustomEnvironment):
            return FittingSeeds(self.run.env.make(**kwargs))
        return env_maker(self.run)(**kwargs)

    def reset(self, *, target: float | None = None, seed: int | None = None) -> None:
        """Begin an episode that aims at `target`, by default the evaluation's.

        `seed` decides how discrete actions are sampled.
        """
        if isinstance(target, bool) or (target is not None and not isfinite(target)):
            raise InputError(f"The target must be a finite return, not {target}.")
        target = self.headline.target if target is None else float(target)
        seed = secrets.randbits(64) if seed is None else int(seed)
        self._tracker = ReturnTracker(target, self.headline.clipped, seed, self.headline.delayed)
        self._actor = self._new_actor(1)
        self._started = False

    def act(self, observation: Any, reward: SupportsFloat | None = None) -> Any:
        """The action for `observation`. `reward` is the one that came with it, if any did."""
        spaces = self.run.environment.spaces
        observation = spaces.flatten(observation)
        frames = len(spaces.observation_shape) > 1
        if observation.shape != spaces.observation_shape or (
            frames and observation.dtype != np.uint8
        ):
            raise InputError(
                f"This policy takes one {'uint8 frame' if frames else 'observation'} of shape "
                f"{spaces.observation_shape}, as policy.make_env() gives, not {observation.dtype} "
                f"{observation.shape}."
            )
        check_observation(observation, spaces.observation_shape, "The policy was given")
        if self._started:  # at the first step, a loop may still hold the last episode's reward
            if reward is None:
                raise InputError(
                    "Give act() the reward that came with the observation, or call reset() to "
                    "begin a new episode."
                )
            self._tracker.add(reward)
        self._started = True
        # Copies, as torch refuses the reversed or read-only views that some wrappers give.
        inputs = (self._tracker.return_to_go, observation, self._tracker.rng.random())
        try:
            return spaces.from_model(self._actor.act(*(np.array([x]) for x in inputs))[0])
        except NotFinite as reason:
            raise InputError(f"{self.run} cannot act on this observation: {reason}.") from None


def load_policy(path: str | PathLike[str]) -> Policy:
    """The last model of a run, on the CPU, from its result (.json) or its checkpoint."""
    path = Path(path).expanduser()
    if path.suffix != ".json":
        checkpoint = Checkpoint.load(path)
        return _from_checkpoint(checkpoint.header.run, checkpoint)
    if not path.is_file():
        raise InputError(f"There is no result at {path}.")
    result = Result.load(path)
    run = result.run
    if run.self_reported:
        raise InputError(f"{run} has no policy: its rule outputs only a result.")
    trained = Folders(results_dir=path.absolute().parent.parent.parent).trained(run)
    if not trained.is_file():
        raise InputError(
            f"{path.name} holds no weights, and {trained} does not exist. Get the checkpoint "
            "with `condt import-weights`, or delete the result and run the workflow to train it."
        )
    if not run.is_external:
        return _from_checkpoint(run, Checkpoint.of(run, trained))
    return Policy(run, result.data, partial(OnnxActor, OnnxPolicy(trained, run.environment.spaces)))


def _from_checkpoint(run: Run, checkpoint: Checkpoint) -> Policy:
    if checkpoint.header.training.diverged:
        raise InputError(f"{run} diverged, so it has no policy. Try a lower lr.")
    return Policy(run, checkpoint.header.data, agent_factory(checkpoint.model(), run.settings))
