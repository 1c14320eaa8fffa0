"""The real trainer and evaluator, at the paper suite's settings."""

from collections.abc import Callable
from functools import partial
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.speed.workload import Round, Tape, Workload
from condt.config.layers import merge
from condt.data.store import Episode, Store, write_store
from condt.models.model import DecisionTransformer
from condt.runs.plan import make_plan
from condt.runs.run import Run
from condt.training.devices import prepare_device
from condt.training.trainer import Phase, Trainer


def prepare(
    workload: Workload, method: str, precision: str, schedule: str = "joint"
) -> tuple[Run, Store]:
    """`joint` is the slower schedule: both losses each step."""
    prepare_device(threads=1)
    request = {"suite": "paper", "tasks": workload.task, "methods": method, "seeds": 1}
    fields = make_plan(request).runs[0].model_dump()
    fields["settings"] = merge(fields["settings"], workload.settings)
    fields["settings"]["training"]["precision"] = precision
    fields["settings"]["contrast"]["schedule"] = schedule
    with TemporaryDirectory() as folder:  # the mapped files outlive it
        write_store(Path(folder, "store"), (Episode(*episode) for episode in workload.data()))
        return Run.model_validate(fields), Store(Path(folder, "store"))


def steps_of(phase: Phase, updates: int) -> Round:
    steps = count(1)

    def one_round() -> int:
        for step in islice(steps, updates):
            phase.train_step(step)
        return updates

    return one_round


def _training(
    method: str, schedule: str = "joint"
) -> Callable[[Workload, torch.device, str], Round]:
    def build(workload: Workload, device: torch.device, precision: str) -> Round:
        trainer = Trainer(*prepare(workload, method, precision, schedule), device)
        return steps_of(trainer.main_phase(), workload.updates)

    return build


def pretraining(workload: Workload, device: torch.device, precision: str) -> Round:
    trainer = Trainer(*prepare(workload, "condt", precision, "pretrain"), device)
    return steps_of(trainer.pretrain_phase(), workload.updates)


def evaluation(workload: Workload, device: torch.device, precision: str) -> Round:
    from condt.evaluation.agent import Agent
    from condt.evaluation.rollout import Evaluator, Trial  # needs Gymnasium, unlike training

    model = DecisionTransformer.untrained(*prepare(workload, "dt", precision)).to(device).eval()
    evaluator = Evaluator(lambda: Tape(workload), workload.episode_steps, record_clipped=False)
    return lambda: sum(
        evaluator.rollout(partial(Agent, model), [Trial(1000, range(workload.episodes))])[0].lengths
    )


WORK = {
    "dt": _training("dt"),
    "dt-rot": _training("dt-rot"),
    "condt": _training("condt"),
    "condt-pretrained": _training("condt", "pretrain"),
    "pretraining": pretraining,
    "evaluation": evaluation,
}
