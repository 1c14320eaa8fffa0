"""Rewrite the tables of results in the docs from the committed results and reports.

Run from the repository's root: python -m benchmarks.doc_tables

A page asks for a table with `<!-- table: NAME -->` and `<!-- end -->`, each on a line of its own.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from math import nan
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from condt.envs.environment import normalized_score
from condt.report.analysis.claims import TAIL
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.statistics import Array, Interval, estimate, mean_and_std
from condt.report.analysis.verdicts import judge
from condt.report.analysis.wording import number, with_interval, with_std
from condt.runs.comparable import Scored
from condt.runs.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "study.md"]
MARKED = re.compile(r"^(<!-- table: (\w+) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)
PAIR = ["dt", "condt"]
GYM = {env: f"{env}-medium-replica" for env in ("halfcheetah", "hopper", "walker2d")}
ADROIT = {env: f"{env}-mixture-replica" for env in ("pen", "hammer", "relocate")}

# The header, then each column's alignment as "l" or "r", then the rows.
Rows = Iterator[list[object] | str]
TABLES: dict[str, Callable[[], Rows]] = {}


def table(function: Callable[[], Rows]) -> Callable[[], Rows]:
    TABLES[function.__name__] = function
    return function


@cache
def grid(suite: str) -> Grid:
    return Grid.load(make_plan({"suite": suite, "results_dir": ROOT / "results"}))


@cache
def report(suite: str, name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "reports" / suite / f"{name}.csv", dtype={"claim": str})


def claim(suite: str, name: str) -> Any:
    return report(suite, "claims").set_index("claim").loc[name]


def effect(row: Any) -> str:
    return with_interval(Interval(row.effect, row.low, row.high), sign="+")


def published(task: str, method: str, source: str) -> float:
    rows = report("replica", "published").query("task == @task and method == @method")
    return rows[rows["source"].str.startswith(source)]["published_mean"].item()


def whole(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}".replace("-", "−")


def swept(suite: str, column: str, method: str, setting: str, value: object) -> Array:
    """A method's scores at one value of a swept setting, as (tasks, seeds)."""
    points = (p for p in grid(suite).plan.points if (p.setting, p.value) == (setting, value))
    variants = {p.run.task: p.run.method for p in points if p.run.base_method == method}
    tasks = grid(suite).plan.tasks
    return np.concatenate([grid(suite).values(column, variants[task], [task]) for task in tasks])


@table
def dt_in_gym() -> Rows:
    yield ["Task", "Our seeds", "Our data's score", "Our DT", "DT paper", "CORL's DT"]
    yield "lrrrrr"
    for env, task in GYM.items():
        results = grid("replica").results(task, "dt")
        data = normalized_score(env, results[0].data.return_mean)
        ours, _ = mean_and_std(grid("replica").values(NORMALIZED, "dt", [task]))
        theirs = (published(task, "dt", source) for source in ("DT paper", "CORL"))
        yield [f"{env}-medium", len(results), *map(number, (data, ours, *theirs))]


@table
def gains_in_gym() -> Rows:
    yield ["Task", "Seeds", "DT", "ConDT", "ConDT − DT"]
    yield "lrrrr"
    for env, task in GYM.items():
        _, scores = grid("replica").paired(NORMALIZED, PAIR, [task])
        (dt, condt), seeds = estimate(scores).value, np.isfinite(scores[0]).sum()
        yield [f"{env}-medium", seeds, number(dt), number(condt), number(condt - dt, sign="+")]


@table
def returns_in_adroit() -> Rows:
    yield ["Task", "Seeds", "DT", "Poster's DT", "ConDT", "Poster's ConDT", "ConDT − DT"]
    yield "lrrrrrr"
    for env, task in ADROIT.items():
        _, returns = grid("replica").paired(RAW, PAIR, [task])
        (dt, condt), seeds = estimate(returns).value, np.isfinite(returns[0]).sum()
        their_dt, their_condt = (published(task, method, "ConDT poster") for method in PAIR)
        yield [env, seeds, *map(whole, (dt, their_dt, condt, their_condt)), whole(condt - dt, "+")]


@table
def small_scale() -> Rows:
    yield ["Report", "Tasks", "DT", "ConDT", "ConDT − DT", '"ConDT beats DT"']
    yield "llrrrl"
    for suite, data, tasks, domain, name in [
        ("d4rl-sample", "about 1% of D4RL", "9 Gym", "gym", "1"),
        ("study", "collected data", "3 Gym", "gym", "1"),
        ("study", "collected data", "pen", "adroit", "3"),
        ("study", "collected, capped episodes", "Pong, Breakout", "atari", "2"),
    ]:
        scores = report(suite, "scores").set_index(["domain", "task", "method"])["normalized_mean"]
        means = (number(scores[domain, "Average", method]) for method in PAIR)
        link, row = f"[{suite}](reports/{suite}/scores.md): {data}", claim(suite, name)
        yield [link, tasks, *means, effect(row), row.verdict]


def _miss(result: Scored) -> float:
    """The mean distance from a target to its mean return. The last target is beyond the data."""
    return fmean(abs(trial.mean_return - trial.target) for trial in result.evaluation.sweep[:-1])


@table
def training_in_gym() -> Rows:
    ranks = ["Rank at the start", "after pre-training", "at the end"]
    losses = ["Action loss at step 10,000", "at 100,000"]
    yield ["Task", "Method", "Seed", "Precision", *ranks, *losses, "Miss"]
    yield "llrlrrrrrr"
    for env, task in GYM.items():
        for result in (r for method in PAIR for r in grid("replica").results(task, method)):
            run, training = result.run, result.training
            assert training
            loss = {point.step: point.action for point in training.losses if point.phase == "train"}
            yield [
                *(env, grid("replica").labels[run.method], run.seed, training.machine.precision),
                *(number(training.ranks.get(at, nan)) for at in ("initial", "pretrained", "final")),
                *(f"{loss[step]:.3f}" for step in (10_000, 100_000)),
                whole(_miss(result)),
            ]


@table
def similarity_gaps() -> Rows:
    yield ["Within bins", "Across bins", "Within less across"]
    yield "rrr"
    [verdict] = (verdict for verdict in judge(grid("replica")) if verdict.claim.name == "8")
    assert verdict.aside
    yield [with_interval(part.effect, 3, "+") for part in (*verdict.evidence, verdict.aside)]


@table
def snapshots_in_hopper() -> Rows:
    results = [r for method in PAIR for r in grid("replica").results(GYM["hopper"], method)]
    steps = [whole(point.step) for point in results[0].evaluation.curve]
    yield ["Run", *steps]
    yield "l" + "r" * len(steps)
    for result in sorted(results, key=lambda result: result.run.seed):
        played = [point.episodes for point in result.evaluation.curve[:-1]]
        played.append(result.evaluation.final)
        scores = (number(normalized_score("hopper", episodes.mean_return)) for episodes in played)
        yield [f"{grid('replica').labels[result.run.method]}, seed {result.run.seed}", *scores]


@table
def targets_in_pen() -> Rows:
    yield ["Suite", "Target", "DT", "ConDT", "ConDT − DT"]
    yield "lrrrr"
    for suite in ("replica", "replica-target"):
        _, (dt, condt) = grid(suite).paired(RAW, PAIR, [ADROIT["pen"]])
        target = grid(suite).results(ADROIT["pen"], "dt")[0].evaluation.final.target
        gap = "{} [{}, {}]".format(*(whole(x, "+") for x in estimate(condt - dt).interval()))
        yield [f"`{suite}`", *map(whole, (target, np.nanmean(dt), np.nanmean(condt))), gap]


@table
def small_scale_verdicts() -> Rows:
    suites = ["study", "d4rl-sample"]
    yield ["[Claim](statistics.md#the-claims)", *(f"`{suite}`" for suite in suites)]
    yield "lll"
    shortened = {
        "7": "SimRCRL beats RCRL's loss",
        "8": "ConDT's embeddings separate returns",
        "1-released": "Claim 1, for ConDT as in the authors' code",
    }
    verdicts = [report(suite, "claims").set_index("claim")["verdict"] for suite in suites]
    for name in [*"12345678", "1-released"]:
        statement = shortened.get(name) or claim(suites[0], name).statement
        yield [f"{name}. {statement}", *(by_claim.get(name, "") for by_claim in verdicts)]


@table
def samples_at_one_rate() -> Rows:
    yield ["Learning rate of both", "`dt`", "`condt`", "`condt` − `dt`"]
    yield "lrrr"
    suite = "d4rl-sample-same-rate"
    for rate in ("2e-3", "6e-3"):
        dt, condt = (swept(suite, NORMALIZED, m, "training.rate", float(rate)) for m in PAIR)
        gap = with_interval(estimate(condt - dt).interval(TAIL), sign="+")
        yield [rate, number(dt.mean()), number(condt.mean()), gap]


@table
def sample_checks() -> Rows:
    yield ["Task", "`condt`", "trained jointly", "`dt-rot`", "with 2 buckets, not 10"]
    yield "lrrrr"
    suite = "d4rl-sample-checks"
    columns = [
        swept(suite, NORMALIZED, "condt", "contrast.schedule", "pretrain"),
        swept(suite, NORMALIZED, "condt", "contrast.schedule", "joint"),
        swept(suite, NORMALIZED, "dt-rot", "rotation.buckets", 10),
        swept(suite, NORMALIZED, "dt-rot", "rotation.buckets", 2),
    ]
    for row, task in enumerate(grid(suite).plan.tasks):
        yield [f"`{task}`", *(with_std(*mean_and_std(scores[[row]])) for scores in columns)]


@table
def pong_at_one_rate() -> Rows:
    yield ["Learning rate of both", "`dt-prod`", "`condt`"]
    yield "lrr"
    for rate in ("2e-3", "6e-3"):
        methods = ("dt-prod", "condt")
        returns = (swept("pong-checks", RAW, m, "training.rate", float(rate)) for m in methods)
        yield [rate, *(with_std(*mean_and_std(values)) for values in returns)]


def markdown(name: str) -> str:
    """The cells are Markdown already, so nothing is escaped."""
    header, alignment, *rows = TABLES[name]()
    rule = "".join("--:|" if side == "r" else "---|" for side in alignment)
    first, *rest = (f"| {' | '.join(map(str, row))} |" for row in (header, *rows))
    return "\n".join([first, f"|{rule}", *rest, ""])


def updated(text: str) -> str:
    return MARKED.sub(lambda found: found[1] + markdown(found[2]) + found[3], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(updated(page.read_text(encoding="utf-8")), encoding="utf-8")
