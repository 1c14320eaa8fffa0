"""Results whose custom environment has been edited since. Its code is in no identity."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from condt.spec.errors import InputError
from condt.spec.loading.local_code import edited
from condt.spec.plan import Plan
from condt.spec.result import Result


def edited_environments(plan: Plan) -> Iterator[str]:
    """A message for each edited file."""
    outdated: dict[str, list[Path]] = defaultdict(list)
    for run in plan.all_runs:
        path = plan.request.result(run.result_key)
        if run.environment.domain == "custom" and path.exists():
            with suppress(InputError):  # the report names a damaged result
                evaluation = Result.load(path).evaluation
                for file in edited(evaluation.environment_code if evaluation else None):
                    outdated[file].append(path)
    for file, paths in outdated.items():
        folders = ", ".join(dict.fromkeys(str(path.parents[1]) for path in paths))
        yield (
            f"{file} has changed since it gave {len(paths)} of the results in {folders}, such as "
            f"{paths[0].name}, and old and new scores cannot share a mean. Restore it, or move "
            "those results away: their checkpoints are then evaluated again."
        )
