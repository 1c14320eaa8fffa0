"""Each claim's verdict on a grid of results, with its evidence in words and figures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from condt.report.analysis import paper as original
from condt.report.analysis import statistics
from condt.report.analysis.claims import Claim, decide, own_claims, paper_claims, tasks_in
from condt.report.analysis.embeddings import REFERENCES, across_bins, within_bins
from condt.report.analysis.evidence import Evidence, gather, to_settle
from condt.report.analysis.grid import DOMAINS, Grid, codes, raw
from condt.report.analysis.paper import Paper
from condt.report.analysis.statistics import Interval, estimate
from condt.report.analysis.wording import bounded, counted, number

WORDS = {1: "supported", -1: "contradicted", 0: "inconclusive"}
UNTESTED = "not tested"
QBERT_FLOOR = 100.0  # no ratio is taken of a Qbert return below this; random play earns 164


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    word: str
    scope: str  # goes on the verdict's own line
    evidence: tuple[Evidence, ...] = ()
    remarks: tuple[str, ...] = ()
    ratio: Interval | None = None
    seeds_to_settle: int | None = None
    aside: Evidence | None = None

    @property
    def findings(self) -> list[str]:
        asides = [f"No part of the verdict, whose rule was fixed in advance: {self.aside}"]
        return [*map(str, self.evidence), *(asides if self.aside else [])]


def judge(grid: Grid, paper: Paper) -> list[Verdict]:
    claims = *paper_claims(list(grid.plan.methods)), *own_claims(grid)
    return [_verdict(grid, paper, claim) for claim in claims]


def _verdict(grid: Grid, paper: Paper, claim: Claim) -> Verdict:
    chosen, measure = tasks_in(grid, claim.scopes), claim.comparisons[0].measure
    tasks = chosen if measure is raw else grid.referenced(chosen)
    methods = list(dict.fromkeys(m for one in claim.comparisons for m in (one.method, one.rival)))
    if not chosen:
        wanted = " or ".join(s if claim.own else s.capitalize() for s in claim.scopes)
        return Verdict(claim, UNTESTED, f"no {wanted} task was chosen")
    if not tasks:
        mend = "; give them some, or state a claim for each task" * claim.own
        return Verdict(claim, UNTESTED, f"no task has reference scores{mend}")
    if unplanned := [method for method in methods if method not in grid.methods(tasks)]:
        return Verdict(claim, UNTESTED, f"needs {' and '.join(unplanned)}")
    gaps = Counter(problem.kind for problem in grid.unscored(tasks, methods))
    left_out = [f"{counted(count, f'{kind} run')} left out" for kind, count in gaps.items()]
    evidence = tuple(filter(None, (gather(grid, one, tasks) for one in claim.comparisons)))
    if len(evidence) < len(claim.comparisons):
        return Verdict(claim, UNTESTED, "; ".join(["no pair of runs to compare", *left_out]))
    if any(one.comparison.factor != 1 and estimate(one.theirs).value < 0 for one in evidence):
        why = "a multiple of a negative mean is no higher bar; remove 'times'"
        return Verdict(claim, UNTESTED, why)

    used = [task for task in tasks if any(task in one.tasks for one in evidence)]
    results = [result for task in used for method in methods for result in grid.cell(task, method)]
    ways = paper.departures(grid, results) or ["the paper's data and size"]
    if ways == [original.REPLICAS]:
        ways.append("the paper's size")
    if not claim.own:
        ways += _coverage(claim, [original.stands_for(grid, task) for task in used])
    elif unscaled := [task for task in chosen if task not in tasks]:
        left_out.append(f"{', '.join(unscaled)} left out, for want of reference scores")
    if (versions := len(codes(results))) > 1:
        ways.append(f"runs from {versions} versions of the code")
    scope = "; ".join([*ways, *left_out])
    sign = int(decide([one.finding for one in evidence]))
    sized = len(evidence) == 1 and (claim.own or claim.scopes)
    ratio = _ratio(claim, evidence[0]) if sized else None
    seeds, advice = (None, []) if sign else to_settle(evidence)
    remarks = [_size(claim, ratio, "replica" in grid.kinds(used))] if sized else []
    remarks += _by_construction(grid, used) if measure is within_bins else []
    aside = gather(grid, claim.aside, tasks) if claim.aside else None
    return Verdict(claim, WORDS[sign], scope, evidence, (*remarks, *advice), ratio, seeds, aside)


def _coverage(claim: Claim, used: list[str]) -> Iterator[str]:
    [scope] = claim.scopes or [""]
    theirs = [
        task
        for domain, tasks in original.TASKS.items()
        for task in tasks
        if scope in ("", domain, task.partition("-")[0])
    ]
    if 0 < (shared := len({*used} & {*theirs})) < len(theirs):
        kind = f"{DOMAINS[scope]} " if scope in DOMAINS else ""
        yield f"{shared} of the paper's {len(theirs)} {kind}tasks"


def _ratio(claim: Claim, evidence: Evidence) -> Interval | None:
    """None where the rival's mean is too near zero, or below it, to divide by."""
    comparison, floor = evidence.comparison, statistics.NEAR_ZERO
    if comparison.measure is raw:
        floor = 10.0**-evidence.scale_digits if claim.own else QBERT_FLOOR
    if not statistics.well_above_zero(evidence.theirs, floor):
        return None
    return statistics.ratio(evidence.ours, evidence.theirs, comparison.tail, comparison.factor)


def _size(claim: Claim, ratio: Interval | None, replicas: bool) -> str:
    if ratio is None:
        return "The baseline is too near zero for a ratio, or below it."
    comparison = claim.comparisons[0]
    score = "raw return" if comparison.measure is raw else "normalized score"
    if comparison.factor != 1:
        why = f", the least that rounds to the stated {claim.stated:g}" if claim.stated else ""
        return (
            f"The ratio of {score}s is {bounded(ratio, 2)}. "
            f"It is held against {comparison.factor:g}{why}."
        )
    percent = Interval(*(100 * (part - 1) for part in ratio))
    ours = f"The mean {score} changes by {bounded(percent, 0, '+', '%')}."
    if claim.stated is None:
        return ours
    outside = claim.stated < ratio.low or claim.stated > ratio.high
    return (
        f"{ours} The paper states {claim.stated - 1:+.0%}{' on the original data' * replicas}"
        f"{', outside this interval' * outside}, by an aggregation that we do not know."
    )


def _by_construction(grid: Grid, tasks: list[str]) -> list[str]:
    """The product puts the return into the embeddings, so some separation needs no loss."""
    shown = [
        (method, trained) for method, trained in REFERENCES if method in grid.comparable(tasks)
    ]
    used, _ = grid.matched(within_bins, [method for method, _ in shown], tasks)
    if not used:
        return []

    def mean(method: str, trained: bool) -> str:
        measures = (lambda r: within_bins(r, trained), lambda r: across_bins(r, trained))
        means = (estimate(grid.values(measure, method, used)).value for measure in measures)
        figures = " and ".join(number(float(value), 2) for value in means)
        return f"{'' if trained else 'untrained '}{grid.labels[method]} {figures}"

    return [
        "The product puts the return into the embeddings by construction, so compare the "
        "similarity within and across bins: "
        f"{'; '.join(mean(*reference) for reference in shown)}."
    ]
