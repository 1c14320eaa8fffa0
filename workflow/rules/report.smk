from condt.report import layout

FOLDER = plan.report_dir
# The stamp's name changes with the results' contents, the labels and the report's code. So it is
# known only when all runs are finished. Until then, `all` asks for the others, which redraws too.
AWAITED = [request.result(run.result_key) for run in plan.unfinished]
STAMP = [] if AWAITED else [layout.stamp(plan)]
FIGURES = [figure for figure in layout.figures(plan) if not figure.optional]
PDFS = [FOLDER / "figures" / f"{figure.stem}.pdf" for figure in FIGURES]
# What `snakemake --report` shows: each file's category, label and caption.
SHOWN = {FOLDER / layout.PAGE: ("Verdicts", "The whole report", None)}
SHOWN |= {FOLDER / name: ("Tables", name, None) for name in layout.table_files()}
SHOWN |= {
    FOLDER / "figures" / f"{figure.stem}.png": ("Figures", figure.title, figure.caption)
    for figure in FIGURES
}
REPORT = [str(path) for path in (*AWAITED, *STAMP, *PDFS, *SHOWN)]


def kept(path):
    """Or else Snakemake would delete the last report before it knows that a new one succeeds."""
    return update(str(path)) if path.exists() else str(path)


report: "../report/workflow.rst"


rule report:
    input:
        announced(RESULTS),
    output:
        [kept(path) for path in (*STAMP, *PDFS)],
        [
            report(kept(path), caption and str(caption), category, labels={"name": label})
            for path, (category, label, caption) in SHOWN.items()
        ],
    localrule: True
    params:
        command=f"{frozen.COMMAND} job report",
    shell:
        "{params.command}"


rule figures:
    """Redraw the report from the results that exist. Never trains or downloads."""
    localrule: True
    params:
        command=f"{frozen.COMMAND} job figures",
    shell:
        "{params.command}"
