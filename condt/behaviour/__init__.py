"""The project's own behaviour policies, from which datasets are collected."""

from collections.abc import Callable
from functools import partial

import numpy as np
from safetensors.numpy import load_file

from condt.spec.tasks import BEHAVIOUR_DIR

Behaviour = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def policies_for(env: str) -> list[Behaviour]:
    """Policies from weak to strong. Each maps an observation and a source of noise to an action."""
    stacked = load_file(BEHAVIOUR_DIR / f"{env}.safetensors")
    return [
        partial(_sample_action, {name: tensor[index] for name, tensor in stacked.items()})
        for index in range(len(stacked["log_std"]))
    ]


def _sample_action(
    weights: dict[str, np.ndarray], observation: np.ndarray, noise: np.random.Generator
) -> np.ndarray:
    hidden = np.clip((observation - weights["obs_mean"]) / weights["obs_std"], -10, 10)
    for layer in ("fc0", "fc1"):
        hidden = np.tanh(weights[f"{layer}.weight"] @ hidden + weights[f"{layer}.bias"])
    mean = weights["mean.weight"] @ hidden + weights["mean.bias"]
    action = mean + np.exp(weights["log_std"]) * noise.standard_normal(len(mean))
    return np.clip(action, -1, 1).astype(np.float32)
