"""A setting does what it says, or is refused."""

import shutil
from pathlib import Path

import pytest

from condt.config.settings import Settings
from condt.errors import InputError
from condt.models.parts import build
from condt.runs.plan import make_plan, plan_run
from tests.workflow.driving import REPOSITORY, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(settings=None, task="hopper-tiny", method="dt", suite="smoke"):
    return make_plan({"suite": suite, "tasks": task, "methods": method, "settings": settings})


def numeric_settings():
    defaults = Settings().model_dump()
    for group in ("model", "rotation", "contrast", "training", "evaluation"):
        for key, default in defaults[group].items():
            if default is None or type(default) in (int, float):
                yield group, key


@pytest.mark.parametrize(("group", "key"), list(numeric_settings()))
def test_no_number_takes_a_switch(group, key):
    for switch in (True, False):
        with pytest.raises(ValueError, match="not a switch"):
            Settings.model_validate({group: {key: switch}})


@pytest.mark.parametrize(
    "text",
    [
        "settings: {evaluation: {target: off}}",
        "settings: {evaluation.sweep: [0, yes]}",
        "settings: {training.betas: [off, 0.9]}",
        "overrides: {hopper: {model.dropout: false}}",
        "vary: {evaluation.target: [100, off]}",
        "tune: {grid: {model.dropout: [0.1, off]}, seeds: [9]}",
    ],
)
def test_a_switch_is_refused_wherever_a_suite_gives_it(text):
    write(Path("config/suites/mine.yaml"), f"extends: smoke\n{text}")
    with pytest.raises(InputError, match="not a switch"):
        planned(suite="mine")


@pytest.mark.parametrize(
    ("setting", "value", "task", "idle", "user"),
    [
        ("contrast.temperature", 0.5, "hopper-tiny", "dt", "condt"),
        ("contrast.temperature", 0.5, "hopper-tiny", "condt-rcrl", "condt"),
        ("rotation.buckets", 3, "hopper-tiny", "dt-prod", "dt-rot"),
        ("lr", 0.5, "hopper-tiny", "iql", "dt"),
        ("training.warmup_steps", 3, "hopper-tiny", "iql", "dt"),
        ("evaluation.sweep", [0.5], "hopper-tiny", "iql", "dt"),
        ("model.pixels", "centred", "hopper-tiny", "dt", None),
        ("evaluation.sticky_actions", 0.25, "hopper-tiny", "dt", None),
        ("model.encoder", "mlp", "pong-tiny", "dt", None),
    ],
)
def test_a_typed_setting_must_reach_a_run(setting, value, task, idle, user):
    with pytest.raises(InputError, match=f"^{setting} changes none of the chosen runs"):
        planned({setting: value}, task, idle)
    if user:
        before, after = (planned(s, task, f"{idle},{user}").runs for s in (None, {setting: value}))
        pairs = zip(before, after, strict=True)
        assert {old.method for old, new in pairs if old.result_key != new.result_key} == {user}


def test_beta_is_refused_where_condt_pretrains():
    with pytest.raises(InputError, match=r"contrast\.beta changes none .*schedule: joint"):
        planned("{contrast.beta: 5}", "hopper", "condt", "replica")
    joint = planned("{contrast: {beta: 5, schedule: joint}}", "hopper", "condt", "replica")
    assert {run.settings.beta for run in joint.runs} == {5}


def test_a_value_that_the_runs_already_have_is_accepted():
    [run] = planned().runs
    assert planned({"lr": run.settings.training.rate}).runs == [run]


@pytest.mark.parametrize("settings", ["{model: 5}", "{model: }", "{options: 5}", "{contrast: []}"])
def test_a_group_must_hold_settings(settings):
    with pytest.raises(InputError, match="must hold settings"):
        planned(settings)


def test_a_files_idle_setting_gets_a_warning_since_other_runs_may_use_it():
    write(Path("config/methods/mine.yaml"), "settings: {contrast.beta: 5, lr: 0.1}")
    [warning] = planned(method="mine").warnings
    assert "mine.yaml sets contrast.beta, which changes none" in warning
    write(Path("config/suites/a.yaml"), "extends: smoke\nmethods: dt\nsettings: {rotation.std: 2}")
    assert any("sets rotation.std" in text for text in make_plan({"suite": "a"}).warnings)


def test_a_cap_that_ends_no_episode_gets_a_warning():
    assert not planned({"evaluation.step_limit": 1000}).warnings
    [warning] = planned({"evaluation.step_limit": 1001}).warnings
    assert "above every chosen environment's own limit" in warning


BACKBONE = """
import json, operator
from copy import deepcopy as Transformer  # another package's, with the name of one of condt's
from torch import nn

def read(given):
    return given.{setting}

class Base(nn.Identity):
    def __init__(self, given):
        super().__init__()
        self.kept = given

class Mine(Base):
    def __init__(self, s, layout, tokens):
        super().__init__(s)
        self.seen = {reads}
"""
WAYS = [
    "s.{setting}",
    "self.kept.{setting}",
    "read(s)",
    "read(given=self.kept)",
    "s.model_copy().{setting}",
    "s.model_dump()['{group}']['{key}']",
    "json.loads(s.model_dump_json())['{group}']['{key}']",
    "getattr(getattr(s, '{group}'), '{key}')",
    "getattr(s.{group}, '{key}')",
    "dict(s.{group})['{key}']",
    "vars(s)['{group}'].{key}",
    "operator.attrgetter('{setting}')(s)",
    "[one.{setting} for one in [s]][0]",
    "getattr(self, 'kept').{setting}",
    "Transformer(s).{setting}",
    "(lambda one: one.{setting})(s)",
]


def own_backbone(way, setting, settings):
    group, key = setting.split(".")
    reads = way.format(setting=setting, group=group, key=key)
    write(Path("config/methods/mine.py"), BACKBONE.format(setting=setting, reads=reads))
    write(Path("config/methods/mine.yaml"), f"backbone: mine.py:Mine\nsettings: {settings}")
    return planned(method="mine").runs[0]


@pytest.mark.parametrize(
    ("setting", "values"),
    [
        ("contrast.temperature", (0.5, 0.7)),
        ("model.pixels", ("centred", "unit")),
        ("evaluation.max_noops", (3, 4)),
    ],
)
def test_a_class_sees_a_setting_however_it_reads_it_and_an_edit_retrains(setting, values):
    for way in WAYS:
        runs = [own_backbone(way, setting, {setting: value}) for value in values]
        seen = tuple(build("backbone", run.settings, None, 3).seen for run in runs)
        assert seen == values, way
        assert runs[0].training_id != runs[1].training_id, way


def test_what_a_class_plainly_never_reads_retrains_nothing():
    unread = {"contrast.beta": 5, "rotation.buckets": 3, "model.pixels": "centred"}
    unread |= {"evaluation.target": 7}
    first, second = (own_backbone("read(self.kept)", "model.width", s) for s in ({}, unread))
    assert first.training_id == second.training_id


def test_the_examples_read_no_setting_that_would_retrain_them():
    shutil.copytree(REPOSITORY / "examples/config", "config")
    idle = "{model.pixels: centred, evaluation.target: 7, contrast.beta: 5}"
    write(Path("config/suites/mine.yaml"), f"extends: smoke\nsettings: {idle}")
    methods = ",".join(path.stem for path in Path("config/methods").glob("*.yaml"))
    before, after = (planned(method=methods, suite=suite).runs for suite in ("smoke", "mine"))
    assert sum(run.settings.has_user_part for run in before) >= 10
    assert [run.training_id for run in before] == [run.training_id for run in after]


def test_a_class_reads_a_setting_by_the_manuals_name():
    run = own_backbone("s.{setting}", "contrast.pretrain_lr", {"contrast.pretrain_lr": 0.5})
    assert build("backbone", run.settings, None, 3).seen == 0.5


def test_people_see_the_manuals_names_and_results_keep_their_paths():
    plan = planned("{training: {rate: 0.5, batch: 3}}")
    assert plan.report_dir.name.startswith("smoke-batch_size=3-lr=0.5-")
    write(Path("config/suites/mine.yaml"), "extends: smoke\nvary: {lr: [0.5]}")
    for name in ("dt@lr=0.5", "dt@training.rate=0.5"):
        _, run = plan_run({"suite": "mine"}, "hopper-tiny", name, 0)
        assert str(run) == "hopper-tiny / dt@lr=0.5 / seed 0"
        assert run.result_key.startswith("hopper-tiny/dt@training.rate=0.5/")
    with pytest.raises(InputError, match=r"Unknown variant 'dt@lr=0\.6'"):
        planned(method="dt@lr=0.6", suite="mine")
