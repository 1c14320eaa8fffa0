"""An environment's observations and actions, and how they map to the model's."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import TYPE_CHECKING, Any, Self

from condt.errors import InputError
from condt.schema import Number

if TYPE_CHECKING:  # planning loads neither
    from gymnasium import Env, Space
    from gymnasium.spaces import Box
    from numpy import ndarray

Bound = Number | tuple[Number, ...]  # one for all of an action's numbers, or one for each


@dataclass(frozen=True)
class Spaces:
    """Stores and models have continuous actions in [-1, 1], and count discrete ones from 0.

    Their observations are flat vectors, or Atari's frames.
    """

    observation_shape: tuple[int, ...]
    actions: int  # the length of a continuous action, or the count of discrete ones
    discrete: bool = False
    first: int = 0  # the environment's number for its first discrete action
    bounds: tuple[Bound, Bound] | None = None  # if None, continuous actions pass unchanged
    # The environment's own observation space, if it must be flattened.
    structure: "Space | None" = field(default=None, compare=False)
    box: "Box | None" = field(default=None, compare=False)  # a custom environment's action space

    @classmethod
    def of(cls, env: "Env", name: str, bounds: tuple[Bound, Bound] | None) -> Self:
        """`bounds`, if given, stand in for the environment's own."""
        import numpy as np
        from gymnasium.spaces import Box, Discrete

        shape, structure = _observed(env.observation_space, name)
        acts = env.action_space
        if isinstance(acts, Discrete) and bounds is None:
            return cls(shape, int(acts.n), True, int(acts.start), structure=structure)
        if isinstance(acts, Discrete):
            raise InputError(f"{name} has discrete actions. Remove 'action_bounds' from its task.")
        if not (isinstance(acts, Box) and len(acts.shape) == 1 and acts.dtype.kind == "f"):
            raise InputError(
                f"{name} acts in {acts!s:.80}. Register it with a wrapper whose actions are "
                "Discrete, or a flat Box of floats."
            )
        [size] = acts.shape
        ends = bounds or (acts.low, acts.high)
        if any(np.ndim(end) and np.size(end) != size for end in ends):
            raise InputError(
                f"{name}: each of 'action_bounds' must be a number, or {size} of them."
            )
        low, high = (np.broadcast_to(end, size).astype(float) for end in ends)
        # Some environments write "no bound" as the largest float32.
        if not (np.maximum(-low, high) < 1e30).all() or not (low < high).all():
            raise InputError(
                f"{name}'s actions run from {low} to {high}, and the model needs a finite range "
                "for each. Give one in the task's env, as in 'action_bounds: [-5, 5]'."
            )
        bounds = tuple(low.tolist()), tuple(high.tolist())
        return cls(shape, size, bounds=bounds, structure=structure, box=acts)

    def flatten(self, observation: Any) -> "ndarray":
        """One observation of the environment, as a store holds it. A flat one passes unchanged."""
        import numpy as np
        from gymnasium.spaces import Discrete, flatten

        if self.structure is None:
            return np.asarray(observation)
        with suppress(ValueError):  # parts of unequal shapes make no array
            if np.shape(observation) == self.observation_shape:
                return np.asarray(observation)
        with suppress(ValueError, TypeError, LookupError, OverflowError):
            flat = np.asarray(flatten(self.structure, observation), np.float32)
            choices = ((at, x) for at, x in leaves(self.structure) if isinstance(x, Discrete))
            # Gymnasium would count a choice below the first from the end.
            valid = all(reduce(getitem, at, observation) >= x.start for at, x in choices)
            if valid and flat.shape == self.observation_shape:
                return flat
        raise InputError(
            f"{observation!r:.80} is not an observation of {self.structure!s:.200}. Give one as "
            f"the environment does, or flattened to shape {self.observation_shape}."
        )

    def to_model(self, actions: "ndarray") -> "ndarray":
        """(..., A) or (...) actions of the environment, as a store holds them."""
        if self.bounds is None:
            return actions - self.first
        middle, reach = self._middle_and_reach()
        return (actions - middle) / reach

    def from_model(self, action: Any) -> Any:
        """One action of the model, as the environment takes it."""
        if self.discrete:
            return int(action) + self.first
        if self.bounds is None or self.box is None:
            return action
        middle, reach = self._middle_and_reach()
        action = (middle + reach * action).clip(*self.bounds).astype("float32")
        # Rounding may cross a bound, and a task's `action_bounds` may be wider than the space.
        return action.astype(self.box.dtype).clip(self.box.low, self.box.high)

    def _middle_and_reach(self) -> tuple["ndarray", "ndarray"]:
        import numpy as np

        low, high = np.array(self.bounds)
        return (high + low) / 2, (high - low) / 2


def leaves(space: "Space", place: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The spaces within Dicts and Tuples, in Gymnasium's order, each with the keys to it."""
    from gymnasium.spaces import Dict, Tuple

    if not isinstance(space, Dict | Tuple):
        yield place, space
        return
    parts = space.items() if isinstance(space, Mapping) else enumerate(space)
    for key, part in parts:
        yield from leaves(part, (*place, key))


def _observed(space: "Space", name: str) -> tuple[tuple[int, ...], "Space | None"]:
    """The shape that the model sees, and the space if it must be flattened to have that shape."""
    from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, flatdim

    if space.shape and len(space.shape) == 1:  # a MultiDiscrete too is taken as its numbers
        return space.shape, None
    for _, leaf in leaves(space):
        if not isinstance(leaf, Box | Discrete | MultiBinary | MultiDiscrete):
            raise InputError(
                f"{name} observes {leaf!s:.80}, which is not an array of numbers. Register it "
                "with a wrapper that leaves that out or makes it a Box, and save the data alike."
            )
    return (flatdim(space),), space
