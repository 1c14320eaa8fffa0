"""The page's first screen: what came out, its caveats, and what the methods are."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from condt.config.roles import Part, each_part
from condt.config.values import flat, usual_name
from condt.report.analysis import paper
from condt.report.analysis.claims import LEVEL, RELEASED
from condt.report.analysis.grid import Grid
from condt.report.analysis.notes import limits
from condt.report.analysis.verdicts import WORDS, Verdict, best_method, judge
from condt.report.analysis.wording import counted, listed
from condt.report.topics import scores, tuning
from condt.runs.run import Run

MOST = 4  # a method with more settings of its own only has them counted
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
    best: Verdict | None
    released: list[Verdict]  # on the authors' code
    claims: list[Verdict]  # the other tested ones, with the suite's own first
    outcome: str
    levels: str  # of the intervals
    caveats: list[str]
    methods: dict[str, str]


def summarise(grid: Grid) -> Summary:
    tested = [verdict for verdict in judge(grid) if verdict.evidence]
    own = [verdict for verdict in tested if verdict.claim.own]
    papers = [verdict for verdict in tested if not verdict.claim.own]
    released = [v for v in papers if v.claim.comparisons[0].method == RELEASED]
    claims = own + [v for v in papers if v.claim.comparisons[0].method != RELEASED]
    first_runs = {run.method: run for run in reversed(grid.planned_runs)}
    caveats = limits(grid, *scores.shown(grid, list(grid.plan.tasks))) + tuning.warnings(grid)
    if grid.main_results:
        caveats.insert(0, paper.likeness(grid, grid.main_results))
    return Summary(
        best_method(grid),
        released,
        claims,
        _outcome(claims),
        " or ".join(dict.fromkeys(verdict.claim.level for verdict in tested)) or LEVEL,
        caveats,
        {m: _describe(grid, first_runs[m]) for m in grid.plan.methods if m in first_runs},
    )


def headline_figure(grid: Grid, drawn: Collection[str]) -> str:
    """The figure for the first screen. Gains say little until they have intervals."""
    gains = scores.numbers(grid)
    has_intervals = gains[["gain_margin", "gain_raw_margin"]].notna().any(axis=None)
    order = ["gains", "published", "returns"] if has_intervals else ["published", "returns"]
    return next((name for name in order if name in drawn), "")


def _outcome(tested: list[Verdict]) -> str:
    if not tested:
        return "No claim is tested."
    counts = Counter(verdict.word for verdict in tested)
    found = listed([f"{counts[word]} {word}" for word in WORDS.values() if counts[word]])
    return f"{counted(len(tested), 'claim')} tested: {found}."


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
    settings = flat(grid.plan.methods[run.method].settings)
    own = [f"{usual_name(setting)}={value}" for setting, value in settings.items()]
    changes = ", ".join(own) if len(own) <= MOST else f"{len(own)} settings of its own"
    return "; ".join(filter(None, [*phrases, CONTROLS.get(run.method, changes)]))
