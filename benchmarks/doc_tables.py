"""Rewrite the tables of results in the docs from the committed results and reports.

Run from the repository's root: python -m benchmarks.doc_tables

A page asks for a table with `<!-- table: NAME -->` and `<!-- end -->`, each on a line of its own.
The command prints the pages and the results at the paper's size, which `make publish` stages.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from math import nan
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from condt.envs.environment import normalized_score
from condt.report.analysis.claims import RELEASED, Comparison
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.statistics import (
    FEWEST_PAIRS,
    Array,
    Interval,
    estimate,
    mean_and_std,
    seed_counts,
)
from condt.report.analysis.verdicts import WORDS, evidence_for
from condt.report.analysis.wording import TOO_FEW, number, with_interval, with_std
from condt.runs.comparable import Scored
from condt.runs.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "study.md"]
MARKED = re.compile(r"^(<!-- table: (\w+) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)
PAIR = ["dt", "condt"]
GYM = {env: f"{env}-medium-replica" for env in ("halfcheetah", "hopper", "walker2d")}
ADROIT = {env: f"{env}-mixture-replica" for env in ("pen", "hammer", "relocate")}
TASKS = GYM | ADROIT
NOT_RUN = "not run"

# The header, then each column's alignment as "l" or "r", then the rows.
Rows = Iterator[list[object] | str]
TABLES: dict[str, Callable[[], Rows]] = {}


def table(function: Callable[[], Rows]) -> Callable[[], Rows]:
    TABLES[function.__name__] = function
    return function


@cache
def grid(suite: str) -> Grid:
    config: dict[str, object] = {"suite": suite, "results_dir": ROOT / "results"}
    if suite == "replica":  # the study adds the authors' code to this suite's methods
        config["methods"] = [*dict.fromkeys([*make_plan(config).methods, RELEASED])]
    return Grid.load(make_plan(config))


@cache
def report(suite: str, name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "reports" / suite / f"{name}.csv", dtype={"claim": str})


def claim(suite: str, name: str) -> Any:
    return report(suite, "claims").set_index("claim").loc[name]


def effect(row: Any) -> str:
    if row.pairs < FEWEST_PAIRS or (np.isnan(row.low) and not np.isnan(row.effect)):
        return TOO_FEW
    return f"{with_interval(Interval(row.effect, row.low, row.high), sign='+')}, {row.verdict}"


def published(task: str, method: str, source: str) -> float:
    rows = report("replica", "published").query("task == @task and method == @method")
    return rows[rows["source"].str.startswith(source)]["published_mean"].item()


def posters_gain(env: str) -> float:
    """In normalized points."""
    dt, condt = (normalized_score(env, published(ADROIT[env], m, "ConDT poster")) for m in PAIR)
    return condt - dt


def whole(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}".replace("-", "−")


def swept(suite: str, column: str, method: str, setting: str, value: object) -> Array:
    """A method's scores at one value of a swept setting, as (tasks, seeds)."""
    points = (p for p in grid(suite).plan.points if (p.setting, p.value) == (setting, value))
    variants = {p.run.task: p.run.method for p in points if p.run.base_method == method}
    tasks = grid(suite).plan.tasks
    return np.concatenate([grid(suite).values(column, variants[task], [task]) for task in tasks])


def task_difference(column: str, ours: str, theirs: str, task: str, digits: int = 1) -> str:
    if not (found := evidence_for(grid("replica"), Comparison(ours, theirs, column), [task])):
        return NOT_RUN
    return f"{number(np.nanmean(found.differences), digits, '+')} ({found.seeds[0]})"


def scored_tasks() -> dict[str, str]:
    """The replica suite's tasks that have results, by their headings. Its claims use them all."""
    scored = grid("replica").scored_tasks
    first = {env: task for env, task in TASKS.items() if task in scored}
    return first | {task: task for task in scored if task not in TASKS.values()}


def overall(
    column: str, ours: str, theirs: str, digits: int = 1, without_pen: bool = False
) -> tuple[str, str]:
    """The mean difference over tasks, and the verdict on "ours is higher", by the report's rule."""
    tasks = list(scored_tasks().values())
    if without_pen:
        tasks.remove(ADROIT["pen"])
    found = evidence_for(grid("replica"), Comparison(ours, theirs, column), tasks)
    if not found:
        return "–", NOT_RUN
    if found.withheld:
        return "none: the leader has diverged runs", WORDS[0]
    if np.isnan(found.effect.low):
        return "–", TOO_FEW
    return with_interval(found.effect, digits, "+"), WORDS[found.finding]


def comparisons(*rows: tuple[str, str, str]) -> Rows:
    """Each row is a claim's number or nothing, the method said to be better, and its rival."""
    tasks = scored_tasks()
    yield ["Difference", "Claim", *tasks, "Mean", "Verdict"]
    yield "ll" + "r" * (len(tasks) + 1) + "l"
    labels = grid("replica").labels
    for name, ours, theirs in rows:
        cells = (task_difference(NORMALIZED, ours, theirs, task) for task in tasks.values())
        mean, verdict = overall(NORMALIZED, ours, theirs)
        yield [f"{labels[ours]} − {labels[theirs]}", name, *cells, mean, verdict]


@table
def headline() -> Rows:
    yield ["Task", "Seeds", "DT", "ConDT", "ConDT − DT", "Authors' gain"]
    yield "lrrrrr"
    in_adroit = {env: posters_gain(env) for env in ADROIT}
    for domain, tasks, name, theirs in [
        ("Gym", GYM, "1", "+10%"),
        ("Adroit", ADROIT, "3", number(fmean(in_adroit.values()), sign="+")),
    ]:
        for env, task in tasks.items():
            _, scores = grid("replica").paired(NORMALIZED, PAIR, [task])
            (dt, condt), seeds = estimate(scores).value, seed_counts(scores[0]).item()
            gains = (number(gain, sign="+") for gain in (condt - dt, in_adroit.get(env, nan)))
            yield [env, seeds, number(dt), number(condt), *gains]
        yield [f"**{domain}**", "", "", "", f"**{effect(claim('replica', name))}**", theirs]


@table
def six_methods() -> Rows:
    replica = grid("replica")
    methods = [method for method in replica.plan.methods if method != RELEASED]

    def cell(task: str, method: str) -> str:
        seeds, diverged = len(replica.results(task, method)), replica.diverged([task], method)
        if not seeds + diverged:
            return NOT_RUN
        score = with_std(*mean_and_std(replica.values(NORMALIZED, method, [task])))
        return f"{score} ({seeds}, and {diverged} diverged)" if diverged else f"{score} ({seeds})"

    yield ["Task", *(replica.labels[method] for method in methods)]
    yield "l" + "r" * len(methods)
    for heading, task in scored_tasks().items():
        yield [heading, *(cell(task, method) for method in methods)]


@table
def which_part_helps() -> Rows:
    return comparisons(
        ("5", "dt-rot", "dt"),
        ("", "dt-prod", "dt"),
        ("", "condt-no-prod", "dt"),
        ("6", "condt", "dt-prod"),
        ("6", "condt", "condt-no-prod"),
    )


@table
def simrcrl_against_rcrl() -> Rows:
    return comparisons(("7", "condt", "condt-rcrl"))


@table
def deficits_without_pen() -> Rows:
    yield ["Difference without pen (*post hoc*)", "Mean", "Verdict"]
    yield "lrl"
    labels = grid("replica").labels
    for rival in ("dt-prod", "condt-rcrl"):
        mean, verdict = overall(NORMALIZED, "condt", rival, without_pen=True)
        yield [f"{labels['condt']} − {labels[rival]}", mean, verdict]


@table
def code_against_description() -> Rows:
    return comparisons(("", RELEASED, "condt"), ("3-released", RELEASED, "dt"))


@table
def dt_in_gym() -> Rows:
    yield ["Task", "Our data's score", "Our DT", "DT paper", "CORL's DT"]
    yield "lrrrr"
    for env, task in GYM.items():
        results = grid("replica").results(task, "dt")
        data = normalized_score(env, results[0].data.return_mean)
        ours, _ = mean_and_std(grid("replica").values(NORMALIZED, "dt", [task]))
        theirs = (published(task, "dt", source) for source in ("DT paper", "CORL"))
        yield [env, number(data), f"{number(ours)} ({len(results)})", *map(number, theirs)]


@table
def returns_in_adroit() -> Rows:
    yield ["Task", "Our DT", "Poster's DT", "Our ConDT", "Poster's ConDT"]
    yield "lrrrr"
    for env, task in ADROIT.items():
        _, returns = grid("replica").paired(RAW, PAIR, [task])
        dt, condt = estimate(returns).value
        their_dt, their_condt = (published(task, method, "ConDT poster") for method in PAIR)
        yield [env, *map(whole, (dt, their_dt, condt, their_condt))]


@table
def small_scale() -> Rows:
    yield ["Suite", "Tasks", "DT", "ConDT", "ConDT − DT"]
    yield "llrrr"
    for suite, tasks, domain, name in [
        ("d4rl-sample", "nine Gym", "gym", "1"),
        ("study", "three Gym", "gym", "1"),
        ("study", "pen", "adroit", "3"),
        ("study", "Pong, Breakout", "atari", "2"),
        ("study-games", "Qbert, Seaquest", "atari", "2"),
    ]:
        scores = report(suite, "scores").set_index(["domain", "task", "method"])["normalized_mean"]
        means = (number(scores[domain, "Average", method]) for method in PAIR)
        yield [f"`{suite}`", tasks, *means, effect(claim(suite, name))]


def miss(result: Scored) -> float:
    """The mean distance from a target to its mean return. The last target is beyond the data."""
    return fmean(abs(trial.mean_return - trial.target) for trial in result.evaluation.sweep[:-1])


@table
def training_in_gym() -> Rows:
    yield ["Runs", "Rank: initial, pre-trained, final", "Action loss: step 10,000, final", "Miss"]
    yield "lrrr"
    for (env, task), method in product(GYM.items(), PAIR):
        results = grid("replica").results(task, method)
        trainings = [result.training for result in results if result.training]
        curves = [{p.step: p.action for p in t.losses if p.phase == "train"} for t in trainings]
        stages = ("initial", "pretrained", "final")
        ranks = (fmean(t.ranks.get(stage, nan) for t in trainings) for stage in stages)
        losses = (fmean(curve[step] or nan for curve in curves) for step in (10_000, 100_000))
        yield [
            f"{env}, {grid('replica').labels[method]} ({len(results)})",
            ", ".join(map(number, ranks)),
            ", ".join(f"{loss:.3f}" for loss in losses),
            whole(fmean(map(miss, results))),
        ]


@table
def similarity_gaps() -> Rows:
    tasks = scored_tasks()
    yield ["Similarity", *tasks, "Mean"]
    yield "l" + "r" * (len(tasks) + 1)
    rows = {"within": "within bins", "across": "across bins", "separation": "within minus across"}
    for column, name in rows.items():
        cells = (task_difference(column, "condt", "dt", task, 3) for task in tasks.values())
        yield [name, *cells, overall(column, "condt", "dt", 3)[0]]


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
    suites = ["d4rl-sample", "study", "study-games"]
    yield ["[Claim](statistics.md#the-claims)", *(f"`{suite}`" for suite in suites)]
    yield "llll"
    shortened = {
        "7": "SimRCRL beats RCRL's loss",
        "8": "ConDT's embeddings separate returns",
    }
    verdicts = [report(suite, "claims").set_index("claim")["verdict"] for suite in suites]
    for name in "45678":
        statement = shortened.get(name) or claim(suites[0], name).statement
        yield [f"{name}. {statement}", *(by_claim[name] for by_claim in verdicts)]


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
    # The replica suite's own list of files lacks the results of the authors' code.
    folders = grid("replica").plan.request
    results = (folders.result(result.run.result_key) for result in grid("replica").scored)
    print(*PAGES, *filter(Path.exists, results), sep="\n")
