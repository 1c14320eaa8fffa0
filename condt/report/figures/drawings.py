"""A report's figures: how each is drawn, and what its caption adds for this suite."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from condt.report import layout
from condt.report.analysis.curves import Chart
from condt.report.analysis.findings import Findings
from condt.report.analysis.sweeps import sweeps
from condt.report.analysis.wording import span
from condt.report.figures import aggregates, curves, embeddings, returns
from condt.report.figures.sweeps import against_setting


@dataclass(frozen=True)
class Drawing:
    name: str  # of its files
    title: str
    draw: Callable[[], Figure | None]  # None if there is nothing to show
    csv: str  # the file of its numbers
    remarks: tuple[str, ...]
    chart: Chart | None = None  # the page draws these itself

    @property
    def caption(self) -> str:
        return " ".join([*layout.caption(self.name).read_text("utf-8").split(), *self.remarks])


def drawings(findings: Findings) -> dict[str, Drawing]:
    grid, overall = findings.grid, findings.aggregates
    titles = layout.figures(grid.plan) | layout.OPTIONAL_FIGURES
    remarks = list(_remarks(findings))
    found: dict[str, Drawing] = {}

    def add(name: str, draw: Callable[[], Figure | None], csv: str) -> None:
        own = tuple(text for names, applies, text in remarks if applies and name in names.split())
        found[name] = Drawing(name, titles[name], draw, csv, own, findings.curves.charts.get(name))

    # The slowest come first, so that the forks end together.
    add("embeddings", partial(embeddings.maps, grid), "embeddings.csv")
    for sweep in sweeps(grid):
        add(layout.sweep_figure(sweep.setting), partial(against_setting, grid, sweep), "sweeps.csv")
    for name, chart in findings.curves.charts.items():
        csv = name if name in ("curves", "targets") else "losses"
        add(name, partial(curves.lines, grid, chart), f"{csv}.csv")
    add("returns", partial(returns.returns, grid), "runs.csv")
    beside = partial(returns.against_the_papers, grid, findings.matches, findings.comparable)
    add("published", beside, "published.csv")
    add("similarity", partial(embeddings.heat_maps, grid), "embeddings.csv")
    add("aggregates", partial(aggregates.intervals, grid, overall), "aggregates.csv")
    add("profiles", partial(aggregates.profiles, grid, overall), "runs.csv")
    add("gains", partial(aggregates.gains, grid), "scores.csv")
    return found


def _remarks(findings: Findings) -> Iterator[tuple[str, object, str]]:
    """The figures that a sentence is for, whether it applies, and the sentence."""
    grid, charts = findings.grid, findings.curves.charts
    results = [result for task in grid.begun for result in grid.on(task)]
    runs = [result.run for result in results]
    atari = any(run.environment.clipped_rewards for run in runs)
    scaled = grid.referenced(grid.begun)

    yield "returns", scaled, "Bars start from the return of random play."
    yield (
        "returns",
        scaled != grid.begun,
        "Without reference scores, they start from zero or the lowest return, if that is less.",
    )
    yield "returns", atari, "Atari has no line for its data, whose rewards are clipped."

    means = findings.curves.returns
    last = means["step"] == means.groupby(["task", "method"])["step"].transform("max")
    for where, rows in (("the last point", means[last]), ("each earlier one", means[~last])):
        if len(rows):
            yield "curves", True, f"Episodes for each seed at {where}: {span(rows['episodes'])}."
    pretrained = any(run.settings.pretrains for run in runs)
    yield "curves losses", pretrained, "Pre-training is not counted in the steps."
    yield "contrast", pretrained, "Pre-training lies left of step 0."
    yield (
        "contrast",
        len({str(run.settings.loss) for run in runs if run.settings.loss}) > 1,
        "Different losses have different scales, so compare their course and not their level.",
    )
    yield (
        "losses held-out",
        len({str(run.settings.head) for run in runs}) > 1,
        "Each action head has its own loss, so their levels cannot be compared.",
    )
    for name, chart in charts.items():
        levels = any(panel.levels for panel in chart.panels.values())
        yield name, levels, "A level dotted line is the final score of an outside baseline."
    yield "targets", atari, "In Atari both axes are sums of clipped rewards."
    yield (
        "embeddings",
        any(run.settings.conditioning == "product" for run in runs),
        "The product puts the return into them with no training or loss.",
    )
    lone = any(len(grid.cell(run.task, run.method)) == 1 for run in runs)
    yield "gains aggregates profiles", lone, "One seed gives no interval."

    methods = {run.method for run in runs}
    gaps = any(not grid.cell(task, method) for task in grid.begun for method in methods)
    yield "gains", gaps, "A method is left out of a panel if it lacks one of its tasks."

    papers = {match.source.paper for match in findings.matches}
    yield (
        "published",
        "condt" in papers,
        "The poster's are read from its chart, to about 1% of the axis; it gives no spread.",
    )
    yield "published", "dt" in papers, "The DT paper's are second-hand, ± one deviation of 3 seeds."
    replicas = any(match.data_kind == "replica" for match in findings.matches)
    yield "published", replicas, "Theirs were measured on the original data, and ours on replicas."
    for sweep in sweeps(grid):
        idle = any((run.task, run.method) not in sweep.results for run in runs)
        name = layout.sweep_figure(sweep.setting)
        yield name, idle, "A level dotted line is a method that the setting cannot affect."
