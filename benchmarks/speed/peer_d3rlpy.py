"""The DTs of d3rlpy, at the paper's size: the inner loops of its `fit` and its evaluator."""

from collections import deque

import d3rlpy
import numpy as np
import torch

from benchmarks.speed.workload import Round, Tape, Workload


def _build(workload: Workload, device: torch.device) -> tuple[object, d3rlpy.dataset.ReplayBuffer]:
    episodes = [
        d3rlpy.dataset.Episode(
            observations[:, None] if workload.frames else observations,
            actions.reshape(len(actions), -1),
            rewards[:, None],
            terminated=True,
        )
        for observations, actions, rewards in workload.data()
    ]
    if workload.frames:
        slicer = d3rlpy.dataset.FrameStackTrajectorySlicer(4)
        config = d3rlpy.algos.DiscreteDecisionTransformerConfig(
            context_size=30,
            encoder_factory=d3rlpy.models.PixelEncoderFactory(
                feature_size=128, exclude_last_activation=True
            ),
            observation_scaler=d3rlpy.preprocessing.PixelObservationScaler(),
            optim_factory=d3rlpy.optimizers.GPTAdamWFactory(weight_decay=0.1, clip_grad_norm=1.0),
        )
    else:
        slicer = d3rlpy.dataset.BasicTrajectorySlicer()
        config = d3rlpy.algos.DecisionTransformerConfig(
            context_size=20,
            encoder_factory=d3rlpy.models.VectorEncoderFactory([128], exclude_last_activation=True),
            optim_factory=d3rlpy.optimizers.AdamWFactory(weight_decay=1e-4, clip_grad_norm=0.25),
        )
    algorithm = config.create(device=f"{device.type}:0")
    shape = (4, *workload.observation_shape) if workload.frames else workload.observation_shape
    algorithm.create_impl(shape, workload.actions)
    return algorithm, d3rlpy.dataset.create_infinite_replay_buffer(
        episodes, trajectory_slicer=slicer
    )


def training(workload: Workload, device: torch.device, precision: str) -> Round:
    algorithm, dataset = _build(workload, device)
    batch, context = algorithm.config.batch_size, algorithm.config.context_size

    def one_round() -> int:
        for _ in range(workload.updates):
            algorithm.update(dataset.sample_trajectory_batch(batch, context))
        return workload.updates

    return one_round


def evaluation(workload: Workload, device: torch.device, precision: str) -> Round:
    actor, env = _build(workload, device)[0].as_stateful_wrapper(1000), Tape(workload)

    def one_round() -> int:
        actor.reset()
        observation, _ = env.reset()
        stack = deque([observation] * 4, maxlen=4)
        for _ in range(workload.episode_steps):
            stack.append(observation)
            action = actor.predict(np.stack(stack) if workload.frames else observation, 1.0)
            observation, *_ = env.step(action)
        return workload.episode_steps

    return one_round


WORK = {"dt": training, "evaluation": evaluation}
