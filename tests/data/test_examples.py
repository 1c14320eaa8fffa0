"""The examples of docs/data.md, word for word, in an empty folder."""

import csv
import json
import shutil

import pytest

from tests.data.classic import play
from tests.manual import follow
from tests.sources.test_minari import FIXTURES


def runs(folder):
    with (folder / "reports/smoke/runs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.ci
def test_human_demonstrations_go_from_a_task_file_to_a_report(tmp_path, shared_data):
    (tmp_path / "my-data").mkdir()
    (tmp_path / "my-data/door-human.hdf5").symlink_to(shared_data / "adroit/door-human.hdf5")
    assert "episodes: 25\n" in follow("Your own file", tmp_path)
    assert [row["method"] for row in runs(tmp_path)] == ["dt", "condt"]
    for row in runs(tmp_path):
        assert (row["task"], row["env"], row["data_kind"]) == ("door-demos", "door", "local")
        score = 100 * (float(row["raw_return"]) + 56.512833) / (2880.569309 + 56.512833)
        assert float(row["normalized_score"]) == pytest.approx(score, abs=1e-6)
        # All 25 outlast the step limit of 200, and end only by `timeouts`.
        data = json.loads((tmp_path / "results" / row["result"]).read_text())["data"]
        assert (data["episodes"], data["steps"], data["longest"]) == (25, 6729, 300)
        assert data["return_mean"] == pytest.approx(795.6, abs=0.05)
    assert "the local file door-human.hdf5" in (tmp_path / "reports/smoke/index.html").read_text()


@pytest.mark.slow
@pytest.mark.ci
def test_custom_environments_go_from_a_task_file_to_a_report(tmp_path):
    play(tmp_path / "my-data/cartpole.hdf5", "CartPole-v1", 5, 500)
    shutil.copytree(FIXTURES / "pendulum", tmp_path / "my-data/pendulum")
    follow("Your own environment", tmp_path)
    cartpole, pendulum = runs(tmp_path)
    assert (cartpole["env"], cartpole["normalized_score"]) == ("CartPole-v1", "")
    assert 8 <= float(cartpole["raw_return"]) <= 12  # 1 a step, until it falls or meets the cap
    assert (pendulum["env"], pendulum["data_kind"]) == ("Pendulum-v1", "minari")
    score = 100 * (float(pendulum["raw_return"]) + 1200) / 1050
    assert float(pendulum["normalized_score"]) == pytest.approx(score)
