"""What users wrote and stored with a release still works. make.py made each release's folder."""

import csv
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import condt
from condt.data.sources.local import checks
from condt.data.sources.local.rows import Split
from condt.data.store import Store
from condt.errors import InputError
from condt.extend.export import export_store
from condt.extend.rule import describe_job
from condt.identity import sha256_of
from condt.jobs import stages
from condt.report import layout
from condt.report.analysis.agreement import Outcome, agreement
from condt.report.analysis.grid import Grid
from condt.report.build import write_report
from condt.report.topics import provenance
from condt.runs.plan import make_plan
from condt.runs.result import Result
from condt.training.checkpoint import Checkpoint
from tests.released.make import command, identities

RELEASES = [Path(__file__).with_name(name) for name in ("5b05db1", "b1c1c00", "9db2c34")]
# Their results at 5b05db1 were wrong: rewards a row early, and rates that were not the authors'.
CORRECTED = ("on DQN replay", "condt-released", "dt-mlp-fast")
# Columns that misled. The changelog says what to read instead.
DROPPED = {
    "costs.csv": [
        *("training_seconds", "pretraining_seconds", "evaluation_seconds", "devices"),
        *("training_relative_to_dt", "training_relative_to_baseline"),
    ],
    "scores.csv": [
        *("gain_points", "gain_percent", "gain_raw", "paired_gain_percent"),
        *("paired_gain_low", "paired_gain_high", "paired_gain_raw_low", "paired_gain_raw_high"),
    ],
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def facts(request, tmp_path, monkeypatch):
    """In a copy of the release's working folder."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "work"))
    return json.loads(Path("facts.json").read_text()) | {"release": request.param.name}


@pytest.fixture
def plan(facts):
    return make_plan({"suite": "mine"})


def test_only_runs_that_were_wrong_have_new_identities(facts):
    now = identities()
    changed = {name for name, digest in facts["identities"].items() if now[name] != digest}
    wrong = CORRECTED if facts["release"] == "5b05db1" else ()
    assert changed == {name for name in facts["identities"] if name.endswith(wrong)}


def test_its_result_counts_and_the_csv_files_keep_their_columns(facts, plan):
    assert not plan.unfinished
    write_report(plan)
    for name, columns in facts["columns"].items():
        header = (plan.report_dir / name).read_text().partition("\n")[0].split(",")
        kept = [column for column in columns.split(",") if column not in DROPPED.get(name, ())]
        assert [column for column in header if column in columns.split(",")] == kept, name
        assert name in DROPPED or header[: len(kept)] == kept, name
    assert len((plan.report_dir / "runs.csv").read_text().splitlines()) == 2


def test_its_checkpoint_acts_and_scores_as_it_did(facts, plan):
    (run,) = plan.runs
    path = plan.request.result(run.result_key)
    action = condt.load_policy(path).act(np.linspace(-1, 1, 45))
    assert action == pytest.approx(facts["action"], abs=1e-5)
    before = Result.load(path).evaluation.final.returns
    path.unlink()
    stages.evaluate(run, plan.tasks[run.task], plan.request)
    assert Result.load(path).evaluation.final.returns == pytest.approx(before, rel=1e-4)


@pytest.fixture
def carried_on(monkeypatch):
    """Whether a checkpoint's training began in a release, and ended in this process."""
    monkeypatch.setattr("platform.python_version", lambda: "now")
    return lambda checkpoint: " + now" in checkpoint.header.training.machine.versions["python"]


def test_its_unfinished_training_carries_on_to_its_weights(plan, carried_on):
    (run,), folders = plan.runs, plan.request
    expected = Checkpoint.load(Path(shutil.move(folders.trained(run), "expected")))
    folders.training_state(run.training_key).parent.mkdir(parents=True)
    shutil.move("state.safetensors", folders.training_state(run.training_key))
    found = Checkpoint.load(stages.train(run, plan.tasks[run.task], folders))
    torch.testing.assert_close(found.tensors, expected.tensors)
    assert carried_on(found)


def test_a_rule_is_given_the_same_job_and_export(facts, plan):
    job = json.loads(describe_job(make_plan({"suite": "mine", "methods": "iql"}).runs[0]))
    assert job.items() >= facts["job"].items()
    export_store(Store(plan.request.store(plan.runs[0].store_key)), Path("now.hdf5"))
    with h5py.File("export.hdf5") as old, h5py.File("now.hdf5") as new:
        assert dict(new.attrs) == dict(old.attrs)
        for key in old:
            np.testing.assert_array_equal(new[key], old[key], strict=True)


def counted(plan):
    return [result.run.task for result in Grid.load(plan).scored]


@pytest.mark.parametrize("with_stores", [True, False])
def test_a_result_on_a_users_file_counts_only_if_the_file_was_read_rightly(facts, with_stores):
    """5b05db1 did not clip the actions of `wide`. b1c1c00 did, under another identity."""
    if not with_stores:
        shutil.rmtree("results/cache")
    plan = make_plan({"suite": "mine", "tasks": "plain,wide", "methods": "dt"})
    assert not plan.unfinished
    assert counted(plan) == (["plain"] if facts["release"] == "5b05db1" else ["plain", "wide"])


def test_a_misread_store_trains_nothing_until_it_is_moved_away(facts):
    def train():
        plan = make_plan({"suite": "mine", "tasks": "wide", "methods": "dt", "seeds": [1]})
        return Checkpoint.load(stages.train(plan.runs[0], plan.tasks["wide"], plan.request))

    if facts["release"] == "5b05db1":
        with pytest.raises(InputError, match="now gives other episodes"):
            train()
        only("results/cache/stores/wide-*").rename("misread")
    [right] = RELEASES[1].glob("results/wide/dt/*.json")
    assert train().header.data == Result.load(right).data


def test_misread_results_never_outvote_a_right_one_where_the_file_is_absent(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASES[0], tmp_path / "work"))
    file, tasks = Path("data/wide.hdf5"), Path("config/tasks/files.yaml")
    pinned = f"wide.hdf5, sha256: '{sha256_of(file)}'"
    tasks.write_text(tasks.read_text().replace("wide.hdf5", pinned))
    shutil.rmtree("results/cache")
    plan = make_plan({"suite": "mine", "tasks": "wide", "methods": "dt", "seeds": 2})
    for stage in (stages.train, stages.evaluate):
        stage(plan.runs[1], plan.tasks["wide"], plan.request)
    with_the_file = layout.stamp(plan)
    file.unlink()
    assert [result.run.seed for result in Grid.load(plan).scored] == [1]
    assert layout.stamp(plan) != with_the_file
    file.write_text("another file")
    assert [result.run.seed for result in Grid.load(plan).scored] == [1]


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASES[1], tmp_path / "work"))


def plan_of(task, **config):
    return make_plan({"suite": "mine", "tasks": task, "methods": "dt"} | config)


def add_to_source(task, line):
    tasks = Path("config/tasks/files.yaml")
    tasks.write_text(tasks.read_text().replace(f"{task}.hdf5", f"{task}.hdf5, {line}"))


@pytest.mark.parametrize("task", ["plain", "wide"])
def test_work_on_a_file_that_is_now_read_otherwise_is_stale(second_release, monkeypatch, task):
    monkeypatch.setattr(Split, "spans", np.array([[0, 4], [4, 12], [12, 12]]))
    [problem] = Grid.load(plan_of(task)).problems
    assert not problem.scored and "now gives other episodes" in problem.detail
    plan = plan_of(task, seeds=[1])
    with pytest.raises(InputError, match="now gives other episodes"):
        stages.train(plan.runs[0], plan.tasks[task], plan.request)


def test_work_on_a_file_that_is_now_refused_counts_again_once_accepted(second_release, monkeypatch):
    monkeypatch.setattr(
        checks, "_padding", lambda split: [checks.Fault("zero_rows", "it has a fault")]
    )
    [problem] = Grid.load(plan_of("plain")).problems
    assert not problem.scored and "now refused: plain.hdf5: it has a fault" in problem.detail
    before = layout.stamp(plan_of("plain"))
    add_to_source("plain", "accept: [zero_rows]")
    assert counted(plan_of("plain")) == ["plain"] and layout.stamp(plan_of("plain")) != before


def overlaid(new, old):
    """With old's numbers, since another processor may round differently."""
    if isinstance(new, dict):
        return new | {key: overlaid(new[key], old[key]) for key in old}
    return [*map(overlaid, new, old)] if isinstance(new, list) else old


def test_fields_added_since_the_release_do_not_spoil_an_exact_repeat(second_release):
    plan = plan_of("plain", results_dir="rerun")
    stages.train(plan.runs[0], plan.tasks["plain"], plan.request)
    new = stages.evaluate(plan.runs[0], plan.tasks["plain"], plan.request)
    old = Path("results/plain/dt", new.name)
    new.write_text(json.dumps(overlaid(*(json.loads(path.read_text()) for path in (new, old)))))
    assert agreement(old, new)[0] == Outcome.EXACT


def test_what_an_import_changed_reaches_the_report(second_release):
    assert "import_changes" not in Grid.load(plan_of("wide")).runs
    shutil.rmtree("results")
    plan, said = plan_of("wide"), "steps with actions clipped to the range: 9"
    for stage in (stages.train, stages.evaluate):
        stage(plan.runs[0], plan.tasks["wide"], plan.request)
    grid = Grid.load(plan)
    assert grid.runs["import_changes"].tolist() == [said]
    assert provenance.tables(grid, grid.runs)[0].cells["Changed on import"].tolist() == [said]


@pytest.fixture
def third_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASES[2], tmp_path / "work"))


def test_the_last_releases_work_on_a_misread_file_stops_counting(third_release, monkeypatch):
    """As with TorchRL's files, whose terminations that release lost."""
    plan = plan_of("plain")
    assert counted(plan) == ["plain"]
    monkeypatch.setattr(Split, "_terminal_flags", lambda split: np.arange(split.file.steps) < 0)
    [problem] = Grid.load(plan).problems
    assert not problem.scored and "now gives other episodes" in problem.detail
    with pytest.raises(InputError, match="now gives other episodes"):
        stages.export(plan.runs[0], plan.tasks["plain"], plan.request)


def test_only_a_rules_work_stops_counting_where_it_got_placeholders(third_release, monkeypatch):
    """That release took every layout's extra row for a final observation."""
    plan = plan_of("plain", methods="dt,linear")
    dt, rule = plan.runs
    old = Result.load(plan.request.result(dt.result_key))
    old.model_copy(update={"run": rule}).save(plan.request.result(rule.result_key))
    assert len(counted(plan)) == 2
    monkeypatch.setattr(Split, "final", lambda split, stop: (split.file.observations, stop - 1))
    assert [result.run.method for result in Grid.load(plan).scored] == ["dt"]
    export_store(Store(plan.request.store(dt.store_key)), plan.request.export(dt.store_key))
    with pytest.raises(InputError, match="now gives other episodes"):
        stages.export(rule, plan.tasks["plain"], plan.request)


def only(pattern):
    [path] = Path().glob(pattern)
    return path


def stored_results():
    """Each result's returns, by a path that holds its identity."""
    files = Path("results").glob("*/*/seed*.json")
    return {path: json.loads(path.read_text())["evaluation"]["final"]["returns"] for path in files}


def assert_same_results(found, expected):
    assert found.keys() == expected.keys()
    for path, returns in expected.items():
        assert found[path] == pytest.approx(returns, rel=1e-4), path


@pytest.mark.parametrize(
    ("suite", "column", "names"),
    [
        ("methods", "method", {"dt", "warm", "scaled", "linear"}),
        ("tasks", "task", {"drift", "again", "twice"}),
    ],
)
def test_results_of_a_users_methods_and_tasks_count(third_release, suite, column, names):
    for folder in ("checkpoints", "stores"):
        shutil.rmtree(f"results/cache/{folder}")
    before = stored_results()
    command("run", "--cores", "1", "all", "--config", f"suite={suite}")
    assert stored_results() == before and not Path("results/cache/checkpoints").exists()
    with Path("reports", suite, "runs.csv").open() as file:
        assert {row[column] for row in csv.DictReader(file)} == names


@pytest.mark.parametrize(
    ("suite", "file", "old", "new"),
    [("methods", "scale.txt", "2", "3"), ("tasks", "drift.py", "/ 10", "/ 5")],
)
def test_an_edit_to_a_file_that_a_result_recorded_is_noticed(third_release, suite, file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(AssertionError, match=f"{file} has changed"):
        command("run", "--cores", "1", "all", "--config", f"suite={suite}")


def test_a_custom_environment_behaves_and_scores_as_it_did(third_release):
    path = only("results/drift/dt/*.json")
    before, old = stored_results(), Result.load(path).evaluation
    path.unlink()
    command("evaluate", "drift", "dt", "0", "--suite", "tasks")
    assert_same_results(stored_results(), before)
    new = Result.load(path).evaluation
    assert new.environment_code == old.environment_code and "drift.py" in old.environment_code
    assert new.behaviour.matches(old.behaviour)


@pytest.mark.parametrize("from_state", [False, True])
def test_a_warm_start_continues_from_its_parent_or_its_state(third_release, carried_on, from_state):
    path = only("results/cache/checkpoints/few/warm/*")
    expected = Checkpoint.load(path.rename("expected"))
    plan = make_plan({"suite": "methods", "methods": "warm"})
    (run,), folders = plan.runs, plan.request
    if from_state:
        folders.training_state(run.training_key).parent.mkdir(parents=True)
        shutil.move("warm-state.safetensors", folders.training_state(run.training_key))
    stages.train(run, plan.tasks[run.task], folders)
    found = Checkpoint.load(path)
    torch.testing.assert_close(found.tensors, expected.tensors)
    assert carried_on(found) == from_state


def test_exported_weights_import_and_a_rules_output_is_evaluated(third_release):
    before = stored_results()
    shutil.rmtree("results/cache/checkpoints")
    assert "3 imported" in command("import-weights", "weights", "--suite", "methods")
    for method in ("dt", "warm", "scaled", "linear"):
        shutil.rmtree(f"results/few/{method}")
    command("run", "--cores", "1", "all", "--config", "suite=methods")
    assert_same_results(stored_results(), before)
    for exported in Path("weights").glob("few/*/*"):
        used = Path("results/cache/checkpoints", exported.relative_to("weights"))
        assert Checkpoint.load(used).header == Checkpoint.load(exported).header  # with its seconds
