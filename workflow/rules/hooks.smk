"""What the workflow does around its jobs: before the first, meanwhile, and after the last."""

import atexit
from contextlib import ExitStack

from filelock import FileLock

from condt.extend.rule import drafts
from condt.jobs.attempts import Attempt
from condt.jobs.estimate import CPU, GPU
from condt.jobs.progress import CTRL_C, Tracker, hide_job_messages, notice_ctrl_c, progress_bar
from condt.jobs.server import serving
from condt.jobs.slurm import revive_preempted_jobs
from condt.jobs.stages import check_gpu
from condt.jobs.summary import after_shard, closing_words, report_log, score_table
from condt.files import scratch_dir, remove_abandoned
from condt.runs.plan import require_results

UNTIL_EXIT = ExitStack()


def prepare():
    """Stop for what would fail later, and start what the jobs share."""
    for folder in (request.results_dir, plan.report_dir):
        remove_abandoned(folder)
    Attempt.clear(report_log(plan))
    announce().check()
    if plan.rules:
        UNTIL_EXIT.enter_context(scratch_dir(drafts(request)))
    if workflow.non_local_exec:
        revive_preempted_jobs()
        return
    UNTIL_EXIT.enter_context(serving())
    if not only_target("datasets") and any(not run.is_external for run in plan.unfinished):
        for gpu in {gpu.name: gpu for gpu in GPUS}.values():
            print(f"Testing {gpu.name}, unless it has passed before.", file=sys.stderr)
            check_gpu(gpu, request)


def follow_jobs():
    UNTIL_EXIT.enter_context(FileLock(lock := frozen.frozen_folder() / "lock"))
    tracker = Tracker(plan, CPU if local_gpus() == [] else GPU, RUNS, lock)
    logger.addHandler(tracker)
    notice_ctrl_c()
    shown = workflow.output_settings
    if only_target("all") and not (shown.verbose or shown.printshellcmds):
        hide_job_messages(logger)
        if tracker.runs:
            UNTIL_EXIT.enter_context(progress_bar(tracker))


def show_outcome(plan):
    """Only what is current: options such as --until end a workflow early."""
    if not only_target("all") or plan.unfinished:
        return
    if request.shard:
        sys.stderr.write(after_shard(plan))
    elif layout.stamp(plan).exists():
        sys.stderr.write(score_table(plan))


def after_nothing_to_do():
    """Snakemake then calls no hook. In the pinned version, it has made its scheduler."""
    if workflow.scheduler and not workflow.dryrun:
        show_outcome(plan)


def after_ctrl_c():
    if CTRL_C.is_set():
        print("\nInterrupted. The same command carries on from here.", file=sys.stderr)


if workflow.is_main_process:
    atexit.register(after_nothing_to_do)
    atexit.register(after_ctrl_c)
    atexit.register(UNTIL_EXIT.close)

    onstart:
        atexit.unregister(after_nothing_to_do)
        with plain_errors():
            if only_target("figures"):
                require_results(plan)
            else:
                prepare()
                follow_jobs()

    onsuccess:
        UNTIL_EXIT.close()
        if only_target("figures"):
            hide_job_messages(logger)
            print(f"The report is at {plan.report_dir / layout.PAGE}", file=sys.stderr)
        else:
            finished = plan.after_tuning() if TUNING else plan
            sys.stderr.write(closing_words(finished))
            show_outcome(finished)

    onerror:
        UNTIL_EXIT.close()
        if not only_target("figures"):
            sys.stderr.write(closing_words(plan))
