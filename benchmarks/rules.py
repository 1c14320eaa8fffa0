"""Updates a second of each built-in baseline rule, and of TD3+BC in plain torch.

Run it in the rules' environment: results/cache/scratch/d3rlpy-*/bin/python -m benchmarks.rules

It uses one thread and random data of HalfCheetah's shape. A speed is the median of three rounds,
and comes from the CPU time that a longer training takes over a shorter one.
"""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from copy import deepcopy
from importlib import import_module
from io import StringIO
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np
import torch
from torch import nn

OBSERVATION, ACTION = 17, 6
ROWS = 16384  # one batch of RvS, so that its epoch is one update
OPTIONS = {"step_factor": 1, "epoch_factor": 1, "best_fraction": 1, "alpha": 2.5}
OPTIONS |= {"conservative_weight": 5.0, "expectile": 0.7, "temperature": 3.0}
UPDATES = {"mlp-bc": 1500, "rvs": 2, "td3-bc": 300, "cql": 15, "iql": 200}
PLAIN = "td3-bc in plain torch"


def plain_td3_bc(data: dict, job: dict) -> None:
    from shared.supervised import mlp

    actor = nn.Sequential(mlp(OBSERVATION, 256, ACTION), nn.Tanh())
    critics = nn.ModuleList(mlp(OBSERVATION + ACTION, 256, 1) for _ in range(2))
    online = nn.ModuleList([actor, critics])
    target = deepcopy(online).requires_grad_(False)
    target_actor, target_critics = target
    actor_adam, critic_adam = (torch.optim.Adam(part.parameters(), 3e-4) for part in online)
    columns = {name: torch.tensor(values, dtype=torch.float32) for name, values in data.items()}
    for step in range(job["steps"]):
        rows = torch.randint(ROWS - 1, (256,))
        states, following = columns["observations"][rows], columns["observations"][rows + 1]
        actions = columns["actions"][rows]
        noise = (0.2 * torch.randn_like(actions)).clamp(-0.5, 0.5)
        pairs = torch.cat([following, (target_actor(following) + noise).clamp(-1, 1)], dim=1)
        future = torch.minimum(*(critic(pairs) for critic in target_critics))
        rewards, terminals = columns["rewards"][rows, None], columns["terminals"][rows, None]
        goal = rewards + 0.99 * (1 - terminals) * future
        pairs = torch.cat([states, actions], dim=1)
        critic_adam.zero_grad()
        sum(nn.functional.mse_loss(critic(pairs), goal) for critic in critics).backward()
        critic_adam.step()
        if step % 2 == 0:
            chosen = actor(states)
            value = critics[0](torch.cat([states, chosen], dim=1))
            weight = OPTIONS["alpha"] / value.abs().mean().detach()
            actor_adam.zero_grad()
            (nn.functional.mse_loss(chosen, actions) - weight * value.mean()).backward()
            actor_adam.step()
            for slow, fast in zip(target.parameters(), online.parameters(), strict=True):
                slow.lerp_(fast.detach(), 0.005)


def random_data() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "observations": rng.standard_normal((ROWS, OBSERVATION), np.float32),
        "actions": rng.uniform(-1, 1, (ROWS, ACTION)).astype(np.float32),
        "rewards": rng.standard_normal(ROWS, np.float32),
        "terminals": np.zeros(ROWS, bool),
        "timeouts": np.arange(ROWS) % 1024 == 1023,
    }


def speed(train: Callable[[dict, dict], object], updates: int) -> float:
    def seconds(steps: int) -> float:
        data, started = random_data(), process_time()
        with redirect_stdout(StringIO()):
            train(data, {"seed": 0, "steps": steps, "options": OPTIONS})
        return process_time() - started

    short = max(updates // 3, 1)
    return updates / (seconds(short + updates) - seconds(short))


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1] / "workflow/baselines"))
    torch.set_num_threads(1)
    cases = {name: (import_module(name).train, updates) for name, updates in UPDATES.items()}
    cases[PLAIN] = plain_td3_bc, UPDATES["td3-bc"]
    rounds = [{name: speed(*case) for name, case in cases.items()} for _ in range(3)]
    for name in cases:
        print(f"{name}: {median(speeds[name] for speeds in rounds):.3g}")
