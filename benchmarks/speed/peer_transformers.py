"""The DT of `transformers`. It has no sampler, so it gets one that costs almost nothing."""

import numpy as np
import torch
from transformers import DecisionTransformerConfig, DecisionTransformerModel

from benchmarks.speed.workload import Round, Tape, Workload

BATCH, CONTEXT = 64, 20


def _model(workload: Workload, device: torch.device) -> DecisionTransformerModel:
    """The defaults are the paper's size."""
    sizes = {"state_dim": workload.observation_shape[0], "act_dim": workload.actions}
    unused = {"use_cache": False, "bos_token_id": None, "eos_token_id": None}
    config = DecisionTransformerConfig(**sizes, **unused, max_ep_len=1000)
    return DecisionTransformerModel(config).to(device)


def training(workload: Workload, device: torch.device, precision: str) -> Round:
    model = _model(workload, device).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=1e-4)
    columns = map(np.concatenate, zip(*workload.data(), strict=True))
    states, actions, returns = (torch.from_numpy(column).to(device) for column in columns)
    offsets = torch.arange(CONTEXT, device=device)

    def one_round() -> int:
        for _ in range(workload.updates):
            rows = torch.randint(len(states) - CONTEXT, (BATCH, 1), device=device) + offsets
            predicted = model(
                states=states[rows],
                actions=actions[rows],
                returns_to_go=returns[rows, None],
                timesteps=rows % 1000,
                attention_mask=torch.ones_like(rows),
            ).action_preds
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(predicted, actions[rows]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.25)
            optimiser.step()
        return workload.updates

    return one_round


def evaluation(workload: Workload, device: torch.device, precision: str) -> Round:
    model, env, steps = _model(workload, device).eval(), Tape(workload), workload.episode_steps

    @torch.inference_mode()
    def one_round() -> int:
        observation, _ = env.reset()
        states = torch.zeros(1, steps, len(observation), device=device)
        actions = torch.zeros(1, steps, workload.actions, device=device)
        returns = torch.ones(1, steps, 1, device=device)
        times = torch.arange(steps, device=device)[None]
        for time in range(steps):
            states[0, time] = torch.from_numpy(observation)
            window = slice(max(0, time + 1 - CONTEXT), time + 1)
            actions[0, time] = model(
                states=states[:, window],
                actions=actions[:, window],
                returns_to_go=returns[:, window],
                timesteps=times[:, window],
            ).action_preds[0, -1]
            observation, *_ = env.step(actions[0, time].cpu().numpy())
        return steps

    return one_round


WORK = {"dt": training, "evaluation": evaluation}
