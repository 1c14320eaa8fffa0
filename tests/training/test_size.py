"""The count behind the estimates, against real models."""

import pytest
import torch

from benchmarks.speed.trace import paper_run
from condt.data.steps import DataSpec
from condt.models.model import DecisionTransformer
from condt.training import size


@pytest.mark.parametrize("method", ["dt", "dt-rot", "condt", "condt-released"])
@pytest.mark.parametrize("task", ["hopper-medium", "hammer-mixture", "pong-dqn"])
def test_the_count_is_that_of_the_real_model(task, method):
    run = paper_run(task, method, "fp32")
    env = run.environment
    layout = DataSpec(
        observation_shape=env.observation_shape,
        actions=env.actions,
        discrete=env.discrete,
        times=200,
        lowest_return=0,
        highest_return=1,
    )
    with torch.device("meta"):
        model = DecisionTransformer(run.settings, layout, seed=0)
    real = sum(parameter.numel() for parameter in model.parameters())
    assert size.parameters(run, layout.times) == pytest.approx(real, rel=0.02)
    assert size.rotation_weights(run) == sum(b.numel() for b in model.conditioning.buffers())
    assert size.tokens_per_step(run) == model.conditioning.tokens
