"""Whether a step is fit for a CUDA graph, tested on a CPU. tests/cuda tries the real thing."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from condt.training.trainer import Trainer
from tests.builders import CPU, SIX, make_run, make_store, random_episodes

WAITS_FOR_THE_HOST = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Recording(TorchDispatchMode):
    """As a graph does, it notes one call's kernels and memory, and never runs the Python again."""

    def __init__(self, work):
        super().__init__()
        self.work, self.kernels = work, []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if kernel is torch.ops.aten.index.Tensor:  # its shape is fixed unless a mask selects
            assert all(index is None or index.dtype == torch.int64 for index in args[1])
        else:
            assert not WAITS_FOR_THE_HOST & set(kernel.tags), kernel
        assert kernel is not torch.ops.aten.lift_fresh.default, "a tensor made on the host"
        outputs = kernel(*args, **kwargs or {})
        if not kernel.is_view:
            self.kernels.append((kernel, args, kwargs or {}, outputs))
        return outputs

    def __call__(self):
        if not self.kernels:
            with self:
                return self.work()
        with torch.no_grad():
            for kernel, args, kwargs, outputs in self.kernels:
                fresh = tree_leaves(kernel(*args, **kwargs))
                for memory, value in zip(tree_leaves(outputs), fresh, strict=True):
                    if memory is not None:
                        memory.copy_(value)


@pytest.mark.parametrize(
    ("method", "env"), [*((m, "hopper") for m in [*SIX, "condt-released"]), ("condt", "pong")]
)
def test_replaying_the_first_steps_kernels_trains_the_same_model(
    tmp_path, monkeypatch, method, env
):
    monkeypatch.setattr("condt.training.trainer.Graphed", Recording)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # a CPU's own paths read values
    store = make_store(tmp_path / "store", random_episodes(env))
    run = make_run(
        method,
        env,
        model={"dropout": 0},  # on a GPU it is torch's own, which graphs provide for
        contrast={"schedule": "pretrain", "keep_loss": True},
        training={"warmup_steps": 3},
    )
    trainer = Trainer(run, store, CPU)
    trainer.graphed = True
    replayed, plain = trainer.train(), Trainer(run, store, CPU).train()
    torch.testing.assert_close(replayed.tensors, plain.tensors, atol=0, rtol=0)
    assert replayed.header.training.losses == plain.header.training.losses
