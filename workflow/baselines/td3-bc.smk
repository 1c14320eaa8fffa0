#| label: TD3+BC
#| only: [gym, adroit]
#| suites: []  # off, until methods= or a suite names it
#| shares: [shared/job.py, shared/q_learning.py, shared/d3rlpy.smk]
#| settings:
#|   options: {step_factor: 5, alpha: 2.5}
rule td3_bc:
    input:
        dataset=baseline.dataset,
        environment=rules.d3rlpy_environment.output,
    output:
        baseline.output,
    log:
        baseline.log,
    threads: baseline.threads
    params:
        script=f"{baseline.folder}/td3-bc.py",
        job=baseline.job,
    shell:
        "{GPU_SLOT} {input.environment:q}/bin/python {params.script:q} "
        "{input.dataset:q} {params.job:q} {output:q} > {log:q} 2>&1"
