"""Following the workflow's jobs through Snakemake's log events, and showing a progress bar."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from snakemake_interface_logger_plugins.common import LogEvent

from condt.jobs.attempts import Attempt
from condt.jobs.estimate import Device, in_words, seconds
from condt.jobs.graph import JobGraph
from condt.runs.run import Run

CTRL_C = Event()
LINES = 10  # of progress, where the output is not a terminal


class Tracker(logging.Handler):
    """Knows the jobs that are under way, and how much of the work is done."""

    def __init__(self, graph: JobGraph, device: Device, stages: dict[str, str], lock: Path) -> None:
        """`stages` has the stage of each rule. This process holds `lock` while it lives."""
        super().__init__()
        self.graph = graph
        self.folders = graph.plan.request
        self.device = device
        self.stages = stages
        self.held = lock
        self.jobs: dict[int, tuple[str, list[Run]]] = {}
        runs = graph.to_do(graph.plan.all_runs)
        trainings = {
            str(run) if run.provisional else run.training_key: run
            for run in (*runs, *graph.plan.untrained_parents)
            if not run.is_external and not graph.is_finished(self.folders.trained(run))
        }
        self.work = sum(self._work("evaluate", run) for run in runs)
        self.work += sum(self._work("train", run) for run in trainings.values())
        self.runs = len(runs)
        self.finished = 0
        self.done = 0.0
        self.first_seen: tuple[float, float] | None = None  # a time, and the work done by then

    def emit(self, record: Any) -> None:
        match getattr(record, "event", None):
            case LogEvent.JOB_INFO:
                rule = record.rule_name
                runs = self._runs_of(rule, record.wildcards.get("key"))
                self.jobs[record.jobid] = rule, runs
                attempt = Attempt(lock=self.held, message=f"rule {rule}", waiting=len(runs) > 1)
                for log in self._logs(rule, runs):
                    attempt.save(log)
            case LogEvent.JOB_ERROR if record.jobid in self.jobs and not _interrupted():
                rule, runs = self.jobs.pop(record.jobid)
                error = f"rule {rule} failed" + "".join(f" (log: {log})" for log in record.log)
                for log in self._logs(rule, runs):
                    Attempt(lock=self.held, error=error).save(log)
            case LogEvent.JOB_FINISHED if record.job_id in self.jobs:
                rule, runs = self.jobs.pop(record.job_id)
                for log in self._logs(rule, runs):
                    Attempt.clear(log)
                if runs:
                    self.done += self._work(rule, runs[0])
                if rule == "evaluate":
                    self.finished += 1

    def _runs_of(self, rule: str, key: str | None) -> list[Run]:
        """A baseline's job without a key, such as an install, works for all its untrained runs."""
        stage = self.stages.get(rule, "")
        if key is not None:
            job = self.graph.jobs.get((stage, key))
            return job.runs if job else []
        runs = self.graph.to_do(run for job in self.graph.of_stage(stage) for run in job.runs)
        return [run for run in runs if not self.graph.is_finished(self.folders.trained(run))]

    def _logs(self, rule: str, runs: list[Run]) -> list[Path]:
        """Where to record a job that keeps no state itself, such as a baseline's."""
        keeps_its_own = rule in ("dataset", "train", "evaluate")
        return [] if keeps_its_own else [self.folders.log(run.result_key, "rule") for run in runs]

    def _work(self, rule: str, run: Run) -> float:
        pretrain, train, evaluate = seconds(run, self.device)
        return {"train": pretrain + train, "evaluate": evaluate}.get(rule, 0)

    def describe(self) -> tuple[float, str]:
        """The fraction of the work that is done, and a line about it."""
        done = self.done
        words = f"{self.finished} of {self.runs} runs finished"
        data = ""
        for rule, runs in list(self.jobs.values()):
            if rule == "train":
                done += self._trained_so_far(runs[0])
            elif rule == "dataset":
                attempt = Attempt.load(self.folders.log(runs[0].store_key, "dataset"))
                data = f"; preparing {runs[0].task}"
                if attempt and attempt.message:
                    data += f": {attempt.message}"
        if self.finished >= self.runs:
            return 1, words + data
        # Timed from the first progress, which leaves out downloads and what a resumed run had done.
        if done and not self.first_seen:
            self.first_seen = time.monotonic(), done
        if self.first_seen and self.first_seen[1] < done < self.work:
            speed = (done - self.first_seen[1]) / (time.monotonic() - self.first_seen[0])
            words += f", about {in_words((self.work - done) / speed)} left"
        return min(done / self.work, 1), words + data

    def _trained_so_far(self, run: Run) -> float:
        attempt = Attempt.load(self.folders.log(run.training_key, "train"))
        if not (attempt and attempt.progress):
            return 0
        progress = attempt.progress
        pretrain, train, _ = seconds(run, self.device)
        if progress.phase == "pretrain":
            return pretrain * progress.step / run.settings.contrast.pretrain_steps
        return pretrain + train * progress.step / run.settings.training.steps


def notice_ctrl_c() -> None:
    """Snakemake reports the jobs that Ctrl-C ends as failures."""

    def interrupt(*_: object) -> None:
        CTRL_C.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


def _interrupted() -> bool:
    if not CTRL_C.is_set():
        time.sleep(0.2)  # a job's thread may see the job end before the main thread sees Ctrl-C
    return CTRL_C.is_set()


def hide_job_messages(snakemake: logging.Logger) -> None:
    """From the terminal only. Errors and warnings still show, and the log file keeps it all."""
    for handler in snakemake.handlers:
        if getattr(handler, "stream", None) in (sys.stderr, sys.stdout):
            handler.addFilter(lambda record: record.levelno > logging.INFO and not _interrupted())


@contextmanager
def progress_bar(tracker: Tracker) -> Iterator[None]:
    console, stop = Console(stderr=True), Event()

    def bar() -> Table:
        fraction, words = tracker.describe()
        row = Table.grid(padding=(0, 1))
        line = Text(f"{fraction:4.0%}  {words}", no_wrap=True, overflow="ellipsis")
        row.add_row(ProgressBar(1, fraction, width=20), line)
        return row

    def print_lines() -> None:
        shown = 0
        while not stop.wait(1):
            fraction, words = tracker.describe()
            due = int(LINES * fraction)
            if due > shown:
                print(f"{fraction:4.0%}  {words}", file=sys.stderr, flush=True)
            shown = due

    if console.is_terminal:
        with Live(console=console, get_renderable=bar, refresh_per_second=1, transient=True):
            console.show_cursor()  # or else `kill -9` would leave it hidden
            yield
    else:
        Thread(target=print_lines, daemon=True).start()
        yield
        stop.set()
