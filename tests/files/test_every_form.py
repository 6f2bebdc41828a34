import pickle

import numpy as np
import pytest
import xarray as xr
from support.files import FORMS, LABELS, POINTS, save

import manicap as mc

OPTIONS = {"n_draws": 10, "center_rank": 0}


@pytest.fixture(scope="module")
def expected():
    return mc.analyze({"v1": mc.Manifolds(POINTS, LABELS)}, **OPTIONS).to_csv()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_results(form, expected, cli, tmp_path):
    path, options = save(form, tmp_path)
    flags = [text for name, value in options.items() for text in (f"--{name}", value)]
    run = cli("analyze", path, *flags, "--n-draws", 10, "--center-rank", 0, "--out", tmp_path / "out")
    assert run.status == 0, run.err
    assert (tmp_path / "out" / "results.csv").read_text() == expected
    assert "12 points in 4 categories" in run.err and "9 features" in run.err


@pytest.mark.parametrize("form", FORMS)
def test_a_cell_travels_as_a_reference_to_its_file(form, tmp_path, monkeypatch):
    path, options = save(form, tmp_path)
    monkeypatch.chdir(tmp_path)
    (cell,) = mc.read(path.name, **options).cells
    monkeypatch.chdir("/")
    sent = pickle.dumps(cell.load)
    assert len(sent) < 2000 and POINTS[0, 0].tobytes() not in sent
    manifolds = pickle.loads(sent)()
    np.testing.assert_array_equal(manifolds.points, POINTS)
    assert manifolds.labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize("form", ["npz", "npy, labels in txt", "hdf5", "safetensors"])
def test_values_are_mapped_not_copied(form, tmp_path):
    path, options = save(form, tmp_path)
    array = mc.read(path, **options)["v1"].points
    while not isinstance(array, np.memmap | None):
        array = array.base
    assert array is not None


def test_xarray_gives_the_same_results(expected):
    array = xr.DataArray(POINTS.T, {"label": ("trial", LABELS)}, ["unit", "trial"], "v1")
    assert mc.analyze(mc.read(array), **OPTIONS).to_csv() == expected
    assert mc.analyze(mc.read(array.to_dataset()), **OPTIONS).to_csv() == expected


def test_the_coordinate_says_which_axis_holds_the_points():
    coordinates = {"word": ("trial", LABELS[3:]), "speaker": ("trial", [1, 2, 3] * 3)}
    array = xr.DataArray(POINTS[3:].T, coordinates, ["unit", "trial"]).set_index(trial=["word", "speaker"])
    cells = mc.read(array, labels="word,speaker")
    np.testing.assert_array_equal(cells["word"]["data"].points, POINTS[3:])
    assert cells["speaker"]["data"].names == ("1", "2", "3")
    with pytest.raises(mc.InputError, match=r"might be.*'word', 'speaker'"):
        mc.read(array)
