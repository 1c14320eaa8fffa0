"""Simulators that reproduce the datasets. docs/simulators.md has the evidence."""

import gymnasium
from gymnasium.envs.registration import EnvSpec

from condt.spec.environments import environment

_MODULES = {"gym": "locomotion", "adroit": "adroit"}


def make_env(name: str, **kwargs: object) -> gymnasium.Env:
    """The corrected Gymnasium environment. `kwargs`, such as `render_mode`, go to it."""
    facts = environment(name)
    spec = EnvSpec(
        id=f"condt/{name}",
        entry_point=f"condt.envs.{_MODULES[facts.domain]}:{name.capitalize()}",
        max_episode_steps=facts.step_limit,
        disable_env_checker=True,
    )
    return gymnasium.make(spec, **kwargs)  # type: ignore[arg-type]
