"""The checks of each role's own contract."""

import numpy as np
import torch
from torch import Tensor

from condt.data.samplers import Draws
from condt.data.steps import Steps
from condt.evaluation.agent import agent_factory, expand_uniform
from condt.extend.check.subject import Subject, close, require, require_tensor
from condt.models.parts import build_loss


def gives_tokens_of_the_right_shape(subject: Subject) -> None:
    model, width = subject.model(), subject.settings.model.width
    count, windows = model.conditioning.tokens, subject.steps()
    for steps in (windows, Steps(*(t[:, 0] for t in windows)), Steps(*(t[:1, 0] for t in windows))):
        tokens, wanted = model.tokens(steps), (*steps.returns.shape, width)
        require(isinstance(tokens, tuple | list), "forward must return a tuple of tensors.")
        require(len(tokens) == count, f"'tokens' is {count}, but forward gives {len(tokens)}.")
        for token in tokens:
            require_tensor("forward", token, wanted, torch.float32)


def gives_a_differentiable_loss(subject: Subject) -> None:
    contrast = subject.settings.contrast
    shape = (contrast.batch, contrast.views, contrast.latent)
    latents = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    # A bucket that holds one step gives it as its own positive.
    cases = {"random": latents, "equal within each line": latents[:, :1].expand(shape)}
    for case, values in cases.items():
        given = values.clone().requires_grad_()
        loss = build_loss(subject.settings)(given)
        require(isinstance(loss, Tensor) and loss.ndim == 0, "forward must return a scalar tensor.")
        require(loss.requires_grad, "The loss has no gradient.")
        loss.backward()
        require(given.grad is not None, "The loss has no gradient with respect to the latents.")
        assert given.grad is not None
        finite = loss.isfinite() and given.grad.isfinite().all()
        require(finite, f"The loss or its gradient is not finite for latents that are {case}.")
        require(case != "random" or given.grad.any(), "The loss's gradient is zero.")


def preserves_the_shape(subject: Subject) -> None:
    model = subject.model()
    for steps in (subject.context, 1):
        sequence = torch.randn(3, steps * model.conditioning.tokens - 1, model.width)
        hidden = model.transformer(sequence)
        require_tensor("The backbone", hidden, sequence.shape, torch.float32)


def gives_a_loss_for_each_step(subject: Subject) -> None:
    """The trainer then gives padding no weight."""
    model, windows = subject.model().eval(), subject.steps()
    predictions, shape = model(windows), windows.returns.shape
    require(
        isinstance(predictions, Tensor) and predictions.shape[:-1] == shape,
        "The head's forward must give one tensor (..., P). Join several with torch.cat.",
    )
    losses = model.head.loss(predictions, windows.actions)
    require_tensor("The head's loss", losses, shape, torch.float32)
    require(losses.isfinite().all(), "The loss is not finite. Returns-to-go may be 0 or negative.")
    windows.actions[:, 2:] = subject.steps(other=True).actions[:, 2:]
    altered = model.head.loss(predictions, windows.actions)
    require(close(losses[:, :2], altered[:, :2]), "A step's loss depends on other steps' actions.")
    require(not close(losses, altered), "The head's loss ignores the data's actions.")


def gives_valid_actions(subject: Subject) -> None:
    model, windows = subject.model().eval(), subject.steps()
    layout, wanted = model.layout, windows.actions[:, -1]
    uniform = expand_uniform(np.array([0.0, 0.5, 1.0]), layout.actions)
    actions = model.head.act(model(windows)[:, -1], uniform)
    require_tensor("The head's act", actions, wanted.shape, wanted.dtype)
    valid = (actions >= 0) & (actions < layout.actions) if layout.discrete else actions.isfinite()
    require(valid.all(), "The head's act gives an action that is out of range, or not finite.")


def draws_rows_of_the_data(subject: Subject) -> None:
    draws, rows = Draws(0, (256,), subject.table.device), len(subject.table)
    first, last = torch.tensor([1, subject.settings.training.steps])
    before = [*subject.table[torch.arange(rows)], subject.table.remaining.clone()]
    original = subject.sampler()
    for step in (first, last):
        starts = original(draws(step), step)
        require_tensor("The sampler", starts, (256,), torch.int64)
        inside = (starts >= 0) & (starts < rows)
        require(inside.all(), "The sampler gives rows outside the data, which has len(data).")
        require(
            torch.equal(starts, subject.sampler()(draws(step), step)),
            "A resumed run would get other windows. They must depend on `draws` and `step` alone.",
        )
    after = [*subject.table[torch.arange(rows)], subject.table.remaining]
    require(all(map(torch.equal, before, after)), "The sampler writes to the data. Use a copy.")


def treats_episodes_independently(subject: Subject) -> None:
    model = subject.model().eval()
    new_agent, history = agent_factory(model, subject.settings), subject.steps(subject.length)
    seen = history.observations[:, :, -1] if model.layout.frames else history.observations

    def rollout(episodes: list[int], first_ends: int | None = None) -> Tensor:
        """The last episode's actions."""
        agent, actions = new_agent(len(episodes)), []
        for time in range(subject.length):
            if time == first_ends:
                agent.keep(np.arange(len(episodes)) > 0)
                episodes = episodes[1:]
            returns, observations = history.returns[episodes, time], seen[episodes, time]
            taken = agent.act(returns.numpy(), observations.numpy(), np.full(len(episodes), 0.3))
            require(len(taken) == len(episodes), "The inference must give a row for each episode.")
            actions.append(taken[-1])
        return torch.tensor(np.stack(actions))

    together, wanted = rollout([0, 1, 2]), history.actions[0]
    require_tensor("With this inference, the head", together, wanted.shape, wanted.dtype)
    require(
        close(together, rollout([0, 1, 2], first_ends=2)),
        "An episode's actions change when another ends, or from one rollout to the next. An "
        "inference must keep nothing between calls, draw no noise, and treat each row by itself.",
    )
    require(
        close(together, rollout([2])),
        "An episode's actions depend on the rest of its batch. Treat each row by itself.",
    )
