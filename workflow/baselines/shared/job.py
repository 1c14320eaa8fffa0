"""Reads a rule's job and dataset, and exports its policy: python SCRIPT DATASET JOB POLICY."""

import json
import sys
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
import torch

Job = dict[str, Any]
Data = dict[str, np.ndarray]

COLUMNS = "observations", "actions", "rewards", "terminals", "timeouts"
DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu:0"


def run(train: Callable[[Data, Job], torch.nn.Module], history: bool = False) -> None:
    """With `history`, the policy gets the episode's observations and returns-to-go so far."""
    dataset, text, path = sys.argv[1:]
    job = json.loads(text)
    torch.set_num_threads(job["threads"])
    torch.manual_seed(job["seed"])
    with h5py.File(dataset) as file:
        data = {name: file[name][:] for name in COLUMNS}
    policy = train(data, job).cpu().eval()

    size = data["observations"].shape[1]
    if history:
        example = torch.zeros(1, 2, size), torch.zeros(1, 2)
        program = torch.onnx.export(policy, example, dynamic_shapes=[{1: "steps"}] * 2)
        program.model.metadata_props["context_length"] = str(sys.maxsize)
    else:
        program = torch.onnx.export(policy, (torch.zeros(1, size),))
    program.save(path)


def step_count(job: Job) -> int:
    return max(1, round(job["steps"] * job["options"]["step_factor"]))


class Standardise(torch.nn.Module):
    """Part of the policy, because the evaluator gives raw observations."""

    def __init__(self, mean: np.ndarray, std: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return (observations - self.mean) / self.std
