import csv
import html
import os
import re
import shutil
import subprocess
import sys
from io import BytesIO
from urllib.request import urlopen

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from condt.report import build, layout, plotting
from condt.report.latex import tex
from support.synthetic import configure, noisy, write
from tests.report.reading import pdf_text, program

LABELS = {"odd": "A&B_50% <b>", "formula": "=1+1", "marks": r"[*x*] $\beta$|β--{#}"}
LATEX = r"Ours ($\beta=0.1$)"


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """A written report with awkward labels and one missing run."""
    folder = tmp_path_factory.mktemp("report")
    for name, label in LABELS.items():
        configure(folder, f"methods/{name}.yaml", f"label: '{label}'")
    configure(folder, "methods/own.yaml", f"label: Ours\nlatex_label: '{LATEX}'")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        score = noisy()
        plan = write(
            folder,
            lambda run: None if (run.method, run.seed) == ("odd", 2) else score(run),
            tasks="qbert",
            methods=["dt", "condt", "own", *LABELS],
            seeds=3,
        )
        plan.report_dir.mkdir(parents=True)
        (plan.report_dir / "drawn-from-0.json").touch()
        build.write_report(plan)
    return plan


def text(plan, name):
    return (plan.report_dir / name).read_text(encoding="utf-8")


def required_figures(plan):
    return [figure.stem for figure in layout.figures(plan) if not figure.optional]


def test_the_report_has_the_files_that_the_workflow_expects_and_links_to_all(plan):
    folder = plan.report_dir
    found = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    figures = {
        f"figures/{name}.{kind}" for name in required_figures(plan) for kind in ("png", "pdf")
    }
    links = set(re.findall(r'href="(?!#|data:|https:)([^"]*)', text(plan, layout.PAGE)))
    empty = {"audit.csv", "sweeps.csv", "tuning.csv"}
    assert found - links == {layout.PAGE, layout.stamp(plan).name, *empty} and links <= found
    assert links | empty >= {*layout.table_files(), *figures, "figures/published.tex"}


@pytest.mark.parametrize("name", ["embeddings", "similarity"])
def test_a_figure_whose_points_are_in_no_csv_links_none(plan, name):
    [figure] = re.findall(f'<figure id="figure-{name}".*?</figure>', text(plan, layout.PAGE), re.S)
    assert ".pdf" in figure and '.csv"' not in figure


def test_the_stamp_follows_the_results_contents_and_not_their_dates(tmp_path):
    plan = write(tmp_path, tasks="pong", methods="dt", seeds=1)
    path, first = plan.request.result(plan.runs[0].result_key), layout.stamp(plan)
    os.utime(path, (1e9, 1e9))
    assert layout.stamp(plan) == first
    path.write_text(path.read_text().replace('"seconds":60.0', '"seconds":70.0'))
    os.utime(path, (1e9, 1e9))
    second = layout.stamp(plan)
    path.unlink()
    assert len({first, second, layout.stamp(plan)}) == 3


def test_the_stamp_follows_selection_settings_labels_and_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(layout, "PACKAGE", shutil.copytree(layout.PACKAGE, tmp_path / "code"))

    def stamp(seeds=1):
        plan = write(tmp_path, lambda run: None, tasks="pong", methods="dt", seeds=seeds)
        return layout.stamp(plan)

    stamps = [stamp(), stamp(seeds=2)]
    assert stamp() == stamps[0]
    for method in ("label: Other", "label: Other\nsettings: {training: {steps: 90000}}"):
        configure(tmp_path, "methods/dt.yaml", method)
        stamps.append(stamp())
    for name in (
        "topics/scores.py",
        "page/page.html.j2",
        "page/style.css",
        "captions/curves.rst",
        "../envs/families.yaml",
        "../runs/inputs.py",
    ):
        (layout.PACKAGE / "report" / name).write_text("edited")
        stamps.append(stamp())
    (tmp_path / "matplotlibrc").write_text("font.size: 9")
    stamps.append(stamp())
    task = "{env: pong, source: {kind: rl-unplugged, steps: 500000}, paper_claims: false}"
    configure(tmp_path, "tasks/mine.yaml", f"pong-dqn: {task}")
    stamps.append(stamp())
    assert len(set(stamps)) == len(stamps)


def test_another_process_gives_the_same_tables_without_torch_or_a_simulator(plan):
    script = f"""
import sys
from condt.report import layout
assert not {{"numpy", "pandas", "matplotlib"}} & set(sys.modules)
from condt.report import build
from condt.runs.plan import make_plan
grid = build.Grid.load(make_plan({plan.request.model_dump(mode="json")}))
_, texts = build.tabulate(grid)
assert all((grid.plan.report_dir / n).read_bytes() == t.encode() for n, t in texts.items())
assert not {{"torch", "gymnasium", "mujoco", "ale_py"}} & set(sys.modules)
"""
    root = {"PYTHONPATH": str(layout.SOURCE.parents[1]), "PYTHONHASHSEED": "1"}
    folder = plan.request.results_dir.parent
    subprocess.run([sys.executable, "-c", script], cwd=folder, env=os.environ | root, check=True)


def test_labels_appear_as_typed(plan):
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(text(plan, "scores.md"))
    for markup in (rendered, text(plan, "index.html")):
        headers = re.findall(r"<th[^>]*>([^<]*)</th>", markup)
        assert {*LABELS.values()} <= {html.unescape(header) for header in headers}
    legend = pdf_text(plan.report_dir / "figures" / "returns.pdf")
    assert all(label in legend for label in LABELS.values())


def test_latex_is_ascii_and_the_page_links_every_file_of_it(plan):
    linked = re.findall(r'href="(\w+/[^"]*\.tex)"', text(plan, layout.PAGE))
    assert {plan.report_dir / name for name in linked} == {*plan.report_dir.glob("*/*.tex")}
    assert all(text(plan, name).isascii() for name in linked)
    assert text(plan, layout.LATEX).isascii() and "2--3" in text(plan, layout.LATEX)
    assert tex("Gödel-–“é”") == r"G\"{o}del-{}--``\'{e}''"


def test_a_figures_caveats_are_beside_it_and_under_it_but_not_in_it(plan):
    """Qbert's target is a raw score, far above the data's clipped returns."""
    words = "far outside the data (qbert-dqn asks for 14000"
    for figure in plan.report_dir.glob("figures/*.pdf"):
        assert "outside" not in pdf_text(figure), figure.name
        assert words in figure.with_suffix(".tex").read_text(), figure.name
    header, _, rest = text(plan, layout.PAGE).partition("</header>")
    assert header.count(words) == 1
    assert all(words in under for under in re.findall("<figcaption>.*?</figcaption>", rest, re.S))


def test_a_caption_compiles_in_a_figure(plan, tmp_path):
    shutil.copytree(plan.report_dir / "figures", tmp_path / "figures")
    figure = r"\begin{figure}\includegraphics{figures/curves}\input{figures/curves}\end{figure}"
    preamble = r"\documentclass{article}\usepackage{graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}{figure}\end{{document}}")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper"]
    subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    assert "Figure 1: Learning curves. Lines are" in pdf_text(tmp_path / "paper.pdf")
    assert "newlabel{fig:paper-curves}" in (tmp_path / "paper.aux").read_text()


def test_no_cell_is_a_formula(plan):
    rows = list(csv.DictReader(text(plan, "scores.csv").splitlines()))
    assert {row["label"] for row in rows} >= {"A&B_50% <b>", "'=1+1"}
    for name in (name for name in layout.table_files() if name.endswith(".csv")):
        cells = [cell for row in csv.reader(text(plan, name).splitlines()) for cell in row]
        assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


@pytest.mark.parametrize(
    "document",
    [
        r"\input{scores}",
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{scores}\end{document}",
    ],
)
def test_the_latex_compiles_alone_and_in_a_paper(plan, tmp_path, document):
    shutil.copy(plan.report_dir / "scores.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(document)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper"]
    subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    # TeX draws an underscore as a rule, which is no character.
    printed = re.sub(r"\s", "", pdf_text(tmp_path / "paper.pdf"))
    assert all(re.sub("[ _]", "", label) in printed for label in LABELS.values())


def test_each_table_can_be_input_and_referred_to(plan, tmp_path):
    names = sorted(path.stem for path in plan.report_dir.glob("tables/*.tex"))
    shutil.copytree(plan.report_dir / "tables", tmp_path / "tables")
    body = "".join(rf"\input{{tables/{name}}}\clearpage " for name in names)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}{body}The end.\end{{document}}")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper"]
    subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    labels = re.findall(r"newlabel{tab:paper-(.*?)}{{(\d+)}", (tmp_path / "paper.aux").read_text())
    assert labels == [(name, str(number)) for number, name in enumerate(names, 1)]
    printed = re.sub(r"\s", "", pdf_text(tmp_path / "paper.pdf"))
    assert "Ours(β=0.1)" in printed and "Theend." in printed


def test_a_latex_label_is_used_as_written_in_latex_alone(tmp_path, read):
    configure(tmp_path, "methods/dt.yaml", f"label: DT_1\nlatex_label: '{LATEX}'")
    files = read(write(tmp_path, tasks="pen", methods="dt,condt", seeds=5))
    for name, content in files.items():
        if name.endswith(".tex"):
            assert "DT\\_1" not in content, name
        else:
            assert "beta" not in str(content), name
    assert rf"\caption{{Adroit: gain over {LATEX}}}" in files["tables/gain-adroit.tex"]


def test_the_page_leads_with_verdicts_and_loads_nothing(plan):
    page = text(plan, "index.html")
    assert re.findall(r'<section id="(\w+)"', page)[:3] == ["verdicts", "paper", "scores"]
    assert all(link.startswith("data:") for link in re.findall(r'src="(.{5})', page))
    assert not re.search(r"<script|@import|url\((?!#)", page)
    assert {*re.findall(r'href="#([^"]*)', page)} <= {"top", *re.findall(r' id="([^"]*)', page)}
    assert "This report is incomplete" in page and "Test CPU" in page
    assert str(plan.request.results_dir) not in page


def opened(address):
    with urlopen(address) as inlined:
        return Image.open(BytesIO(inlined.read())).convert("RGB")


def test_the_page_shows_each_figure_pixel_for_pixel(plan):
    page = text(plan, "index.html")
    found = re.findall(r'id="figure-(\w+)">\n.*\n<img .*? src="(data:[^"]*)"', page)
    assert len(found) == page.count("<img") == 7
    for name, address in found:
        with Image.open(plan.report_dir / "figures" / f"{name}.png") as drawn:
            shown = opened(address)
            assert shown.tobytes() == drawn.convert("RGB").tobytes()


def test_a_very_tall_figure_shrinks_to_fit_the_page():
    packed = plotting.webp(Image.new("RGB", (10, 2 * 16383)))
    assert Image.open(BytesIO(packed)).size == (5, 16383)


def test_a_redraw_clears_its_own_old_files_and_no_others(plan, tmp_path):
    folder = shutil.copytree(plan.report_dir, tmp_path / "reports" / "paper")
    (folder / "figures" / "mine.png").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        build.write_report(empty := write(tmp_path, lambda run: None, tasks="pen", methods="dt"))
    assert {path.stem for path in folder.glob("figures/*")} == {*required_figures(empty), "mine"}
    assert {path.stem for path in folder.glob("tables/*")} == {"problems", "data", "machines"}
    assert "No claim is tested" in text(empty, "index.html")
