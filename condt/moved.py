"""Where modules and names of the first release now are, so that users' imports keep working."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _each(old: str, new: str, names: str) -> dict[str, str]:
    return {f"condt.{old}.{name}": f"condt.{new}.{name}" for name in names.split()}


MODULES = {
    **_each("spec", "spec.loading", "catalogue code entries layers typed"),
    **_each("spec", "running", "hardware storage summary"),
    **_each("baselines", "check", "contract subject"),
    **_each("baselines", "evaluation", "onnx_policy"),
    **_each("report", "report.analysis", "aggregates agreement audit claims costs embeddings"),
    **_each("report", "report.analysis", "evidence grid paper published scores statistics"),
    **_each("report", "report.analysis", "sweeps verdicts"),
    **_each("report", "report.tables", "formats notes provenance"),
    **_each("report", "report.figures", "canvas"),
    "condt.data.sources.hdf5": "condt.data.sources.file",
    "condt.report.score_tables": "condt.report.tables.scores",
    "condt.report.task_figures": "condt.report.figures.returns",
    "condt.report.aggregate_figures": "condt.report.figures.aggregates",
    "condt.report.embedding_figures": "condt.report.figures.embeddings",
}
NAMES = {
    **_each("spec.schema", "spec.loading.yaml_files", "read_small read_yaml parse_yaml"),
    **_each("spec.schema", "spec.loading.yaml_files", "MAX_BYTES MAX_DEPTH MAX_VALUES"),
    "condt.models.model.PART_NUMBERS": "condt.models.model.MICRO_BATCH",
    "condt.evaluation.evaluate.arena_of": "condt.evaluation.evaluate.evaluator_of",
}


def moved_from(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that has lost some names."""

    def find(name: str) -> Any:
        if f"{module}.{name}" not in NAMES:
            raise AttributeError(f"module '{module}' has no attribute '{name}'")
        home, _, new_name = NAMES[f"{module}.{name}"].rpartition(".")
        return getattr(import_module(home), new_name)

    return find


class _Finder:
    """Python's last resort for a module, which it then gives under both names."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MODULES[module.__name__])


def install() -> None:
    sys.meta_path.append(_Finder())
