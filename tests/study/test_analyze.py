import logging

import numpy as np
import pandas as pd
import pytest
from support.study import THREE, clusters, layers

import manicap as mc
from manicap.data.cells import Cell, Cells, Key, as_cells


def table(data, **options):
    return mc.analyze(data, **{"n_draws": 20} | options).to_pandas()


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_study_gives_the_numbers_of_each_measure_alone():
    manifolds = clusters(n_points=5)
    results = mc.analyze(manifolds, measures="all", n_dichotomies=11, shots=2, rng=3)
    rows = results.to_pandas().set_index("control")
    for control, data in {"none": manifolds, "shuffled": manifolds.shuffled(rng=3)}.items():
        exact, theory, probe = mc.capacity(data, rng=3), mc.meanfield(data, rng=3), mc.probe(data, rng=3)
        measured, total = mc.empirical_capacity(data, n_dichotomies=11, rng=3), mc.total_dimension(data)
        expected = {
            "n_manifolds": 6,
            "n_points": 30,
            "n_features": 40,
            "capacity": exact.capacity,
            "capacity_se": exact.standard_error,
            "lower_bound": exact.lower_bound,
            "separable": True,
            "meanfield_capacity": theory.capacity,
            "meanfield_capacity_se": theory.standard_error,
            "radius": theory.radius,
            "dimension": theory.dimension,
            "center_correlation": theory.center_correlation,
            "center_rank": theory.center_rank,
            "participation_ratio": total.participation_ratio,
            "explained_variance_dimension": total.explained_variance_dimension,
            "empirical_capacity": measured.capacity,
            "empirical_capacity_se": measured.standard_error,
            "probe_accuracy": probe.accuracy,
            "probe_accuracy_se": probe.standard_error,
            "error": None,
        }
        assert rows.loc[control, list(expected)].to_dict() == expected
        assert tuple(rows.loc[control, ["capacity_low", "capacity_high"]]) == exact.interval
        each = results.per_manifold.query("control == @control")
        assert dict(zip(each.label, each.radius, strict=True)) == theory.per_manifold.radius.to_dict()
        curve = results.curves.query("control == @control")
        assert curve.dimension.tolist() == measured.dimensions.tolist()
        assert curve.separable_fraction.tolist() == measured.separable_fractions.tolist()


def test_options_reach_the_measures():
    options = {"n_draws": 30, "margin": 0.5, "center_rank": 1}
    row = table(clusters(), measures=["MeanField"], control=False, **options).squeeze()
    assert row.meanfield_capacity == mc.meanfield(clusters(), **options).capacity
    assert "capacity" not in row


def test_a_cell_does_not_depend_on_its_company_its_place_or_the_threads():
    data, options = layers(4), {"n_points": 3, "repeats": 2}
    together = table(data, n_jobs=1, **options).set_index(["layer", "control"])
    backwards = table(dict(reversed(data.items())), n_jobs=3, **options).set_index(["layer", "control"])
    alone = table({"layer2": data["layer2"]}, **options).set_index(["layer", "control"])
    pd.testing.assert_frame_equal(backwards.loc[together.index], together, check_exact=True)
    pd.testing.assert_frame_equal(together.loc[alone.index], alone, check_exact=True)


def test_a_generator_becomes_a_seed_that_repeats_the_study():
    first = mc.analyze(layers(2), n_draws=20, rng=np.random.default_rng(5))
    assert mc.analyze(layers(2), n_draws=20, rng=first.settings["rng"]).to_csv() == first.to_csv()


def test_the_control_shares_the_gram_matrix_and_the_total_dimension(calls, before_measure):
    clouds = []
    before_measure("capacity", lambda manifolds: clouds.append(manifolds.cloud))
    table(clusters(), measures=THREE)
    assert calls == ["capacity", "meanfield", "total_dimension", "capacity", "meanfield"]
    assert clouds[0] is clouds[1]


def test_bad_layers_do_not_lose_the_others(caplog):
    good = clusters()

    def unreadable():
        raise mc.InputError("This layer is lost.")

    data = {
        "nan": lambda: mc.Manifolds(np.where(good.points > 2, np.nan, good.points), good.labels),
        "good": lambda: good,
        "constant": lambda: mc.Manifolds(np.ones((24, 5)), good.labels),
        "dead": lambda: mc.Manifolds(np.zeros((24, 5)), good.labels),
        "unreadable": unreadable,
    }
    rows = table(Cells(Cell(Key(layer=name), load) for name, load in data.items()), control=False)
    rows = rows.set_index("layer")
    assert rows.capacity.dropna().to_dict() == {"good": mc.capacity(good, n_draws=20).capacity}
    assert rows.error["good"] is None
    assert "nan" in rows.error["nan"].lower()
    assert "constant" in rows.error["constant"]
    assert rows.error["unreadable"] == "This layer is lost."
    assert len(warnings(caplog)) == 3
    assert "layer 'constant' and 1 more" in warnings(caplog)[1]


@pytest.mark.parametrize("error", [mc.ConvergenceError("Stuck."), MemoryError(), np.linalg.LinAlgError()])
def test_one_failing_measure_keeps_the_other_values(before_measure, error):
    def fail(_):
        raise error

    before_measure("capacity", fail)
    row = table(clusters(), control=False).squeeze()
    assert np.isnan(row.capacity)
    assert row.error.startswith("capacity: ")
    assert row.radius == mc.meanfield(clusters(), n_draws=20).radius


def test_not_separable_is_no_error_and_is_told_once(caplog):
    rows = table(layers(3, n_points=10, n_features=12), measures="capacity")
    assert rows.separable.tolist() == [True, False] * 3
    assert rows.capacity.isna().tolist() == [False, True] * 3
    assert rows.error.isna().all()
    (message,) = warnings(caplog)
    assert "shuffled control of layer 'layer0' and 2 more" in message
    assert "--match" in message


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (mc.Manifolds(np.ones((4, 3)), list("aabb")), {}, "constant"),
        (layers(2), {"n_points": 5}, "at least 5 points"),
        ({}, {}, "no layers"),
        (np.eye(3), {}, r"Manifolds\(points, labels\)"),
    ],
)
def test_a_study_with_nothing_to_show_raises_the_cause(data, options, cause):
    with pytest.raises(mc.InputError, match=cause):
        mc.analyze(data, **options)


@pytest.mark.parametrize(
    "option",
    [
        {"measures": "capacity,radius"},
        {"measures": []},
        {"n_draws": 1},
        {"margin": float("nan")},
        {"center_rank": "none"},
        {"center_rank": -1},
        {"n_dichotomies": 0},
        {"n_points": 2.5},
        {"n_manifolds": 1},
        {"repeats": 3},
        {"rng": -1},
        {"n_jobs": 0},
        {"n_features": 0},
        {"normalize": "log"},
        {"sampled": "neurons"},
        {"n_permutations": -1},
        {"n_permutations": 9, "measures": "probe"},
        {"n_draw": 9},
    ],
    ids=str,
)
def test_bad_options_fail_before_any_work(option, tmp_path):
    with pytest.raises(mc.InputError, match=next(iter(option)).removesuffix("s")):
        mc.analyze(pytest.fail, out=tmp_path / "out", **option)
    assert not (tmp_path / "out").exists()


def test_keys_of_any_name_become_columns():
    cells = as_cells(layers(2))
    both = cells.with_keys(model="a", seed=0) | cells.with_keys(model="b", seed=0)
    results = mc.analyze(both, measures="meanfield", n_draws=20, control=False)
    assert results.key_names == ["manifolds", "layer", "step", "epoch", "model", "seed"]
    assert results.to_pandas().model.tolist() == list("aabb")
    assert results.per_manifold.groupby("model").seed.size().tolist() == [12, 12]
    with pytest.raises(mc.InputError, match="key 'capacity' has the name of a column"):
        mc.analyze(cells.with_keys(capacity=1))
