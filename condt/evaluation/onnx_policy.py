"""An external baseline's policy: an ONNX graph, which holds no code to run."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from condt.envs.environment import FRAME_STACK
from condt.envs.spaces import Spaces
from condt.errors import InputError
from condt.evaluation.agent import NotFinite
from condt.files import is_out_of_memory

FLOATS = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(uint8)": np.uint8}
TYPES = FLOATS | {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(bool)": np.bool_}
# A graph with several inputs names them so. The second names are those of transformers' DT.
INPUTS = {name: name for name in ("observations", "returns_to_go", "actions", "timesteps", "mask")}
INPUTS |= {"states": "observations", "attention_mask": "mask"}
CONTEXT = "context_length"  # in the metadata of a graph whose history may have any length


def _raise_if_out_of_memory(error: Exception) -> None:
    """That is not the file's fault. onnxruntime has no exception type for it."""
    if is_out_of_memory(error) or "bad_alloc" in str(error):
        raise MemoryError(str(error)) from None


class OnnxPolicy:
    """From one step, or a history, to one action."""

    def __init__(self, path: Path, spaces: Spaces) -> None:
        self.path, self.spaces = path, spaces
        self.frames = len(spaces.observation_shape) > 1
        stack = (FRAME_STACK,) if self.frames else ()
        self.shape = (1, *stack, *spaces.observation_shape)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        graph = path.read_bytes()
        try:
            self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base
            _raise_if_out_of_memory(error)
            raise self._error(
                f"is not a complete ONNX file with its weights inside ({error})"
            ) from None
        self.inputs = self._inputs()
        declared = self.inputs["observations"].shape
        # Torch's exporter fixes the batch at that of its example.
        self.copies = declared[0] if declared and isinstance(declared[0], int) else 1
        self.is_batch = self.copies == 1  # or else the first action checks it
        self.sequence = len(declared) == len(self.shape) + 1
        self.padded = self.sequence and isinstance(declared[1], int)
        self.context = self._context(declared[1]) if self.sequence else 1

    def _inputs(self) -> dict[str, Any]:
        given = self.session.get_inputs()
        if len(given) == 1:
            named = {"observations": given[0]}
        else:
            named = {INPUTS.get(one.name, ""): one for one in given}
        known = "" not in named and len(named) == len(given) and "observations" in named
        typed = all(one.type in TYPES for one in given)
        if not (known and typed and named["observations"].type in FLOATS):
            taken = ", ".join(f"{one.name}: {one.type}" for one in given)
            raise self._error(
                "must take observations alone, as floats, or inputs named observations, "
                f"returns_to_go, actions, timesteps and mask, but takes ({taken})"
            )
        return named

    def _context(self, length: object) -> int:
        if isinstance(length, int):
            if length > 1 and "mask" not in self.inputs:
                raise self._error(
                    f"takes exactly {length} steps, so it needs a 'mask' as episodes begin"
                )
            return length
        stated = self.session.get_modelmeta().custom_metadata_map.get(CONTEXT, "")
        if not (stated.isdecimal() and int(stated)):
            raise self._error(f"takes any number of steps, so its metadata must give '{CONTEXT}'")
        return int(stated)

    def act(self, history: dict[str, np.ndarray], uniform: float) -> Any:
        """`history` has (T, ...) for each input, with the current step last."""
        try:
            batch = {x.name: self._as_input(history[key], x) for key, x in self.inputs.items()}
            output = np.asarray(self.session.run(None, batch)[0])
            self.is_batch = self.is_batch or self._keeps_rows_apart(batch, output)
            finite = np.isfinite(output)
        except Exception as error:
            _raise_if_out_of_memory(error)
            raise self._error(
                f"cannot act on observations of shape {self.shape} ({error})"
            ) from None
        if not self.is_batch:
            raise self._error(
                f"takes {self.copies} rows at once, but does not give each row its own action. "
                "Export it with a batch of one"
            )
        if self.copies > 1:
            output, finite = output[:1], finite[:1]
        count = self.spaces.actions
        integer = output.dtype.kind in "iu"
        if self.sequence and output.ndim == (2 if integer else 3):  # an action for every step
            output, finite = output[:, -1], finite[:, -1]
        if self.spaces.discrete and integer and output.size == 1:
            if not 0 <= output.item() < count:
                raise self._error(f"chose action {output.item()}, outside 0 to {count - 1}")
            return output.item()
        if integer or output.shape != (1, count):
            wanted = "an integer (1,), or logits" if self.spaces.discrete else "floats"
            raise self._error(f"must give {wanted} (1, {count}), not {output.dtype} {output.shape}")
        # A logit of minus infinity only rules an action out.
        usable = np.isfinite(output.max()) if self.spaces.discrete else finite.all()
        if not usable:
            raise NotFinite("the actions are not finite")
        if not self.spaces.discrete:
            return output[0].clip(-1, 1).astype(np.float32)
        cumulative = np.exp(output[0].astype(np.float64) - output.max()).cumsum()
        return int((cumulative[:-1] <= uniform * cumulative[-1]).sum())

    def _keeps_rows_apart(self, batch: dict[str, np.ndarray], output: np.ndarray) -> bool:
        """A first axis of time, say, would mix them."""
        name = self.inputs["observations"].name
        changed = batch[name].copy()
        changed[:-1] += 1
        other = np.asarray(self.session.run(None, batch | {name: changed})[0])
        same = np.allclose(other[-1:], output[:1], atol=1e-4, equal_nan=True)
        return output.shape[:1] == (self.copies,) and same

    def _as_input(self, steps: np.ndarray, declared: Any) -> np.ndarray:
        if self.padded:  # with zeros, before the episode's start
            before = np.zeros((self.context - len(steps), *steps.shape[1:]), steps.dtype)
            steps = np.concatenate([before, steps])
        batch = steps[None] if self.sequence else steps
        if steps.ndim == 1 and len(declared.shape) > batch.ndim:  # numbers, as vectors of one
            batch = batch[..., None]
        return batch.astype(TYPES[declared.type]).repeat(self.copies, axis=0)

    def _error(self, what: str) -> InputError:
        return InputError(f"{self.path} {what}. Fix the baseline's rule, or delete the file.")


class OnnxActor:
    """B episodes, with as much history as the policy takes."""

    def __init__(self, policy: OnnxPolicy, episodes: int) -> None:
        self.policy, self.time = policy, 0
        self.frames = np.zeros((episodes, *policy.shape[1:]), np.uint8)
        self.history: dict[str, np.ndarray] = {}  # (B, T, ...)

    def act(self, returns: np.ndarray, observations: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        policy = self.policy
        count = len(returns)
        if policy.frames:
            self.frames = np.concatenate([self.frames[:, 1:], observations[:, None]], axis=1)
            observations = self.frames
        now = {
            "observations": observations,
            "returns_to_go": returns,
            "actions": np.zeros(
                count if policy.spaces.discrete else (count, policy.spaces.actions)
            ),
            "timesteps": np.full(count, self.time),
            "mask": np.ones(count),
        }
        for key, value in now.items():
            steps = [self.history[key], value[:, None]] if self.time else [value[:, None]]
            self.history[key] = np.concatenate(steps, axis=1)[:, -policy.context :]
        each = ({key: steps[i] for key, steps in self.history.items()} for i in range(count))
        actions = np.array([policy.act(*one) for one in zip(each, uniform, strict=True)])
        self.history["actions"][:, -1] = actions
        self.time += 1
        return actions

    def keep(self, running: np.ndarray) -> None:
        self.frames = self.frames[running]
        self.history = {key: steps[running] for key, steps in self.history.items()}
