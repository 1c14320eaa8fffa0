"""What the workflow does around its jobs: before the first, meanwhile, and after the last.

Snakemake skips a module's hooks, so no job may depend on them.
"""

from contextlib import ExitStack

from filelock import FileLock

from condt.files import remove_abandoned
from condt.jobs.attempts import Attempt
from condt.jobs.fast_paths import prepared_gpus
from condt.jobs.progress import CTRL_C, Tracker, hide_job_messages, notice_ctrl_c, progress_bar
from condt.jobs.server import serving
from condt.jobs.slurm import revive_preempted_jobs
from condt.runs.plan import require_results

WHILE_JOBS_RUN = ExitStack()


def prepare_cluster():
    graph = job_graph()
    if graph.forced & graph.finished and not workflow.execution_settings.keep_incomplete:
        raise InputError(
            "On a cluster, Snakemake deletes the finished output of a forced job that fails. Add "
            "--keep-incomplete to prevent that."
        )
    revive_preempted_jobs()


def prepare_this_machine():
    runs = [run for run in job_graph().to_do(plan.all_runs) if not run.is_external]
    if GPUS and runs and not only_target("datasets"):
        WHILE_JOBS_RUN.enter_context(prepared_gpus(GPUS, runs, request))
    WHILE_JOBS_RUN.enter_context(serving())


def follow_jobs():
    lock = frozen.frozen_folder() / "lock"
    WHILE_JOBS_RUN.enter_context(FileLock(lock))
    device = estimate.CPU if local_gpus() == [] else estimate.GPU
    tracker = Tracker(job_graph(), device, STAGES, lock)
    logger.addHandler(tracker)
    notice_ctrl_c()
    shown = workflow.output_settings
    if only_target("all") and not (shown.verbose or shown.printshellcmds):
        hide_job_messages(logger)
        if tracker.runs:
            WHILE_JOBS_RUN.enter_context(progress_bar(tracker))


def start_jobs():
    """Stop for what would fail later, and start what the jobs share."""
    for folder in (request.results_dir, plan.report_dir):
        remove_abandoned(folder)
    Attempt.clear(summary.report_log(plan))
    announce()
    room_needed().check()
    if workflow.non_local_exec:
        prepare_cluster()
    else:
        prepare_this_machine()
    follow_jobs()


onstart:
    with plain_errors():
        if only_target("figures"):
            require_results(plan)
        else:
            start_jobs()


onsuccess:
    WHILE_JOBS_RUN.close()
    if only_target("figures"):
        hide_job_messages(logger)
        print(f"The report is at {plan.report_dir / layout.PAGE}", file=sys.stderr)
    else:
        finished = plan.after_tuning() if TUNING else plan
        sys.stderr.write(summary.closing_words(finished))
        if only_target("all"):
            show_outcome(finished)


onerror:
    WHILE_JOBS_RUN.close()
    if not only_target("figures"):
        sys.stderr.write(summary.closing_words(plan))
    if CTRL_C.is_set():
        then = "forces its jobs again" if job_graph().forced else "carries on from here"
        print(f"\nInterrupted. The same command {then}.", file=sys.stderr)
