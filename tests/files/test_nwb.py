import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.files import LABELS, new_nwb, save_nwb, spike_times

from manicap import InputError, read

ophys = pytest.importorskip("pynwb.ophys")

COUNTS = np.random.default_rng(0).poisson(2, (12, 5, 6))  # from 200 ms before the cue, in bins of 100 ms
ONSETS = 1000.1 + 3 * np.arange(12)
CUES = ONSETS + np.linspace(0.3, 0.5, 12)
AREAS = ["V1", "IT", "V1", "V1", "IT"]


def with_spikes(observed=None):
    nwb = new_nwb(ONSETS, word=LABELS.tolist(), cue=CUES, run=[1, 2, 3] * 4)
    group = nwb.create_electrode_group("shank", "", "brain", nwb.create_device("probe"))
    nwb.add_unit_column("region", "")
    for unit, area in enumerate(AREAS):
        nwb.add_electrode(group=group, location=area)
        extra = {"obs_intervals": observed.get(unit, [[0.0, 2000.0]])} if observed else {}
        times = spike_times(COUNTS[:, unit], CUES - 0.2, 0.1)
        nwb.add_unit(spike_times=times, region=area, electrodes=[unit], **extra)
    return nwb


@pytest.fixture(scope="module")
def spikes(tmp_path_factory):
    return save_nwb(tmp_path_factory.mktemp("nwb") / "day.nwb", with_spikes())


def test_spikes_give_the_table_that_their_counts_give(spikes, cli, tmp_path):
    areas = {area: COUNTS[:, np.array(AREAS) == area] for area in ("V1", "IT")}
    np.savez(tmp_path / "x.npz", word=LABELS, time_ms=np.arange(-150, 400, 100), **areas)
    flags = "--labels word --window 300 --stride 200 --measures total_dimension --format csv"
    expected = cli("analyze", tmp_path / "x.npz", *flags.split())
    found = cli("analyze", spikes, *f"{flags} --align cue --span -200,400 --area region".split())
    assert found.out == expected.out and len(found.out.splitlines()) > 4, found.err


def test_areas_may_be_those_of_the_electrodes(spikes):
    cells = read(spikes, labels="word", groups="run", align="Cue", span=(0, 200), area="location")
    manifolds = pickle.loads(pickle.dumps(cells.cells[1].load))()
    assert dict(cells.cells[1].key) == {"manifolds": "word", "layer": "IT", "step": 100}
    assert_array_equal(manifolds.points, COUNTS[:, [1, 4], 2:4].sum(2))
    assert manifolds.groups.tolist() == [0, 1, 2] * 4 and cells.cells[1].settings["step_unit"] == "ms"


def test_by_default_spikes_are_counted_over_the_trial(spikes):
    assert_array_equal(read(spikes, labels="word")["word"]["units"][500].points, COUNTS.sum(2))


def test_what_was_not_observed_is_missing_and_not_zero(tmp_path):
    touching = [[ONSETS[3] + 0.5, 2000.0], [0.0, ONSETS[3] + 0.5]]
    nwb = with_spikes({0: touching, 2: [[0.0, ONSETS[10] + 0.9]], 3: [[each, each + 1] for each in ONSETS]})
    path = save_nwb(tmp_path / "x.nwb", nwb)
    with pytest.raises(InputError, match="not observed in row 10, 11, and in feature 2 "):
        read(path, labels="word").cells[0].load()
    kept = read(path, labels="word", missing="drop-features").cells[0].load()
    assert_array_equal(kept.points, COUNTS[:, [0, 1, 3, 4]].sum(2))


def test_trials_in_invalid_times_are_missing(tmp_path):
    nwb = with_spikes()
    nwb.add_invalid_time_interval(ONSETS[1] + 0.9, ONSETS[2])
    kept = read(save_nwb(tmp_path / "x.nwb", nwb), labels="word", missing="drop-rows").cells[0].load()
    assert_array_equal(kept.points, np.delete(COUNTS, 1, 0).sum(2))


def test_traces_are_summed_over_their_frames(tmp_path):
    nwb = new_nwb(2.0 * np.arange(12) + 0.5, word=LABELS.tolist())
    channel = ophys.OpticalChannel(name="green", description="", emission_lambda=500.0)
    plane = nwb.create_imaging_plane(
        name="plane", optical_channel=channel, description="", device=nwb.create_device("microscope"),
        excitation_lambda=900.0, indicator="GCaMP", location="V1",
    )  # fmt: skip
    module = nwb.create_processing_module("ophys", "")
    module.add(ophys.ImageSegmentation())
    rois = module["ImageSegmentation"].create_plane_segmentation(
        description="", imaging_plane=plane, name="rois"
    )
    for _ in range(3):
        rois.add_roi(image_mask=np.ones((2, 2)))
    traces = np.random.default_rng(0).normal(size=(240, 3))
    module.add(ophys.DfOverF())
    shared = {"rois": rois.create_roi_table_region("", region=[0, 1, 2]), "unit": "n.a."}
    module["DfOverF"].create_roi_response_series(
        name="even", data=traces, rate=10.0, conversion=2.0, **shared
    )
    frames = np.delete(np.arange(240), range(28, 33))  # a pause in the second trial
    module["DfOverF"].create_roi_response_series(
        name="paused", data=traces[frames], timestamps=frames / 10, **shared
    )
    cells = read(save_nwb(tmp_path / "x.nwb", nwb), labels="word", window=500, missing="drop-rows")["word"]
    expected = traces.reshape(12, 20, 3)[:, 10:15].sum(1)
    assert_allclose(cells["DfOverF/even"][750].points, 2 * expected, atol=1e-5)
    assert_allclose(cells["DfOverF/paused"][750].points, np.delete(expected, 1, 0), atol=1e-5)


def test_a_file_without_trials_says_so(tmp_path):
    nwb = new_nwb([])
    nwb.add_unit(spike_times=[0.5, 2.5, 2.6])
    for start in range(4):
        nwb.add_epoch(float(start), start + 1.0, tags=["wake" if start % 2 else "sleep"])
    path = save_nwb(tmp_path / "x.nwb", nwb)
    with pytest.raises(InputError, match=r"x\.nwb has no table of trials.*--trials: epochs"):
        read(path)
    manifolds = read(path, trials="epochs", labels="tags").cells[0].load()
    assert (manifolds.points.ravel().tolist(), manifolds.names) == ([1, 0, 2, 0], ("sleep", "wake"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "side"}, "no column or variable called 'side'.*'word'"),
        ({"align": "go"}, "no column 'go'. --align may be start_time, stop_time"),
        ({"align": "word"}, "'word'.* no times"),
        ({"area": "lobe"}, "no column 'lobe'. --area may be region"),
        ({"span": (-0.2, 0.5)}, "milliseconds, as in --span -200,500"),
        ({"window": 2000}, "Widen --span"),
        ({"window": 0.001, "span": (0, 1e6)}, "limit"),
    ],
)
def test_what_does_not_fit_is_explained(spikes, options, cause):
    with pytest.raises(InputError, match=cause):
        read(spikes, **{"labels": "word"} | options)


def test_sessions_need_a_span_if_their_trials_differ_in_length(spikes, tmp_path):
    (tmp_path / "a.nwb").write_bytes(spikes.read_bytes())
    nwb = new_nwb(ONSETS, 2.0, word=LABELS.tolist())
    nwb.add_unit(spike_times=ONSETS + 0.1)
    save_nwb(tmp_path / "b.nwb", nwb)
    with pytest.raises(InputError, match="--span"):
        read(tmp_path, labels="word", sessions="separate")
    pooled = read(tmp_path, labels="word", sessions="pooled", span=(0, 1000)).cells[0].load()
    assert_array_equal(pooled.points.sum(0), [*COUNTS.sum((0, 2)), 12])
