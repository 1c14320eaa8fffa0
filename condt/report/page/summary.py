"""The page's first screen: what came out, what was run, and what the methods are."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from math import isnan

from condt.config.roles import Part
from condt.report.analysis import paper
from condt.report.analysis.findings import Findings
from condt.report.analysis.grid import DOMAINS, Grid, normalized
from condt.report.analysis.statistics import mean_and_std
from condt.report.analysis.verdicts import UNTESTED, Verdict
from condt.report.analysis.wording import counted, listed, number, span
from condt.report.tables.notes import DATA_KINDS
from condt.runs.run import Run

MOST = 4  # lines of results
BEATS_DT, OTHERS = ("1", "2", "3"), ("4", "5", "6", "7")  # claims about scores
PHRASES = {
    "token": "the return is a token",
    "rotation": "the return rotates the embeddings",
    "product": "the return multiplies the embeddings",
    "simrcrl": "the paper's contrastive loss",
    "rcrl": "RCRL's contrastive loss",
    "ntxent": "the NT-Xent contrastive loss",
}
CONTROLS = {
    "condt-released": "as the authors' code has it",
    "dt-mlp": "two-layer encoders",
    "dt-mlp-fast": "two-layer encoders with a higher rate",
    "dt-scaled": "the return scale of the product methods",
}


@dataclass(frozen=True)
class Summary:
    outcome: str
    verdicts: list[Verdict]  # the main ones
    levels: str  # of their intervals, if they have any
    scores: list[str]  # until they have
    caveat: str
    sizes: dict[str, list[list[str]]]  # by domain: our row, and the paper's
    methods: dict[str, str]


def summarise(findings: Findings) -> Summary:
    grid = findings.grid
    tested = [verdict for verdict in findings.verdicts if verdict.word != UNTESTED]
    main = [verdict for verdict in tested if verdict.claim.own]
    main += [verdict for verdict in tested if verdict.claim.name in BEATS_DT]
    main += [v for v in tested if v.word != "inconclusive" and v.claim.name in OTHERS]
    main = (main or tested)[:MOST]
    levels = dict.fromkeys(v.claim.level for v in main if not isnan(v.evidence[0].effect.low))
    return Summary(
        _outcome(grid, tested),
        main,
        " or ".join(levels),
        [] if levels or len(scores := [*_first_scores(findings)]) > MOST else scores,
        _caveat(findings),
        {name: rows for name, *rows in _sizes(grid)},
        {
            run.method: _described(grid, run)
            for m in grid.plan.methods
            for run in _first_run(grid, m)
        },
    )


def headline_figure(findings: Findings, drawn: Collection[str]) -> str:
    """Gains say little until they have intervals."""
    scores = (score for domain in findings.scores.values() for score in domain.values())
    bounded = any(score.raw_gain.low < score.raw_gain.high for score in scores)
    order = ["gains"] * bounded + ["published", "returns"]
    return next((name for name in order if name in drawn), "")


def _outcome(grid: Grid, tested: list[Verdict]) -> str:
    if not tested:
        yet = " yet" * (len(grid.scored) < len(grid.plan.runs))
        return f"No claim is tested{yet}."
    counts = Counter(verdict.word for verdict in tested)
    words = [word for word in ("supported", "contradicted", "inconclusive") if counts[word]]
    if len(words) == 1:
        return f"{counted(len(tested), 'claim')} tested: {'all ' * (len(tested) > 1)}{words[0]}."
    found = listed([f"{counts[word]} {word}" for word in words])
    return f"{len(tested)} claims tested: {'none supported, ' * (not counts['supported'])}{found}."


def _first_scores(findings: Findings) -> Iterator[str]:
    grid = findings.grid
    for task in grid.referenced(grid.begun):
        for method in (method for method in grid.plan.methods if grid.cell(task, method)):
            mean, _ = mean_and_std(grid.values(normalized, method, [task]))
            seeds = counted(len(grid.cell(task, method)), "seed")
            theirs = [
                f"the {'poster' if m.source.paper == 'condt' else 'DT paper'} has "
                f"{'about ' * (m.source.caveat == 'approximate')}{number(m.normalized(grid)[0])}"
                for m in findings.matches
                if (m.task, m.method) == (task, method) and m.source.paper
            ]
            ours = f"{grid.labels[method]} scores {number(mean)} on {grid.task_label(task)}"
            yield "; ".join([f"{ours}, from {seeds}", *theirs]) + "."


def _caveat(findings: Findings) -> str:
    grid = findings.grid
    ways = findings.paper.departures(grid, (r for task in grid.begun for r in grid.on(task)))
    if not grid.begun:
        return ""
    if not ways:
        return "These runs have the paper's data, size and settings."
    if all(way in (paper.REPLICAS, paper.MIXTURES) for way in ways):
        return f"These runs have the paper's size and settings. They use {listed(ways)}."
    return f"These runs can neither confirm nor refute the paper's own numbers ({'; '.join(ways)})."


def _spanned(values: Iterable[int]) -> str:
    found = sorted(set(values))
    return "–".join(f"{value:,}" for value in dict.fromkeys([found[0], found[-1]]))


def _sizes(grid: Grid) -> Iterator[tuple[str, list[str], list[str]]]:
    """Of the domains that have a score, or else of all."""
    for domain, planned in grid.domains.items():
        tasks = [task for task in planned if task in grid.begun]
        if grid.begun and not tasks:
            continue
        results = [result for task in tasks for result in grid.on(task)]
        runs = [r.run for r in results] or [run for run in grid.runs if run.task in planned]
        count = counted(len(planned), "task")
        count = count if len(tasks) in (0, len(planned)) else f"{len(tasks)} of {count}"
        data = f"{count}; {listed([DATA_KINDS[kind] for kind in grid.kinds(tasks or planned)])}"
        if results:
            data += f"; {_spanned(result.data.steps for result in results)} steps each"
        model = training = "an outside baseline's"
        if own := [run.settings for run in runs if not run.outside]:
            layers, width, context = (
                _spanned(getattr(s.model, name) for s in own)
                for name in ("layers", "width", "context")
            )
            model = paper.MODEL.format(layers, "s" * (layers != "1"), width, context)
            steps, batch = (
                _spanned(getattr(s.training, n) for s in own) for n in ("steps", "batch")
            )
            training = f"{steps} steps, batch {batch}"
        seeds = span([len(grid.cell(run.task, run.method)) for run in runs])
        seeds += f" of {len(grid.plan.seeds)}" * (seeds != str(len(grid.plan.seeds)))
        seeds += " seed" + "s" * (len(grid.plan.seeds) > 1)
        yield DOMAINS[domain], [data, model, training, seeds], paper.described(domain)


def _first_run(grid: Grid, method: str) -> list[Run]:
    return [run for run in grid.runs if run.method == method][:1]


def _described(grid: Grid, run: Run) -> str:
    if run.outside:
        return "an outside baseline, trained by its own code"
    phrases = []
    for role, value in run.settings:
        if isinstance(value, Part):
            phrases.append(f"its own {role}, {value.name}")
        elif role in ("conditioning", "loss") and value:
            phrases.append(PHRASES[value])
    if run.trained_as:
        phrases.append(f"the checkpoints of {grid.labels.get(run.trained_as, run.trained_as)}")
    own = [
        f"{group}.{name}={value}"
        for group, values in grid.plan.methods[run.method].settings.items()
        for name, value in values.items()
    ]
    changes = ", ".join(own) if len(own) <= MOST else f"{len(own)} settings of its own"
    return "; ".join(filter(None, [*phrases, CONTROLS.get(run.method, changes)]))
