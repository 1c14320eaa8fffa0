"""The page in Chromium: on a desk, on a phone, in the dark and on A4.

pytest's --basetemp says where the screenshots go.
"""

import csv
import re
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from condt.report.build import write_report
from support.synthetic import noisy, write
from tests.report.reading import pdf_text, program

pytestmark = [pytest.mark.slow, pytest.mark.ci]
DESK, PHONE, A4 = 1280, 390, 688  # pixels; the last is within the page's margins


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def report(browser, tmp_path_factory):
    """Nine methods, of which ConDT is clearly the worst."""
    folder = tmp_path_factory.mktemp("browser")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_report(plan := write(folder, noisy(condt=-20), suite="d4rl-sample", tasks="hopper"))
    return plan.report_dir


@pytest.fixture
def visit(browser, report):
    pages = []

    def opened(width, **options):
        size = {"width": width, "height": 800}
        pages.append(page := browser.new_page(viewport=size, java_script_enabled=False, **options))
        page.set_default_timeout(120_000)
        page.route(re.compile("^http"), lambda route: route.abort())
        page.goto((report / "index.html").as_uri())
        return page

    yield opened
    for page in pages:
        page.close()


def test_the_first_screen_has_the_findings_in_order_then_a_figure_and_the_caveats(visit):
    page = visit(DESK)
    for selector, words in {
        ".cite": "Konan, Seraj and Gombolay",
        "#outcome h3 >> nth=0": "has the highest mean score",
        "#outcome li >> nth=1": "as in the authors' code",
        "#outcome li >> nth=2": "contradicted 1. ConDT beats DT in Gym\nConDT − DT: −",
        "#outcome .note": "99.2% intervals",
        "#caveats": "1,500 steps",
        "header img": "",
    }.items():
        assert words in page.locator(selector).inner_text()
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= 800, selector


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_the_navigation_stays_in_view_and_covers_no_heading(visit, width):
    page = visit(width)
    page.locator("nav").get_by_text("Cost").click()
    bar, heading = (page.locator(name).bounding_box() for name in ("nav", "#cost h2"))
    assert bar["y"] == 0 and bar["height"] <= heading["y"] < 100


def test_a_cells_seeds_follow_its_column_in_a_swipe(visit):
    page = visit(PHONE)
    cell = page.locator(".sheet tbody tr >> nth=0").locator("td >> nth=2")
    cell.locator("summary").click()
    for offset in (60, 160):
        page.locator(".sheet .scroll").evaluate(f"e => e.scrollLeft = {offset}")
        score, runs = (cell.locator(name).bounding_box() for name in ("summary", ".runs"))
        assert runs["x"] + runs["width"] == pytest.approx(score["x"] + score["width"], abs=2)


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_a_score_opens_onto_its_runs_and_their_settings(visit, report, width):
    page = visit(width)
    cell = page.locator(".sheet tbody tr >> nth=0").locator("td >> nth=5")
    assert "seed" not in cell.inner_text()
    cell.locator("summary").evaluate("e => e.scrollIntoView({inline: 'end', block: 'center'})")
    cell.locator("summary").click()
    runs = csv.DictReader((report / "runs.csv").read_text().splitlines())
    own = [r for r in runs if (r["task"], r["method"]) == ("hopper-medium-sample", "condt")]
    shown = " ".join(cell.inner_text().split())
    assert len(own) == 5 and "lr 0.006" in shown
    for run in own:
        scores = f"{float(run['normalized_score']):.1f} ({float(run['raw_return']):.0f})"
        assert f"seed {run['seed']} {scores}" in shown
    for line in cell.locator(".runs p").all():
        box = line.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= width
    cell.get_by_text("all settings").click()
    expect(page.locator("#settings-hopper-medium-sample")).to_be_visible()


def test_a_verdicts_other_readings_are_one_click_away(visit):
    claim = visit(PHONE).locator("#claim-2")
    assert "best return" not in claim.inner_text()
    claim.get_by_text("The other readings").click()
    assert re.search("best return: ConDT − DT is −.*, contradicted", claim.inner_text())


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_the_reader_chooses_the_curves(visit, width):
    page = visit(width)
    plot = page.locator("#figure-curves svg >> nth=0")

    def colours():
        return plot.locator("g[class]:not(.band) > path:visible").evaluate_all(
            "all => all.map(line => getComputedStyle(line).stroke)"
        )

    assert colours() == ["rgb(0, 114, 178)", "rgb(213, 94, 0)"]
    page.get_by_label("DT+Prod").check()
    page.get_by_label("DT", exact=True).uncheck()
    assert colours() == ["rgb(0, 158, 115)", "rgb(213, 94, 0)"]
    assert plot.locator(".band:visible").count() == 2
    page.get_by_label("range of seeds").uncheck()
    assert plot.locator(".band:visible").count() == 0


def test_on_a_phone_only_tables_scroll_and_each_row_keeps_its_name(visit):
    page = visit(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    for table, name in (("#table-aggregates", "DT+Rot"), (".sheet", "hopper-medium-replay-sample")):
        assert page.locator(f"{table} .scroll").evaluate("e => (e.scrollLeft = 999, e.scrollLeft)")
        heading = page.locator(f"{table} tbody th >> nth=1")
        assert heading.inner_text() == name and 0 <= heading.bounding_box()["x"] < 20


def luminance(colour):
    values = (int(part) / 255 for part in re.findall(r"\d+", colour)[:3])
    red, green, blue = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in values)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize(("width", "scheme"), [(DESK, "light"), (PHONE, "dark")])
def test_all_text_has_the_contrast_that_wcag_asks(visit, tmp_path, width, scheme):
    page = visit(width, color_scheme=scheme)
    pairs = page.evaluate("""() => {
        const ground = e => {
            const colour = getComputedStyle(e).backgroundColor;
            return colour.startsWith("rgba") ? ground(e.parentElement) : colour;
        };
        const hasText = e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim());
        const ink = e => getComputedStyle(e)[e.tagName == "text" ? "fill" : "color"];
        const all = [...document.body.querySelectorAll("*")].filter(hasText);
        return [...new Set(all.map(e => ink(e) + "|" + ground(e)))];
    }""")
    for pair in pairs:
        darker, lighter = sorted(map(luminance, pair.split("|")))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
    page.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)
    with Image.open(tmp_path / f"{scheme}.png") as picture:
        assert (picture.convert("L").getpixel((2, 2)) < 128) == (scheme == "dark")


def test_a4_holds_every_column(visit, tmp_path):
    page = visit(A4)
    page.emulate_media(media="print")
    edges = page.locator("table").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(edges) <= A4
    last = page.locator(".sheet tbody summary span").last.inner_text()
    page.pdf(path=tmp_path / "a4.pdf", format="A4")
    assert "".join(last.split()) in "".join(pdf_text(tmp_path / "a4.pdf").split())


def test_print_opens_the_seeds_the_scopes_and_the_settings(visit, report, tmp_path):
    page = visit(DESK)
    # Older versions of Firefox and Safari cannot print what a closed <details> contains.
    assert page.locator("details > :not(summary)").count() == 0
    page.pdf(path=tmp_path / "a4.pdf", format="A4")
    printed = "".join(pdf_text(tmp_path / "a4.pdf").split())
    for run in csv.DictReader((report / "runs.csv").read_text().splitlines()):
        assert f"seed{run['seed']}{float(run['normalized_score']):.1f}" in printed
    assert "ismeasuredon" in printed and "model.layers=2" in printed


def test_a_sideways_scroll_does_not_change_the_print(visit, tmp_path):
    page, prints = visit(PHONE), []
    for offset in (0, 150):
        page.locator(".scroll").evaluate_all(f"all => all.forEach(e => e.scrollLeft = {offset})")
        page.pdf(path=tmp_path / "a4.pdf", format="A4")
        command = [program("pdftotext"), "-bbox", tmp_path / "a4.pdf", "-"]
        prints.append(re.findall(r"<word.*", subprocess.check_output(command, text=True)))
    assert prints[0] == prints[1]


@pytest.fixture(scope="module")
def large(browser, tmp_path_factory):
    """At the paper's size, with nine tasks: a table that is longer than a sheet."""
    folder = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_report(plan := write(folder, tasks="gym", methods="dt,condt", seeds=10))
    page = browser.new_page(viewport={"width": PHONE, "height": 800})
    page.goto((plan.report_dir / "index.html").as_uri())
    return page


def test_a_split_table_prints_its_average_once(large, tmp_path):
    large.pdf(path=tmp_path / "a4.pdf", format="A4")
    sheets = [s for s in pdf_text(tmp_path / "a4.pdf").split("\f") if re.search(r"seed\s?9", s)]
    assert ["Average of 9 tasks" in sheet for sheet in sheets] == [False] * (len(sheets) - 1) + [
        True
    ]
    assert len(sheets) > 1


def test_a_chart_is_printed_on_one_sheet_with_its_heading(large, tmp_path):
    large.pdf(path=tmp_path / "a4.pdf", format="A4")
    sheets = ["".join(sheet.split()) for sheet in pdf_text(tmp_path / "a4.pdf").split("\f")]
    for chart in large.locator(".chart").all():
        heading, *_, caption = chart.locator("h3, .note").all_inner_texts()
        words = ["".join(text.split()) for text in (heading, caption)]
        assert any(all(text in sheet for text in words) for sheet in sheets), heading


def test_a_phone_shows_a_tables_first_scores_without_a_swipe(large):
    for table, heading in [
        ("published-gym", "Ours"),
        ("published-gym", "Published"),
        ("aggregates", "IQM"),
    ]:
        box = large.locator(f"#table-{table} th").get_by_text(heading, exact=True).bounding_box()
        assert box["x"] + box["width"] <= PHONE, heading
