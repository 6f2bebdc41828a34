import logging

import numpy as np
import pytest

from manicap import InputError
from manicap.data.files import read

LABELS = np.repeat(["a", "NA", "07"], 2)
POINTS = np.arange(24.0).reshape(6, 4)


@pytest.fixture
def save(tmp_path):
    def save(write=np.savez, **arrays):
        write(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return save


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("labels", [LABELS, LABELS.astype("S"), LABELS[:, None], LABELS[None]])
def test_layers_come_in_the_order_of_the_file(save, write, labels, caplog):
    caplog.set_level(logging.INFO)
    cells = read(save(write, z=POINTS.reshape(6, 2, 2), Labels=labels, a=np.asfortranarray(POINTS, ">f4")))
    assert list(cells) == ["z", "a"]
    for manifolds in cells.values():
        assert manifolds.names == ("a", "NA", "07")
        np.testing.assert_array_equal(manifolds.points, POINTS)
    assert "'z' (6 × 2 × 2); 'a' (6 × 4)" in caplog.text


@pytest.mark.parametrize("names", ["WORD, speaker", ["word", "Speaker"]])
def test_several_labellings(save, names):
    cells = read(save(word=LABELS, speaker=[1, 2] * 3, x=POINTS), labels=names)
    assert {name: layers["x"].n_manifolds for name, layers in cells.items()} == {"word": 3, "speaker": 2}


def test_other_labels_are_not_taken_for_layers(save, caplog):
    others = {"ids": np.arange(6), "column": np.ones((6, 1)), "rate": 16000, "text": POINTS.astype(str)}
    cells = read(save(labels=LABELS, x=POINTS, hot=np.eye(3)[[0, 0, 1, 1, 2, 2]], **others))
    assert list(dict(cells)) == ["x", "hot"]
    assert all(repr(name) in caplog.records[0].getMessage() for name in others)
    assert "'hot' is measured as a layer, but it looks like one-hot labels" in caplog.text


def test_a_layer_is_read_only_when_asked_for_and_fails_alone(save):
    path = save(labels=LABELS, turned=POINTS.T, damaged=np.full((6, 4000), 7, np.uint8), x=POINTS)
    content = path.read_bytes()
    path.write_bytes(content.replace(b"\7\7PK", b"\7\6PK"))
    cells = read(path)
    assert cells["x"].n_features == 4
    with pytest.raises(InputError, match="transpose"):
        cells["turned"]
    with pytest.raises(InputError, match="damaged"):
        cells["damaged"]


def test_objects_are_never_unpickled(save):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("unpickled",)

    with pytest.raises(InputError, match=r"Python objects.*dtype=str"):
        read(save(labels=np.array([Trap()] * 6), x=POINTS))
    cells = read(save(labels=LABELS, x=np.full((6, 2), Trap())))
    with pytest.raises(InputError, match=r"Python objects.*dtype=float"):
        cells["x"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"y": LABELS, "x": POINTS}, r"no array called 'labels'.*might be 'y' \(6\)"),
        ({"x": POINTS}, r"It holds 'x' \(6 × 4\)"),
        ({"Labels": LABELS, "LABELS": LABELS, "x": POINTS}, "could be any of"),
        ({"labels": LABELS}, "needs labels and a matrix"),
        ({"labels": np.zeros(6), "x": POINTS}, "one manifold"),
        ({"labels": [0, 1, np.nan], "x": POINTS}, "row 2 is missing"),
        ({"labels": np.eye(6), "x": POINTS}, "one-hot"),
        ({"labels": 3, "x": POINTS}, "one label per point"),
        ({}, "no NumPy arrays"),
    ],
)
def test_unusable_contents_are_explained(save, arrays, cause):
    with pytest.raises(InputError, match=cause):
        read(save(**arrays))


def test_unreadable_files_are_explained(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    for name, cause in {"table.csv": r"not an \.npz", "absent.npz": "No such file", "": "directory"}.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)
