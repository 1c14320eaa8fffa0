"""The losses of one phase of training: averaged, recorded and shown."""

import logging
import math
import time
from collections.abc import Callable

from condt.runs.result import LossPoint
from condt.training.events import Events
from condt.training.phase import Phase

POINTS = 20
LINE_SECONDS = 30

logger = logging.getLogger(__name__)


class Diverged(ArithmeticError):
    pass


class LossLog:
    def __init__(
        self,
        phase: Phase,
        done: int,
        points: list[LossPoint],
        held_out_loss: Callable[[], float] | None = None,
        events: Events | None = None,
    ) -> None:
        self.phase, self.points = phase, points
        self.held_out_loss, self.events = held_out_loss, events
        self.spacing = math.ceil(phase.steps / POINTS)
        self.shown_step, self.shown_time = done, time.perf_counter()

    def after(self, step: int) -> None:
        """Losses are read only when a point or a line is due, for reading makes the host wait."""
        point_due = step % self.spacing == 0 or step == self.phase.steps
        if not point_due and time.perf_counter() - self.shown_time < LINE_SECONDS:
            return
        steps_summed = (step - 1) % self.spacing + 1
        values = (self.phase.sums / steps_summed).tolist()
        means = dict(zip(self.phase.objectives, values, strict=True))
        if point_due and self.held_out_loss:
            means["held_out"] = self.held_out_loss()
        if not all(map(math.isfinite, means.values())):
            raise Diverged(f"a loss stopped being finite by {self.phase.name} step {step}")
        self._show(step, means)
        if point_due:
            self.points.append(LossPoint(phase=self.phase.name, step=step, **means))
            self.phase.sums.zero_()

    def _show(self, step: int, means: dict[str, float]) -> None:
        now = time.perf_counter()
        speed = (step - self.shown_step) / (now - self.shown_time)
        self.shown_step, self.shown_time = step, now
        losses = ", ".join(f"{name} loss {mean:.4f}" for name, mean in means.items())
        place = f"{self.phase.name} step {step}/{self.phase.steps}"
        left = (self.phase.steps - step) / speed
        progress = {"phase": self.phase.name, "step": step, "speed": speed}
        line = f"{place}: {losses}, {speed:.1f} steps/s, {left:.0f} s left"
        logger.info(line, extra={"progress": progress})
        if self.events:
            values = {f"{name}_loss": mean for name, mean in means.items()}
            values |= {"lr": self.phase.rate_at(step), "steps_per_second": speed}
            self.events.add(self.phase.name, step, values)
