import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist

from condt.errors import InputError
from condt.evaluation.evaluate import evaluate, plan_trials
from condt.evaluation.probe import principal_components, similarity
from condt.runs.result import DataSummary, Result
from condt.training.trainer import Trainer
from tests.builders import CPU, make_run, make_store, random_episodes

DATA = DataSummary(
    digest="",
    episodes=9,
    steps=99,
    longest=20,
    return_mean=30,
    return_min=-20,
    return_max=80,
    return_p90=70,
)
BRIEF = {"episodes": 3, "curve_episodes": 2, "sweep_episodes": 1, "step_limit": 8}


@pytest.fixture
def store(tmp_path):
    return make_store(tmp_path / "store", random_episodes(lengths=[90] * 5))


def test_targets_come_from_the_data_unless_one_is_set():
    headline, consistent, sweep = plan_trials(make_run(), DATA)
    assert (headline.target, consistent) == (70, [])
    assert [trial.target for trial in sweep] == [-20, 5, 30, 55, 80, 105]
    assert plan_trials(make_run(evaluation={"target": 0}), DATA)[0].target == 0


def test_atari_has_the_papers_protocol_and_the_consistent_one():
    headline, (consistent,), sweep = plan_trials(
        make_run(env="qbert", evaluation={"target": 14e3}), DATA
    )
    assert (headline.target, headline.clipped) == (14000, False)
    assert (consistent.target, consistent.clipped, consistent.seeds) == (80, True, headline.seeds)
    assert all(trial.clipped for trial in sweep)


def test_methods_share_their_starts_and_seeds_do_not():
    """https://github.com/kzl/decision-transformer/issues/46"""

    def starts(method, seed):
        return plan_trials(make_run(method, seed=seed), DATA)[0].seeds

    assert starts("dt", 0) == starts("condt", 0)
    assert len({*starts("dt", 0), *starts("dt", 1)}) == 200


def test_a_result_repeats_and_holds_all_that_the_report_needs(store, tmp_path):
    run = make_run("condt", training={"steps": 4, "snapshots": 2}, evaluation=BRIEF)
    checkpoint = Trainer(run, store, CPU).train()
    evaluate(run, checkpoint, store, CPU).save(tmp_path / "result.json")
    measured = Result.load(tmp_path / "result.json").evaluation
    again = evaluate(run, checkpoint, store, CPU).evaluation
    assert measured.model_dump(exclude={"seconds"}) == again.model_dump(exclude={"seconds"})

    assert len(set(measured.final.returns)) == 3
    assert [point.step for point in measured.curve] == [2, 4]
    assert measured.curve[1].episodes == measured.final
    assert measured.curve[0].episodes.returns != pytest.approx(measured.final.returns[:2])
    assert measured.probe.trained != measured.probe.untrained
    assert len(measured.probe.point_bins) == len(measured.probe.trained.points)


def test_the_headline_is_the_last_models_at_the_target_fixed_in_advance(store):
    """https://github.com/Toshihiro-Ota/decision-mamba/issues/2
    https://github.com/kzl/decision-transformer/issues/16
    https://github.com/srzer/LaMo-2023/issues/1
    """

    def measure(snapshots, sweep):
        training = {"steps": 12, "rate": 0.03, "snapshots": snapshots}
        evaluation = BRIEF | {"target": 5, "sweep": sweep, "curve_episodes": 3, "sweep_episodes": 3}
        run = make_run("dt-prod", training=training, evaluation=evaluation)
        return evaluate(run, Trainer(run, store, CPU).train(), store, CPU).evaluation

    alone, among = measure(1, []), measure(12, [-900, -30, 30, 900])
    assert among.final.target == 5
    assert among.final.returns == pytest.approx(alone.final.returns, abs=1e-4)
    for rivals in ([point.episodes for point in among.curve], among.sweep):
        assert max(rival.mean_return for rival in rivals) > among.final.mean_return + 1e-3


def test_a_result_with_the_papers_episode_counts_is_small_and_anonymous(store, tmp_path):
    run = make_run(
        "condt",
        contrast={"schedule": "pretrain", "pretrain_steps": 20},
        training={"steps": 20, "snapshots": 5},
        evaluation={"step_limit": 2},
    )
    text = evaluate(run, Trainer(run, store, CPU).train(), store, CPU).model_dump_json()
    assert len(text) < 28_000  # of 30 kB, with room for real episodes' longer lengths
    assert "/" not in text


def test_a_diverged_run_gets_a_result_with_no_score(store):
    run = make_run(training={"rate": 1e30})
    result = evaluate(run, Trainer(run, store, CPU).train(), store, CPU)
    assert result.training.diverged
    assert result.evaluation is None


def test_a_checkpoint_is_not_evaluated_against_other_data(store, tmp_path):
    """https://github.com/Farama-Foundation/D4RL/issues/76"""
    checkpoint = Trainer(make_run(), store, CPU).train()
    with pytest.raises(InputError, match="trained on other episodes"):
        evaluate(make_run(), checkpoint, make_store(tmp_path / "other", random_episodes()), CPU)


def test_similarity_is_the_worked_mean_without_self_pairs():
    east, north = [1.0, 0.0], [0.0, 1.0]
    bins = (torch.tensor([east, east, north]), torch.tensor([north]), torch.empty(0, 2))
    assert similarity(bins) == [[0.33333, 0.33333, None], [0.33333, None, None], [None] * 3]


def test_the_map_keeps_the_distances_of_points_that_lie_in_a_plane():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 9)) + 4
    np.testing.assert_allclose(pdist(principal_components(torch.tensor(points))), pdist(points))
