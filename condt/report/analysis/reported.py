"""The gain that the authors report, beside ours on the same tasks and in the same unit."""

from dataclasses import replace
from math import isnan
from statistics import fmean

from condt.envs.environment import normalized_score
from condt.report.analysis import paper, statistics
from condt.report.analysis.claims import RELEASED, Claim
from condt.report.analysis.evidence import Evidence, evidence_for
from condt.report.analysis.grid import RAW, Grid
from condt.report.analysis.readings import readings
from condt.report.analysis.statistics import Interval
from condt.report.analysis.wording import as_effect, listed, number

UNSETTLED = "neither confirmed nor ruled out"


def beside_the_authors(grid: Grid, claim: Claim, usual: Evidence) -> str:
    """In words, for runs that have the paper's size and settings."""
    names = {paper.original_task(grid, task) for task in usual.tasks}
    if claim.percent and names == set(paper.tasks_in(claim.scopes)):
        raw = evidence_for(grid, replace(usual.comparison, measure=RAW), usual.tasks)
        if raw and all(statistics.well_above_zero(returns[None]) for returns in raw.theirs):
            return _compare(grid, usual, raw, dict.fromkeys(raw.tasks, claim.percent))
    gains = _gains_in_points(grid, usual)
    shared = evidence_for(grid, usual.comparison, list(gains))
    if not shared:
        return "The authors' gain cannot be compared yet: our sources lack it for these tasks."
    return _compare(grid, usual, shared, gains)


def _gains_in_points(grid: Grid, usual: Evidence) -> dict[str, float]:
    """On those of our tasks for which one of the authors' sources has both methods."""
    sides = usual.comparison.method.replace(RELEASED, "condt"), usual.comparison.rival
    gains = {}
    for task in usual.tasks:
        returns = paper.authors_returns(paper.original_task(grid, task), *sides)
        if returns:
            ours, theirs = (normalized_score(grid.plan.tasks[task].env, x) for x in returns)
            gains[task] = ours - theirs
    return gains


def _our_gain(one: Evidence) -> Interval:
    """From raw returns, it is the authors' measure: the mean of the tasks' percentage gains."""
    if one.comparison.measure != RAW:
        return one.effect
    return statistics.effect(statistics.percent_gains(one.ours, one.theirs))


def _outcome(one: Evidence | None, gains: dict[str, float]) -> str | None:
    """None if the runs give no interval."""
    if not one or isnan(_our_gain(one).low):
        return None
    _, low, high = _our_gain(one)
    too_high = fmean(gains[task] for task in one.tasks) > high
    if one.finding > 0 and low > 0:
        return "present, but smaller than reported" if too_high else "reproduced"
    return "not reproduced" if too_high else UNSETTLED


def _compare(grid: Grid, usual: Evidence, one: Evidence, gains: dict[str, float]) -> str:
    gain = fmean(gains[task] for task in one.tasks)
    theirs = number(gain, sign="+")
    ours = as_effect(_our_gain(one))
    if one.comparison.measure == RAW:
        figures = f"As a mean percentage of raw return, the authors gain {theirs}, and we {ours}."
    elif one.tasks == usual.tasks:
        figures = f"The authors gain {theirs} points on these tasks."
    else:
        figures = f"On {listed(one.tasks)}, the authors gain {theirs} points, and we {ours}."

    if gain <= 0:
        return figures
    outcome = _outcome(one, gains)
    if not outcome:
        return f"{figures} We have no interval to compare that with."
    others = {r.subject: _outcome(r.evidence(one), gains) for r in readings(grid, one.tasks)}
    changed = [subject for subject, found in others.items() if found not in (outcome, None)]
    if outcome == UNSETTLED or set(others.values()) == {outcome}:
        return f"{figures} That gain is {outcome}."
    if changed:
        ours = "reach" if outcome == "reproduced" else "fall short of"
        return f"{figures} Our runs {ours} that gain, but this depends on {listed(changed)}."
    return f"{figures} That gain is {UNSETTLED}, since the runs do not allow every reading."
