"""Simulators that reproduce the datasets. docs/simulators.md has the evidence."""

from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from condt.spec.environments import environment


def make_env(name: str, **kwargs: Any) -> gymnasium.Env:
    """The corrected Gymnasium environment. `kwargs`, such as `render_mode`, go to it."""
    facts = environment(name)
    entry_points = {
        "gym": f"locomotion:{name.capitalize()}",
        "adroit": f"adroit:{name.capitalize()}",
        "atari": "atari:Atari",
    }
    spec = EnvSpec(
        id=f"condt/{name}",
        entry_point=f"condt.envs.{entry_points[facts.domain]}",
        max_episode_steps=facts.step_limit,
        disable_env_checker=True,
        kwargs={"game": name} if facts.domain == "atari" else {},
    )
    return gymnasium.make(spec, **kwargs)
