"""The checks of a method as a whole, whichever parts it has."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from condt.data.steps import Steps
from condt.evaluation.agent import Agent, agent_factory, expand_uniform
from condt.extend.check.subject import CheckFailed, Subject, close, require
from condt.models.model import DecisionTransformer, contrast_head
from condt.models.parts import build, graph_safe
from condt.training.checkpoint import Checkpoint
from condt.training.trainer import Phase, Trainer


def _in_training(module: nn.Module, inputs: Steps | Tensor) -> Tensor:
    """With the same dropout every time."""
    torch.manual_seed(0)
    return module.train()(inputs)


def _swapped(subject: Subject, fields: tuple[str, ...], where: Any) -> Steps:
    """The usual windows, with other episodes' values at the index `where`."""
    windows, other = subject.steps(), subject.steps(other=True)
    for field in fields:
        getattr(windows, field)[where] = getattr(other, field)[where]
    return windows


@torch.no_grad()
def _ignores(subject: Subject, fields: tuple[str, ...], cases: list[tuple[Any, Any]]) -> bool:
    """Each case is the index of the inputs to change, and of the predictions that must not.

    Runs in both modes, because batch normalisation leaks only in training.
    """
    model = subject.model()
    modes: list[Callable[[Steps], Tensor]] = [
        lambda steps: _in_training(model, steps),
        lambda steps: model.eval()(steps),
    ]
    for mode in modes:
        usual = mode(subject.steps())
        for changed, read in cases:
            altered = mode(_swapped(subject, fields, changed))
            if not close(usual[read], altered[read]):
                return False
    return True


def fits_its_parents_weights(subject: Subject) -> None:
    subject.trainer()


def has_finite_gradients(subject: Subject) -> None:
    for model in (DecisionTransformer.untrained(subject.run, subject.store), subject.model()):
        ends = Steps(*(tensor[:, -subject.context :] for tensor in subject.steps(subject.length)))
        loss = model.action_loss(ends, torch.full(ends.returns.shape, 1 / ends.returns.numel()))
        require(loss.isfinite(), "The loss is not finite. Returns-to-go may be zero or negative.")
        loss.backward()
        for name, weights in model.named_parameters():
            finite = weights.grad is None or weights.grad.isfinite().all()
            require(finite, f"The gradient of {name} is not finite.")


def is_deterministic_in_evaluation(subject: Subject) -> None:
    model = subject.model().eval()
    windows = subject.steps()
    require(
        close(model(windows), model(windows)),
        "Two calls differ. Keep nothing between calls, and add noise only if self.training.",
    )


def uses_the_current_state(subject: Subject) -> None:
    model = subject.model().eval()
    altered = _swapped(subject, ("observations",), np.s_[:, 1])
    require(
        not close(model(subject.steps())[:, 1], model(altered)[:, 1]),
        "A prediction ignores its observation. The last token but one must stand for the state.",
    )


def ignores_its_own_action(subject: Subject) -> None:
    cases = [(np.s_[:, t], np.s_[:, t]) for t in range(subject.context)]
    require(
        _ignores(subject, ("actions",), cases),
        "A prediction sees the action that it predicts. Only the last token may use `actions`, "
        "and a backbone must be causal.",
    )


def ignores_the_future_and_padding(subject: Subject) -> None:
    """Padding follows a window's real steps, and has no weight in the loss."""
    cuts = [(np.s_[:, t:], np.s_[:, :t]) for t in range(1, subject.context)]
    require(
        _ignores(subject, Steps._fields, cuts),
        "A prediction depends on later steps. A backbone must be causal, and any other part "
        "work on the last dimension alone.",
    )


def ignores_other_episodes(subject: Subject) -> None:
    require(
        _ignores(subject, Steps._fields, [(np.s_[1:], np.s_[0])]),
        "A prediction depends on the rest of its batch. Work on the last dimension alone.",
    )


def acts_the_same_in_rollouts(subject: Subject) -> None:
    """The evaluator embeds one step at a time, and training a whole window."""
    model = subject.model().eval()
    history = subject.steps(subject.length)
    observations = history.observations[:, :, -1] if model.layout.frames else history.observations
    agent = Agent(model, 3)
    uniform = torch.tensor([0.2, 0.5, 0.8])
    for time in range(subject.length):
        given = (history.returns[:, time], observations[:, time], uniform)
        history.actions[:, time] = torch.tensor(agent.act(*(tensor.numpy() for tensor in given)))
        window = Steps(*(t[:, max(0, time + 1 - subject.context) : time + 1] for t in history))
        wanted = model.head.act(
            model(window)[:, -1], expand_uniform(uniform.numpy(), model.layout.actions)
        )
        if not model.layout.discrete:
            wanted = wanted.clamp(-1, 1)
        require(
            close(wanted, history.actions[:, time]),
            f"At step {time}, the evaluator's action differs from the model's on the whole window. "
            "A step's tokens must depend only on that step, and a head's noise only on `uniform`.",
        )


def trains_reproducibly(subject: Subject) -> None:
    _, first = subject.trained
    _, second = subject.train()
    require(not first.header.training.diverged, "Training diverged within a few steps.")
    require(
        all(torch.equal(tensor, second.tensors[name]) for name, tensor in first.tensors.items()),
        "Two runs of one seed differ. Draw random numbers from torch's own generator alone.",
    )


def survives_saving_and_loading(subject: Subject) -> None:
    def behaviour(model: DecisionTransformer) -> list[Tensor]:
        torch.manual_seed(0)
        losses = model.eval().losses(subject.batch())
        actions = subject.rollout(agent_factory(model, subject.settings), [0, 1, 2])
        return [model(subject.steps()), *losses.values(), actions]

    model, checkpoint = subject.trained
    path = subject.folder / "checkpoint.safetensors"
    checkpoint.save(path)
    require(
        all(map(close, behaviour(Checkpoint.load(path).model()), behaviour(model))),
        "The loaded model differs. Make each random or changing value a parameter or a buffer, "
        "and keep a list of layers in an nn.ModuleList.",
    )


class _Stop(Exception):
    """Stands in for a kill."""


class _StoppedTrainer(Trainer):
    def save(self, phase: Phase, path: Path) -> None:
        if phase.name == "train":
            super().save(phase, path)
            raise _Stop


def resumes_exactly(subject: Subject) -> None:
    """An interrupted run gets back its parameters and buffers, and nothing else."""
    settings = subject.settings
    windows = subject.steps()
    parts: list[tuple[Callable[[], nn.Module], Any]] = [(subject.model, windows)]
    if settings.loss:
        shape = (settings.contrast.batch, settings.contrast.views, 2 * settings.model.width)
        parts.append((partial(contrast_head, settings, seed=0), torch.randn(shape)))
    for make, inputs in parts:
        original, resumed = make(), make()
        _in_training(original, inputs)
        resumed.load_state_dict(original.state_dict())
        require(
            torch.equal(_in_training(original, inputs), _in_training(resumed, inputs)),
            "A resumed run would differ. Keep a count, queue or average in a buffer.",
        )
    state = subject.folder / "state"
    stopped = subject.trainer(state, _StoppedTrainer)
    stopped.save_interval = 0
    with suppress(_Stop):
        stopped.train()
    tensors = subject.trainer(state).train().tensors
    require(
        all(
            torch.equal(tensor, tensors[name])
            for name, tensor in subject.trained[1].tensors.items()
        ),
        "A run that stops and resumes ends with other weights. Keep all that changes in a "
        "parameter, a buffer of fixed shape, or the optimiser's `state`.",
    )


def is_graph_safe_if_it_says_so(subject: Subject) -> None:
    """A graph may read no tensor's values, and those on torch's `meta` device have none."""
    safe = graph_safe(subject.settings)
    settings = subject.settings
    meta = torch.device("meta")
    if not any(safe.values()):
        return
    model = subject.model().to(meta)
    windows = subject.steps().to(meta)
    hidden = torch.zeros(3, subject.context, model.width, device=meta, requires_grad=True)
    contrast = settings.contrast
    step = torch.ones((), dtype=torch.int64, device=meta)
    latents = torch.zeros(contrast.batch, contrast.views, contrast.latent, device=meta)
    calls: dict[str, Callable[[], object]] = {
        "conditioning": lambda: model.conditioning(hidden[..., :1], hidden, hidden),
        "loss": lambda: build("loss", settings).to(meta)(latents),
        "backbone": lambda: model.transformer(
            hidden.repeat(1, model.conditioning.tokens, 1)[:, :-1]
        ),
        "head": lambda: model.head.loss(model.head(hidden), windows.actions),
        "sampler": lambda: subject.sampler().to(meta)(step.repeat(5), step),
        "objectives": lambda: model.losses(subject.batch().to(meta)),
        "relabel": lambda: getattr(model.relabel, "window", id)(subject.batch().to(meta)),
    }
    for role, says_so in safe.items():
        if not says_so:
            continue
        try:
            calls[role]()
        except (RuntimeError, NotImplementedError, TypeError) as error:
            raise CheckFailed(
                f"A class under '{role}' says graph_safe, but reads a tensor's values or keeps "
                f"one outside its buffers ({str(error).splitlines()[0]}). Remove graph_safe."
            ) from None
