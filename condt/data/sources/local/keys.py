"""The key names that libraries use, and what each says about where episodes end."""

import re
from enum import Enum, auto
from math import prod
from typing import Any, NamedTuple

import numpy as np

from condt.config.sources import Keys
from condt.data.sources.local.arrays import Tree


class Role(Enum):
    TERMINAL = auto()  # flags a row on which the task ended
    DONE = auto()  # the same, and perhaps those on which time ran out
    CONTINUES = auto()  # is zero where the task ended
    TIMEOUT = auto()  # flags a row on which time ran out
    LAST = auto()  # flags or lists every episode's last row
    FIRST = auto()  # flags or lists every episode's first row
    STEP_TYPE = auto()  # is 0 on every episode's first row, and 2 on its last
    EPISODE = auto()  # names each row's episode
    LENGTH = auto()  # lists the episodes' lengths
    CLOCK = auto()  # counts the steps of each episode
    NEXT = auto()  # the next observation, which differs from the next row's after a reset


# D4RL's name, then those of dm_env and RLDS, and of robomimic and others.
STEP_NAMES = {
    "observations": ("observations", "observation", "obs"),
    "actions": ("actions", "action", "acts", "act"),
    "rewards": ("rewards", "reward", "rews", "rew"),
}
# In the form that `plain` gives. Each comment names libraries that write them.
NAMES = {
    Role.TERMINAL: "terminal terminated termination absorbing",  # D4RL, Gymnasium, MushroomRL
    Role.DONE: "done",  # Stable-Baselines3, robomimic, jaxrl
    Role.CONTINUES: "not_done mask discount",  # TD3+BC, jaxrl, dm_env
    Role.TIMEOUT: "timeout time_out truncated truncation timelimit_truncated",  # D4RL, Gymnasium
    Role.LAST: "episode_terminal last episode_end episode_done end_of_episode",  # d3rlpy 1, RLDS
    Role.FIRST: "episode_start first init new_episode",  # Stable Baselines, RLDS, TorchRL
    Role.STEP_TYPE: "step_type",  # dm_env, TF-Agents
    Role.EPISODE: "episode episode_id episode_index episode_idx",  # RLlib, LeRobot, TorchRL
    Role.LENGTH: "episode_length episode_len",
    Role.CLOCK: "t step timestep time_step episode_step step_count frame_index",  # RLlib, LeRobot
    Role.NEXT: "next_observation next_ob next_state new_ob observation_next ob_next",  # D4RL, RLlib
}
ROLES = {name: role for role, names in NAMES.items() for name in names.split()}
# These keys mark every episode's end, so an unmarked row is not an end.
COMPLETE = {Role.LAST, Role.FIRST, Role.STEP_TYPE, Role.EPISODE, Role.LENGTH, Role.CLOCK}
# These say that the task ended, which need not have ended the episode.
TERMINALS = {Role.TERMINAL, Role.DONE, Role.CONTINUES}
FLAGS = {*TERMINALS, Role.TIMEOUT}

_BOUNDARY = re.compile(r"done|termina|trunc|timeout|time_?limit|reset|boundar|episode|game_?over")
_BOUNDARY_WORDS = {"first", "last", "start", "end", "begin", "final", "term", "finished"}
_OTHER_WORDS = {"action", "observation", "ob", "reward", "return", "score", "seed"}


class Mark(NamedTuple):
    key: str
    role: Role
    ends: np.ndarray  # (N,) true on each row that it makes an episode's last


def step_keys(tree: Tree, keys: Keys) -> dict[str, str]:
    """The file's names for observations, actions and rewards: the task's, or else a usual one."""
    named = keys.model_dump(include={*STEP_NAMES}, exclude_defaults=True)
    return {
        ours: named.get(ours) or next((name for name in names if name in tree), ours)
        for ours, names in STEP_NAMES.items()
    }


def plain(key: str) -> str:
    """`infos/is_firsts` gives `first`, and `traj_ids` gives `episode_id`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])(?!Limit)", "_", key.rpartition("/")[2])
    words = (word.removesuffix("s") for word in re.findall("[a-z0-9]+", name.lower()))
    kept = (word for word in words if word not in ("i", "flag", "float"))
    return "_".join("episode" if w in ("ep", "traj", "trajectory", "path") else w for w in kept)


def values_of(column: Any, steps: int) -> np.ndarray | None:
    """(n,) numbers or names, if it is such a list and no longer than the file's rows allow."""
    if not getattr(column, "shape", None):
        return None
    if prod(column.shape[1:]) != 1 or column.shape[0] > steps + 1:
        return None
    # h5py marks its strings. Other objects would have to be unpickled.
    readable = column.dtype.kind in "biufSU" or "vlen" in (column.dtype.metadata or {})
    return column[:].reshape(-1) if readable else None


def ends_shown(role: Role, values: np.ndarray, steps: int) -> np.ndarray | None:
    """None if the values are not of the form that their role has."""
    if role is Role.EPISODE and len(values) == steps:
        return np.append(values[1:] != values[:-1], False)
    if role is Role.CONTINUES and len(values) == steps and values.dtype.kind in "biuf":
        return values == 0  # dm_env's first rows have no discount, which may be saved as NaN
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        return None
    if len(values) != steps:
        return _listed(role, values, steps)
    match role:
        case Role.STEP_TYPE:
            ends = np.append(values[1:] == 0, values[-1] == 2)
            return ends if np.isin(values, (0, 1, 2)).all() else None
        case Role.CLOCK:
            restarts = values[1:] == values.min()
            counts = ((np.diff(values.astype(float)) == 1) | restarts).all() and not restarts.all()
            return np.append(restarts, False) if counts and restarts.any() else None
    if role is Role.LENGTH or not np.isin(values, (0, 1)).all():
        return None
    return np.append(values[1:] != 0, False) if role is Role.FIRST else values != 0


def _listed(role: Role, values: np.ndarray, steps: int) -> np.ndarray | None:
    """From one number an episode. They must account for every row, or they could mean anything."""
    rows = values.astype(np.int64)
    if not len(rows) or (rows != values).any():
        return None
    if role is Role.LENGTH:
        rows = rows.cumsum()
    elif role is Role.FIRST and rows[0] == 0:
        rows = np.union1d(rows[1:], [steps])
    elif role is Role.LAST:
        rows = rows + (rows[-1] == steps - 1)  # the last row, or the one after it
    else:
        return None
    if rows[-1] != steps or (np.diff(rows, prepend=0) <= 0).any():
        return None
    return np.isin(np.arange(1, steps + 1), rows)


def may_mark_other_ends(key: str, column: Any, ends: np.ndarray, is_needed: bool) -> bool:
    """Of an unused key. One whose values cannot be read matters only if it `is_needed`."""
    words = set(plain(key).split("_"))
    if words & _OTHER_WORDS or not (_BOUNDARY.search(plain(key)) or words & _BOUNDARY_WORDS):
        return False
    shape = getattr(column, "shape", None)
    # Facts about the whole file, or about each episode, such as its success.
    if shape in ((), (1,)) or (shape == (ends.sum(),) != ends.shape and column.dtype == bool):
        return False
    values = values_of(column, len(ends))
    return is_needed if values is None else not _agrees(values, ends)


def _agrees(values: np.ndarray, ends: np.ndarray) -> bool:
    """Whether they mark only these ends, or only the starts after them."""
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        return True  # a measurement, whatever its name
    if len(values) != len(ends):
        after = np.flatnonzero(ends) + 1
        lengths = np.diff(after, prepend=0)
        return values.dtype.kind in "iuf" and bool(
            np.isin(values, [0, *after, *after - 1, *lengths, len(ends)]).all()
        )
    if values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all():
        flags = values != (values.mean() > 0.5)  # the rarer value is the flag
        if not (flags & ~ends)[:-1].any() or not (flags[1:] & ~ends[:-1]).any():
            return True
    within = ~ends[:-1]
    if (values[1:] == values[:-1])[within].all():
        return True
    return values.dtype.kind in "iuf" and bool((values[1:] > values[:-1])[within].all())
