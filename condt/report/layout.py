"""What a report contains, and the stamp that says which results it was drawn from.

Planning imports this module, so it refers to the functions of `topics` as "module:function".
"""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from urllib.parse import quote

from condt.config.values import usual_name
from condt.envs.environment import PACKAGES
from condt.identity import file_digest, identity
from condt.runs.plan import Plan
from condt.runs.result import versions
from condt.version import PACKAGE

FORMAT = 2  # of the CSV files' columns
SOURCE = Path(__file__).parent
SOURCE_SUFFIXES = {".py", ".json", ".yaml", ".rst", ".j2", ".css"}
PAGE = "index.html"
STAMPS = "drawn-from-*.json"
MARKDOWN = "scores.md"
LATEX = "scores.tex"


class TableEntry(NamedTuple):
    """A CSV file, and the tables that present its numbers."""

    section: str
    csv: str
    numbers: str  # a function from the Grid to a DataFrame
    tables: str | None = None  # a function from the Grid and that DataFrame to Tables
    collected_in: tuple[str, ...] = (MARKDOWN, LATEX)


class FigureEntry(NamedTuple):
    section: str
    name: str  # of its files and its caption
    title: str
    draw: str  # a function from the Grid to a Drawing, or to None if there is nothing to show
    csv: str | None = None  # the file that has its numbers, if there is one
    optional: bool = False  # written only if there is something to show
    per_setting: bool = False  # drawn for each swept setting, which `draw` gets as an argument
    arguments: tuple[str, ...] = ()

    @property
    def stem(self) -> str:
        return "-".join([self.name, *(quote(argument, safe="") for argument in self.arguments)])

    @property
    def caption(self) -> Path | None:
        """Plain text that is true of any suite, for the page and for `snakemake --report`."""
        path = SOURCE / "captions" / f"{self.name}.rst"
        return path if path.is_file() else None


# The page's sections, in order.
SECTIONS = {
    "verdicts": "Verdicts",
    "paper": "Against the paper",
    "scores": "Scores",
    "curves": "Curves",
    "tuning": "Tuning",
    "sweeps": "Sweeps",
    "embeddings": "Embeddings",
    "cost": "Cost",
    "settings": "Settings",
    "problems": "Problems",
    "provenance": "Provenance",
}
# Every table and figure, in the order of scores.md and of each section of the page.
CONTENTS: list[TableEntry | FigureEntry] = [
    TableEntry("verdicts", "claims.csv", "claims:numbers", "claims:tables", collected_in=()),
    TableEntry("verdicts", "robustness.csv", "claims:robustness"),
    FigureEntry("scores", "returns", "Return of the last model", "returns:bars", "runs.csv"),
    TableEntry("scores", "scores.csv", "scores:numbers", "scores:tables"),
    TableEntry("scores", "runs.csv", "frames:runs", "scores:protocol_tables"),
    FigureEntry(
        "paper", "published", "Published scores", "published:bars", "published.csv", optional=True
    ),
    TableEntry("paper", "published.csv", "published:numbers", "published:tables"),
    TableEntry("scores", "aggregates.csv", "aggregates:numbers", "aggregates:tables"),
    FigureEntry("scores", "aggregates", "Aggregates", "aggregates:intervals", "aggregates.csv"),
    FigureEntry("scores", "profiles", "Performance profiles", "aggregates:profiles", "runs.csv"),
    TableEntry("curves", "curves.csv", "curves:return_numbers"),
    TableEntry("curves", "losses.csv", "curves:loss_numbers"),
    TableEntry("curves", "targets.csv", "curves:target_numbers"),
    FigureEntry("curves", "curves", "Learning curves", "curves:learning_curves", "curves.csv"),
    FigureEntry("curves", "losses", "Action loss", "curves:action_loss", "losses.csv"),
    FigureEntry(
        "curves", "held-out", "Held-out action loss", "curves:held_out", "losses.csv", optional=True
    ),
    FigureEntry(
        "curves", "contrast", "Auxiliary loss", "curves:auxiliary_loss", "losses.csv", optional=True
    ),
    FigureEntry(
        "curves", "targets", "Achieved against requested return", "curves:targets", "targets.csv"
    ),
    TableEntry("tuning", "tuning.csv", "tuning:numbers", "tuning:tables"),
    FigureEntry(
        "sweeps", "sweep", "Score against {}", "sweeps:points", "sweeps.csv", per_setting=True
    ),
    TableEntry("sweeps", "sweeps.csv", "sweeps:numbers", "sweeps:tables"),
    TableEntry("embeddings", "embeddings.csv", "embeddings:numbers", "embeddings:tables"),
    FigureEntry("embeddings", "embeddings", "Maps of the embeddings", "embeddings:maps"),
    FigureEntry(
        "embeddings", "similarity", "Similarity between bins of return", "embeddings:heat_maps"
    ),
    TableEntry("cost", "costs.csv", "costs:numbers", "costs:tables"),
    TableEntry("verdicts", "audit.csv", "audit:numbers", "audit:tables"),
    FigureEntry("verdicts", "gains", "Gain over the baseline", "aggregates:gains", "scores.csv"),
    TableEntry(
        "problems", "problems.csv", "frames:problems", "provenance:problem_tables", (MARKDOWN,)
    ),
    TableEntry("provenance", "runs.csv", "frames:runs", "provenance:tables", collected_in=()),
]


def function(name: str) -> Callable[..., Any]:
    return resolve_name(f"condt.report.topics.{name}")


def contents(plan: Plan) -> list[TableEntry | FigureEntry]:
    """CONTENTS, with a figure for each setting that the plan sweeps."""
    settings = dict.fromkeys(usual_name(point.setting) for point in plan.points)
    entries: list[TableEntry | FigureEntry] = []
    for entry in CONTENTS:
        if isinstance(entry, FigureEntry) and entry.per_setting:
            entries += [
                entry._replace(title=entry.title.format(setting), arguments=(setting,))
                for setting in settings
            ]
        else:
            entries.append(entry)
    return entries


def table_files() -> list[str]:
    """The files of tables that every report has."""
    csv = dict.fromkeys(entry.csv for entry in CONTENTS if isinstance(entry, TableEntry))
    return [*csv, MARKDOWN, LATEX]


def figures(plan: Plan) -> list[FigureEntry]:
    return [entry for entry in contents(plan) if isinstance(entry, FigureEntry)]


def stamp(plan: Plan) -> Path:
    """A file name that changes with anything that the report reads, so Snakemake redraws it.

    A user's modules and files are left out, because an edit to those stops the workflow.
    """
    request = plan.request
    files = (path for path in PACKAGE.rglob("[!.]*") if path.suffix in SOURCE_SUFFIXES)
    source = {
        path.relative_to(PACKAGE).as_posix(): file_digest(path)
        for path in files
        if not path.is_relative_to(PACKAGE / "bundle")  # the config, in an installed package
    }
    config = [
        (name, entry.model_dump_json(exclude_unset=True))
        for entries in (plan.catalogue.suites, plan.catalogue.methods, plan.catalogue.tasks)
        for name, entry in entries.items()
    ]
    read = [
        source,
        config,
        (request.suite, request.tasks, request.methods, request.seeds, plan.description),
        [(run.result_key, file_digest(request.result(run.result_key))) for run in plan.all_runs],
        versions(*PACKAGES),
        [task.file_is_here(request.data_dir) for task in plan.tasks.values()],
        file_digest(Path("matplotlibrc")),
    ]
    return plan.report_dir / STAMPS.replace("*", identity(read))
