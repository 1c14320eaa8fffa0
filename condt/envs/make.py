"""Making an environment's simulator."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TransformAction, TransformObservation

from condt.envs.environment import CustomEnvironment, EnvironmentSpec, building, environment
from condt.schema import parse


class FittingSeeds(gymnasium.Wrapper):
    """Shortens a seed for an environment that refuses it.

    Our seeds have 48 bits, which Gymnasium allows. NumPy's legacy generator takes 32, and many
    simulators take a C int. An environment that accepts the whole seed gets it.
    """

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        try:
            return self.env.reset(seed=seed, options=options)
        except Exception:  # each library refuses in its own way
            if seed is None or seed < 2**31:
                raise
        # Gymnasium's checker counts the failed reset as checked, and would then fail in `step`.
        self.env.set_wrapper_attr("checked_reset", False, force=False)
        return self.env.reset(seed=seed % 2**31, options=options)

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """Without this wrapper, so that recorded episodes name the task's own environment."""
        return self.env.spec


def make_env(name: EnvironmentSpec | dict[str, Any], **kwargs: Any) -> gymnasium.Env:
    """The corrected Gymnasium environment. `kwargs`, such as `render_mode`, go to it.

    A task's custom environment comes wrapped, so that its observations and actions are as its
    store holds them.
    """
    if isinstance(name, dict):
        name = parse(CustomEnvironment, name, "the environment given to make_env")
    facts = environment(name)
    if isinstance(name, CustomEnvironment):
        actions = Discrete(facts.actions) if facts.discrete else Box(-1, 1, (facts.actions,))
        env = TransformAction(FittingSeeds(name.make(**kwargs)), facts.spaces.from_model, actions)
        if facts.spaces.structure is None:
            return env
        flat = Box(-np.inf, np.inf, facts.observation_shape)
        return TransformObservation(env, facts.spaces.flatten, flat)
    family = facts.family
    spec = EnvSpec(
        id=f"condt/{name}",
        entry_point=f"condt.envs.{family.module}:{family.simulator or name.capitalize()}",
        max_episode_steps=facts.step_limit,
        disable_env_checker=True,
        kwargs={"name": name} if family.simulator else {},
    )
    advice = f"Check its arguments, and reinstall condt's versions of {', '.join(family.packages)}."
    with building(name, advice):
        return gymnasium.make(spec, **kwargs)
