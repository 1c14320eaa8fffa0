"""The committed results, reports and manual tell one story."""

from collections import defaultdict
from statistics import fmean

import pytest

from condt.report.grid import Grid, normalized
from condt.spec.plan import make_plan
from tests.workflow.driving import REPOSITORY

SUITES = ["study", "d4rl-sample"]


@pytest.fixture(autouse=True)
def without_a_users_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(suite):
    return make_plan({"suite": suite, "results_dir": REPOSITORY / "results"})


@pytest.mark.parametrize("suite", SUITES)
def test_each_method_has_the_best_rate_of_one_grid_on_other_seeds(suite):
    study, trials = planned(suite), planned(f"{suite}-rates")
    assert not {*study.seeds} & {*trials.seeds}
    results = {str(result.run): result for result in Grid.load(trials).scored}

    def group(run):
        return run.base_method, run.environment.domain == "atari"

    scores = defaultdict(lambda: defaultdict(list))
    for point in trials.points:
        scores[group(point.run)][point.value].append(normalized(results[str(point.run)]))
    assert len({tuple(by_rate) for by_rate in scores.values()}) == 1
    for run in study.runs:
        means = {rate: fmean(found) for rate, found in scores[group(run)].items()}
        assert run.settings.training.rate == max(means, key=means.get), run
