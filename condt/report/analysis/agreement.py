"""Whether two sets of results agree: exactly, or within the noise of training seeds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import groupby
from math import isnan, nan
from pathlib import Path

import numpy as np

from condt.envs.environment import normalized_score
from condt.errors import InputError
from condt.identity import identity
from condt.report.analysis.statistics import Interval, estimate
from condt.report.analysis.wording import counted, with_interval
from condt.runs.result import Result
from condt.runs.run import VARIANT, Run

FALSE_ALARMS = 0.05  # over all the comparisons together
NOT_COMPARED = {
    "training": {"seconds", "pretrain_seconds", "machine"},
    "evaluation": {"seconds", "machine", "behaviour"},
}

Seeds = dict[int, Result]
Cell = tuple[str, str]  # a task and a method
Pairs = dict[str, tuple[Seeds, Seeds]]  # by the name to print


class Outcome(IntEnum):
    EXACT = 0
    WITHIN_NOISE = 1
    UNKNOWN = 2
    DIVERGED = 3
    DIFFERENT = 4


def agreement(first: Path, second: Path) -> tuple[Outcome, list[str]]:
    """The outcome, and lines that explain it, of which the last sums up."""
    pairs, lines = _match(first, second)
    if not pairs:
        raise InputError(
            "\n".join([*lines, f"{first} and {second} have no task and method to compare."])
        )
    changed = {name: pair for name, pair in pairs.items() if not _identical(*pair)}
    if not changed:
        shared = sum(len(a.keys() & b.keys()) for a, b in pairs.values())
        summary = f"They agree exactly on the {counted(shared, 'run')} that both have."
        return Outcome.EXACT, [*lines, summary]

    lines += [f"{name}: identical" for name in pairs if name not in changed]
    # Another processor may round a reward's last bit differently, which is not seed noise.
    apart = {name: pair for name, pair in changed.items() if not _same_scores(*pair)}
    close = Outcome.WITHIN_NOISE, "the same scores to nine digits"
    findings = [*((name, *close) for name in changed if name not in apart), *_findings(apart)]
    lines += [f"{name}: {text}" for name, _, text in findings]
    outcome = max(outcome for _, outcome, _ in findings)
    names = ", ".join(name for name, found, _ in findings if found == outcome)
    summaries = {
        Outcome.WITHIN_NOISE: "They are not identical, but agree within seed noise.",
        Outcome.UNKNOWN: f"They differ, with too few seeds to estimate the noise, on: {names}.",
        Outcome.DIVERGED: f"They differ, and diverged runs leave the gap unknown, on: {names}.",
        Outcome.DIFFERENT: f"They disagree on: {names}.",
    }
    return outcome, [*lines, summaries[outcome]]


def _load(place: Path) -> dict[Cell, dict[str, Seeds]]:
    """By cell and then by configuration, since one folder may hold several suites' runs."""
    paths = [place] if place.is_file() else sorted(place.rglob("seed*.json"))
    cells: dict[Cell, dict[str, Seeds]] = {}
    for path in paths:
        if path.relative_to(place).parts[:1] == ("cache",):
            continue
        result = Result.load(path)
        run = result.run
        lineage = [(one.dataset.id, one.settings.model_dump()) for one in (run, *run.parents)]
        setup = identity(dict(result.revisions), lineage)
        seeds = cells.setdefault((run.task, run.method), {}).setdefault(setup, {})
        if not _same(seeds.setdefault(run.seed, result), result):
            raise InputError(
                f"{place} holds two different results of {run}. Name one set's folder."
            )
    if not cells:
        raise InputError(f"{place} holds no results. Name a results_dir, or a result's file.")
    return cells


def _match(first: Path, second: Path) -> tuple[Pairs, list[str]]:
    """Pair equal configurations, or else a cell's only one on each side. List the unpaired."""
    sides = _load(first), _load(second)
    pairs: Pairs = {}
    shared = sides[0].keys() & sides[1].keys()
    lines = [
        f"{task}: only {place} has {_methods(method for _, method in cells)}"
        for place, side in zip((first, second), sides, strict=True)
        for task, cells in groupby(sorted(side.keys() - shared), key=lambda cell: cell[0])
    ]
    for cell in sorted(shared):
        name = " / ".join(cell)
        a, b = (side[cell] for side in sides)
        if len(a) == len(b) == 1 and a.keys() != b.keys():
            lines.append(f"{name}: compared although the settings, data or revisions differ")
            b = dict(zip(a, b.values(), strict=True))
        setups = sorted(a.keys() | b.keys())
        for setup in setups:
            title = name if len(setups) == 1 else f"{name} (settings {setup})"
            ours, theirs = a.get(setup, {}), b.get(setup, {})
            if ours and theirs:
                pairs[title] = ours, theirs
            for place, own, other in ((first, ours, theirs), (second, theirs, ours)):
                extra = sorted(own.keys() - other.keys())
                if extra:
                    lines.append(f"{title}: only {place} has seed {', '.join(map(str, extra))}")
    return pairs, lines


def _methods(names: Iterable[str]) -> str:
    """List a sweep's variants under one name, to keep the output short."""
    split = (name.partition(VARIANT) for name in names)
    return ", ".join(dict.fromkeys(f"variants of {m}" if varied else m for m, varied, _ in split))


def _same(a: Result, b: Result) -> bool:
    """Whether all measurements are equal, apart from times and machines."""
    measured = [
        r.model_dump(exclude={**NOT_COMPARED, "run": True, "revisions": True, "data": True})
        for r in (a, b)
    ]
    return a.data == b.data and measured[0] == measured[1]


def _identical(a: Seeds, b: Seeds) -> bool:
    shared = a.keys() & b.keys()
    return bool(shared) and all(_same(a[seed], b[seed]) for seed in shared)


def _same_scores(a: Seeds, b: Seeds) -> bool:
    shared = a.keys() & b.keys()
    ours, theirs = ([_returns({seed: side[seed]}) or [nan] for seed in shared] for side in (a, b))
    return not np.isnan(ours).all() and np.allclose(ours, theirs, 1e-9, 0, equal_nan=True)


def _returns(seeds: Seeds) -> list[float]:
    return [r.evaluation.final.mean_return for r in seeds.values() if r.evaluation]


def _first_run(pair: tuple[Seeds, Seeds]) -> Run:
    return next(iter(pair[0].values())).run


def _scores(pair: tuple[Seeds, Seeds]) -> list[list[float]]:
    """Both sides on the first's scale, which is raw if it has no reference scores."""
    run = _first_run(pair)
    if not run.environment.has_references:
        return [_returns(side) for side in pair]
    return [[normalized_score(run.env, value) for value in _returns(side)] for side in pair]


def _gap(pairs: list[tuple[Seeds, Seeds]], tail: float) -> Interval:
    """Welch's interval for the second set's mean score less the first's.

    Seeds are not paired: the question is whether the gap is large beside their spread.
    """
    samples = [
        sign * np.array(side)
        for pair in pairs
        for sign, side in zip((-2, 2), _scores(pair), strict=True)
    ]
    if len(samples) == 2 and min(map(len, samples)) == 1 < max(map(len, samples)):
        lone, several = sorted(samples, key=len)
        # A lone run is taken to vary as the other side's do, which makes a prediction interval.
        gap = estimate((lone + several)[None] / 2)
        return replace(gap, error=gap.error * np.sqrt(len(several) + 1)).interval(tail)
    values = np.full((len(samples), max(1, *map(len, samples))), np.nan)
    for row, sample in zip(values, samples, strict=True):
        row[: len(sample)] = sample
    return estimate(values).interval(tail)


def _findings(changed: Pairs) -> Iterator[tuple[str, Outcome, str]]:
    """Each cell, and each method over its tasks, where a small shift in all of them adds up."""
    by_method: dict[str, list[tuple[Seeds, Seeds]]] = {}
    for pair in changed.values():
        run = _first_run(pair)
        if run.environment.has_references and all(len(_returns(side)) > 1 for side in pair):
            by_method.setdefault(run.method, []).append(pair)
    groups = {name: [pair] for name, pair in changed.items()}
    groups |= {f"all tasks / {m}": pairs for m, pairs in by_method.items() if len(pairs) > 1}
    for name, pairs in groups.items():
        gap = _gap(pairs, FALSE_ALARMS / 2 / len(groups))
        if _first_run(pairs[0]).environment.has_references:
            text = f"{with_interval(gap, sign='+')} normalized points"
        else:
            text = f"{with_interval(gap, 3, '+')} in raw return"
        lost = [
            sum(len(side) - len(_returns(side)) for side in sides)
            for sides in zip(*pairs, strict=True)
        ]
        if any(lost):
            text += f", after {lost[0]} against {lost[1]} runs diverged"
        if bool(lost[0]) != bool(lost[1]):
            yield name, Outcome.DIFFERENT, text
        elif gap.low > 0 or gap.high < 0:
            yield name, Outcome.DIFFERENT, f"{text}, beyond seed noise"
        elif any(lost):
            yield name, Outcome.DIVERGED, f"{text}; the survivors alone cannot show agreement"
        elif isnan(gap.low):
            yield name, Outcome.UNKNOWN, f"{text}; one side needs two seeds with a score"
        else:
            yield name, Outcome.WITHIN_NOISE, f"{text}, within seed noise"
