"""The checks of each role's own contract."""

from collections import Counter
from copy import copy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from condt.data.samplers import Draws
from condt.data.steps import Batch, Steps, StepTable
from condt.evaluation.agent import agent_factory, expand_uniform
from condt.extend.check.subject import Subject, close, require, require_tensor
from condt.models.parts import build
from condt.training.user_optimiser import UserOptimiser


def gives_tokens_of_the_right_shape(subject: Subject) -> None:
    model = subject.model()
    windows = subject.steps()
    first_steps = Steps(*(tensor[:, 0] for tensor in windows))
    one_step = Steps(*(tensor[:1] for tensor in first_steps))
    for steps in (windows, first_steps, one_step):
        tokens = model.tokens(steps)
        wanted = (*steps.returns.shape, model.width)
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
        loss = build("loss", subject.settings)(given)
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
    model = subject.model().eval()
    windows = subject.steps()
    predictions = model(windows)
    shape = windows.returns.shape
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
    model = subject.model().eval()
    windows = subject.steps()
    layout = model.layout
    wanted = windows.actions[:, -1]
    uniform = expand_uniform(np.array([0.0, 0.5, 1.0]), layout.actions)
    actions = model.head.act(model(windows)[:, -1], uniform)
    require_tensor("The head's act", actions, wanted.shape, wanted.dtype)
    valid = (actions >= 0) & (actions < layout.actions) if layout.discrete else actions.isfinite()
    require(valid.all(), "The head's act gives an action that is out of range, or not finite.")


def draws_rows_of_the_data(subject: Subject) -> None:
    draws = Draws(0, (256,), subject.table.device)
    rows = len(subject.table)
    first, last = torch.tensor([1, subject.settings.training.steps])
    before = _contents(subject.table)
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
    after = _contents(subject.table)
    require(all(map(torch.equal, before, after)), "The sampler writes to the data. Use a copy.")


def _contents(table: StepTable) -> list[Tensor]:
    return [*table.batch(torch.arange(len(table))), table.remaining.clone()]


def _spliced(subject: Subject, starts: dict[str, int]) -> Batch:
    """The usual windows, with each field taken from other episodes from its step in `starts`."""
    batch, other = subject.batch(), subject.batch(other=True)
    for field, start in starts.items():
        getattr(batch, field)[:, start:] = getattr(other, field)[:, start:]
    return batch


def gives_finite_losses_that_ignore_padding(subject: Subject) -> None:
    ends = subject.length * torch.arange(1, 4)[:, None] - 1 + torch.arange(-1, subject.context - 1)
    mask = torch.arange(subject.context).expand(3, -1) < 2
    padded, altered = (
        subject.table.batch(rows, mask) for rows in (ends.minimum(ends[:, 1:2]), ends)
    )
    found = []
    for batch in (padded, altered):
        model = subject.model()
        before = [tensor.clone() for tensor in batch]
        torch.manual_seed(0)
        losses = model.losses(batch)
        found.append(losses)
        require(all(map(torch.equal, before, batch)), "An objective writes to the batch. Copy it.")
        for name, weight in model.loss_weights().items():
            require(losses[name].isfinite(), f"The loss '{name}' is not finite.")
            require(
                losses[name].requires_grad or not weight,
                f"The loss '{name}' has no gradient. If it is only to be logged, weight it by 0.",
            )
    for name in losses:
        require(
            close(found[0][name], found[1][name]),
            f"The loss '{name}' depends on padding. Average over steps with batch.mean.",
        )


def leaks_nothing_into_actions(subject: Subject) -> None:
    """Watches all that the head predicts, while the objectives run and just after."""

    def predictions(batch: Batch) -> list[Tensor]:
        model = subject.model()
        seen = []
        if model.relabel is not None:  # its returns may come from later steps, as recorded ones do
            model.relabel.window = lambda batch: batch.returns
        model.head.register_forward_hook(lambda head, inputs, output: seen.append(output))
        torch.manual_seed(0)
        model.losses(batch)
        model(batch)
        whole = batch.mask.shape, (batch.mask.numel(),)  # the steps may have been flattened
        return [each.reshape(*whole[0], -1) for each in seen if each.shape[:-1] in whole]

    usual = predictions(subject.batch())
    known = ("returns", "observations", "times")  # when a step's action is chosen
    for time in sorted({0, 1, subject.context - 2}):
        altered = _spliced(subject, {field: time + (field in known) for field in Batch._fields})
        require(
            all(
                close(first[:, : time + 1], second[:, : time + 1])
                for first, second in zip(usual, predictions(altered), strict=True)
            ),
            "An objective lets the head see the action that it predicts, or what came after. Give "
            "the head no later step, and not the step's last token, reward or next observation.",
        )


def relabels_reproducibly(subject: Subject) -> None:
    found = []
    for _ in range(2):
        trainer = subject.trainer()
        original = copy(trainer.table)
        before = _contents(trainer.table)
        trainer.relabel()
        same = all(map(torch.equal, before, _contents(original)))
        require(same, "The relabelling writes to the data. Use a copy.")
        found.append(trainer.table.returns)
    require(torch.equal(*found), "Two relabellings differ. Use torch's generator, or `seed`.")
    window = getattr(trainer.model.relabel, "window", None)
    if window:
        batch = subject.batch()
        require_tensor("window", window(batch), batch.returns.shape, torch.float32)


def updates_every_parameter(subject: Subject) -> None:
    """One that no optimiser has would keep its random initial value, with no sign of it."""
    trainer = subject.trainer()
    if trainer.model.relabel is not None:
        trainer.relabel()
    optimiser = trainer.main_phase().optimiser
    assert isinstance(optimiser, UserOptimiser)
    groups = (group for one in optimiser.optimisers for group in one.param_groups)
    counts = Counter(parameter for group in groups for parameter in group["params"])
    require(
        counts == Counter(optimiser.parameters),
        "Each group must go to exactly one optimiser. To freeze one, give it an lr of 0.",
    )


def treats_episodes_independently(subject: Subject) -> None:
    rollout = partial(subject.rollout, agent_factory(subject.model().eval(), subject.settings))
    together = rollout([0, 1, 2])
    wanted = subject.steps(subject.length).actions[0]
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
