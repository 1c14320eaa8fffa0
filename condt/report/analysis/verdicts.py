"""Each claim's verdict on a grid of results, with its evidence in words and figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import floor, isnan, log10, nan

import numpy as np

from condt.envs.environment import FAMILIES
from condt.report.analysis import caveats, claims, paper, statistics, wording
from condt.report.analysis.claims import RELEASED, Claim, Comparison
from condt.report.analysis.grid import NORMALIZED, RAW, Grid
from condt.report.analysis.statistics import UNKNOWN, Array, Interval, estimate, seed_counts
from condt.report.analysis.wording import Label, as_effect, counted, listed, number, span
from condt.runs.comparable import Scored

WORDS = {1: "supported", -1: "contradicted", 0: "inconclusive"}
OUTCOMES = {  # by a verdict's sign, and whether the reported size lies above our interval
    (1, False): "reproduced",
    (1, True): "present but smaller than reported",
    (1, None): "present but of unknown size",
    **dict.fromkeys([(-1, False), (-1, True), (-1, None), (0, True)], "not reproduced"),
    **dict.fromkeys([(0, False), (0, None)], "neither confirmed nor ruled out"),
}
QBERT_FLOOR = 100.0  # no ratio is taken of a Qbert return below this; random play earns 164
INCOMPLETE = (
    "It cannot be supported until it is judged on every task that it names. "
    "Run those tasks, or narrow the claim's 'tasks'."
)
BY_CONSTRUCTION = (
    "ConDT multiplies its embeddings by the return, which separates them a little without any "
    "training. The table of embeddings therefore shows an untrained ConDT too."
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
    lead: float  # the effect in the claim's direction
    withheld: bool  # the leader has diverged runs, which its mean omits: no finding and no effect
    scale_digits: int  # the decimals that the measure's scale needs

    @property
    def differences(self) -> Array:
        return self.comparison.differences(self.ours, self.theirs)

    @property
    def effect(self) -> Interval:
        found = estimate(self.differences).interval(self.comparison.tail)
        return UNKNOWN if self.withheld else self.shown(found)

    def shown(self, interval: Interval) -> Interval:
        """Without its bounds, if there are too few seeds for a verdict."""
        enough = statistics.testable(self.differences, self.comparison.tail)
        return interval if enough else Interval(interval.value, nan, nan)

    @property
    def effect_text(self) -> str:
        """A small effect gets more decimals, so that the interval's wider end has two figures."""
        widest = np.nan_to_num(np.abs(self.effect)).max()
        digits = 1 - floor(log10(widest)) if widest > 1e-6 else 0
        return as_effect(self.effect, max(self.scale_digits, digits))

    @property
    def seeds(self) -> list[int]:
        return seed_counts(self.ours).tolist()

    def __str__(self) -> str:
        if self.withheld:
            return f"{self.name}: no effect is given, since the leading method has diverged runs."
        text = f"{self.effect_text}, from {counted(len(self.tasks), 'task')}"
        text += f" × {span(self.seeds)} {wording.plural('seed', max(self.seeds))}"
        if not self.finding and (self.effect.low > 0 or self.effect.high < 0):
            text += ". The interval excludes zero, but the sign-flip test is not significant"
        return f"{self.name} in {self.comparison.unit} is {text}."


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    scope: str  # what the verdict rests on, or why there is none
    sign: int | None = None  # a key of WORDS, or None if the claim is not tested
    evidence: tuple[Evidence, ...] = ()
    remarks: Sequence[str] = ()
    ratio: Interval | None = None
    seeds_to_settle: int | None = None
    aside: Evidence | None = None
    reported: str = ""  # the effect's size, and whether the authors' lies inside our interval
    reproduced: str = "not tested"  # what the runs say of the reported gain

    @property
    def word(self) -> str:
        return "not tested" if self.sign is None else WORDS[self.sign]

    @property
    def findings(self) -> list[str]:
        why = "We chose this measure after seeing results, and the verdict does not use it."
        notes = [self.aside and f"{self.aside} {why}", self.reported]
        return [str(text) for text in (*self.evidence, *notes) if text]


@lru_cache(maxsize=1)
def judge(grid: Grid) -> list[Verdict]:
    stated = *claims.paper_claims(list(grid.plan.methods)), *claims.own_claims(grid)
    return [_verdict(grid, claim) for claim in stated]


def reproduction(grid: Grid) -> str:
    """One sentence on whether the gains that the paper reports over DT are reproduced."""
    places: dict[str, list[str]] = {}
    for verdict in judge(grid)[:4]:
        if verdict.evidence or verdict.claim.scopes[0] in FAMILIES:  # Qbert is also in Atari
            place = verdict.claim.scopes[0].capitalize()
            if verdict.reproduced != "not tested":
                part = _coverage(grid, verdict.claim, verdict.evidence[0].tasks)
                place += "".join(f" ({tasks})" for tasks in part)
            places.setdefault(verdict.reproduced, []).append(place)
    order = sorted(places, key=[*OUTCOMES.values(), "not tested"].index)
    clauses = [f"is {outcome} in {listed(places[outcome])}" for outcome in order]
    where = "At the paper's size"
    if "replica" in grid.data_kinds(grid.scored_tasks):
        where += " and on replicas of its data"
    return f"{where}, ConDT's reported gain over DT {listed(clauses)}."


def _verdict(grid: Grid, claim: Claim) -> Verdict:
    chosen = claims.tasks_in(grid, claim.scopes)
    measure = claim.comparisons[0].measure
    if chosen and not claim.own:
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
    evidence = tuple(filter(None, (evidence_for(grid, one, tasks) for one in claim.comparisons)))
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
    unscaled = [task for task in chosen if task not in tasks]
    if not claim.own:
        ways += _coverage(grid, claim, used)
    elif unscaled:
        left_out.append(f"{', '.join(unscaled)} left out, having no reference scores")
    named = claims.named_tasks(grid, claim.scopes) if claim.own else []
    unjudged = [task for task in named if any(task not in one.tasks for one in evidence)]
    if unjudged:
        left_out.insert(0, f"not judged on {', '.join(unjudged)}")
    scope = "; ".join(
        [*ways, *caveats.of_results(grid, _paired_results(grid, evidence)), *left_out]
    )
    sign = int(claims.decide([one.finding for one in evidence]))
    sized = (
        len(evidence) == 1 and (claim.own or claim.scopes) and not grid.diverged(tasks, *methods)
    )
    ratio = _ratio(claim, evidence[0]) if sized else None
    seeds, advice = (None, []) if sign else _seeds_needed(evidence)
    if unjudged and sign >= 0:
        sign, seeds, advice = 0, None, [INCOMPLETE]
    remarks = [BY_CONSTRUCTION] if measure == "within" else []
    remarks += advice
    if claim.stated and measure == NORMALIZED:
        remarks.append("We do not know how the authors averaged their percentage over tasks.")
    aside = evidence_for(grid, claim.aside, tasks) if claim.aside else None
    reported, too_high = _reported(grid, claim, evidence[0], ratio)
    if sized:
        ours = _ratio_remark(claim, ratio)
        reported = f"{ours} {reported}" if claim.stated else f"{reported} {ours}".strip()
    outcome = OUTCOMES[sign, too_high] if all(way.stand_in for way in departures) else "not tested"
    return Verdict(claim, scope, sign, evidence, remarks, ratio, seeds, aside, reported, outcome)


def _reported(
    grid: Grid, claim: Claim, one: Evidence, ratio: Interval | None
) -> tuple[str, bool | None]:
    """Where the authors' size lies, in words, and whether that is above our interval, if any."""
    comparison = one.comparison
    sides = comparison.method.replace(RELEASED, "condt"), comparison.rival
    if claim.own or "condt-rcrl" in sides:  # not the paper's claims
        return "", None
    gain = None
    if comparison.measure == NORMALIZED:
        gain = paper.poster_gain(grid, *sides, one.tasks)
    if claim.stated:
        size = claim.stated
        ours = ratio or UNKNOWN
        amount = f"{size - 1:+.0%}" if comparison.factor == 1 else f"a ratio of {size:g}"
        theirs = f"The authors report {amount}"
    elif gain:
        size, ours = gain, one.effect
        theirs = f"The authors' conference poster shows about {number(size, 1, '+')} points"
    else:
        return "Our sources give no size for this effect on these tasks.", None
    if isnan(ours.low):
        return f"{theirs}, but we have no interval to compare it with.", None
    if size > ours.high:
        place = "above"
    elif size < ours.low:
        place = "below"
    else:
        place = "inside"
    return f"{theirs}, which lies {place} our interval.", place == "above"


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


def evidence_for(grid: Grid, comparison: Comparison, tasks: list[str]) -> Evidence | None:
    sides = comparison.method, comparison.rival
    used, values = grid.pairs(comparison.measure, *sides, tasks)
    if not used:
        return None
    lead = comparison.sign * float(estimate(comparison.differences(*values)).value)
    leader = comparison.rival if lead < 0 else comparison.method
    withheld = bool(lead and grid.diverged(tasks, leader))
    finding = 0 if withheld else int(comparison.finding(*values))
    factor = "" if comparison.factor == 1 else f"{comparison.factor:g} × "
    name = Label.of(grid.labels[comparison.method], f" − {factor}", grid.labels[comparison.rival])
    digits = 1 if comparison.measure == NORMALIZED else 3
    if comparison.measure == RAW:
        digits = max(1, *map(grid.raw_digits, used))
    return Evidence(comparison, name, used, values[0], values[1], finding, lead, withheld, digits)


def _seeds_needed(evidence: tuple[Evidence, ...]) -> tuple[int | None, list[str]]:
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
    [scope] = claim.scopes or [""]
    theirs = [
        task
        for domain, experiment in paper.EXPERIMENTS.items()
        for task in experiment.tasks
        if scope in ("", domain, task.partition("-")[0])
    ]
    ours = {paper.original_task(grid, task) for task in used}
    shared = len(ours.intersection(theirs))
    if 0 < shared < len(theirs):
        kind = f"{FAMILIES[scope].title} " if scope in FAMILIES else ""
        yield f"{shared} of the paper's {len(theirs)} {kind}tasks"


def _ratio(claim: Claim, evidence: Evidence) -> Interval | None:
    """None where the rival's mean is too near zero, or below it, to divide by."""
    comparison, floor = evidence.comparison, statistics.NEAR_ZERO
    if comparison.measure == RAW:
        floor = 10.0**-evidence.scale_digits if claim.own else QBERT_FLOOR
    if not statistics.well_above_zero(evidence.theirs, floor):
        return None
    found = statistics.ratio(evidence.ours, evidence.theirs, comparison.tail, comparison.factor)
    return evidence.shown(found)


def _ratio_remark(claim: Claim, ratio: Interval | None) -> str:
    if ratio is None:
        return "No percentage is given, since the baseline's score is near zero or negative."
    comparison = claim.comparisons[0]
    score = "raw return" if comparison.measure == RAW else "normalized score"
    if comparison.factor != 1:
        why = f", the lowest ratio that rounds to {claim.stated:g}" if claim.stated else ""
        return (
            f"The ratio of {score}s is {wording.with_interval(ratio, 2)}. "
            f"The verdict compares it with {comparison.factor:g}{why}."
        )
    percent = Interval(*(100 * (part - 1) for part in ratio))
    return f"The mean {score} changes by {wording.with_interval(percent, 1, '+', '%')}."
