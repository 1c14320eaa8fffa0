#| label: IQL
#| only: [gym, adroit]
#| suites: []  # off, until methods= or a suite names it
#| shares: [shared/job.py, shared/q_learning.py, shared/d3rlpy.smk]
#| same_as: {"1c05fb4aefa0": "31f77b027531"}  # these files train what its stored runs' files did
#| settings:
#|   options: {step_factor: 10, expectile: 0.7, temperature: 3.0}
rule iql:
    input:
        dataset=baseline.dataset,
        environment=rules.d3rlpy_environment.output,
    output:
        baseline.output,
    log:
        baseline.log,
    threads: baseline.threads
    params:
        script=f"{baseline.folder}/iql.py",
        job=baseline.job,
    shell:
        "{GPU_SLOT} {input.environment:q}/bin/python {params.script:q} "
        "{input.dataset:q} {params.job:q} {output:q} > {log:q} 2>&1"
