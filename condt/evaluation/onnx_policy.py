"""A policy that a baseline's rule hands back: an ONNX graph, which holds no code to run."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from condt.spec.environments import FRAME_STACK
from condt.spec.errors import InputError
from condt.spec.spaces import Spaces

INPUT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(uint8)": np.uint8}


class NotFinite(ArithmeticError):
    """The policy's training diverged."""


class OnnxPolicy:
    """From one observation to one action. A batch of one suits graphs of any or of fixed size."""

    def __init__(self, path: Path, spaces: Spaces) -> None:
        self.path, self.spaces = path, spaces
        self.frames = len(spaces.observation_shape) > 1
        self.shape = (1, *[FRAME_STACK] * self.frames, *spaces.observation_shape)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        graph = path.read_bytes()
        try:
            self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base
            raise self._fault(
                f"is not a whole ONNX file with its weights inside ({error})"
            ) from None
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in INPUT_TYPES:
            taken = ", ".join(f"{given.name}: {given.type}" for given in inputs)
            raise self._fault(f"must take observations alone, as floats, but takes ({taken})")
        self.input_name, self.input_type = inputs[0].name, INPUT_TYPES[inputs[0].type]

    def __call__(self, observation: np.ndarray, luck: float) -> Any:
        batch = {self.input_name: observation.astype(self.input_type)[None]}
        try:
            output = np.asarray(self.session.run(None, batch)[0])
            finite = np.isfinite(output)
        except Exception as error:
            raise self._fault(
                f"cannot act on observations of shape {self.shape} ({error})"
            ) from None
        count, whole = self.spaces.actions, output.dtype.kind in "iu"
        if self.spaces.discrete and whole and output.size == 1:
            if not 0 <= output.item() < count:
                raise self._fault(f"chose action {output.item()}, outside 0 to {count - 1}")
            return output.item()
        if whole or output.shape != (1, count):
            wanted = "an integer (1,), or logits" if self.spaces.discrete else "floats"
            raise self._fault(f"must give {wanted} (1, {count}), not {output.dtype} {output.shape}")
        if not self.spaces.discrete:
            if not finite.all():
                raise NotFinite
            return output[0].clip(-1, 1).astype(np.float32)
        if not np.isfinite(output.max()):  # a logit of minus infinity only rules an action out
            raise NotFinite
        cumulative = np.exp(output[0].astype(np.float64) - output.max()).cumsum()
        return int((cumulative[:-1] <= luck * cumulative[-1]).sum())

    def _fault(self, what: str) -> InputError:
        return InputError(f"{self.path} {what}. Mend the baseline's rule, or delete the file.")


class OnnxActor:
    """B episodes of a policy that needs no return, and no past but Atari's last frames."""

    def __init__(self, policy: OnnxPolicy, episodes: int) -> None:
        self.policy = policy
        self.frames = np.zeros((episodes, *policy.shape[1:]), np.uint8)

    def act(self, returns: np.ndarray, observations: np.ndarray, luck: np.ndarray) -> np.ndarray:
        if self.policy.frames:
            self.frames = np.concatenate([self.frames[:, 1:], observations[:, None]], axis=1)
            observations = self.frames
        return np.array([self.policy(*one) for one in zip(observations, luck, strict=True)])

    def keep(self, running: np.ndarray) -> None:
        self.frames = self.frames[running]
