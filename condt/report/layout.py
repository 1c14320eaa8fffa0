"""The files of a report, and the stamp that says what it was drawn from. Light, for planning."""

from collections.abc import Iterable
from pathlib import Path

from condt.spec.identity import identity, sha256_of
from condt.spec.plan import Plan

FORMAT = 1  # of the CSV files' columns
SOURCE = Path(__file__).parent
FIGURES = ("returns",)
TABLES = ("runs.csv", "scores.csv", "scores.md", "scores.tex", "problems.csv")
STAMPS = "drawn-from-*.json"


def stamp(plan: Plan, result_keys: Iterable[str]) -> Path:
    """A name that changes with all that a report shows, so Snakemake needs no metadata to tell."""
    source = {path.name: sha256_of(path) for path in SOURCE.glob("[!.]*.*")}
    planned = [(run.result_key, run.dataset.description) for run in plan.runs]
    labels = {name: method.label for name, method in plan.methods.items()}
    digest = identity(source, planned, labels, plan.description, sorted(result_keys))
    return plan.report_dir / STAMPS.replace("*", digest)
