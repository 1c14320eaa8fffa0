"""The project's own behaviour policies, from which datasets are collected."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from condt.behaviour.scripts import SCRIPTS

BEHAVIOUR_DIR = Path(__file__).parent
Behaviour = Callable[[np.ndarray, np.random.Generator], Any]


def policies_for(name: str, env: Any, clumsiness: Sequence[float]) -> list[Behaviour]:
    """Policies from weak to strong. Each maps an observation and a source of noise to an action."""
    if name in SCRIPTS:
        return [partial(_scripted_action, name, env, chance) for chance in clumsiness]
    stacked = load_file(BEHAVIOUR_DIR / f"{name}.safetensors")
    return [
        partial(_sampled_action, {key: tensor[index] for key, tensor in stacked.items()})
        for index in range(len(stacked["log_std"]))
    ]


def _scripted_action(
    name: str, env: Any, clumsiness: float, observation: np.ndarray, noise: np.random.Generator
) -> int:
    if noise.random() < clumsiness:
        return int(noise.integers(env.action_space.n))
    return SCRIPTS[name](env.unwrapped.ale.getRAM())


def _sampled_action(
    weights: dict[str, np.ndarray], observation: np.ndarray, noise: np.random.Generator
) -> np.ndarray:
    hidden = np.clip((observation - weights["obs_mean"]) / weights["obs_std"], -10, 10)
    for layer in ("fc0", "fc1"):
        hidden = np.tanh(weights[f"{layer}.weight"] @ hidden + weights[f"{layer}.bias"])
    mean = weights["mean.weight"] @ hidden + weights["mean.bias"]
    action = mean + np.exp(weights["log_std"]) * noise.standard_normal(len(mean))
    return np.clip(action, -1, 1).astype(np.float32)
