import pytest

from condt.errors import InputError
from condt.runs.plan import make_plan, plan_run
from tests.workflow.driving import write


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def sweep(vary):
        suite = f"extends: smoke\ntasks: pen-tiny\nmethods: dt, condt\nvary: {{{vary}}}"
        write(tmp_path / "config/suites/swept.yaml", suite)
        return make_plan({"suite": "swept"})

    return sweep


def test_each_value_is_one_run_of_each_method_that_it_affects(sweep):
    plan = sweep("contrast.beta: [1e-2, 0.1, 1, 1.0]")
    assert {run.method: run.settings.beta for run in plan.runs} == {
        "dt": 0,
        "condt": 0.1,
        "condt@contrast.beta=0.01": 0.01,
        "condt@contrast.beta=1": 1,
    }
    assert [(point.value, point.run.settings.beta) for point in plan.points] == [
        (0.01, 0.01),
        (0.1, 0.1),
        (1, 1),
    ]
    assert (
        plan.runs[:2] == make_plan({"suite": "smoke", "tasks": "pen", "methods": "dt,condt"}).runs
    )


def test_settings_vary_one_at_a_time(sweep):
    runs = sweep("contrast.temperature: [0.5], contrast.buckets: [16]").runs[1:]
    found = [(run.settings.contrast.temperature, run.settings.contrast.buckets) for run in runs]
    assert found == [(0.1, 8), (0.5, 8), (0.1, 16)]


def test_variants_of_the_evaluation_share_a_checkpoint(sweep):
    runs = sweep("evaluation.target: [100, 200]").runs
    assert len({run.result_key for run in runs}) == 6
    assert len({run.training_key for run in runs}) == 2


def test_a_job_finds_each_variant_by_its_name(sweep):
    for run in sweep("training.rate: [1e-5, 3e-3], contrast.unit_length: [false]").runs:
        assert plan_run({"suite": "swept"}, run.task, run.method, run.seed)[1] == run


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("contrast.bta: [1]", "Did you mean 'beta'"),
        ("beta: [1]", "Did you mean 'contrast.beta'"),
        ("contrast: [1]", "Name a setting with its group"),
        ("contrast.beta: [-1]", "greater than or equal to 0"),
        ("contrast.beta: []", "at least 1"),
        ("rotation.buckets: [5, 6]", "changes none of its runs"),
    ],
)
def test_a_bad_sweep_is_refused(sweep, vary, message):
    with pytest.raises(InputError, match=message):
        sweep(vary)
