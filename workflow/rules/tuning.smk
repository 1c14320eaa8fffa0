"""While a suite's tuning is unfinished, its final runs are not known. A checkpoint waits for it."""

TUNING = plan.tuning is not None and plan.tuning.pending

if TUNING:
    TUNED = request.cache / f"tuned-{request.suite}"
    if workflow.is_main_process:  # or else Snakemake would take the tuning for done
        TUNED.unlink(missing_ok=True)

    checkpoint tune_grid:
        input:
            announced([str(request.result(run.result_key)) for run in plan.tuning.runs]),
        output:
            touch(str(TUNED)),
        localrule: True

    @cache
    def tuned_plan():
        tuned = make_plan(request.model_dump())
        TRAININGS.update(by_checkpoint(tuned.runs))  # a loser may have shared a winner's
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
            temp(touch(f"{TUNED}.reported")),
        localrule: True
        params:
            command=lambda wildcards: stage_line("report"),
        shell:
            "{params.command}"
