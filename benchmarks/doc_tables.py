"""Rewrite the tables of results in the docs from the committed results and reports.

Run from the repository's root: python -m benchmarks.doc_tables

A page asks for a table with `<!-- table: NAME -->` and `<!-- end -->`, each on a line of its own.
The name caption_FIGURE gives the caption of one of the replica suite's figures.
The command prints the pages, which `make publish` stages.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from math import nan
from pathlib import Path
from statistics import fmean

import numpy as np

from condt.config.settings import Settings
from condt.envs.environment import FAMILIES, normalized_score
from condt.report import layout
from condt.report.analysis import paper
from condt.report.analysis.claims import BEST, RELEASED, Claim, Comparison
from condt.report.analysis.evidence import evidence_for
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.statistics import estimate, mean_and_std
from condt.report.analysis.verdicts import Verdict, verdict_on
from condt.report.analysis.wording import ABSENT, listed, number, plural, with_std
from condt.report.build import render_figure
from condt.runs.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "study.md", ROOT / "docs" / "baselines.md"]
MARKED = re.compile(r"^(<!-- table: (\w+) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)
PAIR = ["dt", "condt"]
REPLAY = ("hopper-medium-replay", "halfcheetah-medium-replay")  # the authors' largest gains in Gym
NOT_RUN = "not run"

# The header, then each column's alignment as "l" or "r", then the rows.
Rows = Iterator[list[object] | str]
TABLES: dict[str, Callable[[], Rows]] = {}


def table(function: Callable[[], Rows]) -> Callable[[], Rows]:
    TABLES[function.__name__] = function
    return function


@cache
def grid(suite: str = "replica") -> Grid:
    return Grid.load(make_plan({"suite": suite, "results_dir": ROOT / "results"}))


@cache
def judged(ours: str, theirs: str, *scopes: str, suite: str = "replica") -> Verdict:
    """The report's verdict on "ours scores higher", on the tasks that these words select."""
    return verdict_on(grid(suite), Claim(BEST, "", scopes, (Comparison(ours, theirs),)))


def original(task: str) -> str:
    return paper.original_task(grid(), task)


def covered(tasks: list[str]) -> str:
    """Such as "3 medium and 2 medium-replay"."""
    kinds = Counter(original(task).partition("-")[2] for task in tasks)
    return listed([f"{count} {kind}" for kind, count in kinds.items()])


def authors_gain(task: str) -> float:
    """ConDT's over DT, in normalized points."""
    returns = paper.authors_returns(original(task), *PAIR) or [nan, nan]
    dt, condt = (normalized_score(grid().plan.tasks[task].env, value) for value in returns)
    return condt - dt


def whole(value: float) -> str:
    return f"{value:,.0f}".replace("-", "−")


def gain_on(task: str, method: str) -> str:
    found = evidence_for(grid(), Comparison(method, "dt"), [task])
    if not found:
        return NOT_RUN
    return f"{number(found.effect.value, sign='+')} ({found.seeds[0]})"


def mean_gain(domain: str, method: str) -> str:
    verdict = judged(method, "dt", domain)
    if not verdict.evidence:
        return NOT_RUN
    tasks = verdict.decisive.tasks
    return f"**{verdict.decisive.effect_text}**<br>{covered(tasks)} {plural('task', len(tasks))}"


def score(task: str, method: str) -> str:
    seeds = len(grid().results(task, method))
    diverged = grid().diverged([task], method)
    if not seeds + diverged:
        return NOT_RUN
    text = with_std(*mean_and_std(grid().values(NORMALIZED, method, [task])))
    return f"{text} ({seeds}, and {diverged} diverged)" if diverged else f"{text} ({seeds})"


@table
def headline() -> Rows:
    methods = ["dt-prod", "condt", RELEASED]
    yield ["Replica of", *(grid().labels[method] for method in methods), "Authors' ConDT"]
    yield "lrrrr"
    for domain, tasks in grid().domains.items():
        for task in tasks:
            gains = (gain_on(task, method) for method in methods)
            yield [original(task), *gains, number(authors_gain(task), sign="+")]
        theirs = fmean(map(authors_gain, judged("condt", "dt", domain).decisive.tasks))
        means = (mean_gain(domain, method) for method in methods)
        yield [f"**{FAMILIES[domain].title}, mean**", *means, number(theirs, sign="+")]


@table
def all_scores() -> Rows:
    methods = [m for m in grid().plan.methods if grid().results_of(grid().scored_tasks, [m])]
    yield ["Replica of", *(grid().labels[method] for method in methods)]
    yield "l" + "r" * len(methods)
    for task in grid().scored_tasks:
        yield [original(task), *(score(task, method) for method in methods)]


def in_words(verdict: Verdict) -> str:
    return "; ".join(filter(None, [verdict.word, verdict.robustness]))


def comparisons(*rows: tuple[str, str, str, tuple[str, ...]]) -> Rows:
    """Each row is a name for the tasks, the method said to be better, its rival, and scopes."""
    yield ["Difference", "By the protocol", "At the best return", "Last three snapshots", "Verdict"]
    yield "lrrrl"
    for where, ours, theirs, scopes in rows:
        name = f"{grid().labels[ours]} − {grid().labels[theirs]}{where}"
        verdict = judged(ours, theirs, *scopes)
        if not verdict.evidence:
            yield [name, NOT_RUN, "", "", ""]
            continue
        others = (c.decisive.effect_text if c.decisive else ABSENT for c in verdict.checks[:2])
        tasks = verdict.decisive.tasks
        count = covered(tasks) if "gym" in scopes else len(tasks)
        yield [f"{name} ({count})", verdict.decisive.effect_text, *others, in_words(verdict)]


@table
def findings() -> Rows:
    return comparisons(
        ("", "dt-prod", "dt", ()),
        (", Gym: claim 1", "condt", "dt", ("gym",)),
        (", Adroit: claim 3", "condt", "dt", ("adroit",)),
        (", Adroit: claim 3", RELEASED, "dt", ("adroit",)),
        (", Adroit", RELEASED, "condt", ("adroit",)),
        (": claim 5", "dt-rot", "dt", ()),
        ("", "condt-no-prod", "dt", ()),
        (": claim 6", "condt", "dt-prod", ()),
        (": claim 6", "condt", "condt-no-prod", ()),
        (": claim 7", "condt", "condt-rcrl", ()),
    )


@table
def open_questions() -> Rows:
    return comparisons(
        (", replay", "condt", "dt", REPLAY),
        (", replay", RELEASED, "dt", REPLAY),
        (", Adroit", "dt-mlp", "dt", ("adroit",)),
        (", Adroit", RELEASED, "dt-mlp", ("adroit",)),
    )


@table
def dt_in_gym() -> Rows:
    sources = [paper.sources()[name] for name in ("DT paper, Table 2", "CORL")]
    yield ["Replica of", "Our data's score", "Our DT", "DT paper", "CORL's DT"]
    yield "lrrrr"
    for task in grid().domains["gym"]:
        for result in grid().results(task, "dt")[:1]:
            data = normalized_score(result.run.env, result.data.return_mean)
            theirs = (number(source.scores[original(task)]["dt"][0]) for source in sources)
            yield [original(task), number(data), score(task, "dt"), *theirs]


@table
def returns_in_adroit() -> Rows:
    yield ["Replica of", "Our DT", "Authors' DT", "Our ConDT", "Authors' ConDT"]
    yield "lrrrr"
    for task in grid().domains["adroit"]:
        dt, condt = (np.nanmean(grid().values(RAW, method, [task])) for method in PAIR)
        their_dt, their_condt = paper.authors_returns(original(task), *PAIR)
        yield [original(task), *map(whole, (dt, their_dt, condt, their_condt))]


def length_of_rule(settings: Settings) -> str:
    steps, options = settings.training.steps, settings.options
    if "epoch_factor" in options:
        return f"{steps * options['epoch_factor']:g} epochs"
    return f"{whole(steps * options['step_factor'])} steps"


@table
def baseline_rules() -> Rows:
    checks = grid("replica-baselines")
    published = paper.sources()["CORL, baselines"].scores
    yield ["Rule", "Replica of", "Shortened to", "Our data's score", "Our score", "CORL's score"]
    yield "llrrrr"
    for method in checks.plan.methods:
        for task in checks.plan.tasks:
            for result in checks.results(task, method):
                name = paper.original_task(checks, task)
                data = normalized_score(result.run.env, result.data.return_mean)
                ours = checks.values(NORMALIZED, method, [task]).item()
                theirs = published.get(name, {}).get(method)
                scores = number(data), number(ours), with_std(*theirs) if theirs else ABSENT
                yield [f"`{method}`", name, length_of_rule(result.run.settings), *scores]


@table
def small_scale() -> Rows:
    yield ["Suite and report", "Tasks", "DT", "ConDT", "ConDT − DT", "Verdict"]
    yield "llrrrl"
    for suite, tasks, domain in [
        ("d4rl-sample", "nine Gym", "gym"),
        ("study", "three Gym", "gym"),
        ("study", "pen", "adroit"),
        ("study", "Pong, Breakout", "atari"),
        ("study-games", "Qbert, Seaquest", "atari"),
    ]:
        verdict = judged("condt", "dt", domain, suite=suite)
        found = verdict.decisive
        means = (number(float(estimate(side).value)) for side in (found.theirs, found.ours))
        link = f"[`{suite}`](../reports/{suite}/scores.md)"
        yield [link, tasks, *means, found.effect_text, in_words(verdict)]


def caption(name: str) -> str:
    [entry] = (entry for entry in layout.figures(grid().plan) if entry.name == name)
    figure = render_figure(grid(), entry)
    assert figure
    return f"<sub>{figure.caption} {figure.context}</sub>\n"


def markdown(name: str) -> str:
    """The cells are Markdown already, so nothing is escaped."""
    if name.startswith("caption_"):
        return caption(name.removeprefix("caption_"))
    header, alignment, *rows = TABLES[name]()
    rule = "".join("--:|" if side == "r" else "---|" for side in alignment)
    first, *rest = (f"| {' | '.join(map(str, row))} |" for row in (header, *rows))
    return "\n".join([first, f"|{rule}", *rest, ""])


def updated(text: str) -> str:
    return MARKED.sub(lambda found: found[1] + markdown(found[2]) + found[3], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(updated(page.read_text(encoding="utf-8")), encoding="utf-8")
    print(*PAGES, sep="\n")
