"""Each claim's verdict on a grid of results, with its evidence in words and figures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import floor, isnan, log10

import numpy as np

from condt.envs.environment import FAMILIES
from condt.report.analysis import caveats, paper, statistics
from condt.report.analysis.claims import (
    REFERENCE_MODELS,
    Claim,
    Comparison,
    decide,
    named_tasks,
    own_claims,
    paper_claims,
    tasks_in,
)
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.statistics import (
    UNKNOWN,
    Array,
    Interval,
    estimate,
    fewest_seeds,
    seed_counts,
)
from condt.report.analysis.wording import Label, counted, number, span, with_interval
from condt.runs.comparable import Scored

WORDS = {1: "supported", -1: "contradicted", 0: "inconclusive"}
QBERT_FLOOR = 100.0  # no ratio is taken of a Qbert return below this; random play earns 164
INCOMPLETE = (
    "It cannot be supported until it is judged on every task that it names. "
    "Run those tasks, or narrow the claim's 'tasks'."
)


@dataclass(frozen=True)
class Evidence:
    """One comparison's paired runs."""

    comparison: Comparison
    name: Label
    tasks: list[str]
    ours: Array  # (tasks, seeds)
    theirs: Array
    finding: int  # 1 for the claim, -1 against it, else 0
    withheld: bool  # the leader has diverged runs, which its mean omits: no finding and no effect
    scale_digits: int  # the decimals that the measure's scale needs

    @property
    def differences(self) -> Array:
        return self.comparison.differences(self.ours, self.theirs)

    @property
    def effect(self) -> Interval:
        found = estimate(self.differences).interval(self.comparison.tail)
        return UNKNOWN if self.withheld else found

    @property
    def digits(self) -> int:
        """More for a small effect, so that the interval's wider end has two figures."""
        widest = np.nan_to_num(np.abs(self.effect)).max()
        return max(self.scale_digits, 1 - floor(log10(widest)) if widest > 1e-6 else 0)

    @property
    def lead(self) -> float:
        """The effect in the claim's direction."""
        return self.comparison.sign * float(estimate(self.differences).value)

    @property
    def seeds(self) -> list[int]:
        return seed_counts(self.ours).tolist()

    def __str__(self) -> str:
        if self.withheld:
            return f"{self.name}: no effect is given, since the leading method has diverged runs."
        seeds = f"{span(self.seeds)} seed{'s' * (max(self.seeds) > 1)}"
        effect = f"{with_interval(self.effect, self.digits, '+')} {self.comparison.unit}"
        return f"{self.name}: {effect}, from {counted(len(self.tasks), 'task')} × {seeds}."


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    scope: str  # what the verdict rests on, or why there is none
    sign: int | None = None  # a key of WORDS, or None if the claim is not tested
    evidence: tuple[Evidence, ...] = ()
    remarks: tuple[str, ...] = ()
    ratio: Interval | None = None
    seeds_to_settle: int | None = None
    aside: Evidence | None = None

    @property
    def word(self) -> str:
        return "not tested" if self.sign is None else WORDS[self.sign]

    @property
    def findings(self) -> list[str]:
        asides = [f"No part of the verdict, whose rule was fixed in advance: {self.aside}"]
        return [*map(str, self.evidence), *(asides if self.aside else [])]


@lru_cache(maxsize=1)
def judge(grid: Grid) -> list[Verdict]:
    claims = *paper_claims(list(grid.plan.methods)), *own_claims(grid)
    return [_verdict(grid, claim) for claim in claims]


def _verdict(grid: Grid, claim: Claim) -> Verdict:
    chosen, measure = tasks_in(grid, claim.scopes), claim.comparisons[0].measure
    tasks = chosen if measure == RAW else grid.normalizable(chosen)
    methods = list(dict.fromkeys(m for one in claim.comparisons for m in (one.method, one.rival)))
    if not chosen:
        wanted = " or ".join(s if claim.own else s.capitalize() for s in claim.scopes)
        return Verdict(claim, f"no {wanted} task was chosen")
    if not tasks:
        hint = "; give them some, or state a claim for each task" * claim.own
        return Verdict(claim, f"no task has reference scores{hint}")
    if unplanned := [method for method in methods if method not in grid.methods(tasks)]:
        return Verdict(claim, f"needs {' and '.join(unplanned)}")
    gaps = Counter(problem.kind for problem in grid.unscored(tasks, methods))
    left_out = [f"{counted(count, f'{kind} run')} left out" for kind, count in gaps.items()]
    evidence = tuple(filter(None, (_evidence(grid, one, tasks) for one in claim.comparisons)))
    if len(evidence) < len(claim.comparisons):
        return Verdict(claim, "; ".join(["no pair of runs to compare", *left_out]))
    if any(one.comparison.factor != 1 and estimate(one.theirs).value < 0 for one in evidence):
        why = "a multiple of a negative mean is no higher bar; remove 'times'"
        return Verdict(claim, why)

    used = [task for task in tasks if any(task in one.tasks for one in evidence)]
    results = [r for task in used for method in methods for r in grid.results(task, method)]
    departures = paper.departures(grid, results)
    ways = [departure.text for departure in departures]
    if paper.only_replicas(departures):
        ways.append("the paper's size" if departures else "the paper's data and size")
    if not claim.own:
        ways += _coverage(claim, [paper.original_task(grid, task) for task in used])
    elif unscaled := [task for task in chosen if task not in tasks]:
        left_out.append(f"{', '.join(unscaled)} left out, having no reference scores")
    named = named_tasks(grid, claim.scopes) if claim.own else []
    if unjudged := [task for task in named if any(task not in one.tasks for one in evidence)]:
        left_out.insert(0, f"not judged on {', '.join(unjudged)}")
    scope = "; ".join(
        [*ways, *caveats.of_results(grid, _paired_results(grid, evidence)), *left_out]
    )
    sign = int(decide([one.finding for one in evidence]))
    sized = (
        len(evidence) == 1 and (claim.own or claim.scopes) and not grid.diverged(tasks, *methods)
    )
    ratio = _ratio(claim, evidence[0]) if sized else None
    seeds, advice = (None, []) if sign else _seeds_needed(evidence)
    if unjudged and sign >= 0:
        sign, seeds, advice = 0, None, [INCOMPLETE]
    remarks = [_ratio_remark(claim, ratio, "replica" in grid.data_kinds(used))] if sized else []
    remarks += _reference_similarities(grid, used) if measure == "within" else []
    aside = _evidence(grid, claim.aside, tasks) if claim.aside else None
    return Verdict(claim, scope, sign, evidence, (*remarks, *advice), ratio, seeds, aside)


def _paired_results(grid: Grid, evidence: tuple[Evidence, ...]) -> list[Scored]:
    """The runs that the evidence rests on."""
    return [
        result
        for one in evidence
        for task, values in zip(one.tasks, one.ours, strict=True)
        for method in (one.comparison.method, one.comparison.rival)
        for result in grid.results(task, method)
        if not isnan(values[grid.plan.seeds.index(result.run.seed)])
    ]


def _evidence(grid: Grid, comparison: Comparison, tasks: list[str]) -> Evidence | None:
    """From the tasks with two pairs of runs, since one pair shows no noise; else from any."""
    sides = [comparison.method, comparison.rival]
    used, values = grid.paired(comparison.measure, sides, tasks, min_seeds=2)
    if not used:
        used, values = grid.paired(comparison.measure, sides, tasks)
    if not used:
        return None
    finding = int(comparison.finding(*values))
    lead = comparison.sign * float(estimate(comparison.differences(*values)).value)
    withheld = bool(lead and grid.diverged(tasks, sides[lead < 0]))
    factor = "" if comparison.factor == 1 else f"{comparison.factor:g} × "
    name = Label.of(grid.labels[comparison.method], f" − {factor}", grid.labels[comparison.rival])
    digits = 1 if comparison.measure == NORMALIZED else 3
    if comparison.measure == RAW:
        digits = max(1, *map(grid.raw_digits, used))
    ours, theirs = values
    return Evidence(
        comparison, name, used, ours, theirs, finding * (not withheld), withheld, digits
    )


def _seeds_needed(evidence: tuple[Evidence, ...]) -> tuple[int | None, list[str]]:
    """About how many seeds would give a verdict, and that in words."""
    if any(one.withheld for one in evidence):
        return None, ["No verdict is given for a method with diverged runs: its mean omits them."]
    unsettled = [one for one in evidence if not one.finding]
    least = max(fewest_seeds(len(one.tasks)) for one in unsettled)
    if any(isnan(one.effect.low) for one in unsettled):
        return least, [f"One seed shows no noise. A verdict takes at least {least} seeds a task."]

    def needed(one: Evidence) -> float:
        return statistics.seeds_to_settle(one.differences, one.comparison.tail) or np.inf

    # One failed comparison contradicts a claim, but all must hold to support it.
    against = [needed(one) for one in unsettled if one.lead < 0]
    seeds = min(against) if against else max(map(needed, unsettled))
    reasons = []
    if any(sum(one.seeds) < statistics.FEWEST_PAIRS for one in unsettled):
        reasons = [f"No verdict rests on fewer than {statistics.FEWEST_PAIRS} pairs of runs."]
    elif any(one.effect.low > 0 or one.effect.high < 0 for one in unsettled):
        reasons = ["The interval excludes zero, but the sign-flip test is not significant."]
    if seeds == np.inf:
        return None, [*reasons, f"Even {statistics.MOST_SEEDS:,} seeds a task would not settle it."]
    advice = f"About {seeds} seeds a task would settle it, if this effect and its noise are real."
    return int(seeds), [*reasons, advice]


def _coverage(claim: Claim, used: list[str]) -> Iterator[str]:
    [scope] = claim.scopes or [""]
    theirs = [
        task
        for domain, experiment in paper.EXPERIMENTS.items()
        for task in experiment.tasks
        if scope in ("", domain, task.partition("-")[0])
    ]
    if 0 < (shared := len({*used} & {*theirs})) < len(theirs):
        kind = f"{FAMILIES[scope].title} " if scope in FAMILIES else ""
        yield f"{shared} of the paper's {len(theirs)} {kind}tasks"


def _ratio(claim: Claim, evidence: Evidence) -> Interval | None:
    """None where the rival's mean is too near zero, or below it, to divide by."""
    comparison, floor = evidence.comparison, statistics.NEAR_ZERO
    if comparison.measure == RAW:
        floor = 10.0**-evidence.scale_digits if claim.own else QBERT_FLOOR
    if not statistics.well_above_zero(evidence.theirs, floor):
        return None
    return statistics.ratio(evidence.ours, evidence.theirs, comparison.tail, comparison.factor)


def _ratio_remark(claim: Claim, ratio: Interval | None, replicas: bool) -> str:
    if ratio is None:
        return "The baseline is too near zero for a ratio, or below it."
    comparison = claim.comparisons[0]
    score = "raw return" if comparison.measure == RAW else "normalized score"
    if comparison.factor != 1:
        why = f", the least that rounds to the stated {claim.stated:g}" if claim.stated else ""
        return (
            f"The ratio of {score}s is {with_interval(ratio, 2)}. "
            f"It is held against {comparison.factor:g}{why}."
        )
    percent = Interval(*(100 * (part - 1) for part in ratio))
    ours = f"The mean {score} changes by {with_interval(percent, 0, '+', '%')}."
    if claim.stated is None:
        return ours
    outside = claim.stated < ratio.low or claim.stated > ratio.high
    return (
        f"{ours} The paper states {claim.stated - 1:+.0%}{' on the original data' * replicas}"
        f"{', outside this interval' * outside}, by an aggregation that we do not know."
    )


def _reference_similarities(grid: Grid, tasks: list[str]) -> list[str]:
    """The product puts the return into the embeddings, so some separation needs no loss."""
    comparable = grid.comparable(tasks)
    shown = [(method, trained) for method, trained in REFERENCE_MODELS if method in comparable]
    used, _ = grid.paired("within", [method for method, _ in shown], tasks)
    if not used:
        return []

    def mean(method: str, trained: bool) -> str:
        columns = ("within", "across") if trained else ("within_untrained", "across_untrained")
        means = (estimate(grid.values(column, method, used)).value for column in columns)
        figures = " and ".join(number(float(value), 2) for value in means)
        return f"{'' if trained else 'untrained '}{grid.labels[method]} {figures}"

    return [
        "The product puts the return into the embeddings by construction, so compare the "
        "similarity within and across bins: "
        f"{'; '.join(mean(*reference) for reference in shown)}."
    ]
