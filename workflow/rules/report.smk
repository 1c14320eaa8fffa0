from condt.report import layout

FOLDER = plan.report_dir
# The stamp's name changes with the runs, the labels and the report's code. A report of only some
# runs has another name, so it never passes for this one.
STAMP = str(layout.stamp(plan, [run.result_key for run in plan.runs]))
TABLES = [str(FOLDER / name) for name in layout.TABLES]
PICTURES = {name: str(FOLDER / "figures" / f"{name}.png") for name in layout.FIGURES}
PDFS = [str(FOLDER / "figures" / f"{name}.pdf") for name in layout.FIGURES]
REPORT = [STAMP, *TABLES, *PICTURES.values(), *PDFS]


rule report:
    input:
        RESULTS,
    output:
        STAMP,
        PDFS,
        [report(path, category="Tables") for path in TABLES],
        [report(path, category="Figures") for path in PICTURES.values()],
    localrule: True
    params:
        command=condt("report"),
    shell:
        "{params.command}"


rule figures:
    """Redraw the report from the results that exist. Never trains or downloads."""
    localrule: True
    params:
        command=condt("report"),
    shell:
        "{params.command}"
