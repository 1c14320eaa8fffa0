"""The page's first screen: what came out, what was run, and what the methods are."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import isnan

from condt.config.roles import Part, each_part
from condt.envs.environment import FAMILIES
from condt.report.analysis import paper
from condt.report.analysis.claims import Claim
from condt.report.analysis.grid import NORMALIZED, Grid
from condt.report.analysis.notes import DATA_KINDS
from condt.report.analysis.statistics import mean_and_std
from condt.report.analysis.verdicts import WORDS, Verdict, judge
from condt.report.analysis.wording import counted, listed, number, plural, span
from condt.report.topics import published, scores
from condt.runs.run import Run

MOST = 4  # lines of results
BEATS_DT = ("1", "2", "3")  # the main claims
PHRASES = {
    "token": "the return is a token",
    "rotation": "the return rotates the embeddings",
    "product": "the return multiplies the embeddings",
    "simrcrl": "the paper's loss, SimRCRL",
    "rcrl": "RCRL's earlier contrastive loss",
    "ntxent": "the NT-Xent contrastive loss",
}
CONTROLS = {
    "condt-released": "as in the authors' code",
    "dt-mlp": "two-layer encoders",
    "dt-mlp-fast": "two-layer encoders with a higher learning rate",
    "dt-scaled": "the same return scale as ConDT",
}


@dataclass(frozen=True)
class Summary:
    outcome: str
    main: list[Claim]  # shown with their effects; the other verdicts only get a line
    levels: str  # of their intervals, if they have any
    scores: list[str]  # shown until there are intervals
    caveat: str
    sizes: dict[str, list[list[str]]]  # by domain: our row, and the paper's
    methods: dict[str, str]


def summarise(grid: Grid) -> Summary:
    tested = [verdict for verdict in judge(grid) if verdict.evidence]
    main = [verdict for verdict in tested if verdict.claim.own or verdict.claim.name in BEATS_DT]
    main = main or tested[:MOST]
    levels = dict.fromkeys(v.claim.level for v in main if not isnan(v.evidence[0].effect.low))
    first_runs = {run.method: run for run in reversed(grid.planned_runs)}
    first_scores = [] if levels else list(_first_scores(grid))
    return Summary(
        _outcome(grid, tested),
        [verdict.claim for verdict in main],
        " or ".join(levels),
        first_scores if len(first_scores) <= MOST else [],
        _caveat(grid),
        {name: rows for name, *rows in _sizes(grid)},
        {m: _describe(grid, first_runs[m]) for m in grid.plan.methods if m in first_runs},
    )


def headline_figure(grid: Grid, drawn: Collection[str]) -> str:
    """The figure for the first screen. Gains say little until they have intervals."""
    gains = scores.numbers(grid)
    has_intervals = gains[["gain_margin", "gain_raw_margin"]].notna().any(axis=None)
    order = ["gains", "published", "returns"] if has_intervals else ["published", "returns"]
    return next((name for name in order if name in drawn), "")


def _outcome(grid: Grid, tested: list[Verdict]) -> str:
    if not tested:
        unfinished = len(grid.scored) < len(grid.plan.runs)
        return "No claim is tested yet." if unfinished else "No claim is tested."
    counts = Counter(verdict.word for verdict in tested)
    words = [word for word in WORDS.values() if counts[word]]
    if len(tested) == 1:
        found = words[0]
    elif len(words) == 1:
        found = f"all {words[0]}"
    else:
        found = listed([f"{counts[word]} {word}" for word in words])
        if not counts["supported"]:
            found = f"none supported, {found}"
    return f"{counted(len(tested), 'claim')} tested: {found}."


def _first_scores(grid: Grid) -> Iterator[str]:
    for task in grid.normalizable(grid.scored_tasks):
        for method in (method for method in grid.plan.methods if grid.results(task, method)):
            mean, _ = mean_and_std(grid.values(NORMALIZED, method, [task]))
            seeds = counted(len(grid.results(task, method)), "seed")
            seeds += scores.diverged_mark(grid, task, method)
            theirs = []
            for score in published.paper_scores(grid, task, method):
                source = "ConDT poster" if score.paper == "condt" else "DT paper"
                about = "about " if score.approximate else ""
                theirs.append(f"the {source} has {about}{number(score.mean)}")
            ours = f"{grid.labels[method]} scores {number(mean)} on {grid.task_label(task)}"
            yield "; ".join([f"{ours}, from {seeds}", *theirs]) + "."


def _caveat(grid: Grid) -> str:
    ways = paper.departures(grid, grid.main_results)
    texts = [way.text for way in ways]
    if not grid.scored_tasks:
        return ""
    if not ways:
        return "These runs have the paper's data, size and settings."
    if all(way.stand_in for way in ways):
        return f"These runs have the paper's size and settings. They use {listed(texts)}."
    ours = [way.short or way.text for way in ways]
    return f"These runs cannot confirm or refute the paper's numbers: they use {listed(ours)}."


def _sizes(grid: Grid) -> Iterator[tuple[str, list[str], list[str]]]:
    """Of the domains that have a score, or else of all."""
    for domain, planned in grid.domains.items():
        tasks = [task for task in planned if task in grid.scored_tasks]
        if grid.scored_tasks and not tasks:
            continue
        results = [result for task in tasks for result in grid.results(task)]
        runs = [r.run for r in results] or [run for run in grid.planned_runs if run.task in planned]
        count = counted(len(planned), "task")
        count = count if len(tasks) in (0, len(planned)) else f"{len(tasks)} of {count}"
        kinds = [DATA_KINDS[kind] for kind in grid.data_kinds(tasks or planned)]
        data = f"{count}; {listed(kinds)}"
        if results:
            data += f"; {span(result.data.steps for result in results)} steps each"
        model = training = "an external baseline's"
        own = [run.settings for run in runs if not run.is_external]
        if own:
            shape = ("layers", "width", "context")
            model = _model(*(span(getattr(s.model, name) for s in own) for name in shape))
            steps, batch = (span(getattr(s.training, n) for s in own) for n in ("steps", "batch"))
            training = f"{steps} steps, batch {batch}"
        seeds = span([len(grid.results(run.task, run.method)) for run in runs])
        planned_seeds = len(grid.plan.seeds)
        if seeds != str(planned_seeds):
            seeds += f" of {planned_seeds}"
        seeds += f" {plural('seed', planned_seeds)}"
        yield FAMILIES[domain].title, [data, model, training, seeds], _papers_size(domain)


def _papers_size(domain: str) -> list[str]:
    experiment = paper.EXPERIMENTS.get(domain)
    if not experiment:
        return []
    model = _model(str(experiment.size.layers), experiment.size.width, experiment.size.context)
    return [experiment.data, model, experiment.training, experiment.seeds]


def _model(layers: str, width: object, context: object) -> str:
    noun = "layer" if layers == "1" else "layers"
    return f"{layers} {noun}, width {width}, context {context}"


def _describe(grid: Grid, run: Run) -> str:
    if run.is_external:
        return "an external baseline, trained by its own code"
    phrases = []
    for role, value in each_part(run.settings):
        if isinstance(value, Part):
            phrases.append(f"its own {role.replace('objectives', 'objective')}, {value.name}")
        elif role in ("conditioning", "loss"):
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
