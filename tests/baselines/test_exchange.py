"""What a baseline's rule is given, and how its output is evaluated."""

import json
import shutil

import h5py
import numpy as np
import onnx
import pytest
import torch
from torch import nn

import condt
from condt.data.store import Episode
from condt.envs.environment import environment
from condt.errors import InputError
from condt.evaluation.onnx_policy import OnnxPolicy
from condt.extend.export import export_store
from condt.extend.external import evaluate_external
from condt.extend.rule import copy_whole, describe_job
from tests.builders import make_run, make_store, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's older exporter


@pytest.fixture
def store(tmp_path):
    return make_store(tmp_path / "store", random_episodes())


def external(hands_back):
    evaluation = {"episodes": 2, "curve_episodes": 1, "step_limit": 30}
    return make_run(outside={"digest": "0", "hands_back": hands_back}, evaluation=evaluation)


def linear_policy(path, weights):
    layer = torch.nn.Linear(*weights.T.shape, bias=False)
    layer.weight.data = torch.tensor(weights, dtype=torch.float32)
    torch.onnx.export(layer, (torch.zeros(1, weights.shape[1]),), path, dynamo=False)
    return path


def test_the_dataset_is_in_d4rls_layout_with_its_ends_told_apart(tmp_path):
    fell = Episode(np.ones((2, 11)), np.zeros((2, 3)), np.array([1, 2]), terminated=True)
    cut = Episode(np.zeros((3, 11)), np.ones((3, 3)), np.array([3, 4, 5]))
    export_store(make_store(tmp_path / "store", [fell, cut]), tmp_path / "data.hdf5")
    with h5py.File(tmp_path / "data.hdf5") as file:
        assert file["observations"][:, 0].tolist() == [1, 1, 0, 0, 0]
        assert file["actions"][:, 0].tolist() == [0, 0, 1, 1, 1]
        assert file["rewards"][:].tolist() == [1, 2, 3, 4, 5]
        assert file["terminals"][:].tolist() == [0, 1, 0, 0, 0]
        assert file["timeouts"][:].tolist() == [0, 0, 0, 0, 1]


def test_a_policy_scores_as_in_a_plain_loop_from_the_starts_of_every_method(tmp_path, store):
    weights, run = np.random.default_rng(0).normal(size=(3, 11)), external("policy")
    final = evaluate_external(
        run, linear_policy(tmp_path / "p.onnx", weights), store
    ).evaluation.final
    env, expected = condt.make_env("hopper"), []
    for start in make_run("dt").starts(2):
        (observation, _), total = env.reset(seed=start), 0.0
        for _ in range(30):
            observation, reward, fell, *_ = env.step((weights @ observation).clip(-1, 1))
            total += reward
            if fell:
                break
        expected.append(total)
    assert final.returns == pytest.approx(expected, abs=1e-3)


def plainly_exported(folder, module, *example, env="hopper"):
    """Torch's default exporter, and then what the workflow does with a rule's output."""
    (drafts := folder / "drafts").mkdir()
    torch.onnx.export(module, example, drafts / "p.onnx")
    copy_whole(drafts / "p.onnx", folder / "p.onnx")
    shutil.rmtree(drafts)
    return OnnxPolicy(folder / "p.onnx", environment(env).spaces)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("batch", [1, 8])
def test_a_plain_export_acts_as_the_model_does_in_evaluation(tmp_path, batch):
    middle = [nn.BatchNorm1d(256)] * (batch > 1)
    model = nn.Sequential(nn.Linear(11, 256), *middle, nn.Dropout(0.5), nn.Linear(256, 3))
    policy, seen = plainly_exported(tmp_path, model, torch.rand(batch, 11)), torch.rand(1, 11)
    wanted = model.eval()(seen)[0].clip(-1, 1).tolist()
    assert policy.act({"observations": seen.numpy()}, 0) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.slow
@pytest.mark.ci
def test_a_first_axis_of_time_is_not_taken_for_a_batch(tmp_path):
    policy = plainly_exported(tmp_path, nn.GRU(11, 3), torch.zeros(5, 11))
    with pytest.raises(InputError, match="Export it with a batch of one"):
        policy.act({"observations": np.zeros((1, 11))}, 0)


def test_an_output_that_is_no_whole_model_is_not_kept(tmp_path):
    model = onnx.load(linear_policy(tmp_path / "p.onnx", np.ones((3, 11))))
    onnx.save(
        model, tmp_path / "p.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    (tmp_path / "w").unlink()
    (tmp_path / "scores.onnx").write_text('{"returns": [1]}')
    for name in ("p.onnx", "scores.onnx"):
        with pytest.raises(InputError, match=f"{name} is not a complete ONNX model"):
            copy_whole(tmp_path / name, tmp_path / "kept")


def test_logits_are_sampled_by_their_probabilities(tmp_path):
    logits = torch.tensor([[0.25, 0, 0.5, 0.25]]).log()

    class Fixed(torch.nn.Module):
        def forward(self, frames):
            return logits + 0 * frames.mean()

    torch.onnx.export(Fixed(), (torch.zeros(1, 4, 84, 84),), tmp_path / "p.onnx", dynamo=False)
    policy = OnnxPolicy(tmp_path / "p.onnx", environment("breakout").spaces)
    history = {"observations": np.zeros((1, 4, 84, 84), np.uint8)}
    assert [policy.act(history, u) for u in (0, 0.24, 0.26, 0.74, 0.76)] == [0, 0, 2, 2, 3]


def test_a_policy_that_is_not_finite_is_recorded_as_diverged(tmp_path, store):
    path = linear_policy(tmp_path / "p.onnx", np.full((3, 11), np.nan))
    assert evaluate_external(external("policy"), path, store).evaluation is None


@pytest.mark.parametrize(
    ("shape", "kept", "message"),
    [
        ((2, 11), None, r"must give floats \(1, 3\)"),
        ((3, 17), None, r"cannot act on observations of shape \(1, 11\)"),
        ((3, 11), 100, "not a complete ONNX file"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(tmp_path, store, shape, kept, message):
    path = linear_policy(tmp_path / "p.onnx", np.ones(shape))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=rf"p\.onnx.*{message}"):
        evaluate_external(external("policy"), path, store)


def test_an_atari_job_always_says_how_to_resize():
    run = external("result").model_copy(update={"env": "pong"})
    assert json.loads(describe_job(run))["resize"] == "area"


def test_a_result_is_kept_as_given_and_its_job_has_the_shared_starts(tmp_path, store):
    run = external("result")
    assert json.loads(describe_job(run))["starts"] == make_run("dt").starts(2)
    (tmp_path / "r.json").write_text('{"returns": [1.5, -2], "lengths": [30, 1]}')
    final = evaluate_external(run, tmp_path / "r.json", store).evaluation.final
    assert (final.returns, final.lengths) == ([1.5, -2], [30, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"returns": [1], "lengths": [3]}', "the job has 2 starts"),
        ('{"returns": [1, 2], "lengths": [3, 31]}', "step_limit is 30"),
        ('{"returns": [1, NaN], "lengths": [3, 3]}', "finite"),
        ('{"returns": [1, true], "lengths": [3, 3]}', "returns.1"),
        ('{"return": [1, 2], "lengths": [3, 3]}', "Did you mean 'returns'"),
        ('{"returns": [1, 2], "len', "not JSON"),
    ],
)
def test_a_result_that_does_not_fit_is_refused(tmp_path, store, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=rf"(?s)r\.json.*{message}"):
        evaluate_external(external("result"), tmp_path / "r.json", store)
