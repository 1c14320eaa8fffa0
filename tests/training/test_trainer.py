from functools import partial

import gymnasium
import numpy as np
import pytest
import torch

from condt.data.store import Episode
from condt.errors import InputError
from condt.evaluation.agent import Agent
from condt.evaluation.rollout import Evaluator, Trial
from condt.models.model import DecisionTransformer
from condt.training.checkpoint import Checkpoint
from condt.training.metrics import effective_rank
from condt.training.trainer import Trainer
from tests.builders import CPU, SIX, make_run, make_store, random_episodes

PRETRAIN = {"schedule": "pretrain"}


@pytest.fixture
def store(tmp_path):
    return make_store(tmp_path / "store", random_episodes())


def train(store, method, **changes):
    return Trainer(make_run(method, **changes), store, CPU).train()


class Dial(gymnasium.Env):
    """One step, whose reward is 10 times the action. The observation is noise."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (11,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.normal(size=11), {}

    def step(self, action):
        return np.zeros(11), 10 * action[0], True, False, {}


@pytest.mark.parametrize(
    ("method", "schedule"),
    [*((m, "joint") for m in [*SIX, "condt-released", "dt-mlp"]), ("condt", "pretrain")],
)
def test_every_method_follows_the_target_when_nothing_else_tells_the_action(
    tmp_path, method, schedule
):
    rng, levels = np.random.default_rng(0), [-0.6, 0.0, 0.6]
    episodes = [
        Episode(rng.normal(size=(1, 11)), np.full((1, 3), level), np.array([10 * level]))
        for level in levels * 300
    ]
    model = train(
        make_store(tmp_path / "store", episodes),
        method,
        model={"layers": 1, "width": 32, "context": 1, "dropout": 0, "time_deviation": 0.02},
        contrast={"schedule": schedule, "pretrain_steps": 30, "windows": "step"},
        training={"steps": 150, "batch": 64, "rate": 1e-2, "final_rate_share": 0},
    ).model()
    trials = [Trial(10 * level, range(20)) for level in levels]
    for episodes in Evaluator(Dial, 1, record_clipped=False).rollout(partial(Agent, model), trials):
        assert np.abs(np.array(episodes.returns) - episodes.target).mean() < 1


@pytest.mark.parametrize("method", ["dt-rot", "condt"])
def test_a_seed_decides_the_weights(store, method):
    first, again, other = (train(store, method, seed=seed).tensors for seed in (0, 0, 1))
    torch.testing.assert_close(first, again, atol=0, rtol=0)
    assert not torch.equal(first["5/head.linear.weight"], other["5/head.linear.weight"])


def test_the_auxiliary_loss_disturbs_neither_data_order_nor_dropout(store):
    plain = train(store, "dt-prod").tensors
    torch.testing.assert_close(train(store, "condt", contrast={"beta": 1e-12}).tensors, plain)
    weight = "5/conditioning.embed.weight"
    assert not torch.allclose(train(store, "condt").tensors[weight], plain[weight], atol=1e-4)


@pytest.mark.parametrize(
    ("method", "also"), [("condt", {"conditioning"}), ("condt-no-prod", set())]
)
def test_pretraining_moves_only_what_the_loss_reaches_and_lowers_it(store, method, also):
    run = make_run(method, contrast=PRETRAIN | {"pretrain_steps": 100}, training={"rate": 1e-12})
    checkpoint = Trainer(run, store, CPU).train()
    before = DecisionTransformer.untrained(run, store).state_dict()
    moved = {
        name.split(".")[0]
        for name, after in checkpoint.model().state_dict().items()
        if not torch.allclose(after, before[name], atol=1e-6)
    }
    assert moved == {"encode_states", "encode_actions"} | also
    record = checkpoint.header.training
    losses = [point.contrast for point in record.losses if point.phase == "pretrain"]
    assert losses[-1] < losses[0] - 1
    assert list(record.ranks) == ["initial", "pretrained", "final"]


@pytest.mark.parametrize(
    ("contrast", "stays"), [({}, True), (PRETRAIN, False), (PRETRAIN | {"keep_loss": True}, True)]
)
def test_the_schedule_decides_whether_the_loss_stays_on(store, contrast, stays):
    last = train(store, "condt", contrast=contrast).header.training.losses[-1]
    assert (last.contrast is not None) == stays


@pytest.mark.parametrize("fast", [{"embedding_rate": 0.06}, {"embedding_rate_factor": 60}])
def test_embeddings_take_a_first_step_of_their_own_learning_rate(store, fast):
    run = make_run("dt-mlp", training={"steps": 1, "weight_decay": 0} | fast)
    before = DecisionTransformer.untrained(run, store).state_dict()
    after = Trainer(run, store, CPU).train().model().state_dict()
    # Adam's first step has the length of the learning rate.
    for name, lr in {"encode_states.layers.2.bias": 0.06, "head.linear.bias": 0.001}.items():
        assert (after[name] - before[name]).abs().max() == pytest.approx(lr, rel=1e-3)


def test_a_run_that_blows_up_is_marked_diverged(store):
    assert train(store, "dt", training={"rate": 1e30}).header.training.diverged
    assert not train(store, "dt").header.training.diverged


def test_a_checkpoint_returns_each_snapshot_with_its_rotations(store, tmp_path):
    trainer = Trainer(make_run("dt-rot", training={"steps": 6, "snapshots": 2}), store, CPU)
    trainer.train().save(tmp_path / "run.safetensors")
    loaded = Checkpoint.load(tmp_path / "run.safetensors")
    assert loaded.header.snapshots == [3, 6]
    torch.testing.assert_close(loaded.model().state_dict(), trainer.model.state_dict())
    halfway = train(store, "dt-rot", training={"steps": 3}).model()
    torch.testing.assert_close(loaded.model(3).state_dict(), halfway.state_dict())


def test_a_cut_off_checkpoint_is_refused(store, tmp_path):
    path = tmp_path / "run.safetensors"
    train(store, "dt").save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        Checkpoint.load(path)


def test_effective_rank_counts_equally_used_directions():
    axes = torch.eye(8)[:3]
    assert effective_rank(torch.cat([axes, -axes]) + 5) == pytest.approx(3, abs=1e-4)
    assert effective_rank(torch.ones(4, 8)) == 0


def test_keeping_the_optimiser_is_training_with_one_of_torchs_throughout(store):
    run = make_run("condt", contrast=PRETRAIN | {"keep_optimiser": True, "keep_loss": True})
    reference = Trainer(run, store, CPU)
    parameters = [*reference.model.parameters(), *reference.contrast.parameters()]
    adam = torch.optim.AdamW(parameters, weight_decay=1e-4)

    def update(lr):
        torch.nn.utils.clip_grad_norm_(parameters, 0.25)
        adam.param_groups[0]["lr"] = lr.item()
        adam.step()
        adam.zero_grad()

    for phase in (reference.pretrain_phase(), reference.main_phase()):
        phase.optimiser.update = update
        for step in range(1, phase.steps + 1):
            phase.train_step(step)
    expected = reference.model.embedding_layers().state_dict()
    kept = Trainer(run, store, CPU).train().model().embedding_layers()
    torch.testing.assert_close(kept.state_dict(), expected)
    fresh = train(store, "condt", contrast=PRETRAIN | {"keep_loss": True}).model()
    assert not torch.allclose(fresh.conditioning.embed.bias, kept[2].embed.bias, atol=1e-4)
