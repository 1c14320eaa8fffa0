import re

import pytest
from pytest import approx

from support.synthetic import configure, diverge, edit, noisy, write

PAIR = "dt,condt"


def by_claim(files):
    return {row["claim"]: row for row in files["claims.csv"]}


def test_each_claim_follows_its_own_comparison(tmp_path, read):
    score = noisy(condt=15, dt_rot=-15, condt_rcrl=15, condt_no_prod=30)
    claims = by_claim(read(write(tmp_path, score, tasks="hopper")))
    assert {name: row["verdict"] for name, row in claims.items()} == {
        **{"1": "supported", "2": "not tested", "3": "not tested", "4": "not tested"},
        **{"5": "contradicted", "6": "contradicted", "7": "inconclusive", "8": "inconclusive"},
    }
    assert claims["1"]["scope"] == "the paper's data and size; 3 of the paper's 9 Gym tasks"
    assert float(claims["1"]["low"]) < 15 < float(claims["1"]["high"])
    assert float(claims["1"]["ratio_low"]) < 65 / 50 < float(claims["1"]["ratio_high"])
    assert claims["6"]["comparison"] == "ConDT − ConDT w/o Prod"
    [decisive] = re.findall(
        r"(ConDT − [^.]*?) in [^×]*× 5 seeds. This part", claims["6"]["evidence"]
    )
    assert decisive == "ConDT − ConDT w/o Prod"
    assert "seeds" in claims["7"]["evidence"]
    assert "untrained ConDT" in claims["8"]["evidence"]


def test_runs_are_paired_by_seed(tmp_path, read):
    plan = write(
        tmp_path,
        lambda run: 20 * run.seed + (run.method == "condt") * (2 + run.seed / 10),
        tasks="hopper-medium",
        methods=PAIR,
    )
    claim = by_claim(read(plan))["1"]
    assert (claim["verdict"], float(claim["effect"])) == ("supported", approx(2.2))


@pytest.mark.parametrize(("factor", "verdict"), [(2.85, "supported"), (2, "contradicted")])
def test_qbert_is_judged_by_the_ratio_of_raw_returns(tmp_path, read, factor, verdict):
    def score(run):
        raw = 3000 + 50 * run.seed if run.method == "dt" else factor * 3100
        if run.method == "condt-no-prod":
            raw = 1.5 * 3100
        return 100 * (raw - 163.9) / (13455 - 163.9)

    methods = f"{PAIR},condt-no-prod,condt-released"
    claims = by_claim(read(write(tmp_path, score, tasks="qbert", methods=methods)))
    assert float(claims["4"]["aside_ratio"]) == approx(1.5)
    assert "The ratio of their means is 1.50 [" in claims["4"]["evidence"]
    for name in ("4", "4-released"):
        assert (claims[name]["verdict"], float(claims[name]["ratio"])) == (verdict, approx(factor))
    assert claims["2-released"]["comparison"] == "ConDT (released) − DT"


@pytest.mark.parametrize(("across", "verdict"), [(0.1, "supported"), (0.7, "contradicted")])
def test_embeddings_must_be_closer_within_bins_and_further_across(tmp_path, read, across, verdict):
    plan = write(tmp_path, tasks="hopper-medium", methods=PAIR)
    for run in plan.runs:
        on, off = (0.9, across) if run.method == "condt" else (0.5, 0.4)
        matrix = [[on, off, None], [off, on, None], [None] * 3]

        def change(data, matrix=matrix):
            data["evaluation"]["probe"]["trained"]["similarity"] = matrix

        edit(plan, run.task, run.method, run.seed, change)
    claim = by_claim(read(plan))["8"]
    assert (claim["verdict"], float(claim["effect"])) == (verdict, approx(across - 0.4))
    lead = (0.9 - across) - (0.5 - 0.4)
    assert float(claim["aside"]) == approx(lead)
    assert f"cosine similarity within minus across bins is {lead:+.3f} [" in claim["evidence"]


@pytest.mark.parametrize("seeds", [1, 3])
def test_too_few_seeds_settle_nothing_however_large_the_gain(tmp_path, read, seeds):
    plan = write(tmp_path, noisy(condt=500), tasks="hopper-medium", methods=PAIR, seeds=seeds)
    claim = by_claim(read(plan))["1"]
    assert (claim["verdict"], claim["seeds_to_settle"]) == ("inconclusive", "5")


def test_a_method_cannot_win_on_the_runs_that_did_not_diverge(tmp_path, read):
    plan = write(tmp_path, noisy(condt=20), tasks="hopper", methods=PAIR)
    edit(plan, "hopper-medium", "dt", 0, diverge)
    assert by_claim(read(plan))["1"]["verdict"] == "supported"
    edit(plan, "hopper-medium", "condt", 1, diverge)
    claim = by_claim(read(plan))["1"]
    assert (claim["verdict"], claim["pairs"]) == ("inconclusive", "13")
    assert "2 diverged runs left out" in claim["scope"]


def test_a_gain_over_nothing_has_no_ratio(tmp_path, read):
    plan = write(tmp_path, noisy(dt=-50), tasks="hopper-medium", methods=PAIR)
    assert by_claim(read(plan))["1"]["ratio"] == ""


@pytest.mark.parametrize(
    ("settings", "scope"),
    [
        ("{training: {steps: 10000}}", "not the paper's size"),
        ("{training: {rate: 0.01}}", "not the paper's settings"),
        ("{evaluation: {step_limit: 50}}", "not the paper's settings; capped episodes"),
        ("{training: {threads: 4, snapshots: 2}}", "the paper's data and size"),
    ],
)
def test_other_settings_are_named_and_keep_published_scores_away(tmp_path, read, settings, scope):
    configure(tmp_path, "suites/mine.yaml", f"extends: paper\nsettings: {settings}")
    files = read(write(tmp_path, suite="mine", tasks="hopper-medium", methods=PAIR, seeds=2))
    assert by_claim(files)["1"]["scope"].startswith(f"{scope}; 1 of")
    assert bool(files["published.csv"]) == scope.startswith("the paper's")


def test_a_shrunken_paper_suite_is_not_the_papers_size(tmp_path, read):
    text = "tasks: [hopper-medium]\nmethods: [dt, condt]\nseeds: [0]\nsettings: {model: {width: 8}}"
    configure(tmp_path, "suites/paper.yaml", text)
    assert by_claim(read(write(tmp_path)))["1"]["scope"].startswith("not the paper's size")


def test_small_suites_say_so_beside_every_verdict(tmp_path, read):
    files = read(write(tmp_path, suite="d4rl-sample", tasks="hopper-medium", seeds=2))
    scopes = {row["scope"] for row in files["claims.csv"] if row["verdict"] != "not tested"}
    assert scopes == {"small samples of data, not the paper's; not the paper's size"}
    assert not files["published.csv"]


def test_the_whole_paper_suite_is_the_papers_but_for_the_mixtures(tmp_path, read):
    claims = by_claim(read(write(tmp_path, methods=PAIR, seeds=1)))
    scopes = {name: row["scope"].partition("; the target")[0] for name, row in claims.items()}
    assert {scopes[name] for name in "124"} == {"the paper's data and size"}
    assert scopes["3"] == "an approximation of the paper's Adroit mixtures"


def test_the_audit_gives_each_controls_fraction_of_a_clear_gain(tmp_path, read):
    gains = {"dt": 0, "condt": -1, "condt-released": 20, "dt-mlp": 5, "dt-mlp-fast": 15}
    plan = write(
        tmp_path,
        lambda run: 40 + run.seed + gains[run.method],
        suite="audit",
        tasks="hopper-medium",
    )
    found = {(r["method"], r["control"]): r["percent_explained"] for r in read(plan)["audit.csv"]}
    assert found == {
        **{("condt", "dt-mlp"): "", ("condt", "dt-mlp-fast"): ""},
        **{("condt-released", "dt-mlp"): "25", ("condt-released", "dt-mlp-fast"): "75"},
    }


def test_the_audit_has_the_same_interval_as_the_verdict(tmp_path, read):
    files = read(write(tmp_path, noisy(condt=5), tasks="pen", methods=f"{PAIR},dt-mlp"))
    [row], claim = files["audit.csv"], by_claim(files)["3"]
    assert (row["gain_low"], row["gain_high"]) == (claim["low"], claim["high"])
