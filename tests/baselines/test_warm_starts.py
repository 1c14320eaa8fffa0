"""`init`: a method that starts from another run's last weights."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

import condt
from condt.cli import app
from condt.data.steps import CPU, StepTable
from condt.errors import InputError
from condt.extend.check.contract import check_method
from condt.jobs import stages
from condt.jobs.attempts import Attempt
from condt.jobs.environments import check_environments
from condt.jobs.estimate import time_left
from condt.jobs.status import State, status_of
from condt.runs.plan import make_plan, plan_run
from condt.runs.result import Result
from condt.training.checkpoint import Checkpoint
from condt.training.trainer import Trainer
from tests.builders import make_run, make_store, random_episodes
from tests.manual import write_files
from tests.workflow.driving import REPOSITORY, SNAKEMAKE, call, write

CLASSES = """
from pathlib import Path

from torch import nn


class First(nn.Module):
    def __init__(self, settings, layout, size=2):
        super().__init__()
        self.weights = {type(self).__name__: 1.0}
        self.linear = nn.Linear(settings.model.width, size)

    def forward(self, batch, outputs, model):
        errors = self.linear(outputs.hidden[:, :, -1]).square().mean(dim=-1)
        return {type(self).__name__: batch.mean(errors)}


class Second(First):
    pass


class Reads(First):
    def __init__(self, settings, layout):
        super().__init__(settings, layout)
        Path("gain.txt").read_text()
"""
TASKS = "other: {env: hopper, source: {kind: collected, episodes: 5, step_limit: 20}}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("config/config.yaml"), "suite: smoke\ntasks: hopper")
    write(Path("config/tasks/mine.yaml"), TASKS)
    write(Path("config/methods/mine.py"), CLASSES)


def define(**methods):
    for name, text in methods.items():
        write(Path(f"config/methods/{name}.yaml"), text)


def planned(method="child", seed=0, **config):
    return plan_run(config, "hopper", method, seed)[1]


def command(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def checkpoints(method="*"):
    return sorted(Path("results/cache/checkpoints").glob(f"*/{method}/*"))


def test_the_identity_holds_the_parents_but_not_its_name():
    define(
        first="{}", child="init: first", twin="init: dt", moved="init: {method: dt, task: other}"
    )
    ids = {name: planned(name).training_id for name in ("dt", "child", "twin", "moved")}
    assert ids["child"] == ids["twin"] and len({*ids.values()}) == 3
    define(first="settings: {lr: 0.5}")
    assert planned().training_id != ids["child"]


def test_a_chain_has_one_seed_and_stays_out_of_the_suite():
    define(middle="init: {method: dt, task: other}", child="init: MIDDLE")
    plan = make_plan({"methods": "child", "seeds": [4, 7]})
    assert ([*plan.methods], [*plan.tasks]) == (["child"], ["hopper-tiny"])
    assert [str(run) for run in plan.untrained_parents] == [
        f"{cell} / seed {seed}"
        for seed in (4, 7)
        for cell in ("other / dt", "hopper-tiny / middle")
    ]
    assert "Parents  4 to train first" in command("plan", "--methods=child", "--seeds=2")


def test_the_manuals_example():
    write_files("A warm start", Path())
    run = plan_run({"suite": "paper"}, "hopper-medium", "fine-tuned", 0)[1]
    assert run.parent == plan_run({"suite": "paper"}, "hopper-medium-replay", "dt", 0)[1]


def test_extends_and_inference_only_methods():
    shutil.copy(REPOSITORY / "examples/config/methods/held.py", "config/methods")
    acts = "inference: held.py:HeldReturn\n"
    define(child="init: dt", heir="extends: child", cold="extends: child\ninit: none")
    define(held=acts + "extends: child", own=acts + "init: dt", late="init: held")
    assert planned("heir").parent == planned("dt") and planned("cold").parent is None
    assert planned("held").training_key == planned().training_key
    assert planned("own").training_key.startswith("hopper-tiny/own/")
    assert planned("late").parent.training_key == planned().training_key


def test_every_point_of_a_sweep_or_tuning_starts_from_the_untuned_parent():
    define(child="init: dt")
    grids = "vary: {training.clip: [1, 2]}\ntune: {grid: {lr: [0.1, 0.2]}, seeds: [9]}"
    write(Path("config/suites/grid.yaml"), f"extends: smoke\n{grids}")
    plan = make_plan({"suite": "grid", "methods": "child"})
    assert len(plan.possible_runs) == 8
    assert all(run.parent == planned("dt", run.seed) for run in plan.possible_runs)
    assert "child starts from dt at the suite's untuned settings" in plan.warnings[0]


@pytest.mark.parametrize(
    ("child", "parent", "error"),
    [
        ("init: dtt", "{}", "child.yaml, under 'init': Unknown method 'dtt'"),
        ("init: {method: dt, task: othr}", "{}", "Unknown task 'othr'"),
        ("init: [dt, dt-rot]", "{}", "write a method's name"),
        ("init: first", "init: child", "child starts from first starts from child"),
        ("init: first", "extends: child", "first starts from first. Give one of them 'init: none'"),
        ("init: iql", "{}", "'iql' is a rule"),
        ("init: first", "only: [atari]", r"Add 'only: \[atari\]' here too"),
        ("init: {method: dt, task: pen-tiny}", "{}", r"different observations.*only: \[pen\]"),
        ("init: first", "settings: {model: {width: 8}}", "model.width is 16, but 8"),
        ("init: first", "settings: {model: {heads: 2}}", "model.heads is 1, but 2"),
        ("init: first", "settings: {model: {return_scale: 5}}", "model.return_scale is"),
        ("init: condt\nextends: condt", "{}", "pre-training would overwrite"),
        ("init: {method: dt-rot, task: other}\nextends: dt-rot", "{}", "Set one rotation.top"),
        ("init: dt\nsettings: {training: {held_out: 0.2}}", "{}", "at least 0.2 for dt"),
        ("settings: {init: {method: dt}}", "{}", "'init' is no setting"),
        ("settings: {outsid: {}}", "{}", r"(?s)\A(?!.*outside).*Unknown key 'outsid'"),
    ],
)
def test_planning_refuses(child, parent, error):
    define(child=child, first=parent)
    with pytest.raises(InputError, match=error):
        planned()


@pytest.mark.parametrize(("method", "env"), [("dt", "hopper"), ("condt", "pong")])
def test_a_child_begins_as_its_parents_function_on_other_and_longer_episodes(method, env):
    near = make_store(Path("near"), random_episodes(env, (4, 5), seed=1))
    far = make_store(Path("far"), random_episodes(env, (9, 12), seed=2))
    first = make_run(method, env, model={"pixels": "centred"}, training={"snapshots": 2})
    parent = (trainer := Trainer(first, near, CPU)).train()
    child = Trainer(first.model_copy(update={"parent": first}), far, CPU, parent=parent)
    windows = StepTable(far)[torch.tensor([[0, 1, 2], [17, 18, 19]])]
    assert torch.equal(child.model.eval()(windows), trainer.model.eval()(windows))
    loaded = child.train().model()
    assert torch.equal(loaded.encode_states.mean, torch.tensor(near.observation_mean).float())
    assert not torch.equal(loaded(windows), trainer.model(windows))


def test_an_objective_follows_its_class_and_an_added_one_starts_fresh():
    define(first="objectives: mine.py:First")
    store = make_store(Path("store"), random_episodes())
    parent = Trainer(planned("first"), store, CPU).train()
    Path("config/methods/mine.py").rename("config/methods/new.py")  # which retrains nothing
    parts = "objectives: [new.py:Second, new.py:First]\n"
    define(first="objectives: new.py:First", child=parts + "init: first", cold=parts)
    added, kept = Trainer(planned(), store, CPU, parent=parent).model.objectives
    fresh, _ = Trainer(planned("cold"), store, CPU).model.objectives
    assert torch.equal(kept.linear.weight, parent.model().objectives[0].linear.weight)
    assert torch.equal(added.linear.weight, fresh.linear.weight)


@pytest.mark.parametrize(
    ("task", "part", "fresh"),
    [
        ("hopper", "head: gaussian.py:Gaussian", ("head.",)),  # same name, other shape
        ("hopper", "conditioning: product", ("conditioning.",)),  # same name and shape
        ("pong", "conditioning: product", ("conditioning.", "add_time.places")),  # fewer tokens
    ],
)
def test_a_part_of_another_class_starts_fresh(task, part, fresh):
    shutil.copy(REPOSITORY / "examples/config/methods/gaussian.py", "config/methods")
    define(child=f"{part}\ninit: dt", cold=part)
    child, cold = (plan_run({}, task, name, 0)[1] for name in ("child", "cold"))
    store = make_store(Path("store"), random_episodes(task))
    parent = Trainer(child.parent, store, CPU).train()
    untrained = Trainer(cold, store, CPU).model.state_dict()
    for name, tensor in Trainer(child, store, CPU, parent=parent).model.state_dict().items():
        source = untrained if name.startswith(fresh) else parent.weights()
        assert torch.equal(tensor, source[name]), name


def test_a_child_does_not_draw_its_parents_batches_again():
    joint = "extends: condt\nsettings: {contrast: {schedule: joint}}\n"
    define(first=joint, child=joint + "init: first", late=joint + "init: child")
    define(moved=joint + "init: {method: first, task: other}")
    store = make_store(Path("store"), random_episodes())
    parent = Trainer(planned("first"), store, CPU).train()

    def draws(method):
        run, step = planned(method), torch.tensor(1)
        phase = Trainer(run, store, CPU, parent=parent if run.parent else None).main_phase()
        return phase.windows(step)[0].tolist(), phase.positives(step).tolist(), phase.seed

    for first, child, late in zip(*map(draws, ("first", "child", "late")), strict=True):
        assert first != child != late != first
    assert draws("moved") == draws("first")  # on new data, it has every other method's batches


def test_the_check_allows_held_out_episodes_after_a_parent_on_other_data():
    init = "init: {method: dt, task: other}\nonly: hopper\n"
    define(child=init + "settings: {training: {held_out: 0.2}}")
    assert planned().parent.task == "other"
    assert not any(fault for *_, fault in check_method("child"))


def test_the_check_resumes_a_child_and_names_a_shape_that_differs():
    define(first="objectives: mine.py:First\nonly: gym", child="extends: first\ninit: first")
    found = {check: fault for _, check, fault in check_method("child")}
    assert {"resumes exactly", "fits its parents weights"} <= {*found} and not any(found.values())
    define(child="extends: first\ninit: first\nsettings: {options: {size: 3}}")
    [fault] = [fault for *_, fault in check_method("child") if fault]
    assert "objectives.0.linear.bias has the shape [3], but [2] in the parent" in fault


def test_a_diverged_parent_gives_a_diverged_child():
    define(first="settings: {lr: 1e30}", child="init: first")
    command("train", "hopper", "child", 0)
    command("evaluate", "hopper", "child", 0)
    assert status_of(planned(), make_plan({}).request).state == State.DIVERGED
    assert Checkpoint.load(*checkpoints("child")).header.training.losses == []


def test_a_parent_is_refused_if_a_file_that_it_read_has_changed():
    define(first="objectives: mine.py:Reads", child="init: first")
    write(Path("gain.txt"), "1")
    command("train", "hopper", "child", 0)
    assert [*Checkpoint.load(*checkpoints("child")).header.training.machine.files] == ["gain.txt"]
    checkpoints("child")[0].unlink()
    write(Path("gain.txt"), "2")
    with pytest.raises(InputError, match=r"first/seed0.* was trained on another gain\.txt"):
        command("train", "hopper", "child", 0)


def test_a_childs_result_is_outdated_by_a_file_that_only_its_parent_read():
    define(first="objectives: mine.py:Reads", child="init: first")
    write(Path("gain.txt"), "1")
    command("train", "hopper", "child", 0)
    command("evaluate", "hopper", "child", 0)
    check_environments(plan := make_plan({"methods": "child"}))
    write(Path("gain.txt"), "2")
    with pytest.raises(InputError, match=r"(?s)gain\.txt has changed.*child/seed0"):
        check_environments(plan)


def test_status_and_estimates_count_the_parent():
    define(child="init: dt")
    plan, cold = (make_plan({"methods": method}) for method in ("child", "dt"))
    times = [time_left(p, [status_of(p.runs[0], p.request)], 0, 1) for p in (plan, cold)]
    assert times[0]["hopper-tiny"].seconds > times[1]["hopper-tiny"].seconds
    Attempt(lock=Path("none"), error="no room").save(
        plan.request.log(cold.runs[0].training_key, "train")
    )
    assert "parent hopper-tiny / dt / seed 0: no room" in command("status", "--methods=child")


def test_an_imported_parent_is_not_trained_again():
    define(child="init: {method: dt, task: other}")
    command("train", "hopper", "child", 0)
    assert "2 exported" in command("export-weights", "weights", "--methods=child")
    wanted = Checkpoint.load(*checkpoints("child")).tensors
    shutil.rmtree("results")
    assert "1 imported" in command("import-weights", "weights/other", "--methods=child")
    plan, run = plan_run({}, "hopper", "child", 0)
    found = Checkpoint.load(stages.train(run, plan.tasks[run.task], plan.request)).tensors
    assert all(torch.equal(found[name], wanted[name]) for name in wanted)
    assert not list(Path("results/cache/stores").glob("other-*"))


@pytest.mark.slow
@pytest.mark.ci
def test_the_workflow_trains_parents_first_and_only_when_needed():
    define(middle="init: {method: dt-prod, task: other}\nextends: dt-prod")
    define(child="label: Mine\ninit: middle\nextends: dt-prod")
    workflow = [*SNAKEMAKE, "--cores", "2", "all", "--config", "methods=dt,child"]
    assert "child (warm start)" in call(Path(), *workflow)
    trained = [f"{path.parts[-3]}/{path.parts[-2]}" for path in checkpoints()]
    assert trained == ["hopper-tiny/child", "hopper-tiny/dt", "hopper-tiny/middle", "other/dt-prod"]
    [result], report = Path("results").glob("*/child/*.json"), Path("reports/smoke")
    assert len(list(Path("results").glob("*/*/*.json"))) == 2
    assert Result.load(result).run == planned()
    rows = list(csv.DictReader((report / "runs.csv").read_text("utf-8-sig").splitlines()))
    assert [row["label"] for row in rows] == ["DT", "Mine (warm start)"]
    history = "child follows 6 steps of dt-prod on other and 6 steps of middle on the same data"
    assert history in rows[1]["caveats"] and history in (report / "index.html").read_text()
    assert "do not include its parent's training" in (report / "scores.md").read_text()

    for path in (*checkpoints("middle"), *checkpoints("dt-prod")):
        path.unlink()
    before = json.loads(result.read_text())["evaluation"]["final"]
    result.unlink()
    call(Path(), *workflow)
    assert json.loads(result.read_text())["evaluation"]["final"] == before
    assert len(checkpoints()) == 2
    assert condt.load_policy(result).run.parent.method == "middle"
