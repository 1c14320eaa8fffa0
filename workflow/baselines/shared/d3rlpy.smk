"""d3rlpy's pin of Gymnasium needs an environment of its own."""


rule d3rlpy_environment:
    output:
        directory(baseline.scratch),
    localrule: True
    params:
        python=sys.executable,
        packages="d3rlpy==2.8.1 torch==2.13.0 onnx==1.24.0 onnxscript==0.7.2",
    shell:
        "{params.python:q} -m venv {output:q} && "
        "{output:q}/bin/python -m pip install --quiet {params.packages}"
