"""Writing a suite's report."""

import json
from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from condt.report import layout
from condt.report.analysis import aggregates, audit, costs, published, sweeps, verdicts
from condt.report.analysis.aggregates import Aggregate
from condt.report.analysis.grid import Grid
from condt.report.analysis.paper import Paper
from condt.report.analysis.verdicts import Verdict
from condt.report.figures import aggregates as aggregate_figures
from condt.report.figures import canvas
from condt.report.figures import embeddings as embedding_figures
from condt.report.figures import tasks as task_figures
from condt.report.forks import forked
from condt.report.page import page
from condt.report.tables import formats, provenance
from condt.report.tables.aggregates import aggregate_tables, aggregates_csv
from condt.report.tables.audit import audit_csv, audit_tables
from condt.report.tables.claims import claims_csv
from condt.report.tables.costs import cost_tables, costs_csv
from condt.report.tables.embeddings import embedding_tables
from condt.report.tables.formats import Table
from condt.report.tables.published import published_csv, published_tables
from condt.report.tables.runs import runs_csv, scores_csv
from condt.report.tables.scores import domain_tables
from condt.report.tables.sweeps import sweep_tables, sweeps_csv
from condt.spec.files import atomic
from condt.spec.plan import Plan


def write_report(plan: Plan) -> None:
    """Write `plan.report_dir` from whichever of the plan's results exist."""
    stamp = layout.stamp(plan)  # first, so that a result that changes meanwhile outdates it
    grid, paper = Grid.load(plan), Paper()
    overall = aggregates.aggregate(grid)
    draws = drawings(grid, overall)
    with canvas.style(), forked(lambda name: canvas.render(draws[name]()), [*draws]) as rendered:
        judged = verdicts.judge(grid, paper)
        sections, texts = tabulate(grid, paper, judged, overall)
        figures = dict(zip(draws, rendered, strict=True))

    def write(name: str, content: str | bytes) -> None:
        with atomic(plan.report_dir / name) as scratch:
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)

    # No stamp stands while the files change, so an interrupted report never passes for current.
    for old in plan.report_dir.glob(layout.STAMPS):
        old.unlink()
    for old in plan.report_dir.glob(f"figures/{layout.sweep_figure('')}*"):  # of an earlier `vary`
        old.unlink()
    for name, text in texts.items():
        write(name, text)
    for name, figure in figures.items():
        write(f"figures/{name}.png", figure.png)
        write(f"figures/{name}.pdf", figure.pdf)
    webps = {name: figure.webp for name, figure in figures.items()}
    write(layout.PAGE, page(grid, judged, sections, webps))
    counts = {"format": layout.FORMAT, "planned": len(plan.runs), "scored": len(grid.scored)}
    write(stamp.name, json.dumps(counts) + "\n")


def tabulate(
    grid: Grid, paper: Paper, judged: list[Verdict], overall: list[Aggregate]
) -> tuple[dict[str, list[Table]], dict[str, str]]:
    """The tables of each section of the page, and the text of each file of tables."""
    matches = list(published.matches(grid, paper))
    explained, spent = list(audit.explain(grid)), list(costs.costs(grid))
    tables: list[Table] = []
    for domain in grid.domains:
        tables += domain_tables(grid, domain)
        tables += published_tables(grid, domain, matches)
    tables += aggregate_tables(grid, overall)
    tables += [*sweep_tables(grid), *embedding_tables(grid)]
    tables += cost_tables(grid, spent)
    sections = {
        "audit": list(audit_tables(grid, explained)),
        "scores": tables,
        "problems": list(provenance.problem_tables(grid)),
        "provenance": [provenance.data_table(grid), provenance.machine_table(grid)],
    }
    return sections, {
        "claims.csv": claims_csv(judged),
        "runs.csv": runs_csv(grid),
        "scores.csv": scores_csv(grid),
        "scores.md": formats.markdown(tables + sections["audit"] + sections["problems"]),
        "scores.tex": formats.latex(tables + sections["audit"]),
        "aggregates.csv": aggregates_csv(grid, overall),
        "audit.csv": audit_csv(explained),
        "costs.csv": costs_csv(spent),
        "published.csv": published_csv(matches),
        "problems.csv": provenance.problems_csv(grid),
        "sweeps.csv": sweeps_csv(grid),
    }


def drawings(grid: Grid, overall: list[Aggregate]) -> dict[str, Callable[[], Figure]]:
    return {
        "returns": lambda: task_figures.returns(grid),
        "aggregates": lambda: aggregate_figures.intervals(grid, overall),
        "profiles": lambda: aggregate_figures.profiles(grid, overall),
        "curves": lambda: task_figures.curves(grid),
        "targets": lambda: task_figures.targets(grid),
        "embeddings": lambda: embedding_figures.maps(grid),
        "similarity": lambda: embedding_figures.heat_maps(grid),
    } | {
        layout.sweep_figure(sweep.setting): partial(task_figures.against_setting, grid, sweep)
        for sweep in sweeps.sweeps(grid)
    }
