#| label: MLP BC
#| only: [gym, adroit]
#| suites: []  # off, until methods= or a suite names it
#| shares: [shared/job.py, shared/supervised.py]
#| settings:
#|   options: {step_factor: 10, best_fraction: 1.0}
rule mlp_bc:
    input:
        dataset=baseline.dataset,
    output:
        baseline.output,
    log:
        baseline.log,
    threads: baseline.threads
    params:
        script=f"{baseline.folder}/mlp-bc.py",
        job=baseline.job,
    shell:
        "{GPU_SLOT} {sys.executable:q} {params.script:q} "
        "{input.dataset:q} {params.job:q} {output:q} > {log:q} 2>&1"
