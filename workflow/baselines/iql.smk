#| label: IQL
#| only: [gym, adroit]
#| suites: []  # off, until methods= or a suite names it
#| settings:
#|   options: {step_factor: 10, expectile: 0.7, temperature: 3.0}
"""Implicit Q-learning from d3rlpy, whose pin of Gymnasium needs an environment of its own."""


rule iql_environment:
    output:
        directory(baseline.scratch),
    localrule: True
    params:
        python=sys.executable,
    shell:
        "{params.python:q} -m venv {output:q} && "
        "{output:q}/bin/python -m pip install --quiet d3rlpy==2.8.1 torch==2.13.0 onnx==1.24.0"


rule iql:
    input:
        dataset=baseline.dataset,
        environment=baseline.scratch,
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
