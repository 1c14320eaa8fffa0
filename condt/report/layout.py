"""The files of a report, and the stamp that says what it was drawn from. Light, for planning."""

from pathlib import Path
from urllib.parse import quote

from condt.identity import identity, sha256_of
from condt.runs.plan import Plan

FORMAT = 1  # of the CSV files' columns
SOURCE = Path(__file__).parent
SOURCE_SUFFIXES = {".py", ".json", ".yaml", ".rst", ".j2", ".css"}
PAGE = "index.html"
STAMPS = "drawn-from-*.json"
SWEEP = "sweep"  # begins the name of each figure of a varied setting
TABLES = (
    *("claims.csv", "runs.csv", "scores.csv", "scores.md", "scores.tex", "aggregates.csv"),
    *("audit.csv", "costs.csv", "published.csv", "problems.csv", "sweeps.csv"),
    *("curves.csv", "targets.csv", "losses.csv", "tuning.csv", "embeddings.csv"),
)
FIGURES = {
    "gains": "Gain over the baseline",
    "returns": "Return of the last model",
    "aggregates": "Interquartile mean, and probability of improvement",
    "profiles": "Performance profiles",
    "curves": "Learning curves",
    "losses": "Action loss",
    "targets": "Achieved against requested return",
    "embeddings": "Maps of the embeddings",
    "similarity": "Similarity between bins of return",
}
# Written only if the results hold their numbers, so the workflow does not ask for them.
OPTIONAL_FIGURES = {
    "published": "Our scores beside the published ones",
    "held-out": "Held-out action loss",
    "contrast": "Auxiliary loss",
}


def sweep_figure(setting: str) -> str:
    return f"{SWEEP}-{quote(setting, safe='')}"


def figures(plan: Plan) -> dict[str, str]:
    """The title of each figure that is always written, by the name of its files."""
    varied = (point.setting for point in plan.points)
    return FIGURES | {sweep_figure(setting): f"Score against {setting}" for setting in varied}


def kind(figure: str) -> str:
    return SWEEP if figure.startswith(SWEEP) else figure


def caption(figure: str) -> Path:
    """What holds for any suite, as plain text, for both the page and `snakemake --report`."""
    return SOURCE / "figures" / "captions" / f"{kind(figure)}.rst"


def stamp(plan: Plan) -> Path:
    """A name that changes with all that a report shows, so Snakemake needs no metadata to tell."""
    files = (path for path in SOURCE.rglob("[!.]*") if path.suffix in SOURCE_SUFFIXES)
    source = {path.relative_to(SOURCE).as_posix(): sha256_of(path) for path in files}
    results = [
        (run.dataset.description, key, _contents(plan.request.result(key)))
        for run in plan.all_runs
        for key in [run.result_key]
    ]
    labels = [(name, method.label, method.latex_label) for name, method in plan.methods.items()]
    # For their reference scores, and for the published ones.
    envs = [(task.model_dump(include={"env"}), task.original) for task in plan.tasks.values()]
    changes = [task.changes() for task in plan.tasks.values()]
    points = [(point.setting, point.value, point.run.result_key) for point in plan.points]
    tuned = plan.tuning and plan.tuning.grid
    suite = plan.description, tuned, plan.reporting.model_dump(), _contents(Path("matplotlibrc"))
    digest = identity(source, results, labels, envs, changes, points, suite)
    return plan.report_dir / STAMPS.replace("*", digest)


def _contents(path: Path) -> str | None:
    return sha256_of(path) if path.is_file() else None
