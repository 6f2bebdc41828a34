"""Time, groups, sessions and pseudo-populations."""

import logging
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support.files import CODES, LABELS, POINTS, frame, save_hdf5

import manicap as mc
from manicap import InputError, read

COUNTS = np.random.default_rng(0).integers(0, 256, (12, 5, 8), np.uint8)
TIMES = np.arange(-15, 60, 10)


@pytest.fixture
def save(tmp_path):
    def save(name="data", **arrays):
        np.savez(tmp_path / f"{name}.npz", **{"labels": LABELS} | arrays)
        return tmp_path / f"{name}.npz"

    return save


@given(
    order=st.permutations(range(3)),
    length=st.integers(1, 8),
    stride=st.integers(1, 4),
    scale=st.sampled_from([1, 1e-3]),
)
def test_a_window_sums_its_bins_and_is_known_by_its_center(tmp_path_factory, order, length, stride, scale):
    path = tmp_path_factory.mktemp("time") / "x.npz"
    np.savez(path, labels=LABELS, x=COUNTS.transpose(order), Times=TIMES * scale)
    windows = read(path, window=10 * length * scale, stride=10 * stride * scale)["x"]
    starts = range(0, 9 - length, stride)
    assert list(windows) == pytest.approx([(10 * start + 5 * length - 20) * scale for start in starts])
    for start, manifolds in zip(starts, windows.values(), strict=True):
        assert_array_equal(manifolds.points, COUNTS[..., start : start + length].astype(int).sum(2))


def test_each_bin_is_a_window_unless_time_is_flattened(save, caplog):
    caplog.set_level(logging.INFO)
    path = save(x=COUNTS, time=TIMES, behaviour=POINTS)
    cells = read(path)
    assert list(cells["x"]) == list(TIMES) and cells["behaviour"].n_features == 9
    assert "trials × units × time: 8 windows of 10, centered on -15 to 55" in caplog.text
    assert "Flattened" not in caplog.text
    assert_array_equal(read(path, time=False)["x"].points, COUNTS.reshape(12, -1))
    assert "Flattened into features: 'x' (5 × 8)" in caplog.text


def test_times_may_be_named_be_edges_or_be_counted_in_bins(save):
    path = save(x=COUNTS, t=TIMES, edges=np.arange(-20, 61, 10))
    assert list(read(path, time="T", span=(0, 40), window=20)["x"]) == [10, 30]
    assert list(read(path, time="edges", span=(0, 40), window=20)["x"]) == [10, 30]
    assert list(read(path, time=-1, window=4)["x"]) == [1.5, 5.5]


def test_the_unit_is_the_files_or_the_users_and_is_never_guessed(save, tmp_path):
    def unit(source, **options):
        return read(source, **options).cells[0].settings.get("step_unit")

    assert unit(save(x=COUNTS, time=TIMES)) is None
    assert unit(save(x=COUNTS, time=TIMES), time_unit="ms") == "ms"
    assert unit(save(x=COUNTS, time_s=TIMES)) == "s"
    assert unit(save(x=COUNTS), time=2) == "bins"
    save_hdf5(tmp_path / "x.h5", {"x": COUNTS, "labels": LABELS, "time": TIMES})
    with h5py.File(tmp_path / "x.h5", "a") as file:
        file["time"].attrs["units"] = "µs"
    assert unit(tmp_path / "x.h5") == "µs"
    coordinates = {"label": ("trial", LABELS), "time": pd.to_timedelta(TIMES[:5], "s")}
    array = xr.DataArray(COUNTS[..., :5], coordinates, ["trial", "time", "unit"])
    assert unit(array) == "ms"
    assert_array_equal(read(array)["data"][-5000].points, COUNTS[:, 1, :5])


def test_an_area_with_as_many_units_as_bins_is_laid_out_as_the_others(save):
    square = np.tile(COUNTS, (1, 2, 1))[:, :8]
    assert_array_equal(read(save(a=square, b=COUNTS, time=TIMES))["a"][5].points, square[..., 2])
    with pytest.raises(InputError, match="time could run along axis 1 or 2"):
        read(save(a=square, time=TIMES))
    assert_array_equal(read(save(a=square, time=TIMES), time=1)["a"][5].points, square[:, 2])


def test_a_vector_of_trial_times_is_no_time_axis(save):
    assert read(save(x=COUNTS, time=np.arange(12.0)))["x"].n_features == 40


def test_all_windows_lose_the_same_trials_and_a_span_avoids_padding(save):
    padded = COUNTS.astype(float)
    padded[3, :, 6:] = np.nan
    path = save(x=padded, time=TIMES)
    assert {each.n_points for each in read(path, missing="drop-rows")["x"].values()} == {11}
    assert {each.n_points for each in read(path, span=(-20, 40))["x"].values()} == {12}


@pytest.mark.parametrize(
    ("times", "options", "cause"),
    [
        (TIMES, {"window": 25}, "bins are 10 long"),
        (TIMES, {"window": 0.1}, "bins are 10 long"),
        (TIMES, {"window": 100}, "No window fits"),
        (TIMES, {"window": -1}, "positive number"),
        (TIMES, {"span": (5, 0)}, "a start and a later end"),
        (TIMES, {"time": "clock"}, "no vector called 'clock'"),
        (TIMES, {"time": 0}, "number of the time axis"),
        (TIMES, {"time": False, "window": 10}, "flattened"),
        (TIMES, {"time": False, "span": (0, 20)}, "flattened"),
        (TIMES, {"sessions": "separate"}, "has no sessions"),
        (TIMES, {"align": "cue"}, "NWB"),
        (TIMES, {"groups": "run"}, "called 'run'"),
        (TIMES, {"groups": "time"}, "8 values for 12 points"),
        (TIMES[::-1], {}, "rise"),
        (TIMES**3, {"window": 10}, "unevenly"),
        (TIMES[:3], {"window": 10}, "no vector called 'time' fits"),
    ],
)
def test_what_does_not_fit_is_explained(save, times, options, cause):
    with pytest.raises(InputError, match=cause):
        read(save(x=COUNTS, time=times), **options)


def test_groups_follow_their_points(tmp_path):
    table = frame(Run=[7, 8, 9] * 4)
    table.loc[0, "unit1"] = np.nan
    table.to_csv(tmp_path / "x.csv")
    manifolds = read(tmp_path / "x.csv", groups="run", missing="drop-rows")["x"]
    assert manifolds.groups.tolist() == ([0, 1, 2] * 4)[:11] and manifolds.n_features == 9


def test_a_cell_knows_the_files_that_it_comes_from(tmp_path):
    for name, values in {"a": POINTS, "b": POINTS, "labels": LABELS}.items():
        np.save(tmp_path / f"{name}.npy", values)
    cells = read(tmp_path)
    assert [stamp.path.name for stamp in cells.cells[1].stamps] == ["b.npy", "labels.npy"]
    np.save(tmp_path / "b.npy", POINTS[:, :4])
    assert cells["a"].n_features == 9
    with pytest.raises(InputError, match=r"b\.npy was saved again"):
        cells["b"]


@pytest.fixture
def days(save, tmp_path):
    """Three sessions, in which every value is the number of its trial. Gives each one's labels."""
    rng, labels = np.random.default_rng(1), {}
    for day, (n_trials, areas) in enumerate([(40, ["V1", "IT"]), (52, ["v1"]), (46, ["V1", "IT"])]):
        trials = np.arange(n_trials)[:, None, None] * np.ones((day + 1, 2))
        labels[day] = {"shape": rng.integers(3, size=n_trials), "side": rng.integers(2, size=n_trials)}
        save(f"day{day}", labels=0, **labels[day], **dict.fromkeys(areas, trials), time=[0, 1])
    return labels


def test_separate_sessions_have_a_key_and_their_own_areas(days, tmp_path):
    cells = read(tmp_path, labels="side", sessions="separate", ignore="day2")["side"]
    shapes = {(area, day): each.points.shape for area in cells for day, each in cells[area][0].items()}
    assert shapes == {("V1", "day0"): (40, 1), ("V1", "day1"): (52, 2), ("IT", "day0"): (40, 1)}


def test_pooling_pairs_trials_alike_in_every_labelling_and_uses_none_twice(days, tmp_path):
    cells = read(tmp_path, labels="shape,side", sessions="pooled")
    population = cells["shape"]["V1"][0]
    assert population.n_features == 6
    pairings = set()
    for seed in range(5):
        sample = population.redrawn(seed)
        trials = sample.points[:, [0, 1, 3]].astype(int).T
        pairings.add(trials.tobytes())
        for day, own in enumerate(trials):
            assert len(set(own)) == len(own)
            assert days[day]["shape"][own].astype(str).tolist() == sample.labels.tolist()
            assert_array_equal(days[day]["side"][own], days[0]["side"][trials[0]])
    counts = [pd.crosstab(each["shape"], each["side"]) for each in days.values()]
    assert population.n_points == np.min(counts, axis=0).sum() and len(pairings) == 5


def test_one_seed_pairs_the_same_trials_in_every_window_layer_and_process(days, tmp_path):
    cells = read(tmp_path, labels="shape", sessions="pooled")

    def pairs(manifolds):
        return set(map(tuple, manifolds.redrawn(np.random.SeedSequence(3)).points[:, [0, -1]]))

    sent = pickle.loads(pickle.dumps(cells.cells[0].load))
    assert pairs(cells["shape"]["V1"][0]) == pairs(cells["shape"]["V1"][1]) == pairs(sent())
    assert pairs(cells["shape"]["V1"][0]) <= pairs(cells["shape"]["IT"][0])


def test_a_category_that_a_session_lacks_is_named(save, tmp_path, caplog):
    save("a", x=POINTS)
    save("b", x=POINTS[3:, 0], labels=LABELS[3:])
    assert read(tmp_path, sessions="pooled")["x"].points.shape == (9, 10)
    assert "'NA', for lack of trials in b" in caplog.text
    save("b", x=POINTS, labels=CODES)
    with pytest.raises(InputError, match="cannot be pooled"):
        read(tmp_path, sessions="pooled")


def test_a_session_never_borrows_the_labels_of_another(save, tmp_path):
    save("a", x=POINTS)
    np.savez(tmp_path / "b.npz", x=POINTS)
    with pytest.raises(InputError, match="'x' of session 'b' has no 'labels'"):
        read(tmp_path, sessions="separate")


def test_subfolders_groups_sheets_and_tables_can_be_sessions(tmp_path):
    (tmp_path / "tables").mkdir()
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for day in "ab":
            (tmp_path / "days" / day).mkdir(parents=True)
            np.save(tmp_path / "days" / day / "x.npy", POINTS)
            np.save(tmp_path / "days" / day / "labels.npy", LABELS)
            frame().to_csv(tmp_path / "tables" / f"{day}.csv")
            frame().to_excel(book, sheet_name=day)
    save_hdf5(tmp_path / "x.h5", {"a/x": POINTS, "a/labels": LABELS, "b/x": POINTS, "b/labels": LABELS})
    for source in ["days", "tables", "book.xlsx", "x.h5"]:
        (sessions,) = read(tmp_path / source, sessions="separate").values()
        assert list(sessions) == ["a", "b"]
        assert_array_equal(sessions["b"].points, POINTS)


@pytest.mark.parametrize(
    ("name", "values", "order"),
    [("subject", ["s1", "s2"], 1), ("MouseID", [3, 8], 2), ("Tier", ["Max", "Moritz"], 1)],
)
def test_a_column_of_sessions_is_never_pooled_unasked(tmp_path, name, values, order):
    second = frame(**{name: values[1]}).drop(columns=["unit8", "unit9"])
    table = pd.concat([frame(**{name: values[0]}), second])
    (table if order == 1 else table.sort_index()).to_csv(path := tmp_path / "x.csv", index=False)
    with pytest.raises(InputError, match=f"--sessions-by '{name}'"):
        read(path)
    for options in ({"sessions": "separate"}, {"sessions_by": name}):
        first, second = read(path, **options)["x"].values()
        assert_array_equal(first.points, POINTS)
        assert_array_equal(second.points, POINTS[:, :7])
    assert read(path, sessions="pooled")["x"].points.shape == (12, 16)
    assert read(path, ignore=name, missing="drop-features")["x"].points.shape == (24, 7)


def test_a_vector_of_subjects_is_asked_about_too(save):
    path = save(x=np.vstack([POINTS, POINTS + 1]), labels=np.tile(LABELS, 2), subject=np.repeat([1, 2], 12))
    with pytest.raises(InputError, match="--sessions-by 'subject'"):
        read(path)
    assert read(path, groups="subject")["x"].groups.tolist() == [0] * 12 + [1] * 12


def test_the_unit_and_the_method_reach_the_results(days, tmp_path):
    cells = read(tmp_path, labels="shape", sessions="pooled", window=2, time_unit="s")
    results = mc.analyze(cells, measures="total_dimension", n_jobs=1)
    assert results.settings["step_unit"] == "s"
    assert "windows of 2 s" in results.methods() and "3 sessions were pooled" in results.methods()


def test_recorded_sessions_are_read_whole(shared):
    folder = shared / "data" / "recordings"
    it = read(folder / "zhang_desimone", labels="object", sessions="pooled", window=100, stride=50)["object"][
        "IT"
    ]
    assert list(it) == list(range(-450, 451, 50)) and it[150].points.shape == (419, 132)
    for cell in read(folder / "steinmetz", labels="side", sessions="separate", window=400).cells:
        with np.load(folder / "steinmetz" / f"{cell.key.session}.npz") as file:
            assert_array_equal(cell.load().points, file[cell.key.layer].sum(2))


def test_sessions_within_subjects_are_kept_apart_too(tmp_path):
    parts = [
        frame(subject=subject, session_no=day, subject_response="left") for subject in "ab" for day in (1, 2)
    ]
    pd.concat(parts).to_csv(path := tmp_path / "x.csv", index=False)
    assert list(read(path, sessions="separate")["x"]) == ["a/1", "a/2", "b/1", "b/2"]
    assert list(read(path, sessions_by="subject")["x"]) == ["a", "b"]


@pytest.mark.parametrize("error", [-1e-9, 0, 1e-9])
def test_rounding_does_not_move_a_span(save, error):
    windows = read(save(x=COUNTS, time=np.arange(-2, 6) / 10 + error), span=(0, 0.3))["x"]
    assert list(windows) == [0, 0.1, 0.2]


def test_a_session_with_one_unit_may_lack_the_axis_of_units(save, tmp_path):
    save("a", x=COUNTS, time=TIMES)
    save("b", x=COUNTS[:, 0], time=TIMES)
    assert_array_equal(read(tmp_path, sessions="separate")["x"][5]["b"].points, COUNTS[:, :1, 2])
    assert read(tmp_path, sessions="pooled", window=20)["x"][10].n_features == 6


def test_two_vectors_of_times_matter_only_where_there_is_a_time_axis(save):
    times = {"time_ms": TIMES, "time_s": TIMES / 1000}
    assert read(save(x=POINTS, **times))["x"].n_features == 9
    with pytest.raises(InputError, match="The time of 'x' could be any of"):
        read(save(x=COUNTS, **times))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("change", ["nothing", "shift", "tuning", "units"])
def test_a_second_factor_is_told_from_a_second_animal_by_the_responses(tmp_path, change, seed):
    rng, codes = np.random.default_rng(seed), np.arange(120) % 4
    tuning, other = rng.normal(size=(2, 4, 20)) * (change != "nothing")
    shift = rng.normal(size=20) * (change in ("shift", "units"))
    second = (tuning if change == "shift" else other) + shift
    points = np.vstack([tuning[codes[:60]], second[codes[60:]]]) + rng.normal(size=(120, 20))
    table = pd.DataFrame(points).add_prefix("unit").assign(label=codes, Art=np.repeat(["x", "y"], 60))
    table.to_csv(path := tmp_path / "x.csv", index=False)
    assert list(read(path, sessions="separate")["x"]) == ["x", "y"]
    if change in ("nothing", "shift"):
        assert_array_equal(read(path)["x"].points, points)
    else:
        with pytest.raises(InputError, match="--sessions-by 'Art'"):
            read(path)


def test_the_bins_of_a_trial_are_not_taken_for_trials(tmp_path):
    frame(trial=CODES, time=[0, 50, 100] * 4).to_csv(path := tmp_path / "x.csv", index=False)
    with pytest.raises(InputError, match=r"4 trials and 3 times.*--groups 'trial'"):
        read(path)
    assert read(path, groups="trial")["x"].n_points == read(path, ignore="time")["x"].n_points == 12
    frame(trial=range(12), time=[0, 50, 100] * 4).to_csv(path, index=False)
    assert read(path)["x"].n_points == 12


def test_units_are_not_taken_for_bins_when_there_are_as_many_as_edges(save):
    edges, nine = np.arange(-20, 61, 10), np.tile(COUNTS, (1, 2, 1))[:, :9]
    assert_array_equal(read(save(a=nine, b=COUNTS, time=edges))["a"][5].points, nine[..., 2])
    with pytest.raises(InputError, match="time could run along axis 1 or 2"):
        read(save(a=nine, time=edges))
    assert read(save(a=np.tile(COUNTS, (1, 3, 1))[:, :11], time=np.arange(12)))["a"].n_features == 88


def test_a_session_without_times_is_not_flattened_beside_the_windows_of_others(save, tmp_path):
    save("a", x=COUNTS, time=TIMES)
    save("b", x=COUNTS)
    with pytest.raises(InputError, match=r"'x' of session 'b' .* lacks the time axis"):
        read(tmp_path, sessions="separate", window=20)


def test_pooling_never_skips_a_labelling_that_does_not_fit(save, tmp_path):
    save("a", x=POINTS, side=CODES % 2)
    save("b", x=POINTS, side=CODES[1:] % 2)
    with pytest.raises(InputError, match="'side' does not fit the trials of 'x' in session 'b'"):
        read(tmp_path, labels="labels,side", sessions="pooled")


def test_steps_are_round_in_single_precision_too(save):
    path = save(x=COUNTS, time=np.float32(2.305 + np.arange(8) / 100))
    assert list(read(path, time=np.int64(2), window=0.02)["x"]) == [2.31, 2.33, 2.35, 2.37]
