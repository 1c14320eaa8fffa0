"""Sharing trained models: `condt export-weights` on one machine, `import-weights` on another."""

import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import condt
from condt.cli import app
from condt.data.store import write_store
from condt.errors import InputError
from condt.jobs import stages
from condt.runs.plan import make_plan
from condt.runs.result import Result
from condt.training.checkpoint import Checkpoint
from condt.version import Revisions
from tests.builders import random_episodes
from tests.manual import blocks, type_in, write_files
from tests.workflow.driving import REPOSITORY, write

CONFIG = "suite: smoke\ntasks: hopper\nmethods: dt,mine\nseeds: 2"
METHOD = """
from pathlib import Path

from torch import nn


class Mine(nn.Module):
    tokens = 2

    def __init__(self, settings, layout):
        super().__init__()
        self.gain = 2 * float(Path("gain.txt").read_text())

    def forward(self, returns, states, actions):
        return self.gain * states, actions
"""


def run(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def held():
    return sorted(Path("results/cache/checkpoints").rglob("*.safetensors"))


def one(folder="weights", method="dt", suffix="safetensors"):
    [path] = Path(folder).glob(f"**/{method}/seed0-*.{suffix}")
    return path


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("sender")):
        write(Path("config/config.yaml"), CONFIG)
        write(Path("config/methods/mine.yaml"), "conditioning: mine.py:Mine")
        write(Path("config/methods/mine.py"), METHOD)
        write(Path("gain.txt"), "1")
        plan = make_plan({})
        for each in plan.runs:
            for stage in (stages.train, stages.evaluate):
                stage(each, plan.tasks[each.task], plan.request)
        assert run("export-weights", "weights") == "Models of suite 'smoke': 4 exported.\n"
    return folder


@pytest.fixture(autouse=True)
def receiver(sender, tmp_path, monkeypatch):
    """With the sender's config, results and export, but none of its cache."""
    ignored = shutil.ignore_patterns("cache")
    monkeypatch.chdir(shutil.copytree(sender, tmp_path / "receiver", ignore=ignored))


def refused(words, imported=3):
    output = run("import-weights", "weights", status=1)
    assert re.search(f"Refused: .*{words}", output), output
    assert len(held()) == imported
    return output


def test_imported_weights_are_the_senders_and_a_second_import_changes_nothing(sender):
    with pytest.raises(InputError, match="condt import-weights"):
        condt.load_policy(result := one("results", suffix="json"))
    assert run("import-weights", "weights") == "Models of suite 'smoke': 4 imported.\n"
    times = [path.stat().st_mtime_ns for path in held()]
    for path in held():
        ours, theirs = Checkpoint.load(path), Checkpoint.load(sender / path)
        assert ours.header == theirs.header
        torch.testing.assert_close(ours.tensors, theirs.tensors, rtol=0, atol=0)
    assert "4 already there" in run("import-weights", "weights")
    assert [path.stat().st_mtime_ns for path in held()] == times
    assert "Its evaluation had" in run("play", result)


def test_a_shared_file_plays_its_evaluations_episode_under_any_name():
    final = Result.load(one("results", suffix="json")).evaluation.final
    output = run("play", one().rename("model.safetensors"), "--episode=1")
    assert float(re.search(r"return (\S+)", output)[1]) == pytest.approx(final.returns[1], 1e-4)


def test_what_is_missing_or_not_chosen_is_listed():
    one().unlink()
    assert run("import-weights", "weights", "--methods=dt", "--seeds=3").splitlines() == [
        "Missing: hopper-tiny / dt / seed 0, 2",
        "Passed over, as no chosen run needs them: models of mine on hopper-tiny",
        "Models of suite 'smoke': 1 imported, 2 passed over, 2 missing.",
    ]
    assert "1 exported, 3 missing" in run("export-weights", "again")
    assert "3 passed over" in run("import-weights", "weights", "--tasks=pen", status=1)
    with pytest.raises(InputError, match=r"holds no \.safetensors file"):
        run("import-weights", "config")


def test_no_flipped_bit_or_cut_gets_other_weights_in():
    path, rng = one(), np.random.default_rng(0)
    whole, header = path.read_bytes(), Checkpoint.load(path).header
    start = 8 + int.from_bytes(whole[:8], "little")  # of the tensors
    for place in [0, *rng.integers(8, start, 20), *rng.integers(start, len(whole), 3)]:
        (flipped := bytearray(whole))[place] ^= 1 << rng.integers(8)
        path.write_bytes(flipped)
        output = CliRunner().invoke(app, ["import-weights", str(path)]).output
        assert "Refused" in output or Checkpoint.load(held()[0]).header == header
        assert place < start or "is damaged" in output
        shutil.rmtree("results/cache", ignore_errors=True)
    path.write_bytes(whole[:-1])
    assert "Missing: hopper-tiny / dt / seed 0" in refused("damaged or cut short")


def test_a_file_under_another_runs_name_is_refused():
    one().replace(next(Path("weights").glob("*/dt/seed1-*")))
    refused("holds hopper-tiny / dt / seed 0, but its name", imported=2)


def test_weights_from_another_revision_of_the_training_are_refused(monkeypatch):
    monkeypatch.setattr("condt.runs.planner.revisions", lambda: Revisions(training=99))
    refused("revision is 1 there and 99 here", imported=0)


@pytest.mark.parametrize(
    ("file", "text", "words", "imported"),
    [
        ("config/config.yaml", f"{CONFIG}\nlr: 0.5", "rate is 0.0001 there and 0.5 here", 0),
        ("config/methods/mine.py", METHOD.replace("2 *", "3 *"), "conditioning.digest is", 2),
        ("gain.txt", "3", "trained on another gain.txt", 2),
        (
            "config/tasks/mine.yaml",
            "hopper-tiny: {env: hopper, source: {kind: collected, episodes: 9}}",
            "dataset is",
            0,
        ),
    ],
    ids=["settings", "class", "file", "recipe"],
)
def test_what_differs_from_the_senders_is_named(file, text, words, imported):
    write(Path(file), text)
    refused(words, imported)


def test_a_class_that_is_absent_is_named():
    Path("config/methods/mine.py").unlink()
    for command in (["import-weights", "weights"], ["play", one(method="mine")]):
        with pytest.raises(InputError, match=r"mine\.py, which does not exist"):
            run(*command)


def test_other_episodes_under_the_same_recipe_are_refused():
    plan = make_plan({})
    write_store(plan.request.store(plan.runs[0].store_key), random_episodes())
    refused("other episodes", imported=0)


def test_other_weights_are_never_overwritten(sender):
    other = Checkpoint.load(one())
    other.tensors[max(other.tensors)] += 1
    other.save(path := Path("results/cache/checkpoints", one().relative_to("weights")))
    before = path.read_bytes(), one().read_bytes()
    refused("has other weights", imported=4)
    assert "has other weights" in run("export-weights", "weights", status=1)
    assert (path.read_bytes(), one().read_bytes()) == before


def test_weights_that_did_not_give_the_result_here_are_refused():
    data = json.loads((path := one("results", suffix="json")).read_text())
    data["training"]["seconds"] += 1  # the same training, repeated
    path.write_text(json.dumps(data))
    run("import-weights", "weights")
    data["training"]["losses"][-1]["action"] *= 1 + 1e-6
    path.write_text(json.dumps(data))
    assert "did not give the result" in run("export-weights", "again", status=1)
    shutil.rmtree("results/cache")
    refused("did not give the result")


def test_an_export_gives_an_old_checkpoint_a_checksum(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "tests/released/5b05db1", tmp_path / "old"))
    assert b"checksum" not in one("results", "condt").read_bytes()
    run("export-weights", "weights", "--suite=mine")
    path = one(method="condt")
    path.write_bytes(path.read_bytes()[:-4] + b"\1\2\3\4")
    assert "is damaged" in run("import-weights", "weights", "--suite=mine", status=1)


@pytest.mark.slow
@pytest.mark.ci
def test_after_the_docs_import_an_inference_only_method_trains_nothing(tmp_path):
    def follow(heading, folder):
        write_files(heading, folder)
        script = "".join(text for kind, text in blocks(heading) if kind == "sh")
        return type_in(folder, script.replace("suite=smoke", "suite=smoke tasks=hopper"))

    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    follow("Export weights", here)
    shutil.copytree(here, there, ignore=shutil.ignore_patterns("cache", ".snakemake"))
    for file in REPOSITORY.glob("examples/config/methods/held*"):
        write(there / "config/methods" / file.name, file.read_text())
    before = {path: path.stat().st_mtime_ns for path in there.glob("results/*/*/*.json")}
    output = follow("Import weights", there)
    assert re.findall(r"(Training|Evaluating) [\w-]+/([^/]+)/", output) == [
        ("Evaluating", "held-return")
    ]
    assert before == {path: path.stat().st_mtime_ns for path in before} != {}
