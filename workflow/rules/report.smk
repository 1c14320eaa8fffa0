"""The tables and figures of a suite."""

FOLDER = plan.report_dir
FIGURES = [figure for figure in layout.figures(plan) if not figure.optional]
PDFS = [FOLDER / "figures" / f"{figure.stem}.pdf" for figure in FIGURES]
# What `snakemake --report` shows: each file's category, label and caption.
SHOWN = {FOLDER / layout.PAGE: ("Verdicts", "The whole report", None)}
SHOWN |= {FOLDER / name: ("Tables", name, None) for name in layout.table_files()}
SHOWN |= {
    FOLDER / "figures" / f"{figure.stem}.png": ("Figures", figure.title, figure.caption)
    for figure in FIGURES
}
REPORT = [str(path) for path in (*PDFS, *SHOWN)]
# It never exists when a workflow starts, so asking for it has the report drawn. It is relative,
# because Snakemake would take braces in the working folder's name for a wildcard.
REDRAWN = str(frozen.frozen_folder().relative_to(Path.cwd()) / "redrawn")


def kept(path):
    """Or else Snakemake would delete the last report before it knows that a new one succeeds."""
    return update(str(path)) if path.exists() else str(path)


def current_report():
    """A report holds a stamp, whose name changes with anything that the report reads."""
    if needed(RESULTS) or not layout.stamp(plan).exists():
        return [*REPORT, REDRAWN]
    return REPORT


report: "../report/workflow.rst"


rule report:
    input:
        lambda wildcards: needed(RESULTS),
    output:
        touch(REDRAWN),
        [kept(path) for path in PDFS],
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
