"""A replica is compared with the paper's data, and never passes for it."""

from itertools import chain

import pytest
import yaml
from pytest import approx

from condt.config.catalogue import Catalogue
from condt.report.analysis.grid import Grid
from condt.report.build import tabulate
from condt.report.page.summary import summarise
from support.synthetic import SIX_REPLICAS, configure, noisy, write
from tests.report.reading import notes

SCOPE = "replicas of the paper's data, not the original; the paper's size"


def test_one_run_has_the_posters_score_beside_it(tmp_path, read):
    plan = write(
        tmp_path, lambda run: 100, suite="replica", tasks="relocate", methods="dt", seeds=1
    )
    files = read(plan)
    [row] = files["published.csv"]
    assert (row["task"], row["published_task"]) == ("relocate-mixture-replica", "relocate-mixture")
    assert (row["published_mean"], row["data_kind"]) == ("4340", "replica")
    assert float(row["our_mean"]) == approx(4233.877798)
    assert "| 4234 | ≈ 4340‡ | raw | 1 |" in files["scores.md"]
    assert "‡ Measured on the original data" in files["scores.md"]


@pytest.mark.parametrize(
    ("tasks", "score", "noted"), [("relocate", 3, True), ("relocate", 90, False), ("pen", 3, False)]
)
def test_the_note_on_relocate_is_only_where_dt_fails_on_it(tmp_path, read, tasks, score, noted):
    plan = write(tmp_path, lambda run: score, suite="replica", tasks=tasks, methods="dt", seeds=1)
    files = read(plan)
    for text in (files["scores.md"], files["scores.tex"], notes(plan, "published")):
        assert ("cloned policy" in text) == ("undertrained" in text) == noted
    assert "did not have the paper's main text" in files["scores.md"]


def test_the_first_screen_says_how_the_runs_differ_from_the_papers(tmp_path, read):
    part = {"suite": "replica", "tasks": "pen", "methods": "dt", "seeds": 1}
    summary = summarise(Grid.load(write(tmp_path, **part)))
    assert summary.outcome == "No claim is tested."
    assert "the paper's size and settings, but replicas" in summary.caveats[0]
    summary = summarise(Grid.load(write(tmp_path, settings="{training: {steps: 15000}}", **part)))
    assert "cannot confirm or refute" in summary.caveats[0]
    assert "another size (15,000 steps at width 128)" in summary.caveats[0]


def test_an_unfinished_grid_gets_verdicts_on_what_it_has(tmp_path, read):
    def score(run):
        begun = run.method in ("dt", "condt") and (run.env, run.seed) != ("hopper", 4)
        return noisy(condt=15)(run) if begun and run.env != "walker2d" else None

    files = read(write(tmp_path, score, suite="replica", tasks=SIX_REPLICAS))
    gym, _, adroit = files["claims.csv"][:3]
    assert (gym["verdict"], adroit["verdict"]) == ("supported", "supported")
    assert gym["scope"] == f"{SCOPE}; 2 of the paper's 9 Gym tasks; 12 missing runs left out"
    assert "cannot be compared yet" in gym["evidence"]
    assert adroit["scope"].startswith(f"{SCOPE}; the target lies far outside the data (pen-")
    hopper = [row for row in files["published.csv"] if row["published_task"] == "hopper-medium"]
    assert [(r["published_mean"], r["our_seeds"]) for r in hopper] == [("67.6", "4"), ("65.1", "4")]


def test_every_table_names_the_kind(tmp_path, read):
    configure(tmp_path, "suites/mine.yaml", "extends: replica\nvary: {contrast.latent: [8]}")
    part = {"tasks": "gym", "methods": "dt,condt,dt-mlp", "seeds": 3}
    plan = write(tmp_path, lambda run: run.seed or None, suite="mine", **part)
    for table in chain(*tabulate(Grid.load(plan))[0].values()):
        assert "on replicas (not official data" in table.context, table.title
    for name, rows in read(plan).items():
        if name.endswith(".csv") and name not in ("claims.csv", "robustness.csv", "tuning.csv"):
            assert {row["data_kind"] for row in rows} == {"replica"}, name


@pytest.mark.parametrize(
    ("source", "settings", "scope"),
    [
        ({"seed": 1}, {}, SCOPE),
        ({"steps": 10_000}, {}, "replicas of another size or source, not the paper's; 1 of"),
        ({}, {"training.steps": 10_000}, "not the original; not the paper's size"),
    ],
)
def test_only_a_whole_replica_at_the_papers_size_has_published_scores(
    tmp_path, read, source, settings, scope
):
    task = Catalogue.load().tasks["hopper-medium-replica"].model_dump(mode="json")
    task["source"] |= source
    configure(tmp_path, "tasks/mine.yaml", yaml.safe_dump({"again": task}))
    suite = {"extends": "replica", "tasks": ["again"], "settings": settings}
    configure(tmp_path, "suites/mine.yaml", yaml.safe_dump(suite))
    files = read(write(tmp_path, suite="mine", methods="dt,condt", seeds=1))
    assert scope in files["claims.csv"][0]["scope"]
    assert bool(files["published.csv"]) == (scope == SCOPE)
