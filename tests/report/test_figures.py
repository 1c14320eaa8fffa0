import re
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import rgb_to_hsv, to_hex, to_rgb
from matplotlib.text import Text
from pytest import approx

from condt.errors import InputError
from condt.report import plotting
from condt.report.analysis.grid import Grid
from condt.report.styles import BUILT_IN, styles
from support.synthetic import SIX_REPLICAS, configure, edit, noisy, write
from tests.report.reading import drawing, drawings, drawn, notes


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bars(axes):
    """Each one's foot and top."""
    return np.array([(bar.get_y(), bar.get_y() + bar.get_height()) for bar in axes.patches])


def test_bars_rise_from_random_play_to_each_methods_mean(tmp_path):
    scores = {"dt": [10, 30], "dt-rot": [None, None], "condt": [70, 90]}
    part = {"tasks": "pong", "methods": [*scores], "seeds": 2}
    [axes] = drawn(write(tmp_path, lambda r: scores[r.method][r.seed], **part), "returns").axes
    assert bars(axes) == approx(np.array([[-20.7, -13.64], [-20.7, 7.54]]))
    assert [to_hex(bar.get_fc()) for bar in axes.patches] == ["#0072b2", "#d55e00"]
    assert axes.lines[1].get_ydata() == approx([4.01, 11.07])


def test_negative_returns_with_no_reference_scores_rise_too(tmp_path):
    source = f"{{kind: file, path: a.hdf5, sha256: {'a' * 64}}}"
    configure(
        tmp_path, "tasks/a.yaml", f"a: {{env: {{id: A-v0, step_limit: 5}}, source: {source}}}"
    )
    scores = {"dt": [-900, -700], "condt": [-200, -100]}
    plan = write(
        tmp_path, lambda r: scores[r.method][r.seed], tasks="a", methods=[*scores], seeds=2
    )
    assert bars(drawn(plan, "returns").axes[0]) == approx(np.array([[-900, -800], [-900, -150]]))


def test_a_curve_ends_at_the_headline_score_and_counts_its_episodes(tmp_path, read):
    part = {"tasks": "pong", "methods": "dt", "seeds": 2}
    plan = write(tmp_path, lambda run: 40 + 20 * run.seed, episodes=6, **part)

    def unlucky(data):
        data["evaluation"]["curve"][-1]["episodes"]["returns"] = [-21, -21]

    edit(plan, "pong-dqn", "dt", 0, unlucky)
    rows, caption = read(plan)["curves.csv"], notes(plan, "curves")
    [axes] = drawn(plan, "curves").axes
    points, band = axes.lines[0].get_xydata(), axes.patches[0].get_xy()
    assert len(rows) == 5 and points[-1] == approx([9766, -3.05])
    assert points == approx(np.array([(r["step"], r["mean"]) for r in rows], float))
    assert band[band[:, 0] == 9766, 1] == approx([-6.58, 0.48])
    assert [rows[-1][key] for key in ("min", "max", "seeds")] == ["-6.58", "0.48", "2"]
    assert "plays 6 episodes at the last point, and 2 at earlier points." in caption


def path_points(group):
    return np.array(re.findall(r"([\d.]+) ([\d.]+)", group.find("path").get("d")), float)


def test_the_pages_curves_end_where_their_own_ticks_say(tmp_path):
    plan = write(tmp_path, lambda run: 50, tasks="qbert,pong", methods="dt", seeds=1)
    with plotting.style():
        svgs = dict(plotting.render(drawing(plan, "curves")).svgs)
    for task, score in {"qbert": (163.9 + 13455) / 2, "pong": -3.05}.items():
        svg = ElementTree.fromstring(svgs[f"{task.title()} (DQN)"].replace("xlink:", ""))
        [line] = svg.findall(".//g[@class='m0']")
        steps = next(run for run in plan.runs if run.env == task).settings.training.steps
        x_ticks, y_ticks = [], []  # (place, value)
        for tick in svg.findall(".//text/../.."):
            value = float(tick.find(".//text").text.replace("−", "-").replace("k", "e3"))
            if (mark := tick.find(".//use")) is not None:
                x_ticks.append((float(mark.get("x")), value))
            else:  # a grid line
                y_ticks.append((path_points(tick.find("g"))[0, 1], value))
        scales = (np.poly1d(np.polyfit(*np.transpose(ticks), 1)) for ticks in (x_ticks, y_ticks))
        end = [scale(place) for scale, place in zip(scales, path_points(line)[-1], strict=True)]
        assert end == approx([steps, score], rel=0.01)
        assert np.ptp(path_points(line)[:, 1]) > 100  # it fills a panel that is 144 high


def test_ataris_sweep_is_clipped_on_both_axes(tmp_path, read):
    plan = write(tmp_path, lambda run: 100, tasks="qbert", methods="dt", seeds=1)
    [axes] = drawn(plan, "targets").axes
    assert axes.lines[0].get_xydata()[4] == approx([0.04 * 13455] * 2)
    assert "clipped" in axes.get_title()
    row = read(plan)["targets.csv"][4]
    assert (row["target"], row["mean"], row["rewards"]) == ("538.2", "538.2", "clipped")


def test_losses_are_means_over_seeds_with_pretraining_before_step_zero(tmp_path, read):
    plan = write(tmp_path, tasks="pong", methods="condt", seeds=2)
    assert drawn(plan, "held-out") is None
    for seed in plan.seeds:
        points = [
            {"phase": "pretrain", "step": 500, "contrast": 3 + seed},
            {"phase": "train", "step": 10, "action": 1 + seed, "held_out": 5 + seed},
        ]
        edit(plan, "pong-dqn", "condt", seed, lambda d, p=points: d["training"].update(losses=p))
    expected = {"contrast": [-1500, 3.5], "losses": [10, 1.5], "held-out": [10, 5.5]}
    for name, point in expected.items():
        assert drawn(plan, name).axes[0].lines[0].get_xydata()[0].tolist() == point
    rows = read(plan)["losses.csv"]
    assert [[float(row["step"]), float(row["mean"])] for row in rows] == [*expected.values()]


def test_our_bars_stand_beside_the_authors_and_the_dt_papers(tmp_path):
    scores = {"dt": 20, "dt-prod": 30, "condt": 60}
    plan = write(
        tmp_path, lambda run: scores[run.method], tasks="qbert", methods=[*scores], seeds=2
    )
    figure = drawn(plan, "published")
    [axes] = figure.axes
    dt, condt = (100 * (raw - 163.9) / (13455 - 163.9) for raw in (3763, 6432))  # the paper's table
    assert bars(axes)[:, 1] == approx([20, dt, 15.4, 60, condt])
    assert [bool(bar.get_hatch()) for bar in axes.patches] == [False, True, False, False, True]
    assert "authors" in figure.legends[0].texts[1].get_text()


def test_the_published_bars_follow_the_suites_order(tmp_path):
    configure(tmp_path, "suites/mine.yaml", "extends: paper\nmethod_order: [condt]")
    plan = write(tmp_path, suite="mine", tasks="qbert", methods="dt,condt", seeds=1)
    [axes] = drawn(plan, "published").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["ConDT", "DT"]


def test_small_models_stand_beside_no_published_bar(tmp_path):
    plan = write(tmp_path, suite="d4rl-sample", tasks="hopper-medium", methods="dt", seeds=1)
    assert drawn(plan, "published") is None


def test_a_profile_has_a_band(tmp_path):
    def score(run):
        return 100 * run.seed if run.method == "dt" else 50

    plan = write(tmp_path, score, tasks="pong", methods="dt,condt", seeds=2)
    [axes] = drawn(plan, "profiles").axes
    x, y = axes.lines[0].get_data()
    assert y == approx(np.select([x < 0, x < 100], [1, 0.5], 0))
    # Between DT's two scores, a resample may hold either seed twice.
    shapes = [path.vertices for path in axes.collections[0].get_paths()]
    points = np.concatenate(shapes)
    between = points[(points[:, 0] > 0) & (points[:, 0] < 100)]
    assert {*between[:, 1]} == {0, 1}
    assert {*points[:, 0]} == {*x}


def test_an_unfinished_method_does_not_narrow_the_gains_of_the_others(tmp_path):
    def score(run):
        if run.method == "dt-rot" and run.env != "pen":
            return None
        return 10 + (run.method == "condt") * {"pen": 3, "hammer": 6, "relocate": 12}[run.env]

    plan = write(tmp_path, score, tasks="adroit", methods="dt,dt-rot,condt", seeds=1)
    [axes] = drawn(plan, "gains").axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["ConDT"]
    assert axes.get_title() == "Adroit (3 tasks)"
    assert [*axes.lines[-1].get_xdata()] == approx([7])
    assert "too few runs on one of its tasks" in notes(plan, "gains")


@pytest.mark.parametrize(("seeds", "centred"), [(1, True), (5, False)])
def test_gains_are_centred_on_zero_only_if_no_interval_gives_a_scale(tmp_path, seeds, centred):
    def score(run):
        return None if run.method == "dt-rot" and run.seed else noisy(condt=30, dt_rot=20)(run)

    plan = write(tmp_path, score, tasks="adroit", methods="dt,dt-rot,condt", seeds=seeds)
    low, high = drawn(plan, "gains").axes[0].get_xlim()
    assert (low == -high) == centred


@pytest.mark.parametrize(
    ("task", "title"),
    [
        ("hopper-medium", "Hopper (medium)"),
        ("halfcheetah-medium-replica", "HalfCheetah (medium replica)"),
        ("walker2d-medium-replay-sample", "Walker2d (medium-replay sample)"),
        ("antmaze-large-play", "AntMaze (large-play)"),
        ("bankheist-dqn", "BankHeist (DQN)"),
        ("my-hopper", "my-hopper"),
    ],
)
def test_a_panels_title_is_for_readers_and_hides_no_stand_in(tmp_path, task, title):
    source = f"{{kind: file, path: a.hdf5, sha256: {'a' * 64}}}"
    configure(tmp_path, "tasks/a.yaml", f"my-hopper: {{env: hopper, source: {source}}}")
    [axes] = drawn(write(tmp_path, tasks=task, methods="dt", seeds=1), "returns").axes
    assert axes.get_title() == title


@pytest.mark.parametrize(("task", "atari"), [("pong", True), ("pen", False)])
def test_a_caption_says_only_what_applies(tmp_path, task, atari):
    found = drawings(write(tmp_path, tasks=task, methods="dt", seeds=2))
    captions = " ".join(note for one in found.values() for note in one.notes)
    assert ("Atari" in captions) == atari
    assert not any(word in captions for word in ("external", "Pre-training", "product", "replica"))


def test_no_two_methods_have_the_same_dashes_and_a_similar_colour(tmp_path):
    added = [f"mine{index}" for index in range(5)]
    for name in added:
        configure(tmp_path, f"methods/{name}.yaml", f"label: {name}")
    plan = write(
        tmp_path, lambda run: None, tasks="qbert,hopper-medium", methods=[*BUILT_IN, *added]
    )
    for (one, a), (other, b) in combinations(styles(Grid.load(plan)).items(), 2):
        hue, other_hue = (360 * rgb_to_hsv(to_rgb(style.colour))[0] for style in (a, b))
        assert a.colour != b.colour, (one, other)
        assert a.dashes != b.dashes or 30 < abs(hue - other_hue) < 330, (one, other)


def test_a_suite_sets_the_width_the_order_and_the_colours(tmp_path, read):
    keys = "figure_width: 3.25\nmethod_order: [condt]\nmethod_colours: {DT: teal}"
    configure(tmp_path, "suites/mine.yaml", f"extends: paper\n{keys}")
    plan = write(tmp_path, suite="mine", tasks="pong", methods="dt,condt", seeds=1)
    figure = drawn(plan, "returns")
    assert figure.get_figwidth() == 3.25
    assert [to_hex(bar.get_fc()) for bar in figure.axes[0].patches] == ["#d55e00", "#008080"]
    assert "| Task | Seeds | ConDT | DT |" in read(plan)["scores.md"]


def test_a_matplotlibrc_wins_over_our_style_and_is_then_undone(tmp_path):
    lines = ["font.family: serif", "font.size: 10", "axes.spines.top: True", "savefig.dpi: 72"]
    lines += ["axes.prop_cycle: cycler(color=['r', 'b'])", "backend: pdf"]
    (tmp_path / "matplotlibrc").write_text("\n".join(lines))
    plan, before = (
        write(tmp_path, tasks="pong", methods="dt,condt", seeds=1),
        repr(matplotlib.rcParams),
    )
    with plotting.style():
        figure = drawn(plan, "returns")
    [axes] = figure.axes
    assert (axes.title.get_fontfamily(), axes.title.get_size(), figure.dpi) == (["serif"], 10, 72)
    assert axes.spines["top"].get_visible() and not axes.spines["right"].get_visible()
    assert [to_hex(bar.get_fc()) for bar in axes.patches] == ["#ff0000", "#0000ff"]
    assert repr(matplotlib.rcParams) == before


def test_with_usetex_a_figure_has_the_latex_label_and_escapes_the_rest(tmp_path):
    configure(tmp_path, "methods/dt.yaml", r"{label: Plain, latex_label: '$\beta=0.1$'}")
    configure(tmp_path, "methods/odd.yaml", "label: A&B_50%")
    plan = write(tmp_path, tasks="pong", methods="dt,odd", seeds=1)
    with matplotlib.rc_context({"text.usetex": True}):
        labels = [plotting.wrap(label) for label in Grid.load(plan).labels.values()]
    assert labels == [r"$\beta=0.1$", r"A\&B\_50\%"]


def test_usetex_with_a_failing_latex_names_the_file(tmp_path):
    lines = "text.usetex: True", r"text.latex.preamble: \usepackage{absent}"
    (tmp_path / "matplotlibrc").write_text("\n".join(lines))
    with pytest.raises(InputError, match="matplotlibrc sets text"), plotting.style():
        pass


def is_slanted(artist):
    return isinstance(artist, Text) and artist.get_rotation() % 90 != 0


def tick_labels(axes):
    """Matplotlib also has labels for ticks beyond the limits, which it does not draw."""
    for index, axis in enumerate([axes.xaxis, axes.yaxis]):
        low, high = sorted(axis.get_view_interval())
        yield from (t for t in axis.get_ticklabels() if low <= t.get_position()[index] <= high)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("width", [3.25, 5.5])
@pytest.mark.parametrize(
    ("suite", "part"),
    [
        ("d4rl-sample", {"tasks": "halfcheetah"}),
        ("replica", {"tasks": SIX_REPLICAS, "methods": "dt,dt-rot,condt"}),
        ("paper", {}),
    ],
)
def test_a_figure_fits_a_page_and_no_label_is_clipped_or_overlaps(tmp_path, width, suite, part):
    configure(tmp_path, "suites/mine.yaml", f"extends: {suite}\nfigure_width: {width}")
    plan = write(tmp_path, noisy(), suite="mine", seeds=2, **part)
    with plotting.style():
        for name, (figure, *_) in drawings(plan).items():
            assert figure.get_figheight() <= 8, name
            FigureCanvasAgg(figure)
            figure.get_layout_engine().execute(figure)
            texts = [*figure.legends, *figure.texts, *(axes.title for axes in figure.axes)]
            texts += [label for axes in figure.axes for label in tick_labels(axes)]
            boxes = [box for text in texts if (box := text.get_window_extent()).width > 1]
            assert all(figure.bbox.contains(*corner) for b in boxes for corner in b.corners()), name
            # The boxes of slanted labels overlap, although their letters do not.
            boxes = [text.get_window_extent() for text in texts if not is_slanted(text)]
            boxes = [box for box in boxes if box.width > 1]
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), name
