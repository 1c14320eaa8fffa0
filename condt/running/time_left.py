"""For `condt status`: a grid's time left, at the pace that its own runs have shown."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from condt.running.costs import Cost, flops, in_words, together
from condt.running.hardware import usable_cpus
from condt.running.status import PROGRESS, State, Status, remaining
from condt.spec.result import Result
from condt.spec.run import Folders, Run


def time_left(statuses: list[Status], folders: Folders) -> str:
    over = (State.FINISHED, State.DIVERGED)
    runs = [run for run, state, _ in statuses if state not in over and not run.outside]
    if not runs:
        return ""
    seen: dict[tuple[object, ...], list[float]] = defaultdict(list)
    for status in statuses:
        for stage, seconds in _spent(status, folders):
            for group in _groups(status.run):
                seen[stage, *group].append(seconds / _work(status.run, stage))
    if ("train",) not in seen:
        return "Time left: unknown until a run has trained. `condt plan` measures it."
    pace = {group: fmean(values) for group, values in seen.items()}

    def expected(run: Run, stage: str) -> float:
        known = (pace[key] for group in _groups(run) if (key := (stage, *group)) in pace)
        return next(known, 0.0) * _work(run, stage)

    def cost(run: Run) -> Cost:
        whole = Cost(*(expected(run, stage) for stage in Cost._fields))
        shares_a_training = trainers[run.training_key] is not run
        return remaining(
            run, Cost(evaluate=whole.evaluate) if shares_a_training else whole, folders
        )

    trainers = {run.training_key: run for run in reversed(runs)}
    costs = map(cost, runs)
    jobs = sum(status.state == State.RUNNING for status in statuses) or usable_cpus()
    unseen = ", besides evaluation" * (("evaluate",) not in seen)
    unseen += ", besides pre-training" * (
        ("pretrain",) not in seen and any(run.settings.pretrains for run in runs)
    )
    return (
        f"Time left: about {in_words(together(map(sum, costs), jobs))}, {jobs} at a time, at the "
        f"pace of the runs so far{unseen}."
    )


def _groups(run: Run) -> list[tuple[object, ...]]:
    """Whose pace it may take, the most alike first."""
    domain = run.environment.domain
    return [(run.task, run.method), (run.task,), (domain, run.method), (domain,), ()]


def _work(run: Run, stage: str) -> float:
    """What a stage's seconds grow with."""
    if stage == "pretrain":
        return run.settings.contrast.pretrain_steps * run.settings.pretrains
    return flops(run) if stage == "train" else run.settings.evaluation.episodes


def _spent(status: Status, folders: Folders) -> Iterator[tuple[str, float]]:
    """Seconds for each whole stage of a run whose pace is known."""
    run = status.run
    if status.state == State.FINISHED and not run.outside:
        result = Result.load(folders.result(run.result_key))
        assert result.training and result.evaluation
        if run.settings.pretrains:
            yield "pretrain", result.training.pretrain_seconds
        yield "train", result.training.seconds - result.training.pretrain_seconds
        yield "evaluate", result.evaluation.seconds or 0.0
    elif (line := PROGRESS.match(status.detail)) and float(line["speed"] or 0):
        yield line["phase"], int(line["steps"]) / float(line["speed"])
