import subprocess
import sys

import pytest

import condt
from condt.config.catalogue import Catalogue
from condt.envs.environment import FAMILIES
from condt.errors import InputError
from condt.runs.plan import make_plan

ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    """Writes a file into the config folder of an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        path = tmp_path / "config" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    return write


def keys(**config):
    return {(r.task, r.method, r.seed): r for r in make_plan(config).runs}


def test_every_suite_plans_with_no_data_and_without_torch_or_a_simulator():
    script = (
        "import sys, condt.cli, condt.jobs.summary\n"
        "from condt.runs.plan import make_plan\n"
        f"for suite in {list(Catalogue.load().suites)}: make_plan({{'suite': suite}})\n"
        "print({'torch', 'gymnasium', 'mujoco', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_identities_do_not_drift():
    """Stored results are found by these names. A new setting must leave them as they are."""
    run = keys(suite="paper", tasks="hopper-medium", methods="condt", seeds=1).popitem()[1]
    assert run.result_key == "hopper-medium/condt/seed0-e9e6849d0553-fccca699fcbd"


@pytest.mark.parametrize(
    ("edit", "retrained", "reevaluated"),
    [
        ("settings: {training: {rate: 2e-3, steps: 1.0e+3}}", set(), set()),
        ("settings: {contrast: {temperature: 0.5}}", {"condt", "condt-no-prod"}, set()),
        ("settings: {contrast: {beta: 1}}", {"condt", "condt-no-prod", "condt-rcrl"}, set()),
        ("settings: {contrast: {pretrain_steps: 7}}", set(), set()),
        ("settings: {rotation: {buckets: 5}}", {"dt-rot"}, set()),
        ("overrides: {hopper+dt: {training: {threads: 2}}}", {"dt"}, set()),
        ("overrides: {pen: {model: {width: 8}}}", set(), set()),
        ("overrides: {dt-prod: {evaluation: {target: 5}}}", set(), {"dt-prod"}),
    ],
)
def test_an_edit_renames_only_the_runs_that_it_concerns(write, edit, retrained, reevaluated):
    write("suites/base.yaml", "extends: quick\nsettings: {training: {rate: 0.002, steps: 1000}}")
    write("suites/mine.yaml", f"extends: base\n{edit}")
    before, after = (keys(suite=s, tasks="hopper", seeds=1).values() for s in ("base", "mine"))
    pairs = list(zip(before, after, strict=True))
    assert {a.method for a, b in pairs if a.training_id != b.training_id} == retrained
    assert {a.method for a, b in pairs if a.evaluation_id != b.evaluation_id} == reevaluated


def test_a_local_file_with_no_pinned_checksum_is_known_by_its_content(write, tmp_path):
    write("tasks/mine.yaml", "demos: {env: door, source: {kind: file, path: a.hdf5}}")
    with pytest.raises(InputError, match=r"a\.hdf5 does not exist.*data_dir"):
        keys(tasks="demos")
    names = set()
    for content in (b"one", b"two"):
        (tmp_path / "a.hdf5").write_bytes(content)
        names.add(keys(tasks="demos", data_dir=".")["demos", "dt", 0].training_id)
    assert len(names) == 2


@pytest.mark.parametrize(
    ("config", "field", "expected"),
    [
        ({"seeds": 2}, "seeds", [0, 1]),
        ({"seeds": ["5", "4", "5"]}, "seeds", [4, 5]),
        ({"seeds": "4,5"}, "seeds", [4, 5]),
        ({"seeds": "[4]"}, "seeds", [4]),
        ({"methods": "ConDT, dt"}, "methods", ["condt", "dt"]),
        ({"tasks": "pen,atari"}, "tasks", ["pen-collected", "pong-collected"]),
        ({"tasks": "pen-human"}, "tasks", ["pen-human"]),
        ({"suite": "paper", "tasks": "hopper-medium"}, "tasks", ["hopper-medium"]),
        ({"suite": "D4RL-sample", "tasks": "hopper-medium"}, "tasks", ["hopper-medium-sample"]),
    ],
)
def test_a_part_of_a_suite_is_chosen_as_people_type_it(config, field, expected):
    assert list(getattr(make_plan(config), field)) == expected


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"sweet": "paper"}, "Unknown key 'sweet'. Did you mean"),
        ({"method": "dt"}, "Did you mean 'methods'"),
        ({"suite": "papr"}, "Did you mean 'paper'"),
        ({"methods": "dt,condit"}, "Did you mean 'condt'"),
        ({"tasks": "hoper"}, "Did you mean 'hopper'"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": "[-1]"}, "greater than or equal to 0"),
        ({"seeds": 10**12}, "limit of 20,000 runs"),
        ({"suite": "paper", "seeds": 500}, "make 48,000 runs, above the limit"),
        ({"methods": "dt-scaled"}, "dt-scaled is for qbert, seaquest"),
    ],
)
def test_a_bad_request_is_refused_with_the_nearest_name(config, message):
    with pytest.raises(InputError, match=message):
        make_plan(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("settings: {training: {stpes: 3}}", "training: Unknown key 'stpes'. Did you mean 'steps'"),
        ("settings: {contrast: {schedule: pretraining}}", "Did you mean 'pretrain'"),
        ("settings: {training: {rate: -1}}", "lr: .* greater than 0, not -1"),
        ("settings: {training: {rate: .nan}}", "finite"),
        ("settings: {model: {heads: 7}}", "multiple of heads"),
        ("overrides: {hoper: {}}", "Unknown scope 'hoper'. Did you mean 'hopper'"),
        ("overrides: {gym+pretrain: {}}", "Unknown scope 'pretrain'"),
        ("settings: {training: {steps: 5}}", "lower warmup_steps"),
        ("seeds: [1]\nseeds: [2]", "'seeds' is given twice"),
        ("seeds: [1", "not valid YAML"),
        ("settings: {training.rate: 1, Training: {rate: 2}}", "given twice"),
        pytest.param("#" * 1_000_000, "limit of 1,000,000 bytes", id="large"),
        pytest.param("a: " + "[" * 500, "in 32 levels", id="deep"),
        pytest.param(ALIASES, "limit of 100,000 values", id="aliases"),
        ("a: &a [*a]", "limit of 100,000 values"),
        ("tasks: [hopper-colected]", "Did you mean 'hopper-collected'"),
    ],
)
def test_a_bad_suite_is_refused_before_any_job(write, text, message):
    write("suites/mine.yaml", f"extends: quick\n{text}")
    with pytest.raises(InputError, match=message):
        make_plan({"suite": "mine"})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffextends: quick\r\nsettings:\r\n  training: {rate: 1e-4, precision: bf16}\r\n",
        "Extends: Quick\nSETTINGS: {Training: {Rate: 1E-4, Precision: BF16}}",
        "extends: quick\nsettings: {training.rate: '0.0001', training.precision: bf16}",
    ],
)
def test_a_suite_as_people_type_and_save_it_plans_the_same_runs(write, text):
    clean = "extends: quick\nsettings: {training: {rate: 0.0001, precision: bf16}}"
    write("suites/clean.yaml", clean)
    write("suites/Typed.yml", text)
    runs = keys(suite="typed")
    assert runs == keys(suite="clean")
    assert {run.settings.training.rate for run in runs.values()} == {0.0001}


@pytest.mark.parametrize(
    ("name", "raw", "score"),
    [
        ("hopper", 3234.3, 100),
        ("halfcheetah", 4770.33, 40.68),
        ("walker2d", 1.629008, 0),
        ("pen", 3353, 109.27),
        ("breakout", 76.9, 261.11),
        ("pong", -3.05, 50),
    ],
)
def test_normalized_scores_match_worked_values(name, raw, score):
    """https://github.com/kzl/decision-transformer/issues/21
    https://github.com/beanie00/Decision-ConvFormer/issues/5
    """
    assert condt.normalized_score(name, raw) == pytest.approx(score, abs=0.01)


def test_a_family_keeps_the_settings_that_it_uses(monkeypatch):
    part = {"suite": "smoke", "tasks": "hopper", "methods": "dt"}
    part["settings"] = {"evaluation": {"subtract": "clipped", "sticky_actions": 0.25}}
    gym = FAMILIES["gym"]
    changes = {"clipped_rewards": True, "options": ("sticky_actions",)}
    monkeypatch.setitem(FAMILIES, "gym", gym.model_copy(update=changes))
    kept = make_plan(part).runs[0].settings.evaluation
    assert (kept.subtract, kept.sticky_actions) == ("clipped", 0.25)
    with pytest.raises(InputError, match="max_noops changes none"):
        make_plan(part | {"settings": {"evaluation.max_noops": 1}})
