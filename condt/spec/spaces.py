"""An environment's observations and actions, and the map from its actions to the model's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from condt.spec.errors import InputError

if TYPE_CHECKING:  # planning loads neither
    from gymnasium import Env
    from numpy import ndarray

Bound = float | tuple[float, ...]  # one for all of an action's numbers, or one for each


@dataclass(frozen=True)
class Spaces:
    """Stores and models have continuous actions in [-1, 1], and count discrete ones from 0."""

    observation_shape: tuple[int, ...]
    actions: int  # the length of a continuous action, or the count of discrete ones
    discrete: bool = False
    first: int = 0  # the environment's number for its first discrete action
    bounds: tuple[Bound, Bound] | None = None  # if None, continuous actions pass unchanged

    @classmethod
    def of(cls, env: "Env", name: str, bounds: tuple[Bound, Bound] | None) -> Self:
        """`bounds`, if given, stand in for the environment's own."""
        import numpy as np
        from gymnasium.spaces import Box, Discrete

        seen, acts = env.observation_space, env.action_space
        if len(shape := seen.shape or ()) != 1:
            raise InputError(
                f"{name} observes {seen!s:.80}, which is not a flat vector. Register it with "
                "Gymnasium's FlattenObservation wrapper, and flatten the data alike."
            )
        if isinstance(acts, Discrete) and bounds is None:
            return cls(shape, int(acts.n), discrete=True, first=int(acts.start))
        if isinstance(acts, Discrete):
            raise InputError(f"{name} has discrete actions. Remove 'action_bounds' from its task.")
        if not (isinstance(acts, Box) and len(acts.shape) == 1 and acts.dtype.kind == "f"):
            raise InputError(
                f"{name} acts in {acts!s:.80}. Register it with a wrapper whose actions are "
                "Discrete, or a flat Box of floats."
            )
        [size], ends = acts.shape, bounds or (acts.low, acts.high)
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
        return cls(shape, size, bounds=(tuple(low.tolist()), tuple(high.tolist())))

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
        if self.bounds is None:
            return action
        middle, reach = self._middle_and_reach()
        return (middle + reach * action).clip(*self.bounds).astype("float32")

    def _middle_and_reach(self) -> tuple["ndarray", "ndarray"]:
        import numpy as np

        low, high = np.array(self.bounds)
        return (high + low) / 2, (high - low) / 2
