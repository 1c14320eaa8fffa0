"""Users' methods, external baselines and sweeps in the report."""

import re
import shutil
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from pytest import approx

from condt.files import HOME
from condt.report import build, layout
from condt.report.analysis.grid import Grid
from condt.report.page.summary import summarise
from condt.report.styles import styles
from support.synthetic import configure, edit, write
from tests.report.reading import drawings, drawn, notes

RULES = {"iql": "#| label: IQL", "own": "#| label: Own\n#| hands_back: result"}
SCORES = {"dt": 20, "dt-prod": 25, "condt": 30, "mine": 40, "iql": 50, "own": 60}
VARY = (
    "extends: paper\nvary: {contrast.temperature: [1, 0.1, 0.01], contrast.unit_length: [no, yes]}"
)


@pytest.fixture(autouse=True)
def additions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configure(tmp_path, "methods/mine.yaml", "label: Mine")
    configure(tmp_path, "suites/varied.yaml", VARY)
    for name, header in RULES.items():
        configure(tmp_path, f"../workflow/baselines/{name}.smk", header)


def score(run):
    """Two seeds lie 1 below and 1 above a mean that names the method and the temperature."""
    by_temperature = {1: 7, 0.1: 0, 0.01: -4}[run.settings.contrast.temperature]
    return SCORES[run.base_method] + by_temperature + 2 * run.seed - 1


def added(folder, tasks="hopper-medium,walker2d-medium"):
    return write(folder, score, tasks=tasks, methods=[*SCORES], seeds=2)


def varied(folder, score=score, suite="varied"):
    return write(folder, score, suite=suite, tasks="pong", methods="dt,condt", seeds=2)


def test_added_methods_are_in_every_table_that_can_hold_them(tmp_path, read):
    files = read(added(tmp_path))
    tables = {t.partition("\n")[0]: t for t in files["scores.md"].split("## ")[1:]}
    assert len(tables) == 7
    for title, table in tables.items():
        assert ("| Mine |" in table) == ("published" not in title)
        for label in ("| IQL |", "| Own (self-reported) |"):
            assert (label in table) == ("published" not in title and title != "Embeddings")
    gains = " | ".join(f"+{gain}.0 [too few seeds]" for gain in (5, 10, 20, 30, 40))
    assert f"| Average of 2 tasks | {gains} |" in files["scores.md"]
    assert [row["improvement"] for row in files["aggregates.csv"]] == ["", *"11111"]
    assert "| Gym | IQL | – | – | – |" in files["scores.md"]
    rows = {row["method"]: (row["precision"], row["self_reported"]) for row in files["runs.csv"]}
    assert (rows["dt"], rows["iql"], rows["own"]) == (
        ("fp32", "False"),
        ("", "False"),
        ("", "True"),
    )


def test_added_methods_are_in_every_figure_that_can_hold_them(tmp_path):
    plan = added(tmp_path, "hopper-medium")
    made = {name: drawing.figure for name, drawing in drawings(plan).items()}
    colours = {method: one.colour.lower() for method, one in styles(Grid.load(plan)).items()}
    assert [to_hex(bar.get_fc()) for bar in made["returns"].axes[0].patches] == [*colours.values()]
    for name in ("aggregates", "profiles", "curves", "targets"):
        lines = {to_hex(line.get_color()): line for line in made[name].axes[0].lines}
        assert lines.keys() >= {*colours.values()}, name
        if name in ("curves", "targets"):
            assert lines[colours["iql"]].get_ydata() == approx([(3234.3 - 20.272305) / 2] * 2)
    for name in ("embeddings", "similarity"):
        names = [text.get_text() for text in made[name].axes[0].get_xticklabels()]
        assert names[-1] == "Mine" and "IQL" not in names


def test_external_baselines_alone_give_a_report(tmp_path, read):
    plan = write(tmp_path, score, tasks="pong", methods="iql,own", seeds=1)
    assert [row["normalized_score"] for row in read(plan)["runs.csv"]] == ["49", "59"]
    files = build.report_files(Grid.load(plan))
    assert re.findall(r'id="figure-(\w+)', files["index.html"]) == ["returns"]
    assert "figures/similarity.pdf" in files


def test_an_inference_only_method_is_costed_as_its_parent(tmp_path, read):
    shutil.copytree(
        HOME / "examples/config/methods", tmp_path / "config/methods", dirs_exist_ok=True
    )
    plan = write(tmp_path, tasks="pen", methods="dt,held-return,gaussian,next-state", seeds=1)
    files = read(plan)
    assert "DT (held return) trains nothing: its training is DT's." in files["scores.md"]
    # A user's head or objective does arithmetic that condt cannot count.
    assert [row["flops_relative_to_baseline"] for row in files["costs.csv"]] == ["1", "1", "", ""]
    key = summarise(Grid.load(plan)).methods
    assert key["held-return"].endswith("its own inference, HeldReturn; the checkpoints of DT")
    assert key["next-state"].endswith("its own objective, NextState")
    assert "levels cannot be compared" in notes(plan, "losses")


def test_a_self_reported_simulator_is_named_but_excludes_no_run(tmp_path, read):
    plan = write(
        tmp_path,
        lambda r: None if (r.method, r.seed) == ("dt", 1) else 9,
        tasks="hopper-medium",
        methods="own,dt",
        seeds=2,
    )
    older = {"versions": {"mujoco": "2.1"}}
    for seed in plan.seeds:
        edit(plan, "hopper-medium", "own", seed, lambda d: d["evaluation"]["machine"].update(older))
    mixed = [p for p in read(plan)["problems.csv"] if p["problem"] == "mixed version"]
    assert [(p["method"], p["outcome"]) for p in mixed] == [("own", "counted")] * 2


def test_another_precision_is_named(tmp_path, read):
    plan = write(tmp_path, score, tasks="pong", methods="dt,condt", seeds=2)
    edit(plan, "pong-dqn", "condt", 1, lambda d: d["training"]["machine"].update(precision="bf16"))
    files = read(plan)
    assert [row["precision"] for row in files["runs.csv"]] == ["fp32"] * 3 + ["bf16"]
    [problem] = files["problems.csv"]
    assert problem["outcome"] == "counted" and problem["detail"].startswith("precision is bf16")


def test_any_number_of_methods_get_colours_of_their_own(tmp_path):
    names = [f"m{index}" for index in range(20)]
    for name in names:
        configure(tmp_path, f"methods/{name}.yaml", f"label: {name}")
    plan = write(tmp_path, lambda run: None, tasks="pong", methods=["dt", "condt", *names], seeds=1)
    colours = [np.array(to_rgb(colour)) for colour, *_ in styles(Grid.load(plan)).values()]
    assert min(np.linalg.norm(a - b) for a, b in combinations([np.ones(3), *colours], 2)) > 0.2


def test_a_sweep_has_a_table_and_a_csv_of_worked_values(tmp_path, read):
    files = read(varied(tmp_path))
    rows = [
        (r["setting"], r["value"], r["seeds"], r["normalized_mean"]) for r in files["sweeps.csv"]
    ]
    assert rows == [
        ("contrast.temperature", "0.01", "2", "26"),
        ("contrast.temperature", "0.1", "2", "30"),
        ("contrast.temperature", "1", "2", "37"),
        ("contrast.unit_length", "false", "2", "30"),
        ("contrast.unit_length", "true", "2", "30"),
    ]
    assert (
        "| pong-dqn | ConDT | normalized | 26.0 ± 1.4 | 30.0 ± 1.4 | 37.0 ± 1.4 |"
        in files["scores.md"]
    )
    assert "| Task | Method | Unit | 0.01 | 0.1 | 1 |" in files["scores.md"]


def test_a_sweep_changes_no_other_score(tmp_path, read):
    swept, plain = read(varied(tmp_path)), read(varied(tmp_path, suite="paper"))
    for name in ("scores.csv", "aggregates.csv", "claims.csv", "costs.csv", "published.csv"):
        assert swept[name] == plain[name]
    assert len(swept["runs.csv"]) == len(plain["runs.csv"]) + 3 * 2


def test_a_setting_of_words_gets_points_with_no_line_between(tmp_path):
    def by_flag(run):
        return score(run) - 9 * (not run.settings.contrast.unit_length)

    [axes] = drawn(varied(tmp_path, by_flag), "sweep-contrast.unit_length").axes
    assert [text.get_text() for text in axes.get_xticklabels()] == ["false", "true"]
    assert axes.lines[0].get_xydata() == approx(np.array([[0, 21], [1, 30]]))
    assert axes.lines[0].get_linestyle() == "None"


def test_a_sweeps_figure_plots_score_against_the_setting(tmp_path):
    [axes] = drawn(varied(tmp_path), "sweep-contrast.temperature").axes
    line, first_bar, *_, level = axes.lines
    assert [text.get_text() for text in axes.get_xticklabels()] == ["0.01", "0.1", "1"]
    assert line.get_xydata() == approx(np.array([[0, 26], [1, 30], [2, 37]]))
    assert axes.get_xlim() == (-0.5, 2.5)
    assert first_bar.get_ydata() == approx([26 - 2**0.5, 26 + 2**0.5])
    assert level.get_ydata() == approx([20, 20]) and to_hex(level.get_color()) == "#0072b2"


@pytest.mark.slow
@pytest.mark.ci
def test_a_part_done_sweep_is_written_and_named(tmp_path):
    plan = varied(tmp_path, lambda run: None if run.method.endswith("=0.01") else score(run))
    (figures := plan.report_dir / "figures").mkdir(parents=True)
    for name in ("sweep-contrast.beta.png", "sweep-mine.png"):
        (figures / name).touch()
    (plan.report_dir / "drawn-from-0.json").write_text(
        '{"files": ["figures/sweep-contrast.beta.png"]}'
    )
    build.write_report(plan)
    stems = ("sweep-contrast.temperature", "sweep-contrast.unit_length")
    assert {path.name for path in figures.glob("sweep*")} == {
        f"{stem}.{kind}" for stem in stems for kind in ("png", "pdf", "tex")
    } | {"sweep-mine.png"}
    assert {figure.stem for figure in layout.figures(plan)} >= {*stems}
    page = (plan.report_dir / "index.html").read_text(encoding="utf-8")
    assert '<img alt="Score against contrast.temperature"' in page
    assert "ConDT@contrast.temperature=0.01</th>" in page and "8 of 10 runs have a score" in page
