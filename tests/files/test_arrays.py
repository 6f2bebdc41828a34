"""Files of named arrays, and folders: finding the layers, their labels and their orientation."""

import logging
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support.files import CODES, LABELS, NAMES, POINTS, cells, frame, save_hdf5, save_mat

from manicap import InputError, read

COUNTS = np.random.default_rng(1).poisson(3, POINTS.shape)
VERSIONS = ["6", "7", "7.3"]


@pytest.fixture
def save(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return save


@pytest.mark.parametrize("labels", [LABELS, LABELS.astype("S"), LABELS[:, None], LABELS[None]])
def test_layers_come_in_the_order_of_the_file(save, labels, caplog):
    caplog.set_level(logging.INFO)
    layers = read(save(z=POINTS.reshape(12, 3, 3), Labels=labels, a=np.asfortranarray(POINTS, ">f8")))
    assert list(layers) == ["z", "a"]
    for manifolds in layers.values():
        assert list(manifolds.names) == NAMES
        assert_array_equal(manifolds.points, POINTS)
    assert "'z', 'a' (9 features)" in caplog.text


@pytest.mark.parametrize("names", ["WORD, speaker", ["word", "Speaker"]])
def test_several_labellings(save, names):
    layers = read(save(word=LABELS, speaker=[1.0, 2.5] * 6, x=POINTS), labels=names)
    assert list(layers) == ["word", "speaker"]
    assert layers["speaker"]["x"].names == ("1", "2.5")


def test_what_is_no_layer_is_named(save, caplog):
    others = {"ids": np.arange(12), "rate": 16000, "text": POINTS.astype(str), "weights": np.ones((5, 7))}
    layers = read(save(labels=LABELS, x=POINTS, hot=np.eye(4)[CODES - 1], **others))
    assert list(dict(layers)) == ["x", "hot"]
    assert all(repr(name) in caplog.records[0].getMessage() for name in others)
    assert "'hot' is measured as a layer, but it looks like one-hot labels" in caplog.text


def test_layers_can_be_chosen(save):
    path = save(labels=LABELS, conv1=POINTS, conv2=POINTS, fc=POINTS)
    assert list(read(path, layers="CONV*")) == ["conv1", "conv2"]
    assert list(read(path, ignore=["conv1"])) == ["conv2", "fc"]
    with pytest.raises(InputError, match="'cnov1' matches nothing"):
        read(path, ignore="cnov1")


@given(axis=st.integers(0, 2), others=st.tuples(st.integers(2, 5), st.integers(1, 5)))
def test_the_points_lie_along_the_axis_that_fits_the_labels(tmp_path_factory, axis, others):
    values = np.random.default_rng(0).normal(size=(12, *others))
    path = tmp_path_factory.mktemp("axes") / "data.npz"
    np.savez(path, labels=LABELS, x=np.moveaxis(values, 0, axis))
    assert_array_equal(read(path)["x"].points, values.reshape(12, -1))


def test_a_square_matrix_needs_its_orientation(save):
    path = save(labels=LABELS[:9], x=POINTS[:9])
    with pytest.raises(InputError, match=r"axis 0 or 1.*--point-axis"):
        read(path)
    assert_array_equal(read(path, point_axis=0)["x"].points, POINTS[:9])
    assert_array_equal(read(path, point_axis=-1)["x"].points, POINTS[:9].T)


def test_a_trial_number_or_label_inside_a_matrix_is_left_out(save, caplog):
    path = save(labels=CODES, x=np.column_stack([np.arange(12) + 1, POINTS, CODES]))
    assert_array_equal(read(path)["x"].points, POINTS)
    assert "feature 0, 10" in caplog.text
    assert read(path, features="*")["x"].n_features == 11


@pytest.mark.parametrize("values", [POINTS, COUNTS])
@pytest.mark.parametrize("column", [np.random.default_rng(0).permutation(12), [1, 2, 3] * 4, CODES * 22.5])
def test_counters_in_any_order_and_labels_of_any_value_are_left_out(save, values, column):
    path = save(labels=CODES * 22.5, x=np.column_stack([column, values]))
    assert_array_equal(read(path)["x"].points, values)


@pytest.mark.parametrize("values", [POINTS, COUNTS])
@pytest.mark.parametrize("column", [np.delete(np.arange(14), [3, 8]), CODES % 2])
def test_trial_numbers_with_gaps_or_a_second_label_in_a_matrix_are_asked_about(save, values, column):
    path = save(labels=LABELS, x=np.column_stack([values, column]))
    with pytest.raises(InputError, match=r"feature 9 \(counting from 0\) may be a trial number"):
        read(path)["x"]
    assert read(path, features="*")["x"].n_features == 10


def test_quiet_units_in_a_matrix_are_features(save):
    labels = np.repeat(np.arange(8), 5)
    for seed in range(50):
        counts = np.random.default_rng(seed).poisson([0.02, 0.1, 0.7, 0.7, 2, 9], (40, 6))
        assert_array_equal(read(save(labels=labels, x=counts))["x"].points, counts)


def test_categories_by_trials_by_units_is_not_read_as_a_point_for_each_category(save):
    path = save(labels=NAMES, x=POINTS.reshape(4, 3, 9))
    with pytest.raises(InputError, match=r"4 × 3 × 9 and no label is repeated.*--point-axis 0"):
        read(path)
    assert_array_equal(read(path, point_axis=0)["x"].points, POINTS.reshape(4, 27))


@pytest.mark.parametrize("order", "CF")
def test_missing_values_are_located_and_can_be_dropped(save, order):
    points = POINTS.copy(order)
    points[[2, 5], 7] = np.nan, np.inf
    path = save(labels=LABELS, x=points)
    with pytest.raises(InputError, match=r"row 2, 5, and in feature 7.*2 of 12 points.*1 of 9 features"):
        read(path)["x"]
    rows = read(path, missing="drop-rows")["x"]
    assert_array_equal(rows.points, np.delete(POINTS, [2, 5], 0))
    assert_array_equal(rows.labels, np.delete(LABELS, [2, 5]))
    assert_array_equal(read(path, missing="drop-features")["x"].points, np.delete(POINTS, 7, 1))


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({"y": LABELS, "x": POINTS}, {}, r"called 'labels'.*might be 'y' \(12\)"),
        ({"x": POINTS}, {}, r"it holds 'x' \(12 × 9\)"),
        ({"Labels": LABELS, "LABELS": LABELS, "x": POINTS}, {}, "could be any of"),
        ({"labels": LABELS}, {}, "needs labels and a matrix"),
        ({"labels": LABELS[1:], "x": POINTS}, {}, "12 × 9, which does not fit the 11 labels"),
        ({"labels": [0, *CODES], "x": POINTS}, {}, "13 labels.*if the first of them is a header"),
        ({"labels": np.zeros(12), "x": POINTS}, {}, "two manifolds"),
        ({"labels": [0, 1, np.nan], "x": POINTS}, {}, "first at row 2"),
        ({"labels": np.eye(6), "x": POINTS}, {}, "one-hot"),
        ({"labels": 3, "x": POINTS}, {}, "one label per point"),
        ({"labels": LABELS, "x": POINTS + 1j}, {}, "complex128, not real"),
        ({"x": POINTS}, {"labels": CODES}, "not values"),
        ({"x": POINTS}, {"labels": "absent.txt"}, "No such file"),
        ({"x": POINTS}, {"missing": "zero"}, "drop-rows or drop-features"),
        ({}, {}, "nothing to measure"),
    ],
)
def test_unusable_contents_are_explained(save, arrays, options, cause):
    with pytest.raises(InputError, match=cause):
        read(save(**arrays), **options)


def test_each_group_takes_its_own_labels(tmp_path):
    arrays = {"test/x": POINTS, "test/labels": CODES, "train/x": POINTS, "train/labels": LABELS}
    save_hdf5(tmp_path / "data.h5", arrays)
    layers = read(tmp_path / "data.h5")
    assert (layers["test/x"].names[0], layers["train/x"].names[0]) == ("1", "NA")


def test_a_folder_is_in_natural_order_and_its_table_of_trials_is_no_layer(tmp_path):
    np.save(tmp_path / "layer10.npy", POINTS)
    np.savez(tmp_path / "layer2.npz", a=POINTS, b=POINTS[:, :4])
    pd.DataFrame(POINTS).to_csv(tmp_path / "layer9.csv")
    trials = {"Word": LABELS, "rt": POINTS[:, 0], "pupil": POINTS[:, 1]}
    pd.DataFrame(trials).to_csv(tmp_path / "trials.csv", index=False)
    for labels in ["word", "trials.csv,word"]:
        layers = read(tmp_path, labels=labels)["Word"]
        assert list(layers) == ["layer2/a", "layer2/b", "layer9", "layer10"]
        assert_array_equal(layers["layer9"].points, POINTS)


def test_a_stray_file_in_a_folder_can_be_ignored(tmp_path):
    frame().to_csv(tmp_path / "v1.csv")
    (tmp_path / "log.txt").touch()
    with pytest.raises(InputError, match=r"--ignore 'log\.txt'"):
        read(tmp_path)
    assert list(read(tmp_path, ignore="log.txt")) == ["v1"]


def test_a_table_of_units_may_lend_its_labels(tmp_path):
    frame().to_csv(tmp_path / "v1.csv")
    np.save(tmp_path / "v2.npy", POINTS)
    assert [(name, list(each.names)) for name, each in read(tmp_path).items()] == [
        ("v1", NAMES),
        ("v2", NAMES),
    ]


def test_each_file_of_a_folder_takes_its_own_labels(tmp_path):
    frame().to_csv(tmp_path / "v1.csv")
    frame()[::-1].to_parquet(tmp_path / "v2.parquet")
    layers = read(tmp_path)
    assert (list(layers["v1"].names), list(layers["v2"].names)) == (NAMES, NAMES[::-1])


@pytest.mark.parametrize(
    ("header", "between"), [("", "\n"), ("word\n", "\n"), ("Labels\n", "\r\n"), ("", ", ")]
)
def test_a_list_of_labels_may_have_a_header_and_spaces(tmp_path, header, between):
    labels = ["golden retriever", "tabby cat", "07"] * 4
    np.save(tmp_path / "x.npy", POINTS)
    (tmp_path / "y.txt").write_text(header + between.join(labels))
    assert read(tmp_path / "x.npy", labels=tmp_path / "y.txt")["x"].labels.tolist() == labels


@pytest.mark.parametrize("version", VERSIONS)
def test_cell_arrays_hold_manifolds_or_layers(tmp_path, version):
    path, blocks = tmp_path / "data.mat", np.split(POINTS, [2, 7])
    save_mat(path, {"data": {"tall": cells(blocks), "wide": cells([block.T for block in blocks])}}, version)
    layers = read(path)
    assert list(layers) == ["data/tall", "data/wide"]
    for manifolds in layers.values():
        assert_array_equal(manifolds.points, POINTS)
        assert manifolds.sizes.tolist() == [2, 5, 5]
    save_mat(path, {"net": cells([POINTS, POINTS[:, :4].T]), "labels": CODES.astype(float)}, version)
    assert_array_equal(read(path)["net/2"].points, POINTS[:, :4])
    save_mat(path, {"net": cells([POINTS, POINTS]), "y": CODES}, version)
    with pytest.raises(InputError, match=r"--labels y.*--ignore y"):
        read(path)
    assert list(read(path, labels="y")["y"]) == ["net/1", "net/2"]
    assert read(path, ignore="y")["net"].sizes.tolist() == [9, 9]


@pytest.mark.parametrize("version", VERSIONS)
def test_cells_with_repeated_labels_are_trials(tmp_path, version):
    path = tmp_path / "data.mat"
    for shape in [(1, 9), (9, 1), (3, 3)]:
        save_mat(path, {"trial": cells(POINTS.reshape(12, *shape)), "labels": CODES}, version)
        assert_array_equal(read(path)["trial"].points, POINTS)
    save_mat(path, {"trial": cells([POINTS[:5, :width] for width in CODES + 1]), "labels": CODES}, version)
    with pytest.raises(InputError, match=r"differ in shape.*--point-axis"):
        read(path)
    assert read(path, point_axis=1)["trial"].sizes.tolist() == [6, 9, 12, 15]


def test_matlab_73_sparse_matrices_and_objects(tmp_path, caplog):
    path, sparse = tmp_path / "data.mat", scipy.sparse.csc_array(POINTS * (POINTS > 0))
    save_mat(path, {"labels": CODES}, "7.3")
    with h5py.File(path, "a") as file:
        file["x/data"], file["x/ir"], file["x/jc"] = sparse.data, sparse.indices, sparse.indptr
        file["x"].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=12)
        file["words"] = np.arange(6, dtype=np.uint32)[None]
        file["words"].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)
    assert_array_equal(read(path)["x"].points, sparse.toarray())
    with pytest.raises(InputError, match="cellstr"):
        read(path, labels="words")


def test_files_that_matlab_itself_wrote_are_listed_as_scipy_lists_them():
    from manicap.files.formats import scan_file
    from manicap.files.request import Request

    paths = sorted((Path(scipy.io.matlab.__file__).parent / "tests" / "data").glob("test*_[567].*.mat"))
    assert len(paths) > 50
    for path in paths:
        variables = scan_file(path, Request())
        if "hdf5" in path.name:
            assert_array_equal(variables[0].load(), np.arange(9)[None] * np.pi / 4)
            continue
        expected = {name: shape for name, shape, _ in scipy.io.whosmat(path) if not name.startswith("__")}
        assert {variable.name[0] for variable in variables} == set(expected), path.name
        for variable in variables:
            if variable.is_matrix and len(variable.name) == 1:
                assert variable.shape == expected[variable.name[0]]


def test_half_precision_tensors(tmp_path):
    import torch
    from safetensors.torch import save_file

    tensors = {"x": torch.tensor(POINTS).bfloat16(), "labels": torch.tensor(CODES)}
    save_file(tensors, tmp_path / "data.safetensors")
    torch.save((tensors["x"].requires_grad_(), list(tensors["labels"])), tmp_path / "data.pt")
    expected = tensors["x"].detach().float().numpy()
    assert_array_equal(read(tmp_path / "data.safetensors")["x"].points, expected)
    assert_array_equal(read(tmp_path / "data.pt", labels="1")["1"]["0"].points, expected)
