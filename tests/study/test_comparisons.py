"""The statistics of a study, on a measure that is cheap enough for hundreds of independent studies."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.spread_measure import SPREAD
from support.study import Toy, clusters

import manicap as mc
from manicap.data.cells import Cell, Cells, Key
from manicap.measures import registry
from manicap.stats.replicates import scatter


@pytest.fixture(autouse=True)
def spread(monkeypatch):
    monkeypatch.setitem(registry._registered, "spread", SPREAD)


def noise(*seed, scale=1.0, n_points=60):
    points = scale * np.random.default_rng(seed).normal(size=(n_points, 6))
    return mc.Manifolds(points, np.arange(n_points) % 3, sampled="points")


def study(by_key, **options):
    cells = Cells(Cell(key, lambda manifolds=manifolds: manifolds) for key, manifolds in by_key.items())
    return mc.analyze(cells, **{"measures": "spread", "control": False, "n_jobs": 1} | options)


def claimed(results):
    return results.differences()[["key", "first", "second"]].to_numpy().tolist()


@pytest.mark.parametrize("options", [{}, {"n_points": 8, "repeats": 4}], ids=["whole", "repeats"])
def test_intervals_cover_the_mean_of_independent_samples_and_equal_cells_seldom_differ(options):
    results = study({Key(step=step): noise(step) for step in range(400)}, **options)
    table = results.to_pandas()
    truth = table.spread.mean()
    assert 0.92 <= ((table.spread_low < truth) & (truth < table.spread_high)).mean() <= 0.985
    studies = (results.select(table.step // 5 == number) for number in range(80))
    assert sum(len(each.differences()) > 0 for each in studies) <= 7


def test_cells_on_the_same_points_are_compared_as_a_pair():
    same = study({Key(layer="a"): noise(0), Key(layer="b"): noise(0, scale=1.01)})
    (row,) = same.compare("layer", "a", "b", value="spread").itertuples()
    assert row.ratio == pytest.approx(1.01**2) and row.p < 1e-6
    assert claimed(study({Key(layer="a"): noise(0), Key(layer="b"): noise(1, scale=1.01)})) == []


def test_a_peak_is_found_along_any_key_but_not_between_labellings():
    cells = {Key("word", dose=dose): noise(0, scale=scale) for dose, scale in {3: 1, 1: 1, 2: 2}.items()}
    results = study(cells | {Key("speaker", dose=1): noise(9, scale=5)})
    assert claimed(results) == [["dose", 1, 2], ["dose", 2, 3]]


def test_a_long_line_is_adjusted_for_all_its_pairs():
    results = study({Key(step=step): noise(step, scale=1 + (step == 20)) for step in range(40)})
    found = results.differences()
    assert len(found) == 39 and ((found["first"] == 20) | (found["second"] == 20)).all()
    assert (found.p_adjusted / found.p).max() >= 40 * 39 / 2 - 1


def test_models_with_unlike_layers_are_compared_at_their_best():
    scales = {("a", "conv1"): 1, ("a", "conv2"): 1, ("b", "block1"): 1, ("b", "block2"): 3}
    cells = {
        Key(layer=layer, model=model): noise(seed, scale=scales[model, layer])
        for seed, (model, layer) in enumerate(scales)
    }
    assert claimed(study(cells)) == [["layer", "block1", "block2"], ["model", "a", "b"]]


def test_cells_of_unlike_sizes_are_refused_and_never_claimed():
    results = study({Key(layer="a"): noise(0), Key(layer="b"): noise(1, scale=9, n_points=30)})
    assert claimed(results) == []
    with pytest.raises(mc.InputError, match=r"60 points in 3 manifolds.*--match"):
        results.compare("layer", "a", "b", value="spread")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("area", "a", "b"), "must be manifolds, layer"),
        (("layer", "a", "c"), "no layer 'c'. They have: 'a', 'b'"),
    ],
)
def test_a_comparison_that_names_nothing_says_what_there_is(call, cause):
    with pytest.raises(mc.InputError, match=cause):
        study({Key(layer="a"): noise(0), Key(layer="b"): noise(1)}).compare(*call, value="spread")


def observed(over, key, first, second):
    rows = [
        {key: level, over: number, "control": "none", "n_manifolds": 3, "n_points": 60, "capacity": value}
        for level, values in {"a": first, "b": second}.items()
        for number, value in enumerate(values)
    ]
    return mc.Results(rows, keys=[key, over])


def test_sessions_are_paired_observations_and_the_seeds_of_two_models_are_not():
    generator = np.random.default_rng(0)
    first = np.exp(0.02 * generator.normal(size=6))
    second = first * np.exp(0.01 + 0.01 * generator.normal(size=6))
    paired = observed("session", "layer", first, second).compare("layer", "a", "b", over="session")
    apart = observed("seed", "model", first, second).compare("model", "a", "b", over="seed")
    assert paired.p[0] == pytest.approx(stats.ttest_rel(np.log(first), np.log(second)).pvalue, rel=0.05)
    assert apart.p[0] == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue, rel=0.05)


def test_a_mean_over_sessions_has_students_interval_and_one_session_has_none():
    values = np.array([1.0, 1.02, 0.99, 1.01])
    results = observed("session", "layer", values, [9.0])
    many, one = results.averaged().itertuples()
    expected = stats.t.interval(0.95, 3, values.mean(), stats.sem(values))
    assert (many.capacity_low, many.capacity_high) == pytest.approx(expected, rel=1e-3)
    assert (one.capacity, one.n_observations) == (9, 1) and np.isnan(one.capacity_low)
    assert results.differences().empty


def test_sessions_that_differ_among_themselves_give_no_claims_about_areas():
    generator, n_claims = np.random.default_rng(1), 0
    for _ in range(100):
        shared = generator.normal(size=5)
        first, second = np.exp(0.2 * (shared + generator.normal(size=(2, 5))))
        n_claims += len(observed("session", "layer", first, second[: generator.integers(2, 6)]).differences())
    assert n_claims <= 9


def test_a_mean_that_lacks_its_worst_parts_is_never_claimed_to_be_higher(own_measure):
    def biased_by_width(stack, rng):
        value, left_out = {5: (1.0, 0.5), 6: (2.0, 0.0), 7: (4.0, 0.5)}[stack.n_features]
        return Toy(
            value, left_out=left_out, replicates={"toy": scatter(np.linspace(1, 1.1, 9), np.arange(9))}
        )

    own_measure(biased_by_width)
    results = study(
        {Key(step=width): clusters(n_features=width) for width in (5, 6, 7)}, measures="toy", sampled="points"
    )
    assert results.to_pandas().incomplete.tolist() == ["toy: 50.0% left out", None, "toy: 50.0% left out"]
    assert claimed(results) == [["step", 5, 6]]


def test_a_cell_is_told_from_its_control_by_a_test():
    results = mc.analyze(
        {"noise": mc.synthetic.gaussian(6, 8, 60), "clusters": clusters(n_points=8)}, measures="capacity"
    )
    assert results.above_control().set_index("layer").above.to_dict() == {"noise": False, "clusters": True}


def test_permutation_p_values_are_uniform_for_meaningless_labels_and_small_for_real_ones():
    cells = {Key(step=step): mc.synthetic.gaussian(3, 6, 20, rng=step) for step in range(100)}
    cells[Key(step=100)] = clusters(n_manifolds=3, n_points=6, n_features=20)
    results = study(cells, measures="capacity", n_draws=20, n_permutations=39)
    table = results.to_pandas()
    assert stats.chisquare(np.bincount((table.p[:100] * 5 - 1e-9).astype(int), minlength=5)).pvalue > 0.01
    assert table.p_adjusted[100] == 1 / 40 and table.null_high[100] < table.capacity[100]
    assert (table.p_adjusted >= table.p).all()
    assert results.above_control().query("above").step.tolist() == [100]
    joined = mc.Results.concat([results.select(table.step < 50), results.select(table.step >= 50)])
    pd.testing.assert_series_equal(joined.to_pandas().p_adjusted, table.p_adjusted)


def test_a_mean_over_seeds_covers_the_noise_of_the_points_that_they_share():
    generator = np.random.default_rng(0)
    cells = {
        Key(step=step, seed=seed): noise(step, scale=np.exp(0.1 * generator.normal()))
        for step in range(150)
        for seed in range(6)
    }
    rows = study(cells).averaged()
    truth = rows.spread.mean()
    assert 0.93 <= ((rows.spread_low < truth) & (truth < rows.spread_high)).mean() < 1


@pytest.mark.parametrize("others", [[{"seed": 1}], [{"session": 1}, {"session": 2}]], ids=str)
def test_a_model_that_was_run_once_keeps_its_claims_beside_others(others):
    own = {"seed": 0} if "seed" in others[0] else {}
    cells = {Key(layer=name, model="x", **own): noise(0, scale=s) for name, s in {"a": 1, "b": 2}.items()}
    cells |= {Key(layer="c", model="y", **keys): noise(n) for n, keys in enumerate(others)}
    assert ["layer", "a", "b"] in claimed(study(cells))


def test_equal_totals_that_are_shared_out_differently_are_refused():
    uneven = noise(1).relabeled([0] * 5 + [1] * 5 + [2] * 50)
    with pytest.raises(mc.InputError, match="shared out"):
        study({Key(layer="a"): noise(0), Key(layer="b"): uneven}).compare("layer", "a", "b", value="spread")


def test_a_session_that_cannot_be_read_is_no_observation():
    def unreadable():
        raise mc.InputError("Lost.")

    loads = [lambda: noise(0), lambda: noise(1), unreadable]
    cells = Cells(Cell(Key(session=number), load) for number, load in enumerate(loads))
    (row,) = mc.analyze(cells, measures="spread", control=False).averaged().itertuples()
    assert (row.n_observations, row.incomplete) == (2, None)


def test_the_control_serves_where_permutations_are_too_few_or_absent():
    options = {"measures": "capacity", "n_draws": 20}
    parts = {count: mc.analyze(clusters(n_points=8), n_permutations=count, **options) for count in (0, 9, 99)}
    found = mc.Results.concat(parts).above_control()
    assert found.test.tolist() == ["control", "control", "permutation"] and found.above.all()


def test_an_area_that_cannot_be_separated_is_compared_by_its_pairs():
    tangled = mc.synthetic.gaussian(12, 6, 20)
    results = mc.analyze({"V4": tangled, "IT": clusters(n_manifolds=12, n_points=6, n_features=20)})
    assert results.differences().value[0] == "pair_capacity"


def test_names_and_values_that_a_key_cannot_have_are_refused():
    with pytest.raises(mc.InputError, match="epoch must be a number"):
        Key(epoch="final")
    with pytest.raises(mc.InputError, match="name of a column"):
        mc.Results.concat({"a": study({Key(): noise(0)})}, key="test")


def test_other_splits_take_their_floor_from_the_measures_that_ignore_them():
    results = mc.analyze(clusters(), measures="capacity,meanfield", splits="one-vs-rest", n_draws=20)
    assert (results.values["capacity"].floor, results.values["meanfield_capacity"].floor) == (
        "lower_bound",
        "",
    )
