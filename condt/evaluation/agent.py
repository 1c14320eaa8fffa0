"""A trained model acting in several episodes at once."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from condt.config.settings import Settings
from condt.data.samplers import Draws
from condt.envs.environment import FRAME_STACK
from condt.models.heads import History, ReturnToGo
from condt.models.model import DecisionTransformer
from condt.models.parts import build, seeded

EPSILON = 2.0**-24  # the gap between 1 and the float32 below it


class NotFinite(ArithmeticError):
    """A policy's actions are not finite, so its training diverged."""


class Agent:
    """B episodes that began together, under DT's inference rule. Each step is encoded once.

    Only tokens are kept from step to step. Once the window slides, every later layer sees a
    different past, so a cache of keys and values would change the actions.
    """

    def __init__(self, model: DecisionTransformer, episodes: int) -> None:
        self.model, self.time = model, 0
        shape = (episodes, 0, model.conditioning.tokens, model.width)
        self.past = torch.zeros(shape, device=model.device)  # (B, under K, tokens, D)
        stack = (FRAME_STACK, *model.layout.observation_shape) if model.layout.frames else ()
        self.frames = torch.zeros((episodes, *stack), dtype=torch.uint8, device=model.device)

    @torch.inference_mode()
    def act(self, returns: np.ndarray, observations: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """Actions for returns-to-go (B,) and observations (B, ...). `uniform` (B,) samples them."""
        model = self.model
        to_go = self._floats(returns)
        inputs = self._inputs(observations)
        states = model.encode_states(inputs)
        predictions = self._predict(to_go, states, inputs)
        actions = model.head.act(
            predictions, expand_uniform(uniform, model.layout.actions).to(model.device)
        )
        # A logit of minus infinity only rules an action out.
        checked = torch.cat([predictions.amax(dim=-1), actions.flatten()])
        if not checked.cpu().isfinite().all():
            raise NotFinite(f"the actions are not finite at step {self.time}")
        if not model.layout.discrete:
            actions = actions.clamp(-1, 1)
        self._remember(to_go, states, model.encode_actions(actions))
        self.time += 1
        return actions.cpu().numpy()

    def keep(self, running: np.ndarray) -> None:
        """Forget the episodes for which `running` (B,) is false."""
        # Index by rows: a mask would make the host wait for the GPU.
        self._keep(torch.as_tensor(np.flatnonzero(running), device=self.model.device))

    def _keep(self, rows: Tensor) -> None:
        self.past, self.frames = self.past[rows], self.frames[rows]

    def _predict(self, returns: Tensor, states: Tensor, observations: Tensor) -> Tensor:
        # The action is not yet known, and the prediction does not read its token.
        newest = torch.stack(self.model.condition(returns, states, torch.zeros_like(states)), dim=1)
        self.past = torch.cat([self.past, newest[:, None]], dim=1)
        first = self.time + 1 - self.past.shape[1]
        times = torch.arange(first, self.time + 1, device=self.model.device)
        return self._predict_last(self.past, times.expand(len(self.past), -1))

    def _predict_last(self, tokens: Tensor, times: Tensor) -> Tensor:
        batches = self.model.micro_batches(len(tokens))
        each = [self.model.predict(tokens[rows], times[rows], last_only=True) for rows in batches]
        return torch.cat(each)[:, 0]

    def _remember(self, returns: Tensor, states: Tensor, actions: Tensor) -> None:
        self.past[:, -1, -1] = self.model.condition(returns, states, actions)[-1]
        if self.past.shape[1] == self.model.context:
            self.past = self.past[:, 1:]

    def _floats(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.model.device)

    def _inputs(self, observations: np.ndarray) -> Tensor:
        if not self.model.layout.frames:
            return self._floats(observations)
        newest = torch.as_tensor(observations, device=self.model.device)
        self.frames = torch.cat([self.frames[:, 1:], newest[:, None]], dim=1)
        return self.frames


class InferenceAgent(Agent):
    """Acts through a user's inference class, which may change past returns, so no token is kept."""

    history: History
    targets: Tensor
    uniform: np.ndarray

    def __init__(self, model: DecisionTransformer, inference: nn.Module, episodes: int) -> None:
        super().__init__(model, episodes)
        self.inference = inference

    def act(self, returns: np.ndarray, observations: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        self.uniform = uniform
        return super().act(returns, observations, uniform)

    def _keep(self, rows: Tensor) -> None:
        super()._keep(rows)
        self.history = History(*(tensor[rows] for tensor in self.history))
        self.targets = self.targets[rows]

    def _predict(self, returns: Tensor, states: Tensor, observations: Tensor) -> Tensor:
        times = torch.full_like(returns, self.time, dtype=torch.int64)
        newest = observations[:, -1] if self.model.layout.frames else observations
        now = [x[:, None] for x in (returns, states, torch.zeros_like(states), times, newest)]
        if self.time:
            now = [torch.cat(pair, dim=1) for pair in zip(self.history, now, strict=True)]
        else:
            self.targets = returns.clone()  # `keep_return` may write to `returns`
        self.history = History(*now).last(self.model.context)
        history = History(*(tensor.clone() for tensor in self.history))  # the class may modify it
        return self.inference(Predictor(self), history, self.targets.clone())

    def _remember(self, returns: Tensor, states: Tensor, actions: Tensor) -> None:
        self.history.actions[:, -1] = actions


class Predictor:
    """What an inference class gets as `predict`, for one step."""

    def __init__(self, agent: InferenceAgent) -> None:
        self._agent, self.model = agent, agent.model

    def __call__(self, history: History) -> Tensor:
        """(B, P) the head's output for the last step."""
        return self._agent._predict_last(self._tokens(history), history.times)

    def hidden(self, history: History) -> Tensor:
        """(B, T, tokens, D) the backbone's output at every token."""
        return self.model.hidden(self._tokens(history), history.times)

    def keep_return(self, returns: Tensor) -> None:
        """Later histories show `returns` (B,) for the current step."""
        self._agent.history.returns[:, -1] = returns

    def uniform(self, count: int) -> Tensor:
        """(B, count) numbers in (0, 1) from each episode's stream, other than the head's."""
        numbers = expand_uniform(self._agent.uniform, self.model.layout.actions + count)
        return numbers[:, -count:].to(self.model.device)

    def _tokens(self, history: History) -> Tensor:
        tokens = self.model.condition(history.returns, history.states, history.actions)
        return torch.stack(tokens, dim=2)


def agent_factory(model: DecisionTransformer, settings: Settings) -> Callable[[int], Agent]:
    """Returns a function that makes an agent for B episodes, with the method's inference rule."""
    with seeded("inference"):
        inference = build("inference", settings, model.layout)
    if type(inference) is ReturnToGo:
        return partial(Agent, model)
    return partial(InferenceAgent, model, inference.to(model.device).eval())


def expand_uniform(uniform: np.ndarray, count: int) -> Tensor:
    """(B,) uniform numbers to (B, count) in (0, 1). Each row's first number seeds the others."""
    first = torch.as_tensor(uniform, dtype=torch.float64)[:, None]
    others = Draws(0, (count - 1,), first.device)((first * 2**53).long()) / 2.0**63
    return torch.cat([first.float(), others.float()], dim=1).clamp(EPSILON, 1 - EPSILON)
