"""`python -m benchmarks.speed.trace`: what a step would ask of a GPU, counted without one.

The step runs on torch's `meta` device, which has shapes and no values.
"""

import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from condt.data.steps import CPU, StepTable
from condt.data.store import Store, write_store
from condt.evaluation.agent import Agent
from condt.evaluation.probe import BINS, STEPS_PER_BIN
from condt.jobs.selftest_cases import made_up_episodes
from condt.models.model import DecisionTransformer
from condt.runs.plan import make_plan
from condt.runs.run import Run
from condt.training.trainer import Trainer

META, aten = torch.device("meta"), torch.ops.aten


class Trace(TorchDispatchMode):
    """Counts operators, the bytes that they read and write, and the peak of living bytes."""

    def __init__(self) -> None:
        super().__init__()
        self.operators: Counter[str] = Counter()
        self.traffic = self.living = self.peak = 0
        self.storages: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None):
        kwargs = kwargs or {}
        if operator is aten._to_copy.default and args[0].is_meta and kwargs.get("device") == CPU:
            return torch.zeros_like(args[0], device=CPU)
        # The fused AdamW works in place, and `meta` has no kernel for it.
        result = None if operator is aten._fused_adamw_.tensor_lr else operator(*args, **kwargs)
        inputs, outputs = _on_meta((args, kwargs)), _on_meta(result)
        if inputs + outputs and not operator.is_view and operator is not aten._unsafe_view.default:
            self.operators[operator.overloadpacket.__name__] += 1
            read = outputs if operator is aten.index_select.default else inputs
            self.traffic += sum(tensor.nbytes for tensor in read + outputs)
        for storage in (tensor.untyped_storage() for tensor in outputs):
            if storage not in self.storages:
                self.storages.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size: int) -> None:
        self.living += size
        self.peak = max(self.peak, self.living)


def _on_meta(tree: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if torch.is_tensor(leaf) and leaf.is_meta]


class CudaKernels(TorchFunctionMode):
    """What CUDA does and `meta` does not: autocast, fused dropout and fused attention."""

    def __init__(self) -> None:
        super().__init__()
        self.bf16 = False

    @contextmanager
    def autocast(self, *_: object, enabled: bool, **__: object) -> Iterator[None]:
        self.bf16 = enabled
        yield
        self.bf16 = False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None):
        kwargs = kwargs or {}
        if self.bf16 and function in (F.linear, F.conv2d, F.scaled_dot_product_attention):
            args = tree_map_only(Tensor, Tensor.bfloat16, args)
        if function is F.dropout and kwargs["p"]:
            return torch.native_dropout(args[0], kwargs["p"], True)[0]
        if function is F.scaled_dot_product_attention:
            queries, keys, values, mask, p, causal = args
            bias = None if mask is None else mask.expand(*queries.shape[:2], -1, -1)
            attend = aten._scaled_dot_product_efficient_attention
            return attend(queries, keys, values, bias, queries.requires_grad, p, causal)[0]
        return function(*args, **kwargs)


@contextmanager
def like_a_gpu() -> Iterator[Trace]:
    with ExitStack() as stack:
        kernels = stack.enter_context(CudaKernels())
        stack.enter_context(patch("torch.autocast", kernels.autocast))
        stack.enter_context(patch("condt.training.trainer.data_device", return_value=CPU))
        for name in ("_has_foreach_support", "_device_has_foreach_support"):
            stack.enter_context(patch(f"torch.nn.utils.clip_grad.{name}", return_value=True))
        yield stack.enter_context(Trace())


def move_data(holder: object) -> None:
    """To `meta`, where samplers cannot be made, for they read the data's values."""
    for name, value in vars(holder).items():
        if torch.is_tensor(value):
            setattr(holder, name, value.to(META))
        elif isinstance(value, torch.device):
            setattr(holder, name, META)
        elif type(value).__module__.startswith("condt.data."):
            move_data(value)


def trace_training(run: Run, store: Store) -> Trace:
    """One step of the whole model, with its data on the device."""
    with like_a_gpu() as trace:
        phase = Trainer(run, store, META).main_phase()
        move_data(phase)
        trace.operators.clear()
        trace.traffic = 0
        phase.update()
    return trace


def trace_evaluation(run: Run, store: Store, episodes: int) -> Trace:
    """Acting on a full window, then the probe, beside the other models that evaluation holds."""
    with like_a_gpu() as trace, torch.no_grad():
        models = [DecisionTransformer.untrained(run, store).to(META).eval() for _ in range(3)]
        agent, rows = Agent(model := models[0], episodes), np.zeros(episodes, int)
        agent.past = agent.past.new_zeros(episodes, model.context - 1, *agent.past.shape[2:])
        # Outside inference mode, which would hide the operators inside composite ones.
        Agent.act.__wrapped__(agent, rows, store.observations[rows], rows)
        del agent
        model.embed(StepTable(store)[torch.zeros(BINS * STEPS_PER_BIN, dtype=int)].to(META))
    return trace


def paper_run(task: str, method: str, precision: str) -> Run:
    [run] = make_plan({"suite": "paper", "tasks": task, "methods": method, "seeds": 1}).runs
    fields = run.model_dump()
    fields["settings"]["training"]["precision"] = precision
    return Run.model_validate(fields)


def main() -> None:
    print(f"{'In bf16':24}{'operators':>10}{'casts':>7}{'traffic, MB':>13}{'peak, MB':>10}")
    for task in ("hopper-medium", "pen-mixture", "breakout-dqn", "pong-dqn"):
        for method in ("dt", "condt"):
            run = paper_run(task, method, "bf16")
            with TemporaryDirectory() as folder:
                write_store(Path(folder, "store"), made_up_episodes(run.env))
                trace = trace_training(run, Store(Path(folder, "store")))
            counts = f"{trace.operators.total():10}{trace.operators['_to_copy']:7}"
            print(f"{task:16}{method:8}{counts}{trace.traffic / 1e6:13.0f}{trace.peak / 1e6:10.0f}")


if __name__ == "__main__":
    main()
