"""Each claim's verdict on a grid of results, and what that verdict depends on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isnan
from typing import NamedTuple

import numpy as np

from condt.envs.environment import FAMILIES
from condt.report.analysis import caveats, claims, paper, statistics
from condt.report.analysis.claims import Claim, Comparison
from condt.report.analysis.evidence import Evidence, evidence_for, weakest
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.readings import Reading, readings
from condt.report.analysis.reported import beside_the_authors
from condt.report.analysis.statistics import estimate
from condt.report.analysis.wording import counted, listed
from condt.runs.comparable import Scored

WORDS = {1: "supported", -1: "contradicted", 0: "inconclusive", None: "not tested"}
INCOMPLETE = (
    "It cannot be supported until it is judged on every task that it names. "
    "Run those tasks, or narrow the claim's 'tasks'."
)


class Check(NamedTuple):
    """A claim under another reading. It has no sign or part if the runs lack that reading."""

    reading: Reading
    sign: int | None = None
    decisive: Evidence | None = None


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    scope: str  # what the verdict rests on, or why there is none
    sign: int | None = None  # a key of WORDS
    evidence: Sequence[Evidence] = ()  # of each part
    checks: Sequence[Check] = ()
    remarks: Sequence[str] = ()
    seeds_to_settle: int | None = None
    aside: Evidence | None = None
    reported: str = ""  # its tasks, if it lacks some, and the authors' gain beside ours

    @property
    def word(self) -> str:
        return WORDS[self.sign]

    @property
    def decisive(self) -> Evidence:
        return weakest(self.evidence)

    @property
    def robustness(self) -> str:
        """Whether the other readings agree. One with too few seeds counts for neither side."""
        if not self.checks or not self.decisive.has_interval:
            return ""
        judged = [check for check in self.checks if check.decisive and check.decisive.has_interval]
        changed = [check.reading.subject for check in judged if check.sign != self.sign]
        if changed:
            return f"the verdict depends on {listed(changed)}"
        if len(judged) == len(self.checks):
            return "same verdict under every reading"
        return "same verdict under the readings that the runs allow" if judged else ""

    @property
    def findings(self) -> list[str]:
        texts = []
        for part in self.evidence:
            decides = len(self.evidence) > 1 and part is self.decisive
            texts.append(f"{part} This part decides the verdict." if decides else str(part))
        if self.aside:
            texts.append(f"Not part of the verdict: {self.aside}")
        return [*texts, self.reported] if self.reported else texts


@lru_cache(maxsize=1)
def judge(grid: Grid) -> list[Verdict]:
    stated = *claims.paper_claims(list(grid.plan.methods)), *claims.own_claims(grid)
    return [verdict_on(grid, claim) for claim in stated]


@lru_cache(maxsize=1)
def best_method(grid: Grid) -> Verdict | None:
    """The method with the highest average over all domains, against the baseline."""
    planned = grid.normalizable(grid.plan.tasks)
    tasks, averaged = grid.common(planned)
    rivals = [m for m in averaged if m != grid.baseline and not grid.diverged(planned, m)]
    gains = (evidence_for(grid, Comparison(method, grid.baseline), tasks) for method in rivals)
    sure = [gain for gain in gains if gain and gain.has_interval]
    if not sure:
        return None
    best = max(sure, key=lambda gain: float(estimate(gain.ours).value))
    first, second = best.comparison.method, grid.baseline
    if best.lead < 0:
        first, second = second, first
    statement = f"{grid.labels[first]} beats {grid.labels[second]}"
    return verdict_on(grid, Claim(claims.BEST, statement, (), (Comparison(first, second),)))


def verdict_on(grid: Grid, claim: Claim) -> Verdict:
    chosen = claims.tasks_in(grid, claim.scopes)
    measure = claim.comparisons[0].measure
    if chosen and claim.is_the_papers:
        chosen = [task for task in chosen if grid.plan.tasks[task].enters_paper_claims]
        if not chosen:
            return Verdict(claim, "the chosen tasks are outside the paper's claims")
    tasks = chosen if measure == RAW else grid.normalizable(chosen)
    methods = list(dict.fromkeys(m for one in claim.comparisons for m in (one.method, one.rival)))
    if not chosen:
        wanted = " or ".join(s if claim.own else s.capitalize() for s in claim.scopes)
        return Verdict(claim, f"no {wanted} task was chosen")
    if not tasks:
        hint = "; give them some, or state a claim for each task" if claim.own else ""
        return Verdict(claim, f"no task has reference scores{hint}")
    unplanned = [method for method in methods if method not in grid.methods(tasks)]
    if unplanned:
        return Verdict(claim, f"needs {' and '.join(unplanned)}")
    gaps = Counter(problem.kind for problem in grid.unscored(tasks, methods))
    left_out = [f"{counted(count, f'{kind} run')} left out" for kind, count in gaps.items()]
    evidence = list(filter(None, (evidence_for(grid, one, tasks) for one in claim.comparisons)))
    if len(evidence) < len(claim.comparisons):
        return Verdict(claim, "; ".join(["no pair of runs to compare", *left_out]))
    if any(one.comparison.factor != 1 and estimate(one.theirs).value < 0 for one in evidence):
        return Verdict(claim, "a multiple of a negative mean is no higher bar; remove 'times'")

    used = [task for task in tasks if any(task in one.tasks for one in evidence)]
    results = _paired_results(grid, evidence)
    departures = paper.departures(grid, results)
    ways = list(dict.fromkeys(departure.text for departure in departures))
    if paper.only_replicas(departures):
        ways.append("the paper's size" if departures else "the paper's data and size")
    unscaled = [task for task in chosen if task not in tasks]
    if claim.is_the_papers:
        ways += _coverage(grid, claim, used)
    elif unscaled:
        left_out.append(f"{', '.join(unscaled)} left out, having no reference scores")
    named = claims.named_tasks(grid, claim.scopes) if claim.own else []
    unjudged = [task for task in named if any(task not in one.tasks for one in evidence)]
    if unjudged:
        left_out.insert(0, f"not judged on {', '.join(unjudged)}")
    scope = "; ".join([*ways, *caveats.of_results(grid, used, results), *left_out])

    highest_sign = 0 if unjudged else 1
    sign = min(weakest(evidence).finding, highest_sign)
    seeds: int | None = None
    advice: list[str] = []
    if not sign:
        seeds, advice = (None, [INCOMPLETE]) if unjudged else _seeds_needed(evidence)
    sound = not grid.diverged(tasks, *methods)  # or leaving a task out could hide diverged runs
    others = readings(grid, used) if sound and measure in (RAW, NORMALIZED) else ()
    checks = [_check(reading, evidence, highest_sign) for reading in others]
    aside = evidence_for(grid, claim.aside, tasks) if claim.aside else None
    comparable = sound and claim.reported and all(way.stand_in for way in departures)
    reported = beside_the_authors(grid, claim, evidence[0]) if comparable else ""
    if claim.scopes and used != tasks:
        reported = f"It covers only {listed(used)}. {reported}".strip()
    remarks = [*claim.remarks, *advice]
    return Verdict(claim, scope, sign, evidence, checks, remarks, seeds, aside, reported)


def _check(reading: Reading, evidence: list[Evidence], highest_sign: int) -> Check:
    parts = list(filter(None, map(reading.evidence, evidence)))
    if len(parts) < len(evidence):
        return Check(reading)
    return Check(reading, min(weakest(parts).finding, highest_sign), weakest(parts))


def _paired_results(grid: Grid, evidence: list[Evidence]) -> list[Scored]:
    """The runs that the evidence rests on."""
    return [
        result
        for one in evidence
        for task, values in zip(one.tasks, one.ours, strict=True)
        for method in (one.comparison.method, one.comparison.rival)
        for result in grid.results(task, method)
        if not isnan(values[grid.plan.seeds.index(result.run.seed)])
    ]


def _seeds_needed(evidence: list[Evidence]) -> tuple[int | None, list[str]]:
    """About how many seeds would give a verdict, and that in words."""
    if any(one.withheld for one in evidence):
        return None, ["No verdict is given for a method with diverged runs: its mean omits them."]
    unsettled = [one for one in evidence if not one.finding]
    least = max(statistics.fewest_seeds(len(one.tasks)) for one in unsettled)
    if any(min(one.seeds) < 2 for one in unsettled):
        return least, [f"A verdict needs at least {least} seeds on each task."]

    def needed(one: Evidence) -> float:
        return statistics.seeds_to_settle(one.differences, one.comparison.tail) or np.inf

    # One failed comparison contradicts a claim, but all must hold to support it.
    against = [needed(one) for one in unsettled if one.lead < 0]
    seeds = min(against) if against else max(map(needed, unsettled))
    if seeds == np.inf:
        return None, [f"An effect this small would need over {statistics.MOST_SEEDS:,} seeds."]
    advice = f"If the effect and the noise stay as they are, a verdict needs about {seeds} seeds"
    return int(seeds), [f"{advice} on each task."]


def _coverage(grid: Grid, claim: Claim, used: list[str]) -> Iterator[str]:
    theirs = paper.tasks_in(claim.scopes)
    shared = len({paper.original_task(grid, task) for task in used}.intersection(theirs))
    if 0 < shared < len(theirs):
        kinds = [FAMILIES[scope].title for scope in claim.scopes if scope in FAMILIES]
        yield " ".join([f"{shared} of the paper's {len(theirs)}", *kinds, "tasks"])
