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
from manicap.report.chart import COLORS, INCOMPLETE, short_names


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def series(chart, panel=0):
    return {each.name: each for each in chart.panels[panel].series}


def test_the_default_figure_draws_the_table():
    results = fabricate(capacity=[0.1, 0.2, 0.4, 0.3])
    settings = dict(mpl.rcParams)
    axes = results.plot().axes
    titles = [each.get_title("left") for each in axes]
    assert titles == ["Capacity", "Pair radius", "Pair dimension", "Pair utility"]
    assert [label.get_text() for label in axes[0].get_xticklabels()] == ["input", "conv", "block", "head"]
    lines = {line.get_label(): list(line.get_ydata()) for line in axes[0].lines}
    assert lines["True labels"] == [0.1, 0.2, 0.4, 0.3]
    assert lines["Shuffled labels"] == lines["Floor"] == [0.1] * 4
    assert {name for name in settings if settings[name] != mpl.rcParams[name]} <= {"backend"}


@pytest.mark.parametrize("n_layers", [4, 40], ids=["bars", "band"])
def test_what_is_drawn_is_the_interval_and_not_the_standard_error(n_layers):
    results = fabricate(DEEP[:n_layers], edit=lambda row: row.update(capacity_se=5.0), labels="ab")
    (axes,) = results.plot(measures="capacity", control=False).axes
    heights = np.concatenate([path.vertices[:, 1] for path in axes.collections[0].get_paths()])
    table = results.to_pandas().query("control == 'none'")
    assert set(heights) == {*table["capacity_low"], *table["capacity_high"]}


def test_observations_give_a_mean_and_a_band_for_each_model():
    values = [0.20, 0.30, 0.23, 0.36, 0.26, 0.33, 0.4, 0.5, 0.4, 0.6, 0.4, 0.7]
    results = fabricate([None], model=("small", "large"), seed=range(3), epochs=(0, 1), capacity=values)
    small = series(charts(results)[0])["small (3 seeds)"]
    np.testing.assert_allclose(small.y, [0.23, 0.33])
    assert (small.bands, small.whiskers) == ([(0, 2)], [])
    assert small.high[0] == pytest.approx(
        0.23 * np.exp(stats.t.ppf(0.975, 2) * stats.sem(values[:6:2]) / 0.23)
    )
    assert list(series(charts(results, seed=1, model="large", control=False)[0])["True labels"].y) == [
        0.4,
        0.6,
    ]


def test_an_area_of_one_session_has_no_band_and_areas_are_not_joined():
    results = fabricate(["V1", "CA1"], steps=(0, 1, 2), session=range(3))
    table = results.to_pandas()
    results = results.select((table["layer"] == "V1") | (table["session"] == 0))
    lines = series(charts(results)[0])
    assert lines["V1 (3 sessions)"].bands == [(0, 3)]
    assert lines["CA1 (1 session)"].bands == lines["CA1 (1 session)"].whiskers == []
    assert {each.look.line_width for each in charts(results, "layers")[0].panels[1].series} == {0}


def test_the_wide_interval_of_two_sessions_buries_no_line():
    values = [0.2, 0.2, 0.1, 0.1, 0.21, 0.21, 0.3, 0.3, 0.22, 0.22, 0.3, 0.3]
    results = fabricate(["V1", "CA1"], steps=(0, 1), session=range(3), capacity=values)
    table = results.to_pandas()
    results = results.select((table["layer"] == "V1") | (table["session"] < 2))
    assert series(charts(results, "steps")[0])["CA1 (2 sessions)"].bands == []
    (chart,) = charts(results, "layers")
    assert np.nanmax(chart.panels[0].series[0].high) > 10
    assert 0.21 < chart.panels[0].y.limits[1] < 0.3
    assert "cut off" in chart.caption


def test_permutations_give_a_band_under_capacity_alone():
    def edit(row):
        row.update(null_low=0.09, null_high=0.11)

    (chart,) = charts(fabricate([None], steps=range(3), edit=edit))
    band = series(chart)["95% of permuted labels"]
    assert (list(band.low), list(band.high), band.bands) == ([0.09] * 3, [0.11] * 3, [(0, 3)])
    assert band.name not in series(chart, 1)


def test_an_incomplete_mean_is_hollow_in_its_own_measure():
    def edit(row):
        row["incomplete"] = "capacity: 3 of 5 repeats" if row["layer"] == "conv" else None

    results = fabricate(steps=(0, 1), edit=edit)
    (chart,) = charts(results)
    assert list(series(chart)["True labels"].hollow) == [False, True, False, False]
    assert not series(chart, 1)["True labels"].hollow.any()
    assert chart.legend[-1].name == INCOMPLETE
    assert charts(results, "heatmap")[0].panels[0].marked.all(axis=1).tolist() == [False, True, False, False]


def test_mean_field_capacity_never_stands_in():
    (chart,) = charts(SHAPES["trouble"]())
    np.testing.assert_allclose(series(chart)["True labels"].y, [0.12, np.nan, 0.4496, np.nan], atol=1e-4)
    assert "Capacity" not in [panel.title for panel in charts(SHAPES["never separable"]())[0].panels]


def test_manifolds_of_unequal_size_have_no_floor():
    results = fabricate()
    results.per_manifold.loc[0, "n_points"] = 5
    np.testing.assert_array_equal(series(charts(results)[0])["Floor"].y, [np.nan, 0.1, 0.1, 0.1])


def test_confused_categories_stand_together():
    results = fabricate([None], labels="aXbYcZ", capacity=[0.2])
    pairs = results.per_pair
    pairs.loc[(pairs["label"] == "a") & (pairs["other_label"] == "c"), "pair_capacity"] = np.nan
    results.tables["per_pair"] = pairs[(pairs["label"] != "a") | (pairs["other_label"] != "Z")]
    (chart,) = charts(results, "confusion")
    heat, place = chart.panels[0], chart.panels[0].x.names.index
    assert {"".join(sorted(heat.x.names[:3])), "".join(sorted(heat.x.names[3:]))} == {"abc", "XYZ"}
    assert abs(place("a") - place("c")) == 1
    assert sorted(map(tuple, np.argwhere(heat.marked))) == sorted(
        [(place("a"), place("c")), (place("c"), place("a"))]
    )
    assert np.isnan(heat.values[place("a"), place("Z")])
    assert heat.values[place("Y"), place("b")] == heat.values[place("b"), place("Y")] == pytest.approx(0.8)
    assert "Blank pairs were not sampled" in chart.caption


def test_a_run_keeps_its_colour_and_runs_share_a_scale():
    runs = {
        "strong": fabricate(steps=(0, 1, 2)),
        "weak": fabricate(steps=(0, 1, 2), capacity=[0.11, 0.12, 0.11] * 4),
    }
    colours = [
        {name: series(charts(runs, kind)[0])[name].color for name in runs} for kind in ("layers", "theory")
    ]
    assert colours[0] == colours[1] == {"strong": COLORS[0], "weak": COLORS[1]}
    strong, weak = (chart.panels[0] for chart in charts(runs, "heatmap"))
    assert strong.limits == weak.limits == (0.11, strong.values.max())


def test_a_figure_names_the_step_and_epoch_that_it_shows():
    results = SHAPES["steps and epochs"]()
    (chart,) = charts(results)
    assert chart.title == "At 0 ms"
    assert list(series(chart))[:4] == ["epoch 0", "epoch 1", "epoch 2", "epoch 8"]
    assert charts(results, "steps")[0].title == "At epoch 8"
    (chosen,) = charts(results, step=100, epoch=1, control=False)
    expected = results.to_pandas().query("step == 100 and epoch == 1 and control == 'none'")["capacity"]
    assert list(series(chosen)) == ["True labels", "Floor"]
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
    np.testing.assert_allclose(series(word)["cnn (at epoch 5)"].x, [0, 1 / 3, 2 / 3, 1])
    np.testing.assert_allclose(series(word)["wav2vec2 (at step 1)"].x, np.linspace(0, 1, 7))


def test_theory_is_set_against_the_most_direct_measurement():
    agreement, fractions = charts(fabricate(empirical=True), "theory")
    exact = series(agreement)["True labels"]
    np.testing.assert_allclose(exact.x, 1.01 * exact.y)
    assert "Mean-field capacity lies within 5.9% of empirical capacity" in agreement.caption
    assert list(series(fractions)["conv"].y) == [0, 0.25, 0.5, 0.75, 1]
    assert charts(fabricate(), "theory")[0].panels[0].x.title == "Capacity"


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ("one cell", None),
        ("deep", None),
        ("one layer's steps", None),
        ("trouble in time", "heatmap"),
        ("epochs", "epochs"),
        ("sessions", "steps"),
        ("same layers", "confusion"),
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
        ({"colour": "red"}, "It must be manifolds, layer"),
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
