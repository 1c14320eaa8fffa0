import csv
import html
import os
import re
import shutil
import subprocess
import sys
from io import BytesIO
from itertools import combinations
from urllib.request import urlopen

import pytest
from markdown_it import MarkdownIt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from PIL import Image

from condt.report import build, layout
from condt.report.analysis import aggregates
from condt.report.analysis.grid import Grid
from condt.report.figures import canvas
from condt.report.figures import tasks as task_figures
from support.synthetic import configure, edit, noisy, write

LABELS = {"odd": "A&B_50% <b>", "formula": "=1+1", "marks": r"[*x*] $\beta$|β--{#}"}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """A written report with awkward labels and one missing run."""
    folder = tmp_path_factory.mktemp("report")
    for name, label in LABELS.items():
        configure(folder, f"methods/{name}.yaml", f"label: '{label}'")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        score = noisy()
        plan = write(
            folder,
            lambda run: None if (run.method, run.seed) == ("odd", 1) else score(run),
            tasks="qbert",
            methods=["dt", "condt", *LABELS],
            seeds=2,
        )
        plan.report_dir.mkdir(parents=True)
        (plan.report_dir / "drawn-from-0.json").touch()
        build.write_report(plan)
    return plan


def text(plan, name):
    return (plan.report_dir / name).read_text(encoding="utf-8")


def program(name):
    if not shutil.which(name):
        absent = pytest.fail if os.environ.get("CONDT_REQUIRE_TEST_DATA") else pytest.skip
        absent(f"{name} is not installed")
    return name


def pdf_text(path):
    command = [program("pdftotext"), "-raw", path, "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_report_is_the_files_that_the_workflow_expects(plan):
    folder = plan.report_dir
    found = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    figures = {f"figures/{name}.{kind}" for name in layout.FIGURES for kind in ("png", "pdf")}
    assert found == {layout.PAGE, *layout.TABLES, *figures, layout.stamp(plan).name}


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
    monkeypatch.setattr(layout, "SOURCE", shutil.copytree(layout.SOURCE, tmp_path / "code"))

    def stamp(seeds=1):
        plan = write(tmp_path, lambda run: None, tasks="pong", methods="dt", seeds=seeds)
        return layout.stamp(plan)

    stamps = [stamp(), stamp(seeds=2)]
    assert stamp() == stamps[0]
    for method in ("label: Other", "label: Other\nsettings: {training: {steps: 90000}}"):
        configure(tmp_path, "methods/dt.yaml", method)
        stamps.append(stamp())
    for name in (
        "analysis/scores.py",
        "tables/scores.py",
        "page.html.j2",
        "figures/captions/curves.rst",
    ):
        (layout.SOURCE / name).write_text("edited")
        stamps.append(stamp())
    assert len(set(stamps)) == len(stamps)


def test_another_process_gives_the_same_tables_without_torch_or_a_simulator(plan):
    script = f"""
import sys
from condt.report import layout
assert not {{"numpy", "pandas", "matplotlib"}} & set(sys.modules)
from condt.report import build
from condt.report.analysis import aggregates, verdicts
from condt.spec.plan import make_plan
grid, paper = build.Grid.load(make_plan({plan.request.model_dump(mode="json")})), build.Paper()
_, texts = build.tabulate(grid, paper, verdicts.judge(grid, paper), aggregates.aggregate(grid))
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


def test_no_cell_is_a_formula(plan):
    rows = list(csv.DictReader(text(plan, "scores.csv").splitlines()))
    assert {row["label"] for row in rows} >= {"A&B_50% <b>", "'=1+1"}
    for name in (name for name in layout.TABLES if name.endswith(".csv")):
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


def test_the_page_leads_with_verdicts_and_loads_nothing(plan):
    page = text(plan, "index.html")
    sections = re.findall(r'<h2 id="(\w+)"', page)
    assert sections == ["verdicts", "tables", "figures", "problems", "provenance"]
    links = re.findall(r'(?:src|href)="(.{5})', page)
    assert all(link.startswith(("data:", "#")) for link in links)
    assert not re.search(r"<script|@import|url\(", page)
    assert page.count("<figcaption>") == len(layout.FIGURES)
    assert "This report is incomplete" in page and "Test CPU" in page
    assert str(plan.request.results_dir) not in page


def opened(address):
    with urlopen(address) as inlined:
        return Image.open(BytesIO(inlined.read())).convert("RGB")


def test_the_page_shows_each_figure_pixel_for_pixel(plan):
    addresses = re.findall(r'src="(data:[^"]*)"', text(plan, "index.html"))
    for name, address in zip(layout.FIGURES, addresses, strict=True):
        with Image.open(plan.report_dir / "figures" / f"{name}.png") as drawn:
            assert opened(address).tobytes() == drawn.convert("RGB").tobytes()


def test_a_very_tall_figure_shrinks_to_fit_the_page():
    packed = canvas.webp(Image.new("RGB", (10, 2 * 16383)))
    assert Image.open(BytesIO(packed)).size == (5, 16383)


def test_bars_show_each_methods_mean_in_its_colour(tmp_path):
    scores = {"dt": [10, 30], "dt-rot": [None, None], "condt": [70, 90]}
    plan = write(
        tmp_path, lambda r: scores[r.method][r.seed], tasks="pong", methods=[*scores], seeds=2
    )
    [axes] = task_figures.returns(Grid.load(plan)).axes
    bars = [(round(b.get_center()[0]), b.get_height(), to_hex(b.get_fc())) for b in axes.patches]
    assert bars == [(0, pytest.approx(-13.64), "#0072b2"), (2, pytest.approx(7.54), "#d55e00")]
    assert axes.lines[1].get_ydata() == pytest.approx([4.01, 11.07])


def test_a_curve_ends_at_the_headline_score_and_counts_its_episodes(tmp_path):
    plan = write(tmp_path, lambda run: 50, episodes=6, tasks="pong", methods="dt", seeds=1)

    def unlucky(data):
        data["evaluation"]["curve"][-1]["episodes"]["returns"] = [-21, -21]

    edit(plan, "pong-dqn", "dt", 0, unlucky)
    figure = task_figures.curves(Grid.load(plan))
    points = figure.axes[0].lines[0].get_xydata()
    assert len(points) == 5 and points[-1] == pytest.approx([9766, (14.6 - 20.7) / 2])
    assert figure.get_supxlabel().endswith("6 at the last point, 2 at each earlier one")


def test_ataris_sweep_is_clipped_on_both_axes(tmp_path):
    grid = Grid.load(write(tmp_path, lambda run: 100, tasks="qbert", methods="dt", seeds=1))
    [axes] = task_figures.targets(grid).axes
    assert axes.lines[0].get_xydata()[4] == pytest.approx([0.04 * 13455] * 2)
    assert "clipped" in axes.get_title()


@pytest.mark.parametrize("score", [noisy(), lambda run: None], ids=["full", "empty"])
def test_no_title_or_label_is_clipped_or_overlaps(tmp_path, score):
    grid = Grid.load(write(tmp_path, score, suite="d4rl-sample", tasks="halfcheetah", seeds=1))
    with canvas.style():
        for name, draw in build.drawings(grid, aggregates.aggregate(grid)).items():
            figure = draw()
            FigureCanvasAgg(figure)
            if engine := figure.get_layout_engine():
                engine.execute(figure)
            texts = [*figure.legends, *figure.texts, *(axes.title for axes in figure.axes)]
            if name in ("embeddings", "similarity"):
                texts += [*figure.axes[0].get_xticklabels(), *figure.axes[0].get_yticklabels()]
            boxes = [box for text in texts if (box := text.get_window_extent()).width > 1]
            assert all(figure.bbox.contains(*corner) for b in boxes for corner in b.corners()), name
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), name
