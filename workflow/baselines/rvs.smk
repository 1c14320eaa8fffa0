#| label: RvS-R
#| only: [gym, adroit]
#| suites: []  # off, until methods= or a suite names it
#| shares: [shared/job.py, shared/supervised.py]
#| settings:
#|   options: {epoch_factor: 0.02}
#|   evaluation: {target: none}  # the data's 90th-percentile return, in place of DT's target
rule rvs:
    input:
        dataset=baseline.dataset,
    output:
        baseline.output,
    log:
        baseline.log,
    threads: baseline.threads
    params:
        script=f"{baseline.folder}/rvs.py",
        job=baseline.job,
    shell:
        "{GPU_SLOT} {sys.executable:q} {params.script:q} "
        "{input.dataset:q} {params.job:q} {output:q} > {log:q} 2>&1"
