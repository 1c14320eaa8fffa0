"""What runs cost in seconds, and how long those that remain will take together."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from condt.spec.run import Run


class Cost(NamedTuple):
    """Seconds of one job at a time."""

    pretrain: float = 0.0
    train: float = 0.0
    evaluate: float = 0.0

    def after(self, run: Run, phase: str, step: int) -> Self:
        """What is left of it once that step is done."""
        if phase == "pretrain":
            done = step / run.settings.contrast.pretrain_steps
            return self._replace(pretrain=self.pretrain * (1 - done))
        done = step / run.settings.training.steps
        return self._replace(pretrain=0.0, train=self.train * (1 - done))


def flops(run: Run) -> float:
    """Of training, roughly: six for each weight of the transformer and each token."""
    model, training = run.settings.model, run.settings.training
    tokens = 3 if run.settings.conditioning == "token" else 2
    weights = 12 * model.layers * model.width**2
    return 6 * weights * tokens * model.context * training.batch * training.steps


def together(seconds: Iterable[float], jobs: int) -> float:
    """So many jobs at a time. No grid ends before its longest run."""
    seconds = list(seconds)
    return max([sum(seconds) / jobs, *seconds])


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.{int(seconds < 36_000)}f} hours"
