"""While a suite's tuning is unfinished, its final runs are not known. A checkpoint waits for it."""

TUNING = plan.awaits_tuning and not request.shard

if TUNING:
    TUNED = request.cache / f"tuned-{plan.report_dir.name}"
    TUNED_REPORT = f"{TUNED}.reported"
    if workflow.is_main_process:  # or else Snakemake would take the tuning for done
        TUNED.unlink(missing_ok=True)

    checkpoint tune_grid:
        input:
            lambda wildcards: needed(results_of(plan, plan.tuning.runs)),
            # The final runs' datasets too, so that a dead host shows before the tuning.
            lambda wildcards: needed(request.store(run.store_key) for run in plan.unfinished),
        output:
            touch(str(TUNED)),
        localrule: True

    @cache
    def tuned_plan():
        with plain_errors():
            tuned = plan.after_tuning()
        job_graph().prefer(tuned.runs)
        for warning in tuned.tuning.warnings():
            print(f"WARNING: {warning}", file=sys.stderr)
        return tuned

    def winners_results(wildcards):
        if not is_executing():
            return [str(TUNED), *needed(RESULTS)]
        checkpoints.tune_grid.get()
        return needed(results_of(plan, tuned_plan().runs))

    rule tuned_report:
        """The names of a report's files depend on its runs, so this rule cannot list them."""
        input:
            winners_results,
        output:
            temp(touch(TUNED_REPORT)),
        localrule: True
        params:
            command=f"{frozen.COMMAND} job report",
        shell:
            "{params.command}"
