"""While a suite's tuning is unfinished, its final runs are not known. A checkpoint waits for it."""

TUNING = plan.awaits_tuning and not request.shard

if TUNING:
    TUNED = request.cache / f"tuned-{plan.report_dir.name}"
    TUNED_REPORT = f"{TUNED}.reported"
    if workflow.is_main_process:  # or else Snakemake would take the tuning for done
        TUNED.unlink(missing_ok=True)

    checkpoint tune_grid:
        input:
            announced([str(request.result(run.result_key)) for run in plan.tuning.runs]),
            # The final runs' datasets too, so that a dead host shows before the tuning.
            sorted({str(request.store(run.store_key)) for run in plan.unfinished}),
        output:
            touch(str(TUNED)),
        localrule: True

    @cache
    def tuned_plan():
        with plain_errors():
            tuned = plan.after_tuning()
        RUNS["train"].update(by_checkpoint(tuned.runs))  # a loser may have shared a winner's
        for warning in tuned.tuning.warnings():
            print(f"WARNING: {warning}", file=sys.stderr)
        return tuned

    def winners_results(wildcards):
        checkpoints.tune_grid.get()
        return [str(request.result(run.result_key)) for run in tuned_plan().runs]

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
