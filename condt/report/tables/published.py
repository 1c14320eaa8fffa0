"""The tables of published scores beside ours."""

from collections.abc import Iterator

from condt.envs.environment import FAMILIES
from condt.report.analysis.grid import DOMAINS, Grid
from condt.report.analysis.published import Match
from condt.report.analysis.wording import spread
from condt.report.tables.formats import Table, csv
from condt.report.tables.notes import context_note

ON_THE_ORIGINAL = "‡ Measured on the original data. Ours is on a replica of it."


def published_csv(found: list[Match]) -> str:
    columns = ["task", "method", "unit", "our_mean", "our_deviation", "published_mean"]
    columns += ["published_deviation", "source", "caveat", "url"]
    columns += ["our_seeds", "data_kind", "published_task"]
    rows = (
        (
            *(m.task, m.method, s.unit, *m.ours, *m.theirs, s.name, s.caveat, s.url),
            *(m.seeds, m.data_kind, m.original),
        )
        for m in found
        for s in [m.source]
    )
    return csv(columns, rows)


def published_tables(grid: Grid, domain: str, found: list[Match]) -> Iterator[Table]:
    tasks = grid.domains[domain]
    rows = []
    notes: dict[str, str] = {}
    for match in (match for match in found if match.task in tasks):
        source = match.source
        digits = grid.raw_digits(match.task) if source.unit == "raw" else 1
        name = f"{source.name} ({source.caveat})" if source.caveat else source.name
        theirs = "≈ " * (source.caveat == "approximate") + spread(*match.theirs, digits)
        if match.data_kind == "replica":
            theirs += "‡"
            notes = {"‡": ON_THE_ORIGINAL} | notes
        ours = spread(*match.ours, digits), str(match.seeds)
        rows.append([match.task, grid.labels[match.method], name, source.unit, theirs, *ours])
        notes[name] = f"{source.name} ({source.url}): {source.note}"
    if rows:
        header = ["Task", "Method", "Source", "Unit", "Published", "Ours", "Our seeds"]
        draw = (
            ["Each study draws its own 1% of DQN replay."]
            if FAMILIES[domain].clipped_rewards
            else []
        )
        title = f"{DOMAINS[domain]}: beside published scores"
        yield Table(
            title,
            header,
            rows,
            [context_note(grid, tasks), *draw, *notes.values()],
            words=4,
            groups=1,
            kind="published",
            part=domain,
            csv="published.csv",
        )
