"""A trained model acting in several episodes at once."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from condt.models.model import DecisionTransformer
from condt.spec.environments import FRAME_STACK

# Not cuDNN's, which plans again for each new shape: the window grows, and episodes end.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Agent:
    """B episodes that began together. Each observation is encoded once.

    Only tokens are kept from step to step. Once the window slides, every later layer sees a
    different past, so a cache of keys and values would change the actions.
    """

    def __init__(self, model: DecisionTransformer, episodes: int) -> None:
        self.model, self.time = model, 0
        shape = (episodes, 0, model.conditioning.tokens, model.head.linear.in_features)
        self.past = torch.zeros(shape, device=model.device)  # (B, under K, tokens, D)
        stack = (FRAME_STACK, *model.layout.observation_shape) if model.layout.frames else ()
        self.frames = torch.zeros((episodes, *stack), dtype=torch.uint8, device=model.device)

    @torch.inference_mode()
    @sdpa_kernel(ATTENTION)
    def act(self, returns: np.ndarray, observations: np.ndarray, luck: np.ndarray) -> np.ndarray:
        """Actions for returns-to-go (B,) and observations (B, ...). `luck` (B,) samples them."""
        model = self.model
        to_go = self._floats(returns)
        states = model.encode_states(self._states(observations))
        # The action is not yet known, and the prediction does not read its token.
        newest = torch.stack(model.condition(to_go, states, torch.zeros_like(states)), dim=1)
        window = torch.cat([self.past, newest[:, None]], dim=1)
        first = self.time + 1 - window.shape[1]
        times = torch.arange(first, self.time + 1, device=model.device).expand(len(window), -1)
        parts = model.parts(len(window))
        predictions = torch.cat([model.predict(window[p], times[p], last_only=True) for p in parts])
        actions = model.head.choose(predictions[:, 0], self._floats(luck))

        window[:, -1, -1] = model.condition(to_go, states, model.encode_actions(actions))[-1]
        self.past = window[:, 1:] if window.shape[1] == model.context else window
        self.time += 1
        return actions.cpu().numpy()

    def keep(self, running: np.ndarray) -> None:
        """Forget the episodes for which `running` (B,) is false."""
        # Not by a mask, whose count the host would have to read back from a GPU.
        rows = torch.as_tensor(np.flatnonzero(running), device=self.model.device)
        self.past, self.frames = self.past[rows], self.frames[rows]

    def _floats(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.model.device)

    def _states(self, observations: np.ndarray) -> Tensor:
        if not self.model.layout.frames:
            return self._floats(observations)
        newest = torch.as_tensor(observations, device=self.model.device)
        self.frames = torch.cat([self.frames[:, 1:], newest[:, None]], dim=1)
        return self.frames
