"""Nothing that a user typed is lost without a word."""

from pathlib import Path

import pytest

from condt.errors import InputError, unknown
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
def test_an_override_that_can_never_apply_is_named(key):
    [warning] = planned(f"overrides: {{{key}: {{lr: 1}}, pong+condt+product: {{lr: 1}}}}").warnings
    assert f"'{key}' can never apply" in warning


def test_so_is_one_in_a_methods_file_and_one_that_the_file_beats():
    text = "{label: M, only: gym, settings: {lr: 0.5}, overrides: {pen: {lr: 1}, pretrain: {}}}"
    write(Path("config/methods/own.yaml"), text)
    never, beaten = planned("overrides: {own: {lr: 0.1}}", "own").warnings
    assert "own.yaml, the override 'pen' can never apply" in never
    assert "sets training.rate to 0.1 for own, but 0.5 from" in beaten


@pytest.mark.parametrize("suite", ["paper", "audit", "study", "d4rl-sample", "quick"])
def test_the_built_in_suites_have_no_warning(suite):
    assert make_plan({"suite": suite, "seeds": 1}).warnings == []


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
        make_plan({})


def test_a_rule_that_sees_the_held_out_episodes_is_named():
    [warning] = planned("settings: {training.held_out: 0.5}", "dt,iql").warnings
    assert warning.startswith("iql is a rule, so it trains on all of hopper-tiny")


def test_a_name_is_suggested_only_when_it_is_close():
    keys = ["conditioning", "loss", "options"]
    assert "Did you mean 'conditioning'?" in unknown("key", "conditoning", keys)
    assert unknown("key", "optimizer", keys) == (
        "Unknown key 'optimizer'. Choose from: conditioning, loss, options."
    )
