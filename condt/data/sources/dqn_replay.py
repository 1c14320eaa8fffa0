"""What both formats of DQN replay share: finding whole episodes, and choosing among them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from condt.data.store import Episode
from condt.envs.environment import Environment
from condt.errors import InputError

# A file is refused after this many successive segments without a whole episode.
MAX_FRAGMENTS = 20
UNFINISHED = "rows of unfinished episodes dropped"

logger = logging.getLogger(__name__)


class Segment(NamedTuple):
    """An episode or a part of one, perhaps after padding. A row's reward is its action's."""

    frames: np.ndarray  # (T, 84, 84) uint8
    actions: np.ndarray  # (T,)
    rewards: np.ndarray  # (T,)
    terminals: np.ndarray  # (T,) bool

    def since(self, row: int) -> "Segment":
        return Segment(*(column[row:] for column in self))

    def zero_rows(self) -> np.ndarray:
        """The rows that look like padding. Real steps may too, so their position decides."""
        return ~self.frames.any(axis=(1, 2)) & (self.actions == 0) & (self.rewards == 0)


def sample_checkpoints(
    name: str, steps: int, checkpoints: int, read: Callable[[int, int], Iterable[Episode]]
) -> Iterator[Episode]:
    """Call `read(checkpoint, quota)` for each checkpoint in turn.

    Whole episodes overshoot a quota, so the next one is smaller by as much.
    """
    taken = 0
    for index in range(checkpoints):
        due = -(-steps * (index + 1) // checkpoints)
        for episode in read(index, max(due - taken, 1)):
            taken += len(episode.rewards)
            yield episode
        logger.info("%s: checkpoint %d of %d, %s steps", name, index + 1, checkpoints, f"{taken:,}")


def first_episodes(
    segments: Iterable[Segment],
    quota: int,
    env: Environment,
    origin: Path | str,
    changes: Counter[str],
) -> Iterator[Episode]:
    """Whole episodes, until they hold `quota` steps.

    An episode is whole if it follows padding or another's end, and ends in a terminal step.
    """
    taken, fragments, after_an_end = 0, 0, False
    for segment in segments:
        padding = int(np.logical_and.accumulate(segment.zero_rows()).sum())
        unpadded = segment.since(padding)
        ended = bool(unpadded.terminals[-1:].any())
        changes["rows of padding dropped"] += padding
        if ended and (after_an_end or padding):
            changes["rewards clipped to [-1, 1]"] += int((np.abs(unpadded.rewards) > 1).sum())
            yield _episode(unpadded, env, origin)
            taken += len(unpadded.rewards)
            fragments = 0
            if taken >= quota:
                return
        else:
            fragments += 1
            if fragments == MAX_FRAGMENTS:
                raise format_error(origin, f"{fragments} successive episodes have no flagged end")
            changes[UNFINISHED] += len(unpadded.rewards)
        after_an_end = ended
    raise InputError(
        f"{origin} has {taken:,} steps in whole episodes, but {quota:,} are needed. "
        "Lower the task's 'steps' in config/tasks."
    )


def format_error(origin: Path | str, fault: str) -> InputError:
    return InputError(
        f"{origin} is not in DQN replay's format: {fault}. Check that it is the right file; "
        "docs/data.md says what is expected."
    )


def _episode(unpadded: Segment, env: Environment, origin: Path | str) -> Episode:
    frames, actions, rewards, terminals = unpadded
    if not frames.any():
        raise format_error(origin, "an episode has only black frames")
    # No step led to the first row, so some writers leave its discount at 0.
    if terminals[1:-1].any():
        raise format_error(origin, "an episode goes on after its terminal step")
    if not np.isin(actions, range(env.actions)).all():
        raise format_error(origin, f"it has actions outside the game's 0 to {env.actions - 1}")
    if not np.isfinite(rewards).all():
        raise format_error(origin, "a reward is NaN or infinite")
    return Episode(frames, actions, rewards.clip(-1, 1), terminated=True)
