"""A few steps of a built-in method on a device, checked against the same steps on the CPU."""

import time
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from condt.config.layers import merge
from condt.config.settings import Settings
from condt.config.tasks import Dataset
from condt.config.values import Layer
from condt.data.steps import CPU
from condt.data.store import Episode, Store, write_store
from condt.envs.environment import environment
from condt.evaluation.agent import Agent, NotFinite
from condt.models.model import DecisionTransformer
from condt.models.parts import seeded
from condt.models.precision import precision_on
from condt.runs.run import Run
from condt.training.devices import EAGER_CALLS
from condt.training.trainer import Phase, Trainer

# Not read from config/, which users edit. Methods that differ only in a number are left out.
METHODS: dict[str, Layer] = {
    "dt": {},
    "dt-mlp": {"model": {"encoder": "mlp"}},
    "dt-rot": {"conditioning": "rotation"},
    "dt-prod": {"conditioning": "product"},
    "condt-no-prod": {"loss": "simrcrl"},
    "condt-rcrl": {"conditioning": "product", "loss": "rcrl"},
    "condt": {"conditioning": "product", "loss": "simrcrl"},
    "condt-released": {
        "conditioning": "product",
        "loss": "ntxent",
        "model": {"encoder": "mlp"},
        "contrast": {"positives": "window", "windows": "episode", "views": 3},
    },
}
# The paper's shapes, since they decide which kernels run.
ENVS: dict[str, Layer] = {
    "hopper": {},
    "pen": {"model": {"context": 5}, "contrast": {"schedule": "joint"}},
    "breakout": {
        "model": {"layers": 6, "heads": 8, "context": 30, "activation": "gelu"},
        "contrast": {"batch": 32},
        "training": {"batch": 128, "decayed": "matrices", "windows": "fitted"},
    },
}
SHORT = [("dt-rot", "hopper"), ("condt-rcrl", "hopper"), ("condt-released", "pen")]
SHORT += [("condt-no-prod", "breakout")]
STEPS = EAGER_CALLS + 3  # of each phase, so that a graph is replayed three times
LR = 1e-5  # at 1e-4, Atari's steps amplify bf16's rounding until it looks like a fault
COMMON: Layer = {
    "model": {"return_scale": 20},
    "rotation": {"buckets": 8},
    "contrast": {"schedule": "pretrain", "keep_loss": True, "pretrain_rate": LR},
    "training": {"rate": LR, "steps": STEPS, "warmup_steps": STEPS},
}
SMALL: Layer = {"training": {"batch": 2}, "contrast": {"batch": 4}}  # for the CPU's sake
IN_FP32: Layer = {"training": {"precision": "fp32"}}
NO_DROPOUT: Layer = {"model": {"dropout": 0}}
EPISODES, LENGTH = 4, 40
TIMED_STEPS = 50

# The largest relative errors allowed.
FP32 = {"losses": 1e-3, "gradients": 0.03, "updates": 0.03, "actions": 2e-3}
BF16 = {"losses": 0.02, "gradients": 0.6, "updates": 0.6, "actions": 0.06}
DROPOUT = {"losses": 0.1, "gradients": 0.8}


class Mismatch(Exception):
    pass


class Outcome(NamedTuple):
    values: dict[str, list[Tensor]]  # each tensor is compared by its own norm
    speed: float  # steps per second of the main phase
    compile_seconds: float


def cases(short: bool = False) -> list[tuple[str, str]]:
    """Methods and environments. The short list still has every part, phase and kind of input."""
    every = [(method, env) for env in ENVS for method in METHODS]
    return SHORT if short else [case for case in every if case != ("dt-mlp", "breakout")]


class Case:
    plain: Outcome  # as real runs train, but without graphs
    graphed: Outcome

    def __init__(self, method: str, env: str, folder: Path, device: torch.device) -> None:
        self.method = method
        self.env = env
        self.device = device
        if not (folder / env).exists():
            write_store(folder / env, made_up_episodes(env))
        self.store = Store(folder / env)
        self.bf16 = precision_on(device, "auto") == "bf16"
        self.size = SMALL if device.type == "cpu" else {}
        self.batch = self.run(self.size).settings.training.batch

    def __str__(self) -> str:
        return f"{self.method} on {self.env}"

    def run(self, *changes: Layer) -> Run:
        layers = [COMMON, ENVS[self.env], METHODS[self.method], *changes]
        settings = Settings.model_validate(reduce(merge, layers))
        data = Dataset(id="selftest", kind="local", description="made up")
        return Run(
            task=self.env, method=self.method, seed=0, env=self.env, dataset=data, settings=settings
        )

    def check_plain(self) -> None:
        """Raises Mismatch. On a CPU there is nothing to compare, unless it trains in bf16."""
        on_gpu = self.device.type != "cpu"
        if on_gpu or self.bf16:
            expected = self.train(SMALL, IN_FP32, NO_DROPOUT, device=CPU)
        if on_gpu:
            found = self.train(SMALL, IN_FP32, NO_DROPOUT)
            self.compare(found, expected, FP32, "in fp32 differ from the CPU's")
        if self.bf16:
            found = self.train(SMALL, NO_DROPOUT)
            self.compare(found, expected, BF16, "in bf16 differ from the CPU's in fp32")
        self.plain = self.train(self.size, timed=True)
        if on_gpu:  # a CPU would draw other masks, and would take minutes at this size
            expected = self.train(self.size, IN_FP32, NO_DROPOUT)
            self.compare(self.plain, expected, DROPOUT, "with dropout differ from those without")

    def check_graphs(self) -> None:
        """After `check_plain`. A replay draws the same dropout masks as a plain step would."""
        what = "in a graph differ from those of plain steps"
        found = self.train(SMALL, IN_FP32, graphs=True)
        self.compare(found, self.train(SMALL, IN_FP32), FP32, what)
        self.graphed = self.train(self.size, graphs=True, timed=True)
        self.compare(self.graphed, self.plain, BF16 if self.bf16 else FP32, what)

    def check_compiled(self) -> Outcome:
        """After `check_plain`. The second round loads from torch's cache, as most jobs will."""
        for _ in range(2):
            torch.compiler.reset()
            found = self.train(self.size, graphs=True, compiled=True, timed=True)
            what = "when compiled differ from those of plain steps"
            self.compare(found, self.plain, BF16 if self.bf16 else FP32, what)
        return found

    def compare(
        self, found: Outcome, expected: Outcome, tolerance: dict[str, float], what: str
    ) -> None:
        for name, limit in tolerance.items():
            error = relative_error(found.values[name], expected.values[name])
            if not error <= limit:
                raise Mismatch(f"the {name} of {self} {what} by {error:.1%}, over {limit:.1%}")

    def train(
        self,
        *changes: Layer,
        device: torch.device | None = None,
        graphs: bool = False,
        compiled: bool = False,
        timed: bool = False,
    ) -> Outcome:
        run = self.run(*changes)
        trainer = Trainer(run, self.store, device or self.device, graphs=graphs)
        if graphs and not trainer.graphed:
            raise Mismatch("the GPU has too little free memory to try them")
        _enlarge_weights(trainer.model)
        torch.cuda.manual_seed(0)
        values: dict[str, list[Tensor]] = {"losses": [], "gradients": [], "updates": []}
        phases = [trainer.pretrain_phase()] if run.settings.pretrains else []
        main = trainer.main_phase()
        phases.append(main)
        started = time.perf_counter()
        if compiled:
            for phase in phases:
                phase.compile()
        compile_seconds = time.perf_counter() - started
        for phase in phases:
            before = _flat(phase.optimiser.parameters)
            sums = []
            for step in range(1, STEPS + 1):
                phase.train_step(step)
                sums.append(phase.loss_sums.clone())
            values["losses"] += torch.stack(sums).diff(dim=0, prepend=0 * sums[0][None]).cpu().T
            # Adam's running means, because a step clears its gradients.
            values["gradients"].append(_flat(list(phase.optimiser.exp_avg.values())))
            values["updates"].append(_flat(phase.optimiser.parameters) - before)
        try:
            values["actions"] = _act(trainer.model, self.store)
        except NotFinite:
            raise Mismatch(f"the actions of {self} are not finite") from None
        if not all(tensor.isfinite().all() for group in values.values() for tensor in group):
            raise Mismatch(f"the numbers of {self} are not finite")
        return Outcome(values, self.time_steps(main) if timed else 0.0, compile_seconds)

    def time_steps(self, phase: Phase) -> float:
        """Steps per second. With a fixed batch and an lr of 0, only dropout moves the loss."""
        phase.lr.zero_()
        phase.update()
        losses = []
        phase.loss_sums.tolist()  # waits for the device
        started = time.perf_counter()
        for _ in range(3 if self.device.type == "cpu" else TIMED_STEPS):
            phase.loss_sums.zero_()
            phase.update()
            losses.append(phase.loss_sums[0].clone())
        if len(set(torch.stack(losses).tolist())) == 1:
            raise Mismatch(f"{self} draws the same dropout masks at every step")
        return len(losses) / (time.perf_counter() - started)


def relative_error(found: list[Tensor], expected: list[Tensor]) -> float:
    pairs = zip(found, expected, strict=True)
    return torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max().item()


def _flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu()


@torch.no_grad()
def _enlarge_weights(model: DecisionTransformer) -> None:
    """With the usual small weights, attention is flat and a fault in it would hardly show."""
    with seeded("selftest"):
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                std = layer.weight[0].numel() ** -0.5
                layer.weight.copy_(std * torch.randn(layer.weight.shape))


def _act(model: DecisionTransformer, store: Store) -> list[Tensor]:
    """The head's outputs and the actions, as the window fills and slides and an episode ends."""
    outputs: list[Tensor] = []
    hook = model.head.register_forward_hook(lambda _, __, output: outputs.append(output))
    agent = Agent(model.eval(), 2)
    rows = store.starts[:2]
    actions = []
    for step in range(model.context + 2):
        # 0 samples the first discrete action and 1 the last, however a device rounds.
        uniform = np.full(len(rows), step % 2)
        actions.append(agent.act(store.returns_to_go[rows], store.observations[rows], uniform))
        rows = rows + 1
        if step == 2:
            agent.keep(np.array([False, True]))
            rows = rows[1:]
    hook.remove()
    model.train()
    return [_flat(outputs), torch.from_numpy(np.concatenate(actions)).float()]


def made_up_episodes(env: str) -> Iterator[Episode]:
    rng = np.random.default_rng(0)
    facts = environment(env)
    shape = (LENGTH, *facts.observation_shape)
    for _ in range(EPISODES):
        if facts.discrete:
            frames = rng.integers(256, size=shape, dtype=np.uint8)
            yield Episode(frames, rng.integers(facts.actions, size=LENGTH), rng.random(LENGTH))
        else:
            actions = rng.uniform(-1, 1, (LENGTH, facts.actions))
            yield Episode(rng.normal(size=shape), actions, rng.random(LENGTH))
