"""What the workflow does around its jobs: before the first, meanwhile, and after the last."""

import atexit
from contextlib import ExitStack

from filelock import FileLock

from condt.extend.rule import drafts
from condt.jobs.estimate import CPU, GPU
from condt.jobs.progress import Tracker, hide_job_messages, progress_bar
from condt.jobs.server import serving
from condt.jobs.slurm import revive_preempted_jobs
from condt.jobs.stages import check_gpu
from condt.jobs.summary import closing_words, edited_environments, outcome
from condt.files import holding, remove_abandoned
from condt.runs.plan import require_results

UNTIL_EXIT = ExitStack()
atexit.register(UNTIL_EXIT.close)


def prepare():
    """Stop for what would fail later, and start what the jobs share."""
    for folder in (request.results_dir, plan.report_dir):
        remove_abandoned(folder)
    announce().check()
    if edits := "\n".join(edited_environments(plan)):
        raise InputError(edits)
    if plan.rules:
        UNTIL_EXIT.enter_context(holding(drafts(request)))
    if workflow.non_local_exec:
        revive_preempted_jobs()
        return
    UNTIL_EXIT.enter_context(serving(FROZEN))
    if not only_target("datasets") and any(not run.outside for run in plan.unfinished):
        for gpu in {gpu.name: gpu for gpu in GPUS}.values():
            print(f"Testing {gpu.name}, unless it has passed before.", file=sys.stderr)
            check_gpu(gpu, request)


def follow_jobs():
    UNTIL_EXIT.enter_context(FileLock(lock := FROZEN.absolute() / "lock"))
    tracker = Tracker(plan, CPU if local_gpus() == [] else GPU, RUNS, lock)
    logger.addHandler(tracker)
    shown = workflow.output_settings
    if only_target("all") and not (shown.verbose or shown.printshellcmds):
        hide_job_messages(logger)
        UNTIL_EXIT.enter_context(progress_bar(tracker))


def show_current_report():
    """When there is nothing to do, Snakemake calls no hook."""
    executed = workflow.scheduler and not workflow.dryrun
    if executed and only_target("all") and not request.shard and STAMP and STAMP[0].exists():
        sys.stderr.write(outcome(plan))


if workflow.is_main_process:
    atexit.register(show_current_report)

    onstart:
        atexit.unregister(show_current_report)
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
            sys.stderr.write(closing_words(finished) + (outcome(finished) if only_target("all") else ""))

    onerror:
        UNTIL_EXIT.close()
        if not only_target("figures"):
            sys.stderr.write(closing_words(plan))
