"""What every method must do for its scores to mean anything. `condt check` runs this."""

import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from condt.check.subject import CONTEXT, LENGTH, Subject, runs_to_check
from condt.data.steps import Steps
from condt.evaluation.agent import Agent
from condt.models.model import DecisionTransformer, contrast_head
from condt.models.parts import build_loss
from condt.spec.errors import InputError
from condt.training.checkpoint import Checkpoint

TOLERANCE = 1e-4
LIBRARIES = (Path(__file__).parents[1], Path(torch.__file__).parents[1])


class Broken(Exception):
    """A check failed. The message says what to mend."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Broken(fault)


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, atol=TOLERANCE, rtol=TOLERANCE)


def _in_training(module: nn.Module, inputs: Steps | Tensor) -> Tensor:
    """With the same dropout every time."""
    torch.manual_seed(0)
    return module.train()(inputs)


def _swapped(subject: Subject, fields: tuple[str, ...], where: Any) -> Steps:
    """The usual windows, with other episodes' values in some places."""
    windows, other = subject.steps(), subject.steps(other=True)
    for field in fields:
        getattr(windows, field)[where] = getattr(other, field)[where]
    return windows


def _ignores(subject: Subject, fields: tuple[str, ...], changed: Any, read: Any) -> bool:
    """In training as in evaluation: normalising over a batch leaks only in the first."""
    model, windows, altered = subject.model(), subject.steps(), _swapped(subject, fields, changed)
    modes: list[Callable[[Steps], Tensor]] = [
        lambda steps: _in_training(model, steps),
        lambda steps: model.eval()(steps),
    ]
    return all(_close(mode(windows)[read], mode(altered)[read]) for mode in modes)


def gives_tokens_of_the_right_shape(subject: Subject) -> None:
    model, width = subject.model(), subject.settings.model.width
    count, windows = model.conditioning.tokens, subject.steps()
    for steps in (windows, Steps(*(t[:, 0] for t in windows)), Steps(*(t[:1, 0] for t in windows))):
        tokens, wanted = model.tokens(steps), (*steps.returns.shape, width)
        require(isinstance(tokens, tuple | list), "forward must return a tuple of tensors.")
        require(len(tokens) == count, f"'tokens' is {count}, but forward gives {len(tokens)}.")
        for token in tokens:
            fits = token.shape == wanted and token.dtype == torch.float32
            require(fits, f"A token is {token.dtype} {tuple(token.shape)}, not float32 {wanted}.")


def has_finite_gradients(subject: Subject) -> None:
    for model in (DecisionTransformer.untrained(subject.run, subject.store), subject.model()):
        ends = Steps(*(tensor[:, -CONTEXT:] for tensor in subject.steps(LENGTH)))
        loss = model.action_loss(ends, torch.full(ends.returns.shape, 1 / ends.returns.numel()))
        require(loss.isfinite(), "The loss is not finite. Returns-to-go may be zero or negative.")
        loss.backward()
        for name, weights in model.named_parameters():
            finite = weights.grad is None or weights.grad.isfinite().all()
            require(finite, f"The gradient of {name} is not finite.")


def repeats_in_evaluation(subject: Subject) -> None:
    model, windows = subject.model().eval(), subject.steps()
    require(
        _close(model(windows), model(windows)),
        "Two calls differ. Keep nothing between calls, and add noise only if self.training.",
    )


def sees_the_present_state(subject: Subject) -> None:
    model, altered = subject.model().eval(), _swapped(subject, ("observations",), np.s_[:, 1])
    require(
        not _close(model(subject.steps())[:, 1], model(altered)[:, 1]),
        "A prediction ignores its observation. The last token but one must stand for the state.",
    )


def ignores_its_own_action(subject: Subject) -> None:
    require(
        _ignores(subject, ("actions",), np.s_[:, 1], np.s_[:, 1]),
        "A prediction sees the action that it predicts. Only the last token may use `actions`.",
    )


def ignores_the_future_and_padding(subject: Subject) -> None:
    """Padding follows a window's real steps, and has no weight in the loss."""
    require(
        _ignores(subject, Steps._fields, np.s_[:, 2:], np.s_[:, :2]),
        "A prediction depends on later steps. Work on the last dimension alone.",
    )


def ignores_other_episodes(subject: Subject) -> None:
    require(
        _ignores(subject, Steps._fields, np.s_[1:], np.s_[0]),
        "A prediction depends on the rest of its batch. Work on the last dimension alone.",
    )


def acts_as_it_was_trained(subject: Subject) -> None:
    """The evaluator embeds one step at a time, and training a whole window."""
    model, history = subject.model().eval(), subject.steps(LENGTH)
    observations = history.observations[:, :, -1] if model.layout.frames else history.observations
    agent, luck = Agent(model, 3), torch.tensor([0.2, 0.5, 0.8])
    for time in range(LENGTH):
        given = (history.returns[:, time], observations[:, time], luck)
        history.actions[:, time] = torch.tensor(agent.act(*(tensor.numpy() for tensor in given)))
        window = Steps(*(t[:, max(0, time + 1 - CONTEXT) : time + 1] for t in history))
        require(
            _close(model.head.choose(model(window)[:, -1], luck), history.actions[:, time]),
            f"At step {time}, the evaluator's action differs from the model's on the whole window. "
            "A step's tokens must depend on that step alone.",
        )


def gives_a_loss_that_can_be_learnt(subject: Subject) -> None:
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


def trains_alike_from_one_seed(subject: Subject) -> None:
    (_, first), (_, second) = subject.trained, subject.train()
    require(not first.header.training.diverged, "Training diverged within a few steps.")
    require(
        all(torch.equal(tensor, second.tensors[name]) for name, tensor in first.tensors.items()),
        "Two runs of one seed differ. Draw random numbers from torch's own generator alone.",
    )


def is_the_same_once_saved_and_loaded(subject: Subject) -> None:
    model, checkpoint = subject.trained
    checkpoint.save(path := subject.folder / "checkpoint.safetensors")
    require(
        _close(Checkpoint.load(path).model()(subject.steps()), model.eval()(subject.steps())),
        "The loaded model differs. Make each random or changing tensor a parameter or a buffer.",
    )


def resumes_as_it_was_stopped(subject: Subject) -> None:
    """An interrupted run gets back its parameters and buffers, and nothing else."""
    settings, windows = subject.settings, subject.steps()
    parts: list[tuple[Callable[[], nn.Module], Any]] = [(subject.model, windows)]
    if settings.loss:
        shape = (settings.contrast.batch, settings.contrast.views, 2 * settings.model.width)
        parts.append((partial(contrast_head, settings, seed=0), torch.randn(shape)))
    for build, inputs in parts:
        going, resumed = build(), build()
        _in_training(going, inputs)
        resumed.load_state_dict(going.state_dict())
        require(
            torch.equal(_in_training(going, inputs), _in_training(resumed, inputs)),
            "A resumed run would differ. Keep a count, queue or average in a buffer.",
        )


# If one of these fails, the others would all fail for the same reason.
BASICS = (gives_tokens_of_the_right_shape, has_finite_gradients, repeats_in_evaluation)
OTHERS = (
    sees_the_present_state,
    ignores_its_own_action,
    ignores_the_future_and_padding,
    ignores_other_episodes,
    acts_as_it_was_trained,
    gives_a_loss_that_can_be_learnt,
    trains_alike_from_one_seed,
    is_the_same_once_saved_and_loaded,
    resumes_as_it_was_stopped,
)


def check_method(method: str, suite: str | None = None) -> Iterator[tuple[str, str, str | None]]:
    """The kind of observation, the check, and its fault if it has one."""
    for kind, run in runs_to_check(method.lower(), (suite or "smoke").lower()).items():
        with TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
            subject = Subject(run, Path(folder))
            for check in (*BASICS, *OTHERS):
                if check is gives_a_loss_that_can_be_learnt and not run.settings.loss:
                    continue
                fault = _fault(check, subject)
                yield kind, check.__name__.replace("_", " "), fault
                if fault and check in BASICS:
                    break


def _fault(check: Callable[[Subject], None], subject: Subject) -> str | None:
    try:
        check(subject)
    except (Broken, InputError) as error:
        return str(error)
    except Exception as error:  # the user's class may raise anything
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if not any(map(Path(f.filename).is_relative_to, LIBRARIES))]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        return f"{type(error).__name__}: {error}{place}"
    return None
