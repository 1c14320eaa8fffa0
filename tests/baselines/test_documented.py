"""The docs' examples of baselines, word for word, in a folder with finished results."""

import csv
import json
import re
import shutil
from textwrap import indent

import pytest

from tests.builders import SIX
from tests.manual import blocks, follow, type_in, write_files
from tests.workflow.driving import REPOSITORY, measurements, write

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
    for heading in ("A variant", "A new conditioning", "A new loss", "A baseline rule"):
        write_files(heading, copy)
    shutil.copytree(REPOSITORY / "examples/workflow", copy / "workflow", dirs_exist_ok=True)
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


@pytest.mark.ci
def test_the_first_rule_and_both_sequence_models_run_from_a_plain_export(copy):
    fixed, dynamic = (text for _, text in blocks("Export a sequence model"))
    rule = write_files("A baseline rule", copy)["workflow/baselines/ridge.smk"]
    start = rule.partition("        with h5py")[0] + "        torch.manual_seed(0)\n"
    for name, code in (("fixed", fixed), ("dynamic", fixed + dynamic)):
        text = start.replace("rule ridge", f"rule {name}").replace("Ridge regression", name)
        write(copy / f"workflow/baselines/{name}.smk", text + indent(code, " " * 8))
    [command] = (text for kind, text in blocks("A baseline rule") if kind == "sh")
    type_in(copy, f"{command.strip()},fixed,dynamic")
    scores = {r["method"]: float(r["raw_return"]) for r in rows(copy / "reports/smoke/runs.csv")}
    assert scores["fixed"] == pytest.approx(scores["dynamic"], 1e-4) != scores["ridge"]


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


def test_the_built_in_rules_train_and_share_one_environment(copy):
    """It installs d3rlpy, so it needs a package index."""
    rules = ["mlp-bc", "mlp-bc-10", "rvs", "td3-bc", "cql", "iql"]
    assert worked_on(follow("Built-in baselines", copy), "Evaluating") == sorted(rules)
    assert [row["method"] for row in rows(copy / "reports/smoke/runs.csv")] == ["dt", *rules]
    assert len(list(copy.glob("results/cache/scratch/*"))) == 1


@pytest.mark.ci
def test_the_tutorial_tunes_a_new_method_and_judges_its_claim(tmp_path):
    assert "FAIL" not in follow("3. Write a method", tmp_path)
    output = follow("4. Tune it, and state a claim", tmp_path)
    assert output.count("Checking gru") == 1
    assert len(re.findall(r"Training \S+/seed100", output)) == 6
    assert worked_on(output, "Training") == ["dt", "gru"]

    results = [json.loads(path.read_text()) for path in tmp_path.glob("results/*/*/*.json")]
    for method in ("dt", "gru"):
        own = [one for one in results if one["run"]["method"].partition("@")[0] == method]
        tried = [one for one in own if one["run"]["seed"] == 100]
        best = max(tried, key=lambda one: sum(one["evaluation"]["final"]["returns"]))
        final = [one["run"]["settings"] for one in own if one not in tried]
        assert final == [best["run"]["settings"]] * 3
    [claim] = (row for row in rows(tmp_path / "reports/recurrent/claims.csv") if "GRU" in str(row))
    assert claim["verdict"] == "inconclusive"
    assert f"{claim['statement']}: inconclusive." in output
    assert "Training" not in type_in(tmp_path, f"{RUN} --config suite=recurrent")


@pytest.mark.ci
def test_a_method_that_sees_the_future_is_never_trained(tmp_path):
    write_files("3. Write a method", tmp_path)
    code = tmp_path / "config/methods/gru.py"
    code.write_text(code.read_text().replace("self.gru(x)[0]", "self.gru(x.flip(1))[0].flip(1)"))
    output = type_in(tmp_path, f"! {RUN} --config suite=smoke tasks=hopper methods=gru")
    assert "gru breaks the contract" in output and "sees the action that it predicts" in output
    assert not list(tmp_path.glob("results/**/*.safetensors"))


def test_the_tuning_example_chooses_from_the_joint_grid(tmp_path):
    assert len(re.findall(r"Evaluating \S+/seed10[01]", follow("Tuning", tmp_path))) == 2 * 6 * 2
