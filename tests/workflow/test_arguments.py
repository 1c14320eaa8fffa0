"""What a user types arrives as typed: from Snakemake's command line, and from YAML."""

import os
from contextlib import chdir
from pathlib import Path

import pytest
from snakemake.cli import parse_config
from snakemake.settings.types import ConfigSettings

from condt.config.catalogue import Catalogue
from condt.errors import InputError
from condt.jobs.arguments import check_folders, config_as_typed, for_snakemake
from condt.runs.plan import make_plan
from condt.runs.request import read_request
from tests.workflow.driving import CONDT, SNAKEMAKE, call, write

NAMES = ["1.10", "1e3", "010", "0x1f", "1_000", "no", "on", "true", "2024-01-05", "7", "1.5", "nan"]
FOLDERS = [*NAMES, "12:30", "1:30.5", "+1", ".5", "1.", "-0", ".inf", "Yes", "1E3", "2024-13-01"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path):
    with chdir(tmp_path):
        yield


def through_snakemake(*arguments, files=()):
    given = ConfigSettings(parse_config(arguments), list(map(Path, files)), arguments)
    return config_as_typed(given.overwrite_config, given)


@pytest.fixture(params=["--config", "--configfile", "config.yaml"])
def request_of(request):
    def request_of(key, word):
        if request.param == "--config":
            return read_request(through_snakemake(f"{key}={word}"))
        if request.param == "--configfile":
            write(Path("mine.yaml"), f"{key}: {word}")
            return read_request(through_snakemake(files=["mine.yaml"]))
        write(Path("config/config.yaml"), f"{key}: {word}")
        return read_request({})

    return request_of


def test_names_and_folders_stay_as_typed(request_of):
    for word in FOLDERS[:-1]:  # Snakemake itself refuses a file that holds the last
        assert request_of("reports_dir", word).reports_dir == Path(word)
    for word in NAMES:
        assert request_of("suite", word).suite == word
        assert request_of("tasks", word).tasks == [word]
        assert request_of("methods", f"[dt, {word}]").methods == ["dt", word]


@pytest.mark.parametrize(
    ("word", "seeds"),
    [
        ("010", range(10)),
        ("08", range(8)),
        ("1_000", range(1000)),
        ("+2", range(2)),
        ("[010, 09]", [10, 9]),
        ("010,011", [10, 11]),
        ("[9007199254740993]", [2**53 + 1]),
    ],
)
def test_seeds_are_decimal(request_of, word, seeds):
    assert request_of("seeds", word).seeds == list(seeds)


@pytest.mark.parametrize("word", ["1:30", "2.0", "1e1", "0x2", "yes", "true", "0", "-1", "0-4"])
def test_seeds_that_could_mean_two_things_are_refused(request_of, word):
    with pytest.raises(InputError, match="seeds"):
        request_of("seeds", word)


def test_the_command_line_wins_over_files_and_an_empty_value_is_none():
    write(Path("a.yaml"), "suite: 1.10\nreports_dir: 2.10\ndata_dir: 3.10")
    write(Path("b.json"), '{\n\t"data_dir": "4.10"\n}')
    config = through_snakemake("suite='5.10'", "tasks=", files=["a.yaml", "b.json"])
    assert config == {"suite": "5.10", "reports_dir": "2.10", "data_dir": "4.10"}


@pytest.mark.parametrize("word", NAMES)
def test_a_suite_a_method_and_a_task_may_have_such_a_name(word):
    write(Path(f"config/suites/{word}.yaml"), "extends: smoke")
    write(Path(f"config/methods/m{word}.yaml"), f"label: {word}")
    task = "{env: hopper, source: {kind: collected, episodes: 1}}"
    write(Path("config/tasks/mine.yaml"), f"{word}: {task}")
    override = f"overrides:\n  {word}: {{training.steps: 33}}"
    write(Path("config/suites/mine.yaml"), f"extends: {word}\ntasks: [{word}]\n{override}")
    plan = make_plan({"suite": "mine", "methods": f"m{word}"})
    [run] = plan.runs
    assert (run.task, plan.methods[run.method].label) == (word, word)
    assert run.settings.training.steps == 33


def test_settings_are_decimal_and_options_keep_their_types():
    options = "{a: 010, b: -0_10, c: 12:30, d: 1.10, e: 1e3, f: no, g: 1_000, h: '010', i: 0x10}"
    settings = f"settings: {{training.steps: 0100, options: {options}}}"
    write(Path("config/methods/mine.yaml"), f"label: Mine\n{settings}")
    assert Catalogue.load().methods["mine"].settings == {
        "training": {"steps": 100},
        "options": dict(
            zip("abcdefghi", [10, -10, "12:30", 1.1, 1e3, False, 1000, "010", 16], strict=True)
        ),
    }


def test_a_tasks_numbers_are_numbers_however_they_are_spelt():
    def task(limit, episodes, gravity):
        text = f"""
            a: &a {{env: hopper, source: {{kind: collected, episodes: {episodes}}}}}
            b: {{<<: *a}}
            c:
              source: {{kind: file, path: x}}
              env:
                id: A-v0
                step_limit: {limit}
                kwargs: {{g: {gravity}}}
                action_bounds: [-0.50, 2.]
        """
        write(Path("config/tasks/mine.yaml"), text)
        return [Catalogue.load().tasks[name] for name in "abc"]

    assert task("1_000", "010", "9.80") == task("1e3", "1.0e+1", "98e-1") == task(1000, 10, 9.8)


@pytest.mark.parametrize("key", ["results_dir", "reports_dir"])
@pytest.mark.parametrize("folder", ["{date}", "runs/{a,b}/x", "{{x}}", "{0}"])
def test_a_folder_that_snakemake_takes_for_a_wildcard_is_refused_by_name(key, folder):
    with pytest.raises(InputError, match=f"{key} is .* without braces"):
        check_folders(read_request(through_snakemake(f"{key}={folder}")))


def test_the_workflow_plans_with_what_was_typed(tmp_path):
    config = ["suite=smoke", "tasks=hopper", "methods=dt", "seeds=010", "reports_dir=1.10"]
    output = call(tmp_path, *SNAKEMAKE, "-n", "--config", *config, "data_dir={data}")
    assert "Runs     10," in output and "Report   1.10/smoke" in output


@pytest.mark.slow
@pytest.mark.ci
def test_a_run_needs_no_home_and_bears_braces_around_it(tmp_path):
    (folder := tmp_path / "{work}").mkdir()
    homeless = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MPL"))}
    config = ["suite=smoke", "tasks=hopper", "methods=dt", "reports_dir=1.10", "data_dir={data}"]
    command = [*CONDT, "run", "-c1", "all", "--config", *config, "results_dir={my results}"]
    output = call(folder, *command, env=homeless | {"HOME": os.devnull})
    assert (folder / "1.10/smoke/index.html").exists()
    assert "MPLCONFIGDIR" not in output  # matplotlib warns of a home that it cannot use


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("suite: smoke\ntasks:\n\t- pen", "Line 3 has a tab"),
        ("suite:\xa0smoke\nseeds: 2", "Line 1 has a no-break space"),
        ("seeds: 2\nsuite:\xa0smoke\ntasks: pen", "Line 2 has a no-break space"),
        ("```yaml\nsuite: smoke\n```", "Line 1 has a Markdown fence"),
    ],
)
def test_a_character_that_breaks_a_file_is_named(text, hint):
    write(Path("config/config.yaml"), text)
    with pytest.raises(InputError, match=hint):
        read_request({})


def test_settings_on_the_command_line_give_the_runs_of_a_suite_that_has_them():
    write(Path("config/suites/mine.yaml"), "extends: smoke\nsettings: {lr: 1e-3, model.width: 64}")
    typed = through_snakemake("suite=smoke", "lr=1e-3", "settings={model: {width: 64}}")
    assert make_plan(typed).runs == make_plan({"suite": "mine"}).runs
    assert make_plan(typed).runs != make_plan({"suite": "smoke"}).runs


def test_settings_on_the_command_line_win_over_overrides_methods_and_files():
    write(Path("config/methods/mine.yaml"), "label: Mine\nsettings: {lr: 0.5}")
    write(Path("config/config.yaml"), "settings: {model.layers: 2, model.heads: 2}")
    write(Path("a.yaml"), "lr: 0.25\nsettings: {model: {heads: 4}}")
    typed = ["suite=paper", "tasks=pong", "methods=mine", "lr=1e-3", "settings={batch_size: 7}"]
    settings = make_plan(through_snakemake(*typed, files=["a.yaml"])).runs[0].settings
    assert (settings.training.rate, settings.training.batch) == (0.001, 7)
    assert (settings.model.layers, settings.model.heads, settings.model.context) == (2, 4, 30)


def test_changed_settings_have_a_report_of_their_own_which_names_them():
    plain, short, long, other = (
        make_plan(through_snakemake("suite=smoke", *words))
        for words in ([], ["lr=1e-3"], ["settings={training: {rate: 0.001}}"], ["lr=2e-3"])
    )
    assert len({plan.report_dir for plan in (plain, short, other)}) == 3
    assert short.report_dir == long.report_dir and short.report_dir.parent == Path("reports")
    assert short.description.endswith("lr = 0.001")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["settings={model: {widht: 64}}"], "Did you mean 'width'"),
        (["settings={width: 64}"], "Unknown key 'width'"),
        (["settings=64"], "as a mapping"),
        (["settings={model: {width: 64}"], "not valid YAML"),
        (["settings={loss: rcrl}"], "no setting"),
        (["settings={options: {a: 1}}"], "Unknown option 'a'"),
        (["lr=fast"], "valid number"),
        (["lr=1e-3", "learning_rate=1e-4"], "same setting"),
        (["lr=1e-3", "settings={lr: 1e-4}"], "twice"),
        (["suite=swept", "lr=1e-3"], "tunes or varies lr"),
    ],
)
def test_settings_that_cannot_take_effect_are_refused(words, message):
    write(Path("config/suites/swept.yaml"), "extends: smoke\nvary: {lr: [0.1, 0.2]}")
    with pytest.raises(InputError, match=message):
        make_plan(through_snakemake(*words))


def through_condt_run(*arguments):
    passed = for_snakemake(["--cores", "1", "all", *arguments])
    assert passed[:4] == ["--cores", "1", "all", "--config"]
    return through_snakemake(*passed[4:])


def test_condt_run_takes_dotted_keys_and_several_configs():
    typed = through_condt_run(
        *("--config", "suite=smoke", "model.width=32", "lr=1e-5"),
        *("-C", "settings={model: {layers: 2}}", "evaluation.sweep=[0, 1]", "reports_dir=1.10"),
    )
    request = read_request(typed)
    assert request.reports_dir == Path("1.10")
    assert request.changed_settings == {
        "model.width": 32,
        "model.layers": 2,
        "training.rate": 1e-5,
        "evaluation.sweep": [0, 1],
    }


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("model.widht=32", "Did you mean 'width'"),
        ("beta=5", r"Did you mean 'contrast\.beta'"),
        ("evaluation.target=off", "not a switch"),
        ("model.width=", "model.width: Input should be a valid integer"),
        ("figures", "Put targets before --config"),
    ],
)
def test_condt_run_names_what_is_wrong_with_a_key(word, message):
    with pytest.raises(InputError, match=message):
        make_plan(through_condt_run("--config", "suite=smoke", word))


@pytest.mark.parametrize("option", ["--config", "--configfile"])
def test_an_option_that_snakemake_would_drop_is_refused(option, monkeypatch):
    monkeypatch.setattr("sys.argv", ["snakemake", option, "first", option, "second"])
    with pytest.raises(InputError, match=f"{option} is given twice"):
        through_snakemake("suite=smoke")


def test_settings_that_are_given_twice_are_refused(tmp_path):
    twice = "--settings", "{lr: 1}", "--settings={batch_size: 2}"
    assert "--settings is given twice" in call(tmp_path, *CONDT, "status", *twice, fails=True)
