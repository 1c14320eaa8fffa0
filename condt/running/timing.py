"""A run's cost on this machine, from a few timed steps on made-up episodes. It needs no data."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch

from condt.data.store import Episode, Store, write_store
from condt.envs import make_env
from condt.evaluation.agent import SteeredAgent, agents
from condt.models.model import DecisionTransformer
from condt.running.costs import Cost
from condt.running.slots import gpu_slot, memory_needed
from condt.spec.environments import Environment, EnvironmentSpec
from condt.spec.run import Run
from condt.spec.settings import Settings
from condt.training.devices import prepare_device
from condt.training.graph import EAGER_CALLS
from condt.training.phase import Phase
from condt.training.trainer import Trainer

SECONDS = 0.2  # for each thing that is timed, unless one call takes longer
MOST_FRAMES = 256  # in a timed batch on a CPU, where a larger one costs in proportion
FEW, MANY = 1, 8  # episodes that act together


class ModelPace(NamedTuple):
    """Seconds a step."""

    pretrain: float
    train: float
    act: float  # for a batch of episodes, however few
    act_each: float  # and for each episode in it


class SimulatorPace(NamedTuple):
    """Seconds for each."""

    make: float
    reset: float
    step: float


def time_model(run: Run) -> ModelPace:
    training, context = run.settings.training, run.settings.model.context
    with gpu_slot(partial(memory_needed, run, 0)), TemporaryDirectory() as folder:
        device, fields = prepare_device(training.threads), run.model_dump()
        batch = training.batch
        if device.type == "cpu" and run.environment.domain == "atari":
            batch = min(batch, max(MOST_FRAMES // context, 1))
        fields["settings"]["training"]["batch"] = batch
        write_store(Path(folder, "store"), _random_episodes(run.environment))
        trainer = Trainer(Run.model_validate(fields), Store(Path(folder, "store")), device)
        pretrain = _time_steps(trainer.pretraining()) if run.settings.pretrains else 0.0
        train = _time_steps(trainer.whole_model()) * training.batch / batch
        few, many = (_time_acting(trainer.model.eval(), run.settings, size) for size in (FEW, MANY))
    each = max(many - few, 0) / (MANY - FEW)
    return ModelPace(pretrain, train, max(few - FEW * each, 0), each)


def time_simulator(name: EnvironmentSpec) -> SimulatorPace:
    with closing(make_env(name)) as env:
        reset = _timed(lambda: env.reset(seed=0))
        actions = [env.action_space.sample() for _ in range(20)]

        def play() -> None:
            for action in actions:
                if any(env.step(action)[2:4]):
                    env.reset()

        step = _timed(play) / len(actions)
    return SimulatorPace(_timed(lambda: make_env(name).close()), reset, step)


def cost_of(run: Run, model: ModelPace, simulator: SimulatorPace, length: float) -> Cost:
    """`length` is that of an episode."""
    settings, evaluation = run.settings, run.settings.evaluation
    protocols = 1 + (run.environment.domain == "atari" and evaluation.subtract == "raw")
    at_once = protocols * evaluation.episodes + len(evaluation.sweep) * evaluation.sweep_episodes
    batches = settings.training.snapshots
    episodes = at_once + (batches - 1) * evaluation.curve_episodes
    a_step = batches * model.act + episodes * (model.act_each + simulator.step)
    return Cost(
        pretrain=model.pretrain * settings.contrast.pretrain_steps,
        train=model.train * settings.training.steps,
        evaluate=at_once * simulator.make + episodes * simulator.reset + length * a_step,
    )


def _time_steps(phase: Phase) -> float:
    steps = count(1)

    def take() -> None:
        phase.take(min(next(steps), phase.steps))
        phase.sums.tolist()  # waits for a GPU

    for _ in range(EAGER_CALLS if phase.sums.is_cuda else 0):
        take()
    return _timed(take)


def _time_acting(model: DecisionTransformer, settings: Settings, episodes: int) -> float:
    """With a full window."""
    agent, zeros = agents(model, settings)(episodes), np.zeros(episodes)
    shape = (episodes, *model.layout.observation_shape)
    observations = np.zeros(shape, np.uint8 if model.layout.frames else np.float32)
    if isinstance(agent, SteeredAgent):
        for _ in range(model.context - 1):
            agent.act(zeros, observations, zeros)
    else:  # its window is only tokens, so it can be filled at once
        agent.past = agent.past.new_zeros(episodes, model.context - 1, *agent.past.shape[2:])
        agent.time = model.context
    return _timed(lambda: agent.act(zeros, observations, zeros))


def _timed(work: Callable[[], object]) -> float:
    """Seconds a call. Alone on a CPU's thread, that leaves out what other programs take."""
    alone = torch.get_num_threads() == 1 and not torch.cuda.is_initialized()
    clock = time.process_time if alone else time.perf_counter
    work()
    calls, started = 0, clock()
    while (spent := clock() - started) < SECONDS:
        work()
        calls += 1
    return spent / calls


def _random_episodes(env: Environment, episodes: int = 8, length: int = 64) -> list[Episode]:
    rng, shape = np.random.default_rng(0), (episodes, length)
    observations = rng.integers(256, size=(*shape, *env.observation_shape), dtype=np.uint8)
    actions = (
        rng.integers(env.actions, size=shape) if env.discrete else rng.random((*shape, env.actions))
    )
    return list(map(Episode, observations, actions, rng.random(shape)))
