"""Small stores, runs and models for tests."""

import numpy as np
import torch

from condt.config.catalogue import Catalogue
from condt.config.layers import merge, resolve
from condt.config.settings import Settings
from condt.config.tasks import Dataset
from condt.data.steps import DataSpec, Steps
from condt.data.store import Episode, Store, write_store
from condt.envs.environment import environment
from condt.models.model import DecisionTransformer
from condt.runs.run import Run

SIX = ["dt", "dt-rot", "dt-prod", "condt-no-prod", "condt-rcrl", "condt"]
CPU = torch.device("cpu")
BUILT_IN = Catalogue.load().methods
TINY = {
    "model": {"layers": 2, "heads": 2, "width": 16, "context": 4, "return_scale": 10},
    "rotation": {"buckets": 4},
    "contrast": {"latent": 8, "batch": 4, "buckets": 4, "pretrain_steps": 5},
    "training": {"steps": 5, "batch": 8, "rate": 1e-3, "warmup_steps": 1, "snapshots": 1},
}
TINY["training"]["precision"] = "fp32"  # whatever the processor has


def make_store(path, episodes):
    write_store(path, episodes)
    return Store(path)


def random_episodes(env="hopper", lengths=(9, 3, 14, 1), seed=0):
    rng, facts = np.random.default_rng(seed), environment(env)
    for length in lengths:
        if facts.discrete:
            frames = rng.integers(1, 256, (length, *facts.observation_shape), dtype=np.uint8)
            yield Episode(frames, rng.integers(facts.actions, size=length), rng.random(length))
        else:
            observations = rng.normal(2, 3, (length, *facts.observation_shape))
            actions = rng.uniform(-1, 1, (length, facts.actions))
            yield Episode(observations, actions, rng.random(length))


def make_run(method="dt", env="hopper", seed=0, **changes):
    """A built-in method at a tiny size."""
    parts = resolve([], method, BUILT_IN[method], {env, environment(env).domain})
    small_frames = {"model": {"convolutions": [[4, 8, 8]]}}
    settings = Settings.model_validate(merge(merge(merge(TINY, small_frames), parts), changes))
    dataset = Dataset(id="test", kind="local", description="made by a test")
    return Run(task="toy", method=method, seed=seed, env=env, dataset=dataset, settings=settings)


def lively_model(method, env="hopper", **changes):
    """Weights large enough that every input matters, unlike the usual small initial ones."""
    facts = environment(env)
    layout = DataSpec(
        observation_shape=facts.observation_shape,
        actions=facts.actions,
        discrete=facts.discrete,
        times=50,
        lowest_return=0,
        highest_return=40,
    )
    model = DecisionTransformer(make_run(method, env, **changes).settings, layout, seed=0)
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in model.parameters():
            spread = min(0.3, 1.5 * parameter[0].numel() ** -0.5)
            parameter += spread * torch.randn(parameter.shape, generator=generator)
    return model.eval()


def random_windows(model, batch=3, seed=0):
    generator, layout = torch.Generator().manual_seed(seed), model.layout
    shape = (batch, model.context)
    if layout.frames:
        frames = (*shape, 4, *layout.observation_shape)
        observations = torch.randint(256, frames, generator=generator, dtype=torch.uint8)
        actions = torch.randint(layout.actions, shape, generator=generator)
    else:
        observations = torch.randn(*shape, *layout.observation_shape, generator=generator)
        actions = torch.rand(*shape, layout.actions, generator=generator) * 2 - 1
    times = torch.randint(20, (batch, 1), generator=generator) + torch.arange(model.context)
    return Steps(40 * torch.rand(shape, generator=generator), observations, actions, times)
