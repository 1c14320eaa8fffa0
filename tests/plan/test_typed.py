"""Nothing that a user typed is lost without a word."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from condt.errors import InputError, unknown
from condt.evaluation.evaluate import plan_trials
from condt.models.parts import build
from condt.runs.plan import make_plan
from tests.workflow.driving import write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(text, method="dt"):
    write(Path("config/suites/mine.yaml"), f"extends: smoke\n{text}")
    return make_plan({"suite": "mine", "tasks": "hopper", "methods": method})


@pytest.mark.parametrize(
    "theirs",
    [
        "{lr: 0.02, batch_size: 3, grad_clip: 2, context_length: 7}",
        "{training: {LR: 0.02, batch_size: 3}, training.grad_clip: 2, model.context_length: 7}",
    ],
)
def test_the_fields_words_give_the_same_run(theirs):
    ours = "{training: {rate: 0.02, batch: 3, clip: 2}, model: {context: 7}}"
    assert planned(f"settings: {theirs}").runs == planned(f"settings: {ours}").runs


def test_a_later_layer_wins_in_either_spelling():
    plan = planned("settings: {lr: 0.1}\noverrides: {dt: {training.rate: 0.2}}\nvary: {lr: [0.3]}")
    found = {run.method: run.settings.training.rate for run in plan.runs}
    assert found == {"dt": 0.2, "dt@training.rate=0.3": 0.3}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("overrides: {hopper+dt: {lr: 1}, hopper + DT: {batch_size: 2}}", "given twice"),
        ("vary: {training.rate: [1], training . rate: [2]}", "given twice"),
        ("settings: {lr: 1, training.rate: 2}", "same setting"),
        ("settings: {evaluation.episodes: 1e9}", "less than or equal to 100000"),
        ("settings: {head: linear}", "'head' is no setting"),
    ],
)
def test_what_cannot_be_honoured_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        planned(text)


def test_a_suite_whose_method_was_removed_stops_no_other():
    text = "{extends: smoke, methods: [gone], overrides: {gone: {lr: 1}}}"
    write(Path("config/suites/old.yaml"), text)
    assert planned("").runs
    with pytest.raises(InputError, match="Unknown method 'gone'"):
        make_plan({"suite": "old"})


@pytest.mark.parametrize("key", ["hopper+pen", "gym+pong-tiny", "dt+condt", "dt+product"])
def test_an_override_that_can_never_apply_is_refused(key):
    assert planned("overrides: {pong+condt+product: {lr: 1}}").runs
    with pytest.raises(InputError, match=re.escape(f"'{key}' can never apply")):
        planned(f"overrides: {{{key}: {{lr: 1}}}}")


@pytest.mark.parametrize(
    "overrides",
    [
        "hopper+dt: {lr: 0.1}, gym: {training.rate: 0.2}",
        "adroit: {lr: 1}, pen: {lr: 2}, hammer: {lr: 2}, relocate: {lr: 2}, door: {lr: 3}",
        "condt: {lr: 0.1, model.layers: 2}, product: {lr: 0.2}",
    ],
)
def test_an_override_that_later_ones_always_replace_is_refused(overrides):
    with pytest.raises(InputError, match="never sets lr"):
        planned(f"overrides: {{{overrides}}}")


@pytest.mark.parametrize(
    ("overrides", "rate"),
    [
        ("gym: {lr: 0.2}, hopper+dt: {lr: 0.1}", 0.1),
        ("hopper: {lr: 0.1}, dt: {lr: 0.2}", 0.2),
        ("hopper: {lr: 0.1}, gym: {model.layers: 2}", 0.1),
    ],
)
def test_one_that_some_run_gets_is_not(overrides, rate):
    assert planned(f"overrides: {{{overrides}}}").runs[0].settings.training.rate == rate


@pytest.mark.parametrize(
    ("own", "suite", "words"),
    [
        ("overrides: {pen: {lr: 1}}", "", "own.yaml, the override 'pen' can never apply"),
        ("overrides: {pretrain: {lr: 1}, gym: {lr: 2}}", "", "'pretrain' never sets"),
        ("settings: {lr: 0.5}", "overrides: {own: {lr: 0.1}}", "to 0.1 for own, but 0.5 from"),
    ],
)
def test_so_is_one_in_a_methods_file_and_one_that_the_file_beats(own, suite, words):
    write(Path("config/methods/own.yaml"), f"only: gym\n{own}")
    with pytest.raises(InputError, match=words):
        planned(suite, "own")


def test_a_method_that_is_asked_for_but_applies_to_no_task_is_refused():
    write(Path("config/methods/own.yaml"), "only: atari")
    write(Path("config/suites/mine.yaml"), "extends: smoke\nmethods: dt, own")
    write(Path("config/suites/gym.yaml"), "extends: mine\ntasks: hopper-tiny")
    write(Path("config/suites/both.yaml"), "extends: gym\nmethods: dt, own")
    assert [*make_plan({"suite": "gym"}).methods] == ["dt"]
    assert make_plan({"suite": "mine"}).methods["own"].label == "own"
    assert [*make_plan({"suite": "mine", "tasks": "hopper"}).methods] == ["dt"]
    for config in ({"suite": "mine", "tasks": "hopper", "methods": "dt,own"}, {"suite": "both"}):
        with pytest.raises(InputError, match="own is only for atari"):
            make_plan(config)


@pytest.mark.parametrize("text", ["", "a: [", "mine: {unknown: 1}", "overrides: {hoper: {lr: 1}}"])
@pytest.mark.parametrize("kind", ["suite", "method", "task"])
def test_an_unfinished_file_stops_only_what_needs_it(kind, text):
    part = {"suite": "smoke", "methods": "dt"}
    before = make_plan(part).runs
    write(Path(f"config/{kind}s/mine.yaml"), text)
    assert make_plan(part).runs == before
    if kind != "task" or not text.startswith("overrides"):
        with pytest.raises(InputError, match=r"mine\.yaml"):
            make_plan(part | {kind + "s" * (kind != "suite"): "mine"})


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("suites/smoke", "a: ["),
        ("methods/dt", "a: ["),
        ("methods/joins", "a: ["),
        ("tasks/mine", "hopper-tiny: {env: ["),
        ("tasks/mine", "  - Hopper-Tiny: {env: ["),
    ],
)
def test_an_unfinished_file_is_never_passed_over_where_it_would_count(file, text):
    write(Path(f"config/{file}.yaml"), text)
    with pytest.raises(InputError, match=f"{file}.yaml"):
        make_plan({"suite": "smoke"})


def test_an_unfinished_file_changes_no_other_suites_runs():
    before = make_plan({"suite": "smoke"}).runs
    write(Path("config/methods/private.yaml"), "label: Private")
    write(Path("config/suites/draft.yaml"), "methods: [dt, private]\nseeds: [")
    write(Path("config/tasks/draft.yaml"), "#hopper-tiny: {}\nnew: {env: [")
    assert make_plan({"suite": "smoke"}).runs == before


def test_an_override_beside_a_tuning_of_its_setting_is_refused():
    tune = "tune: {grid: {lr: [0.1, 0.2]}, seeds: [100]}"
    with pytest.raises(InputError, match="tunes lr, so its override 'hopper'"):
        planned(f"{tune}\noverrides: {{hopper: {{lr: 0.5}}}}")


def test_a_default_target_falls_by_clipped_rewards_and_only_wrong_runs_are_new():
    def run(game, evaluation=""):
        config = {"suite": "smoke", "tasks": f"{game}-dqn", "methods": "dt"}
        return make_plan(config | {"settings": f"{{evaluation: {{{evaluation}}}}}"}).runs[0]

    def is_clipped(run):
        data = SimpleNamespace(return_p90=264, return_min=0, return_max=300)
        return plan_trials(run, data)[0].clipped

    assert is_clipped(run("qbert")) and not is_clipped(run("qbert", "target: 14000"))
    assert run("qbert").result_key == run("qbert", "subtract: clipped").result_key
    assert run("pong").evaluation_id == "4f762145dc55" != run("qbert").evaluation_id
    with pytest.raises(InputError, match="sum of clipped rewards"):
        run("qbert", "subtract: raw")


LOSS = """
{imports}
from torch import nn
class Loss(nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.seen = {reads}
    def forward(self, latents): ...
"""


def own_loss(reads="None", imports="", contrast="{}"):
    write(Path("config/methods/own.py"), LOSS.format(reads=reads, imports=imports))
    write(Path("config/methods/own.yaml"), f"loss: own.py:Loss\nsettings: {{contrast: {contrast}}}")
    return planned("", "own").runs[0]


@pytest.mark.parametrize(
    "reads",
    ["settings.buckets", "settings.model_dump()['buckets']", "getattr(settings, 'buckets')"],
)
def test_a_users_loss_reads_contrast_as_written(reads):
    run = own_loss(reads, contrast="{positives: window, buckets: 7}")
    assert build("loss", run.settings).seen == 7


def test_a_setting_that_it_does_not_read_changes_no_identity():
    first, second = (
        own_loss("settings.temperature", contrast=f"{{positives: window, buckets: {count}}}")
        for count in (7, 9)
    )
    assert first.training_id == second.training_id


def test_an_import_for_its_side_effects_is_run_and_is_in_the_identity(monkeypatch):
    monkeypatch.delitem(sys.modules, "iniconfig", raising=False)  # any small installed package
    plain, unused = own_loss(), own_loss(imports="import math, numpy")
    build("loss", (run := own_loss(imports="import iniconfig")).settings)
    assert "iniconfig" in sys.modules
    assert plain.training_id == unused.training_id != run.training_id


def test_none_is_a_value_where_the_default_is_none():
    plan = planned("settings: {evaluation: {step_limit: none, target: None}, rotation.top: NONE}")
    assert plan.runs[0].step_limit == 1000
    plan = planned("vary: {evaluation.step_limit: [5, none]}")
    assert [(p.value, p.run.step_limit) for p in plan.points] == [(5, 5), ("none", 1000)]


def test_the_config_may_end_in_yml_but_not_be_there_twice():
    write(Path("config/config.yml"), "suite: smoke")
    assert make_plan({}).request.suite == "smoke"
    write(Path("config/config.yaml"), "seeds: 2")
    with pytest.raises(InputError, match="both define 'config'"):
        make_plan({})


def test_a_task_cannot_take_the_caches_folder():
    write(Path("config/tasks/a.yaml"), "Cache: {env: pen, source: {kind: collected, episodes: 3}}")
    with pytest.raises(InputError, match="rename 'cache'"):
        make_plan({"tasks": "cache"})


def test_a_rule_that_would_see_the_held_out_episodes_is_refused():
    with pytest.raises(InputError, match="iql is a rule, so it would train on all of hopper-tiny"):
        planned("settings: {training.held_out: 0.5}", "dt,iql")


def test_a_name_is_suggested_only_when_it_is_close():
    keys = ["conditioning", "loss", "options"]
    assert "Did you mean 'conditioning'?" in unknown("key", "conditoning", keys)
    assert unknown("key", "optimizer", keys) == (
        "Unknown key 'optimizer'. Choose from: conditioning, loss, options."
    )
