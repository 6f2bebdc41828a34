"""MATLAB as labs save it: struct arrays, and a cell for each person."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.files import CODES, LABELS, POINTS, cells, save_mat, struct_array

from manicap import InputError, read

TRIALS = POINTS[:, :8].reshape(12, 2, 4)
PEOPLE = [POINTS, POINTS[3:, :4]]
CONDITIONS = [CODES[:, None] + 0.0, CODES[3:, None] + 0.0]


@pytest.fixture(params=["7", "7.3"])
def save(request, tmp_path):
    def save(**variables):
        save_mat(tmp_path / "data.mat", variables, request.param)
        return tmp_path / "data.mat"

    return save


def test_a_struct_array_has_a_trial_in_each_element(save):
    times = [np.array([[10.0, 20, 30, 40]])] * 12
    path = save(D=struct_array(data=TRIALS, condition=LABELS.tolist(), number=np.arange(12.0), time=times))
    (windows,) = read(path, labels="condition")["condition"].values()
    assert_array_equal(windows[20].points, TRIALS[..., 1])
    assert_array_equal(windows[20].labels, LABELS)
    with pytest.raises(InputError, match="--labels D/condition"):
        read(path)


def test_a_cell_array_of_structs_is_a_struct_array(save):
    path = save(D=cells([{"data": trial, "label": code} for trial, code in zip(TRIALS, CODES, strict=True)]))
    assert_array_equal(read(path)["D/data"].points, POINTS[:, :8])


def test_trials_that_differ_in_duration_are_cut_to_the_shortest(save):
    path = save(D=struct_array(data=[TRIALS[0, :, :3], *TRIALS[1:]], label=CODES))
    with pytest.raises(InputError, match="--time 2 cuts them"):
        read(path)
    assert_array_equal(read(path, time=2, window=3)["D/data"][1].points, TRIALS[..., :3].sum(2))


@pytest.mark.parametrize("layout", ["cells", "structs"])
def test_a_person_in_each_cell_is_a_session(save, layout):
    runs = [np.arange(len(each))[:, None] % 3.0 for each in PEOPLE]
    fields = {"Y": PEOPLE, "condition": CONDITIONS, "run": runs}
    variables = (
        {"S": struct_array(**fields)} if layout == "structs" else {k: cells(v) for k, v in fields.items()}
    )
    path = save(**variables, model=np.eye(4))
    (people,) = read(path, labels="condition", groups="run")["condition"].values()
    assert list(people) == ["1", "2"] and people["2"].names == ("2", "3", "4")
    assert_array_equal(people["2"].points, PEOPLE[1])
    assert people["2"].groups.tolist() == [0, 1, 2] * 3
    assert read(path, labels="condition", sessions="pooled").cells[0].load().points.shape == (9, 13)
    with pytest.raises(InputError, match=r"--labels (S/)?condition"):
        read(path)


def test_cells_that_share_their_labels_are_sessions_if_asked(save):
    path = save(Y=cells([POINTS, POINTS[:, :4]]), labels=CODES)
    assert read(path, sessions="separate")["Y"]["2"].n_features == 4


def test_doubles_that_were_stored_as_bytes_arrive_as_doubles(tmp_path):
    counts = np.random.default_rng(0).poisson(9, (12, 9)).astype(np.uint8)
    save_mat(path := tmp_path / "data.mat", {"x": counts, "labels": CODES}, "6")
    assert read(path)["x"].points.dtype == np.uint8
    # The class is in the array's flags: 9 is uint8 and 6 is double. MATLAB does this to save space.
    flags = [struct.pack("<IIII", 6, 8, kind, 0) for kind in (9, 6)]
    path.write_bytes(path.read_bytes().replace(*flags))
    assert_array_equal(read(path)["x"].points, counts.astype(float), strict=True)


def test_complex_numbers_do_not_lose_their_imaginary_parts_in_silence(save):
    with pytest.raises(InputError, match="real numbers"):
        read(save(x=POINTS + 1j, labels=CODES))["x"]


@pytest.mark.parametrize("lengths", [[4] * 12, [4, 3] * 6])
@pytest.mark.parametrize("are_edges", [False, True])
def test_the_times_of_each_trial_may_be_centers_or_edges(save, lengths, are_edges):
    data = [trial[:, :length] for trial, length in zip(TRIALS, lengths, strict=True)]
    times = [10.0 * np.arange(length + are_edges)[None] + 5 * (not are_edges) for length in lengths]
    windows = read(save(D=struct_array(data=data, label=CODES, time=times)), time=2)["D/data"]
    assert list(windows) == [5, 15, 25, 35][: min(lengths)]
    assert_array_equal(windows[25].points, TRIALS[..., 2])
