import io
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.fabricated_results import DEEP, SHAPES, fabricate

from manicap import InputError, Results
from manicap.report import charts, plot
from manicap.report.chart import STAND_IN, short_names


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def series(chart, panel=0):
    return {each.name: each for each in chart.panels[panel].series}


@pytest.mark.parametrize("n_layers", [4, 40], ids=["bars", "band"])
def test_an_interval_stops_where_its_measure_does(n_layers):
    def edit(row):
        row.update(radius=1.0, radius_se=0.5, probe_accuracy=0.9, probe_accuracy_se=0.1)

    results = fabricate(DEEP[:n_layers], edit=edit, settings={"repeats": 3}, labels="ab")
    t = stats.t.ppf(0.975, 2)
    figure = results.plot(measures="radius,probe_accuracy", control=False)
    for axes, ends in zip(figure.axes, [(0, 1 + 0.5 * t), (0.9 - 0.1 * t, 1)], strict=True):
        heights = np.concatenate([path.vertices[:, 1] for path in axes.collections[0].get_paths()])
        assert (heights.min(), heights.max()) == pytest.approx(ends)


def test_manifolds_find_their_cell_in_any_order_of_rows():
    results = fabricate(labellings=("word", "speaker"), steps=(0, 1), labels="abc")
    mixed = results.per_manifold.sample(frac=1, random_state=0)
    (chart,) = charts(Results(results.to_pandas(), per_manifold=mixed), manifolds="speaker", step=1)
    rows = mixed.query("manifolds == 'speaker' and step == 1 and control == 'none'")
    errors = rows.groupby("layer")["radius"].sem()[["input", "conv", "block", "head"]]
    np.testing.assert_allclose(series(chart, 1)["speaker"].interval, errors * stats.t.ppf(0.975, 2))


def test_the_default_figure_draws_the_table():
    results = fabricate(capacity=[0.1, 0.2, 0.4, 0.3])
    settings = dict(mpl.rcParams)
    axes = results.plot().axes
    assert [each.get_title("left") for each in axes] == [
        "Capacity",
        "Radius",
        "Dimension",
        "Centre correlation",
    ]
    assert [label.get_text() for label in axes[0].get_xticklabels()] == ["input", "conv", "block", "head"]
    lines = {line.get_label(): list(line.get_ydata()) for line in axes[0].lines}
    assert lines["True labels"] == [0.1, 0.2, 0.4, 0.3]
    assert lines["Shuffled labels"] == lines["Floor, 2/M"] == [0.1] * 4
    assert {name for name in settings if settings[name] != mpl.rcParams[name]} <= {"backend"}


def test_intervals_agree_with_scipy():
    results = fabricate()
    (chart,) = charts(results)
    table = results.to_pandas().query("control == 'none'")
    low, high = stats.norm.interval(0.95, scale=table["capacity_se"])
    np.testing.assert_allclose(series(chart)["True labels"].interval, high)
    radii = results.per_manifold.query("control == 'none' and layer == 'conv'")["radius"]
    low, high = stats.ttest_1samp(radii, 0).confidence_interval()
    assert series(chart, 1)["True labels"].interval[1] == pytest.approx((high - low) / 2)
    (repeated,) = charts(SHAPES["repeats"]())
    np.testing.assert_allclose(series(repeated, 1)["True labels"].interval, 0.01 * stats.t.ppf(0.975, 4))


def test_mean_field_capacity_stands_in_only_where_cells_are_not_separable():
    (chart,) = charts(SHAPES["trouble"]())
    line = series(chart)["True labels"]
    np.testing.assert_allclose(line.y, [0.12, np.nan, 0.4496, 0.95 * 0.3035], atol=1e-4)
    assert list(line.stand_in) == [False, False, False, True]
    assert STAND_IN in [entry.name for entry in chart.legend]
    assert charts(SHAPES["never separable"]())[0].panels[0].title == "Mean-field capacity"


def test_a_figure_names_the_step_and_epoch_that_it_shows():
    results = SHAPES["steps and epochs"]()
    (chart,) = charts(results)
    assert chart.title == "At 0 ms"
    assert list(series(chart))[:4] == ["epoch 0", "epoch 1", "epoch 2", "epoch 8"]
    assert charts(results, "steps")[0].title == "At epoch 8"
    (chosen,) = charts(results, step=100, epoch=1, control=False)
    expected = results.to_pandas().query("step == 100 and epoch == 1 and control == 'none'")["capacity"]
    assert list(series(chosen)) == ["True labels", "Floor, 2/M"]
    np.testing.assert_array_equal(series(chosen)["True labels"].y, expected)


def test_heat_maps_share_colours_between_epochs():
    before, after = charts(SHAPES["steps and epochs"](), "heatmap")
    assert (before.title, after.title) == ("epoch 0", "epoch 8")
    assert before.panels[0].limits == after.panels[0].limits == (0.12, after.panels[0].values.max())
    assert after.panels[0].x.title == "Time (ms)"


def test_layers_with_other_frame_rates_or_no_time_axis():
    steps = {"fine": [0, 10, 20, 30, 40, 50, 60], "coarse": [2, 22, 42], "pooled": [None]}
    results = Results(
        {"layer": layer, "step": step, "control": "none", "capacity": 1 + (step or 0) / 100}
        for layer in steps
        for step in steps[layer]
    )
    heat = charts(results, "heatmap")[0].panels[0]
    assert heat.y.names == ["fine", "coarse"]
    assert list(heat.steps) == [0, 2, 10, 20, 22, 30, 40, 42, 50, 60]
    np.testing.assert_allclose(heat.values[1], [1.02] * 3 + [1.22] * 3 + [1.42] * 3 + [np.nan])
    np.testing.assert_allclose(series(charts(results)[0])["True labels"].y, [1.6, 1.42, 1.0])


def test_runs_share_layer_names_where_they_can_and_depth_otherwise():
    (chart,) = charts({"all": fabricate(), "some": fabricate(["conv", "head"])})
    assert list(series(chart)["some"].x) == [1, 3]
    word, speaker = charts(SHAPES["other layers"]())
    assert (word.title, speaker.title) == ("word", "speaker")
    np.testing.assert_allclose(series(word)["cnn (epoch 5)"].x, [0, 1 / 3, 2 / 3, 1])
    np.testing.assert_allclose(series(word)["wav2vec2 (step 1)"].x, np.linspace(0, 1, 7))


def test_theory_is_set_against_the_most_direct_measurement():
    agreement, fractions = charts(fabricate(empirical=True), "theory")
    exact = series(agreement)["Exact"]
    np.testing.assert_allclose(exact.x, 1.01 * exact.y)
    assert "Mean-field capacity differs from the empirical one by a median of 5.9%" in agreement.caption
    assert list(series(fractions)["conv"].y) == [0, 0.25, 0.5, 0.75, 1]
    assert charts(fabricate(), "theory")[0].panels[0].x.title == "Exact capacity"


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ("one cell", None),
        ("deep", None),
        ("one layer's steps", None),
        ("trouble in time", "heatmap"),
        ("epochs", "epochs"),
        ("other layers", None),
    ],
)
def test_figures_fit_their_page(shape, kind):
    figure = plot(SHAPES[shape](), kind, measures="capacity, radius")
    figure.draw_without_rendering()
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.01


def test_names_stay_text_and_fonts_stay_editable():
    layers, runs = [r"$\frac$", r"a\$b", "<b>"], ["_private", "$5 or $6"]
    figure = plot({name: fabricate(layers) for name in runs}, measures="capacity")
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg")
    figure.savefig(pdf, format="pdf")
    assert {*layers, *runs} <= {node.text for node in ElementTree.fromstring(svg.getvalue()).iter()}
    assert b"/Type3" not in pdf.getvalue()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "It must be layers, heatmap"),
        ({"kind": "epochs"}, "needs several epochs"),
        ({"measures": ["probe_accuracy"]}, "They have: capacity, "),
        ({"layer": "fc"}, "no layer 'fc'. They have: 'input', 'conv'"),
        ({"step": 3}, "no step 3. They have: none"),
    ],
)
def test_bad_options_say_what_there_is(options, message):
    with pytest.raises(InputError, match=message):
        fabricate().plot(**options)


def test_only_results_can_be_drawn():
    with pytest.raises(InputError, match=r"Results\.load"):
        plot("folder")


def test_long_paths_keep_their_block_number():
    assert short_names(DEEP)[:3] == ["input", "layers.0…out_proj", "layers.0…output_dense"]


@given(st.lists(st.text("ab._01", max_size=60), min_size=1, max_size=8, unique=True))
def test_short_names_are_short_and_distinct(names):
    short = short_names(names)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 25
