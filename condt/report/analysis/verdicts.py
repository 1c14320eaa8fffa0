"""Each claim's verdict on a grid of results, with its evidence in words and figures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from condt.report.analysis import paper as original
from condt.report.analysis import statistics
from condt.report.analysis.claims import TAIL, Claim, claims, decide
from condt.report.analysis.embeddings import REFERENCES, across_bins, within_bins
from condt.report.analysis.evidence import Evidence, gather, to_settle
from condt.report.analysis.grid import DOMAINS, Grid, codes, normalized
from condt.report.analysis.paper import Paper
from condt.report.analysis.statistics import Interval, estimate
from condt.report.analysis.wording import bounded, counted, number
from condt.spec.environments import environment

WORDS = {1: "supported", -1: "contradicted", 0: "inconclusive"}
RAW_FLOOR = 100.0  # no ratio is taken of a Qbert return below this; random play earns 164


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
    return [_verdict(grid, paper, claim) for claim in claims(list(grid.plan.methods))]


def _verdict(grid: Grid, paper: Paper, claim: Claim) -> Verdict:
    envs = {name: grid.plan.tasks[name].env for name in grid.referenced(grid.plan.tasks)}
    tasks = [n for n, env in envs.items() if claim.scope in (None, env, environment(env).domain)]
    methods = list(
        dict.fromkeys(
            m for comparison in claim.comparisons for m in (comparison.method, comparison.rival)
        )
    )
    if not tasks and claim.scope is None:
        return Verdict(claim, "not tested", "no task has reference scores")
    if not tasks:
        return Verdict(claim, "not tested", f"no {str(claim.scope).capitalize()} task was chosen")
    if unplanned := [method for method in methods if method not in grid.methods(tasks)]:
        return Verdict(claim, "not tested", f"needs {' and '.join(unplanned)}")
    gaps = Counter(problem.kind for problem in grid.unscored(tasks, methods))
    left_out = [f"{counted(count, f'{kind} run')} left out" for kind, count in gaps.items()]
    evidence = tuple(
        filter(None, (gather(grid, comparison, tasks) for comparison in claim.comparisons))
    )
    if len(evidence) < len(claim.comparisons):
        return Verdict(claim, "not tested", "; ".join(["no pair of runs to compare", *left_out]))

    used = [task for task in tasks if any(task in one.tasks for one in evidence)]
    results = [result for task in used for method in methods for result in grid.cell(task, method)]
    ways = paper.departures(grid, results) or ["the paper's data and size"]
    if ways == [original.REPLICAS]:
        ways.append("the paper's size")
    ways += _coverage(claim, [original.stands_for(grid, task) for task in used])
    if (versions := len(codes(results))) > 1:
        ways.append(f"runs from {versions} versions of the code")
    scope = "; ".join([*ways, *left_out])
    sign = int(decide([one.finding for one in evidence]))
    ratio = _ratio(evidence[0]) if claim.scope else None
    seeds, advice = (None, []) if sign else to_settle(evidence)
    remarks = [_size(claim, ratio, "replica" in grid.kinds(used))] if claim.scope else []
    remarks += _by_construction(grid, used) if claim.comparisons[0].measure is within_bins else []
    aside = gather(grid, claim.aside, tasks) if claim.aside else None
    return Verdict(claim, WORDS[sign], scope, evidence, (*remarks, *advice), ratio, seeds, aside)


def _coverage(claim: Claim, used: list[str]) -> Iterator[str]:
    theirs = [
        task
        for domain, tasks in original.TASKS.items()
        for task in tasks
        if claim.scope in (None, domain, task.partition("-")[0])
    ]
    if 0 < (shared := len({*used} & {*theirs})) < len(theirs):
        kind = f"{DOMAINS[claim.scope]} " if claim.scope in DOMAINS else ""
        yield f"{shared} of the paper's {len(theirs)} {kind}tasks"


def _ratio(evidence: Evidence) -> Interval | None:
    """None where the baseline is too near zero to divide by."""
    if evidence.comparison.measure is normalized:
        usable = statistics.well_above_zero(evidence.theirs)
    else:
        usable = statistics.well_above_zero(evidence.theirs, floor=RAW_FLOOR)
    ours, theirs = evidence.ours, evidence.theirs
    return statistics.ratio(ours, theirs, TAIL, evidence.comparison.factor) if usable else None


def _size(claim: Claim, ratio: Interval | None, replicas: bool) -> str:
    if ratio is None:
        return "The baseline is too near zero for a ratio."
    if (factor := claim.comparisons[0].factor) != 1:
        return (
            f"The ratio of raw returns is {bounded(ratio, 2)}. It is held against {factor:g}, "
            f"the least that rounds to the stated {claim.stated:g}."
        )
    percent = Interval(*(100 * (part - 1) for part in ratio))
    ours = f"The mean normalized score changes by {bounded(percent, 0, '+', '%')}."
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
