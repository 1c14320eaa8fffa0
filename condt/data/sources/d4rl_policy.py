"""The behaviour policy stored in a D4RL file, checked against that file's recorded actions."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar

import h5py
import numpy as np

from condt.data.sources.local.arrays import child, open_tree
from condt.data.sources.local.columns import find, refuse_external
from condt.data.sources.local.reader import check_shapes
from condt.envs.environment import Environment
from condt.errors import InputError

CHECKED_ROWS = 2000
# Processors differ in a sum's last bits, and a simulator would turn that into other episodes.
ACTION_STEP = 2.0**-16

Weights = Callable[[str], np.ndarray]  # by their name under metadata/policy
Rows = Callable[[str], np.ndarray]  # the first rows of a column, by its name
Mismatch = tuple[str, float, float]  # what was compared, the error, and the tolerance


class D4RLPolicy:
    """Two hidden layers and a head. It takes raw observations (..., O) to actions (..., A)."""

    transposed: ClassVar[bool] = False  # the file holds (in, out) matrices
    heads: ClassVar[tuple[str, ...]] = ("last_fc",)

    def __init__(self, weights: Weights, rows: Rows) -> None:
        self.layers = {}
        for name in ("fc0", "fc1", *self.heads):
            matrix = weights(f"{name}/weight")
            self.layers[name] = matrix if self.transposed else matrix.T, weights(f"{name}/bias")

    def __call__(self, observation: np.ndarray, noise: np.random.Generator) -> np.ndarray:
        action = self.act(self.hidden(observation), noise)
        return np.round(action / ACTION_STEP) * ACTION_STEP

    def layer(self, name: str, x: np.ndarray) -> np.ndarray:
        matrix, bias = self.layers[name]
        return x @ matrix + bias

    def hidden(self, observations: np.ndarray) -> np.ndarray:
        first = self.activation(self.layer("fc0", observations))
        return self.activation(self.layer("fc1", first))

    def activation(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0)

    def act(self, hidden: np.ndarray, noise: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def mismatches(self, hidden: np.ndarray, rows: Rows) -> Iterator[Mismatch]:
        raise NotImplementedError


class SquashedGaussian(D4RLPolicy):
    """The SAC policies of the Gym files."""

    heads = ("last_fc", "last_fc_log_std")

    def normal(self, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        std = np.exp(self.layer("last_fc_log_std", hidden).clip(-20, 2))
        return self.layer("last_fc", hidden), std

    def act(self, hidden: np.ndarray, noise: np.random.Generator) -> np.ndarray:
        return np.tanh(noise.normal(*self.normal(hidden)))

    def mismatches(self, hidden: np.ndarray, rows: Rows) -> Iterator[Mismatch]:
        mean, std = self.normal(hidden)
        actions = rows("actions").clip(-1 + 1e-7, 1 - 1e-7)
        scale = np.sqrt(2 * np.pi) * std * (1 - actions**2)  # tanh's slope included
        densities = -0.5 * ((np.arctanh(actions) - mean) / std) ** 2 - np.log(scale)
        key = "infos/action_log_probs"
        yield key, np.median(abs(densities.sum(axis=1) - rows(key).ravel())), 0.01


class Gaussian(D4RLPolicy):
    """The Adroit experts. The std that they acted with is in the rows, not in last_fc_log_std."""

    def __init__(self, weights: Weights, rows: Rows) -> None:
        super().__init__(weights, rows)
        self.std = np.exp(rows("infos/action_log_std")[0])

    def activation(self, x: np.ndarray) -> np.ndarray:
        return np.tanh(x)

    def act(self, hidden: np.ndarray, noise: np.random.Generator) -> np.ndarray:
        return noise.normal(self.layer("last_fc", hidden), self.std).clip(-1, 1)

    def mismatches(self, hidden: np.ndarray, rows: Rows) -> Iterator[Mismatch]:
        mean = self.layer("last_fc", hidden)
        key = "infos/action_mean"
        yield key, np.median(abs(mean - rows(key)).max(axis=1)), 0.001
        # Our samples, clipped alike, should be as far from the mean as the recorded actions.
        centre = mean.clip(-1, 1)
        drawn = self.act(hidden, np.random.default_rng(0))
        ratio = abs(rows("actions") - centre).mean() / abs(drawn - centre).mean()
        yield "the noise in actions", abs(ratio - 1), 0.1


class Deterministic(D4RLPolicy):
    """The behaviour-cloning policies of Adroit's `cloned` files."""

    transposed = True

    def act(self, hidden: np.ndarray, noise: np.random.Generator | None = None) -> np.ndarray:
        return self.layer("last_fc", hidden).clip(-1, 1)

    def mismatches(self, hidden: np.ndarray, rows: Rows) -> Iterator[Mismatch]:
        errors = abs(self.act(hidden) - rows("actions")).max(axis=1)
        yield "actions", np.quantile(errors, 0.25), 0.01  # half of the rows may be a human's


# By the file's nonlinearity and output_distribution.
FORMS = {
    "relu and tanh_gaussian": SquashedGaussian,
    "tanh and gaussian": Gaussian,
    "relu and deterministic": Deterministic,
}


def read_policy(path: Path, env: Environment) -> D4RLPolicy:
    with open_tree(path) as file:
        if child(file, "metadata/policy") is None:
            raise InputError(
                f"{path} has no metadata/policy, so it has no replica. Use a Gym v2 file of one "
                "policy or an Adroit v1 file, or read its own episodes with 'kind: file'."
            )

        def entry(key: str) -> h5py.Dataset:
            found = child(file, key)
            refuse_external(path, key, found)
            if not isinstance(found, h5py.Dataset):
                raise InputError(f"{path} lacks {key}, which a replica needs. Use D4RL's file.")
            return found

        def weights(key: str) -> np.ndarray:
            return entry(f"metadata/policy/{key}")[()].astype(np.float64)

        def rows(key: str) -> np.ndarray:
            return entry(key)[:CHECKED_ROWS].astype(np.float64)

        check_shapes(path, find(path, file, {key: key for key in ("observations", "actions")}), env)
        try:
            names = ("nonlinearity", "output_distribution")
            form = " and ".join(entry(f"metadata/policy/{name}").asstr()[()] for name in names)
            if form not in FORMS:
                raise ValueError(f"it has {form}, and condt knows {'; '.join(FORMS)}")
            policy = FORMS[form](weights, rows)
            mismatches = list(policy.mismatches(policy.hidden(rows("observations")), rows))
        except InputError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(
                f"{path} has a policy of an unknown form: {error}. Use one of D4RL's own files."
            ) from None
    for what, size, tolerance in mismatches:
        if not size <= tolerance:
            raise InputError(
                f"{path}: the policy does not reproduce the recorded actions. It misses {what} by "
                f"{size:.2g}, where {tolerance:g} is allowed. Use one of D4RL's files, unchanged."
            )
    return policy
