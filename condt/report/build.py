"""Writing a suite's report."""

import json

from condt.report import canvas, formats, layout, scores, task_figures
from condt.report.grid import Grid
from condt.spec.files import atomic
from condt.spec.plan import Plan


def write_report(plan: Plan) -> None:
    """Write `plan.report_dir` from whichever of the plan's results exist."""
    grid = Grid.load(plan)
    tables = [table for domain in grid.domains for table in scores.domain_tables(grid, domain)]
    problems = [
        {**p.run.model_dump(), "problem": p.kind, "detail": p.detail} for p in grid.problems
    ]
    for old in plan.report_dir.glob(layout.STAMPS):
        old.unlink()
    with canvas.style():
        canvas.save(task_figures.returns(grid), plan.report_dir / "figures" / "returns")
    texts = {
        "runs.csv": scores.runs_csv(grid),
        "scores.csv": scores.scores_csv(grid),
        "scores.md": formats.markdown(tables),
        "scores.tex": formats.latex(tables),
        "problems.csv": formats.csv(problems, ["task", "method", "seed", "problem", "detail"]),
        layout.stamp(plan, grid.keys).name: json.dumps({"format": layout.FORMAT}) + "\n",
    }
    for name, text in texts.items():
        with atomic(plan.report_dir / name) as partial:
            partial.write_text(text, encoding="utf-8")
