"""The docs' examples of baselines, word for word, in a folder with finished results."""

import csv
import re
import shutil

import pytest

from tests.builders import SIX
from tests.manual import blocks, follow, type_in, write_files
from tests.workflow.driving import measurements, write

RUN = "condt run --cores 8 all"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write(folder / "config/config.yaml", "suite: smoke\ntasks: hopper")
    type_in(folder, RUN)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    """With results, but no data or checkpoints."""
    ignored = shutil.ignore_patterns("cache", ".snakemake")
    return shutil.copytree(finished, tmp_path / "a copy", ignore=ignored)


def worked_on(output, activity):
    return sorted(re.findall(rf"{activity} [\w-]+/([^/]+)/seed0", output))


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.ci
def test_only_new_baselines_train_and_they_appear_in_the_report(finished, copy):
    headings = ["A variant", "A new conditioning", "A new loss"]
    for heading in (*headings, "A baseline rule", "Handing back a result"):
        write_files(heading, copy)
    labels = {
        "condt-cold": "ConDT (cold)",
        "film": "DT+FiLM",
        "infonce": "ConDT (InfoNCE)",
        "random": "Random (self-reported)",
        "ridge": "Ridge regression",
    }
    output = type_in(copy, RUN)
    assert worked_on(output, "Training") == ["condt-cold", "film", "infonce"]
    assert worked_on(output, "Evaluating") == list(labels)
    assert measurements(finished / "results").items() <= measurements(copy / "results").items()

    report = copy / "reports/smoke"
    assert [row["method"] for row in rows(report / "runs.csv")] == [*SIX, *labels]
    for name in ("index.html", "scores.md", "scores.tex"):
        text = (report / name).read_text(encoding="utf-8").replace("\\", "").replace("{-}", "-")
        assert [label for label in labels.values() if label not in text] == []
    assert "FAIL" not in follow("Checking a method", copy)

    film = copy / "config/methods/film.py"
    film.write_text(film.read_text().replace("nn.ReLU()", "nn.Tanh()"))
    assert worked_on(type_in(copy, f"{RUN} --dry-run"), "Training") == ["film"]


def test_a_sweep_trains_each_value_once_and_is_plotted(tmp_path):
    output = follow("A sweep", tmp_path)
    variants = ["condt@contrast.beta=0.01", "condt@contrast.beta=1"]
    assert worked_on(output, "Evaluating") == ["condt", *variants, "dt"]
    swept = rows(tmp_path / "reports/beta/sweeps.csv")
    assert [row["value"] for row in swept if row["method"] == "condt"] == ["0.01", "0.1", "1"]
    assert (tmp_path / "reports/beta/figures/sweep-contrast.beta.png").exists()


@pytest.mark.ci
def test_a_trained_policy_plays_an_episode(finished):
    [(_, script)] = blocks("A trained policy")
    (finished / "play.py").write_text(script)
    assert float(type_in(finished, "python play.py")) > 1


def test_iql_trains_in_an_environment_of_its_own(copy):
    """It installs d3rlpy, so it needs a package index."""
    assert worked_on(follow("IQL", copy), "Evaluating") == ["iql"]
    methods = [row["method"] for row in rows(copy / "reports/smoke/runs.csv")]
    assert methods == ["dt", "condt", "iql"]
